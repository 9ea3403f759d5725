"""The decorators that compile and cache every kernel.

By default Numba optimises each function and makes machine code for it, and does both again in each
caller. Here a kernel that another kernel calls is only translated to LLVM code, and the outermost
kernel is optimised as a whole. That halves the first compile. It needs Numba's internals, which is
why pyproject.toml caps Numba's version.
"""

import gc
import hashlib
import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import types
from numba.core import compiler, config
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic

LOGGER = logging.getLogger("chinese_ten.compiler")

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


class _Unoptimised(JITCodeLibrary):
    """LLVM code that is only ever linked into other code."""

    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _OptimisedWhole(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """Skipped: the passes over the whole module repeat this work."""

    def _optimize_final_module(self) -> None:
        """One round of passes. Numba runs an earlier one too, to prune reference counts."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Compiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _OptimisedWhole(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        self.state.flags.noalias = getattr(function, "noalias", False)
        _announce_once()
        with _compiling():
            return super().compile_extra(function)


@cache
def _announce_once() -> None:
    LOGGER.warning("Compiling for this machine, which takes some seconds. Later runs skip this.")


@contextmanager
def _compiling() -> Iterator[None]:
    """Pause the garbage collector, for speed, and NUMBA_DISABLE_JIT: kernels aren't Python."""
    settings: Any = config
    collects, disabled = gc.isenabled(), settings.DISABLE_JIT
    gc.disable()
    settings.DISABLE_JIT = False
    try:
        yield
    finally:
        settings.DISABLE_JIT = disabled
        if collects:
            gc.enable()


class _ForgivingCache(FunctionCache):
    """A file that is damaged, or can't be written, costs only the time to compile again."""

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return super().load_overload(*arguments)
        except Exception:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *arguments: Any) -> None:
        with suppress(Exception):
            super().save_overload(*arguments)


class Kernel(CPUDispatcher):
    """A compiled function, which both Python and other kernels may call."""

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, targetoptions=options, pipeline_class=_Compiler)
        self._translations: dict[tuple[Any, ...], Any] = {}
        self._as_callee: Any = None
        with suppress(RuntimeError):  # No folder is writable: compile in each process.
            self._cache = _ForgivingCache(function)

    def __reduce__(self) -> Any:
        """Pickle by name, like a function. A worker then imports the kernel and finds its cache."""
        return self.py_func.__name__

    @property
    def _numba_type_(self) -> Any:
        """Its type inside another kernel: an intrinsic that links in the unoptimised code."""
        if self._as_callee is None:

            def call(_: Any, *arguments: Any) -> Any:
                return self._call_with(tuple(map(_widened, arguments)))

            context = inspect.Parameter("_", inspect.Parameter.POSITIONAL_ONLY)
            own = inspect.signature(self.py_func).parameters.values()
            call.__signature__ = inspect.Signature([context, *own])  # type: ignore[attr-defined]
            call.__name__ = self.py_func.__name__
            self._as_callee = intrinsic(call)
            self.typingctx.refresh()
        return self.typingctx.resolve_value_type(self._as_callee)

    def _call_with(self, arguments: tuple[Any, ...]) -> tuple[Any, Any]:
        if arguments not in self._translations:
            self._translations[arguments] = self._translated(arguments)
        callee = self._translations[arguments]

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            context.add_linking_libs([callee.library])
            return context.call_internal(builder, callee.fndesc, signature, values)

        return callee.signature, emit

    def _translated(self, arguments: tuple[Any, ...]) -> Any:
        flags: Any = compiler.Flags()
        self.targetdescr.options.parse_as_flags(flags, self.targetoptions)
        flags.no_compile = flags.no_cpython_wrapper = True
        flags.noalias = getattr(self.py_func, "noalias", False)
        contexts: tuple[Any, Any] = self.typingctx, self.targetctx
        library = _Unoptimised(contexts[1].codegen(), self.py_func.__qualname__)
        pipeline = compiler.Compiler(*contexts, library, arguments, None, flags, {})
        return pipeline.compile_extra(self.py_func)


def _widened(kind: Any) -> Any:
    """Pass every signed integer as an int64, so that a callee is translated once for them all."""
    kind = types.unliteral(kind)
    return types.int64 if kind in types.signed_domain else kind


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
    """As `kernel`, but it holds the GIL, so that no other thread sees a half-made move."""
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
