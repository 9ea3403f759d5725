"""The posterior over the hidden hands under the agent's policy, by a particle filter.

Dropping every particle that a turn contradicts would leave one in twenty. So each is mended by a
swap, and weighed by how well it still explains the plays. That is only roughly the posterior; the
Metropolis steps that follow have the exact one as their limit.
"""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from chinese_ten_env.core.cards import DECK_SIZE, to_bits
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.view import View
from chinese_ten_env.sim.batch import determinize
from chinese_ten_env.sim.positions import public_openings

from ...kernels.particles import (
    BOTTOM,
    IN_STOCK,
    force_card,
    propose_swaps,
    write_past,
    write_worlds,
)
from .model import Model

_COPIES = 2
_HOPELESS = 0.01


class _Play(NamedTuple):
    """Another seat's play or pick."""

    games: Array
    """The position before it, as everyone saw it."""
    seat: int
    card: int
    from_hand: int
    """The card as a set; empty for a pick."""
    chances: dict[int, float]
    """Its chance with each hand that has been tried."""


class Beliefs:
    """One seat's beliefs through one deal. It is told only the public cards.

    `particles` are the states that its `size` chains visited in their last `moves` steps.
    `floor` is the least chance of any play. Above 0 it lets the moves cross unlikely hands.
    """

    def __init__(
        self,
        model: Model,
        view: View,
        size: int,
        moves: int,
        floor: float,
        rng: np.random.Generator,
    ) -> None:
        """`view` is the seat's before the first turn."""
        self._model, self._moves, self._floor, self._rng = model, moves, floor, rng
        self._seat, self._unseen, players = view.place, to_bits(view.unseen), view.players
        self._public = public_openings(model.rules, [view.table + sum(view.piles, ())])
        self._hand, self._bottom = to_bits(view.hand), view.bottom
        self._holders = [seat for seat in range(players) if seat != self._seat]
        worlds = determinize(view, size, rng).games
        self.particles = np.zeros((size, BOTTOM + 1), np.int64)
        self.particles[:, self._holders] = worlds["hands"][:, self._holders]
        if model.rules.bottom_card and view.bottom is None:
            self._holders.append(BOTTOM)
            self.particles[:, BOTTOM] = 1 << worlds["deck"][:, model.rules.stock_size - 1].astype(
                np.int64
            )
        self._chains = self.particles
        self._plays: list[_Play] = []
        self._likelihoods = np.empty((size, 0))

    def observe_turn(self, card: int, flip: int, picks: Sequence[int] = ()) -> None:
        """Without `picks`, they were automatic."""
        seat, known = int(self._public.mover[0]), len(self._plays)
        self._follow(card, flip, picks)
        copies = 1 if seat == self._seat else _COPIES
        before: Array = np.tile(self._chains, (copies, 1))
        likelihoods: Array = np.tile(self._likelihoods, (copies, 1))
        mended = before.copy()
        if seat == self._seat:
            self._hand &= ~(1 << card)
        else:
            unweighed = np.ones((len(mended), len(self._plays) - known))
            likelihoods = np.column_stack([likelihoods, unweighed])
            self._reveal(mended, card, seat)
        self._reveal(mended, flip, IN_STOCK)

        changed, weights = self._changed(mended, before & ~(1 << card)), np.ones(len(mended))
        for index, play in reversed(list(enumerate(self._plays))):
            rows = np.flatnonzero((changed[:, play.seat] | (index >= known)) & (weights > 0))
            now = self._likelihood(index, mended, rows)
            weights[rows] *= now / likelihoods[rows, index]
            likelihoods[rows, index] = now
            weights[weights < _HOPELESS * weights.max()] = 0
        kept = self._resampled(np.minimum(weights, 1))
        self.particles = self._chains = mended[kept]
        self._likelihoods = likelihoods[kept]
        if seat != self._seat:
            visited = [self._move() for _ in range(self._moves)]
            self.particles = np.concatenate(visited[len(visited) // 3 :][::-1])

    def around_the_truth(self, game: Any, chains: int, moves: int) -> "Beliefs":
        """For measuring, never for play: chains that start from the true hidden cards.

        The truth is an exact draw from the posterior, so every state after it is one too.
        """
        other, rows = copy.copy(self), np.arange(chains)
        truth = np.append(game["hands"], 1 << int(game["deck"][self._model.rules.stock_size - 1]))
        other.particles = other._chains = np.zeros((chains, BOTTOM + 1), np.int64)
        other._chains[:, self._holders] = truth[self._holders]
        if moves and self._plays:
            other._floor, plays = 0.0, range(len(self._plays))
            other._likelihoods = np.column_stack(
                [other._likelihood(n, other._chains, rows) for n in plays]
            )
            other.particles = np.concatenate([other._move() for _ in range(moves)][moves // 2 :])
        return other

    def position(self) -> Array:
        """The game as this seat knows it."""
        games = self._public.games.copy()
        games["hands"][0, self._seat] = self._hand
        if self._bottom is not None:
            games["deck"][0, self._model.rules.stock_size - 1] = self._bottom
        return games

    def worlds(self, games: Array, size: int, start: int) -> Array:
        """Determinizations of this seat's position in `games`, from particle number `start` on."""
        worlds = np.empty(size, games.dtype)
        write_worlds(games, self._model.setups, self.particles, start, self._key(), worlds)
        return worlds

    def _follow(self, card: int, flip: int, picks: Sequence[int]) -> None:
        """Move the public game on, and note what may tell of another seat's hand."""
        public, game = self._public, self._public.games[0]
        seat, game["deck"][game["lays"] // 2] = int(game["mover"]), flip
        game["hands"][seat], public.setups["auto_capture"] = 1 << card, not picks
        for action in (card, *picks):
            from_hand = 1 << card if game["pending"] < 0 else 0
            # The picks of a model that makes none say nothing.
            if seat != self._seat and (from_hand or not self._model.auto_capture):
                self._plays.append(_Play(public.games.copy(), seat, action, from_hand, {}))
            public.apply(public.all_rows, np.array([action]))

    def _reveal(self, particles: Array, card: int, holder: int) -> None:
        force_card(particles, card, holder, self._unseen, self._key())
        particles &= ~(1 << card)
        self._unseen &= ~(1 << card)

    def _changed(self, particles: Array, before: Array) -> Array:
        """[particle, seat]: whether that seat now knew something else."""
        changed = particles != before
        changed[:, self._model.rules.players - 1] |= changed[:, BOTTOM]
        return np.asarray(changed)

    def _resampled(self, weights: Array) -> Array:
        """Rows for the chains to go on from, by systematic resampling."""
        totals, size = weights.cumsum(), len(self._chains)
        points = (np.arange(size) + self._rng.random()) / size * totals[-1]
        return self._rng.permutation(totals.searchsorted(points, "right").clip(max=len(totals) - 1))

    def _move(self) -> Array:
        """One Metropolis step for each chain. A proposal is dropped once it must fail."""
        proposed, likelihoods = self._chains.copy(), self._likelihoods.copy()
        propose_swaps(proposed, np.array(self._holders), self._unseen, self._key())
        changed, so_far = self._changed(proposed, self._chains), np.ones(len(proposed))
        needed = self._rng.random(len(proposed)) * likelihoods.prod(axis=1)
        for index, play in reversed(list(enumerate(self._plays))):
            rows = np.flatnonzero(changed[:, play.seat] & (so_far > needed))
            likelihoods[rows, index] = self._likelihood(index, proposed, rows)
            so_far *= likelihoods[:, index]
        accepted = so_far > needed
        self._likelihoods[accepted] = likelihoods[accepted]
        self._chains = np.where(accepted[:, None], proposed, self._chains)
        return self._chains

    def _likelihood(self, index: int, particles: Array, rows: Array) -> Array:
        """The chance of one past play, by each of these particles."""
        play = self._plays[index]
        since = sum(later.from_hand for later in self._plays[index:] if later.seat == play.seat)
        keys = (particles[rows, play.seat] | since).tolist()
        if BOTTOM in self._holders:
            keys = [
                k | b << DECK_SIZE
                for k, b in zip(keys, particles[rows, BOTTOM].tolist(), strict=True)
            ]
        if new := {
            key: row for key, row in zip(keys, rows, strict=True) if key not in play.chances
        }:
            games = np.empty(len(new), play.games.dtype)
            write_past(
                play.games, self._model.setups, since, particles, np.array([*new.values()]), games
            )
            play.chances.update(
                zip(new, self._model.chances(games, play.card).tolist(), strict=True)
            )
        return np.maximum([play.chances[key] for key in keys], self._floor)

    def _key(self) -> np.uint64:
        return self._rng.integers(1 << 63, dtype=np.uint64)
