"""Agent specs, such as `runs/mine@200`, parsed once into an `AgentSpec`."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from chinese_ten_env import Agent, InputError
from chinese_ten_env.core.errors import brief, check_version, naming, unknown
from chinese_ten_env.core.files import read_toml
from chinese_ten_env.core.rules import RulesLike, resolve_rules

from ..models.weights import HOTTEST, LAST_WEIGHTS, SHIPPED, Weights, shipped_weights
from ..user_code.copies import is_code_spec
from .base import SCRIPTS

SEARCHES = ("search", "expert")
NAMES = ("random", *SCRIPTS, "search", *SHIPPED, "expert")
POPULATION_VERSION = 1
MAX_MEMBERS = 1000

_SEARCH = re.compile(r"(?s)(.+?)(?:@([^@+/\\:]*))?(?:\+([A-Za-z]*))?\s*")
_CLASS_AND_WEIGHTS = re.compile(r"(?s)(.+?:\w+)=(.+)")
_POPULATION_EXAMPLE = 'Write agents = ["greedy", "runs/mine"], and weights = [3, 1] if they differ.'


@dataclass(frozen=True)
class AgentSpec:
    """One of `built_in`, `path`, `code` and `value` is set. `net.py:Name=runs/mine` sets two."""

    name: str
    """What tables and files call the agent."""
    built_in: str | None = None
    path: str | None = None
    """A run folder, a weights file or a population file."""
    code: str | None = None
    """`file.py:name` or `module:name`."""
    value: Any = None
    """A live function, class or agent."""
    temperature: float | None = None
    samples: int | None = None
    aim: str | None = None
    suffix: str = ""
    """The temperature, samples and aim as they were typed, such as "@200+par"."""

    @property
    def text(self) -> str | None:
        """The spec as a command line takes it, unless it is a Python object."""
        path = self.path
        if path and not self.code and _parse_name(path):  # As ./ppo, it is still a folder.
            path = os.path.join(os.curdir, path)
        source = "=".join(filter(None, (self.built_in, self.code, path)))
        return source + self.suffix if source else None

    @property
    def is_population(self) -> bool:
        return str(self.path).lower().endswith(".toml") and not os.path.isdir(str(self.path))

    @property
    def searches(self) -> bool:
        return self.built_in in SEARCHES or self.samples is not None

    @property
    def weights_file(self) -> Path | None:
        if self.path is None or self.is_population:
            return None
        return Path(self.path, LAST_WEIGHTS) if os.path.isdir(self.path) else Path(self.path)

    @cached_property
    def stored(self) -> Weights | None:
        """The weights in its file."""
        return Weights.load(self.path) if self.path and not self.is_population else None

    def weights(self, players: int) -> Weights | None:
        """The weights in its file, or those of the shipped network that it plays."""
        shipped = "ppo" if self.built_in == "expert" else self.built_in
        return shipped_weights(shipped, players) if shipped in SHIPPED else self.stored

    @cached_property
    def members(self) -> list[tuple[float, "AgentSpec"]]:
        """A population's (share, member) pairs. A population within it is flattened."""
        return _members(Path(str(self.path)), ()) if self.is_population else []

    def with_paths(self, change: Callable[[str], str]) -> "AgentSpec":
        file, _, name = (self.code or "").rpartition(":")
        code = f"{change(file)}:{name}" if file.lower().endswith(".py") else self.code
        return replace(self, path=self.path and change(self.path), code=code)


AgentLike = str | os.PathLike[str] | Agent | Callable[..., Any] | AgentSpec


def parse_spec(agent: AgentLike, folder: Path | None = None) -> AgentSpec:
    """Paths are looked for in `folder`, and then in the working folder. No file is opened."""
    if isinstance(agent, AgentSpec):
        return agent
    if not isinstance(agent, str | os.PathLike):
        return AgentSpec(name_of(agent), value=agent)

    def found(path: str) -> str | None:
        path = os.path.expanduser(path)
        places = [os.path.join(folder, path), path] if folder else [path]
        return next(filter(os.path.exists, places), None) if path else None

    text = os.fspath(agent)
    # If a file named `a@200` exists, the spec means that file.
    if path := found(text):
        is_named = isinstance(agent, str) and text.strip().lower() in NAMES
        spec = AgentSpec(text, text.strip().lower()) if is_named else AgentSpec(text, path=path)
    else:
        source, spec = _split(text)
        if name := _parse_name(source):
            spec = replace(spec, built_in=name)
        elif (parts := _CLASS_AND_WEIGHTS.fullmatch(source)) and not found(source):
            spec = replace(spec, code=parts[1], path=parts[2])
        elif is_code_spec(source) and not found(source):
            spec = replace(spec, code=source)
        elif found(source) or source.lower().endswith((".safetensors", ".onnx", ".toml", ".py")):
            spec = replace(spec, path=source)
        elif found(start := re.split(r"[@+](?=[^/\\]*$)", text)[0]) or _parse_name(start):
            raise InputError(f"{brief(text)}: a search is written as {start}@200+par.")
        elif "/" in source or os.sep in source:
            raise InputError(f"There is no run folder or weights file {source}. Check the path.")
        else:
            others = ["a run folder", "a weights file", "file.py:name"]
            raise unknown("agent", source, [*NAMES, *others])
        spec = spec.with_paths(lambda path: found(path) or path)
    _check(spec)
    return spec


def _parse_name(text: str) -> str | None:
    return name if (name := text.strip().lower()) in NAMES else None


def _split(text: str) -> tuple[str, AgentSpec]:
    """The name or path, and a spec with what follows it."""
    source, _, number = text.rpartition("~")
    temperature = None
    with suppress(ValueError):
        temperature = float(number) if source else None
    source = text if temperature is None else source
    parts = _SEARCH.fullmatch(source)
    start, samples, aim = parts.groups() if parts else (source, None, None)
    if not (_parse_name(start) or (samples or "").isdecimal()):  # In a path, only @N is a search.
        start, samples, aim = source, None, None
    if samples is not None and not (samples.isdecimal() and len(samples) < 20):
        raise InputError(f"{brief(text)}: after @ comes a number of samples, as in search@200.")
    count, suffix = None if samples is None else int(samples), text[len(start) :].strip().lower()
    return start, AgentSpec(text, temperature=temperature, samples=count, aim=aim, suffix=suffix)


def _check(spec: AgentSpec) -> None:
    name = brief(spec.name)
    is_network = spec.built_in in SHIPPED or spec.weights_file is not None
    if str(spec.path).lower().endswith(".py") and not os.path.isdir(str(spec.path)):
        raise InputError(f"Name the function or class in the file too: {spec.path}:NAME")
    if spec.temperature is not None:
        if not 0 <= spec.temperature <= HOTTEST:
            raise InputError(f"{name}: a temperature is from 0 to {HOTTEST}, as in ppo~0.5.")
        if not is_network or spec.searches or spec.aim is not None:
            raise InputError(f"{name}: only a network takes a temperature, as in ppo~1.")
    can_search = spec.built_in in SEARCHES or (is_network and spec.samples is not None)
    if (spec.samples is not None or spec.aim is not None) and not can_search:
        raise InputError(
            f"{name}: only search, expert and a network with @ take samples or an aim, "
            "as in search@200, expert@200+par or runs/mine@200."
        )


def is_built_in(text: str) -> bool:
    with suppress(InputError):
        return parse_spec(text).built_in is not None
    return False


def name_of(agent: AgentLike) -> str:
    if isinstance(agent, str | os.PathLike):
        return os.fspath(agent)
    return str(getattr(agent, "name", getattr(agent, "__name__", type(agent).__name__)))


def anchored(agent: Any, folder: Path) -> Any:
    """A spec with absolute paths. Anything else is left as it is, to be refused later."""
    with suppress(InputError):
        if (
            isinstance(agent, str | os.PathLike)
            and not (spec := parse_spec(agent, folder)).built_in
        ):
            return spec.with_paths(lambda p: os.path.realpath(p) if os.path.exists(p) else p).text
    return os.path.realpath(agent) if isinstance(agent, os.PathLike) else agent


def game_of(
    agents: Iterable[AgentLike], players: int | None, rules: RulesLike | None, match: object = 1
) -> tuple[int, RulesLike]:
    """The players and rules. Each defaults to what the agents were trained for, or the usual."""
    specs = list(map(parse_spec, agents))
    weights = first_weights(specs) if players is None or rules is None else None
    live_models = (getattr(spec.value, "trained_rules", None) for spec in specs)
    if trained := weights.rules if weights else next(filter(None, live_models), None):
        players = trained.players if players is None else players
        differing = set(trained.differences(resolve_rules("standard", trained.players)))
        if match == 1 and not (weights and weights.standing):
            differing.discard("loser_leads")  # Who leads the next deal matters only in a match.
        if rules is None and differing and players == trained.players:
            rules = trained
    return 2 if players is None else players, "standard" if rules is None else rules


def first_weights(agents: Iterable[AgentLike]) -> Weights | None:
    """The first weights file among the agents that says which game it is for."""
    for spec in map(parse_spec, agents):
        weights = spec.stored or first_weights(member for _, member in spec.members)
        if weights and not weights.any_game:
            return weights
    return None


class _PopulationFile(msgspec.Struct):
    agents: Annotated[list[str], msgspec.Meta(min_length=1, max_length=MAX_MEMBERS)]
    weights: list[Annotated[float, msgspec.Meta(ge=0, le=1e9)]] | None = None
    version: Literal[1] = 1


def _members(path: Path, within: tuple[Path, ...]) -> list[tuple[float, AgentSpec]]:
    if path.resolve() in within:
        raise InputError(f"{path} is a member of itself. Take it out of its agents.")
    file, members = _read_population(path), []
    weights = [1.0] * len(file.agents) if file.weights is None else file.weights
    if len(weights) != len(file.agents) or not sum(weights):
        raise InputError(f"{path}: give a weight for each of its agents, and not 0 for all.")
    for weight, text in (pair for pair in zip(weights, file.agents, strict=True) if pair[0]):
        with naming(path):
            spec = parse_spec(anchored(text.strip(), path.parent))
        inner = [(1.0, spec)]
        if spec.is_population:
            inner = _members(Path(str(spec.path)), (*within, path.resolve()))
        members += [(weight / sum(weights) * part, member) for part, member in inner]
        if len(members) > MAX_MEMBERS:
            raise InputError(f"{path} has more than {MAX_MEMBERS:,} members. List fewer.")
    return members


def _read_population(path: Path) -> _PopulationFile:
    settings = read_toml(path)
    with naming(path):
        check_version("population", settings.get("version", 1), POPULATION_VERSION)
    for key in settings.keys() - set(_PopulationFile.__struct_fields__):
        raise InputError(f"{path} is not a population: it sets {brief(key)}. {_POPULATION_EXAMPLE}")
    try:
        return msgspec.convert(settings, _PopulationFile)
    except msgspec.ValidationError as error:
        fault = str(error).replace("`", "").replace(" - at $.", " in ")
        raise InputError(f"{path}: {fault}. {_POPULATION_EXAMPLE}") from None
