"""What `evaluate`, `tournament` and `sweep` share."""

import re
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.progress import Progress

from ..text import printable
from ..ui.console import console

if TYPE_CHECKING:
    from ..evaluation.pairings import Conditions, Pairing

AutoCapture = Annotated[
    bool, typer.Option("--auto-capture", help="Always take the match worth most: no picks.")
]
RemoveLuck = Annotated[
    bool,
    typer.Option(
        "--remove-luck",
        help="Take the luck of the flips out of the margins: the same interval from far fewer "
        "deals. It pays for search and for agents written in Python.",
    ),
]
Record = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Add every game to this record file.")
]
TimeLimit = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="Stop if an agent of yours takes longer for a move."),
]
Only = Annotated[
    str | None,
    typer.Option(
        metavar="N[-M]", help="Just play these deals, and show the traceback if an agent fails."
    ),
]
AllCores = Annotated[
    int | None, typer.Option(metavar="N", help="Local processes. [default: one for each core]")
]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, given as HOST:PORT.")
]

_MOST_DEALS_ALONE = 1024


def add_bar(bar: Progress, title: str) -> Callable[[float], None]:
    """A new line of `bar`, and the function that sets its share done."""
    bar.speed_estimate_period = 3600  # A slow agent's jobs may end minutes apart.
    task = bar.add_task(printable(title), total=1)
    return lambda share: bar.update(task, completed=share)


def worker_count(workers: int | None, ray: str | None) -> int:
    from chinese_ten_env import InputError
    from chinese_ten_env.core.machine import usable_cores

    from ..evaluation.workers import MAX_WORKERS

    if workers is not None and ray is not None:
        raise InputError("--ray uses all the cluster's CPUs. Leave out --workers.")
    return min(usable_cores(), MAX_WORKERS) if workers is None else workers


@contextmanager
def resumable(out: Path | None) -> Iterator[None]:
    """After Ctrl-C, say how to go on."""
    try:
        yield
    except KeyboardInterrupt:
        if out:
            note = (
                f"Stopped. What is finished is in {out}, and the same command goes on from there."
            )
            console(stderr=True).print(printable(note))
        raise


def play_only(deals: str, pairings: Iterable["Pairing"], conditions: "Conditions") -> None:
    """Play the deals of `--only` in this process, where a debugger can follow the agent."""
    from chinese_ten_env.core.errors import InputError, brief

    from ..evaluation.jobs import AgentError, Job

    found = re.fullmatch(r"(\d{1,9})(?:-(\d{1,9}))?", deals.strip())
    numbers = range(int(found[1]), int(found[2] or found[1]) + 1) if found else range(0)
    if not 1 <= len(numbers) <= _MOST_DEALS_ALONE:
        raise InputError(
            f"--only takes a deal's number, or up to {_MOST_DEALS_ALONE:,} deals such as 8-11, "
            f"not {brief(deals)}."
        )
    try:
        for pairing in pairings:
            Job(pairing, conditions, numbers)()
    except AgentError as error:
        if error.__cause__:
            console(stderr=True).out(
                printable("".join(traceback.format_exception(error.__cause__)))
            )
        raise
    console().print("No agent failed.")
