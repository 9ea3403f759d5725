"""The posterior over the hidden hands under an agent's known policy, by a particle filter.

Dropping every particle that a turn contradicts would leave one in twenty. So each is repaired by a
swap, and weighted by how well it still explains the plays. That only approximates the posterior,
but the Metropolis steps that follow converge to the exact one.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from chinese_ten_env.core.cards import DECK_SIZE, to_bits
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.setups import make_setup
from chinese_ten_env.core.view import View
from chinese_ten_env.sim.agents import Agent, AgentFailure, play_out
from chinese_ten_env.sim.array import GameArray
from chinese_ten_env.sim.batch import determinize
from chinese_ten_env.sim.positions import public_openings

from ..kernels import particles as kernels
from ..kernels.particles import BOTTOM, IN_STOCK
from ..players.network import compiled_policy, unsampled
from .policies import known_picks, located, new_seeds, policy_of

# The gaps that matter here are small, and after two rounds the critic's errors still show.
_ROUNDS_BEFORE_THE_CRITIC = 3
_REPAIRS_OF_A_PARTICLE = 2
_LEAST_RELATIVE_WEIGHT = 0.01


class AgentModel:
    """The agent's policy, which the responder may query in any position.

    Our scripts and rank networks run in kernels. Any other agent is asked in batches.
    """

    def __init__(
        self,
        agent: Agent,
        name: str,
        rules: CompleteRules,
        rng: np.random.Generator,
        auto_capture: bool = False,
    ) -> None:
        self.agent, self._name, self._rng = agent, name, rng
        self.auto_capture = auto_capture or known_picks(agent) == "greedy"
        self.rules, self.setups = rules, make_setup(rules, auto_capture=self.auto_capture)
        self._compiled = self._with_critic = compiled_policy(agent) if self.auto_capture else None
        if self._compiled and self._compiled.layers:
            critic, rounds = unsampled(agent).guide.critic, _ROUNDS_BEFORE_THE_CRITIC
            self._with_critic = replace(self._compiled, critic=critic, rounds=rounds)

    def policy(self, games: Array) -> Array:
        array = GameArray(games, self.setups, self.rules)
        return policy_of(self.agent, self._name, array, lambda: new_seeds(array, self._rng))

    def chances(self, games: Array, card: int) -> Array:
        """The probability that each game's mover plays `card`."""
        if self._compiled:
            return self._compiled.chances(self.setups, games, np.full(len(games), card))
        return self.policy(games)[:, card]

    def priors(self, games: Array) -> Array | None:
        """A rank network's prior for each card, in points, up to a constant."""
        if not self._compiled or self._compiled.layers is None:
            return None
        network = unsampled(self.agent)
        array = GameArray(games, self.setups, self.rules)
        logits = network.logits(*array.observe(array.all_rows))[0]
        return np.asarray(network.guide.points(logits, self.rules.total))

    def margins(self, worlds: Array, cards: Array, *, unbiased: bool) -> Array:
        """The mover's margins[card, world] with the agent in every seat from then on."""
        if policy := self._compiled if unbiased else self._with_critic:
            return policy.margins(self.setups, worlds, cards)
        array = GameArray(np.tile(worlds, len(cards)), self.setups, self.rules)
        array.apply(array.all_rows, cards.repeat(len(worlds)))
        seating = np.zeros((len(array.games), array.players), np.int64)
        try:
            play_out(array, [self.agent], seating, np.tile(worlds["key"], len(cards)))
        except AgentFailure as failure:
            raise located(failure, self.agent, self._name, array) from failure
        return array.margins[:, worlds["mover"][0]].reshape(len(cards), -1)


class _Play(NamedTuple):
    """Another seat's play or pick."""

    games: Array
    """The position before it, as everyone saw it."""
    seat: int
    card: int
    from_hand: int
    """The card as a set; empty for a pick."""
    chances: dict[int, float]
    """A cache of its probability, by hand."""


class ParticleFilter:
    """One seat's posterior through one deal. It is told only the public cards.

    After each turn of another seat, `size` Markov chains make `moves` Metropolis steps, and the
    states that they visit are the `particles`. No play's likelihood is taken to be below `floor`,
    which lets the chains cross unlikely hands.
    """

    def __init__(
        self,
        model: AgentModel,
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
            bottoms = worlds["deck"][:, model.rules.stock_size - 1]
            self.particles[:, BOTTOM] = 1 << bottoms.astype(np.int64)
        self._chains = self.particles
        self._plays: list[_Play] = []
        self._likelihoods = np.empty((size, 0))

    def observe_turn(self, card: int, flip: int, picks: Sequence[int] = ()) -> None:
        """Update on one turn. Empty `picks` mean that any picks were automatic."""
        seat, known = int(self._public.mover[0]), len(self._plays)
        self._follow(card, flip, picks)
        copies = 1 if seat == self._seat else _REPAIRS_OF_A_PARTICLE
        before: Array = np.tile(self._chains, (copies, 1))
        likelihoods: Array = np.tile(self._likelihoods, (copies, 1))
        repaired = before.copy()
        if seat == self._seat:
            self._hand &= ~(1 << card)
        else:
            unweighted = np.ones((len(repaired), len(self._plays) - known))
            likelihoods = np.column_stack([likelihoods, unweighted])
            self._reveal(repaired, card, seat)
        self._reveal(repaired, flip, IN_STOCK)

        changed, weights = self._changed(repaired, before & ~(1 << card)), np.ones(len(repaired))
        for index, play in reversed(list(enumerate(self._plays))):
            rows = np.flatnonzero((changed[:, play.seat] | (index >= known)) & (weights > 0))
            now = self._likelihood(index, repaired, rows)
            weights[rows] *= now / likelihoods[rows, index]
            likelihoods[rows, index] = now
            weights[weights < _LEAST_RELATIVE_WEIGHT * weights.max()] = 0
        kept = self._resampled(np.minimum(weights, 1))
        self.particles = self._chains = repaired[kept]
        self._likelihoods = likelihoods[kept]
        if seat != self._seat:
            visited = [self._move() for _ in range(self._moves)]
            self.particles = np.concatenate(visited[len(visited) // 3 :][::-1])

    def started_from_truth(self, game: Any, chains: int, moves: int) -> "ParticleFilter":
        """For measuring, never for play: chains that start from the true hidden cards.

        The truth is an exact draw from the posterior, so every later state of a chain is one too.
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
        kernels.write_worlds(games, self._model.setups, self.particles, start, self._key(), worlds)
        return worlds

    def _follow(self, card: int, flip: int, picks: Sequence[int]) -> None:
        """Apply a turn to the public game, and store the choices that another seat made in it."""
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
        kernels.force_card(particles, card, holder, self._unseen, self._key())
        particles &= ~(1 << card)
        self._unseen &= ~(1 << card)

    def _changed(self, particles: Array, before: Array) -> Array:
        """[particle, seat]: whether what that seat knows differs between the two."""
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
        kernels.propose_swaps(proposed, np.array(self._holders), self._unseen, self._key())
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
        """The probability of one past play under each of particles[rows]."""
        play = self._plays[index]
        since = sum(later.from_hand for later in self._plays[index:] if later.seat == play.seat)
        keys = (particles[rows, play.seat] | since).tolist()
        if BOTTOM in self._holders:
            bottoms = particles[rows, BOTTOM].tolist()
            keys = [key | bottom << DECK_SIZE for key, bottom in zip(keys, bottoms, strict=True)]
        new = {key: row for key, row in zip(keys, rows, strict=True) if key not in play.chances}
        if new:
            games, rows = np.empty(len(new), play.games.dtype), np.array([*new.values()])
            kernels.write_past(play.games, self._model.setups, since, particles, rows, games)
            chances = self._model.chances(games, play.card).tolist()
            play.chances.update(zip(new, chances, strict=True))
        return np.maximum([play.chances[key] for key in keys], self._floor)

    def _key(self) -> np.uint64:
        return self._rng.integers(1 << 63, dtype=np.uint64)
