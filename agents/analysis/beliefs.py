"""`infer_hands`: what the other players probably hold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Card, GameBatch, InputError, View, sample_games
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.sim.agents import takes_episodes

from ..evaluation.pairings import Conditions
from ..players.asking import as_policy, chosen_cards, policy_of
from ..players.factory import make_agent
from ..players.guide import default_guide
from ..players.population import members_of
from ..players.posterior import Posterior, SeatModel
from ..players.search import SearchPlayer
from ..players.specs import AgentLike, name_of
from .policies import require_possible

_POSITIONS_TO_CHECK = 32


class Beliefs:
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

    def likeliest(self) -> list[dict[Card, float]]:
        """For each other seat, its likeliest cards: as many as it holds."""
        return [
            {
                Card(card): float(row[card])
                for card in (-row).argsort(kind="stable")[: round(row.sum())]
            }
            for row in self.probabilities
        ]


def infer_hands(
    view: Any, opponents: AgentLike | Sequence[AgentLike | None] | None = None, *, seed: int = 0
) -> Beliefs:
    """The posterior over the other hands, from one seat's `View` or observation.

    `opponents` is the agent in the other seats, or a list with one for each, from the next seat on.
    None is an unknown player, as `expert` takes it.
    """
    view = view if isinstance(view, View) else View(view)
    rules, others = view.rules, view.players - 1
    seats = list(opponents) if isinstance(opponents, list | tuple) else [opponents] * others
    if len(seats) != others:
        raise InputError(
            f"{view.players} players need one opponent for all seats or a list of {others}, "
            f"not of {len(seats)}."
        )
    distinct = {id(agent): agent for agent in seats}
    models = {key: _seat_model(agent, rules) for key, agent in distinct.items()}
    assumed = default_guide(rules).opponents._replace(seats=[models[id(each)] for each in seats])
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    return Beliefs(Posterior(view, assumed, rng))


def _seat_model(spec: Any, rules: CompleteRules) -> SeatModel:
    unknown = default_guide(rules).opponents.seats[0]
    if spec is None:
        return unknown
    members, name = members_of(make_agent(spec, rules.players, rules)), name_of(spec)
    for _, agent in members:
        if isinstance(agent, SearchPlayer):  # It is far too slow to be asked about every hand.
            return unknown
        if takes_episodes(agent):
            raise InputError(
                f"{name} has a memory, so it can't be asked what it would have played with "
                "another hand. Leave opponents out, or give an agent that plays like it."
            )
        if not hasattr(agent, "probabilities"):
            array = Conditions(rules).deal(np.arange(_POSITIONS_TO_CHECK))
            policy = policy_of(agent, name, array, array.all_rows)
            require_possible(name, array, policy, chosen_cards(agent, name, array, ~array.all_rows))
    return SeatModel([(share, as_policy(agent, name, rules)) for share, agent in members], True)
