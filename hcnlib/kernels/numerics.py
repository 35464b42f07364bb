"""A logarithm and a random stream that the compiler can turn into vector instructions."""

import numpy as np
from numpy.typing import NDArray

from hcnlib.arrays import Floats
from hcnlib.kernels.jit import compiled, compiled_reduction

Streams = NDArray[np.uint64]
LN2 = float(np.log(2))


def aligned_zeros(like: np.ndarray) -> np.ndarray:
    """``np.zeros_like``, starting on a cache line so that no vector straddles two."""
    room = np.zeros(like.nbytes + 64, np.uint8)
    return np.ndarray(like.shape, like.dtype, room.data, -room.ctypes.data % 64)


@compiled
def log1p_ratio(a: float, b: float) -> float:
    """ln(1 + a / b) for positive a and b, to a relative 2e-11.

    Scaling b by a power of two brings the ratio near 1, where the series of artanh is short.
    """
    bits = np.float64(b).view(np.int64)
    octaves = (np.float64(a + b).view(np.int64) - bits + (1 << 51)) >> 52
    scaled = np.int64(bits + (octaves << 52)).view(np.float64)
    z = (a + (b - scaled)) / (a + b + scaled)
    s = z * z
    series = 2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9 + s * (2 / 11 + s * (2 / 13))))))
    return float(np.int32(octaves) * LN2 + z * series)


@compiled
def random_bits(key: np.uint64, index: int) -> np.uint64:
    """Word `index` of the SplitMix64 stream `key` (Steele, Lea and Flood, 2014)."""
    z = key + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


def new_streams(rng: np.random.Generator, count: int = 1) -> Streams:
    """Independent streams for compiled code: a row each, holding a key and a position."""
    streams = np.zeros((count, 2), np.uint64)
    streams[:, 0] = rng.integers(2**64, size=count, dtype=np.uint64)
    return streams


@compiled
def uniform(stream: Streams) -> float:
    """The next number in [0, 1) from one row of `new_streams`."""
    stream[1] += np.uint64(1)
    return float(random_bits(stream[0], stream[1]) >> np.uint64(11)) * 2.0**-53


@compiled_reduction
def total(values: np.ndarray) -> float:
    result = 0.0
    for i in range(len(values)):
        result += values[i]
    return result


@compiled_reduction
def dot(a: Floats, b: Floats) -> float:
    result = 0.0
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


@compiled
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """``target[:] = source``, which in Numba would allocate."""
    for i in range(len(source)):
        target[i] = source[i]
