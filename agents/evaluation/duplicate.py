"""Duplicate evaluation: each deal is played once with the agent in each seat."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from chinese_ten_env.core.errors import InputError, flag, one_of, whole_number
from chinese_ten_env.core.machine import usable_cores
from chinese_ten_env.core.rules import RulesLike
from chinese_ten_env.core.seeding import DealPool
from chinese_ten_env.records import RecordWriter

from ..players.specs import AgentLike, parse_spec
from .entrants import Entrant, load_entrant
from .jobs import Job, play_only
from .pairings import (
    GAMES_AT_ONCE,
    MAX_DEALS,
    Conditions,
    Outcome,
    Pairing,
    alone_in_each_seat,
    own,
    positive_number,
)
from .reports import rules_entry
from .statistics import (
    DEFAULT_TOLERANCE,
    Margins,
    Precision,
    SequentialTest,
    estimate,
    typical_swing,
    verdict_of,
)
from .workers import Workers, local_workers, with_threads

Progress = Callable[[float], object]
"""Is told the share of the work that is done, from 0 to 1."""

REPORT_VERSION = 1
DEFAULT_DEALS = 20_000
_WIN_SHARE_TOLERANCE = 0.01


class Benchmark(NamedTuple):
    """One that has been released never changes: add a new version."""

    rules: str
    seed: int
    deals: dict[str, int]
    """How many of the seed's first deals are played against each opponent."""


BENCHMARKS = {
    "standard-v1": Benchmark("standard", 1, {"random": 2_000, "greedy": 20_000, "counter": 20_000})
}


def evaluate(
    agent: AgentLike,
    against: AgentLike | Sequence[AgentLike] = "greedy",
    *,
    baseline: AgentLike | None = None,
    players: int | None = None,
    rules: RulesLike | None = None,
    deals: int | None = None,
    seed: int = 0,
    match: int = 1,
    win_by: str = "points",
    illegal: str = "raise",
    auto_capture: bool = False,
    precision: float | None = None,
    sequential: bool = False,
    remove_luck: bool = False,
    margins: bool = False,
    time_limit: float | None = None,
    benchmark: str | None = None,
    only: str | None = None,
    workers: int = 1,
    record: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    callback: Callable[[dict[str, Any]], object] | None = None,
) -> dict[str, Any]:
    """The agent's margin against copies of `against`.

    It plays `deals` deals, by default 20,000. With `precision` or `sequential` it stops as soon
    as it can, and `deals` is only a limit. `players` and `rules` default to those of the agents'
    weights, or else to 2 and the standard rules.

    A `baseline` plays the same deals in the agent's place. The result then has their `difference`
    and a `verdict` on it, and stopping goes by that. `margins` adds each deal's margin.

    For a list of opponents or a `benchmark`, it returns all that `--json` writes, with one of
    `results` for each opponent. `callback` gets each of them when it is ready.
    """
    opponents: list[Any] = list(against) if isinstance(against, list | tuple) else [against]
    limits = [deals] * len(opponents)
    if benchmark is not None:
        switches = (seed, sequential, remove_luck, auto_capture, match != 1, against != "greedy")
        others = (deals, precision, rules or "standard", win_by, illegal)
        if any(switches) or others != (None, None, "standard", "points", "raise"):
            raise InputError(
                "A benchmark fixes the opponents, rules and deals. "
                "Give it only --players, --baseline, --time-limit, --workers and the outputs."
            )
        benchmark = one_of("benchmark", benchmark, BENCHMARKS)
        rules, seed, by_opponent = BENCHMARKS[benchmark]
        opponents, limits = list(by_opponent), list(by_opponent.values())
    specs = [parse_spec(each) for each in (agent, *opponents)]
    specs += [] if baseline is None else [parse_spec(baseline)]
    margins = flag("margins", margins)
    conditions = Conditions.checked(
        specs, players, rules, seed, auto_capture, match, time_limit, win_by, remove_luck, illegal
    )
    if deals is not None:
        whole_number("deals", deals, conditions.match + 1, MAX_DEALS)
    precision = positive_number("precision", precision, "0.1")
    if flag("sequential", sequential) and conditions.remove_luck:
        raise InputError(
            "The sequential test needs the true margins, whose range is known. "
            "Use it or remove luck, not both."
        )
    entrants = [load_entrant(spec, conditions.rules) for spec in specs]
    first, pairings = entrants[0], []
    for rival in entrants[1 : 1 + len(opponents)]:
        flags = ["--against", rival.spec.text, *conditions.flags]
        if benchmark:
            flags = ["--benchmark", benchmark, "--players", str(conditions.players)]
        pairing = Pairing.alone(
            first, rival, conditions.players, "evaluate", first.spec.text, *flags
        )
        pairings.append(pairing if baseline is None else pairing.with_baseline(entrants[-1]))
    conditions = replace(conditions, pool=DealPool.BENCHMARK if benchmark else conditions.pool)
    if only is not None:
        return play_only(only, pairings, conditions)

    writer = None if record is None else RecordWriter(record)
    results: list[dict[str, Any]] = []

    def show(share: float) -> None:
        if progress:
            progress((len(results) + share) / len(pairings))

    with local_workers(workers, conditions.needs_killing(entrants)) as pool:
        for pairing, limit in zip(pairings, limits, strict=True):
            stopping = limit, precision, sequential
            results.append(measure(pairing, conditions, *stopping, pool, writer, show, margins))
            if callback:
                callback(results[-1])
    if not (benchmark or isinstance(against, list | tuple)):
        return results[0]
    return {
        "version": REPORT_VERSION,
        "rules": rules_entry(conditions.rules),
        "seed": conditions.seed,
        **({"auto_capture": True} if auto_capture else {}),
        **({"match": conditions.match, "win_by": conditions.win_by} if match > 1 else {}),
        **({"benchmark": benchmark} if benchmark else {}),
        "results": results,
    }


def benchmark(
    agent: AgentLike,
    name: str = "standard-v1",
    *,
    players: int | None = None,
    workers: int = 1,
    time_limit: float | None = None,
) -> list[dict[str, Any]]:
    """The agent's results on a standard benchmark: what `evaluate` gives, for each opponent."""
    report = evaluate(
        agent, benchmark=name, players=players, workers=workers, time_limit=time_limit
    )
    return list(report["results"])


def measure(
    pairing: Pairing,
    conditions: Conditions,
    deals: int | None,
    precision: float | None = None,
    sequential: bool = False,
    workers: Workers | None = None,
    writer: RecordWriter | None = None,
    progress: Progress = lambda _: None,
    margins: bool = False,
) -> dict[str, Any]:
    """The result of an agent that sits alone among copies of another."""
    conditions = replace(conditions, record=writer is not None)
    rule: Precision | SequentialTest | None = None
    if sequential:
        tolerance = precision or DEFAULT_TOLERANCE
        rule = SequentialTest(conditions.rules, tolerance, paired=pairing.has_baseline)
    elif precision:
        agent, *_, rival = pairing.entrants
        rule = Precision(precision, swing_between(agent, rival, conditions))
    limit = conditions.samples(int(deals or (MAX_DEALS if rule else DEFAULT_DEALS)))

    parts = []
    jobs = (Job(pairing, conditions, deals) for deals in pairing.split(range(limit)))
    threads = usable_cores() if workers and pairing.is_compiled else 1
    with with_threads(workers or Workers(), threads) as pool:
        for job, part in pool.in_order(jobs):
            needed = rule and rule.stop_after(judged_margins(pairing, conditions, part))
            part = part.first(needed or len(part))
            parts.append(Outcome(part.scores, part.effort))
            if writer:
                writer.write_encoded(part.records)
            progress(1.0 if needed else max(job.deals.stop / limit, rule.progress if rule else 0))
            if needed:
                break

    outcome = Outcome.joined(parts)
    if writer and outcome.is_all_alike:
        warn_of_repeats(pairing, writer)
    test = rule if isinstance(rule, SequentialTest) else None
    result = result_of(pairing, conditions, outcome, test, margins)
    if warn_of_different_deals(pairing.entrants):
        result["duplicate"] = False
    return result


def duplicate_outcome(
    agent: Entrant, opponent: Entrant, conditions: Conditions, deals: range, threads: int = 1
) -> Outcome:
    """The agent alone in each seat, on the deals or matches with these numbers, in this process."""
    pairing, size = (
        Pairing.alone(agent, opponent, conditions.players),
        GAMES_AT_ONCE // conditions.players,
    )
    jobs = (Job(pairing, conditions, deals[at : at + size]) for at in range(0, len(deals), size))
    with with_threads(Workers(), threads if pairing.is_compiled else 1) as pool:
        return Outcome.joined([outcome for _, outcome in pool.in_order(jobs)])


def warn_of_repeats(pairing: Pairing, writer: RecordWriter) -> None:
    names = " and ".join(entrant.name for entrant in pairing.entrants)
    warnings.warn(
        f"{names} play alike, so {writer.path.name} gets duplicates: each game "
        f"{len(pairing.seatings)} times. For distinct self-play games use `chinese-ten record`, "
        "or record_games in Python.",
        stacklevel=4,
    )


def warn_of_different_deals(entrants: Iterable[Entrant]) -> list[str]:
    """Returns the names of those that can't be copied."""
    names = list(dict.fromkeys(each.name for each in entrants if not each.can_be_copied))
    for name in names:
        warnings.warn(
            f"{name} can't be copied, so it got different deals in each seat, and its intervals "
            "are wider. For duplicate deals, give it as file.py:name.",
            stacklevel=4,
        )
    return names


def swing_between(agent: Entrant, other: Entrant, conditions: Conditions) -> float:
    """Between an agent and itself the true gap is 0, so no unseen deal can move it."""
    return 0 if agent.is_same_as(other) else typical_swing(conditions.rules) / conditions.match


def judged_margins(pairing: Pairing, conditions: Conditions, outcome: Outcome) -> Margins:
    """For each deal, the agent's margin, less the baseline's if there is one."""
    margins = outcome.margins(conditions, pairing.seatings, 0)
    if pairing.has_baseline:
        return margins - outcome.margins(conditions, pairing.seatings, 2)
    return margins


def result_of(
    pairing: Pairing,
    conditions: Conditions,
    outcome: Outcome,
    test: SequentialTest | None,
    keeps_margins: bool,
) -> dict[str, Any]:
    """`test` is the sequential test that stopped the play, if one did."""
    agent, other, *baseline = pairing.entrants
    players = conditions.players
    games = [outcome.of_seatings(slice(at, at + players)) for at in (0, players)]

    def alone(entrant: Entrant, played: Outcome) -> dict[str, Any]:
        swing = swing_between(entrant, other, conditions)
        result = {"agent": entrant.name, "against": other.name, **played.summary(conditions, swing)}
        by_deal = played.margins(conditions, alone_in_each_seat(players), 0)
        if conditions.remove_luck:
            result["with_luck"] = {name: result[name] for name in ("margin", "ci95")}
            result |= estimate(by_deal, swing)
        if test:
            result["ci95"] = SequentialTest(conditions.rules, DEFAULT_TOLERANCE).interval(by_deal)
        return result | ({"margins": by_deal.tolist()} if keeps_margins else {})

    result = alone(agent, games[0])
    if baseline:
        swing = swing_between(agent, baseline[0], conditions)
        by_deal = judged_margins(pairing, conditions, outcome)
        difference = estimate(by_deal, swing) | ({"ci95": test.interval(by_deal)} if test else {})
        if conditions.remove_luck:
            plain = judged_margins(pairing, replace(conditions, remove_luck=False), outcome)
            difference["with_luck"] = estimate(plain, swing)
        if conditions.match > 1:
            shares = [own(each.win_shares(conditions)).mean(axis=1) for each in games]
            lead = estimate(shares[0] - shares[1], bool(swing) / players)
            difference |= {"win_share": lead["margin"], "win_share_ci95": lead["ci95"]}
            difference["win_share_verdict"] = verdict_of(lead["ci95"], _WIN_SHARE_TOLERANCE)
        result |= {"baseline": alone(baseline[0], games[1]), "difference": difference}
        result["verdict"] = verdict_of(difference["ci95"])
    return result | ({"verdict": test.verdict} if test else {})
