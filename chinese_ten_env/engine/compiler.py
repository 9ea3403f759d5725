"""Numba, told to optimise once.

Left alone, it optimises every function and makes machine code of it, and does both again in each
caller. Here a kernel that another kernel calls is only translated. That halves a first compile.
This file leans on Numba's internals, which is why pyproject.toml caps its version.
"""

import gc
import inspect
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from numba import types
from numba.core import compiler, config
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import CPUDispatcher
from numba.extending import intrinsic

LOGGER = logging.getLogger("chinese_ten.compiler")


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
        """The passes over the whole module do this again."""

    def _optimize_final_module(self) -> None:
        """Without Numba's earlier round, which is for reference counts."""
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


class _Compiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _OptimisedWhole(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        self.state.flags.noalias = getattr(function, "noalias", False)
        _say_once()
        with _compiling():
            return super().compile_extra(function)


@cache
def _say_once() -> None:
    LOGGER.warning("Compiling for this machine, which takes some seconds. Later runs skip this.")


@contextmanager
def _compiling() -> Iterator[None]:
    """Pause the garbage collector, and NUMBA_DISABLE_JIT: kernels can't run as plain Python."""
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
        """By name, as a function is: a worker imports it, and so finds its cache."""
        return self.py_func.__name__

    @property
    def _numba_type_(self) -> Any:
        """What the kernel is to a kernel that names it."""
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
    """Each type of integer would get a translation of its own, though sums are in 64 bits."""
    kind = types.unliteral(kind)
    return types.int64 if kind in types.signed_domain else kind
