"""Writing to the terminal, where users' text must stay text."""

import io
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.text import Text

from ..text import printable


def console(stderr: bool = False) -> Console:
    """A console that prints text as it is, with no markup."""
    stream = sys.stderr if stderr else sys.stdout
    # Off a terminal there is no width to fit, and a cut name or figure would be lost.
    width = None if stream.isatty() else 200
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def print_cards(out: Console, line: str, style: str = "") -> None:
    """Print a line in which card names such as 10♥ are coloured."""
    text = Text(printable(line), style)
    text.highlight_regex("(10|[2-9AJQK])[♦♥]", "bold red3 on bright_white")
    text.highlight_regex("(10|[2-9AJQK])[♣♠]", "bold grey0 on bright_white")
    out.print(text)


@contextmanager
def progress_bar(prints_news: bool = False) -> Iterator[Callable[..., None]]:
    """A function of the share done and a line, which stands beside the bar or is printed as news.

    The bar is on stderr. It appears at the first call, so that bad input gets only its message.
    """
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console(stderr=True),
        refresh_per_second=2,
        speed_estimate_period=3600,  # A slow agent's jobs may end minutes apart.
    )
    task = bar.add_task("", total=1)

    def show(share: float, line: str = "") -> None:
        bar.update(task, completed=share, description="" if prints_news else printable(line))
        bar.start()
        if line and prints_news:
            bar.console.print(printable(line), soft_wrap=True)

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()


def show_error(message: str) -> None:
    print(f"Error: {printable(message)}", file=sys.stderr)


def show_interruption(interruption: KeyboardInterrupt) -> None:
    from ..user_code.places import line_that_raised

    notes = getattr(interruption, "__notes__", [])
    if not notes and (line := line_that_raised(interruption.__cause__ or interruption)):
        notes = [f"It was running {line}."]
    message = [str(interruption) or "Stopped.", *notes]
    print(printable("\n".join(message)), file=sys.stderr)


@contextmanager
def plain_output() -> Iterator[None]:
    """Write a character that the output's encoding lacks by its name, and a warning as one line."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="namereplace")
    usual = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if category is UserWarning:
            print(f"Warning: {printable(message)}", file=sys.stderr)
        else:
            usual(message, category, *place, **more)

    warnings.showwarning = show
    try:
        yield
    finally:
        warnings.showwarning = usual
