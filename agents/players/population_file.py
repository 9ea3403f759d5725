"""A population as a TOML file: agent specs, and how often each is drawn."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from chinese_ten_env.core.errors import InputError, brief
from chinese_ten_env.core.files import read_toml

from .spelling import anchored

POPULATION_VERSION = 1
MAX_MEMBERS = 1000
_EXAMPLE = 'Write agents = ["greedy", "runs/mine"], and weights = [3, 1] if they differ.'


class _File(msgspec.Struct):
    agents: Annotated[list[str], msgspec.Meta(min_length=1, max_length=MAX_MEMBERS)]
    weights: list[Annotated[float, msgspec.Meta(ge=0, le=1e9)]] | None = None
    version: Literal[1] = 1


def is_population_file(spec: object) -> bool:
    if not isinstance(spec, str | os.PathLike):
        return False
    return os.fspath(spec).lower().endswith(".toml") and not os.path.isdir(spec)


def read_population(path: Any) -> list[tuple[float, str]]:
    """Each member's weight and spec. A file within the file gives its members in its place."""
    return _members(Path(path), ())


def _members(path: Path, within: tuple[Path, ...]) -> list[tuple[float, str]]:
    if path.resolve() in within:
        raise InputError(f"{path} is a member of itself. Take it out of its agents.")
    file, members = _read(path), []
    weights = [1.0] * len(file.agents) if file.weights is None else file.weights
    if len(weights) != len(file.agents) or not sum(weights):
        raise InputError(f"{path}: give a weight for each of its agents, and not 0 for all.")
    for weight, spec in zip(weights, file.agents, strict=True):
        spec, share = anchored(spec.strip(), path.parent), weight / sum(weights)
        if share and is_population_file(spec):
            inner = _members(Path(spec), (*within, path.resolve()))
            members += [(share * part, member) for part, member in inner]
        elif share:
            members.append((share, spec))
        if len(members) > MAX_MEMBERS:
            raise InputError(f"{path} has more than {MAX_MEMBERS:,} members. List fewer.")
    return members


def _read(path: Path) -> _File:
    settings = read_toml(path)
    if isinstance(settings.get("version"), int) and settings["version"] > POPULATION_VERSION:
        raise InputError(
            f"{path} has version {brief(settings['version'])}, and this release reads version "
            f"{POPULATION_VERSION}. Upgrade chinese-ten."
        )
    for key in settings.keys() - set(_File.__struct_fields__):
        raise InputError(f"{path} is not a population: it sets {brief(key)}. {_EXAMPLE}")
    try:
        return msgspec.convert(settings, _File)
    except msgspec.ValidationError as error:
        fault = str(error).replace("`", "").replace(" - at $.", " in ")
        raise InputError(f"{path}: {fault}. {_EXAMPLE}") from None
