"""Loading a user's function, class or object, and making copies that share no module variable.

Code in a file is imported again for each copy. A live object is pickled with its modules. `dumps`
pickles for another process, which has its own modules anyway.
"""

import dis
import functools
import importlib
import inspect
import io
import marshal
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import cloudpickle
import msgspec

from chinese_ten_env.core.errors import OWN_PACKAGES, InputError, describe_error, unknown

from .inputs import digest, file_digest, is_users, users_modules
from .scope import Scope

MAX_COPY_BYTES = 1 << 28
LOCAL = "<local>"
"""Stands for the module of an object that can't be imported."""
_CACHED_FUNCTION = type(functools.cache(abs))
_loaded: dict[tuple[str, str], "Code"] = {}


def is_code_spec(spec: str) -> bool:
    where, _, name = spec.rpartition(":")
    return bool(where) and name.isidentifier()


def parameters_of(function: Callable[..., Any]) -> set[str]:
    with suppress(ValueError):  # One that is written in C may have no signature.
        return set(inspect.signature(function).parameters)
    return set()


class Code(NamedTuple):
    """A user's `value`, to call within `scope.active()`. `original` makes further copies."""

    value: Any
    scope: Scope
    original: "Imported | Live"


@dataclass(frozen=True)
class Imported:
    """Code named as `file.py:name` or `module:name`."""

    folder: str
    """The file's own, or for a module the working folder."""
    where: str
    name: str
    sources: dict[str, bytes] = field(default_factory=dict, repr=False)
    """The files as first imported, so that an edit does not change a command that is running."""
    root: str | None = None
    """The folder in which its module was found."""
    can_be_copied = True

    @property
    def content(self) -> str:
        return digest([self.where.encode(), self.name.encode(), *self.sources.values()])

    def copy(self, shared: bool = False) -> Code:
        """With `shared`, a module that the program has imported is taken as it is."""
        scope = Scope(folder := os.path.abspath(self.folder), self.sources)
        if not shared:
            scope.private_names.add(self.where.partition(".")[0])
        try:
            with scope.active():
                importlib.invalidate_caches()
                if self.where.lower().endswith(".py"):
                    # No other module has this name, even if the file is called random.py.
                    module = ModuleType(f"_user_{self.where[:-3].replace('.', '_')}")
                    module.__file__ = os.path.join(folder, self.where)
                    code = scope.compiled(module.__file__)
                    sys.modules[module.__name__] = scope.modules[module.__name__] = module
                    exec(code, vars(module))
                else:
                    module = importlib.import_module(self.where)
        except (Exception, SystemExit) as error:
            raise InputError(f"Can't import {self.where}: {describe_error(error)}") from error
        if not hasattr(module, self.name):
            public = [n for n, value in vars(module).items() if callable(value) and n[0] != "_"]
            raise unknown(f"name in {self.where},", self.name, public)
        value = getattr(module, self.name)
        # Importing again gives no fresh copy of a module that is shared, or of installed code.
        if module.__name__ not in scope.modules or _is_installed_code(value):
            return Code(value, scope, Live(value))
        return Code(value, scope, replace(self, sources=dict(scope.sources), root=_root_of(module)))


def import_code(spec: str, shared: bool = True) -> Code:
    """What `spec` names, in a new scope. This runs the user's code. See `copy` for `shared`."""
    where, _, name = spec.rpartition(":")
    if not where.lower().endswith(".py"):
        return Imported(os.getcwd(), where, name).copy(shared)
    if not os.path.isfile(where):
        raise InputError(f"There is no file {where}. Check the path in {spec!r}.")
    file = Path(where).resolve()
    return Imported(str(file.parent), file.name, name).copy()


def load_code(spec: str, live: Mapping[str, Any] = {}) -> Code:
    """A network, a learner or a reward: the object that `live` has under this name, or an import.

    An import is cached until a file that it read changes.
    """
    where, _, name = spec.rpartition(":")
    if spec in live:
        return Live(live[spec]).copy()
    if where == LOCAL or (where == "__main__" and not hasattr(sys.modules[where], name)):
        raise InputError(
            f"{name} was an object of a Python program, and this program does not define it. "
            "Give it to train again, as the same setting."
        )
    key = spec, os.getcwd()
    # A notebook may have defined a live class anew.
    if (
        not (code := _loaded.get(key))
        or type(code.original) is Live
        or code.scope.inputs().changed()
    ):
        _loaded[key] = import_code(spec)
    return _loaded[key]


@dataclass(frozen=True)
class Live:
    """An object of the running program. Unless it is `frozen`, `copy` gives the object itself."""

    value: Any
    pickled: bytes = field(default=b"", repr=False)
    root: str | None = None
    """The folder in which its module was found, if that is a user's."""

    @property
    def can_be_copied(self) -> bool:
        return bool(self.pickled)

    @property
    def content(self) -> str | None:
        return digest([self.pickled]) if self.pickled else None

    def frozen(self) -> "Live":
        """A pickled snapshot of it, unless it holds something like a lock or a connection."""
        root = _root_of(_module_of(self.value))
        with suppress(Exception):
            frozen = Live(None, _ByValue.pickled(self.value), root)
            frozen.copy()
            return frozen
        return Live(self.value, root=root)

    def copy(self) -> Code:
        value, scope = self.value, Scope()
        if self.pickled:
            unpickler = pickle.Unpickler(io.BytesIO(self.pickled))
            value = unpickler.load()
            while module := unpickler.load():
                scope.modules[module.__name__] = module
        return Code(value, scope, self)


def source_digests(value: Any) -> list[str]:
    """Digests of a live class's module, and of the other loaded modules of its package."""
    package = getattr(_module_of(value), "__name__", "").partition(".")[0]
    modules = (each for name, each in sorted(sys.modules.items()) if name.split(".")[0] == package)
    return [file_digest(file) for each in modules if (file := getattr(each, "__file__", None))]


def _is_installed_code(value: Any) -> bool:
    file = getattr(module := _module_of(value), "__file__", None)
    if not (file and module and (inspect.isfunction(value) or inspect.isclass(value))):
        return False
    package = module.__name__.partition(".")[0]
    return not is_users(file) and package not in (*OWN_PACKAGES, *sys.stdlib_module_names)


def _root_of(module: ModuleType | None) -> str | None:
    file = getattr(module, "__file__", None)
    if not (module and file and os.path.isfile(file) and is_users(file)):
        return None
    return str(
        Path(file).resolve().parents[module.__name__.count(".") + ("__path__" in vars(module))]
    )


def _module_of(value: Any) -> ModuleType | None:
    while isinstance(value, functools.partial):
        value = value.func
    kind = value if inspect.isroutine(value) or inspect.isclass(value) else type(value)
    return sys.modules.get(getattr(kind, "__module__", ""))


class _Pickler(cloudpickle.Pickler):
    """Also carries a learner's `Settings`: cloudpickle by itself drops a Struct's fields."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, msgspec.Meta):
            return functools.partial(msgspec.Meta, **dict(value.__rich_repr__())), ()
        reduced = super().reducer_override(value)
        is_by_value = isinstance(value, type) and reduced is not NotImplemented
        return _reduce_struct(value) if is_by_value and _is_struct(value) else reduced


def dumps(value: Any) -> bytes:
    _Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


class _Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._call = function, arguments

    def __reduce__(self) -> Any:
        return self._call


class _LimitedBuffer(io.BytesIO):
    def write(self, data: Any) -> int:
        if self.tell() + memoryview(data).nbytes > MAX_COPY_BYTES:
            raise MemoryError
        return super().write(data)


class _ByValue(_Pickler):
    """cloudpickle, but a user's functions, classes and modules always load as new objects."""

    def __init__(self, file: io.BytesIO, value: Any) -> None:
        super().__init__(file)
        package = getattr(_module_of(value), "__name__", "builtins").partition(".")[0]
        self._copied = users_modules() | {"__main__"}
        # The value's own package is copied too, even if it is installed.
        if package not in (*OWN_PACKAGES, *sys.stdlib_module_names):
            self._copied |= {name for name in list(sys.modules) if name.split(".")[0] == package}
        self._empty_modules: dict[int, _Call] = {}
        self._imported: list[ModuleType] = []

    @classmethod
    def pickled(cls, value: Any) -> bytes:
        """The value, then each module that its functions import when called, then None."""
        pickler = cls(file := _LimitedBuffer(), value)
        pickler.dump(value)
        for module in pickler._imported:  # This grows as it is gone through.
            pickler.dump(module)
        pickler.dump(None)
        return file.getvalue()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # cloudpickle drops the file's name, which errors give.
            return marshal.loads, (marshal.dumps(value),)
        if isinstance(value, functools.cached_property):
            return functools.cached_property, (value.func,), {"attrname": value.attrname}
        if isinstance(value, ModuleType) and self._pickles_by_value(value):
            variables = _variables(vars(value))
            return (
                _same,
                (self._shared_empty_module(vars(value)),),
                variables,
                None,
                None,
                _set_variables,
            )
        if isinstance(value, _CACHED_FUNCTION) and value.__module__ in self._copied:
            return _cached, (value.__wrapped__, value.cache_parameters())
        if isinstance(value, FunctionType):
            if (
                value.__module__ in self._copied
                or value.__globals__.get("__name__") in self._copied
            ):
                return self._reduce_function(value)
        elif isinstance(value, type):
            is_local = super().reducer_override(value) is not NotImplemented
            is_pythons = value.__module__ in ("builtins", "types")
            if not is_pythons and (is_local or value.__module__ in self._copied):
                if _is_struct(value):
                    return _reduce_struct(value)
                make, arguments, *rest = cloudpickle.cloudpickle._dynamic_class_reduce(value)
                # Without its tracking id, it loads as a new class and not as the original.
                return make, (*arguments[:-2], None, arguments[-1]), *rest
        return super().reducer_override(value)

    def _pickles_by_value(self, module: ModuleType) -> bool:
        is_python = str(getattr(module, "__file__", None) or ".py").endswith(".py")
        return module.__name__ in self._copied - {"__main__"} and is_python

    def _shared_empty_module(self, variables: dict[str, Any]) -> _Call:
        """Functions that shared their globals share one new module after unpickling."""
        names: dict[str, Any] = {
            n: variables[n] for n in ("__name__", "__package__", "__file__") if n in variables
        }
        names |= {"__path__": list(variables["__path__"])} if "__path__" in variables else {}
        return self._empty_modules.setdefault(id(variables), _Call(_new_module, names))

    def _reduce_function(self, function: FunctionType) -> Any:
        make, (code, _, *rest), (attributes, slots), *end = self._dynamic_function_reduce(function)
        package = function.__globals__.get("__package__")
        for step in _instructions(code):
            if step.opname == "IMPORT_NAME":
                name = step.argval
                for each in (name.partition(".")[0], name, f"{package}.{name}".rstrip(".")):
                    module = sys.modules.get(each)
                    if module and self._pickles_by_value(module) and module not in self._imported:
                        self._imported.append(module)
            elif step.opname == "LOAD_GLOBAL" and step.argval in ("globals", "eval"):
                slots["__globals__"] = _variables(function.__globals__)
        variables = _Call(vars, self._shared_empty_module(function.__globals__))
        return make, (code, variables, *rest), (attributes, slots), *end


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _variables(variables: dict[str, Any]) -> dict[str, Any]:
    machinery = ("__builtins__", "__loader__", "__spec__", "__path__")
    return {name: value for name, value in variables.items() if name not in machinery}


def _new_module(names: dict[str, Any]) -> ModuleType:
    _set_variables(module := ModuleType(""), names)
    return module


def _set_variables(module: ModuleType, variables: dict[str, Any]) -> None:
    vars(module).update(variables)


def _same(value: Any) -> Any:
    return value


def _cached(function: Callable[..., Any], parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)


def _is_struct(kind: type) -> bool:
    return issubclass(kind, msgspec.Struct)


def _reduce_struct(kind: Any) -> tuple[Any, ...]:
    fields = [(f.name, f.type, f.default, f.default_factory) for f in msgspec.structs.fields(kind)]
    members = {
        name: member
        for name, member in vars(kind).items()
        if name not in kind.__struct_fields__
        and (isinstance(member, FunctionType) or not name.startswith("__"))
    }
    checks = {name: member for name, member in vars(kind).items() if name == "__post_init__"}
    options = {name: getattr(kind.__struct_config__, name) for name in ("frozen", "eq", "order")}
    options |= {"module": kind.__module__, "bases": kind.__bases__, "namespace": checks}
    return _new_struct, (kind.__name__, fields, options), members, None, None, _set_members


def _new_struct(name: str, fields: list[tuple[Any, ...]], options: dict[str, Any]) -> type:
    specs = [(n, kind, msgspec.field(default=d, default_factory=f)) for n, kind, d, f in fields]  # type: ignore[call-overload]
    # A required field after one with a default means that the Struct was kw_only.
    has_default = [each[2:] != (msgspec.NODEFAULT,) * 2 for each in fields]
    return msgspec.defstruct(name, specs, kw_only=has_default != sorted(has_default), **options)


def _set_members(kind: type, members: dict[str, Any]) -> None:
    for name, member in members.items():
        setattr(kind, name, member)
