"""Training configs with several seeds each, and comparing them on common deals."""

import dataclasses
import json
import os
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.files import read_toml, write_atomically

from ..evaluation.duplicate import DEFAULT_DEALS
from ..evaluation.entrants import enter
from ..evaluation.pairings import MAX_DEALS
from ..evaluation.reports import write_json
from ..evaluation.workers import Workers
from ..extras import require_extra
from ..players.specs import AgentSpec, name_of
from ..training.config import Config
from ..training.folder import RunFolder
from ..training.settings import ConfigLike, load_config, rules_of
from .across_seeds import compare
from .bundle import Bundle
from .cluster import choose_workers
from .config_names import named_configs
from .cross_play import cross_tables, require_room
from .fingerprints import fingerprint
from .folders import claimed
from .runs import ONE_CORE, Run, conditions_for, portable_settings, with_logged_figures
from .sweep_report import write_sweep_reports

RESULTS_VERSION = 1
MAX_RUNS = 10_000
_RESULT_FILE = "result.json"

Key = tuple[str, int]
"""A config's name and a seed."""


def sweep(
    configs: Iterable[ConfigLike] | Mapping[str, ConfigLike],
    *,
    out: str | os.PathLike[str],
    seeds: int | Iterable[int] = 3,
    players: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    against: AgentSpec = "greedy",
    deals: int = DEFAULT_DEALS,
    seed: int = 0,
    cross_play: int | None = None,
    workers: int = 1,
    ray: str | None = None,
    progress: Callable[[float, str], object] | None = None,
) -> dict[str, Any]:
    """Train each config with each seed, and measure every run on the deals of `seed`.

    A config is a TOML file or a dict, and `configs` a list of them or a dict of them by name.
    With `cross_play`, all runs of one game also meet each other, on so many deals a pair.
    `seeds` is a list, or a count from seed 0. Returns what results.json holds, where a run that
    failed has an `error`. `progress` is told the share done and a line as each run ends,
    and then the share of the cross-play, with an empty line.
    """
    require_extra("train", "A sweep")
    deals, seed = whole_number("deals", deals, 2, MAX_DEALS), whole_number("seed", seed, 0)
    if cross_play is not None:
        cross_play = whole_number("cross_play", cross_play, 2, MAX_DEALS)
    files, seed_list = _checked(configs, seeds)
    overrides = {"players": players, "steps": steps, "minutes": minutes, **ONE_CORE}
    keys = [(name, number) for number in seed_list for name in files]
    results: dict[Key, dict[str, Any]] = {}

    def note(key: Key, result: dict[str, Any]) -> None:
        results[key] = result
        if progress:
            news = f"failed: {result['error']}" if "error" in result else f"{result['margin']:+.2f}"
            progress(len(results) / len(keys), f"{key[0]}, seed {key[1]}: {news}")

    bundle, runs, errors = Bundle(), list[Run](), dict[str, str]()
    for name, file in files.items():
        try:
            config = _config_for(file, overrides, Path(out, "runs", name))
            portable = None if ray is None else portable_settings(config, bundle)
            opponent = enter(against, rules_of(config))
        except InputError as error:
            errors[name] = str(error)
            continue
        first = Run(name, config, Path(out, "runs", name), opponent, deals, seed, portable)
        runs += [_with_seed(first, number) for number in seed_list]
    if not runs:
        raise InputError(next(iter(errors.values())))
    opponent_print = fingerprint(runs[0].opponent)
    games = {run.name: conditions_for(run.config, seed) for run in runs}
    if cross_play:
        require_room(games, len(seed_list))
    if ray is not None:
        runs = [dataclasses.replace(r, opponent=bundle.add_entrant(r.opponent)) for r in runs]

    settings = {"against": name_of(against), "deals": deals, "seed": seed}
    with ExitStack() as claim, ExitStack() as training:
        pool = training.enter_context(choose_workers(workers, ray, bundle))
        folder = claim.enter_context(claimed(out, "sweep", settings))
        known = {(run.name, run.config.seed): _earlier(run, opponent_print) for run in runs}
        for key in keys:
            if result := {"error": errors[key[0]]} if key[0] in errors else known[key]:
                note(key, result)
        # Seed by seed, so that an interrupted sweep has looked at every config.
        waiting = [run for run in runs if (run.name, run.config.seed) not in results]
        waiting.sort(key=lambda run: seed_list.index(run.config.seed))
        _train_all(waiting, pool, opponent_print, note)
        training.close()  # Cross-play has other files to send to its workers.
        by_config = {name: {s: results[name, s] for s in seed_list} for name in files}
        report = {"version": RESULTS_VERSION, "settings": settings, **compare(by_config, games)}
        write_sweep_reports(folder, report)
        if cross_play:
            trained = [run for run in runs if "error" not in results[run.name, run.config.seed]]
            news = (lambda share: progress(share, "")) if progress else None
            tables = cross_tables(trained, games, cross_play, folder, workers, ray, news)
            write_sweep_reports(folder, report := report | {"cross_play": tables})
    return report


def _checked(configs: Any, seeds: int | Iterable[int]) -> tuple[dict[str, ConfigLike], list[int]]:
    """The configs by name, and the seeds."""
    files = named_configs(configs)
    if not isinstance(seeds, Iterable):
        seeds = range(whole_number("seeds", seeds, 1, MAX_RUNS))
    numbers = [whole_number("Each seed", number, 0) for number in seeds]
    if len(set(numbers)) < len(numbers):
        raise InputError("A seed is given twice, which would narrow the intervals. Keep one.")
    if not 1 <= (count := len(files) * len(numbers)) <= MAX_RUNS:
        raise InputError(f"A sweep takes 1 to {MAX_RUNS:,} runs, not {count:,}.")
    return files, numbers


def _config_for(source: ConfigLike, overrides: dict[str, Any], runs: Path) -> Config:
    """A sweep that an earlier release began goes on with that release's defaults and `ppo`."""
    config = load_config(source, **overrides)
    for begun in sorted(runs.glob("seed-*/config.toml")):
        with suppress(InputError):  # `_earlier` reports it.
            stored, then = _stored(RunFolder(begun.parent)), overrides
            if read_toml(begun).get("start_from") == config.start_from != stored.start_from:
                then = overrides | {"start_from": stored.start_from}
            for as_first_released in (False, True):
                earlier = load_config(source, as_first_released, **then)
                if set(_differences(stored, earlier)) <= {"seed"}:
                    return earlier
    return config


def _stored(folder: RunFolder) -> Config:
    return load_config(folder.config, True, **ONE_CORE)


def _with_seed(run: Run, seed: int) -> Run:
    return dataclasses.replace(
        run,
        config=msgspec.structs.replace(run.config, seed=seed),
        folder=run.folder / f"seed-{seed}",
        portable=run.portable and run.portable | {"seed": seed},
    )


def _earlier(run: Run, opponent: str) -> dict[str, Any] | None:
    """The result that an earlier sweep left for this run."""
    folder = RunFolder(run.folder)
    if not folder.config.exists():
        return None
    if changed := _differences(_stored(folder), run.config):
        raise InputError(
            f"{run.folder} holds a run that differs in {', '.join(changed)}. "
            "Remove it to train it again, or choose another folder."
        )
    try:
        saved = json.loads((run.folder / _RESULT_FILE).read_bytes())
        current = (saved["version"], saved["opponent"]) == (RESULTS_VERSION, opponent)
        return with_logged_figures(dict(saved["result"]), folder) if current else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _differences(one: Config, other: Config) -> list[str]:
    return [
        name for name in one.__struct_fields__ if getattr(one, name) != getattr(other, name, None)
    ]


def _train_all(
    runs: Sequence[Run], pool: Workers, opponent: str, note: Callable[[Key, dict[str, Any]], None]
) -> None:
    for _, run, future in pool.as_finished(runs):
        try:
            finished = pool.result(run, future)
            result = finished.result
            _bring_home(run.folder, finished.files)
        except InputError as error:
            result = {"error": str(error)}
        if "error" not in result:
            saved = {"version": RESULTS_VERSION, "opponent": opponent, "result": result}
            write_json(run.folder / _RESULT_FILE, saved)
        note((run.name, run.config.seed), result)


def _bring_home(folder: Path, files: Mapping[str, bytes]) -> None:
    """Put a run from another machine in the place of any unfinished try at it."""
    if files and RunFolder(folder).config.exists():
        shutil.rmtree(folder)
    for name, content in files.items():
        write_atomically(folder / name, content)
