"""Compilation with Numba.

Every use of Numba's private parts is in this folder. pyproject.toml gives the tested versions.
"""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from hcnlib.kernels.cache import KernelCache

F = TypeVar("F", bound=Callable[..., Any])
_config: Any = numba.config
_OPTIONS: Any = {
    "error_model": "numpy",
    # Kernels allocate nothing. That spares counting references to the arrays in a tuple, which
    # would otherwise cost more than the arithmetic of an epoch.
    "_nrt": False,
    "no_cfunc_wrapper": True,
    "forceinline": True,  # a call would copy every array's description in the tuple
}


def _compile(function: F, fastmath: Any) -> F:
    options: Any = _OPTIONS | {"fastmath": fastmath}
    kernel = numba.njit(**options)(function)
    if not _config.DISABLE_JIT:
        # Other kernels call a twin that Python cannot, which compiles a quarter faster.
        twin = numba.njit(**(options | {"no_cpython_wrapper": True}))(function)
        kernel.get_call_template = twin.get_call_template
        kernel.get_overload = twin.get_overload
        kernel._cache = KernelCache(kernel)
        twin._cache = KernelCache(twin)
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


def outlined(function: F) -> F:
    """Compile a large, seldom called part of a kernel once, and not into each of its callers."""
    return cast(F, register_jitable(_nrt=False, forceinline=False)(function))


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
