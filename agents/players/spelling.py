"""How an agent spec is spelled: names, paths, temperatures, samples and aims."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..models.weights import LAST_WEIGHTS, SHIPPED, shipped_name
from .scripted import SCRIPTS

NAMES = ("random", *SCRIPTS, "search", *SHIPPED, "expert")

_SEARCH = re.compile(r"(?s)(.+?)(?:@([^@+/\\:]*))?(?:\+([A-Za-z]*))?\s*")
_PATH_AND_REST = re.compile(r"(?is)(.*?)((?<=\.py):\w+|~[-+.\de]+|@\d+(?:\+[a-z]+)?)?")


def split_temperature(spec: str) -> tuple[str, float | None]:
    """`runs/mine~0.5` as its two parts. A file of that very name comes first."""
    source, _, number = spec.rpartition("~")
    if source and not os.path.exists(spec):
        with suppress(ValueError):
            return source, float(number)
    return spec, None


def split_search(spec: str) -> tuple[str, str | None, str | None]:
    """`expert@200+par` as its source, samples and aim. A file of that very name comes first."""
    parts = _SEARCH.fullmatch(spec)
    if not parts or os.path.exists(spec):
        return spec, None, None
    source, samples, aim = parts.groups()
    # In a path, only @ and a number mean a search.
    is_path = source.strip().lower() not in NAMES and not (samples or "").isdecimal()
    return (spec, None, None) if is_path else (source, samples, aim)


def source_of(spec: str) -> str:
    """The name or path in a spec."""
    return split_search(split_temperature(spec)[0])[0]


def is_built_in(spec: str) -> bool:
    name = source_of(spec)
    return bool(shipped_name(name)) or name.strip().lower() in set(NAMES) - set(SHIPPED)


def anchored(spec: Any, folder: Path) -> Any:
    """A spec with its path made absolute. That is looked for in `folder`, then the working one."""
    if isinstance(spec, os.PathLike):
        return str(Path(spec).resolve())
    if not isinstance(spec, str) or not spec or is_built_in(spec):
        return spec
    path, name = _PATH_AND_REST.fullmatch(spec).groups("")  # type: ignore[union-attr]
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
    path = Path(source_of(os.fspath(spec)))
    if path.name.lower().endswith((".py", ".toml")) and not os.path.isdir(path):
        return None
    file = path / LAST_WEIGHTS if os.path.isdir(path) else path
    return file if os.path.isfile(file) else None
