"""The standard benchmarks. One that has been released never changes: add a new version."""

from dataclasses import dataclass
from typing import Any

from chinese_ten_env.core.errors import one_of
from chinese_ten_env.core.rules import resolve_rules
from chinese_ten_env.core.seeding import DealPool

from ..players.specs import AgentLike, game_of, parse_spec
from .duplicate import Evaluation, checked_time_limit
from .entrants import enter
from .pairings import Conditions, Pairing, alone_in_each_seat, command_line
from .processes import local_workers


@dataclass(frozen=True)
class Benchmark:
    rules: str
    seed: int
    deals: dict[str, int]
    """How many of the seed's first deals are played against each opponent."""


BENCHMARKS = {
    "standard-v1": Benchmark("standard", 1, {"random": 2_000, "greedy": 20_000, "counter": 20_000})
}


def benchmark_name(name: str) -> str:
    return one_of("benchmark", name, BENCHMARKS)


def benchmark_evaluations(
    agent: AgentLike, name: str, players: int | None, time_limit: float | None = None
) -> list[Evaluation]:
    chosen = BENCHMARKS[benchmark_name(name)]
    players, _ = game_of([agent := parse_spec(agent)], players, chosen.rules)
    conditions = Conditions(
        resolve_rules(chosen.rules, players),
        chosen.seed,
        DealPool.BENCHMARK,
        time_limit=checked_time_limit(time_limit),
    )
    own, seatings = enter(agent, conditions.rules), alone_in_each_seat(players)
    command = command_line(["evaluate", own.typed, "--benchmark", name, "--players", str(players)])
    return [
        Evaluation(
            Pairing((own, enter(opponent, conditions.rules)), seatings, command),
            conditions,
            deals,
        )
        for opponent, deals in chosen.deals.items()
    ]


def benchmark(
    agent: AgentLike,
    name: str = "standard-v1",
    *,
    players: int | None = None,
    workers: int = 1,
    time_limit: float | None = None,
) -> list[dict[str, Any]]:
    """The agent's results on a standard benchmark: what `evaluate` gives, for each opponent."""
    evaluations = benchmark_evaluations(agent, name, players, time_limit)
    with local_workers(workers) as pool:
        return [evaluation.run(pool) for evaluation in evaluations]
