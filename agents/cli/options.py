"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

AGENT_HELP = (
    "random, greedy, counter, search, ppo, ppo-v1, expert, a run folder, a weights file, "
    "a population as league.toml, file.py:name or module:name. "
    "ppo~1 draws a network's card at that temperature."
)

Players = Annotated[
    int | None, typer.Option(metavar="N", help="2, 3 or 4. [default: as in the weights, or 2]")
]
RulesName = Annotated[
    str | None,
    typer.Option(
        metavar="R",
        help="standard, taiwan, taiwan-280, red-frog, main-merah, mini, short, or a TOML file. "
        "[default: as in the weights, or standard]",
    ),
]
Match = Annotated[int, typer.Option(metavar="N", help="Play matches of N deals.")]
WinBy = Annotated[str, typer.Option(metavar="points|deals", help="What wins a match.")]
Seed = Annotated[int, typer.Option(metavar="S", help="The same seed gives the same results.")]


JsonFile = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", help="Write the results here too.")
]


def check_json_path(path: Path | None, record: Path | None = None) -> None:
    """Fail now rather than after the work."""
    from chinese_ten_env import InputError

    if path is None:
        return
    if path.is_dir() or (record and path.resolve() == record.resolve()):
        raise InputError(f"--json needs a file of its own, such as results.json, not {path}.")
    path.parent.mkdir(parents=True, exist_ok=True)
