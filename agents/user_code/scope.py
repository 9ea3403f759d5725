"""A scope holds one copy of a user's code: its own modules, import path and working folder.

Python has one of each for the whole process, so a scope's are put in place for each call into its
code. Two versions of a bot can then each have a `helper.py`, and two copies share no variable.
"""

import ast
import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from chinese_ten_env.core.errors import OWN_PACKAGES

from .inputs import Inputs, digest, file_digest, is_users, users_modules

# A thread waits for another thread's scope to end, but not forever: that one may wait for it.
_SECONDS_TO_WAIT = 2
# Code that imports only these can reach the outside only through files that Python opens.
_SELF_CONTAINED = {
    *OWN_PACKAGES,
    *("__future__", "abc", "bisect", "collections", "copy", "csv", "dataclasses", "enum"),
    *("fractions", "functools", "heapq", "itertools", "json", "math", "numpy", "operator"),
    *("random", "re", "scipy", "statistics", "string", "typing"),
}
# Libraries open these from C, unseen by Python, so one that a source names counts as read.
_READ_FROM_C = (".safetensors", ".onnx", ".h5", ".keras", ".pt", ".pth", ".bin", ".parquet")
_NOT_INPUTS = (".pyc", ".nbi", ".nbc")

_scope_lock = threading.Condition()
_calls: list[tuple["Scope", int]] = []
"""The calls under way, each with its thread. The last one's scope is in place."""
_watchers = ContextVar[tuple[set["Scope"], ...]]("watchers", default=())
_is_digesting = ContextVar("is_digesting", default=False)


class Scope:
    """`sources` maps files to the contents to import, whatever is on disk by now."""

    def __init__(self, folder: str | None = None, sources: Mapping[str, bytes] = {}) -> None:
        _install_hooks()
        self.sources = dict(sources)
        self.modules: dict[str, ModuleType] = {}
        self._folder, self._paths = folder, [folder] if folder else []
        self._working_folder: str | None = None
        self._imports: set[str] = set()
        """The top-level names that its sources import."""
        self.private_names: set[str] = set()
        """Module names that it imports afresh, even if the program has already imported them."""
        self._read: dict[str, str] = {}
        self._written: set[str] = set()

    @contextmanager
    def active(self) -> Iterator[None]:
        call = self, threading.get_ident()

        def is_free() -> bool:
            return not _calls or _calls[-1][0] is self or any(call[1] == t for _, t in _calls)

        for watcher in _watchers.get():
            watcher.add(self)
        with _scope_lock:
            _scope_lock.wait_for(is_free, _SECONDS_TO_WAIT)
            _set_calls([*_calls, call])
        try:
            yield
        finally:
            with _scope_lock:
                last = max(index for index, each in enumerate(_calls) if each is call)
                _set_calls(_calls[:last] + _calls[last + 1 :])
                _scope_lock.notify_all()

    def inputs(self) -> Inputs:
        # A package that is installed as editable has its own finder, so `compiled` never sees it.
        sources = (getattr(module, "__file__", None) for module in self.modules.values())
        unseen = [file for file in sources if file and file not in self.sources]
        for file in unseen:
            self.note_read(file)
        files = {file: each for file, each in self._read.items() if file not in self._written}
        # A live object's scope has no folder and no known source, so its inputs are never complete.
        is_plain = bool(self._folder) and self._imports <= _SELF_CONTAINED | self.modules.keys()
        return Inputs(files, is_plain and not unseen and len(files) == len(self._read))

    def note_read(self, file: str) -> None:
        if file not in self._read and not _is_digesting.get():
            token = _is_digesting.set(True)
            try:
                self._read[file] = file_digest(file)
            finally:
                _is_digesting.reset(token)

    def compiled(self, file: str) -> CodeType:
        """Compile a source file for this scope, and note what it imports and names."""
        if file not in self.sources:
            self.sources[file] = Path(file).read_bytes()
        self._read[file] = digest([self.sources[file]])
        tree = ast.parse(self.sources[file], file)
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                self._imports.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                self._imports.add(node.module.partition(".")[0])
            elif isinstance(node, ast.Constant) and isinstance(text := node.value, str):
                self.private_names.add(text.partition(".")[0])  # As in import_module("helper").
                if text.lower().endswith(_READ_FROM_C) and text.isprintable():
                    for folder in (os.path.dirname(file), os.curdir):
                        self.note_read(os.path.abspath(os.path.join(folder, text)))
        self.private_names |= self._imports
        self._hide()
        return compile(tree, file, "exec", dont_inherit=True)

    def _enter(self) -> None:
        self._outside = list(sys.path), _working_folder()
        sys.path[:0] = self._paths
        if self._working_folder:
            with suppress(OSError):
                os.chdir(self._working_folder)
        self._shared, self._hidden = users_modules(), dict[str, ModuleType]()
        self._hide()
        sys.modules.update(self.modules)

    def _hide(self) -> None:
        """Remove from `sys.modules` the modules that this scope must import for itself."""
        for name in list(self._shared):
            if name in self.modules or name.partition(".")[0] in self.private_names:
                self._shared.remove(name)
                self._hidden[name] = sys.modules.pop(name)

    def _leave(self) -> None:
        path, folder = self._outside
        own = (users_modules() | self.modules.keys()) - self._shared
        self.modules = {name: sys.modules.pop(name) for name in own if name in sys.modules}
        sys.modules.update(self._hidden)
        added = [os.path.abspath(each) for each in sys.path if each not in path + self._paths]
        self._paths, sys.path[:] = added + self._paths, path
        if folder and (now := _working_folder()) != folder:
            self._working_folder = now
            os.chdir(folder)


def _set_calls(calls: list[tuple[Scope, int]]) -> None:
    old, new = (each[-1][0] if each else None for each in (_calls, calls))
    _calls[:] = calls
    if old is not new:
        if old:
            old._leave()
        if new:
            new._enter()


@contextmanager
def collecting_scopes() -> Iterator[set[Scope]]:
    """Collects the scopes whose code runs in this thread meanwhile."""
    scopes: set[Scope] = set()
    token = _watchers.set((*_watchers.get(), scopes))
    try:
        yield scopes
    finally:
        _watchers.reset(token)


def inputs_of(scopes: set[Scope]) -> Inputs:
    inputs = Inputs(home=_working_folder() or "")
    for scope in scopes:
        inputs.add(scope.inputs())
    return inputs


def _working_folder() -> str | None:
    try:
        return os.getcwd()
    except OSError:
        return None


@contextmanager
def keeping_working_folder() -> Iterator[None]:
    """Restore the working folder, which a user's callback or learner may change."""
    folder = _working_folder()
    try:
        yield
    finally:
        if folder and _working_folder() != folder:
            os.chdir(folder)


class _Loader(SourceFileLoader):
    """Imports a user's files from the scope in place. Cached bytecode could hide a quick edit."""

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if _calls else None
        if not (spec and type(spec.loader) is SourceFileLoader and is_users(str(spec.origin))):
            return None
        spec.loader = cls(name, str(spec.origin))
        return spec

    def get_code(self, fullname: str) -> CodeType | None:
        return _calls[-1][0].compiled(self.path) if _calls else super().get_code(fullname)


@cache
def _install_hooks() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if _calls and event in ("open", "os.listdir", "os.scandir", "sqlite3.connect"):
            with suppress(OSError, TypeError, ValueError):
                file = os.path.abspath(os.fsdecode(arguments[0]))
                caller = sys._getframe(1).f_globals.get("__name__", "")
                is_import = caller.startswith(("importlib", "_frozen_importlib", "zipimport"))
                is_input = not re.match("/(proc|sys|dev(?!/shm))/", file) and is_users(file)
                if is_input and not is_import and not file.endswith(_NOT_INPUTS):
                    for scope, _ in list(_calls):
                        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
                            scope._written.add(file)
                        else:
                            scope.note_read(file)

    is_users("")  # Its first call lists folders, which the hook must not hear.
    sys.addaudithook(note)
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Loader)
