"""Options that several commands share."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

_MAX_JSON_BYTES = 1 << 24
_TELLING_KEYS = {
    "advise": ("best", "cards"),
    "evaluate": ("rules", "seed", "results"),
    "exploit": ("method", "gain"),
    "record": ("path", "earlier_games"),
    "solve": ("exploitability", "convergence"),
}

AGENT_HELP = (
    "random, greedy, counter, search, ppo, ppo-v1, expert, a run folder, a weights or ONNX file, "
    "a population as league.toml, file.py:name or module:name. "
    "ppo~1 draws a network's card at that temperature."
)

Players = Annotated[
    int | None, typer.Option(metavar="N", help="2, 3 or 4. [default: as in the weights, or 2]")
]
RulesName = Annotated[
    str | None,
    typer.Option(
        metavar="R",
        help="standard, taiwan, taiwan-280, red-frog, main-merah, mini, short, or a TOML file. "
        "[default: as in the weights, or standard]",
    ),
]
Match = Annotated[int, typer.Option(metavar="N", help="Play matches of N deals.")]
WinBy = Annotated[str, typer.Option(metavar="points|deals", help="What wins a match.")]
Seed = Annotated[int, typer.Option(metavar="S", help="The same seed gives the same results.")]
JsonFile = Annotated[
    Path | None, typer.Option("--json", metavar="FILE", help="Write the results here too.")
]


def json_output(
    path: Path | None, command: str, other: Path | None = None
) -> Callable[[Mapping[str, Any]], None]:
    """Check --json before the work, and return what writes it. `other` is another of its files."""
    from chinese_ten_env import InputError

    from ..evaluation.reports import write_json
    from ..storage import require_replaceable

    if path is None:
        return lambda _: None

    def is_earlier_result(file: Path) -> bool:
        found = json.loads(file.read_bytes()) if file.stat().st_size < _MAX_JSON_BYTES else None
        return isinstance(found, dict) and found.keys() >= {"version", *_TELLING_KEYS[command]}

    def write(results: Mapping[str, Any]) -> None:
        require_replaceable(path, f"results of {command}", is_earlier_result)
        write_json(path, results)

    if other and path.resolve() == other.resolve():
        raise InputError(f"--json needs a file of its own, such as results.json, not {path}.")
    require_replaceable(path, f"results of {command}", is_earlier_result)
    path.parent.mkdir(parents=True, exist_ok=True)
    return write
