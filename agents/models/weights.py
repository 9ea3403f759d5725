"""The weights file: safetensors, with one JSON header that says what game they are for."""

import dataclasses
import functools
import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import naming, whole_number
from chinese_ten_env.core.rules import MAX_PLAYERS, CompleteRules, resolve_rules
from chinese_ten_env.engine.layout import OBSERVATION_VERSION
from chinese_ten_env.engine.state import Array

from ..storage import (
    HEADER_KEY,
    PICKLE_SUFFIXES,
    parsed_header,
    read_tensors,
    require_replaceable,
    write_tensors,
)
from ..user_code.inputs import digest
from .covered_rules import beyond_cover
from .features import OBSERVATIONS, other_rules
from .graph import Graph, read_onnx

WEIGHTS_VERSION = 4
HOTTEST = 1000
LAST_WEIGHTS = "last.safetensors"
SHIPPED = ("ppo", "ppo-v1")
ONNX_KIND, TABLE_KIND = "onnx", "table"

_GRAPH_TENSOR = "graph.onnx"
_OTHER_RULES = (
    "Use the agent search, which plays any rules, or train a network for them: "
    "chinese-ten train --rules RULES"
)


class Architecture(msgspec.Struct, frozen=True):
    kind: str
    """"ranks", "mlp", "table", "onnx", or the name of a user's class, which is never imported."""
    width: int
    depth: int
    critic: str = "observation"
    activation: str = "relu"

    @property
    def is_users_class(self) -> bool:
        return ":" in self.kind


class _Header(msgspec.Struct):
    observation_version: int
    rules: dict[str, Any]
    network: Architecture
    auto_capture: bool
    steps: int
    temperature: Annotated[float, msgspec.Meta(ge=0, le=HOTTEST)] = 0.0
    shares: tuple[Annotated[float, msgspec.Meta(gt=0, le=1)], ...] = ()
    standing: bool = False
    history: bool = False
    all_rules: bool = False


@dataclass(frozen=True)
class Weights:
    tensors: Mapping[str, Array]
    network: Architecture
    rules: CompleteRules
    auto_capture: bool
    """Whether picks were made for it in training."""
    steps: int
    temperature: float = 0.0
    """At which its card is drawn. At 0 it plays the highest logit."""
    shares: tuple[float, ...] = ()
    """Of a mixture's members, whose tensors are stacked along a first axis."""
    standing: bool = False
    """Whether its `rank_features` include the standing of the match."""
    history: bool = False
    """Whether its `rank_features` include those of kernels/history.py."""
    all_rules: bool = False
    """Whether it was trained on a mix of rules, and so plays all that the mix covers."""
    graph: bytes | None = None
    """An ONNX model, whose external data are `tensors`."""
    any_game: bool = False
    """For a graph from another program, which does not say what it plays."""

    @property
    def needs_class(self) -> bool:
        """Whether they can play only in the user's class, since they hold no graph of it."""
        return self.network.is_users_class and self.graph is None

    @classmethod
    def mixture(cls, members: Sequence["Weights"], shares: Sequence[float]) -> "Weights":
        names = members[0].tensors
        tensors = {name: np.stack([each.tensors[name] for each in members]) for name in names}
        return dataclasses.replace(members[0], tensors=tensors, shares=tuple(map(float, shares)))

    def member(self, index: int) -> "Weights":
        tensors = {name: np.asarray(stack[index]) for name, stack in self.tensors.items()}
        return dataclasses.replace(self, tensors=tensors, shares=())

    def likeliest_member(self) -> "Weights":
        return self.member(int(np.argmax(self.shares))) if self.shares else self

    def header(self) -> dict[str, Any]:
        shared = {name: getattr(self, name) for name in _Header.__struct_fields__[2:]}
        return dict(
            msgspec.to_builtins(_Header(OBSERVATION_VERSION, self.rules.to_dict(), **shared))
        )

    def digest(self) -> str:
        tensors = (self.tensors[name].tobytes() for name in sorted(self.tensors))
        return digest([json.dumps(self.header()).encode(), self.graph or b"", *tensors])

    def save(self, path: str | os.PathLike[str]) -> None:
        graph = {_GRAPH_TENSOR: np.frombuffer(self.graph, np.uint8)} if self.graph else {}
        write_tensors(path, "weights", WEIGHTS_VERSION, self.header(), {**self.tensors, **graph})

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> "Weights":
        """From a weights file, an ONNX file, or a run folder's last weights. No code is run."""
        path = Path(source)
        if path.is_dir():
            path /= LAST_WEIGHTS
            if not path.exists():
                raise InputError(f"{source} has no {LAST_WEIGHTS}. Give a folder that train wrote.")
        graph: bytes | None
        if path.suffix.lower() == ".onnx":
            graph, tensors = read_onnx(path)
            with naming(path):
                opened = Graph(graph, tensors)
            if HEADER_KEY not in opened.metadata:
                network, rules = Architecture(ONNX_KIND, 0, 0), resolve_rules("standard", 2)
                auto_capture = OBSERVATIONS not in opened.reads  # Only they show a pick.
                return cls(tensors, network, rules, auto_capture, 0, graph=graph, any_game=True)
            fields = parsed_header(path, opened.metadata, "weights", WEIGHTS_VERSION)
        else:
            fields, tensors = read_tensors(path, "weights", WEIGHTS_VERSION)
            graph = tensors.pop(_GRAPH_TENSOR).tobytes() if _GRAPH_TENSOR in tensors else None
        try:
            header = msgspec.convert(fields, _Header)
            rules = CompleteRules.stored(header.rules)
        except (msgspec.ValidationError, InputError) as error:
            raise InputError(f"{path} has a damaged header: {error} Copy it again.") from None
        if header.observation_version != OBSERVATION_VERSION:
            raise InputError(
                f"{path} is for observation version {header.observation_version}, and this "
                f"release has version {OBSERVATION_VERSION}. Upgrade chinese-ten."
            )
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise InputError(f"{path} holds NaN or infinity. Use earlier weights.")
        if header.shares and any(t.shape[:1] != (len(header.shares),) for t in tensors.values()):
            raise InputError(f"{path} does not fit its own header. Copy it again.")
        shared = {name: getattr(header, name) for name in _Header.__struct_fields__[2:]}
        return cls(tensors, rules=rules, graph=graph, **shared)

    def require_players(self, name: str, players: int | None) -> None:
        if players != self.rules.players:
            raise InputError(
                f"{name} was trained for {self.rules.players} players, not {players}. "
                f"Set players to {self.rules.players}, or train a network for {players}."
            )

    def require_rules(self, name: str, rules: CompleteRules) -> None:
        if self.any_game:
            return
        self.require_players(name, rules.players)
        if self.all_rules:
            if beyond := beyond_cover(rules):
                raise InputError(
                    f"{name} was not trained for the rules {rules.name}, which have {beyond}. "
                    + _OTHER_RULES
                )
            return
        # Who leads the next deal changes nothing within one.
        if differing := [n for n in self.rules.differences(rules) if n != "loser_leads"]:
            raise InputError(
                f"{name} was trained for the rules {self.rules.name}, not {rules.name} "
                f"(they differ in {', '.join(differing)}). {_OTHER_RULES}"
            )

    def plays(self, rules: CompleteRules) -> bool:
        try:
            self.require_rules("", rules)
        except InputError:
            return False
        return True

    def require_observed_rules(
        self, name: str, observations: Array, signature: list[Array]
    ) -> None:
        """An environment's rules are set apart from the agent's, and may not be the same."""
        for foreign in other_rules(observations, signature):
            self.require_rules(name, foreign)


@functools.cache
def shipped_weights(name: str, players: int) -> Weights:
    return Weights.load(Path(__file__).with_name(f"{name}-{players}.safetensors"))


def find_weights(source: str | os.PathLike[str], players: int | None) -> Weights:
    """A shipped network, or that of a run folder or a file. Of a mixture, its likeliest member."""
    if isinstance(source, str) and (name := source.strip().lower()) in SHIPPED:
        return shipped_weights(name, whole_number("players", players or 2, 2, MAX_PLAYERS))
    weights = Weights.load(source)
    if players is not None and not weights.any_game:
        weights.require_players(os.fspath(source), players)
    return weights.likeliest_member()


def require_replaceable_weights(path: str | os.PathLike[str], kind: str) -> None:
    """Weights may replace only earlier weights of their kind of network, and never a run's."""
    if Path(path).suffix.lower() in PICKLE_SUFFIXES:
        raise InputError(f"{path} would be taken for a pickle. End its name in .safetensors.")

    def is_same_kind(file: Path) -> bool:
        run = file.parent.parent if file.parent.name == "snapshots" else file.parent
        if re.fullmatch(r"last|best|step-\d+", file.stem) and (run / "config.toml").exists():
            return False
        earlier = Weights.load(file)
        return earlier.network.kind == kind and not earlier.any_game

    require_replaceable(path, f"weights of the kind {kind} that no run needs", is_same_kind)
