"""Telling a user's files from those of libraries, and finding the user's line in a stack."""

import os
import site
import sys
import sysconfig
import traceback
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import chinese_ten_env

_library_modules: set[str] = {"__main__"}
_users_modules: set[str] = set()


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
