"""Many finished games as lines of a record file, straight from their last states."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from ..core.cards import DECK_SIZE, card_names
from ..core.errors import InputError
from ..engine.calls import recover_actions
from ..engine.state import NOBODY
from ..sim.array import GameArray
from .lines import DealJson, RecordJson, ResultJson, agent_names, rules_json
from .record import result_of

# Each card's name and a space.
_SPELLING = np.frombuffer(f"{card_names(range(DECK_SIZE))} ".encode(), "S3")


def record_lines(array: GameArray, agents: Iterable[Sequence[str]]) -> bytes:
    """The lines of finished one-deal games, for `RecordWriter.write_lines`.

    `agents` has the names by seat for each game. No log of actions is needed: a deal's last
    state holds its whole history.
    """
    games, setup, players = array.games, array.setups[0], array.players
    if setup["deals"] != 1 or (games["mover"] != NOBODY).any():
        raise InputError("Only finished games of one deal can be recorded in a batch.")
    actions, counts = np.zeros((len(games), DECK_SIZE), np.int8), np.zeros(len(games), np.int64)
    recover_actions(games, games.copy(), array.setups, actions, counts)
    decks, chosen = (_SPELLING[cards].tobytes().decode() for cards in (games["deck"], actions))

    rules, auto_capture = rules_json(array.rules), bool(setup["auto_capture"])
    points, margins = array.points.tolist(), array.margins.tolist()
    forfeited = (games["forfeiter"] != NOBODY).tolist()
    hand_size, stock_size = array.rules.hand_size, array.rules.stock_size
    lines = []
    for row, (names, count) in enumerate(zip(agents, counts.tolist(), strict=True)):
        hands = range(stock_size, 2 * stock_size, hand_size)
        deal = DealJson(
            hands=[_part(decks, row, start, start + hand_size) for start in hands],
            table=_part(decks, row, 2 * stock_size, 2 * stock_size + array.rules.table_size),
            stock=_part(decks, row, 0, stock_size),
        )
        result = ResultJson(points[row], margins[row])
        if forfeited[row] and (priced := result_of(array.game(row))):
            result = ResultJson(points[row], list(priced.margins), priced.forfeit)
        lines.append(
            RecordJson(
                rules=rules,
                auto_capture=auto_capture,
                agents=agent_names(names, players),
                deals=[deal],
                actions=_part(chosen, row, 0, count),
                result=result,
            )
        )
    return msgspec.json.Encoder().encode_lines(lines)


def _part(spelled: str, row: int, start: int, stop: int) -> str:
    return spelled[3 * (row * DECK_SIZE + start) : 3 * (row * DECK_SIZE + stop)].rstrip()
