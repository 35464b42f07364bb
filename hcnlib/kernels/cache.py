"""Compiled kernels on disk, each under a name that changes whenever its machine code could.

Numba's own cache misses a change to a callee or a constant in another file. So we follow the names
that a kernel uses, and digest all that they lead to. Comments, docstrings and any code that the
kernel cannot reach are left out, so editing those compiles nothing.
"""

import functools
import hashlib
import inspect
import os
import pickle
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dis import Bytecode
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numba
import numpy as np
import platformdirs
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

_config: Any = numba.config
FOLDER = Path(_config.CACHE_DIR or platformdirs.user_cache_dir("hcnlib"))
UNUSED_S = 30 * 86_400
"""A kernel that has not been loaded for this long is deleted."""
_COMPILER = (
    sys.version,
    numba.__version__,
    np.__version__,
    _config.BOUNDSCHECK,
    Path(__file__).with_name("jit.py").read_bytes(),
)


def _records(kind: Any) -> Iterator[type]:
    """The named tuples within one of Numba's types."""
    if hasattr(kind, "instance_class"):
        yield kind.instance_class
    for field in getattr(kind, "types", ()):
        yield from _records(field)


def _facts(thing: Any, records: list[type], seen: set[Any]) -> Iterator[Any]:
    """All that the compiler reads of a thing, and of whatever that names."""
    if hasattr(thing, "dispatch"):  # a generic: only these records' versions can be called
        for record in records:
            yield from _facts(thing.dispatch(record), records, seen)
    elif hasattr(thing, "py_func"):  # a kernel
        yield thing.targetoptions["fastmath"]
        yield from _facts(thing.py_func, records, seen)
    elif isinstance(thing, FunctionType) and thing.__module__.startswith("hcnlib."):
        function = inspect.unwrap(thing)
        yield function.__module__, function.__name__, function.__defaults__
        if function not in seen:
            seen.add(function)
            enclosed = inspect.getclosurevars(function).nonlocals.values()
            for named in (*_steps(function.__code__, function.__globals__), *enclosed):
                yield from _facts(named, records, seen)
    elif isinstance(thing, np.ndarray):
        yield thing.dtype, thing.tolist()
    elif callable(thing) or inspect.ismodule(thing):
        parts = ("__name__", "__module__", "_fields", "_field_defaults")
        yield [getattr(thing, part, None) for part in parts]
    else:
        yield thing


def _steps(code: CodeType, names: dict[str, Any]) -> Iterator[Any]:
    """A function's instructions, with the value of each global name that they load."""
    value = None
    yield code.co_varnames[: code.co_argcount]
    for step in Bytecode(code):
        if isinstance(step.argval, CodeType):
            yield from _steps(step.argval, names)
            continue
        yield step.opname, step.argrepr or step.arg
        if step.opname == "KW_NAMES":  # Python 3.11 does not show these in `argrepr`
            yield code.co_consts[step.arg or 0]
        if step.opname == "LOAD_GLOBAL":
            value = names.get(step.argval)
        elif inspect.ismodule(value):  # as in `module.name`
            value = getattr(value, str(step.argval), None)
        else:
            value = None
        yield value


def fingerprint(kernel: Any, arguments: tuple[Any, ...]) -> str:
    """The name of a kernel's machine code for arguments of these types, on this processor."""
    records = [record for kind in arguments for record in _records(kind)]
    processor = kernel.targetctx.codegen().magic_tuple()
    facts = [_COMPILER, processor, "no_cpython_wrapper" in kernel.targetoptions, arguments]
    for thing in (kernel, *records):
        facts.extend(_facts(thing, records, set()))
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:24]


@functools.cache
def _prune() -> None:
    """Delete what has lain unused: kernels, and the folders of them that version 0.1 left."""
    for path in FOLDER.glob("[0-9a-f]" * 24):
        if time.time() - path.stat().st_mtime > UNUSED_S:
            remove: Callable[[Path], None] = shutil.rmtree if path.is_dir() else os.remove
            remove(path)


@functools.cache
def _announce() -> None:
    """Explain the wait, once, unless a notebook's outputs are being stored or compared."""
    if not (os.environ.get("HCNLIB_FIGURES") or os.environ.get("HCNLIB_STRICT")):
        print(
            "hcnlib is compiling what it has not run here before. That takes 5 to 20 s for "
            "each model and each policy, and is kept for next time.",
            file=sys.stderr,
        )


class KernelCache(NullCache):
    """One kernel's files. If they cannot be read or written, each process compiles for itself."""

    def __init__(self, kernel: Any) -> None:
        self.kernel = kernel

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        path = FOLDER / fingerprint(self.kernel, tuple(sig))
        target_context.refresh()
        with suppress(OSError):
            os.utime(path)  # marks it as in use
        try:
            stored = pickle.loads(path.read_bytes())
        except (OSError, EOFError, pickle.UnpicklingError):
            _announce()
            return None
        return CompileResult._rebuild(target_context, *stored)

    def save_overload(self, sig: Any, cres: Any) -> None:
        with suppress(OSError):
            FOLDER.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=FOLDER) as aside:  # so that none is read half done
                partial = Path(aside, fingerprint(self.kernel, tuple(sig)))
                partial.write_bytes(dumps(cres._reduce()))
                partial.replace(FOLDER / partial.name)
            _prune()
