"""Finding users' own functions and classes by `file.py:name` or `module:name`."""

import hashlib
import importlib
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import describe_error, unknown


def is_code_spec(spec: str) -> bool:
    where, _, name = spec.rpartition(":")
    return bool(where) and name.isidentifier()


def load_object(spec: str) -> Any:
    """Import what `spec` names. This runs the user's code."""
    where, _, name = spec.rpartition(":")
    is_file = where.lower().endswith(".py")
    if is_file and not os.path.isfile(where):
        raise InputError(f"There is no file {where}. Check the path in {spec!r}.")
    try:
        module = _import_file(Path(where).resolve()) if is_file else _import_module(where)
    except (Exception, SystemExit) as error:
        raise InputError(f"Can't import {where}: {describe_error(error)}") from error
    if not hasattr(module, name):
        public = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
        raise unknown(f"name in {where},", name, public)
    return getattr(module, name)


@contextmanager
def _searching(folder: str) -> Iterator[None]:
    sys.path.insert(0, folder)
    try:
        yield
    finally:
        sys.path.remove(folder)


def _import_module(name: str) -> ModuleType:
    with _searching(os.getcwd()):  # An installed command doesn't look there by itself.
        return importlib.import_module(name)


def _import_file(path: Path) -> ModuleType:
    source = path.read_bytes()
    # Named by path and content: two files of one name don't clash, and an edit is picked up.
    name = "_chinese_ten_user_" + hashlib.sha256(bytes(path) + source).hexdigest()[:16]
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            with _searching(str(path.parent)):
                exec(compile(source, str(path), "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
