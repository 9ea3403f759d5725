"""Training configs with several seeds each, and comparing them on common deals."""

import dataclasses
import itertools
import json
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec

from chinese_ten_env.core.errors import InputError, brief, whole_number
from chinese_ten_env.core.files import write_atomically

from ..evaluation.duplicate import DEFAULT_DEALS
from ..evaluation.entrants import enter
from ..evaluation.pairings import MAX_DEALS
from ..evaluation.reports import write_json
from ..evaluation.workers import Workers, local_workers
from ..extras import require_extra
from ..players.specs import AgentLike, name_of
from ..text import distinct, printable
from ..training.config import Config
from ..training.folder import RunFolder
from ..training.settings import ConfigLike, load_config, plain_settings
from ..user_code.inputs import Inputs
from .bundle import Bundle
from .cluster import Cluster
from .comparison import compare, cross_tables, require_room
from .runs import (
    INPUTS_FILE,
    ONE_CORE,
    RESULT_FILE,
    Run,
    conditions_for,
    portable_settings,
    with_logged_figures,
)
from .store import agent_key, claimed_folder, training_key
from .sweep_report import write_sweep_reports

RESULTS_VERSION = 1
MAX_RUNS = 10_000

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
    against: AgentLike = "greedy",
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
            config = load_config(file, Path(out, "runs", name).glob("seed-*"), **overrides)
            portable = None if ray is None else portable_settings(config, bundle)
            opponent, content = enter(against, config.rules), training_key(config)
        except InputError as error:
            errors[name] = str(error)
            continue
        home = Path(out if ray is None else bundle.relative(Path(out)), "runs", name)
        first = Run(name, config, home, opponent, deals, seed, content, portable)
        runs += [_with_seed(first, number) for number in seed_list]
    if not runs:
        raise InputError(next(iter(errors.values())))
    opponent_key = agent_key(runs[0].opponent)
    games = {run.name: conditions_for(run.config, seed) for run in runs}
    if cross_play:
        require_room(games, len(seed_list))
    if ray is not None:
        runs = [dataclasses.replace(r, opponent=bundle.add_entrant(r.opponent)) for r in runs]

    settings = {"against": name_of(against), "deals": deals, "seed": seed}
    with ExitStack() as claim, ExitStack() as training:
        pool = training.enter_context(
            local_workers(workers) if ray is None else Cluster(ray, bundle)
        )
        folder = claim.enter_context(claimed_folder(out, "sweep", settings))
        for run in runs:
            _set_aside_if_stale(run, folder)
        known = {(run.name, run.config.seed): _earlier(run, opponent_key) for run in runs}
        for key in keys:
            if result := {"error": errors[key[0]]} if key[0] in errors else known[key]:
                note(key, result)
        # Seed by seed, so that an interrupted sweep has looked at every config.
        waiting = [run for run in runs if (run.name, run.config.seed) not in results]
        waiting.sort(key=lambda run: seed_list.index(run.config.seed))
        if ray is not None:  # A node would have to train them again to measure them.
            trained = [dataclasses.replace(r, portable=None) for r in waiting if r.is_trained]
            waiting = [run for run in waiting if not run.is_trained]
            _train_all(trained, Workers(), opponent_key, note)
        _train_all(waiting, pool, opponent_key, note)
        for run in runs:
            _forget_unknowable_opponent(run)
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
    files = _named_configs(configs)
    if not isinstance(seeds, Iterable):
        seeds = range(whole_number("seeds", seeds, 1, MAX_RUNS))
    numbers = [whole_number("Each seed", number, 0) for number in seeds]
    if len(set(numbers)) < len(numbers):
        raise InputError("A seed is given twice, which would narrow the intervals. Keep one.")
    if not 1 <= (count := len(files) * len(numbers)) <= MAX_RUNS:
        raise InputError(f"A sweep takes 1 to {MAX_RUNS:,} runs, not {count:,}.")
    return files, numbers


def _with_seed(run: Run, seed: int) -> Run:
    return dataclasses.replace(
        run,
        config=msgspec.structs.replace(run.config, seed=seed),
        folder=run.folder / f"seed-{seed}",
        portable=run.portable and run.portable | {"seed": seed},
    )


class _Result(msgspec.Struct):
    """A run's result.json."""

    version: int
    opponent: str | None
    result: dict[str, Any]
    inputs: Inputs = msgspec.field(default_factory=Inputs)
    """What the opponent read."""


def _stored_result(run: Run) -> _Result | None:
    with suppress(OSError, ValueError, msgspec.ValidationError):
        return msgspec.convert(json.loads((run.folder / RESULT_FILE).read_bytes()), _Result)
    return None


def _set_aside_if_stale(run: Run, out: Path) -> None:
    """A run of other settings is refused. One of other weights or code makes way for a new one."""
    folder = RunFolder(run.folder)
    if not folder.config.exists():
        for leftover in (RESULT_FILE, INPUTS_FILE):
            (run.folder / leftover).unlink(missing_ok=True)
    elif (reason := run.stale_inputs()) and not _names_other_files(run):
        places = (
            out / "replaced" / f"{n}/{run.name}/{run.folder.name}" for n in itertools.count(1)
        )
        place = next(place for place in places if not place.exists())
        os.renames(run.folder, place)
        notice = f"Training {run.folder} again, as {reason}. The earlier run is now {place}."
        logging.getLogger("chinese_ten").warning(printable(notice))
    elif changed := _differences(folder.read_config(**ONE_CORE), run.config):
        raise InputError(
            f"{run.folder} holds a run that differs in {', '.join(changed)}. "
            "Remove it to train it again, or choose another folder."
        )


def _names_other_files(run: Run) -> bool:
    with suppress(InputError):  # An edited learner may no longer take its stored settings.
        return RunFolder(run.folder).read_config().specs != run.config.specs
    return False


def _earlier(run: Run, opponent: str) -> dict[str, Any] | None:
    """The result that an earlier sweep left for this run, if the opponent is as it was."""
    saved = _stored_result(run)
    if not saved or (saved.version, saved.opponent) != (RESULTS_VERSION, opponent):
        return None
    if saved.inputs.seen_from(run.folder).changed():
        return None
    return with_logged_figures(saved.result, RunFolder(run.folder))


def _forget_unknowable_opponent(run: Run) -> None:
    """If what it depends on can't be known, its results serve only an interrupted sweep."""
    if (saved := _stored_result(run)) and not saved.inputs.complete:
        saved.opponent = None
        write_json(run.folder / RESULT_FILE, msgspec.to_builtins(saved))


def _differences(one: Config, other: Config) -> list[str]:
    first, second = plain_settings(one), plain_settings(other)
    return [name for name in first | second if first.get(name) != second.get(name)]


def _train_all(
    runs: Sequence[Run], pool: Workers, opponent: str, note: Callable[[Key, dict[str, Any]], None]
) -> None:
    for _, run, future in pool.as_finished(runs):
        try:
            finished = future.result()
            result = finished.result
            _bring_home(run.folder, finished.files)
        except InputError as error:
            result = {"error": str(error)}
        if "error" not in result:
            inputs = finished.inputs.seen_from(Path()).stored_in(run.folder)
            saved = _Result(RESULTS_VERSION, opponent, result, inputs)
            write_json(run.folder / RESULT_FILE, msgspec.to_builtins(saved))
        note((run.name, run.config.seed), result)


def _bring_home(folder: Path, files: Mapping[str, bytes]) -> None:
    """Put a run from another machine in the place of any unfinished try at it."""
    if files and RunFolder(folder).config.exists():
        shutil.rmtree(folder)
    for name, content in files.items():
        write_atomically(folder / name, content)


def _named_configs(configs: Any) -> dict[str, ConfigLike]:
    """A file is called by its stem, and a dict in a list by its algorithm."""
    if isinstance(configs, Mapping) and all(map(_is_config, configs.values())):
        for name in map(str, configs):
            if not re.fullmatch(r"\w[\w .,=+#-]{0,99}", name):
                raise InputError(f"{brief(name)} can't name a folder. Use letters, digits and -.=+")
        return dict(zip(distinct(map(str, configs)), configs.values(), strict=True))
    single = isinstance(configs, str | Mapping) or not isinstance(configs, Iterable)
    listed = [configs] if single else list(configs)
    return dict(zip(distinct(map(_name_of, listed)), listed, strict=True))


def _is_config(value: Any) -> bool:
    """As opposed to the value of a setting, in a dict that is itself one config."""
    is_file = isinstance(value, str) and value.lower().endswith(".toml")
    return is_file or isinstance(value, os.PathLike | Mapping | Config)


def _name_of(config: ConfigLike) -> str:
    if isinstance(config, str | os.PathLike):
        return Path(config).stem
    is_dict = isinstance(config, Mapping)
    algorithm = config.get("algorithm") if is_dict else getattr(config, "algorithm", None)  # type: ignore[union-attr]
    return re.split(r"\W", str(algorithm or "ppo"))[-1] or "config"
