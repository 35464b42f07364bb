"""Compilation with Numba, and a cache that cannot go stale."""

import functools
import hashlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, cast

import filelock
import numba
import numpy as np
import platformdirs
from numba.extending import overload
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer]
Bools = NDArray[np.bool_]
F = TypeVar("F", bound=Callable[..., Any])


def digest(contents: Iterable[bytes]) -> str:
    """A short name that changes whenever any of the contents does."""
    return hashlib.sha256(b"".join(hashlib.sha256(c).digest() for c in contents)).hexdigest()[:24]


def sources() -> list[bytes]:
    """The text of every module in the package."""
    return [path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py"))]


# Numba misses a change to a callee in another file, so all compiled modules name the folder.
_config: Any = numba.config
_CACHE = Path(_config.CACHE_DIR or platformdirs.user_cache_dir("hcnlib")) / digest(
    text for text in sources() if b"@compiled" in text
)
# Kernels allocate nothing. That spares counting references to the arrays in a tuple, which
# would otherwise cost more than the arithmetic of an epoch.
_OPTIONS: Any = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_OPTIONS["forceinline"] = True  # a call would copy every array's description in the tuple


def _compile(function: F, **options: Any) -> F:
    previous, _config.CACHE_DIR = _config.CACHE_DIR, str(_CACHE)
    try:
        kernel = numba.njit(cache=True, **_OPTIONS, **options)(function)
    finally:
        _config.CACHE_DIR = previous
    if hasattr(kernel, "compile"):  # it has none under NUMBA_DISABLE_JIT
        # Two processes that cache one function at once can mix up its signatures' files.
        lock = _CACHE / f"{function.__module__}.{function.__name__}.lock"
        kernel.compile = filelock.FileLock(lock)(kernel.compile)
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
