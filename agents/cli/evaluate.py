"""`chinese-ten evaluate`."""

from typing import Annotated, Any

import typer

from ..text import printable
from ..ui.console import console
from ..ui.results import forfeits_line, results_table
from .options import (
    AGENT_HELP,
    AutoCapture,
    JsonFile,
    Match,
    Only,
    Players,
    Record,
    RemoveLuck,
    RulesName,
    Seed,
    TimeLimit,
    WinBy,
    json_output,
    playing,
)

DEFAULT_OPPONENTS = ("random", "greedy", "counter")

_VERDICTS = {
    "better": "{agent} is better than {against}.",
    "worse": "{agent} is worse than {against}.",
    "equal": "{agent} and {against} are within {tolerance:g} points per deal of each other.",
    "undecided": "{agent} against {against} is undecided after {deals:,} deals. Raise --deals.",
}


def command(
    agent: Annotated[str, typer.Argument(help=AGENT_HELP)],
    # Click gives an option one value, so the rest of `--against A B C` arrives here.
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="AGENT ...", help="The opponents. [default: random greedy counter]"),
    ] = None,
    players: Players = None,
    rules: RulesName = None,
    deals: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Deals for each opponent; a limit with --precision or --sequential. "
            "[default: 20000]",
        ),
    ] = None,
    seed: Seed = 0,
    match: Match = 1,
    win_by: WinBy = "points",
    illegal: Annotated[
        str,
        typer.Option(
            metavar="raise|forfeit", help="Stop at a bad reply, or count it and forfeit its game."
        ),
    ] = "raise",
    json_file: JsonFile = None,
    precision: Annotated[
        float | None,
        typer.Option(metavar="P", help="Play until the 95% interval is the margin ± P points."),
    ] = None,
    sequential: Annotated[
        bool,
        typer.Option(
            "--sequential",
            help="Play until the agent is shown better, worse, or equal to within --precision "
            "(0.1 if not given).",
        ),
    ] = False,
    remove_luck: RemoveLuck = False,
    benchmark: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Play a fixed set of deals and opponents: standard-v1."),
    ] = None,
    auto_capture: AutoCapture = False,
    time_limit: TimeLimit = None,
    workers: Annotated[int, typer.Option(metavar="N", help="Processes to play in.")] = 1,
    record: Record = None,
    only: Only = None,
) -> None:
    """Measure an agent on duplicate deals: each is played once with the agent in each seat.

    Example: chinese-ten evaluate counter --against greedy --precision 0.1
    """
    from chinese_ten_env import InputError

    from ..evaluation.duplicate import evaluate

    if more and not against:
        raise InputError(f"Give one agent, and the others after --against: --against {more[0]}")
    default: Any = "greedy" if benchmark else DEFAULT_OPPONENTS
    write_json = json_output(json_file, "evaluate", record)
    results: list[dict[str, Any]] = []
    try:
        with playing(only) as progress:
            report = evaluate(
                agent,
                [*against, *(more or ())] if against else default,
                players=players,
                rules=rules,
                deals=deals,
                seed=seed,
                match=match,
                win_by=win_by,
                illegal=illegal,
                auto_capture=auto_capture,
                precision=precision,
                sequential=sequential,
                remove_luck=remove_luck,
                time_limit=time_limit,
                benchmark=benchmark,
                only=only,
                workers=workers,
                record=record,
                progress=progress,
                callback=results.append,
            )
        if only is None:
            write_json(report)
    finally:  # What was finished before a failure or Ctrl-C is still worth seeing.
        if results:
            _show(results, precision)


def _show(results: list[dict[str, Any]], precision: float | None) -> None:
    from ..evaluation.statistics import DEFAULT_TOLERANCE

    out = console()
    out.print(results_table(results))
    for result in results:
        low, high = result["ci95"]
        if "verdict" in result:
            verdict = _VERDICTS[result["verdict"]]
            out.print(printable(verdict.format(**result, tolerance=precision or DEFAULT_TOLERANCE)))
        elif precision and (high - low) / 2 > precision * (1 + 1e-9):
            out.print(
                f"Against {printable(result['against'])} the limit of {result['deals']:,} deals "
                f"came before a precision of {precision:g}."
            )
        if "forfeits" in result:
            out.print(printable(forfeits_line(result)), soft_wrap=True)
    if "with_luck" in results[0]:
        out.print("The margins and intervals are without the luck of the flips.")
