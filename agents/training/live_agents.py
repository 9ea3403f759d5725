"""Agents that are Python objects. A config is stored as text, so it holds only their names."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from chinese_ten_env.core.errors import InputError
from chinese_ten_env.core.rules import CompleteRules

from ..evaluation.entrants import Entrant, enter
from ..players.specs import name_of
from .settings import without_numpy

_LISTS = ("opponents.agents", "evaluation.against")


class LiveAgents:
    def __init__(self) -> None:
        self._agents: dict[str, Any] = {}

    def taken_from(self, settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
        """`settings`, with `<name>` in the place of each object among its agents."""
        named = dict(settings)
        for key, value in settings.items():
            if f"{prefix}{key}" in _LISTS and value is not None:
                specs = without_numpy(value)
                specs = specs if isinstance(specs, list) else [specs]
                named[key] = [self._named(spec) for spec in specs]
            elif isinstance(value, Mapping):
                named[key] = self.taken_from(value, f"{prefix}{key}.")
        return named

    def _named(self, spec: Any) -> Any:
        if isinstance(spec, str | os.PathLike) or not (hasattr(spec, "act") or callable(spec)):
            return spec
        own = name_of(spec).strip("<>")
        name, copy = f"<{own}>", 1
        while self._agents.setdefault(name, spec) is not spec:
            copy += 1
            name = f"<{own} #{copy}>"
        return name

    def pickled(self, specs: Sequence[str]) -> bytes:
        """Those among `specs`, for another process."""
        import cloudpickle

        chosen = LiveAgents()
        chosen._agents = {name: agent for name, agent in self._agents.items() if name in specs}
        try:
            return cloudpickle.dumps(chosen)
        except Exception as error:
            raise InputError(
                f"An opponent can't be sent to another process: {error}. "
                "Give it as file.py:name, or use one process."
            ) from error

    def entrant(self, spec: str, rules: CompleteRules) -> Entrant:
        if spec.startswith("<") and spec.endswith(">") and spec not in self._agents:
            raise InputError(
                f"The agent {spec} was a Python object. Give it again from Python, as in "
                "train(resume=folder, opponents={'agents': [...]})."
            )
        return enter(self._agents.get(spec, spec), rules)
