"""`chinese-ten sweep`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from ..text import printable
from ..ui.console import add_row, console, interval_text, plain_table
from .options import AllCores, JsonFile, Ray, json_output, playing, worker_count

# Commas part the values, but not within a list, a table or quotes.
_VALUE = re.compile(r"""(?:\[[^\]]*\]|\{[^}]*\}|"[^"]*"|[^,，;])+""")


def command(
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Keep the runs here, and go on from what is done.")
    ],
    configs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[CONFIG]...", help="Training configs. [default: that of train]"),
    ] = None,
    grid: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=A,B,...",
            help="Train each config with each of these values. Repeat it for all combinations.",
        ),
    ] = None,
    seeds: Annotated[
        str, typer.Option(metavar="N|A,B,...", help="How many training seeds, from 0; or which.")
    ] = "3",
    players: Annotated[
        int | None, typer.Option(metavar="N", help="Players, instead of each config's.")
    ] = None,
    rules: Annotated[
        str | None, typer.Option(metavar="R", help="A preset or a TOML file, likewise.")
    ] = None,
    steps: Annotated[
        int | None, typer.Option(metavar="N", help="The length of every run, in steps.")
    ] = None,
    minutes: Annotated[float | None, typer.Option(metavar="M", help="Or in minutes.")] = None,
    against: Annotated[
        str, typer.Option(metavar="AGENT", help="The agent that every run is measured against.")
    ] = "greedy",
    deals: Annotated[int, typer.Option(metavar="N", help="Deals to measure each run on.")] = 20_000,
    seed: Annotated[int, typer.Option(metavar="S", help="Chooses those deals.")] = 0,
    cross_play: Annotated[
        int | None,
        typer.Option(metavar="N", help="Also play all runs against each other, N deals a pair."),
    ] = None,
    workers: AllCores = None,
    ray: Ray = None,
    json_file: JsonFile = None,
) -> None:
    """Train configs with several seeds each, and compare them across seeds.

    Example: chinese-ten sweep a.toml b.toml --seeds 5 --steps 2000000 --out sweeps/a-or-b

    Example: chinese-ten sweep --grid ppo.entropy=0.03,0.1 --grid network.width=32,64 --out grid
    """
    from ..arena.sweep import sweep

    write_json, numbers, levels = json_output(json_file, "sweep"), _parse_seeds(seeds), _grid(grid)
    with playing(out=out) as progress:
        progress(0)  # The first run may take minutes.
        report = sweep(
            configs,
            out=out,
            grid=levels,
            seeds=numbers,
            players=players,
            rules=rules,
            steps=steps,
            minutes=minutes,
            against=against,
            deals=deals,
            seed=seed,
            cross_play=cross_play,
            workers=worker_count(workers, ray),
            ray=ray,
            progress=progress,
        )
    _show(report, out)
    write_json(report)
    if any("error" in run for run in report["runs"]):
        raise typer.Exit(1)


def _parse_seeds(text: str) -> int | list[int]:
    from chinese_ten_env.core.errors import InputError, brief

    words = re.findall(r"[^\s,]+", text)
    if not words or not all(re.fullmatch(r"[0-9]{1,18}", word) for word in words):
        raise InputError(f"--seeds takes a count, or a list such as 1,2,7, not {brief(text)}.")
    return int(text) if text.strip().isdigit() else [int(word) for word in words]


def _grid(options: Sequence[str] | None) -> dict[str, list[Any]]:
    from chinese_ten_env.core.errors import InputError, brief

    from ..training.settings import parse_override

    grid: dict[str, list[Any]] = {}
    for option in options or ():
        name, _, text = option.partition("=")
        values = [value for value in _VALUE.findall(text) if value.strip()]
        if not (name.strip() and values):
            raise InputError(
                f"--grid takes KEY=A,B,..., such as ppo.entropy=0.03,0.1, not {brief(option)}."
            )
        for key, value in (parse_override(f"{name}={each}") for each in values):
            grid.setdefault(key, []).append(value)
    return grid


def _show(report: Mapping[str, Any], folder: Path) -> None:
    from ..arena import sweep_report
    from ..arena.pages import by_name_or_place

    out, against = console(), report["settings"]["against"]
    for entries in sweep_report.configs_by_game(report):
        ranked_by = entries[0]["ranked_by"]
        further = [ranked_by] * (ranked_by != "margin")
        figures = ["seeds", "failed", *further, "margin", "95% across seeds"]
        title = f"{sweep_report.game_title(entries[0])}: margins per deal against {against}"
        table = plain_table(["config"], [each.replace("_", " ") for each in figures], title)
        table.add_column("not separated from", overflow="fold")
        ranking = [entry["config"] for entry in entries]
        for place, entry in enumerate(entries, 1):
            add_row(
                table,
                f"{place}. {entry['config']}",
                entry["seeds"],
                entry["failed"],
                *(format(entry[f], sweep_report.METRIC_FORMATS[f]) for f in [*further, "margin"]),
                interval_text(entry["ci95"]),
                by_name_or_place(entry["not_separated_from"], ranking),
            )
        out.print(table)
        if effects := sweep_report.effects_among(report, entries):
            title = f"Each setting's effect on the {ranked_by.replace('_', ' ')}"
            table = plain_table(["setting", "from, to"], ["effect", "95% across seeds"], title)
            for effect in effects:
                add_row(table, *sweep_report.effect_cells(effect))
            out.print(table)
    names = {entry["config"]: entry["config"] for entry in report["configs"]}
    for verdict in sweep_report.sweep_verdicts(report, names):
        out.print(printable(verdict), soft_wrap=True)
    failures: dict[tuple[str, str], list[str]] = {}
    for run in report["runs"]:
        if "error" in run:
            failures.setdefault((run["config"], run["error"]), []).append(str(run["seed"]))
    for (config, error), seeds in failures.items():
        out.print(
            printable(f"{config} failed with seed {', '.join(seeds)}: {error}"), soft_wrap=True
        )
    out.print(printable(f"Results and learning curves: {folder / 'report.html'}"), soft_wrap=True)
