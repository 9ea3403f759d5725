"""Training configs with several seeds each, and comparing them on common deals."""

import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from chinese_ten_env.core.errors import InputError, brief, whole_number

from ..evaluation.duplicate import DEFAULT_DEALS
from ..evaluation.entrants import load_entrant
from ..evaluation.pairings import MAX_DEALS, Conditions
from ..evaluation.workers import Workers, local_workers
from ..extras import require_extra
from ..players.specs import AgentLike, name_of
from ..text import distinct
from ..training.config import Config
from ..training.settings import ConfigLike, load_config
from .bundle import Bundle
from .cluster import Cluster
from .comparison import compare, cross_tables, require_room
from .runs import ONE_CORE, Finished, Run, portable_settings
from .store import agent_key, claimed_folder, objects_key, training_key
from .sweep_report import write_sweep_reports

RESULTS_VERSION = 1
MAX_RUNS = 10_000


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
    bundle, runs, errors = Bundle(), list[Run](), dict[str, str]()
    for name, file in files.items():
        try:
            config = load_config(file, Path(out, "runs", name).glob("seed-*"), **overrides)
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
    if cross_play:
        require_room(games, len(seed_list))
    # Seed by seed, so that an interrupted sweep has looked at every config.
    in_turn = sorted(runs, key=lambda run: seed_list.index(run.config.seed))
    results: dict[tuple[str, int], dict[str, Any]] = {}

    def note(name: str, seed: int, result: dict[str, Any]) -> None:
        results[name, seed] = result
        if progress:
            news = f"failed: {result['error']}" if "error" in result else f"{result['margin']:+.2f}"
            progress(len(results) / len(files) / len(seed_list), f"{name}, seed {seed}: {news}")

    settings = {"against": name_of(against), "deals": deals, "seed": seed}
    with ExitStack() as claim:
        with local_workers(workers) if ray is None else Cluster(ray, bundle) as pool:
            folder = claim.enter_context(claimed_folder(out, "sweep", settings))
            for run in runs:
                run.set_aside_if_stale(folder / "replaced")
            for number, (name, message) in itertools.product(seed_list, errors.items()):
                note(name, number, {"error": message})
            for run, result in _results(in_turn, pool):
                note(run.name, run.config.seed, result)
        by_config = {name: {s: results[name, s] for s in seed_list} for name in files}
        report = {"version": RESULTS_VERSION, "settings": settings, **compare(by_config, games)}
        write_sweep_reports(folder, report)
        if cross_play:
            trained = [run for run in runs if "error" not in results[run.name, run.config.seed]]
            news = (lambda share: progress(share, "")) if progress else None
            tables = cross_tables(trained, cross_play, folder, workers, ray, news)
            write_sweep_reports(folder, report := report | {"cross_play": tables})
    return report


def _results(runs: Sequence[Run], pool: Workers) -> Iterator[tuple[Run, dict[str, Any]]]:
    """Each run with its result: an earlier sweep's, or a new one."""
    here, on_workers = [], []
    for run in runs:
        if result := run.earlier_result():
            yield run, result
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
        yield run, finished.result
    for run in runs:
        run.forget_unknowable_opponent()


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
    return re.split(r"\W", str(getattr(algorithm, "__name__", algorithm or "ppo")))[-1] or "config"
