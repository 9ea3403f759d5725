"""Options that several commands share."""

from typing import Annotated

import typer

AGENT_HELP = (
    "random, greedy, counter, search, ppo, expert, a run folder, a weights file, "
    "file.py:name or module:name."
)

Players = Annotated[int, typer.Option(metavar="N", help="2, 3 or 4.")]
RulesName = Annotated[
    str,
    typer.Option(
        metavar="R", help="standard, taiwan, taiwan-280, red-frog, main-merah, or a TOML file."
    ),
]
Seed = Annotated[int, typer.Option(metavar="S", help="The same seed gives the same results.")]
