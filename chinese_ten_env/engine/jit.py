"""The decorators that compile and cache every kernel."""

import hashlib
import inspect
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from .compiler import Kernel

Function = TypeVar("Function", bound=Callable[..., Any])

_ENGINE_FOLDER = Path(__file__).parent
# An option that is left out would be taken from whichever caller is compiled first.
_OPTIONS = {
    "nopython": True,
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": False,
    "forceinline": False,
}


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
    return cast(Function, Kernel(function, _OPTIONS | options))


def kernel(function: Function) -> Function:
    """Compile a function that makes no arrays, and so needs no reference counting."""
    return _compile(function, _nrt=False)


def atomic_kernel(function: Function) -> Function:
    """As `kernel`, holding the GIL: no other thread sees one game half moved."""
    return _compile(function, _nrt=False, nogil=False)


def inline_kernel(function: Function) -> Function:
    """As `kernel`, for a small function on a hot path."""
    return _compile(function, _nrt=False, forceinline=True)


def noalias_kernel(function: Function) -> Function:
    """As `inline_kernel`, for arguments that share no memory. Fields then stay in registers."""
    function.noalias = True  # type: ignore[attr-defined]
    return inline_kernel(function)


def float_kernel(function: Function) -> Function:
    """As `kernel`, letting the compiler reorder sums so that it can vectorise them."""
    return _compile(function, _nrt=False, fastmath=True)


def allocating_kernel(function: Function) -> Function:
    """Compile a function that makes arrays."""
    return _compile(function, _nrt=True)
