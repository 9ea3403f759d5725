"""What came of a run of a pairing's deals."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.luck import GAIN_SCALE
from ..user_code.inputs import Inputs
from .pairings import Conditions, Seatings
from .statistics import estimate, summarise, win_shares


@dataclass(frozen=True)
class Outcome:
    scores: dict[str, NDArray[Any]]
    """Each [deal, seating, seat]: `points`, and as needed `deals_won`, `gains`, `forfeited`."""
    effort: NDArray[np.float64]
    """Effort[entrant]: its seconds and its moves."""
    records: bytes = b""
    """A line for each game, if they are recorded."""
    inputs: Inputs = field(default_factory=Inputs)
    """What users' code has read."""

    def __len__(self) -> int:
        return len(self.scores["points"])

    @property
    def is_all_alike(self) -> bool:
        """Whether every deal ended the same in all its seatings."""
        return bool((self.scores["points"] == self.scores["points"][:, :1]).all())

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

    def wins_and_ties(self, conditions: Conditions) -> tuple[NDArray[Any], NDArray[Any]]:
        """Each [deal, seating, seat]. A deal is won above par, a match alone in front."""
        if conditions.match == 1:
            margins = conditions.rules.margin(self.scores["points"])
            return margins > 0, margins == 0
        shares = self.win_shares(conditions)
        return shares == 1, (shares > 0) & (shares < 1)

    def win_shares(self, conditions: Conditions) -> NDArray[np.float64]:
        scores = self.scores["deals_won" if conditions.win_by == "deals" else "points"]
        if "forfeited" in self.scores:
            scores = np.where(self.scores["forfeited"], scores.min() - 1, scores)
        return win_shares(scores)

    def summary(self, conditions: Conditions, swing: float) -> dict[str, Any]:
        """The figures of an entrant that sat alone in each seat in turn."""

        def own(by_seat: NDArray[Any]) -> NDArray[Any]:
            return by_seat.diagonal(axis1=1, axis2=2)

        match = conditions.match
        summary = summarise(
            conditions.rules.margin(own(self.scores["points"]), match) / match, swing
        )
        if match > 1:
            wins, ties = (float(own(each).mean()) for each in self.wins_and_ties(conditions))
            even = 1 / conditions.players
            lead = estimate(own(self.win_shares(conditions)).mean(axis=1) - even, even)
            summary |= {
                "deals": len(self) * match,
                "matches": len(self),
                "win_by": conditions.win_by,
            }
            summary |= {"win_rate": wins, "tie_rate": ties, "win_share": lead["margin"] + even}
            summary["win_share_ci95"] = [min(max(end + even, 0.0), 1.0) for end in lead["ci95"]]
        if conditions.forfeit:
            forfeits = int(own(self.scores["forfeited"]).sum())
            others = int(self.scores["forfeited"].sum()) - forfeits
            summary |= {"forfeits": forfeits, "opponent_forfeits": others}
        return summary
