"""Writing text and tables to the terminal, where users' text must stay text."""

import io
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn
from rich.table import Table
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
    from ..user_code.inputs import line_that_raised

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


def plain_table(names: Sequence[str], figures: Sequence[str], title: str = "") -> Table:
    """A table whose names wrap on a narrow terminal, so that its figures stay whole."""
    table = Table(title=Text(printable(title)) if title else None, box=box.SIMPLE_HEAD)
    table.title_justify, table.collapse_padding, table.pad_edge = "left", True, False
    for heading in names:
        table.add_column(heading, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def add_row(table: Table, *cells: object) -> None:
    table.add_row(*(Text(printable(cell)) for cell in cells))


def interval_text(bounds: Sequence[float] | None) -> str:
    return "-" if bounds is None else f"{bounds[0]:+.2f} to {bounds[1]:+.2f}"


def results_table(results: Sequence[Mapping[str, Any]]) -> Table:
    """One row for each result of `evaluate`. The agent is named in the title if there is one."""
    alone = len({result["agent"] for result in results}) == 1
    names = ["against"] if alone else ["agent", "against"]
    figures = ["deals", "margin", "95% interval", "wins", "ties"]
    title = "Points above par per deal"
    if alone:
        title = f"{results[0]['agent']}, {results[0]['players']} players: {title.lower()}"
    in_matches = "matches" in results[0]
    table = plain_table(names, figures, title)
    table.add_column("win share" if in_matches else "by seat", justify="right")
    if in_matches:
        size, win_by = results[0]["deals"] // results[0]["matches"], results[0]["win_by"]
        table.caption_justify = "left"
        table.caption = (
            f"Wins and ties are of {size}-deal matches, by {win_by}. The win share splits ties."
        )
    for result in results:
        add_row(
            table,
            *(result[name] for name in names),
            f"{result['deals']:,}",
            f"{result['margin']:+.2f}",
            interval_text(result["ci95"]),
            f"{result['win_rate']:.1%}",
            f"{result['tie_rate']:.1%}",
            _win_share(result) if in_matches else " ".join(f"{m:+.1f}" for m in result["by_seat"]),
        )
    return table


def _win_share(result: Mapping[str, Any]) -> str:
    low, high = result["win_share_ci95"]
    return f"{result['win_share']:.1%} ± {50 * (high - low):.1f}"


def forfeits_line(result: Mapping[str, Any]) -> str:
    games = result.get("matches", result["deals"]) * result["players"]
    return (
        f"Of {games:,} games, bad replies forfeited {result['forfeits']:,} for {result['agent']} "
        f"and {result['opponent_forfeits']:,} for {result['against']}."
    )
