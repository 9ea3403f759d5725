"""Advice as the terminal shows it."""

from collections.abc import Iterator

from rich.console import Console
from rich.table import Table

from chinese_ten_env import Card, View
from chinese_ten_env.rendering.words import face, faces

from ..analysis.advice.estimates import Advice, Estimate
from ..analysis.advice.position import Position
from ..analysis.advice.wording import effect, reason
from ..players.aims import AIMS
from ..text import printable
from .results import add_row, plain_table


def print_advice(
    out: Console, position: Position, advice: Advice, agent: str, chosen: Card | None = None
) -> None:
    """`chosen` is the card that a record has at this point."""
    view = position.view
    for line in _summary(position):
        out.print(line)
    out.print(_table(view, advice, position.points_known))
    out.print(reason(view, advice), style="bold")
    if chosen is not None:
        out.print(f"In the record, {face(chosen)} was chosen.")
    out.print()
    for line in _small_print(position, advice, agent):
        out.print(printable(line))


def _summary(position: Position) -> Iterator[str]:
    view, rules = position.view, position.rules
    task = "play" if view.pending is None else f"pick a match for {face(view.pending)}"
    deal = f", deal {view.deals_done + 1} of {view.deals}" if view.deals > 1 else ""
    seat = f"the player in place {view.place}" if deal else f"seat {view.place}"
    points = f"{view.points[0]} points" if position.points_known else "points unknown"
    yield f"{view.players} players, {rules.name}{deal}: {seat} to {task}."
    yield f"Hand:  {faces(view.hand) or 'empty'}"
    yield f"Table: {faces(view.table) or 'empty'}"
    yield f"Pile:  {points}, par {rules.par:.4g}"


def _table(view: View, advice: Advice, points_known: bool) -> Table:
    names = ["play", "at once"] if view.pending is None else ["take"]
    margin = "margin" if points_known else "from here"
    columns = [margin, "95% interval", "gap", "95% interval"]
    table = plain_table(names, [margin, "wins", *columns[2:]] if advice.wins else columns)
    for row in advice.cards:
        gap = ("best", "") if row is advice.cards[0] else _figures(row.gap)
        words = (face(row.card), effect(view, row.card))[: len(names)]
        level = _figures(row.margin)
        if wins := advice.wins.get(row.card):
            level = level[0], f"{wins.chance.mean:.1%}"
            gap = gap if row is advice.cards[0] else _figures(wins.gap, "%")
        add_row(table, *words, *level, *gap)
    return table


def _figures(estimate: Estimate, kind: str = "f") -> tuple[str, str]:
    mean, low, high = (format(n, f"+z.1{kind}") for n in (estimate.mean, *estimate.interval))
    return mean, f"{low} to {high}"


def _small_print(position: Position, advice: Advice, agent: str) -> Iterator[str]:
    if position.points_known:
        yield "Margin: your points less par at the end of this deal."
    else:
        yield (
            "Your points so far are unknown, so this is not the deal's margin. From here: the "
            "points you will take, less an equal share of those still in play. For the margin, "
            "give your own cards with --pile."
        )
    if advice.wins:
        yield f"Wins: your chance of {AIMS[advice.aim]}. A tie counts its share."
    layouts = "random layouts of the unseen cards"
    if position.view.history:
        layouts = "layouts of the unseen cards, drawn by how the others have played"
    yield (
        f"Each card was played out on the same {advice.samples:,} {layouts}, with {agent} playing "
        "every seat, yours too. The gap compares cards layout by layout. "
        "The intervals cover the sampling, not opponents who play otherwise."
    )
    if advice.cut_short:
        yield f"{agent} is slow, so sampling stopped early. Set --samples to wait for more."
    yield from position.notes
