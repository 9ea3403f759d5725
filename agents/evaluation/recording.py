"""A job's games as lines of a record file."""

import warnings
from collections.abc import Sequence

from chinese_ten_env.records import Recorder, RecordWriter
from chinese_ten_env.records.lines import encode, record_lines
from chinese_ten_env.sim.array import Cards, GameArray, Rows

from .pairings import Pairing


class GameLog:
    """Follows games from their start. Only matches need it: a deal's last state tells it all."""

    def __init__(self, array: GameArray) -> None:
        self._array = array
        is_match = array.setups["deals"][0] > 1
        self._starts = [array.game(row) for row in array.all_rows.tolist()] if is_match else []
        self._actions: list[list[int]] = [[] for _ in self._starts]

    def watch(self, rows: Rows, cards: Cards) -> None:
        if self._starts:
            for row, card in zip(rows.tolist(), cards.tolist(), strict=True):
                self._actions[row].append(card)

    def lines(self, names: Sequence[Sequence[str]]) -> bytes:
        """The finished games, given the names by seat of each."""
        if not self._starts:
            return record_lines(self._array, names)
        lines = []
        for game, end, seats, actions in zip(
            self._starts, self._array.games, names, self._actions, strict=True
        ):
            recorder = Recorder(game, seats)
            forfeited = end["forfeiter"] >= 0
            for card in actions[: len(actions) - forfeited]:
                game.apply(card)
                recorder.note(card)
            if forfeited:
                game._forfeit()
            lines.append(encode(recorder.record()))
        return b"".join(lines)


def warn_of_repeats(pairing: Pairing, writer: RecordWriter) -> None:
    names = " and ".join(entrant.name for entrant in pairing.entrants)
    warnings.warn(
        f"{names} play alike, so {writer.path.name} gets duplicates: each game "
        f"{len(pairing.seatings)} times. For distinct self-play games use `chinese-ten record`, "
        "or record_games in Python.",
        stacklevel=4,
    )
