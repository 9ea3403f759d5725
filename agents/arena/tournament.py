"""A round robin on common duplicate deals."""

import dataclasses
import os
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from chinese_ten_env.core.rules import RulesLike
from chinese_ten_env.records import RecordWriter

from ..evaluation.duplicate import Progress, conditions_of, needs_killing, warn_of_different_deals
from ..evaluation.entrants import Entrant
from ..evaluation.jobs import Job
from ..evaluation.pairings import Pairing
from ..evaluation.recording import warn_of_repeats
from ..evaluation.workers import Workers
from ..players.specs import game_of
from .bundle import Bundle
from .cluster import choose_workers
from .fingerprints import agent_key
from .folders import claimed
from .report import write_reports
from .saved import Ledger, pairing_file, saved_deals
from .schedule import Field, Settings, enter_all, named_specs, round_robin, snapshot_steps
from .standings import Standings

RESULTS_VERSION = 1
DEFAULT_DEALS = 10_000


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
    specs = named_specs(agents)
    players, rules = game_of(specs.values(), players, rules)
    conditions = conditions_of(
        players, rules, seed, auto_capture, remove_luck, match, win_by, time_limit=time_limit
    )
    settings = Settings(conditions, deals, mixed)
    entrants = enter_all(specs, conditions.rules)
    return Tournament(entrants, round_robin(entrants, settings, rules), settings).run(
        workers, ray, out, record, progress
    )[0]


@dataclass(frozen=True)
class Tournament:
    entrants: Sequence[Entrant]
    pairings: Sequence[Pairing]
    settings: Settings

    def run(
        self,
        workers: int,
        ray: str | None,
        out: str | os.PathLike[str] | None,
        record: str | os.PathLike[str] | None,
        progress: Progress | None,
    ) -> tuple[dict[str, Any], Standings]:
        settings = self.settings.to_dict()
        bundle = Bundle()
        pairings = self.pairings if ray is None else self._packed(bundle)
        with ExitStack() as stack:
            killable = needs_killing(self.settings.conditions, self.entrants)
            pool = stack.enter_context(choose_workers(workers, ray, bundle, killable))
            writer = None if record is None else RecordWriter(record)
            files: Sequence[Path | None] = [None] * len(pairings)
            if out is not None:
                # More deals or another way to win can use the games that are already played.
                fixed = {n: value for n, value in settings.items() if n not in ("deals", "win_by")}
                folder = stack.enter_context(claimed(out, "tournament", fixed))
                keys = {entrant.name: agent_key(entrant) for entrant in self.entrants}
                files = [pairing_file(folder, pairing, keys, writer) for pairing in pairings]
            standings = self._play(pairings, files, pool, writer, progress)
            results = {"version": RESULTS_VERSION, "settings": settings, **standings.results()}
            if names := [each.name for each in self.entrants if not each.can_be_copied]:
                results["not_duplicate"] = names
                warn_of_different_deals(self.entrants)
            if runs := snapshot_steps(self.entrants):
                results["snapshots"] = {
                    run: [{"step": step, "agent": name} for step, name in steps]
                    for run, steps in runs.items()
                }
            if out is not None:
                write_reports(folder, results)
        return results, standings

    def _packed(self, bundle: Bundle) -> list[Pairing]:
        """The pairings as a machine without our files can play them."""
        packed = {entrant.name: bundle.add_entrant(entrant) for entrant in self.entrants}
        return [
            dataclasses.replace(p, entrants=tuple(packed[e.name] for e in p.entrants))
            for p in self.pairings
        ]

    def _play(
        self,
        pairings: Sequence[Pairing],
        files: Sequence[Path | None],
        pool: Workers,
        writer: RecordWriter | None,
        progress: Progress | None,
    ) -> Standings:
        samples, conditions = self.settings.samples, self.settings.conditions.recorded(bool(writer))
        standings = Standings([entrant.name for entrant in self.entrants], self.settings)
        to_play = [range(saved_deals(file, writer), samples) for file in files]
        plan = list(zip(pairings, files, to_play, strict=True))
        # One stream for all pairings, so that no worker waits for the end of one.
        finished = pool.in_order(
            Job(pairing, conditions, deals)
            for pairing, _, missing in plan
            for deals in pairing.split(missing)
        )
        done, total, unknowable = 0, sum(map(len, to_play)), list[Path]()
        for pairing, file, missing in plan:
            ledger = Ledger(file, missing.start > 0, writer)
            try:
                for job, part in islice(finished, sum(1 for _ in pairing.split(missing))):
                    ledger.add(part)
                    done += len(job.deals)
                    if progress:
                        progress(done / total)
            finally:
                ledger.save()
            standings.add(pairing, ledger.outcome().first(samples))
            if file and not ledger.inputs.complete:
                unknowable.append(file)
            if writer and missing and ledger.outcome().is_all_alike:
                warn_of_repeats(pairing, writer)
        if progress and not total:
            progress(1.0)
        # What these depend on can't be known, so they served only to go on after an interruption.
        for file in unknowable:
            file.unlink(missing_ok=True)
        return standings
