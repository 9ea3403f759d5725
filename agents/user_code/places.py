"""Telling a user's files from those of libraries, and finding the user's line in a stack."""

import inspect
import os
import site
import sysconfig
import traceback
from collections.abc import Iterable
from functools import cache, partial
from pathlib import Path

import chinese_ten_env


@cache
def _library_folders() -> tuple[str, ...]:
    folders = [*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib")]
    return _prefixes(folders)


@cache
def _own_folders() -> tuple[str, ...]:
    return _prefixes([*chinese_ten_env.__path__, str(Path(__file__).parent.parent)])


def _prefixes(folders: Iterable[str]) -> tuple[str, ...]:
    forms = (form(folder) for folder in folders for form in (os.path.abspath, os.path.realpath))
    return tuple({os.path.join(form, "") for form in forms})


def is_installed(path: str | os.PathLike[str]) -> bool:
    return os.path.join(path, "").startswith(_library_folders())


def is_users(file: str) -> bool:
    return not file.startswith(("<frozen", *_library_folders(), *_own_folders()))


def users_line(frames: Iterable[tuple[str, int | None]]) -> str | None:
    """The innermost of a user's, among files and lines with the outermost first."""
    own = [(file, line) for file, line in frames if is_users(file)]
    return f"{Path(own[-1][0]).name}, line {own[-1][1]}" if own else None


def line_that_raised(error: BaseException) -> str | None:
    frames = traceback.walk_tb(error.__traceback__)
    return users_line((frame.f_code.co_filename, line) for frame, line in frames)


def module_name_of(agent: object) -> str:
    """Where a live function, class or instance is defined."""
    while isinstance(agent, partial):
        agent = agent.func
    return (agent if inspect.isroutine(agent) or inspect.isclass(agent) else type(agent)).__module__
