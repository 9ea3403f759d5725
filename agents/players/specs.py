"""`make_agent`: from a spec to a player."""

import os
from collections.abc import Callable
from typing import Any

from chinese_ten_env import Agent, InputError, Rules
from chinese_ten_env.errors import unknown
from chinese_ten_env.rules import RulesLike, resolve_rules

from .network import NetworkPlayer
from .scripted import SCRIPTS, RandomPlayer, ScriptedPlayer
from .user import ImportedAgent, as_agent
from .user_code import is_code_spec
from .weights import Weights

AgentSpec = str | os.PathLike[str] | Agent | Callable[..., Any]

NAMES = ("random", *SCRIPTS)


def is_built_in(spec: str) -> bool:
    return spec.strip().lower().partition("@")[0] in NAMES


def name_of(spec: AgentSpec) -> str:
    """What tables and files call an agent."""
    if isinstance(spec, str | os.PathLike):
        return os.fspath(spec)
    return str(getattr(spec, "name", getattr(spec, "__name__", type(spec).__name__)))


def make_agent(
    spec: AgentSpec, players: int = 2, rules: RulesLike = "standard", seed: int | None = 0
) -> Agent:
    """A player by name, from a run folder or weights file, or from `file.py:name` / `module:name`.

    A function of a `View`, an agent class or an agent may be passed as it is.
    """
    complete = resolve_rules(rules, players)
    if not isinstance(spec, str | os.PathLike):
        return as_agent(spec, name_of(spec), complete, seed)
    text = os.fspath(spec)
    name = text.strip().lower()
    if name == "random":
        return RandomPlayer(name, seed)
    if name in SCRIPTS:
        return ScriptedPlayer(name, seed)
    if os.path.exists(text) or name.endswith(".safetensors"):
        if name.endswith(".py"):
            raise InputError(f"Name the function or class in the file too: {text}:NAME")
        return NetworkPlayer(text, _weights_for(text, text, complete), seed)
    if is_code_spec(text):
        return ImportedAgent(text, complete, seed)
    raise unknown("agent", text, [*NAMES, "a run folder", "a weights file", "file.py:name"])


def _weights_for(name: str, source: str | os.PathLike[str], rules: Rules) -> Weights:
    weights = Weights.load(source)
    weights.require_rules(name, rules)
    return weights
