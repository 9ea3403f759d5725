"""What users' code has read, by content, so that a stored result can be known to be stale."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import msgspec

_MOST_BYTES_READ = 1 << 28


class Inputs(msgspec.Struct):
    files: dict[str, str] = {}
    """The `file_digest` of each file and folder as it was first read, by absolute path."""
    complete: bool = True
    """False if the code can depend on more, such as the environment or a file that C reads."""
    home: str = ""
    """If this folder moves, the files are looked for at the same paths relative to it."""

    def add(self, other: "Inputs") -> None:
        self.complete &= other.complete
        for file, content in other.files.items():
            if self.files.setdefault(file, content) != content:
                self.files[file] = "changed while in use"

    def with_home(self, folder: Path) -> "Inputs":
        return Inputs(self.files, self.complete, str(folder.resolve()))

    def relocated_to(self, folder: Path) -> "Inputs":
        """These inputs after `home` has moved to `folder`. A file that has not moved stays."""

        def moved(file: str) -> str:
            with suppress(ValueError):  # On another drive.
                beside = os.path.normpath(folder.resolve() / os.path.relpath(file, self.home))
                return beside if os.path.exists(beside) else file
            return file

        return Inputs({moved(file): each for file, each in self.files.items()}, self.complete)

    def changed(self) -> list[str]:
        return [file for file, content in self.files.items() if file_digest(file) != content]


def digest(parts: Iterable[bytes]) -> str:
    whole = hashlib.blake2b(digest_size=12)
    for part in parts:
        whole.update(hashlib.blake2b(part).digest())
    return whole.hexdigest()


def digest_of(*parts: object) -> str:
    return digest(ascii(part).encode() for part in parts)


def file_digest(path: str | os.PathLike[str]) -> str:
    """A digest of a file's content, or of the names in a folder."""
    try:
        if os.path.isdir(path):
            return digest(map(os.fsencode, sorted(set(os.listdir(path)) - {"__pycache__"})))
        status = os.stat(path)
        if not os.path.isfile(path) or status.st_size > _MOST_BYTES_READ:
            return f"{status.st_size} bytes, written at {status.st_mtime_ns}"
        if status.st_size > 1 << 20:
            return _large_digest(os.path.abspath(path), status.st_mtime_ns, status.st_ctime_ns)
        return digest([Path(path).read_bytes()])
    except OSError:
        return "missing"


@lru_cache(maxsize=1024)
def _large_digest(path: str, *times_of_change: int) -> str:
    return digest([Path(path).read_bytes()])
