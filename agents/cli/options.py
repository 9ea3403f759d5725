"""What several commands share: their options, their JSON, and showing their progress."""

import json
import os
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from ..text import printable
from ..ui.console import console, progress_bar

_MAX_JSON_BYTES = 1 << 24
_TELLING_KEYS = {
    "advise": ("best", "cards"),
    "analyse": ("by_turn", "by_kind"),
    "evaluate": ("rules", "seed", "results"),
    "exploit": ("method", "gain"),
    "record": ("path", "earlier_games"),
    "solve": ("exploitability", "convergence"),
    "sweep": ("configs", "runs"),
    "tournament": ("ladder", "pairs"),
}

AGENT_HELP = (
    "random, greedy, counter, search, the networks ppo and ppo-v1, expert, a run folder, "
    "a weights or ONNX file, a population as league.toml, file.py:name or module:name. "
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
AutoCapture = Annotated[
    bool, typer.Option("--auto-capture", help="Always take the match worth most: no picks.")
]
RemoveLuck = Annotated[
    bool,
    typer.Option(
        "--remove-luck",
        help="Take the luck of the flips out of the margins: the same interval from far fewer "
        "deals. It pays for search and for agents written in Python.",
    ),
]
Record = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Add every game to this record file.")
]
TimeLimit = Annotated[
    float | None,
    typer.Option(metavar="SECONDS", help="Stop if an agent of yours takes longer for a move."),
]
Only = Annotated[
    str | None,
    typer.Option(
        metavar="N[-M]", help="Just play these deals, and show the traceback if an agent fails."
    ),
]
AllCores = Annotated[
    int | None, typer.Option(metavar="N", help="Local processes. [default: one for each core]")
]
Ray = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, given as HOST:PORT.")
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

    if other and os.path.realpath(path) == os.path.realpath(other):
        raise InputError(f"--json needs a file of its own, such as results.json, not {path}.")
    require_replaceable(path, f"results of {command}", is_earlier_result)
    path.parent.mkdir(parents=True, exist_ok=True)
    return write


def worker_count(workers: int | None, ray: str | None) -> int:
    from chinese_ten_env import InputError
    from chinese_ten_env.core.machine import usable_cores

    from ..evaluation.workers import MAX_WORKERS

    if workers is not None and ray is not None:
        raise InputError("--ray uses all the cluster's CPUs. Leave out --workers.")
    return min(usable_cores(), MAX_WORKERS) if workers is None else workers


@contextmanager
def playing(only: str | None = None, out: Path | None = None) -> Iterator[Callable[..., None]]:
    """A progress bar, as a function of the share done and any line of news.

    With `only`, a failing agent's traceback is shown. With `out`, Ctrl-C says how to go on.
    """
    from ..evaluation.jobs import AgentError

    errors = console(stderr=True)
    try:
        with progress_bar(prints_news=True) as show:
            yield show
    except AgentError as error:
        if only is not None and error.__cause__:
            errors.out(printable("".join(traceback.format_exception(error.__cause__))))
        raise
    except KeyboardInterrupt:
        if out:
            errors.print(printable(f"Stopped. The same command goes on from what is in {out}."))
        raise
    if only is not None:
        console().print("No agent failed.")
