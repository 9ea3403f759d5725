"""How an agent spec is spelled: names, paths and temperatures."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..models.weights import LAST_WEIGHTS
from .scripted import SCRIPTS

NAMES = ("random", *SCRIPTS, "search", "ppo", "expert")


def split_temperature(spec: str) -> tuple[str, float | None]:
    """`runs/mine~0.5` as its two parts. A file of that very name comes first."""
    source, _, number = spec.rpartition("~")
    if source and not os.path.exists(spec):
        with suppress(ValueError):
            return source, float(number)
    return spec, None


def is_built_in(spec: str) -> bool:
    return split_temperature(spec)[0].strip().lower().partition("@")[0] in NAMES


def anchored(spec: Any, folder: Path) -> Any:
    """A spec with its path made absolute. That is looked for in `folder`, then the working one."""
    if isinstance(spec, os.PathLike):
        return str(Path(spec).resolve())
    if not isinstance(spec, str) or not spec or is_built_in(spec):
        return spec
    path, name = re.fullmatch(r"(?is)(.*?)((?<=\.py):\w+|~[-+.\de]+)?", spec).groups("")  # type: ignore[union-attr]
    for base in (folder, Path()):
        if os.path.exists(base / os.path.expanduser(spec)):
            path, name = spec, ""
        if os.path.exists(base / os.path.expanduser(path)):
            return f"{(base / os.path.expanduser(path)).resolve()}{name}"
    return spec


def weights_file(spec: Any) -> Path | None:
    """The weights that a spec names, if it is a run folder or a file."""
    if not isinstance(spec, str | os.PathLike) or (isinstance(spec, str) and is_built_in(spec)):
        return None
    if os.fspath(spec).lower().endswith((".py", ".toml")) and not os.path.isdir(spec):
        return None
    path = Path(split_temperature(os.fspath(spec))[0])
    file = path / LAST_WEIGHTS if os.path.isdir(path) else path
    return file if os.path.isfile(file) else None
