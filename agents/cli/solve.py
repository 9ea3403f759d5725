"""`chinese-ten solve`."""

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
    from ..ui.exploitability import CONVERGENCE_HEADING, convergence_line, solve_lines

    def show(row: dict[str, Any]) -> None:
        heading = f"{CONVERGENCE_HEADING}\n" if row["iterations"] == 1 else ""
        console().print(heading + convergence_line(row))

    write_json = json_output(json_file, "solve", out)
    result = solve(rules, out, target=target, iterations=iterations, progress=show)
    console().print(printable("\n".join(solve_lines(result, target))), soft_wrap=True)
    write_json(result)
