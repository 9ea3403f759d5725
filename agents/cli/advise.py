"""`chinese-ten advise`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.table import Table

from ..text import printable
from ..ui.console import add_row, console, plain_table
from .options import AGENT_HELP, JsonFile, Seed, json_output


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def command(
    hand: Annotated[
        list[str] | None, _option("CARDS", "Your cards, such as 'TH 10c d3 ♠K' or TH,10c.")
    ] = None,
    table: Annotated[list[str] | None, _option("CARDS", "The cards on the table.")] = None,
    pile: Annotated[
        list[str] | None,
        _option("CARDS", "Your whole pile. Repeat it for the next players, in the order of play."),
    ] = None,
    gone: Annotated[
        list[str] | None, _option("CARDS", "The cards taken that are in no --pile.")
    ] = None,
    pending: Annotated[
        str | None, _option("CARD", "The card you played or flipped, if it awaits your pick.")
    ] = None,
    bottom: Annotated[
        str | None, _option("CARD", "The bottom card of the stock, if you have seen it.")
    ] = None,
    opening: Annotated[
        str | None, _option("CARDS", "The table as it was dealt, to start a --history from.")
    ] = None,
    history: Annotated[
        list[str] | None,
        _option("CARDS", "Each card played and flipped so far, in order; a pick as 7D:3H."),
    ] = None,
    match: Annotated[int | None, _option("N", "The deals in the match.")] = None,
    earlier: Annotated[
        list[str] | None,
        _option("POINTS", "A finished deal's points, yours first. Repeat it for each deal."),
    ] = None,
    aim: Annotated[
        str,
        typer.Option(
            "--aim",
            metavar="AIM",
            help="What to play for: points; par or highest, to win the deal; deals or match, to "
            "win the match by deals or on points.",
        ),
    ] = "points",
    players: Annotated[
        int | None, _option("N", "2, 3 or 4. By default the number that the cards fit.")
    ] = None,
    seat: Annotated[
        int | None, _option("N", "Your seat, where 0 led. The cards settle it; this is a check.")
    ] = None,
    rules: Annotated[
        str | None, _option("R", "A preset or a TOML file. By default the agent's, or standard.")
    ] = None,
    record: Annotated[
        Path | None, _option("FILE", "Take the position from a record instead.")
    ] = None,
    game: Annotated[int | None, _option("N", "The game in the record. By default 1.")] = None,
    move: Annotated[
        int | None,
        _option("N", "The decision in that game, from 1. By default an unfinished game's next."),
    ] = None,
    agent: Annotated[
        str | None,
        typer.Option(
            "--agent",
            metavar="AGENT",
            help=f"Who plays the games out: {AGENT_HELP} By default ppo under rules that it "
            "plays, else counter.",
        ),
    ] = None,
    samples: Annotated[
        int | None,
        _option("N", "Layouts of the unseen cards, 16 to 1,000,000. By default a few thousand."),
    ] = None,
    seed: Seed = 0,
    json_file: JsonFile = None,
) -> None:
    """List each legal card of a position with its expected margin.

    \b
    Example: chinese-ten advise --hand "AH 7D 10H 5S KC 2C" --table "9C 3H 3S QD"
    Example: chinese-ten advise --record games.jsonl --game 1 --move 5
    """
    from ..analysis.advice import advise
    from ..analysis.advice.wording import holding_text

    position: dict[str, Any] = {"hand": hand, "table": table, "piles": pile, "gone": gone}
    position |= {"pending": pending, "bottom": bottom, "opening": opening, "history": history}
    position |= {"players": players, "seat": seat, "rules": rules, "match": match}
    position |= {"earlier": earlier, "record": record, "game": game, "move": move}
    write_json = json_output(json_file, "advise", record)
    with console(stderr=True).status("Playing the cards out"):
        advice = advise(position, agent, samples=samples, seed=seed, aim=aim)
    out = console()
    out.print(*advice["position"], _table(advice), sep="\n")
    out.print(advice["reason"], style="bold")
    others = "The next player", "The player after that", "The last player"
    for who, cards in zip(others, advice["holdings"], strict=False):
        if cards:
            out.print(holding_text(who, cards))
    out.print(printable("\n".join(_small_print(advice))))
    write_json(advice)


def _table(advice: dict[str, Any]) -> Table:
    best, is_play = advice["cards"][0], advice["cards"][0]["effect"] is not None
    margin = "margin" if advice["points_known"] else "from here"
    figures = [margin, "wins" if "win" in best else "95% interval", "gap", "95% interval"]
    table = plain_table(["play", "at once"] if is_play else ["take"], figures)
    for row in advice["cards"]:
        mean, interval = _figures(row["margin"], row["ci95"])
        gap = _figures(row["gap"], row["gap_ci95"])
        if "win" in row:
            interval, gap = f"{row['win']:.1%}", _figures(row["win_gap"], row["win_gap_ci95"], "%")
        words = [_face(row["card"]), *[row["effect"]] * is_play]
        add_row(table, *words, mean, interval, *(("best", "") if row is best else gap))
    return table


def _figures(mean: float, interval: list[float], kind: str = "f") -> tuple[str, str]:
    return f"{mean:+z.1{kind}}", " to ".join(f"{end:+z.1{kind}}" for end in interval)


def _face(name: str) -> str:
    from chinese_ten_env import Card
    from chinese_ten_env.rendering.words import face

    return face(Card(name))


def _small_print(advice: dict[str, Any]) -> Iterator[str]:
    from ..players.aims import AIMS

    agent = advice["agent"]
    yield f"In the record, {_face(advice['chosen'])} was chosen.\n" if advice["chosen"] else ""
    if advice["points_known"]:
        yield "Margin: your points less par at the end of this deal. All may be negative."
    else:
        yield (
            "Your points so far are unknown, so this is not the deal's margin. From here: the "
            "points you will take, less an equal share of those still in play. For the margin, "
            "give your own cards with --pile."
        )
    if advice["aim"] != "points":
        yield f"Wins: your chance of {AIMS[advice['aim']]}. A tie counts its share."
    layouts = "random layouts of the unseen cards"
    if advice["inferred"]:
        layouts = "layouts of the unseen cards, drawn by how the others have played"
    yield (
        f"Each card was played out on the same {advice['samples']:,} {layouts}, with {agent} "
        "playing on. Choose by the gap, which compares cards layout by layout. "
        "The intervals cover the sampling, not opponents who play otherwise."
    )
    if advice["inferred"]:
        yield "If an opponent has played like greedy or counter, that may play its seat instead."
    if advice["cut_short"]:
        yield f"{agent} is slow, so sampling stopped early. Set --samples to wait for more."
    yield from advice["notes"]
