"""Kernels release the GIL, so threads that share a batch must take turns."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

Method = TypeVar("Method", bound=Callable[..., Any])


class Turns:
    """A lock of which a copy or a pickle gets a new one."""

    def __init__(self) -> None:
        self.lock = threading.RLock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Turns, ()


def in_turn(method: Method) -> Method:
    """For a class with an attribute `_turns`."""

    @functools.wraps(method)
    def locked(self: Any, *arguments: Any, **keywords: Any) -> Any:
        with self._turns.lock:
            return method(self, *arguments, **keywords)

    return cast(Method, locked)
