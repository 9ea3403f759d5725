"""The decorators that compile and cache every kernel."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_ENGINE_FOLDER = Path(__file__).parent


@cache
def _fingerprint(folder: Path) -> str:
    digest = hashlib.blake2b(digest_size=4)
    for source in sorted({*_ENGINE_FOLDER.glob("*.py"), *folder.glob("*.py")}):
        digest.update(source.read_bytes())
    return digest.hexdigest()


def _compile(function: Function, **options: Any) -> Function:
    # Numba checks only the kernel's own file, so a cached caller would keep a changed callee's
    # old code. Its cache files are named after __qualname__: put the sources' hash there.
    # A kernel may therefore use only what is in its own folder and in the engine's.
    function.__qualname__ += "_" + _fingerprint(Path(inspect.getfile(function)).parent)
    settings: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(Function, numba.njit(cache=True, **settings, **options)(function))
    except RuntimeError:  # No folder is writable: compile in each process.
        return cast(Function, numba.njit(**settings, **options)(function))


def kernel(function: Function) -> Function:
    """Compile a function that makes no arrays, and so needs no reference counting."""
    return _compile(function, _nrt=False)


def inline_kernel(function: Function) -> Function:
    """As `kernel`, for a small function on a hot path."""
    return _compile(function, _nrt=False, forceinline=True)


def float_kernel(function: Function) -> Function:
    """As `kernel`, letting the compiler reorder sums so that it can vectorise them."""
    return _compile(function, _nrt=False, fastmath=True)


def allocating_kernel(function: Function) -> Function:
    """Compile a function that makes arrays."""
    return _compile(function, _nrt=True)
