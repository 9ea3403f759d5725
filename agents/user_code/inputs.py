"""Which files are a user's, and which of them their code has read: a change makes results stale."""

import hashlib
import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import msgspec

import chinese_ten_env

_MOST_BYTES_READ = 1 << 28
_library_modules: set[str] = {"__main__"}
_users_modules: set[str] = set()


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


@cache
def _library_folders() -> tuple[str, ...]:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    folders += [entry for entry in sys.path if entry and any(Path(entry).glob("*.dist-info"))]
    folders += [*chinese_ten_env.__path__, str(Path(__file__).parent.parent)]
    forms = (form(folder) for folder in folders for form in (os.path.abspath, os.path.realpath))
    return tuple({os.path.join(form, "") for form in forms})


def is_users(path: str | os.PathLike[str]) -> bool:
    """Whether a file or folder is neither Python's, nor an installed library's, nor ours."""
    return not os.path.join(path, "").startswith(("<frozen", *_library_folders()))


def users_modules() -> set[str]:
    """The names in `sys.modules` of a user's Python files and packages, except `__main__`."""
    present = _users_modules & sys.modules.keys()
    if len(present) + len(_library_modules) != len(sys.modules):  # Something has been imported.
        _library_modules.intersection_update(sys.modules)
        for name in sys.modules.keys() - _library_modules - present:
            attributes = getattr(sys.modules.get(name), "__dict__", {})
            file = attributes.get("__file__")
            places = [file] if file else list(attributes.get("__path__") or ())
            if str(file or ".py").endswith(".py") and any(map(is_users, places)):
                _users_modules.add(name)
                present.add(name)
            else:
                _users_modules.discard(name)
                _library_modules.add(name)
    return present


def users_line(frames: Iterable[tuple[str, int | None]]) -> str | None:
    """The innermost (file, line) that is in a user's code. `frames` has the outermost first."""
    own = [(file, line) for file, line in frames if is_users(file)]
    return f"{Path(own[-1][0]).name}, line {own[-1][1]}" if own else None


def line_that_raised(error: BaseException) -> str | None:
    frames = traceback.walk_tb(error.__traceback__)
    return users_line((frame.f_code.co_filename, line) for frame, line in frames)
