"""`chinese-ten evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from .console import console, progress_bar
from .options import AGENT_HELP, Players, RulesName, Seed
from .results import results_table


def command(
    agent: Annotated[str, typer.Argument(help=AGENT_HELP)],
    against: Annotated[list[str] | None, typer.Option(metavar="AGENT")] = None,
    players: Players = 2,
    rules: RulesName = "standard",
    deals: Annotated[int, typer.Option(metavar="N")] = 20_000,
    seed: Seed = 0,
    json_file: Annotated[Path | None, typer.Option("--json", metavar="FILE")] = None,
) -> None:
    """Measure an agent on duplicate deals.

    Example: chinese-ten evaluate counter --against greedy
    """
    from chinese_ten_env.files import write_atomically

    from ..evaluation.duplicate import evaluate

    with progress_bar() as bar:
        results = [
            evaluate(agent, other, players=players, rules=rules, deals=deals, seed=seed)
            for other in bar.track(
                against or ["random", "greedy", "counter"], description="Playing"
            )
        ]
    console().print(results_table(results))
    if json_file:
        report = {"version": 1, "rules": rules, "seed": seed, "results": results}
        write_atomically(json_file, json.dumps(report, indent=2) + "\n")
