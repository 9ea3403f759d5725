"""Training configs with several seeds each, and comparing them on common deals."""

import copy
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import Any

from chinese_ten_env.core.errors import InputError, brief, whole_number
from chinese_ten_env.core.rules import RulesLike

from ..evaluation.duplicate import DEFAULT_DEALS
from ..evaluation.entrants import load_entrant
from ..evaluation.pairings import MAX_DEALS, Conditions
from ..evaluation.workers import Workers, local_workers
from ..extras import require_extra
from ..players.specs import AgentLike, name_of
from ..training.folder import RunFolder, read_figures
from ..training.settings import ConfigLike
from .cluster import Bundle, Cluster
from .comparison import check_cross_play_size, compare, cross_tables, effects
from .grid import MAX_RUNS, variants_of, varying_settings
from .runs import ONE_CORE, Finished, Run, curve_points, portable_settings
from .store import agent_key, claimed_folder, objects_key, training_key
from .sweep_report import earlier_outputs, write_sweep_reports

RESULTS_VERSION = 1


def sweep(
    configs: Iterable[ConfigLike] | Mapping[str, ConfigLike] | None = None,
    *,
    out: str | os.PathLike[str],
    grid: Mapping[str, Iterable[Any]] | None = None,
    seeds: int | Iterable[int] = 3,
    players: int | None = None,
    rules: RulesLike | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    against: AgentLike = "greedy",
    deals: int = DEFAULT_DEALS,
    seed: int = 0,
    cross_play: int | None = None,
    workers: int = 1,
    ray: str | None = None,
    progress: Callable[[float, str], object] | None = None,
    callback: Callable[[dict[str, Any]], object] | None = None,
) -> dict[str, Any]:
    """Train each config with each seed, and measure every run on the deals of `seed`.

    A config is a TOML file or a dict, and `configs` a list of them or a dict of them by name.
    With a `grid`, such as {"ppo.entropy": [0.03, 0.1]}, each is trained with every combination.
    With `cross_play`, all runs of one game also meet each other, on so many deals a pair.
    `seeds` is a list, or a count from seed 0. Returns what results.json holds, where a run that
    failed has an `error`. `progress` is told the share done and a line as each run ends,
    and then the share of the cross-play, with an empty line. As each run ends, `callback` gets
    its figures one dict at a time, each with its `config`, `seed` and `settings`.
    """
    require_extra("train", "A sweep")
    deals, seed = whole_number("deals", deals, 2, MAX_DEALS), whole_number("seed", seed, 0)
    if cross_play is not None:
        cross_play = whole_number("cross_play", cross_play, 2, MAX_DEALS)
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function of a dict, not {brief(callback)}.")
    overrides = {"players": players, "rules": rules, "steps": steps, "minutes": minutes, **ONE_CORE}
    variants = variants_of(configs, grid, overrides)
    seed_list = _checked_seeds(seeds, len(variants))
    bundle, runs, errors = Bundle(), list[Run](), dict[str, str]()
    for name, variant in variants.items():
        try:
            config = variant.load(Path(out, "runs", name).glob("seed-*"), overrides)
            portable = None if ray is None else portable_settings(config, bundle)
            keys = training_key(config), objects_key(config)
            opponent = load_entrant(against, config.rules)
        except InputError as error:
            errors[name] = str(error)
            continue
        home = Path(out if ray is None else bundle.relative(Path(out)), "runs", name)
        # A run is measured on the game that it has learnt.
        game = Conditions(config.rules, seed, match=config.match, win_by=config.win_by)
        rival = opponent if ray is None else bundle.add_entrant(opponent), agent_key(opponent, out)
        run = Run(name, config, home, *keys, *rival, game, deals, portable)
        runs += [run.with_seed(number) for number in seed_list]
    if not runs:
        raise InputError(next(iter(errors.values())))
    games = {run.name: run.conditions for run in runs}
    resolved = varying_settings({run.name: run.config for run in runs})
    varying = {name: resolved.get(name, {}) | each.labels for name, each in variants.items()}
    if cross_play:
        check_cross_play_size(games, len(seed_list))
    # Seed by seed, so that an interrupted sweep has looked at every config.
    in_turn = sorted(runs, key=lambda run: seed_list.index(run.config.seed))
    results: dict[tuple[str, int], dict[str, Any]] = {}

    def note(name: str, seed: int, result: dict[str, Any], run: Run | None, is_new: bool) -> None:
        results[name, seed] = result
        if callback:
            about = {"config": name, "seed": seed, "reused": not is_new}
            for event in _events(run, result):
                callback(event | about | {"settings": dict(varying[name])})
        if progress:
            news = f"failed: {result['error']}" if "error" in result else f"{result['margin']:+.2f}"
            progress(len(results) / len(variants) / len(seed_list), f"{name}, seed {seed}: {news}")

    settings = {"against": name_of(against), "deals": deals, "seed": seed}
    with ExitStack() as claim:
        with local_workers(workers) if ray is None else Cluster(ray, bundle) as pool:
            folder = claim.enter_context(claimed_folder(out, "sweep", settings))
            earlier_outputs(folder)
            for run in runs:
                run.set_aside_if_stale(folder / "replaced")
            for number, (name, message) in itertools.product(seed_list, errors.items()):
                note(name, number, {"error": message}, None, True)
            for run, result, is_new in _results(in_turn, pool):
                note(run.name, run.config.seed, result, run, is_new)
        by_config = {name: {s: results[name, s] for s in seed_list} for name in variants}
        report: dict[str, Any] = {"version": RESULTS_VERSION, "settings": settings}
        report |= compare(by_config, games, varying)
        # A grid's settings may change others, which must not keep its configs from being compared.
        points = {name: (each.base, each.labels) for name, each in variants.items()}
        factors = points if grid else {name: ("", each) for name, each in varying.items()}
        report["effects"] = effects(by_config, games, factors)
        pictures = write_sweep_reports(folder, report)
        if cross_play:
            trained = [run for run in runs if "error" not in results[run.name, run.config.seed]]
            news = (lambda share: progress(share, "")) if progress else None
            tables = cross_tables(trained, cross_play, folder, workers, ray, news)
            write_sweep_reports(folder, report := report | {"cross_play": tables}, pictures)
    return report


def _results(runs: Sequence[Run], pool: Workers) -> Iterator[tuple[Run, dict[str, Any], bool]]:
    """Each run with its result, and whether that is new rather than an earlier sweep's."""
    here, on_workers = [], []
    for run in runs:
        if result := run.earlier_result():
            yield run, result, False
        elif run.portable and run.is_trained:  # A node would have to train it again to measure it.
            here.append(replace(run, portable=None))
        else:
            on_workers.append(run)
    for _, run, future in itertools.chain(
        Workers().as_finished(here), pool.as_finished(on_workers)
    ):
        try:
            finished = future.result()
        except InputError as error:
            finished = Finished({"error": str(error)})
        run.keep(finished)
        yield run, finished.result, True
    for run in runs:
        run.forget_unknowable_opponent()


def _checked_seeds(seeds: int | Iterable[int], configs: int) -> list[int]:
    if not isinstance(seeds, Iterable):
        seeds = range(whole_number("seeds", seeds, 1, MAX_RUNS))
    numbers = [whole_number("Each seed", number, 0) for number in seeds]
    if len(set(numbers)) < len(numbers):
        raise InputError("A seed is given twice, which would narrow the intervals. Keep one.")
    if not 1 <= (count := configs * len(numbers)) <= MAX_RUNS:
        raise InputError(f"A sweep takes 1 to {MAX_RUNS:,} runs, not {count:,}.")
    return numbers


def _events(run: Run | None, result: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """What a callback is told of a run, in the order of its steps."""
    logged = read_figures(RunFolder(run.folder).metrics) if run and "curve" in result else []
    events: list[dict[str, Any]] = [{"event": "update", **row} for row in logged]
    events += [{"event": "evaluation", **point} for point in curve_points(result)]
    for event in sorted(events, key=itemgetter("step")):
        yield event | {"step": int(event["step"])}
    yield {"event": "result", **copy.deepcopy(result)}
