"""Finding users' own functions and classes by `file.py:name` or `module:name`."""

import hashlib
import importlib
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from chinese_ten_env import InputError
from chinese_ten_env.core.errors import describe_error, unknown

from .scope import Scope, scope_of


def is_code_spec(spec: str) -> bool:
    where, _, name = spec.rpartition(":")
    return bool(where) and name.isidentifier()


class Code(NamedTuple):
    """What a spec names. It is to be called within its scope."""

    thing: Any
    scope: Scope
    module: ModuleType


def load_code(spec: str) -> Code:
    """Import what `spec` names. This runs the user's code."""
    where, _, name = spec.rpartition(":")
    is_file = where.lower().endswith(".py")
    if is_file and not os.path.isfile(where):
        raise InputError(f"There is no file {where}. Check the path in {spec!r}.")
    # An installed command doesn't look in the working folder by itself.
    path = Path(where).resolve()
    scope = scope_of(
        str(path.parent if is_file else Path.cwd().resolve()), path.name if is_file else where
    )
    scope.is_public |= not is_file
    try:
        with scope.loading():
            importlib.invalidate_caches()
            module = _import_file(path, scope) if is_file else importlib.import_module(where)
    except (Exception, SystemExit) as error:
        raise InputError(f"Can't import {where}: {describe_error(error)}") from error
    if not hasattr(module, name):
        public = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
        raise unknown(f"name in {where},", name, public)
    return Code(getattr(module, name), scope, module)


def _import_file(path: Path, scope: Scope) -> ModuleType:
    source = path.read_bytes()
    # Named by path and content: two files of one name don't clash, and an edit is picked up.
    name = "_chinese_ten_user_" + hashlib.sha256(bytes(path) + source).hexdigest()[:16]
    if name not in scope.files:
        module = sys.modules[name] = scope.files[name] = ModuleType(name)
        module.__file__ = str(path)
        scope.note_source(str(path))
        try:
            exec(compile(source, str(path), "exec"), vars(module))
        except BaseException:
            del sys.modules[name], scope.files[name]
            raise
    return scope.files[name]
