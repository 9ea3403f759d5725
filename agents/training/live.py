"""Python objects in a config: agents, a network's class, a learner or a reward function.

A config is stored as text, so it holds a name for each. `Config.live` has the objects by name.
"""

import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.rules import CompleteRules

from ..evaluation.entrants import Entrant, load_entrant
from ..players.specs import name_of
from ..user_code.copies import LOCAL

AGENT_LISTS = ("opponents.agents", "evaluation.against")
CODE_SETTINGS = ("algorithm", "network.kind", "reward")


def places(settings: dict[str, Any], *keys: str) -> Iterator[tuple[str, dict[str, Any], str]]:
    """For each of these dotted keys that is set: the key, its table, and its name in that table."""
    for key in keys:
        section, _, name = key.rpartition(".")
        table = settings.get(section) if section else settings
        if isinstance(table, dict) and table.get(name) is not None:
            yield key, table, name


def name_objects(settings: dict[str, Any]) -> dict[str, Any]:
    """Replace each object in `settings` by a name, and return the objects by name."""
    live: dict[str, Any] = {}

    def named(value: Any, is_agent: bool) -> Any:
        if isinstance(value, str | os.PathLike) or not (hasattr(value, "act") or callable(value)):
            return value
        own, number = name_of(value).strip("<>"), 1
        name = f"<{own}>" if is_agent else _code_name(value)
        while live.setdefault(name, value) is not value:
            number += 1
            name = f"<{own} #{number}>" if is_agent else f"{_code_name(value)}_{number}"
        return name

    for key, table, name in places(settings, *AGENT_LISTS, *CODE_SETTINGS):
        if key in AGENT_LISTS:
            table[name] = [named(each, is_agent=True) for each in table[name]]
        else:
            table[name] = named(table[name], is_agent=False)
    return live


def live_settings(settings: dict[str, Any], live: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse: by dotted key, the settings that name an object, with the object itself."""
    found = {}
    for key, table, name in places(settings, *AGENT_LISTS, *CODE_SETTINGS):
        names = table[name] if key in AGENT_LISTS else [table[name]]
        if any(each in live for each in names):
            values = [live.get(each, each) for each in names]
            found[key] = values if key in AGENT_LISTS else values[0]
    return found


def entrant_of(spec: str, live: Mapping[str, Any], rules: CompleteRules) -> Entrant:
    if spec.startswith("<") and spec.endswith(">") and spec not in live:
        raise InputError(
            f"The agent {spec} was a Python object. Give it again from Python, as in "
            "train(resume=folder, opponents={'agents': [...]})."
        )
    return load_entrant(live.get(spec, spec), rules)


def _code_name(value: Any) -> str:
    """`module:name` if that imports it, so that the run can go on without being given it again."""
    name, module = (
        getattr(value, "__name__", type(value).__name__),
        getattr(value, "__module__", ""),
    )
    is_global = getattr(sys.modules.get(module), name, None) is value
    return f"{module if is_global else LOCAL}:{re.sub(r'[^A-Za-z0-9_]', '', name) or 'code'}"
