"""`chinese-ten evaluate`."""

from typing import Annotated, Any

import typer

from ..text import printable
from ..ui.console import console, progress_bar
from ..ui.results import forfeits_line, results_table
from .options import AGENT_HELP, JsonFile, Match, Players, RulesName, Seed, WinBy, json_output
from .playing import AutoCapture, Only, Record, RemoveLuck, TimeLimit, add_bar, play_only

JSON_VERSION = 1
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
    from chinese_ten_env.core.machine import usable_cores
    from chinese_ten_env.records import RecordWriter

    from ..evaluation import duplicate
    from ..evaluation.benchmark import benchmark_evaluations, benchmark_name
    from ..evaluation.processes import local_workers
    from ..evaluation.reports import rules_entry
    from ..players.specs import game_of, parse_spec

    if more and not against:
        raise InputError(f"Give one agent, and the others after --against: --against {more[0]}")
    if benchmark is not None:
        changed = (against, seed, sequential, remove_luck, auto_capture, match != 1)
        as_usual = (deals, precision, rules or "standard", win_by, illegal)
        if any(changed) or as_usual != (None, None, "standard", "points", "raise"):
            raise InputError(
                "A benchmark fixes the opponents, rules and deals. "
                "Give it only --players, --time-limit, --workers, --json and --record."
            )
        evaluations = benchmark_evaluations(agent, benchmark, players, time_limit)
        conditions = evaluations[0].conditions
    else:
        names = [*against, *(more or ())] if against else DEFAULT_OPPONENTS
        own, *opponents = map(parse_spec, [agent, *names])
        game = game_of([own, *opponents], players, rules)
        conditions = duplicate.conditions_of(
            *game, seed, auto_capture, remove_luck, match, win_by, illegal, time_limit
        )
        pairings = [duplicate.head_to_head(own, each, conditions, game[1]) for each in opponents]
        evaluations = [
            duplicate.Evaluation(pairing, conditions, deals, precision, sequential)
            for pairing in pairings
        ]
    if only is not None:
        return play_only(only, [evaluation.pairing for evaluation in evaluations], conditions)
    write_json = json_output(json_file, "evaluate", record)
    writer = None if record is None else RecordWriter(record)
    entrants = [entrant for each in evaluations for entrant in each.pairing.entrants]
    pool = local_workers(workers, duplicate.needs_killing(conditions, entrants))

    results: list[dict[str, Any]] = []
    try:
        with pool, progress_bar() as bar:
            for evaluation in evaluations:
                progress = add_bar(bar, f"against {evaluation.pairing.entrants[1].name}")
                results.append(evaluation.run(pool, writer, progress, usable_cores()))
        if json_file:
            report = {
                "version": JSON_VERSION,
                "rules": rules_entry(conditions.rules),
                "seed": conditions.seed,
                **({"auto_capture": True} if auto_capture else {}),
                **({"match": match, "win_by": conditions.win_by} if match > 1 else {}),
                **({"benchmark": benchmark_name(benchmark)} if benchmark else {}),
                "results": results,
            }
            write_json(report)
    finally:  # What was finished before a failure or Ctrl-C is still worth seeing.
        if results:
            _show(results, precision, duplicate.DEFAULT_TOLERANCE)


def _show(results: list[dict[str, Any]], precision: float | None, tolerance: float) -> None:
    out = console()
    out.print(results_table(results))
    for result in results:
        low, high = result["ci95"]
        if "verdict" in result:
            verdict = _VERDICTS[result["verdict"]]
            out.print(printable(verdict.format(**result, tolerance=precision or tolerance)))
        elif precision and (high - low) / 2 > precision * (1 + 1e-9):
            out.print(
                f"Against {printable(result['against'])} the limit of {result['deals']:,} deals "
                f"came before a precision of {precision:g}."
            )
        if "forfeits" in result:
            out.print(printable(forfeits_line(result)), soft_wrap=True)
    if "with_luck" in results[0]:
        out.print("The margins and intervals are without the luck of the flips.")
