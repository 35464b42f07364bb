"""Patterns and states as whole numbers, for the methods that list them."""

import numpy as np

from hcnlib.checks import InputError
from hcnlib.interface import Info
from hcnlib.jit import Bools, Ints, compiled

MAX_BITS = 16


@compiled
def state_code(state: Ints, levels: Ints) -> int:
    """A state's place in the list of all states. An entry past its last level counts as that."""
    code = 0
    for i in range(len(state)):
        code = code * levels[i] + max(0, min(state[i], levels[i] - 1))
    return code


@compiled
def decode(code: int, switchable: Ints, on: Bools) -> None:
    """Bit k of a pattern's code says whether the k-th switchable cell is on."""
    for k in range(len(switchable)):
        on[switchable[k]] = (code >> k) & 1


@compiled
def encode(on: Bools, switchable: Ints) -> int:
    code = 0
    for k in range(len(switchable)):
        code |= int(on[switchable[k]]) << k
    return code


def listable(info: Info, name: str, instead: str) -> Ints:
    """The switchable cells, if their patterns are few enough to list."""
    switchable = np.flatnonzero(info.switchable)
    if (bits := len(switchable)) > MAX_BITS:
        raise InputError(
            f"{name} lists every pattern, and {bits} switchable cells have 2^{bits} "
            f"(the limit is 2^{MAX_BITS}); use {instead}"
        )
    return switchable
