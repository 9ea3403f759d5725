"""Results as tables for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from rich import box
from rich.table import Table
from rich.text import Text

from ..text import printable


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
