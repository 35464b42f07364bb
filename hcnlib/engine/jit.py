"""Compilation with Numba, and a cache that cannot go stale.

Every use of Numba's private options is here. pyproject.toml gives the versions that are tested.
"""

import functools
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import filelock
import numba
import platformdirs
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from hcnlib.engine.versions import code_digest

F = TypeVar("F", bound=Callable[..., Any])
NOT_IN_KERNELS = (
    *("commands", "inputs", "suite", "comparison", "results", "service", "stats", "sweeps"),
    *("claims", "convergence", "coupling", "drawings", "layouts", "maps", "notebook", "plots"),
)
"""No kernel uses anything of these, so editing one keeps the cache. A test checks that."""

# Numba misses a change to a callee or a constant in another file, so the files name the folder.
_config: Any = numba.config
_CACHE = Path(_config.CACHE_DIR or platformdirs.user_cache_dir("hcnlib")) / (
    code_digest(NOT_IN_KERNELS) + ("-checked" if _config.BOUNDSCHECK else "")
)
# Kernels allocate nothing. That spares counting references to the arrays in a tuple, which
# would otherwise cost more than the arithmetic of an epoch.
_OPTIONS: Any = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_OPTIONS["forceinline"] = True  # a call would copy every array's description in the tuple


def _can_keep() -> bool:
    """Whether compiled code can be stored. If not, each process compiles what it uses."""
    try:
        _CACHE.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=_CACHE).close()
    except OSError:
        return False
    return True


_KEEP = _can_keep()


def _compile(function: F, **options: Any) -> F:
    previous, _config.CACHE_DIR = _config.CACHE_DIR, str(_CACHE)
    try:
        kernel = numba.njit(cache=_KEEP, **_OPTIONS, **options)(function)
    finally:
        _config.CACHE_DIR = previous
    if _KEEP and not _config.DISABLE_JIT:
        unlocked = kernel.compile

        def locked(signature: Any) -> Any:
            # Two processes that cache one function at once can mix up its signatures' files.
            # The lock is made here, as a forked process may not use its parent's.
            with filelock.FileLock(_CACHE / f"{function.__module__}.{function.__name__}.lock"):
                return unlocked(signature)

        kernel.compile = locked
    return cast(F, kernel)


def compiled(function: F) -> F:
    """Compile a kernel. It checks no bounds, so its caller must have checked the arrays."""
    return _compile(function, fastmath={"contract"})


def compiled_reduction(function: F) -> F:
    """Compile a kernel over finite values whose sums may be reordered into vector lanes."""
    return _compile(function, fastmath=True)


def generic(function: Callable[..., Any]) -> Any:
    """Like ``functools.singledispatch`` on a named tuple, but in compiled code too."""
    dispatcher = functools.singledispatch(function)

    @overload(dispatcher, strict=False, jit_options=_OPTIONS)
    def _(*types: Any) -> Callable[..., Any]:
        kernel = dispatcher.dispatch(types[0].instance_class)
        return lambda *arguments: kernel(*arguments)

    return dispatcher


def inlined(function: F) -> F:
    """Plain Python when called from Python, and compiled as part of any kernel that calls it."""
    return cast(F, register_jitable(_nrt=False)(function))


def is_native(simulator: Any) -> bool:
    """Whether a simulator is one of our own compiled ones. Any other runs as plain Python."""
    return isinstance(simulator, tuple) and type(simulator).__module__.startswith("hcnlib.")


def portable(function: Callable[..., Any]) -> Any:
    """A kernel whose first argument is an episode. It runs as plain Python if the model does.

    Its `python` is always the plain function, and its `kernel` the compiled one.
    """
    kernel = compiled(function)

    @functools.wraps(function)
    def call(episode: Any, *arguments: Any) -> Any:
        return (kernel if is_native(episode.simulator) else function)(episode, *arguments)

    vars(call).update(python=function, kernel=kernel)
    if not _config.DISABLE_JIT:  # a kernel that names `call` then goes straight to `kernel`
        vars(call)["_numba_type_"] = numba.typeof(kernel)
    return call


def bound(function: Any, episode: Any, *arguments: Any) -> Callable[..., Any]:
    """A `portable` function's machine code for the types of these arguments, and no others.

    Calling it skips working out the types, which takes a third as long as a small epoch.
    """
    if _config.DISABLE_JIT or not is_native(episode.simulator):
        return function.python
    return function.kernel.compile(tuple(map(numba.typeof, (episode, *arguments))))


@intrinsic
def _check_signals(typing_context: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.IntType(32), [])
        check = cgutils.get_or_insert_function(builder.module, kind, "PyErr_CheckSignals")
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, builder.call(check, []))):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return numba.none(), emit


def hear_interrupt() -> None:
    """Let Ctrl-C stop a long loop in compiled code. Python code needs no such help."""


@overload(hear_interrupt, jit_options=_OPTIONS)
def _() -> Callable[[], None]:
    return lambda: _check_signals()  # type: ignore[call-arg]
