"""A round robin on common duplicate deals."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import combinations, combinations_with_replacement, islice, permutations
from operator import itemgetter
from pathlib import Path
from typing import Any

from chinese_ten_env.core.errors import InputError, flag, whole_number
from chinese_ten_env.core.rules import RulesLike
from chinese_ten_env.records import RecordWriter

from ..evaluation.duplicate import Progress, warn_of_different_deals, warn_of_repeats
from ..evaluation.entrants import Entrant, load_entrant
from ..evaluation.jobs import Job, play_only
from ..evaluation.pairings import MAX_DEALS, Conditions, Pairing, Seatings, alone_in_each_seat
from ..evaluation.reports import rules_entry
from ..evaluation.workers import Workers, local_workers
from ..players.specs import AgentLike, AgentSpec, parse_spec
from ..text import distinct
from ..training.folder import snapshot_step, snapshots_in
from .cluster import Bundle, Cluster
from .saved_pairing import SavedPairing
from .standings import Standings
from .store import agent_key, claimed_folder
from .tournament_report import write_tournament_reports

Field = Iterable[AgentLike] | Mapping[str, AgentLike]

RESULTS_VERSION = 1
DEFAULT_DEALS = 10_000
MAX_AGENTS = 200
MAX_MIXED_TABLES = 2_000
MAX_GAMES = 40_000_000


def tournament(
    agents: Field,
    *,
    players: int | None = None,
    rules: RulesLike | None = None,
    deals: int = DEFAULT_DEALS,
    seed: int = 0,
    mixed: bool = False,
    match: int = 1,
    win_by: str = "points",
    auto_capture: bool = False,
    remove_luck: bool = False,
    time_limit: float | None = None,
    only: str | None = None,
    workers: int = 1,
    ray: str | None = None,
    out: str | os.PathLike[str] | None = None,
    record: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Play every pairing of `agents`, a list of specs or a dict of them by name.

    Returns what results.json holds. With `out` it writes the reports there, and goes on from
    whatever an earlier call left. A run's `snapshots` folder stands for all that are in it.
    """
    specs = _named_specs(agents)
    conditions = Conditions.checked(
        specs.values(), players, rules, seed, auto_capture, match, time_limit, win_by, remove_luck
    )
    deals = whole_number("deals", deals, conditions.match + 1, MAX_DEALS)
    most = MAX_GAMES // math.factorial(conditions.players)
    if (mixed := flag("mixed", mixed)) and conditions.samples(deals) > most:
        raise InputError(f"Mixed tables of {conditions.players} can play {most:,} deals at most.")
    entrants = [load_entrant(spec, conditions.rules, name) for name, spec in specs.items()]
    if only is not None:
        return play_only(only, round_robin(entrants, conditions, mixed), conditions)
    return play_tournament(entrants, conditions, deals, mixed, workers, ray, out, record, progress)[
        0
    ]


def play_tournament(
    entrants: Sequence[Entrant],
    conditions: Conditions,
    deals: int,
    mixed: bool,
    workers: int,
    ray: str | None,
    out: str | os.PathLike[str] | None,
    record: str | os.PathLike[str] | None,
    progress: Progress | None,
) -> tuple[dict[str, Any], Standings]:
    samples, names = conditions.samples(deals), [entrant.name for entrant in entrants]
    settings = {
        "players": conditions.players,
        "rules": rules_entry(conditions.rules),
        "seed": conditions.seed,
        "deals": samples * conditions.match,
        "mixed": mixed,
        "match": conditions.match,
        "win_by": conditions.win_by,
        "auto_capture": conditions.auto_capture,
        "remove_luck": conditions.remove_luck,
    }
    # More deals or another way to win can use the games that are already played.
    fixed = {name: value for name, value in settings.items() if name not in ("deals", "win_by")}
    keys = {} if out is None else {entrant.name: agent_key(entrant, out) for entrant in entrants}
    if ray is None:
        pool = local_workers(workers, conditions.needs_killing(entrants))
    else:
        pool = Cluster(ray, bundle := Bundle())
        entrants = [bundle.add_entrant(entrant) for entrant in entrants]
    pairings = round_robin(entrants, conditions, mixed)
    writer = None if record is None else RecordWriter(record)
    with pool, nullcontext() if out is None else claimed_folder(out, "tournament", fixed) as folder:
        plan = [(pairing, SavedPairing(folder, pairing, keys, writer)) for pairing in pairings]
        for pairing, saved in plan:
            saved.verify(pairing, conditions, pool)
        standings = Standings(names, conditions, samples, mixed)
        _play(plan, conditions, samples, pool, writer, standings, progress or (lambda _: None))
        results = {"version": RESULTS_VERSION, "settings": settings, **standings.results()}
        if not_copied := warn_of_different_deals(entrants):
            results["not_duplicate"] = not_copied
        if snapshots := _snapshots_by_run(entrants):
            results["snapshots"] = snapshots
        if folder:
            write_tournament_reports(folder, results)
    return results, standings


def _play(
    plan: Sequence[tuple[Pairing, SavedPairing]],
    conditions: Conditions,
    samples: int,
    pool: Workers,
    writer: RecordWriter | None,
    standings: Standings,
    progress: Progress,
) -> None:
    """Play the deals that are not saved, and add each pairing to the standings."""
    conditions = replace(conditions, record=writer is not None)
    # One stream for all pairings, so that no worker waits for the end of one.
    finished = pool.in_order(
        Job(pairing, conditions, deals)
        for pairing, saved in plan
        for deals in pairing.split(range(saved.deals, samples))
    )
    done, total = 0, sum(max(samples - saved.deals, 0) for _, saved in plan)
    for pairing, saved in plan:
        jobs = sum(1 for _ in pairing.split(range(saved.deals, samples)))
        with saved.opened():
            for job, part in islice(finished, jobs):
                saved.add(part)
                progress((done := done + len(job.deals)) / total)
            outcome = saved.outcome()
        standings.add(pairing, outcome.first(samples))
        if writer and jobs and outcome.is_all_alike:
            warn_of_repeats(pairing, writer)
    if not total:
        progress(1.0)
    for _, saved in plan:
        saved.forget_if_unknowable()


def _named_specs(agents: Field) -> dict[str, AgentSpec]:
    """The agents under distinct names. A run's `snapshots` folder gives them all, by step."""
    if isinstance(agents, str | os.PathLike) or not isinstance(agents, Iterable):
        raise InputError('Give the agents as a list, such as ["greedy", "counter"].')
    given = agents.items() if isinstance(agents, Mapping) else ((None, spec) for spec in agents)
    named: list[tuple[str, AgentSpec]] = []
    for name, agent in given:
        spec = parse_spec(agent)
        folder, file = Path(spec.path or ""), spec.weights_file
        if file and not file.is_file() and (snapshots := snapshots_in(folder).values()):
            prefix = os.path.join(folder, "") if name is None else f"{name} "
            named += [(prefix + each.stem, replace(spec, path=str(each))) for each in snapshots]
        else:
            named.append((spec.name if name is None else str(name), spec))
    if not 2 <= len(named) <= MAX_AGENTS:
        raise InputError(f"A tournament takes 2 to {MAX_AGENTS} agents, not {len(named)}.")
    names, specs = zip(*named, strict=True)
    return dict(zip(distinct(names), specs, strict=True))


def round_robin(entrants: Sequence[Entrant], conditions: Conditions, mixed: bool) -> list[Pairing]:
    flags = [*conditions.flags, *["--mixed"] * mixed]
    return [
        Pairing(
            tuple(entrants[index] for index in group),
            seatings,
            ["tournament", *(entrants[index].spec.text for index in sorted(group)), *flags],
        )
        for group, seatings in _groups(len(entrants), conditions.players, mixed)
    ]


def _groups(agents: int, players: int, mixed: bool) -> Iterator[tuple[tuple[int, ...], Seatings]]:
    if players > 2 and not mixed:
        for pair in permutations(range(agents), 2):
            yield pair, alone_in_each_seat(players)
        return
    if players > 2 and math.comb(agents, players) > MAX_MIXED_TABLES:
        raise InputError(
            f"{agents} agents make {math.comb(agents, players):,} mixed tables, and the limit is "
            f"{MAX_MIXED_TABLES:,}. Enter fewer, or don't mix them."
        )
    size = min(agents, players)
    for group in combinations(range(agents), size):
        # Where agents are fewer than seats, each way to fill the rest is a table of its own.
        for extra in combinations_with_replacement(range(size), players - size):
            # Every order: who sits after a weak player matters, as well as the seat itself.
            yield group, tuple(sorted(set(permutations((*range(size), *extra)))))


def _snapshots_by_run(entrants: Sequence[Entrant]) -> dict[str, list[dict[str, Any]]]:
    """For each run with several snapshots among the entrants, their steps and names, in order."""
    runs: dict[str, list[dict[str, Any]]] = {}
    for entrant in entrants:
        if (file := entrant.spec.weights_file) and (step := snapshot_step(file)) is not None:
            runs.setdefault(str(file.parent.parent), []).append(
                {"step": step, "agent": entrant.name}
            )
    return {
        run: sorted(each, key=itemgetter("step")) for run, each in runs.items() if len(each) > 1
    }
