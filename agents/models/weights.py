"""The weights file: safetensors, with one JSON header that says what game they are for."""

import dataclasses
import functools
import json
import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import whole_number
from chinese_ten_env.core.files import write_atomically
from chinese_ten_env.core.rules import MAX_PLAYERS, CompleteRules
from chinese_ten_env.engine.layout import OBSERVATION_VERSION
from chinese_ten_env.engine.state import Array

from .covered_rules import beyond_cover
from .features import other_rules

WEIGHTS_VERSION = 3
HOTTEST = 1000
MAX_BYTES = 2 << 30
LAST_WEIGHTS = "last.safetensors"
SHIPPED = ("ppo", "ppo-v1")

# One key, because safetensors writes several in no fixed order, and equal runs give equal files.
_HEADER_KEY = "chinese_ten"
_OTHER_RULES = (
    "Use the agent search, which plays any rules, or train a network for them: "
    "chinese-ten train --rules RULES"
)


class Architecture(msgspec.Struct, frozen=True):
    kind: str
    """"ranks", "mlp", "table", or a user's class as file.py:Name or module:Name."""
    width: int
    depth: int
    critic: str = "observation"
    activation: str = "relu"


class _Header(msgspec.Struct, omit_defaults=True):
    observation_version: int
    rules: dict[str, Any]
    network: Architecture
    auto_capture: bool
    steps: int
    # From version 2 on:
    temperature: Annotated[float, msgspec.Meta(ge=0, le=HOTTEST)] = 0.0
    shares: tuple[Annotated[float, msgspec.Meta(gt=0, le=1)], ...] = ()
    standing: bool = False
    # From version 3 on:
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
    """Whether a rank network is shown the standing of the match."""
    history: bool = False
    """Whether a rank network is shown the features of kernels/history.py."""
    all_rules: bool = False
    """Whether it was trained on a mix of rules, and so plays all that the mix covers."""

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

    def save(self, path: str | os.PathLike[str]) -> None:
        """As the first version that can hold them: earlier releases then read all they can play."""
        second, third = (
            (self.temperature, self.shares, self.standing),
            (self.history, self.all_rules),
        )
        version = 3 if any(third) or self.network.critic == "cards" else 2 if any(second) else 1
        first = OBSERVATION_VERSION, self.rules.to_dict(), self.network, self.auto_capture
        header = msgspec.to_builtins(_Header(*first, self.steps, *second, *third))
        if not self.temperature:
            header.pop("temperature", None)  # `omit_defaults` misses a computed 0.0.
        write_tensors(path, "weights", version, header, self.tensors)

    @classmethod
    def load(cls, source: str | os.PathLike[str]) -> "Weights":
        """From a weights file, or a run folder's last weights."""
        path = Path(source)
        if path.is_dir():
            path /= LAST_WEIGHTS
            if not path.exists():
                raise InputError(f"{source} has no {LAST_WEIGHTS}. Give a folder that train wrote.")
        fields, tensors = read_tensors(path, "weights", WEIGHTS_VERSION)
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
        later = header.temperature, header.shares, header.standing, header.history, header.all_rules
        return cls(tensors, header.network, rules, header.auto_capture, header.steps, *later)

    def require_players(self, name: str, players: int | None) -> None:
        if players != self.rules.players:
            raise InputError(
                f"{name} was trained for {self.rules.players} players, not {players}. "
                f"Set players to {self.rules.players}, or train a network for {players}."
            )

    def require_rules(self, name: str, rules: CompleteRules) -> None:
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


def shipped_name(spec: object) -> str | None:
    """The shipped network that a spec names. A user's folder "ppo-v1" comes first."""
    name = spec.strip().lower() if isinstance(spec, str) else None
    is_users = name != "ppo" and isinstance(spec, str) and os.path.exists(spec)
    return name if name in SHIPPED and not is_users else None


@functools.cache
def shipped_weights(name: str, players: int) -> Weights:
    return Weights.load(Path(__file__).with_name(f"{name}-{players}.safetensors"))


def find_weights(source: str | os.PathLike[str], players: int | None) -> Weights:
    """A shipped network, or that of a run folder or a file. Of a mixture, its likeliest member."""
    if name := shipped_name(source):
        return shipped_weights(name, whole_number("players", players or 2, 2, MAX_PLAYERS))
    weights = Weights.load(source)
    if players is not None:
        weights.require_players(os.fspath(source), players)
    return weights.likeliest_member()


def write_tensors(
    path: str | os.PathLike[str],
    kind: str,
    version: int,
    header: Mapping[str, Any],
    tensors: Mapping[str, Array],
) -> None:
    text = json.dumps({"format": kind, "version": version, **header})
    contiguous = {name: np.array(tensor, order="C") for name, tensor in tensors.items()}
    write_atomically(path, safetensors.numpy.save(contiguous, {_HEADER_KEY: text}))


def read_tensors(path: Path, kind: str, version: int) -> tuple[dict[str, Any], dict[str, Array]]:
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is over the limit of 2 GB. Is it the right file?")
    if path.suffix.lower() in (".zip", ".pt", ".pth", ".pkl"):
        raise InputError(
            f"{path} may hold a pickle, so it is not opened. If it is your own sb3-contrib model, "
            "load it and save it with chinese_ten_agents.sb3.export_model."
        )
    sys.audit("open", path, "rb", os.O_RDONLY)  # safetensors opens it unseen by audit hooks.
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {}).get(_HEADER_KEY, "null"))
            if not isinstance(header, dict) or header.get("format") != kind:
                raise InputError(f"{path} is not a {kind} file of Chinese Ten. Check the path.")
            if header.get("version") not in range(1, version + 1):
                raise InputError(
                    f"{path} has version {header.get('version')}, and this release reads "
                    f"up to version {version}. Upgrade chinese-ten."
                )
            return header, {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, json.JSONDecodeError, TypeError):
        raise InputError(
            f"{path} is cut short, or is not a safetensors file. Copy it again."
        ) from None
