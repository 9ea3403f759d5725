"""`chinese-ten sweep`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ..text import printable
from ..ui.console import console
from ..ui.results import add_row, interval_text, plain_table
from .options import AllCores, Ray, playing, worker_count

_FURTHER = {"win_share": ".1%", "exploitability": ".3f"}


def command(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG...", help="Training configs.")],
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Keep the runs here, and go on from what is done.")
    ],
    seeds: Annotated[
        str, typer.Option(metavar="N|A,B,...", help="How many training seeds, from 0; or which.")
    ] = "3",
    players: Annotated[
        int | None, typer.Option(metavar="N", help="Players, instead of each config's.")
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
) -> None:
    """Train configs with several seeds each, and compare them across seeds.

    Example: chinese-ten sweep a.toml b.toml --seeds 5 --steps 2000000 --out sweeps/a-or-b
    """
    from ..arena.sweep import sweep

    with playing(out=out) as progress:
        progress(0)  # The first run may take minutes.
        report = sweep(
            configs,
            out=out,
            seeds=_parse_seeds(seeds),
            players=players,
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
    if any("error" in run for run in report["runs"]):
        raise typer.Exit(1)


def _parse_seeds(text: str) -> int | list[int]:
    from chinese_ten_env.core.errors import InputError, brief

    words = re.findall(r"[^\s,]+", text)
    if not words or not all(re.fullmatch(r"[0-9]{1,18}", word) for word in words):
        raise InputError(f"--seeds takes a count, or a list such as 1,2,7, not {brief(text)}.")
    return int(text) if text.strip().isdigit() else [int(word) for word in words]


def _show(report: Mapping[str, Any], folder: Path) -> None:
    title = f"Margin per deal against {report['settings']['against']}"
    figures = ["players", "seeds", "failed", "margin", "95% across seeds"]
    further = [name for name in _FURTHER if any(name in entry for entry in report["configs"])]
    figures += [name.replace("_", " ") for name in further]
    table = plain_table(["config"], figures, title)
    table.add_column("not separated from", overflow="fold")
    for entry in report["configs"]:
        add_row(
            table,
            entry["config"],
            entry["players"] or "-",
            entry["seeds"],
            entry["failed"],
            "-" if entry["margin"] is None else f"{entry['margin']:+.2f}",
            interval_text(entry["ci95"]),
            *(format(entry[name], _FURTHER[name]) if name in entry else "-" for name in further),
            ", ".join(entry["not_separated_from"]),
        )
    out = console()
    out.print(table)
    failures: dict[tuple[str, str], list[str]] = {}
    for run in report["runs"]:
        if "error" in run:
            failures.setdefault((run["config"], run["error"]), []).append(str(run["seed"]))
    for (config, error), seeds in failures.items():
        out.print(
            printable(f"{config} failed with seed {', '.join(seeds)}: {error}"), soft_wrap=True
        )
    out.print(printable(f"Results and learning curves: {folder / 'report.html'}"), soft_wrap=True)
