"""What a user's file or module has to itself: its modules, import path and working folder.

Python has one of each for the whole process. So they are put in place for each call into that code,
and taken away after it. Two versions of a bot can then each have their own `helper.py`.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from .places import is_users
from .weights_named import weights_named_in

# The call that is waited for may itself be waiting for this thread.
_SECONDS_TO_WAIT = 2
_CACHES = (".pyc", ".nbi", ".nbc")

_turn = threading.Condition()
_calls: list[tuple["Scope", int]] = []
"""The calls under way, each with its thread. The last one's scope is in place."""
_by_folder: dict[str, dict[str, "Scope"]] = {}


def scope_of(folder: str, source: str) -> "Scope":
    """That of a file or module. It is a new one if a file that it read has changed."""
    neighbours = _by_folder.setdefault(folder, {})  # They may be sharing public modules.
    if any(scope.is_stale() for scope in neighbours.values()):
        while neighbours:
            neighbours.popitem()[1].withdraw()
    if source not in neighbours:
        _listen_for_files()
        neighbours[source] = Scope(folder)
    return neighbours[source]


class Scope:
    def __init__(self, folder: str) -> None:
        self.files: dict[str, ModuleType] = {}
        """The modules made from files that specs name."""
        self.is_public = folder in map(os.path.realpath, sys.path)
        """The program could import these modules itself, so they stay between calls."""
        self.is_loading = False
        self._paths = [folder]
        self._working_folder: str | None = None
        self._modules: dict[str, ModuleType] = {}
        self._own_names = _importable_in(folder)
        self._names = dict(self._own_names)
        """With those in folders that the code has added to the path."""
        self._stamps: dict[str, object] = {}
        self._loaded: set[str] = set()
        self._written: set[str] = set()

    @contextmanager
    def active(self) -> Iterator[None]:
        call = self, threading.get_ident()

        def is_free() -> bool:
            return not _calls or _calls[-1][0] is self or any(call[1] == t for _, t in _calls)

        with _turn:
            _turn.wait_for(is_free, _SECONDS_TO_WAIT)
            _set_calls([*_calls, call])
        try:
            yield
        finally:
            with _turn:
                last = max(index for index, each in enumerate(_calls) if each is call)
                _set_calls(_calls[:last] + _calls[last + 1 :])
                _turn.notify_all()

    @contextmanager
    def loading(self) -> Iterator[None]:
        """As `active`, for an import or a constructor. What it reads is part of the agent."""
        before, self.is_loading = self.is_loading, True
        try:
            with self.active():
                yield
        finally:
            self.is_loading = before

    @property
    def data_files(self) -> set[str]:
        return {file for file in self._loaded - self._written if not file.endswith(".py")}

    def is_stale(self) -> bool:
        read = (pair for pair in list(self._stamps.items()) if pair[0] not in self._written)
        return any(_stamp(file) != stamp for file, stamp in read)

    def withdraw(self) -> None:
        for name, module in (self.files | self._modules).items():
            if sys.modules.get(name) is module:
                del sys.modules[name]
        self.is_public = False

    def note_file(self, file: str, writes: bool) -> None:
        if writes:
            self._written.add(file)
        elif os.path.isfile(file):
            self._stamps.setdefault(file, _stamp(file))
            if self.is_loading:
                self._loaded.add(file)

    def note_source(self, file: str) -> None:
        for each in (file, *map(str, weights_named_in(Path(file)))):
            self.note_file(each, writes=False)

    def _enter(self) -> None:
        self._outside = list(sys.path), _working_folder(), sys.dont_write_bytecode
        sys.path[:0] = self._paths
        sys.dont_write_bytecode = True  # It would hide an edit made within the same second.
        if self._working_folder:
            with suppress(OSError):
                os.chdir(self._working_folder)
        hidden = {name for name in self._names if self._shadows(name, sys.modules.get(name))}
        if hidden:
            hidden = {name for name in list(sys.modules) if name.partition(".")[0] in hidden}
        hidden.update(n for n, own in self._modules.items() if sys.modules.get(n, own) is not own)
        self._hidden = {name: sys.modules.pop(name) for name in hidden}
        sys.modules.update(self._modules)
        self._last_module = next(reversed(sys.modules))

    def _leave(self) -> None:
        path, folder, sys.dont_write_bytecode = self._outside
        for added in (entry for entry in sys.path if entry not in path + self._paths):
            if is_users(os.path.join(full := os.path.realpath(added), "")):
                self._paths = list(dict.fromkeys([full, *self._paths]))
                self._names |= _importable_in(full)
        if next(reversed(sys.modules)) != self._last_module:
            self._adopt_new_modules()
        for name in self._modules:
            top = name.partition(".")[0]
            if not (self.is_public and top in self._own_names) or top in self._hidden:
                sys.modules.pop(name, None)
        sys.modules.update(self._hidden)
        sys.path[:] = path
        if folder and (now := _working_folder()) != folder:
            self._working_folder = now
            os.chdir(folder)

    def _adopt_new_modules(self) -> None:
        names = list(sys.modules)
        new = names[names.index(self._last_module) + 1 :] if self._last_module in names else names
        for name in sorted(set(new) - self.files.keys()):  # A package comes before its parts.
            module, top = sys.modules[name], name.partition(".")[0]
            if top in self._modules or (top == name and self._holds(module)):
                self._modules[name] = module
                self.note_source(getattr(module, "__file__", None) or "")

    def _holds(self, module: ModuleType) -> bool:
        places = [os.path.realpath(os.path.dirname(place)) for place in _places_of(module)]
        return any(place in self._paths for place in places)

    def _shadows(self, name: str, module: ModuleType | None) -> bool:
        """Whether `module` is other code of a user's that has taken the name of one here."""
        if module is None or module is self._modules.get(name) or not _places_of(module):
            return False
        # A plain folder counts as a package only if nothing else has its name.
        can_win = self._names[name] or not getattr(module, "__file__", None)
        return can_win and not (getattr(module, "__file__", None) and self._holds(module))


def _set_calls(calls: list[tuple[Scope, int]]) -> None:
    old, new = (each[-1][0] if each else None for each in (_calls, calls))
    _calls[:] = calls
    if old is not new:
        if old:
            old._leave()
        if new:
            new._enter()


def _places_of(module: ModuleType) -> list[str]:
    """A package's folders or a module's file, if they are a user's."""
    attributes = getattr(module, "__dict__", {})
    places = attributes.get("__path__") or [attributes.get("__file__")]
    return [place for place in places if place and is_users(os.path.join(place, ""))]


def _importable_in(folder: str) -> dict[str, bool]:
    """Each name, with whether it is more than a plain folder."""
    names = {}
    with suppress(OSError):
        for entry in os.scandir(folder):
            name = entry.name.removesuffix(".py")
            if name.isidentifier() and not name.startswith("__"):
                if name != entry.name or os.path.isfile(os.path.join(entry, "__init__.py")):
                    names[name] = True
                elif entry.is_dir():
                    names.setdefault(name, False)
    return names


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None


@contextmanager
def keeping_working_folder() -> Iterator[None]:
    """For a user's live objects, which have no scope."""
    folder = _working_folder()
    try:
        yield
    finally:
        if folder and _working_folder() != folder:
            os.chdir(folder)


@cache
def _listen_for_files() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (calls := _calls[-1:]) and not isinstance(arguments[0], int):
            with suppress(OSError, TypeError, ValueError):
                file = os.path.abspath(os.fsdecode(arguments[0]))
                if (
                    is_users(file)
                    and not file.endswith(_CACHES)
                    and not file.startswith(("/proc/", "/sys/"))
                ):
                    calls[0][0].note_file(file, bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)))

    sys.addaudithook(note)
