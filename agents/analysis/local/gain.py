"""Measuring the local best response on duplicate deals."""

import numbers
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from chinese_ten_env.core.errors import InputError, brief
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import episode_ids
from chinese_ten_env.sim.agents import Agent, takes_episodes

from ...evaluation.entrants import Entrant, enter
from ...evaluation.pairings import Conditions
from ...evaluation.processes import local_workers
from ...evaluation.statistics import estimate, typical_swing
from ...global_rngs import seeded_global_rngs
from ...kernels.luck import GAIN_SCALE, gain_watcher
from ...players.compiled import compiled_policy
from ...players.network import unsampled
from ...players.population import members_of
from ...players.specs import default_agent
from ..policies import chosen_cards
from .model import Model
from .responder import Responder

DEFAULT_DEALS = 300
MAX_EFFORT = 100
_STOCK_ORDERS = 128


def local_gain(
    entrant: Entrant,
    rules: CompleteRules,
    deals: int,
    seed: int,
    effort: float,
    workers: int,
    progress: Callable[[float], object],
) -> dict[str, Any]:
    """The gain as `margin`, `ci95` and `by_seat`; and `with_luck`, from the games' own results."""
    if not (isinstance(effort, numbers.Real) and 0 < effort <= MAX_EFFORT):
        raise InputError(f"effort must be above 0 and at most {MAX_EFFORT}, not {brief(effort)}.")
    model = _stand_in(entrant, rules) or entrant
    conditions = Conditions(rules, seed, auto_capture=True)
    results = []
    with local_workers(workers) as pool:
        for _, result in pool.in_order(
            _Deal(entrant, None if model is entrant else model, conditions, n, effort)
            for n in range(deals)
        ):
            results.append(result)
            progress(len(results) / deals)
    gains, margins = np.array(results).transpose(2, 0, 1)
    swing = typical_swing(rules)
    return {
        "deals": deals,
        **estimate(gains.mean(axis=1), swing / 10),  # An advantage is far smaller than a result.
        # A stand-in's seats have other values than the agent's, which cancel only in the mean.
        "by_seat": gains.mean(axis=0).tolist() if model is entrant else None,
        "with_luck": estimate(margins.mean(axis=1), swing),
        "model": model.name,
    }


def _stand_in(entrant: Entrant, rules: CompleteRules) -> Entrant | None:
    """A quick player to model an agent that can't be asked about every particle.

    A search would take too long, and an agent that takes episodes must see each one in order.
    """
    agent = entrant.agent(rules, 0)
    if not (entrant.searches or takes_episodes(agent)):
        return None
    likeliest = unsampled(max(members_of(agent), key=lambda member: member[0])[1])
    if compiled_policy(likeliest):
        return enter(likeliest, rules, f"the likeliest member of {entrant.name}")
    return enter(default_agent(rules), rules)


@dataclass(frozen=True)
class _Deal:
    """A job: one deal, with the responder in each seat in turn."""

    entrant: Entrant
    stand_in: Entrant | None
    conditions: Conditions
    number: int
    effort: float

    def __str__(self) -> str:
        return f"a response to {self.entrant.name} in deal {self.number}."

    def __call__(self) -> list[tuple[float, float]]:
        rules, rng = (
            self.conditions.rules,
            np.random.default_rng([self.conditions.seed, self.number]),
        )
        self.entrant.load()
        with seeded_global_rngs(seed := int(rng.integers(1 << 32))):
            modelled = self.stand_in or self.entrant
            model = Model(modelled.agent(rules, seed), modelled.name, rules, rng)
            return [
                self._play(
                    seat, model, self.entrant.agent(rules, seed) if self.stand_in else None, rng
                )
                for seat in range(rules.players)
            ]

    def _play(
        self, seat: int, model: Model, real: Agent | None, rng: np.random.Generator
    ) -> tuple[float, float]:
        """The sum of the advantages, and the margin."""
        rules, array = self.conditions.rules, self.conditions.deal(np.array([self.number]))
        responder = Responder(model, array.game(0).view(seat), real is None, self.effort, rng)
        last_choice, gain = rules.stock_size - 2 * rules.players + seat, 0.0
        # Where the real agent departs from its stand-in, that is a gain or a loss for us too.
        departures = np.zeros((1, rules.players), np.int32)
        base = compiled_policy(self.stand_in and self.stand_in.player)
        keys = rng.integers(1 << 63, size=1, dtype=np.uint64)
        for turn in range(rules.stock_size):
            policy = model.policy(array.games)[0]
            if turn % rules.players == seat and turn <= last_choice:
                card = responder.best_card(policy)
                gain += responder.advantage(array.games[0], card, policy)
            elif real and base:
                episodes = episode_ids(keys, array.mover)
                # The responder's own last card is forced, and is no episode of the agent's.
                mover = real if turn % rules.players != seat else model.agent
                cards = chosen_cards(mover, self.entrant.name, array, rng, episodes)
                gain_watcher(array, base, _STOCK_ORDERS, keys, departures)(array.all_rows, cards)
                card = int(cards[0])
            else:
                card = int(rng.choice(len(policy), p=policy))
            array.apply(array.all_rows, np.array([card]))
            if turn < last_choice:
                responder.beliefs.observe_turn(card, int(array.games["deck"][0, turn]))
        return gain + departures[0, seat] / GAIN_SCALE, float(array.margins[0, seat])
