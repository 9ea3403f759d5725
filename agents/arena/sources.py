"""The code and data behind a user's agent, so that a change to it can be noticed."""

import ast
import functools
import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

from chinese_ten_env.core.errors import OWN_PACKAGES

from ..user_code import is_code_spec, load_code
from ..user_code.places import is_installed, module_name_of
from ..user_code.weights_named import weights_named_in


@dataclass
class Sources:
    root: Path
    """The folder from which the code is imported."""
    code: set[Path] = field(default_factory=set)
    """The first file, and whatever it imports from under `root`, directly or not."""
    data: set[Path] = field(default_factory=set)
    """The files that it read as it was loaded, and the weights files that its text names."""
    package: str | None = None
    """For installed code, the one package to follow: all other libraries lie under `root` too."""

    def follow(self, file: Path) -> None:
        if file in self.code:
            return
        self.code.add(file)
        self.data |= weights_named_in(file)
        try:
            tree = ast.parse(file.read_bytes())
        except (SyntaxError, ValueError):  # Only an import that really runs need be sound.
            return
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    self.follow_module(self.root, alias.name)
            elif isinstance(node, ast.ImportFrom):
                base = file.parents[node.level - 1] if node.level else self.root
                for alias in node.names:
                    self.follow_module(base, f"{node.module or ''}.{alias.name}".lstrip("."))

    def follow_module(self, base: Path, name: str) -> None:
        """Follow a dotted name and the packages above it."""
        top = name.partition(".")[0]
        if base == self.root and (top in OWN_PACKAGES or self.package not in (None, top)):
            return
        for part in name.split("."):
            base /= part
            for file in (base / "__init__.py", base.with_name(f"{part}.py")):
                if file.is_file():
                    self.follow(file)


def sources_of(spec: Any) -> Sources | None:
    """The sources of `file.py:name`, `module:name` or an object; None if it has no files."""
    while isinstance(spec, functools.partial):
        spec = spec.func
    loaded: ModuleType | None
    if isinstance(spec, str | os.PathLike):
        if os.path.exists(spec) or not is_code_spec(text := os.fspath(spec)):
            return None
        _, scope, loaded = load_code(text)
        module, data = text.rpartition(":")[0], set(map(Path, scope.data_files))
        if module.lower().endswith(".py"):
            sources = Sources(Path(module).resolve().parent, data=data)
            sources.follow(Path(module).resolve())
            return sources
    else:
        module = module_name_of(spec)
        loaded, data = sys.modules.get(module), set()
    location = getattr(loaded, "__file__", None)
    if not location or not os.path.isfile(location) or module.startswith(OWN_PACKAGES):
        return None
    file = Path(location).resolve()
    sources = Sources(file.parents[module.count(".") + (file.name == "__init__.py")], data=data)
    sources.package = module.partition(".")[0] if is_installed(file) else None
    sources.follow(file)
    sources.follow_module(sources.root, module)
    return sources
