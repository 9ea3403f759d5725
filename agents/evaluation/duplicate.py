"""Duplicate evaluation: each deal is played once with the agent in each seat."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Agent, Rules
from chinese_ten_env.errors import whole_number
from chinese_ten_env.rules import RulesLike, resolve_rules
from chinese_ten_env.seeding import DealPool, deal_keys, stream
from chinese_ten_env.setups import make_setup
from chinese_ten_env.tables import Tables

from ..players.specs import AgentSpec, make_agent, name_of
from .playing import play_out

DEALS_AT_ONCE = 1024


def duplicate_margins(
    agent: Agent, opponent: Agent, rules: Rules, seed: int, deals: range, pool: DealPool
) -> NDArray[np.float64]:
    """The agent's margins[deal, seat] on a seed's deals with these numbers, by complete rules."""
    players = rules.players or 0
    margins: list[NDArray[Any]] = []
    for start in range(0, len(deals), DEALS_AT_ONCE):
        numbers = np.repeat(deals[start : start + DEALS_AT_ONCE], players)
        seats = np.arange(len(numbers)) % players
        tables = Tables.dealt(deal_keys(seed, numbers, pool), make_setup(rules), rules)
        seating = (np.arange(players) != seats[:, None]).astype(np.int64)
        play_out(tables, [agent, opponent], seating, stream(seed, "agents", numbers))
        margins.append(tables.points[tables.all_rows, seats] - rules.par)
    return np.concatenate(margins).reshape(-1, players)


def summarise(margins: NDArray[np.float64]) -> dict[str, Any]:
    """The statistics of margins[deal, seat]. The deal, not the game, is the sample."""
    from scipy.special import stdtrit

    by_deal = margins.mean(axis=1)
    deals, mean = len(by_deal), float(by_deal.mean())
    reach = float(stdtrit(deals - 1, 0.975) * by_deal.std(ddof=1) / np.sqrt(deals))
    return {
        "players": margins.shape[1],
        "deals": deals,
        "margin": mean,
        "ci95": [mean - reach, mean + reach],
        "win_rate": float((margins > 0).mean()),
        "tie_rate": float((margins == 0).mean()),
        "by_seat": margins.mean(axis=0).tolist(),
    }


def evaluate(
    agent: AgentSpec,
    against: AgentSpec = "greedy",
    *,
    players: int = 2,
    rules: RulesLike = "standard",
    deals: int = 20_000,
    seed: int = 0,
) -> dict[str, Any]:
    """The agent's margin against copies of `against`: one entry of the JSON's `results`."""
    complete = resolve_rules(rules, players)
    numbers = range(whole_number("deals", deals, 2))
    own, other = (make_agent(spec, players, complete, seed) for spec in (agent, against))
    margins = duplicate_margins(own, other, complete, seed, numbers, DealPool.EVALUATION)
    return {"agent": name_of(agent), "against": name_of(against), **summarise(margins)}
