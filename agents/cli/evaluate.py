"""`chinese-ten evaluate`."""

from typing import Annotated, Any

import typer

from ..text import printable
from ..ui.console import console, forfeits_line, interval_text, results_table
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
    "better": "{agent} is better than {rival}.",
    "worse": "{agent} is worse than {rival}.",
    "equal": "{agent} and {rival} are within {tolerance:g} points per deal of each other.",
    "undecided": "Between {agent} and {rival} it is undecided after {deals:,} deals.",
}


def command(
    agent: Annotated[str, typer.Argument(help=AGENT_HELP)],
    # Click gives an option one value, so the rest of `--against A B C` arrives here.
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="AGENT ...", help="The opponents. [default: random greedy counter]"),
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="AGENT",
            help="Also play this agent on the same deals, and judge the difference. --precision "
            "and --sequential then go by that.",
        ),
    ] = None,
    players: Players = None,
    rules: RulesName = None,
    deals: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Deals for each opponent. With --precision or --sequential it is only a limit. "
            "[default: 20000, or as a limit 10000000]",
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
    margins: Annotated[
        bool, typer.Option("--margins", help="Add each deal's margin to --json.")
    ] = False,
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

    Example: chinese-ten evaluate ppo --baseline ppo-v1 --against counter
    """
    from chinese_ten_env import InputError

    from ..evaluation.duplicate import evaluate

    if more and not against:
        raise InputError(f"Give one agent, and the others after --against: --against {more[0]}")
    if margins and json_file is None:
        raise InputError("--margins adds to the JSON. Give --json FILE too.")
    default: Any = "greedy" if benchmark else DEFAULT_OPPONENTS
    write_json = json_output(json_file, "evaluate", record)
    results: list[dict[str, Any]] = []
    try:
        with playing(only) as progress:
            report = evaluate(
                agent,
                [*against, *(more or ())] if against else default,
                baseline=baseline,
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
                margins=margins,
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
            _show(results, precision, sequential)


def _show(results: list[dict[str, Any]], precision: float | None, sequential: bool) -> None:
    from ..evaluation.statistics import DEFAULT_TOLERANCE

    rows = [row for result in results for row in (result, result.get("baseline")) if row]
    lines = [forfeits_line(row) for row in rows if "forfeits" in row]
    for result in results:
        low, high = result.get("difference", result)["ci95"]
        if "verdict" in result:
            rival = result["baseline"]["agent"] if "baseline" in result else result["against"]
            tolerance = precision if precision and sequential else DEFAULT_TOLERANCE
            verdict = _VERDICTS[result["verdict"]].format(
                **result, rival=rival, tolerance=tolerance
            )
            if result["verdict"] == "undecided":
                is_precise = precision and not sequential and high - low <= 2 * precision
                verdict += " Lower --precision." if is_precise else " Raise --deals."
            lines += _differences(result, verdict) if "baseline" in result else [verdict]
        if precision and not sequential and (high - low) / 2 > precision * (1 + 1e-9):
            lines.append(
                f"Against {result['against']} the limit of {result['deals']:,} deals "
                f"came before a precision of {precision:g}."
            )
    if "with_luck" in results[0]:
        lines.append("The margins and intervals are without the luck of the flips.")
    out = console()
    out.print(results_table(rows))
    for line in lines:
        out.print(printable(line), soft_wrap=True)


def _differences(result: dict[str, Any], verdict: str) -> list[str]:
    gap = result["difference"]
    lines = [
        f"Against {result['against']}, the paired difference in points is {gap['margin']:+.2f} "
        f"({interval_text(gap['ci95'])}). {verdict}"
    ]
    if "win_share" in gap:
        low, high = gap["win_share_ci95"]
        lines.append(
            f"In win share it is {gap['win_share']:+.1%} ({low:+.1%} to {high:+.1%}). "
            f"At winning matches, the verdict on {result['agent']} is: {gap['win_share_verdict']}."
        )
    return lines
