"""`infer_hands`: what the other players probably hold."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from chinese_ten_env import Game, InputError, View
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.sim.agents import for_each_seat, takes_episodes

from ..evaluation.pairings import Conditions
from ..players.asking import as_policy, chosen_cards, policy_of
from ..players.factory import make_agent
from ..players.guide import default_guide
from ..players.population import members_of
from ..players.posterior import Beliefs, Posterior, SeatModel, checked_effort
from ..players.search import SearchPlayer
from ..players.specs import AgentLike, name_of
from .advice import read_position
from .policies import require_possible

_POSITIONS_TO_CHECK, _EVERY_HAND = 32, 1e30


def infer_hands(
    view: Any,
    opponents: AgentLike | Sequence[AgentLike | None] | None = None,
    *,
    seed: int = 0,
    effort: float = 1,
) -> Beliefs:
    """The posterior over the other hands, from one seat's `View` or observation, or from a
    position as `advise` takes it. `effort` scales the hands that are listed or sampled.

    `opponents` is the agent in the other seats, or a list with one for each, from the next seat on.
    None is an unknown player, as `expert` takes it.
    """
    if isinstance(view, Game):
        raise InputError("A Game shows every card. Give what one seat sees, as game.view().")
    if isinstance(view, Mapping) and "observation" not in view:
        view = read_position(view).view
    view = view if isinstance(view, View) else View(view)
    rules, seats = view.rules, for_each_seat(opponents, view.players - 1)
    distinct = {id(agent): agent for agent in seats}
    models = {key: _seat_model(agent, rules) for key, agent in distinct.items()}
    assumed = default_guide(rules).opponents._replace(seats=[models[id(each)] for each in seats])
    rng = np.random.default_rng(whole_number("seed", seed, 0))
    return Beliefs(Posterior(view, assumed, rng, checked_effort(effort), _EVERY_HAND))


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
