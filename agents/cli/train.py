"""`chinese-ten train`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..text import printable, shell_line
from ..ui.console import console, progress_bar, results_table

FINAL_DEALS = 20_000

Minutes = Annotated[float | None, typer.Option(metavar="M", help="How long to train.")]
Steps = Annotated[
    int | None, typer.Option(metavar="N", help="Or: decisions to learn from. Repeats exactly.")
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="[default: a new folder in runs/]")]
StartFrom = Annotated[
    str | None,
    typer.Option(metavar="WEIGHTS", help="The agent ppo, a run folder or a weights file."),
]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Any setting, such as ppo.entropy=0.05 for the learner ppo.",
    ),
]


def command(
    config: Annotated[Path | None, typer.Argument(help="A TOML file; see configs/.")] = None,
    players: Annotated[int | None, typer.Option(metavar="N", help="2, 3 or 4.")] = None,
    rules: Annotated[str | None, typer.Option(metavar="R", help="A preset or a TOML file.")] = None,
    minutes: Minutes = None,
    steps: Steps = None,
    seed: Annotated[int | None, typer.Option(metavar="S", help="[default: 0]")] = None,
    algorithm: Annotated[
        str | None,
        typer.Option(
            metavar="A",
            help="The learner: ppo (default), mmd, dmc, nfsp, psro, qpg or file.py:Name.",
        ),
    ] = None,
    match: Annotated[
        int | None, typer.Option(metavar="N", help="Learn to win matches of N deals.")
    ] = None,
    win_by: Annotated[
        str | None, typer.Option(metavar="points|deals", help="What wins a match.")
    ] = None,
    out: Out = None,
    resume: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Go on with this run's last checkpoint.")
    ] = None,
    start_from: StartFrom = None,
    device: Annotated[str | None, typer.Option(metavar="D", help="cpu, cuda, mps, auto.")] = None,
    processes: Annotated[
        int | None,
        typer.Option(metavar="N", help="[default: one for each core; with --steps, 1]"),
    ] = None,
    settings: Settings = None,
) -> None:
    """Train a network by self-play, by default for two players and two minutes.

    Example: chinese-ten train --players 3 --minutes 5 --out runs/three

    Example: chinese-ten train --algorithm dmc --match 4 --win-by deals
    """
    from ..evaluation.duplicate import evaluate
    from ..training.folder import RunFolder
    from ..training.run import train, trained_agent
    from ..training.settings import parse_override

    flags = {"players": players, "rules": rules, "minutes": minutes, "steps": steps, "seed": seed}
    flags |= {"start_from": start_from, "device": device, "processes": processes}
    flags |= {"algorithm": algorithm, "match": match, "win_by": win_by}
    overrides: dict[str, Any] = flags | dict(map(parse_override, settings or ()))
    with progress_bar() as progress:
        folder = train(config, out=out, resume=resume, progress=progress, **overrides)
    from ..training.launch import torchrun_place  # Only now is torch known to be installed.

    if (place := torchrun_place(overrides["processes"])) and place.rank:
        return

    run = RunFolder(folder).read_config()
    # A short trial gets a short evaluation.
    deals = max(min(FINAL_DEALS, run.steps // 50), 100) if run.steps else FINAL_DEALS
    spec = str(trained_agent(run, folder).text)
    game: Any = {"match": run.match, "win_by": run.win_by, "deals": max(deals, 2 * run.match)}
    try:
        results = [
            evaluate(spec, against, players=run.players, rules=run.rules, **game)
            for against in ("random", "greedy", "counter")
        ]
        console().print(results_table(results))
    finally:  # After Ctrl-C too: the run is complete.
        name = shell_line([spec])
        lines = [
            f"The run is in {name}. Every command takes it as an agent, as in:",
            f"  chinese-ten play --against {name}",
            f"  chinese-ten analyse {name}",
        ]
        console().print(printable("\n".join(lines)), soft_wrap=True)
