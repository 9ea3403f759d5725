"""Users' files, packed for machines that share no disk with this one."""

import functools
import os
import secrets
import sys
import tempfile
from pathlib import Path
from typing import Any

from chinese_ten_env import InputError

from .fingerprints import weights_files
from .sources import is_installed, sources_of

MAX_BYTES = 500 * 10**6


class Luggage:
    """Files keep their places relative to the working folder, so relative paths still hold."""

    def __init__(self) -> None:
        self._home = Path.cwd().resolve()
        self._label = secrets.token_hex(8)
        self._files: dict[Path, bytes] = {}
        self._import_roots: list[Path] = []

    def add_file(self, path: str | os.PathLike[str]) -> str:
        """Pack a file, and return the path by which a worker finds it."""
        file = Path(os.path.abspath(path))
        if file not in self._files:
            if file.stat().st_size + sum(map(len, self._files.values())) > MAX_BYTES:
                raise InputError(
                    f"With {path}, the files to send exceed {MAX_BYTES // 10**6} MB. "
                    "Put it on every node, and open it by an absolute path."
                )
            self._files[file] = file.read_bytes()
        return self._relative(file)

    def add_agent(self, spec: Any) -> Any:
        """Pack what a spec needs, and return the spec by which a worker finds it."""
        sources = sources_of(spec)
        if sources and not is_installed(sources.root):
            for file in sorted(sources.code | sources.data):
                self.add_file(file)
            self._import_roots.append(sources.root)
        if not isinstance(spec, str | os.PathLike):
            return spec
        where, _, name = os.fspath(spec).rpartition(":")
        if sources:
            is_file = where.lower().endswith(".py")
            return f"{self.add_file(Path(where).resolve())}:{name}" if is_file else spec
        weights = [self.add_file(file) for file in weights_files(os.fspath(spec))]
        return self._relative(Path(os.path.abspath(spec))) if weights else spec

    def unpack(self) -> None:
        """Make this process see the files. It writes them only the first time."""
        top = Path(_private_folder().name, self._label)

        def here(path: Path) -> Path:
            return top / path.relative_to(path.anchor)

        if not top.exists():
            here(self._home).mkdir(parents=True)
            for file, content in self._files.items():
                here(file).parent.mkdir(parents=True, exist_ok=True)
                here(file).write_bytes(content)
            sys.path[:0] = [str(here(root)) for root in self._import_roots]
        os.chdir(here(self._home))

    def _relative(self, path: Path) -> str:
        # With "./", a folder called greedy is still a folder.
        return os.path.join(os.curdir, os.path.relpath(path, self._home))


@functools.cache
def _private_folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="chinese-ten-")
