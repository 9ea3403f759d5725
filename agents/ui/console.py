"""Writing to the terminal, where users' text must stay text."""

import sys

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskProgressColumn,
    TextColumn,
    TimeRemainingColumn,
)


def printable(text: object) -> str:
    """`text` with control characters, which could drive the terminal, spelled out."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(text))


def console(stderr: bool = False) -> Console:
    """A console that reads no markup into what it prints."""
    stream = sys.stderr if stderr else sys.stdout
    # Off a terminal there is no width to fit, and a cut name or figure would be lost.
    width = None if stream.isatty() else 200
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def progress_bar() -> Progress:
    """A bar on stderr, which leaves stdout to the results."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console(stderr=True),
        refresh_per_second=2,
    )


def show_error(message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)
