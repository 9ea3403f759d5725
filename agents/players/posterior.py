"""The posterior over the hidden cards, given a model of each other seat.

    P(hands | view) ∝ the product over the seats of P(its plays and picks | its hand)

Where the hands are few they are all listed, and the posterior is exact. Elsewhere Metropolis chains
sample it under the quick model: a compiled, approximate likelihood that takes each seat for one of
several types of player, each a softmax policy. If a seat's policy is known, sequential Monte Carlo
goes on from there.

A particle is one guess at the hidden cards: a bit set for each seat, and one for the BOTTOM card.
"""

import copy
import itertools
import math
import numbers
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Card, GameBatch, sample_games
from chinese_ten_env.core.errors import InputError, brief
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.view import View, stock_left

from ..kernels.likelihood import SCRIPT_OF_TYPE, NetworkModel, type_odds
from ..kernels.posterior import BOTTOM, CARDS, QuickModel, new_key, propose_swaps
from ..kernels.scripts import COUNTER, GREEDY, NETWORK
from .asking import Policy, script_of

MAX_EFFORT = 100
_MOST_LISTED, _CHAINS, _SAMPLES = 20_000, 128, 4096
"""For an effort of 1."""
_MOST_EFFORT_IN_LISTING = 5  # More would take gigabytes.
_STAGES = (0.05, 8), (1e-3, 8), (1e-9, 32)
"""Each is a floor under every choice's likelihood, and the Metropolis steps to make with it."""
_FLOOR_IF_UNEXPLAINED = 1e-4
"""Used if every listed hand has likelihood 0."""
_NEGLIGIBLE = 1e-4
"""As a share of the largest weight."""
_SWAPS = 24
_SCRIPTS = np.array([NETWORK, GREEDY, COUNTER])


class SeatModel(NamedTuple):
    """For the whole deal a seat follows one of `policies` or, unless `is_known`, one of the quick
    model's types of player.
    """

    policies: Sequence[tuple[float, Policy]] = ()
    """Each with its prior odds."""
    is_known: bool = False
    floor: float = 0.0
    """No choice's likelihood is taken to be lower."""


class Opponents(NamedTuple):
    network: NetworkModel | None = None
    """The network that the quick model uses."""
    seats: Sequence[SeatModel] = (SeatModel(),) * 3
    """In the order of play, from the seat after the observer's."""


class Worlds(NamedTuple):
    games: Array
    scripts: Array
    """[world, seat]: the script that the seat resembles, drawn from the posterior, or NETWORK."""


class Posterior:
    """The hidden cards of one view. `effort` scales the hands that are listed or sampled."""

    _particles: Array | None = None
    """With their `_weights`. If None, the quick model draws new ones when asked."""

    def __init__(
        self,
        view: View,
        opponents: Opponents,
        rng: np.random.Generator,
        effort: float = 1.0,
        hands_to_ask_about: float = 700,
    ) -> None:
        """An unknown seat's policies are evaluated on about `hands_to_ask_about` listed hands."""
        self.view, self._rng, self._effort = view, rng, effort
        self._hands_to_ask_about = hands_to_ask_about
        self._quick = quick = QuickModel(view, opponents.network, rng)
        others = [(view._seat + place) % view.players for place in range(1, view.players)]
        self._models = dict(zip(others, opponents.seats, strict=False))
        self._known = [seat for seat in others if self._models[seat].is_known]
        self._last_seat = (view._seat - view.place - 1) % view.players  # It sees the bottom card.

        sizes = np.bitwise_count(quick.guesses[0]).tolist()
        unseen_before = quick.unseen.bit_count() - np.cumsum([0, *sizes[:-1]])
        count = math.prod(map(math.comb, unseen_before.tolist(), sizes))
        self.is_exact = count <= min(effort, _MOST_EFFORT_IN_LISTING) * _MOST_LISTED
        if self.is_exact:
            self._list_hands(sizes)
            return
        # When sampling, an unknown seat gets only the quick model: its policies cost too much.
        self._models |= {seat: SeatModel() for seat in others if seat not in self._known}

    @property
    def has_evidence(self) -> bool:
        return len(self._quick.cards) > 0

    @property
    def have_chosen(self) -> list[bool]:
        """Whether each other seat, from the next one on, has made a choice that is known."""
        return [seat in self._quick.positions["mover"] for seat in self._models]

    def sample(
        self, size: int, swaps: int = _SWAPS, rng: np.random.Generator | None = None
    ) -> Worlds:
        """More `swaps` make the quick model's draws less correlated."""
        rng = rng or self._rng
        self._sample_given_known_policies()
        if self._particles is None:
            return self._worlds(self._quick.particles(size, swaps), 0, rng)
        rows = _resampled(self._weights, size, rng)
        return self._worlds(self._particles[rows], self._script_shares[rows], rng)

    def all_worlds(self, most: int) -> tuple[Worlds, Array] | None:
        """All worlds whose weight is not negligible, and those weights; None if over `most`."""
        view = self.view
        top, free = int(view._game["lays"]) // 2, stock_left(view) - bool(view.rules.bottom_card)
        if not (self.is_exact and self._particles is not None):
            return None
        rows = np.flatnonzero(self._weights > _NEGLIGIBLE * self._weights.max())
        if len(rows) * math.factorial(max(free, 0)) > most:
            return None
        orders = np.array(list(itertools.permutations(range(top, top + free))), np.int64)
        rows = rows.repeat(len(orders))
        worlds = self._worlds(self._particles[rows], self._script_shares[rows], self._rng)
        deck = worlds.games["deck"]
        deck[:, top : top + orders.shape[1]].sort(axis=1)
        places = np.tile(orders, (len(rows) // len(orders), 1))
        deck[:, top : top + orders.shape[1]] = np.take_along_axis(deck, places, axis=1)
        return worlds, self._weights[rows]

    def probabilities(self) -> Array:
        """[place - 1, card]. If it has to draw samples, it keeps them for all later worlds."""
        seats, quick = list(self._models), self._quick
        possible = quick.possible[seats, None] & CARDS != 0
        uniform = possible * np.bitwise_count(quick.guesses[0, seats, None])
        uniform = uniform / np.maximum(possible.sum(axis=1, keepdims=True), 1)
        if not self.has_evidence:
            return np.asarray(uniform)
        self._sample_given_known_policies()
        if self._particles is None:
            self._keep(quick.particles(math.ceil(self._effort * _SAMPLES), _SWAPS))
        assert self._particles is not None
        held = np.tensordot(self._weights, self._particles[:, seats, None] & CARDS != 0, 1)
        # Mix in a little of the uniform belief, so that no sampled probability is 0 or 1.
        return np.asarray(
            held + (uniform - held) * (not self.is_exact) / _CHAINS / max(self._effort, 1)
        )

    def started_from_truth(self, game: Array, chains: int, steps: int) -> "Posterior":
        """For measuring, never for play: Metropolis chains that start from the true hidden cards.

        If the model is right, the truth is an exact draw, and so is every later state of a chain.
        """
        if self.is_exact and steps:
            return self
        truth = np.append(game["hands"][0], CARDS[game["deck"][0, self.view.rules.stock_size - 1]])
        particles = np.tile(truth * (self._quick.guesses[0] != 0), (chains, 1))
        other = copy.copy(self)
        other._keep(
            np.concatenate([particles, *self._metropolis(particles, steps, 0)][steps // 2 :])
        )
        return other

    def _keep(
        self, particles: Array, weights: Array | None = None, script_shares: Array | float = 0
    ) -> None:
        weights = np.ones(len(particles)) if weights is None else weights
        self._particles, self._weights = particles, weights / weights.sum()
        self._script_shares = np.broadcast_to(
            script_shares, (len(particles), BOTTOM, len(_SCRIPTS))
        )
        """[particle, seat, script]: the posterior probability that the seat follows one of its
        model's `policies` of that kind. The rest belongs to the quick model's types.
        """

    def _worlds(
        self, particles: Array, script_shares: Array | float, rng: np.random.Generator
    ) -> Worlds:
        scripts, evidence = np.full((len(particles), BOTTOM), NETWORK), self._quick.evidence
        for seat, model in self._models.items():
            if evidence and not model.is_known:
                odds = type_odds(evidence, seat, particles[:, seat]).cumsum(axis=1)
                types = (odds < rng.random((len(odds), 1)) * odds[:, -1:]).sum(axis=1)
                scripts[:, seat] = SCRIPT_OF_TYPE[types]
        totals = np.broadcast_to(script_shares, (*scripts.shape, len(_SCRIPTS))).cumsum(axis=2)
        is_drawn = rng.random((*scripts.shape, 1)) < totals
        scripts = np.where(is_drawn[..., -1], _SCRIPTS[is_drawn.argmax(axis=2)], scripts)
        return Worlds(self._quick.worlds(particles, rng), scripts)

    def _list_hands(self, sizes: list[int]) -> None:
        particles, unseen = np.zeros((1, 0), np.int64), CARDS[CARDS & self._quick.unseen != 0]
        for possible, size in zip([*self._quick.possible, -1], sizes, strict=True):
            cards = unseen[unseen & possible != 0]
            sets = cards[_combinations(len(cards), size)].sum(axis=1)
            earlier, own = np.nonzero(particles.sum(axis=1, keepdims=True) & sets == 0)
            particles = np.column_stack([particles[earlier], sets[own]])
        for floor in (0, _FLOOR_IF_UNEXPLAINED):
            weights, script_shares = (
                np.ones(len(particles)),
                np.zeros((len(particles), BOTTOM, len(_SCRIPTS))),
            )
            for seat, model in self._models.items():
                _, rows, inverse = np.unique(
                    self._known_to(seat, particles), return_index=True, return_inverse=True
                )
                total, of_policies = self._likelihoods(seat, particles[rows], floor)
                weights *= total[inverse]
                kinds = np.equal.outer(
                    [script_of(policy) for _, policy in model.policies], _SCRIPTS
                )
                script_shares[:, seat] = ((of_policies / np.maximum(total, 1e-300)).T @ kinds)[
                    inverse
                ]
            if weights.any():
                return self._keep(particles, weights, script_shares)

    def _sample_given_known_policies(self) -> None:
        """Lower the floor in stages. Before each, resample the particles for the new target."""
        if self._particles is not None or not (self._known and self.has_evidence):
            return
        chains = math.ceil(self._effort * _CHAINS)
        particles = self._quick.particles(4 * chains, _SWAPS)
        before = [self._quick.likelihoods(seat, particles) for seat in self._known]
        for floor, steps in _STAGES:
            now = [self._likelihoods(seat, particles, floor)[0] for seat in self._known]
            rows = _resampled(np.divide(now, before).prod(axis=0), chains, self._rng)
            visited = self._metropolis(particles[rows], steps, floor)
            particles = visited[-1]
            before = [self._likelihoods(seat, particles, floor)[0] for seat in self._known]
        self._keep(np.concatenate(visited[len(visited) // 4 :]))

    def _metropolis(self, particles: Array, steps: int, floor: float) -> list[Array]:
        """The chains after each step. Each seat whose cards change has to accept a proposal."""
        if not steps:
            return []
        now = {seat: self._likelihoods(seat, particles, floor)[0] for seat in self._models}
        visited = []
        for _ in range(steps):
            proposed, accepted = particles.copy(), np.ones(len(particles), np.bool_)
            propose_swaps(proposed, self._quick.unseen, new_key(self._rng))
            new = {seat: each.copy() for seat, each in now.items()}
            for seat in self._models:
                changed = self._known_to(seat, proposed) != self._known_to(seat, particles)
                rows = np.flatnonzero(accepted & changed)
                reject_below = self._rng.random(len(rows)) * now[seat][rows]
                new[seat][rows] = self._likelihoods(seat, proposed[rows], floor, reject_below)[0]
                accepted[rows] = new[seat][rows] > reject_below
            now = {seat: np.where(accepted, new[seat], now[seat]) for seat in now}
            visited.append(particles := np.where(accepted[:, None], proposed, particles))
        return visited

    def _known_to(self, seat: int, particles: Array) -> Array:
        """A key for each particle: the seat's hand, and the bottom card if it sees that."""
        # bitwise_count(x - 1) is the card of a set of one.
        bottoms = np.bitwise_count(particles[:, BOTTOM] - 1).astype(np.int64) << len(CARDS)
        return np.asarray(particles[:, seat] + bottoms * (seat == self._last_seat))

    def _likelihoods(
        self, seat: int, particles: Array, floor: float, reject_below: Array | float = 0
    ) -> tuple[Array, Array]:
        """P(the seat's choices | each particle) up to a constant, and each policy's part of that.

        A particle's policies are no longer evaluated once its likelihood is at most `reject_below`.
        """
        model, quick = self._models[seat], self._quick
        weights = (particles[:, seat] & ~quick.possible[seat] == 0).astype(np.float64)
        of_types = weights * (0 if model.is_known else quick.likelihoods(seat, particles))
        if model.policies and not model.is_known:
            # Importance sampling: keep each hand with probability p, and weight it by 1 / p.
            p = np.clip(self._hands_to_ask_about * of_types / of_types.sum(), 1e-12, 1)
            weights *= (self._rng.random(len(p)) < p) / p
        odds = np.outer([odds for odds, _ in model.policies], weights)
        for choice in np.flatnonzero(quick.positions["mover"] == seat) if model.policies else ():
            odds *= of_types + odds.sum(axis=0) > reject_below
            for own, (_, policy) in zip(odds, model.policies, strict=True):
                if len(rows := own.nonzero()[0]):
                    games = self._with_hands(quick.positions[choice : choice + 1], particles[rows])
                    chances = policy.chances(self.view._setups, games, quick.cards[choice])
                    own[rows] *= np.maximum(chances, max(floor, model.floor))
        return of_types + odds.sum(axis=0), odds

    def _with_hands(self, position: Array, particles: Array) -> Array:
        games = position.repeat(len(particles))
        games["hands"] |= particles[:, :BOTTOM]
        if particles[0, BOTTOM]:
            last = self.view.rules.stock_size - 1
            games["deck"][:, last] = np.bitwise_count(particles[:, BOTTOM] - 1)
        return games


class Beliefs:
    """What `infer_hands` returns."""

    probabilities: NDArray[np.float64]
    """[players - 1, 52]: the probability of each card in each other hand, from the next seat."""
    is_exact: bool
    """Whether the hands were few enough to be listed. Otherwise they were sampled."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior, self.probabilities = posterior, posterior.probabilities()
        self.is_exact = posterior.is_exact or not posterior.has_evidence

    def sample_games(
        self, size: int, rng: np.random.Generator, *, autoreset: bool = True
    ) -> GameBatch:
        """As `chinese_ten_env.sample_games`, with the other hands drawn from the posterior."""
        games = sample_games(self._posterior.view, size, rng, autoreset=autoreset)
        if self._posterior.has_evidence:
            worlds = self._posterior.sample(size, rng=rng).games
            for name in ("hands", "deck"):
                games._array.games[name] = worlds[name]
        return games

    def likeliest(self) -> list[dict[str, float]]:
        """For each other seat, as many of its likeliest cards as it holds; none if it has not yet
        made a choice. If no seat has, [].
        """
        chosen = self._posterior.have_chosen
        sizes = np.rint(self.probabilities.sum(axis=1)).astype(int) * chosen
        hands = [
            {Card(card).name: float(row[card]) for card in (-row).argsort(kind="stable")[:size]}
            for row, size in zip(self.probabilities, sizes, strict=True)
        ]
        return hands if any(chosen) else []


def checked_effort(effort: object) -> float:
    if not (isinstance(effort, numbers.Real) and 0 < float(effort) <= MAX_EFFORT):
        raise InputError(f"effort must be above 0 and at most {MAX_EFFORT}, not {brief(effort)}.")
    return float(effort)


@lru_cache(maxsize=64)
def _combinations(count: int, size: int) -> Array:
    return np.array(list(itertools.combinations(range(count), size)), np.int64)


def _resampled(weights: Array, size: int, rng: np.random.Generator) -> Array:
    """Rows drawn by their weights, by systematic resampling, in a random order."""
    totals = weights.cumsum()
    points = (np.arange(size) + rng.random()) / size * totals[-1]
    return rng.permutation(totals.searchsorted(points, "right").clip(max=weights.nonzero()[0][-1]))
