"""Deals under a mix of rules: played by kernels on the cores, and kept on the run's device."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from chinese_ten_env.core.cards import DECK_SIZE, RANKS
from chinese_ten_env.core.machine import run_split
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.setups import make_setup

from ..kernels.critic import RETURNS_PER_DECK
from ..kernels.features import make_scratch
from ..kernels.hidden import hands_size
from ..kernels.mixed_games import DEAL, PLANES, advance, blank_games
from ..models.covered_rules import draw_setups
from ..models.rank_network import RankNetwork

_DRAWN_RULE_SETS = 500
_GAMES_WORTH_A_THREAD = 256
_SHARE_WITHOUT_HISTORY = 0.02
"""So that the network can also play from the plain features, which older programs give it."""


class MixedDeals:
    """Picks are automatic, so all games keep in step. Those with smaller hands end sooner."""

    def __init__(
        self,
        network: RankNetwork,
        games: int,
        other_rules: float,
        threads: int,
        device: torch.device,
    ) -> None:
        rules, self._threads, self._other_rules = network.rules, threads, other_rules
        self.players, self._own_setup = rules.players, make_setup(rules, auto_capture=True)
        most_turns = DECK_SIZE // (2 * self.players) * self.players
        self.turns = most_turns if other_rules else rules.stock_size
        self._games, self._cards = blank_games(games), np.empty(games, np.int64)
        self._scratches = np.empty((games, *make_scratch().shape), np.int64)
        self._points = np.empty((self.turns + 1, games, self.players), np.int16)
        shapes = (
            (len(RANKS), network.first.in_features),
            (len(RANKS), hands_size(self.players)),
            (PLANES, DECK_SIZE),
        )
        pinned = device.type == "cuda"
        self._written = [
            torch.zeros(games, *s, dtype=torch.int8, pin_memory=pinned) for s in shapes
        ]
        self.latest = [torch.zeros_like(part, device=device) for part in self._written]
        """The features, hands and planes of the position to be played."""
        self._kept = [part.new_zeros(self.turns, *part.shape) for part in self.latest]

    def draw_rules(self, rng: np.random.Generator) -> None:
        games, self._setups = len(self._games), self._own_setup
        self._rule_sets = np.zeros(games, np.int64)
        if drawn := round(self._other_rules * games):
            others = draw_setups(self.players, _DRAWN_RULE_SETS, rng)
            self._setups = np.concatenate([self._setups, others], dtype=others.dtype)
            self._rule_sets[:drawn] = rng.integers(1, len(self._setups), drawn)
        self._rule_sets = rng.permutation(self._rule_sets)  # Threads then finish together.
        self._plain = rng.random(games) < _SHARE_WITHOUT_HISTORY
        self.lengths = self.players * self._setups["hand_size"][self._rule_sets]
        """Each game's turns."""

    def play(self, keys: Array) -> Iterator[tuple[int, Array]]:
        """Yields each turn, with `latest` ready, and the array to fill with its cards."""
        self._games["key"], self._cards[:] = keys, DEAL
        by_game = self._games, self._scratches, self._rule_sets, self._plain, self._cards
        written = [part.numpy() for part in self._written]
        for turn, points in enumerate(self._points):
            arrays = *by_game, points, *written
            run_split(advance, [self._setups], arrays, self._threads, _GAMES_WORTH_A_THREAD)
            if turn < self.turns:
                for part, latest, kept in zip(self._written, self.latest, self._kept, strict=True):
                    kept[turn] = latest.copy_(part, non_blocking=True)
                yield turn, self._cards

    def rewards(self) -> Tensor:
        """[turn, game, seat]: the gain on the mean player, in the returns' unit."""
        device = self.latest[0].device
        gains = torch.from_numpy(self._points).to(device).float().diff(dim=0)
        totals = torch.from_numpy(self._setups["total"][self._rule_sets]).to(device)
        return (gains - gains.mean(dim=2, keepdim=True)) * (RETURNS_PER_DECK / totals[:, None])

    def positions(self, rows: Tensor) -> list[Tensor]:
        """As `latest`, for rows that count through the turns and then the games."""
        return [
            _as_words(kept)[rows].view(torch.int8).view(-1, *kept.shape[2:]) for kept in self._kept
        ]


def _as_words(kept: Tensor) -> Tensor:
    """A GPU gathers wider numbers sooner. A row has an even number of bytes."""
    return kept.flatten(2).flatten(0, 1).view(torch.int16)
