"""What came of a run of a pairing's deals."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.luck import GAIN_SCALE
from .pairings import Conditions, Seatings


@dataclass(frozen=True)
class Outcome:
    scores: dict[str, NDArray[Any]]
    """Each [deal, seating, seat]: `points`; `deals_won` in matches; `gains` to remove luck."""
    effort: NDArray[np.float64]
    """Effort[entrant]: its seconds and its moves."""
    records: bytes = b""
    """A line for each game, if they are recorded."""

    def __len__(self) -> int:
        return len(self.scores["points"])

    @classmethod
    def joined(cls, parts: Sequence["Outcome"]) -> "Outcome":
        """Consecutive outcomes as one, without their records."""
        scores = {n: np.concatenate([part.scores[n] for part in parts]) for n in parts[0].scores}
        return cls(scores, np.sum([part.effort for part in parts], axis=0))

    def first(self, deals: int) -> "Outcome":
        if deals >= len(self):
            return self
        games = deals * self.scores["points"].shape[1]
        records = b"".join(self.records.splitlines(keepends=True)[:games])
        return Outcome({n: array[:deals] for n, array in self.scores.items()}, self.effort, records)

    def margins(self, conditions: Conditions, seatings: Seatings, entrant: int) -> NDArray[Any]:
        """An entrant's mean margin on each deal, over all its seats in all the seatings."""
        games, seats = np.nonzero(np.array(seatings) == entrant)
        if conditions.remove_luck:
            return self.scores["gains"][:, games, seats].mean(axis=1) / GAIN_SCALE
        points = self.scores["points"][:, games, seats].sum(axis=1, dtype=np.int64)
        # Whole numbers up to the one division, so that an even deal is exactly zero.
        shares = len(seats) * conditions.match
        above_par = points * conditions.players - conditions.rules.total * shares
        return above_par / (shares * conditions.players)
