"""A local best response (Lisý and Bowling, 2016): a lower bound on exploitability in any game."""

import math
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import episode_ids
from chinese_ten_env.core.view import View, stock_left
from chinese_ten_env.sim.agents import Agent, takes_episodes
from chinese_ten_env.sim.array import GameArray

from ..evaluation.entrants import Entrant, load_entrant
from ..evaluation.pairings import Conditions
from ..evaluation.statistics import estimate, typical_swing
from ..evaluation.workers import local_workers
from ..global_rngs import seeded_global_rngs
from ..kernels.playouts import GAIN_SCALE, RolloutPolicy, gain_watcher
from ..kernels.scripts import GREEDY, script_scores
from ..players.asking import as_policy, chosen_cards, policy_of
from ..players.base import one_hot
from ..players.factory import default_agent
from ..players.guide import NetworkGuide, default_guide
from ..players.network import compiled_policy, unsampled
from ..players.population import members_of
from ..players.posterior import Posterior, SeatModel, checked_effort
from ..players.search import Race, Search, distinct_cards
from .policies import Unpredictable, audit, known_picks, new_seeds

DEFAULT_DEALS = 300
_STOCK_ORDERS = 128
_DEALS_TO_AUDIT = 64
_FEWEST_DEALS = 4
# A model is asked about some hundred thousand positions a game.
_MOST_SECONDS_FOR_A_POSITION = 2e-4

# For an effort of 1. All were chosen on tuning deals.
_SAMPLES_BY_TURNS_SQUARED, _MOST_SAMPLES = 240_000, 3000
_Z_SCORE = 2.0
# The gaps that matter here are small, and after two rounds the critic's errors still show.
_ROUNDS_BEFORE_THE_CRITIC = 3
# With more turns than this to go, inference can't yet improve on a network's own choice.
_TURNS_WORTH_A_SEARCH = 20
# A smaller lead, in mean card values, is more often the particles' noise than a gain.
_LEAST_LEAD = 0.03
_CHANCE_THAT_A_STAND_IN_IS_WRONG = 0.1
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
    effort = checked_effort(effort)
    progress(0.0)
    rules, stand_in = conditions.rules, _stand_in(entrant, conditions, seconds < math.inf)
    # The responder takes the best match. If the agent does too, the engine can do it for both.
    if known_picks(entrant.agent(rules, 0)) == "greedy":
        conditions = replace(conditions, auto_capture=True)
    results, started = [], 0.0
    with local_workers(workers) as pool:
        run_id = secrets.token_hex()
        jobs = (_Deal(entrant, stand_in, conditions, n, effort, run_id) for n in range(deals))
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
    run_id: str

    def _agent(self, entrant: Entrant, place: object, seed: int) -> Agent:
        make = entrant.kept_copy(self.run_id, place, range(self.number, self.number + 1))
        return make(self.conditions.rules, seed % 2**32)

    def __str__(self) -> str:
        return f"a response to {self.entrant.name} in deal {self.number}."

    def __call__(self) -> list[tuple[float, float]]:
        rules, modelled = self.conditions.rules, self.stand_in or self.entrant
        rng = np.random.default_rng([self.conditions.seed, self.number])
        with seeded_global_rngs(seed := int(rng.integers(1 << 32))):
            agent = self._agent(modelled, "model", seed)
            responder = _Responder(agent, modelled.name, rules, not self.stand_in, self.effort, rng)
            return [self._play(seat, responder, seed, rng) for seat in range(rules.players)]

    def _play(
        self, seat: int, responder: "_Responder", seed: int, rng: np.random.Generator
    ) -> tuple[float, float]:
        """With the responder in `seat`: the sum of its advantages, and its margin."""
        rules, array = self.conditions.rules, self.conditions.deal(np.array([self.number]))
        model, base = responder.agent, compiled_policy(self.stand_in and self.stand_in.player)
        others = [other for other in range(rules.players) if base and other != seat]
        real = {other: self._agent(self.entrant, (seat, other), seed + other) for other in others}
        last_choice, gain = rules.stock_size - 2 * rules.players + seat, 0.0
        # The responder also gains or loses wherever the real agent departs from its stand-in.
        departures = np.zeros((1, rules.players), np.int32)
        keys, name = rng.integers(1 << 63, size=1, dtype=np.uint64), self.entrant.name
        for turn in range(rules.stock_size):
            mover, cards = turn % rules.players, list[int]()
            while not cards or array.games["pending"][0] >= 0:  # A play, and then any picks.
                policy = policy_of(model, name, array, new_seeds(array, rng))[0]
                if mover == seat and (cards or turn <= last_choice):
                    card, advantage = responder.respond(array, policy)
                    gain += advantage
                elif base:
                    position = array, new_seeds(array, rng), episode_ids(keys, array.mover)
                    # The model plays the responder's last card, which is forced.
                    chosen = chosen_cards(real.get(mover, model), name, *position)
                    watch = gain_watcher(array, base, _STOCK_ORDERS, keys, departures)
                    watch(array.all_rows, chosen)
                    card = int(chosen[0])
                else:
                    card = int(rng.choice(len(policy), p=policy))
                array.apply(array.all_rows, np.array([card]))
                cards.append(card)
        return gain + departures[0, seat] / GAIN_SCALE, float(array.margins[0, seat])


class _Responder:
    """The local best response to an agent. Unless `is_real`, that only stands in for another."""

    def __init__(
        self,
        agent: Agent,
        name: str,
        rules: CompleteRules,
        is_real: bool,
        effort: float,
        rng: np.random.Generator,
    ) -> None:
        self.agent, self._effort, self._rng = agent, effort, rng
        self._states_its_policy = is_real and hasattr(agent, "probabilities")
        self._unbiased = self._quick = policy = as_policy(agent, name, rules)
        self._guide, guide = None, default_guide(rules)
        if isinstance(policy, RolloutPolicy) and policy.layers:
            self._guide = guide = NetworkGuide(unsampled(agent), rules)
            self._quick = replace(policy, critic=guide.critic, rounds=_ROUNDS_BEFORE_THE_CRITIC)
        model = SeatModel([(1.0, policy)], True, 0 if is_real else _CHANCE_THAT_A_STAND_IN_IS_WRONG)
        self._opponents = guide.opponents._replace(seats=[model] * (rules.players - 1))

    def respond(self, array: GameArray, policy: Array) -> tuple[int, float]:
        """Its card in the one game of `array`, and an unbiased estimate of the gain over `policy`.

        By the performance difference lemma, a deal's advantages add up to its gain on self-play.
        """
        view = array.game(0).view()
        posterior = cache(lambda: Posterior(view, self._opponents, self._rng, self._effort))
        if view.pending is None:
            card = self._best_card(view, posterior, policy)
        else:
            card = int(script_scores(GREEDY, *array.observe(array.all_rows)).argmax())
        change = one_hot(np.array([card]))[0] - policy
        if not len(cards := np.flatnonzero(change)):
            return card, 0.0
        moves = _MEASURING_MOVES * self._states_its_policy
        truth = posterior().started_from_truth(array.games, _MEASURING_CHAINS, moves)
        size = math.ceil(min(self._effort, 1) * _MEASURING_PLAYOUTS / len(cards))
        played = Search(truth, self._unbiased).play(cards, truth.sample(size))
        return card, float(change[cards] @ played.without_luck(view._seat).mean(axis=1))

    def _best_card(self, view: View, posterior: Callable[[], Posterior], policy: Array) -> int:
        """The card that does best if everyone, this seat too, keeps to the policy after it."""
        turns, legal, (cards, places) = stock_left(view), list(view.legal), distinct_cards(view)
        if self._guide and turns > _TURNS_WORTH_A_SEARCH:
            return int(policy.argmax())
        chances = np.bincount(places, policy[legal])  # Cards that play alike count as one.
        # The fewer cards are hidden, the further inference can move a card's worth from its prior.
        card_value = view.rules.total / len(view.rules.deck)
        spread = card_value * min(6 / turns, 1)
        if self._guide:
            mask = np.isin(np.arange(len(policy)), view.legal).astype(np.int8)
            priors = self._guide.priors(view.observation[None], mask[None])[0, cards]
        else:
            priors, spread = spread / 2 * chances, 2 * spread
        race = Race(priors, spread, _Z_SCORE)
        margins = race.margins
        if race.racing.sum() > 1:
            samples = self._effort * min(_SAMPLES_BY_TURNS_SQUARED / turns**2, _MOST_SAMPLES)
            margins = Search(posterior(), self._quick).race(cards, race, math.ceil(samples))
        best = (margins + _LEAST_LEAD * card_value * chances).argmax()
        return int(legal[np.where(places == best, policy[legal], -1).argmax()])
