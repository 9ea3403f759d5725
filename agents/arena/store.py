"""Results on disk, keyed by the content of all their inputs.

A key covers the weights and the code that are known before playing. What users' code reads as it
runs is stored beside the result, as `Inputs`.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from secrets import token_hex
from typing import Any

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import brief
from chinese_ten_env.core.files import locked, read_text
from chinese_ten_env.core.rules import CompleteRules
from chinese_ten_env.core.seeding import DealPool

from ..evaluation.duplicate import duplicate_outcome
from ..evaluation.entrants import Entrant, load_entrant
from ..evaluation.pairings import Conditions
from ..evaluation.reports import write_json
from ..players.specs import AgentSpec, parse_spec
from ..storage import require_replaceable
from ..training.config import Config
from ..user_code.copies import Imported, Live, import_code, source_digests
from ..user_code.inputs import digest_of, file_digest

FOLDER_VERSION = 1
_MAX_SETTINGS_BYTES = 1 << 20
# How each report starts, even after an editor or a spreadsheet has saved it again.
_OUTPUTS = {
    "results.json": rb'(?s).*"(settings|ladder|configs)"',
    "results.csv": rb"\W*(agent|config)\b",
    "report.html": rb"(?i)\W*doctype html",
    "curves.png": rb"\WPNG",
}
_SAMPLE_DEALS = 4
_UNCHANGING_AGENTS = ("random", "greedy", "counter")


def agent_key(entrant: Entrant, out: str | os.PathLike[str]) -> str:
    """For results in the folder `out`."""
    if entrant.spec.built_in in _UNCHANGING_AGENTS:
        return str(entrant.spec.built_in)
    # The same code reads other files in another copy of a project, or from another folder.
    members = [member for _, member in entrant.members] or [entrant]
    folders = [each.original.folder for each in members if isinstance(each.original, Imported)]
    places = [_relative(folder, out) for folder in folders and [os.curdir, *folders]]
    return digest_of(_our_players(), entrant.content, *places)


def _relative(path: str, start: str | os.PathLike[str]) -> str:
    with suppress(ValueError):  # On another drive.
        return os.path.relpath(os.path.realpath(path), os.path.realpath(start))
    return os.path.realpath(path)


def training_key(config: Config) -> str:
    """For the files that a config names. It is empty if that names only our scripts."""
    named = (parse_spec(spec) for spec in config.specs if spec not in config.live)
    if not (specs := [spec for spec in named if spec.built_in not in _UNCHANGING_AGENTS]):
        return ""
    agents = (spec for spec in config.opponents.agents if spec not in config.live)
    opponents = (load_entrant(spec, config.rules) for spec in agents)
    plays = [_sample_of_play(each, config.rules) for each in opponents if not each.player]
    return digest_of(*(_spec_key(spec, config.players) for spec in specs), *plays)


def objects_key(config: Config) -> str:
    """For a config's Python objects. One that can't be copied is never recognised."""
    return "".join(Live(each).frozen().content or token_hex() for each in config.live.values())


def _spec_key(spec: AgentSpec, players: int) -> str:
    parts = [f"{share} {_spec_key(member, players)}" for share, member in spec.members]
    if spec.code:
        value, _, original = import_code(spec.code, shared=False)
        parts += [original.content] if isinstance(original, Imported) else source_digests(value)
    weights = spec.weights(players)
    return digest_of(spec.built_in, spec.suffix, weights and weights.digest(), *parts)


def _sample_of_play(agent: Entrant, rules: CompleteRules) -> list[Any] | None:
    """Its points on a few fixed deals, if those repeat. They show a change in an unseen input."""
    game = (
        load_entrant("greedy", rules),
        Conditions(rules, pool=DealPool.TUNING),
        range(_SAMPLE_DEALS),
    )
    first, again = (duplicate_outcome(agent, *game).scores["points"].tolist() for _ in range(2))
    return first if first == again else None


@cache
def _our_players() -> str:
    package = Path(__file__).parent.parent
    patterns = ("players/*.py", "models/*.py", "kernels/*.py", "models/*.safetensors")
    return digest_of(
        *(file_digest(file) for each in patterns for file in sorted(package.glob(each)))
    )


@contextmanager
def claimed_folder(
    out: str | os.PathLike[str], kind: str, settings: Mapping[str, Any]
) -> Iterator[Path]:
    """The folder of a tournament or a sweep: a new one, or one begun with the same settings."""
    folder = Path(out)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Choose a folder for the results.")
    with locked(folder, f"Another command is at work in {folder}. Choose another folder."):
        _check(folder / f"{kind}.json", kind, {"version": FOLDER_VERSION, **settings})
        for name, start in _OUTPUTS.items():
            require_replaceable(folder / name, f"report of a {kind}", partial(_starts_with, start))
        yield folder


def _starts_with(pattern: bytes, file: Path) -> bool:
    with open(file, "rb") as opened:
        return bool(re.match(pattern, opened.read(200)))


def _check(file: Path, kind: str, settings: Mapping[str, Any]) -> None:
    folder = file.parent
    if not file.exists():
        if taken := [name for name in _OUTPUTS if (folder / name).exists()]:
            raise InputError(
                f"{folder} holds a {taken[0]} that is no {kind}'s. Choose another folder."
            )
        write_json(file, settings)
        return
    text = read_text(file, _MAX_SETTINGS_BYTES)
    try:
        earlier = dict(json.loads(text))
    except (ValueError, TypeError, RecursionError):
        raise InputError(f"{file} is damaged. Choose another folder.") from None
    for name, value in settings.items():
        if earlier.get(name) != value:
            raise InputError(
                f"{folder} holds a {kind} with {name} {brief(earlier.get(name))}, not "
                f"{brief(value)}. Use the same settings to go on, or choose another folder."
            )
