"""A position from a record, as the player to move saw it."""

import os

from chinese_ten_env import Card, InputError
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.records import read_record

from .position import Position


def recorded_position(
    path: str | os.PathLike[str], game: int, move: int | None
) -> tuple[Position, Card | None]:
    """The position before a move, counted from 1, and the card chosen there.

    An unfinished game has one more move, the one not yet made, which is the default.
    """
    record = read_record(path, game)
    made = len(record.actions)
    moves = made + (record.result is None)
    if move is None and record.result is not None:
        raise InputError(f"Game {game} is finished. Choose a point in it: --move 1 to {moves}.")
    move = whole_number("--move", moves if move is None else move, 1, moves)
    position = Position(record.game_at(move - 1).view(), record.rules)
    return position, record.actions[move - 1] if move <= made else None
