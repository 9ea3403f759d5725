"""An agent's style: how often it makes certain plays, where it could also avoid them."""

import numpy as np

from chinese_ten_env.core.cards import DECK, partner
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.sim.array import GameArray

from ..kernels.scripts import GREEDY, script_scores

HABITS = (
    "passes up a capture",
    "makes a smaller capture",
    "discards points",
    "leaves a dear card open",
)


def dear_points(rules: CompleteRules) -> int:
    """A card is dear from this value on: the upper quartile of the cards that score."""
    scoring = [rules.values[card.name] for card in rules.deck if rules.values[card.name]]
    return int(np.quantile(scoring, 0.75, method="lower"))


class Choices:
    """What each card would do in each position, as arrays [position, card]."""

    def __init__(self, array: GameArray) -> None:
        games, ranks = array.games, np.array([card.rank for card in DECK])
        values = array.setups["values"][0].astype(np.int64)
        partners = np.array([partner(rank) for rank in ranks])

        def by_rank(cards: Array) -> Array:
            return cards.reshape(len(cards), -1, 4)

        def as_rows(bits: Array) -> Array:
            return np.asarray(bits[:, None] >> np.arange(len(DECK)) & 1 == 1)

        table, own = as_rows(games["table"]), games["hands"][array.all_rows, array.mover]
        seen = own | games["table"] | games["gone"] | games["piles"].sum(axis=1)
        matches = by_rank(table).sum(axis=2)[:, partners]
        sweeps = (matches == 3) & (partners == ranks)
        self.is_pick, self.captures = games["pending"] >= 0, matches > 0
        observations, masks = array.observe(array.all_rows)
        self._legal = (masks != 0) & ~self.is_pick[:, None]
        gains = script_scores(GREEDY, observations, masks)  # It ranks captures by their points.

        # A card is open if an unseen card matches it. A capture takes the dearest of its matches.
        is_open = by_rank(as_rows(~seen)).sum(axis=2)[:, partners] > 0
        is_open &= values >= dear_points(array.rules)
        open_matches = by_rank(table & is_open).sum(axis=2)[:, partners]
        removed = np.where(sweeps, open_matches, open_matches > 0)
        left_open = (table & is_open).sum(axis=1)[:, None] - removed + (is_open & ~self.captures)
        self._does = np.stack(
            [
                ~self.captures,
                self.captures & (gains < gains.max(axis=1, keepdims=True)),
                ~self.captures & (values > 0),
                left_open > 0,
            ],
            axis=1,
        )

    def habits(self, pairs: Array) -> Array:
        """[position, habit, 3]: whether it is a choice, and whether each of two cards makes it."""
        legal = self._legal[:, None]
        is_choice = ((self._does & legal).any(axis=2) & (~self._does & legal).any(axis=2))[
            ..., None
        ]
        made = np.take_along_axis(self._does, pairs.T[:, None], axis=2)
        return np.concatenate([is_choice, is_choice & made], axis=2)
