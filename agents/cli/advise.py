"""`chinese-ten advise`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ..ui.console import console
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
    from chinese_ten_env import InputError

    from ..analysis.advice.api import advice_on, advice_report, typed_game
    from ..analysis.advice.history import read_past
    from ..analysis.advice.position import typed_position
    from ..analysis.advice.recorded import recorded_position
    from ..analysis.advice.standing import read_standing
    from ..analysis.advice.typed_cards import TypedCards, read_card, read_cards
    from ..players.factory import default_agent
    from ..ui.advice import print_advice

    typed = {"hand": hand, "table": table, "pile": pile, "gone": gone, "pending": pending}
    settings = {"bottom": bottom, "players": players, "seat": seat, "rules": rules}
    past = {"opening": opening, "history": history, "match": match, "earlier": earlier}
    given = [f"--{name}" for name, value in (typed | settings | past).items() if value is not None]
    chosen = None
    if record is not None:
        if given:
            raise InputError(f"A record holds the whole position. Drop {', '.join(given)}.")
        position, chosen = recorded_position(record, 1 if game is None else game, move)
    elif game is not None or move is not None:
        raise InputError("--game and --move choose a point in a record. Give --record FILE.")
    elif hand is None and pending is None:
        raise InputError("Give a position with --hand and --table, or a record with --record.")
    else:
        cards = TypedCards(
            hand=read_cards("--hand", " ".join(hand or ())),
            table=read_cards("--table", " ".join(table or ())),
            piles=tuple(read_cards("--pile", text) for text in pile or ()),
            gone=read_cards("--gone", " ".join(gone or ())),
            pending=read_card("--pending", pending),
            bottom=read_card("--bottom", bottom),
            past=read_past(opening, " ".join(history) if history else None),
            standing=read_standing(match, earlier or ()),
        )
        position = typed_position(cards, *typed_game(agent, players, rules), seat)

    name = default_agent(position.rules) if agent is None else agent
    write_json = json_output(json_file, "advise", record)
    with console(stderr=True).status("Playing the cards out"):
        advice = advice_on(position, name, samples, seed, aim)
    print_advice(console(), position, advice, name, chosen)
    write_json(advice_report(position, advice, name, seed))
