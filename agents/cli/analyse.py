"""`chinese-ten analyse`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ..text import printable
from ..ui.console import add_row, console, interval_text, plain_table, print_cards
from .options import (
    AGENT_HELP,
    AllCores,
    AutoCapture,
    JsonFile,
    Players,
    RulesName,
    Seed,
    TimeLimit,
    json_output,
    playing,
    worker_count,
)

_PARTS = (
    ("kind", "By kind of decision", "A pick chooses among a card's several matches on the table."),
    ("turn", "By the agent's turn", "Intervals allow for rare faults that these deals missed."),
)


def command(
    agent: Annotated[str, typer.Argument(help=AGENT_HELP)],
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="AGENT",
            help="The opponent, whose choices the agent's are compared with. "
            "[default: ppo, or counter under rules that ppo does not play]",
        ),
    ] = None,
    players: Players = None,
    rules: RulesName = None,
    deals: Annotated[int, typer.Option(metavar="N", help="Duplicate deals to play.")] = 1000,
    seed: Seed = 0,
    costliest: Annotated[int, typer.Option(metavar="N", help="Decisions to list.")] = 10,
    auto_capture: AutoCapture = False,
    time_limit: TimeLimit = None,
    workers: AllCores = None,
    json_file: JsonFile = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with the charts.")
    ] = None,
) -> None:
    """Show where an agent loses its points: by turn, by kind of decision, and move by move.

    Example: chinese-ten analyse greedy --reference ppo --out greedy.html
    """
    from ..arena.analyse import analyse, page_file

    write_json = json_output(json_file, "analyse", out)
    with playing() as progress:
        result = analyse(
            agent,
            reference,
            players=players,
            rules=rules,
            deals=deals,
            seed=seed,
            auto_capture=auto_capture,
            costliest=costliest,
            time_limit=time_limit,
            workers=worker_count(workers, None),
            out=out,
            progress=progress,
        )
    _show(result)
    write_json(result)
    if out:
        console().print(printable(f"Report: {page_file(out)}"), soft_wrap=True)


def _show(result: Mapping[str, Any]) -> None:
    from ..arena.analyse import analysis_verdict

    out = console()
    out.print(printable(f"{analysis_verdict(result)}\n"), style="bold", soft_wrap=True)
    for key, title, remark in _PARTS:
        table = plain_table([key], ["margin", "95% interval"], title)
        for part in result[f"by_{key}"]:
            add_row(table, part[key], f"{part['margin']:+z.2f}", interval_text(part["ci95"]))
        out.print(table, f"{remark}\n")
    figures = ["agent", "reference", "difference, 95% interval"]
    table = plain_table(["habit"], figures, "Style: share of the turns that had an alternative")
    for row in result["style"]:
        shares = (f"{row[who]:.1%}" for who in ("agent", "reference"))
        add_row(table, row["habit"], *shares, " to ".join(f"{end:+.1%}" for end in row["ci95"]))
    table.caption_justify = "left"
    table.caption = f"A dear card is worth {result['dear_points']} or more."
    out.print(table)
    if result["costliest"]:
        out.print("The costliest decisions, measured again on new samples")
    for each in result["costliest"]:
        position, (low, high) = each["position"], each["ci95"]
        verb = (
            f"with {_faces([position['pending']])} it took" if position["pending"] else "it played"
        )
        card, other = (_faces([each[key]]) for key in ("card", "reference_card"))
        print_cards(
            out,
            f" {each['cost']:.1f} points ({low:.1f} to {high:.1f}) in deal {each['deal']}, "
            f"seat {each['seat']}, turn {each['turn']}: {verb} {card}, not {other}"
            f"{'; maybe no mistake' * (low <= 0)}\n"
            f"   hand {_faces(position['hand'])}; table {_faces(position['table'])}",
        )
        if each["command"]:
            out.print(printable(f"   {each['command']}"), style="dim", soft_wrap=True)


def _faces(names: Iterable[str]) -> str:
    from chinese_ten_env import Card
    from chinese_ten_env.rendering.words import faces

    return faces(map(Card, names)) or "empty"
