"""`analyse`: where an agent loses its points against a reference, as data and as a page."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from chinese_ten_env import Card, View
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.core.observations import Array
from chinese_ten_env.core.rules import RulesLike
from chinese_ten_env.core.seeding import stream
from chinese_ten_env.rendering.words import face

from ..analysis.advice.estimates import MIN_SAMPLES, Estimate
from ..analysis.advice.typed import typed_options
from ..analysis.departures import (
    HABITS,
    KINDS,
    Departure,
    FindDepartures,
    Findings,
    MeasureCost,
    dear_points,
)
from ..evaluation.duplicate import Progress, swing_between, warn_of_different_deals
from ..evaluation.entrants import Entrant, load_entrant
from ..evaluation.jobs import Job
from ..evaluation.pairings import Conditions, Outcome, Pairing
from ..evaluation.reports import rules_entry
from ..evaluation.statistics import estimate
from ..evaluation.workers import local_workers
from ..players.base import ScriptedPlayer
from ..players.factory import default_agent
from ..players.specs import AgentLike, parse_spec
from ..storage import require_replaceable
from ..text import shell_line
from .pages import render, scale

ANALYSIS_VERSION = 1
DEFAULT_DEALS, MAX_DEALS, MAX_COSTLIEST = 1_000, 1_000_000, 100
_DEALS_IN_A_JOB = 16
_CANDIDATES_PER_LISTED_DECISION = 5
_SAMPLE_MULTIPLIERS = 8, 64
"""Samples for a decision, as multiples of `orders`: first to shortlist, and then to measure."""
_PROGRESS_OF_PLAY = 0.85
Entry = Mapping[str, Any]


def analyse(
    agent: AgentLike,
    reference: AgentLike | None = None,
    *,
    players: int | None = None,
    rules: RulesLike | None = None,
    deals: int = DEFAULT_DEALS,
    seed: int = 0,
    auto_capture: bool = False,
    costliest: int = 10,
    time_limit: float | None = None,
    workers: int = 1,
    out: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """The agent's margin among copies of `reference`, split by turn and by kind of decision, with
    its style and its `costliest` decisions.

    The reference is by default `ppo` or, under rules that it does not play, `counter`. `out` is an
    HTML file to write, or a folder for a report.html.
    """
    specs = [parse_spec(agent)] + ([] if reference is None else [parse_spec(reference)])
    conditions = Conditions.checked(specs, players, rules, seed, auto_capture, 1, time_limit)
    specs += [parse_spec(default_agent(conditions.rules))] * (reference is None)
    deals = whole_number("deals", deals, 2, MAX_DEALS)
    costliest = whole_number("costliest", costliest, 0, MAX_COSTLIEST)
    page = None if out is None else page_file(out)
    entrant, rival = (load_entrant(spec, conditions.rules) for spec in specs)
    flags = entrant.spec.text, "--against", rival.spec.text, *conditions.flags
    pairing = Pairing.alone(entrant, rival, conditions.players, "evaluate", *flags)
    show = progress or (lambda _: None)

    # The shuffles of the stock for each departure. A slower reference gets fewer.
    orders = 1 if rival.searches else 32 if isinstance(rival.player, ScriptedPlayer) else 6
    candidates = costliest * (1 if rival.searches else _CANDIDATES_PER_LISTED_DECISION)
    batches = (
        numbers[at : at + _DEALS_IN_A_JOB]
        for numbers in pairing.split(range(deals))
        for at in range(0, len(numbers), _DEALS_IN_A_JOB)
    )
    jobs = (
        FindDepartures(Job(pairing, conditions, batch, reseeds=True), orders, candidates)
        for batch in batches
    )
    parts, worst = list[Findings](), list[Departure]()
    with local_workers(workers, conditions.needs_killing([entrant, rival])) as pool:
        for job, part in pool.in_order(jobs):
            parts.append(part._replace(worst=[]))
            worst = sorted(worst + part.worst, key=lambda each: each.gain)[:candidates]
            show(_PROGRESS_OF_PLAY * job.play.deals.stop / deals)
        # The worst of many estimates is partly bad luck. So the last round, whose costs are
        # reported, draws new samples and drops no decision.
        for done, factor in enumerate(_SAMPLE_MULTIPLIERS, 1):
            seeds = stream(conditions.seed, f"costs {done}", np.arange(len(worst))) >> 32
            shared = rival, conditions, pairing.id, max(factor * orders, MIN_SAMPLES)
            costs = (MeasureCost(d, *shared, s) for d, s in zip(worst, seeds.tolist(), strict=True))
            measured = sorted(pool.in_order(costs), key=lambda pair: -pair[1].mean)[:costliest]
            worst = [job.departure for job, _ in measured]
            show(1 - (1 - _PROGRESS_OF_PLAY) * (1 - done / len(_SAMPLE_MULTIPLIERS)))

    gains = np.concatenate([part.gains for part in parts])
    swing = swing_between(entrant, rival, conditions)
    played = Outcome.joined([part.outcome for part in parts]).summary(conditions, swing)
    result = {
        "version": ANALYSIS_VERSION,
        "agent": entrant.name,
        "reference": rival.name,
        "players": conditions.players,
        "rules": rules_entry(conditions.rules),
        "seed": conditions.seed,
        "deals": deals,
        "auto_capture": conditions.auto_capture,
        **estimate(gains.sum(axis=(1, 2)), swing),
        "with_luck": {name: played[name] for name in ("margin", "ci95")},
        "by_turn": _breakdown("turn", range(1, gains.shape[1] + 1), gains.sum(axis=2), swing),
        "by_kind": _breakdown("kind", KINDS, gains.sum(axis=1), swing),
        "style": _style(np.concatenate([part.habits for part in parts])),
        "dear_points": dear_points(conditions.rules),
        "costliest": [_decision(job.departure, cost, rival, conditions) for job, cost in measured],
    }
    if warn_of_different_deals(pairing.entrants):
        result["duplicate"] = False
    if page:
        write_atomically(page_file(page), analysis_page(result))
    return result


def _breakdown(
    key: str, names: Iterable[object], gains: Array, swing: float
) -> list[dict[str, Any]]:
    return [{key: name, **estimate(each, swing)} for name, each in zip(names, gains.T, strict=True)]


def _style(habits: Array) -> list[dict[str, Any]]:
    rows = []
    for name, (chances, by_agent, by_reference) in zip(
        HABITS, habits.transpose(1, 2, 0), strict=True
    ):
        if total := int(chances.sum()):
            # The delta method, for a ratio of two sums over the deals.
            gap = float(by_agent.sum() - by_reference.sum()) / total
            half_width = float(
                estimate(by_agent - by_reference - gap * chances, 1)["ci95"][1] / chances.mean()
            )
            shares = {
                "agent": float(by_agent.sum() / total),
                "reference": float(by_reference.sum() / total),
            }
            difference = {"difference": gap, "ci95": [gap - half_width, gap + half_width]}
            rows.append({"habit": name, "chances": total, **shares, **difference})
    return rows


def _decision(
    departure: Departure, cost: Estimate, reference: Entrant, conditions: Conditions
) -> dict[str, Any]:
    view = View(departure.observation)
    words: Sequence[Any] = [
        *("chinese-ten", "advise", *typed_options(view), *conditions.game_flags),
        *(["--agent", reference.spec.text] if reference.spec.text else []),
    ]
    return {
        **{name: getattr(departure, name) for name in ("deal", "seat", "turn", "kind")},
        "position": {
            "hand": [card.name for card in view.hand],
            "table": [card.name for card in view.table],
            "pending": None if view.pending is None else view.pending.name,
        },
        "card": departure.card.name,
        "reference_card": departure.reference_card.name,
        "cost": cost.mean,
        "ci95": cost.interval,
        "command": None if None in words else shell_line(words),
    }


def page_file(out: str | os.PathLike[str]) -> Path:
    """The file that `out` stands for, with its folder made. Raises if another file is there."""
    file = Path(out) if Path(out).suffix.lower() in (".html", ".htm") else Path(out, "report.html")
    require_replaceable(file, "page of analyse", is_analysis_page)
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def is_analysis_page(file: Path) -> bool:
    with open(file, "rb") as opened:
        return b"<title>Chinese Ten analysis" in opened.read(1000)


def analysis_page(result: Entry) -> str:
    def along(parts: Sequence[Entry]) -> Any:
        return scale([0, *(end for part in parts for end in part["ci95"])])

    return render(
        "analysis.html",
        {},
        result=result,
        verdict=analysis_verdict(result),
        along={name: along(result[name]) for name in ("by_kind", "by_turn")},
        face=lambda name: face(Card(name)),
    )


def analysis_verdict(result: Entry) -> str:
    """The whole margin, and its costliest parts if their intervals show a loss."""
    agent, reference, (low, high) = result["agent"], result["reference"], result["ci95"]
    margin, error = result["margin"], f"± {(high - low) / 2:.2f} points a deal"
    verb = "loses" if high < 0 else "gains"
    verdict = f"{agent} {verb} {abs(margin):.2f} {error} against {reference}."
    if low <= 0 <= high:
        verdict = f"These deals don't separate {agent} from {reference}: {margin:+.2f} {error}."
        verdict += " More deals would tell."
    kind, turn = (
        min(result[key], key=lambda part: part["margin"]) for key in ("by_kind", "by_turn")
    )
    losses = [
        f"{name} ({part['margin']:+.2f})"
        for name, part in (
            (f"kind of decision is {kind['kind']!r}", kind),
            (f"turn is {turn['turn']}", turn),
        )
        if part["ci95"][1] < 0
    ]
    return verdict + f" Its costliest {', and its costliest '.join(losses)}." * bool(losses)
