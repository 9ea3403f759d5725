"""One file for each learner, named as configs name it. Its class is the file's `LEARNER`."""

import importlib
import pkgutil
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from chinese_ten_env.core.errors import InputError, unknown

from ...user_code.copies import is_code_spec, load_code

if TYPE_CHECKING:
    from ..learner import Learner

ALGORITHMS = tuple(module.name for module in pkgutil.iter_modules(__path__))
USER_SECTION = "learner"


def section_of(algorithm: str) -> str:
    """The section of a config that holds this learner's settings."""
    return USER_SECTION if is_code_spec(algorithm) else algorithm


def learner_scope(algorithm: str, live: Mapping[str, Any]) -> AbstractContextManager[None]:
    return load_code(algorithm, live).scope.active() if is_code_spec(algorithm) else nullcontext()


def learner_class(algorithm: str, live: Mapping[str, Any] = {}) -> type["Learner"]:
    if algorithm in ALGORITHMS:
        return importlib.import_module(f".{algorithm}", __name__).LEARNER
    if not is_code_spec(algorithm):
        raise unknown("algorithm", algorithm, [*ALGORITHMS, "file.py:Name"])
    learner = load_code(algorithm, live).value
    for member in ("Settings", "figures", "choose", "learn", "parts"):
        if not hasattr(learner, member):
            raise InputError(f"{algorithm} is not a learner: it has no {member}. Add it.")
    if "games" not in getattr(learner.Settings, "__struct_fields__", ()):
        raise InputError(f"Make the Settings of {algorithm} a msgspec.Struct with a field games.")
    return learner
