"""A local best response (Lisý and Bowling, 2016): a lower bound on exploitability in any game."""

import math
import numbers
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chinese_ten_env.core.cards import from_bits
from chinese_ten_env.core.errors import InputError, brief
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.seeding import episode_ids
from chinese_ten_env.core.view import View
from chinese_ten_env.sim.agents import Agent, takes_episodes
from chinese_ten_env.sim.array import GameArray

from ..evaluation.entrants import Entrant, load_entrant
from ..evaluation.pairings import Conditions
from ..evaluation.statistics import estimate, typical_swing
from ..evaluation.workers import local_workers
from ..global_rngs import seeded_global_rngs
from ..kernels.features import distinct_choices
from ..kernels.luck import GAIN_SCALE, gain_watcher
from ..kernels.scripts import GREEDY, script_scores
from ..players.base import one_hot
from ..players.factory import default_agent
from ..players.network import compiled_policy, unsampled
from ..players.population import members_of
from ..players.search import Race
from .particle_filter import AgentModel, ParticleFilter
from .policies import Unpredictable, audit, chosen_cards, known_picks, new_seeds

DEFAULT_DEALS = 300
MAX_EFFORT = 100
_STOCK_ORDERS = 128
_DEALS_TO_AUDIT = 64
_FEWEST_DEALS = 4
# A model is asked about some hundred thousand positions a game.
_MOST_SECONDS_FOR_A_POSITION = 2e-4

# For an effort of 1. All were chosen on tuning deals.
_CHAINS, _MOVES = 96, 24
_SAMPLES_BY_TURNS_SQUARED, _MOST_SAMPLES = 240_000, 3000
_FIRST_ROUND, _Z_SCORE = 96, 2.0
# With more turns than this to go, inference can't yet improve on a network's own choice.
_TURNS_WORTH_A_SEARCH = 20
# A smaller lead, in mean card values, is more often the particles' noise than a gain.
_LEAST_LEAD = 0.03
_FLOOR, _FLOOR_FOR_A_STAND_IN = 1e-4, 0.1
_MEASURING_CHAINS, _MEASURING_MOVES, _MEASURING_PLAYOUTS = 24, 32, 768


def local_gain(
    entrant: Entrant,
    conditions: Conditions,
    deals: int,
    effort: float,
    workers: int,
    progress: Callable[[float], object],
    seconds: float = math.inf,
) -> dict[str, Any]:
    """The gain as `margin`, `ci95` and `by_seat`; and `with_luck`, from the games' own results.

    It stops short of `deals` after `seconds`.
    """
    if not (isinstance(effort, numbers.Real) and 0 < effort <= MAX_EFFORT):
        raise InputError(f"effort must be above 0 and at most {MAX_EFFORT}, not {brief(effort)}.")
    progress(0.0)
    rules, stand_in = conditions.rules, _stand_in(entrant, conditions, seconds < math.inf)
    # The responder takes the best match. If the agent does too, the engine can do it for both.
    if known_picks(entrant.agent(rules, 0)) == "greedy":
        conditions = replace(conditions, auto_capture=True)
    results, started = [], 0.0
    with local_workers(workers) as pool:
        series = secrets.token_hex()
        jobs = (_Deal(entrant, stand_in, conditions, n, effort, series) for n in range(deals))
        for _, result in pool.in_order(jobs):
            started = started or time.monotonic()  # The first deal may have had to compile.
            results.append(result)
            spent = min((time.monotonic() - started) / seconds, len(results) / _FEWEST_DEALS)
            progress(min(max(len(results) / deals, spent), 1))
            if spent >= 1:
                break
    gains, margins = np.array(results).transpose(2, 0, 1)
    swing = typical_swing(rules)
    return {
        "deals": len(results),
        **estimate(gains.mean(axis=1), swing / 10),  # An advantage is far smaller than a result.
        # A stand-in's seats have other values than the agent's, which cancel only in the mean.
        "by_seat": None if stand_in else gains.mean(axis=0).tolist(),
        "with_luck": estimate(margins.mean(axis=1), swing),
        "model": (stand_in or entrant).name,
    }


def _stand_in(entrant: Entrant, conditions: Conditions, is_timed: bool) -> Entrant | None:
    """A fast player to model an agent that can't be asked about every particle; else None.

    A search would take too long, and an agent with memory must see each game in order.
    """
    rules = conditions.rules
    agent = entrant.agent(rules, 0)
    if not (entrant.searches or takes_episodes(agent)):
        if entrant.player:
            return None
        with suppress(Unpredictable):
            seconds = audit(entrant, 0, conditions, _DEALS_TO_AUDIT, may_use_seeds=True)
            if not is_timed or seconds < _MOST_SECONDS_FOR_A_POSITION:
                return None
    likeliest = unsampled(max(members_of(agent), key=lambda member: member[0])[1])
    if compiled_policy(likeliest) and known_picks(likeliest):
        return load_entrant(likeliest, rules, f"the likeliest member of {entrant.name}")
    return load_entrant(default_agent(rules), rules)


@dataclass(frozen=True)
class _Deal:
    """A job: one deal, with the responder in each seat in turn."""

    entrant: Entrant
    stand_in: Entrant | None
    conditions: Conditions
    number: int
    effort: float
    series: str

    def _agent(self, entrant: Entrant, place: object, seed: int) -> Agent:
        make = entrant.kept_copy(self.series, place, range(self.number, self.number + 1))
        return make(self.conditions.rules, seed % 2**32)

    def __str__(self) -> str:
        return f"a response to {self.entrant.name} in deal {self.number}."

    def __call__(self) -> list[tuple[float, float]]:
        rules, modelled = self.conditions.rules, self.stand_in or self.entrant
        rng = np.random.default_rng([self.conditions.seed, self.number])
        with seeded_global_rngs(seed := int(rng.integers(1 << 32))):
            agent = self._agent(modelled, "model", seed)
            model = AgentModel(agent, modelled.name, rules, rng, self.conditions.auto_capture)
            return [self._play(seat, model, seed, rng) for seat in range(rules.players)]

    def _play(
        self, seat: int, model: AgentModel, seed: int, rng: np.random.Generator
    ) -> tuple[float, float]:
        """With the responder in `seat`: the sum of its advantages, and its margin."""
        rules, array = self.conditions.rules, self.conditions.deal(np.array([self.number]))
        base = compiled_policy(self.stand_in and self.stand_in.player)
        others = [other for other in range(rules.players) if base and other != seat]
        real = {other: self._agent(self.entrant, (seat, other), seed + other) for other in others}
        responder = _Responder(model, array.game(0).view(seat), not base, self.effort, rng)
        last_choice, gain = rules.stock_size - 2 * rules.players + seat, 0.0
        # The responder also gains or loses wherever the real agent departs from its stand-in.
        departures = np.zeros((1, rules.players), np.int32)
        keys, name = rng.integers(1 << 63, size=1, dtype=np.uint64), self.entrant.name
        for turn in range(rules.stock_size):
            mover, cards = turn % rules.players, list[int]()
            while not cards or array.games["pending"][0] >= 0:  # A play, and then any picks.
                policy = model.policy(array.games)[0]
                if mover == seat and (cards or turn <= last_choice):
                    card = _best_match(array) if cards else responder.best_card(policy)
                    gain += responder.advantage(array.games, card, policy)
                elif base:
                    position = array, new_seeds(array, rng), episode_ids(keys, array.mover)
                    # The model plays the responder's last card, which is forced.
                    chosen = chosen_cards(real.get(mover, model.agent), name, *position)
                    watch = gain_watcher(array, base, _STOCK_ORDERS, keys, departures)
                    watch(array.all_rows, chosen)
                    card = int(chosen[0])
                else:
                    card = int(rng.choice(len(policy), p=policy))
                array.apply(array.all_rows, np.array([card]))
                cards.append(card)
            if turn < last_choice:
                flip = int(array.games["deck"][0, turn])
                responder.beliefs.observe_turn(cards[0], flip, cards[1:])
        return gain + departures[0, seat] / GAIN_SCALE, float(array.margins[0, seat])


class _Responder:
    """The local best response in one seat of one deal."""

    def __init__(
        self, model: AgentModel, view: View, is_exact: bool, effort: float, rng: np.random.Generator
    ) -> None:
        """Without `is_exact`, the model only stands in for the agent."""
        self._model, self._effort, self._is_exact = model, effort, is_exact
        floor = _FLOOR if is_exact else _FLOOR_FOR_A_STAND_IN
        self.beliefs = ParticleFilter(model, view, math.ceil(_CHAINS * effort), _MOVES, floor, rng)

    def best_card(self, policy: Array) -> int:
        """The card that does best if everyone, this seat too, keeps to the model after it."""
        model, games, rules = self._model, self.beliefs.position(), self._model.rules
        turns, priors = rules.stock_size - int(games["lays"][0]) // 2, model.priors(games)
        if priors is not None and turns > _TURNS_WORTH_A_SEARCH:
            return int(policy.argmax())
        # The fewer cards are hidden, the further inference can move a card's worth from its prior.
        card_value = rules.total / len(rules.deck)
        spread = card_value * min(6 / turns, 1)
        if priors is None:
            priors, spread = spread / 2 * policy, 2 * spread
        cards = np.array(from_bits(distinct_choices(games[0], model.setups[0])))
        race = Race(priors[cards], spread, priors[cards] > priors[cards].max() - _Z_SCORE * spread)
        samples = math.ceil(self._effort * min(_SAMPLES_BY_TURNS_SQUARED / turns**2, _MOST_SAMPLES))
        while race.samples < samples and race.racing.sum() > 1:
            size = race.next_round(_FIRST_ROUND, samples)
            worlds = self.beliefs.worlds(games, size, race.samples)
            race.add(model.margins(worlds, cards[race.racing], unbiased=False), _Z_SCORE)
        return int(cards[(race.margins + _LEAST_LEAD * card_value * policy[cards]).argmax()])

    def advantage(self, games: Array, card: int, policy: Array) -> float:
        """An unbiased estimate of what `card` gains over the policy in the one true game.

        By the performance difference lemma, a deal's advantages add up to its gain on self-play.
        """
        change = one_hot(np.array([card]))[0] - policy
        if not len(cards := np.flatnonzero(change)):
            return 0.0
        # At a pick the filter has not seen this turn yet, so only the true hands are used.
        is_stated = self._is_exact and hasattr(self._model.agent, "probabilities")
        moves = _MEASURING_MOVES if is_stated and games["pending"][0] < 0 else 0
        truth = self.beliefs.started_from_truth(games[0], _MEASURING_CHAINS, moves)
        size = math.ceil(min(self._effort, 1) * _MEASURING_PLAYOUTS / len(cards))
        worlds = truth.worlds(games, size, 0)
        return float(change[cards] @ self._model.margins(worlds, cards, unbiased=True).mean(axis=1))


def _best_match(array: GameArray) -> int:
    return int(script_scores(GREEDY, *array.observe(array.all_rows)).argmax())
