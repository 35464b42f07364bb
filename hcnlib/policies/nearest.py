"""The past states that are nearest to the present one in Hamming distance.

States come as the rows of a ring, with a byte a location, and a last row for the present. The
search's time goes on reading them. Few counts reach 16, so it keeps the low and the high four
bits of each apart, and reads the high ones only once some count has needed them.
"""

from typing import NamedTuple

import numpy as np

from hcnlib.arrays import Ints
from hcnlib.engine.jit import compiled


class Index(NamedTuple):
    halves: Ints  # (2, history + 1, words / 2) the low bits of two locations a byte, and the high
    progress: Ints  # (2,) how many epochs have been split so, and whether any had a high bit
    rank: Ints  # (history,)


def new_index(history: int, words: int) -> Index:
    halves = np.zeros((2, history + 1, -(-words // 2)), np.uint64)
    return Index(halves, np.zeros(2, int), np.zeros(history, int))


@compiled
def _split(index: Index, states: Ints, row: int) -> None:
    low, high, words = index.halves[0, row], index.halves[1, row], states[row]
    mask, four, used = np.uint64(0x0F0F0F0F0F0F0F0F), np.uint64(4), np.uint64(0)
    others = words[len(words) - len(low) :]
    for i in range(len(low)):
        other = others[i] * np.uint64(i >= len(words) % 2)  # an odd middle word counts once
        low[i] = words[i] & mask | (other & mask) << four
        high[i] = words[i] >> four & mask | other & ~mask
        used |= high[i]
    index.progress[1] |= used != 0


@compiled
def hamming(index: Index, row: int) -> int:
    """The number of locations at which a row differs from the present, sixteen at a time."""
    low, high, wide = index.halves[0], index.halves[1], index.progress[1]
    sevens, ones, count = np.uint64(0x7777777777777777), np.uint64(0x0101010101010101), np.uint64(0)
    for i in range(low.shape[1]):
        x = low[row, i] ^ low[-1, i]
        if wide:
            x |= high[row, i] ^ high[-1, i]
        x |= (x & sevens) + sevens  # the top one of every four bits now says whether they differ
        count += ((x >> np.uint64(3) & ones) + (x >> np.uint64(7) & ones)) * ones >> np.uint64(56)
    return int(np.int64(count))


@compiled
def find_nearest(index: Index, states: Ints, stored: int, nearest: Ints) -> None:
    """Fill `nearest` with epochs out of the `stored` so far. A tie goes to the later."""
    size = len(index.rank)
    for epoch in range(max(index.progress[0], stored - size), stored):
        _split(index, states, epoch % size)
    _split(index, states, size)
    index.progress[0], newest, rank = stored, (stored - 1) % size, index.rank[: min(stored, size)]
    for row in range(len(rank)):
        age = newest - row + size * (row > newest)
        rank[age] = hamming(index, row) * size + age
    low, high = -1, (8 * states.shape[1] + 1) * size
    while high - low > 1:  # bisect for the largest rank that is wanted
        middle, count = (low + high) // 2, 0
        for age in range(len(rank)):
            count += rank[age] <= middle
        low, high = (middle, high) if count < len(nearest) else (low, middle)
    found = 0
    for age in range(len(rank)):
        if rank[age] <= high:
            nearest[found] = stored - 1 - age
            found += 1
