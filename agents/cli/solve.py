"""`chinese-ten solve`."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ..text import printable
from ..ui.console import console
from .options import JsonFile, json_output


def command(
    rules: Annotated[
        str, typer.Option(metavar="R", help="mini, short, or a TOML file with a short deck.")
    ] = "short",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the policy here, as an agent.")
    ] = None,
    target: Annotated[
        float, typer.Option(metavar="X", help="Stop at this exploitability, in points a deal.")
    ] = 1e-5,
    iterations: Annotated[int, typer.Option(metavar="N", help="Or after this many.")] = 10_000,
    json_file: JsonFile = None,
) -> None:
    """Find an equilibrium of a short deck for two players, by CFR+.

    Example: chinese-ten solve --rules short --out nash.safetensors
    """
    from ..analysis.exact.solve import solve

    write_json = json_output(json_file, "solve", out)
    result = solve(rules, out, target=target, iterations=iterations, progress=_show_row)
    console().print(printable("\n".join(_lines(result, target))), soft_wrap=True)
    write_json(result)


def _show_row(row: Mapping[str, Any]) -> None:
    if row["iterations"] == 1:
        console().print("iterations   seconds       value  exploitability")
    line = "{iterations:>10,}  {seconds:>8.1f}  {value:>+10.5f}  {exploitability:>14.6f}"
    console().print(line.format_map(row))


def _lines(result: Mapping[str, Any], target: float) -> Iterator[str]:
    yield (
        f"Seat 0's margin is {result['value']:+.4f}, and the policy can be exploited by "
        f"{result['exploitability']:.6f} points a deal."
    )
    solved = result["convergence"][-1]["exploitability"]
    if result["exploitability"] > solved + 1e-6:
        yield f"With automatic picks it is {solved:.6f}. The rest comes from picks between fives."
    if solved > target:
        yield f"That is above the target of {target:g}. Raise --iterations."
    if result["out"]:
        yield f"It is saved as {result['out']}, an agent for these rules."
    else:
        yield "To keep it as an agent, add --out nash.safetensors."
