"""`make_agent`: from a spec to a player."""

import os
from collections.abc import Callable
from typing import Any

from chinese_ten_env import Agent
from chinese_ten_env.errors import unknown
from chinese_ten_env.rules import RulesLike, resolve_rules

from .scripted import SCRIPTS, RandomPlayer, ScriptedPlayer
from .user import ImportedAgent, as_agent
from .user_code import is_code_spec

AgentSpec = str | os.PathLike[str] | Agent | Callable[..., Any]

NAMES = ("random", *SCRIPTS)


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
    if is_code_spec(text):
        return ImportedAgent(text, complete, seed)
    raise unknown("agent", text, [*NAMES, "a run folder", "a weights file", "file.py:name"])
