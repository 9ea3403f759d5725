"""Duplicate evaluation: each deal is played once with the agent in each seat."""

import math
import numbers
import os
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from chinese_ten_env import Agent, InputError
from chinese_ten_env.core.errors import brief, flag, one_of, whole_number
from chinese_ten_env.core.machine import usable_cores
from chinese_ten_env.core.rules import CompleteRules, RulesLike, resolve_rules
from chinese_ten_env.core.seeding import DealPool
from chinese_ten_env.core.setups import MAX_MATCH, forfeits
from chinese_ten_env.records import RecordWriter

from ..players.specs import AgentLike, game_of, parse_spec
from .entrants import Entrant, enter
from .jobs import Job
from .outcomes import Outcome
from .pairings import (
    GAMES_AT_ONCE,
    MAX_DEALS,
    Conditions,
    Pairing,
    alone_in_each_seat,
    command_line,
)
from .processes import local_workers
from .recording import warn_of_repeats
from .statistics import estimate, typical_swing
from .stopping import Precision, SequentialTest
from .workers import Workers, with_threads

Progress = Callable[[float], object]
"""Is told the share of the work that is done, from 0 to 1."""

DEFAULT_DEALS = 20_000
DEFAULT_TOLERANCE = 0.1


def evaluate(
    agent: AgentLike,
    against: AgentLike = "greedy",
    *,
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
    time_limit: float | None = None,
    workers: int = 1,
    record: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """The agent's margin against copies of `against`: one entry of the JSON's `results`.

    It plays `deals` deals, by default 20,000. With `precision` or `sequential` it stops as soon
    as it can, and `deals` is only a limit. `players` and `rules` default to those of the agents'
    weights, or else to 2 and the standard rules.
    """
    agent, against = parse_spec(agent), parse_spec(against)
    players, rules = game_of([agent, against], players, rules)
    conditions = conditions_of(
        players, rules, seed, auto_capture, remove_luck, match, win_by, illegal, time_limit
    )
    pairing = head_to_head(agent, against, conditions, rules)
    evaluation = Evaluation(pairing, conditions, deals, precision, flag("sequential", sequential))
    with local_workers(workers, needs_killing(conditions, pairing.entrants)) as pool:
        return evaluation.run(
            pool, None if record is None else RecordWriter(record), progress, usable_cores()
        )


def conditions_of(
    players: int,
    rules: RulesLike,
    seed: int,
    auto_capture: bool,
    remove_luck: bool,
    match: int = 1,
    win_by: str = "points",
    illegal: str = "raise",
    time_limit: float | None = None,
) -> Conditions:
    conditions = Conditions(
        resolve_rules(rules, players),
        whole_number("seed", seed, 0),
        auto_capture=flag("auto_capture", auto_capture),
        match=whole_number("match", match, 1, MAX_MATCH),
        remove_luck=flag("remove_luck", remove_luck),
        win_by=one_of("way to win", win_by, ("points", "deals")),
        forfeit=forfeits(illegal),
        time_limit=checked_time_limit(time_limit),
    )
    if conditions.win_by == "deals" and match == 1:
        raise InputError("Winning by deals needs matches of several deals. Set match as well.")
    if remove_luck and match > 1:
        raise InputError("Luck can be removed from single deals only. Use it or matches.")
    if remove_luck and conditions.forfeit:
        raise InputError("Luck can be removed only from deals that end. Use it or forfeits.")
    return conditions


def checked_time_limit(seconds: Any) -> float | None:
    if seconds is not None and not (
        isinstance(seconds, numbers.Real) and 0 < float(seconds) < math.inf
    ):
        raise InputError(f"time_limit must be seconds above 0, such as 5, not {brief(seconds)}.")
    return None if seconds is None else float(seconds)


def needs_killing(conditions: Conditions, entrants: Iterable[Entrant]) -> bool:
    """Only ending its process stops an agent in a call into C. Live objects stay in this one."""
    users = [entrant for entrant in entrants if not entrant.player]
    return bool(conditions.time_limit and users and all(entrant.typed for entrant in users))


def warn_of_different_deals(entrants: Iterable[Entrant]) -> None:
    for name in dict.fromkeys(each.name for each in entrants if not each.can_be_copied):
        warnings.warn(
            f"{name} can't be copied, so it got different deals in each seat, and its intervals "
            "are wider. For duplicate deals, give it as file.py:name.",
            stacklevel=4,
        )


def head_to_head(
    agent: AgentLike, against: AgentLike, conditions: Conditions, rules: RulesLike
) -> Pairing:
    own, other = enter(agent, conditions.rules), enter(against, conditions.rules)
    words = ["evaluate", own.typed, "--against", other.typed, *conditions.flags(rules)]
    return Pairing((own, other), alone_in_each_seat(conditions.players), command_line(words))


@dataclass(frozen=True)
class Evaluation:
    """One agent against copies of another, checked and ready to play."""

    pairing: Pairing
    conditions: Conditions
    deals: int | None = None
    precision: float | None = None
    sequential: bool = False

    def __post_init__(self) -> None:
        if self.deals is not None:
            whole_number("deals", self.deals, self.conditions.match + 1, MAX_DEALS)
        half_width = self.precision
        if half_width is not None and not (
            isinstance(half_width, numbers.Real) and 0 < half_width < math.inf
        ):
            raise InputError(f"precision must be above 0, such as 0.1, not {brief(half_width)}.")
        if self.sequential and self.conditions.remove_luck:
            raise InputError(
                "The sequential test needs the true margins, whose range is known. "
                "Use it or remove luck, not both."
            )

    def run(
        self,
        workers: Workers,
        writer: RecordWriter | None = None,
        progress: Progress | None = None,
        threads: int = 1,
    ) -> dict[str, Any]:
        pairing, conditions = self.pairing, self.conditions.recorded(writer is not None)
        own, other = pairing.entrants
        # Against itself an agent's true margin is 0, so no unseen deal can move it.
        swing = 0 if own.is_same_as(other) else typical_swing(conditions.rules) / conditions.match
        rule: Precision | SequentialTest | None = None
        if self.sequential:
            rule = SequentialTest(conditions.rules, float(self.precision or DEFAULT_TOLERANCE))
        elif self.precision:
            rule = Precision(float(self.precision), swing)
        limit = conditions.samples(int(self.deals or (MAX_DEALS if rule else DEFAULT_DEALS)))

        parts = []
        jobs = (Job(pairing, conditions, deals) for deals in pairing.split(range(limit)))
        if writer and own.is_same_as(other) and pairing.is_duplicate:
            warn_of_repeats(pairing, writer)
        with with_threads(workers, threads if pairing.is_compiled else 1) as pool:
            for job, part in pool.in_order(jobs):
                needed = rule and rule.stop_after(part.margins(conditions, pairing.seatings, 0))
                part = part.first(needed or len(part))
                parts.append(Outcome(part.scores, part.effort))
                if writer:
                    writer.write_lines(part.records)
                if progress:
                    progress(
                        1.0 if needed else max(job.deals.stop / limit, rule.progress if rule else 0)
                    )
                if needed:
                    break

        outcome = Outcome.joined(parts)
        if writer and not own.is_same_as(other) and outcome.is_all_alike:
            warn_of_repeats(pairing, writer)
        summary = outcome.summary(conditions, swing)
        result = {"agent": own.name, "against": other.name, **summary}
        if not pairing.is_duplicate:
            result["duplicate"] = False
            warn_of_different_deals(pairing.entrants)
        by_deal = outcome.margins(conditions, pairing.seatings, 0)
        if conditions.remove_luck:
            result["with_luck"] = {name: result[name] for name in ("margin", "ci95")}
            result |= estimate(by_deal, swing)
        if isinstance(rule, SequentialTest):
            result |= {"ci95": rule.interval(by_deal), "verdict": rule.verdict}
        return result


def duplicate_outcome(
    agent: Entrant, opponent: Entrant, conditions: Conditions, deals: range, threads: int = 1
) -> Outcome:
    """The agent alone in each seat, on the deals or matches with these numbers, in this process."""
    pairing = Pairing((agent, opponent), alone_in_each_seat(conditions.players))
    size = GAMES_AT_ONCE // conditions.players
    jobs = (Job(pairing, conditions, deals[at : at + size]) for at in range(0, len(deals), size))
    with with_threads(Workers(), threads if pairing.is_compiled else 1) as pool:
        return Outcome.joined([outcome for _, outcome in pool.in_order(jobs)])


def duplicate_margins(
    agent: Agent, opponent: Agent, rules: CompleteRules, seed: int, deals: range, pool: DealPool
) -> NDArray[np.float64]:
    """The agent's margins[deal, seat] on a seed's deals with these numbers, by complete rules."""
    own, other = enter(agent, rules), enter(opponent, rules)
    outcome = duplicate_outcome(own, other, Conditions(rules, seed, pool), deals)
    return rules.margin(outcome.scores["points"].diagonal(axis1=1, axis2=2))
