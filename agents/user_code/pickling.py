"""cloudpickle, taught to carry a learner's `Settings`: by itself it drops a Struct's fields."""

import io
from functools import partial
from typing import Any

import cloudpickle
import msgspec


class Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, msgspec.Meta):
            return partial(msgspec.Meta, **dict(value.__rich_repr__())), ()
        reduced = super().reducer_override(value)
        is_by_value = isinstance(value, type) and reduced is not NotImplemented
        return reduce_struct(value) if is_by_value and is_struct(value) else reduced


def dumps(value: Any) -> bytes:
    Pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def is_struct(kind: type) -> bool:
    return issubclass(kind, msgspec.Struct)


def reduce_struct(kind: Any) -> tuple[Any, ...]:
    fields = [(f.name, f.type, f.default, f.default_factory) for f in msgspec.structs.fields(kind)]
    members = {
        name: member
        for name, member in vars(kind).items()
        if name not in kind.__struct_fields__ and not name.startswith("__")
    }
    checks = {name: member for name, member in vars(kind).items() if name == "__post_init__"}
    options = {"module": kind.__module__, "frozen": kind.__struct_config__.frozen}
    options |= {"bases": kind.__bases__, "namespace": checks}
    return _new_struct, (kind.__name__, fields, options), members, None, None, _set_members


def _new_struct(name: str, fields: list[tuple[Any, ...]], options: dict[str, Any]) -> type:
    specs = [(n, kind, msgspec.field(default=d, default_factory=f)) for n, kind, d, f in fields]  # type: ignore[call-overload]
    # Fields were keyword-only if one without a default follows one that has it.
    has_default = [each[2:] != (msgspec.NODEFAULT,) * 2 for each in fields]
    return msgspec.defstruct(name, specs, kw_only=has_default != sorted(has_default), **options)


def _set_members(kind: type, members: dict[str, Any]) -> None:
    for name, member in members.items():
        setattr(kind, name, member)
