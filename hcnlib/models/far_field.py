"""Which of a tile's interferers are near, and which may be lumped into one far source.

Received power alone cannot say. A town's cells may idle while the country's are saturated, and
then faint, distant cells give most of the interference. So a split can be checked against probes,
which are examples of how busy each cell is, and more cells are kept near until it passes.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hcnlib.arrays import Bools, Floats, Ints

ALWAYS_EXACT = 32
"""Networks of up to this many cells have no far field."""
FAR_SAMPLE = 48, 16
"""How many loads stand for the far field: its strongest cells, and a spread of the others."""
SMALL_CELL_WEIGHT = 10
"""A small cell's share counts this many times, as it may be saturated while the macros idle."""
REFITTED = 0.1
"""A tile that fails must then pass at this part of the allowed error. Its new near cells are
chosen to suit the probes, so it does worse on other traffic than on them."""
GROUP = 4  # sources are taken this many at a time, and padded with silent ones


class Split(NamedTuple):
    near: Ints
    far_cell: Ints  # the far source is as busy as a weighted mean of these
    far_weight: Floats


class Check(NamedTuple):
    activity: Floats
    """How busy each cell is in each probe, shape (probes, cells)."""
    allowed_w: Callable[[int, Floats], Floats]
    """From a tile and its exact interference to the error allowed. Both are (probes, locations)."""


Splitter = Callable[[int, Floats], Split]
"""Takes a tile's number and the power received in it, shape (cells, locations)."""


def all_near(received_w: Floats) -> Split:
    return Split(np.flatnonzero(received_w.any(1)), np.zeros(0, int), np.zeros(0))


def by_share(is_macro: Bools, far_share: float, check: Check | None = None) -> Splitter | None:
    """Keep the cells that give some location over `far_share` of its interference.

    With a check, keep as many more as it needs. None means that the network is to be exact.
    """

    def split(tile: int, received_w: Floats) -> Split:
        # A location's strongest interferer may be idle, so the shares are of what the others give.
        share = (received_w / (received_w.sum(0) - received_w.max(0) + 1e-100)).max(1)
        share[~is_macro] *= SMALL_CELL_WEIGHT
        # One place in the last group is left for the far source.
        count = np.count_nonzero(share > far_share) // GROUP * GROUP + GROUP - 1
        near = np.argsort(-share, kind="stable")[:count]
        if check:
            return _tighten(near, tile, received_w, check)
        return lump(near, received_w.sum(1))

    return split if len(is_macro) > ALWAYS_EXACT and far_share > 0 else None


def even_picks(weights: Floats, count: int) -> Ints:
    """The items at even steps along the weights' running total. A heavy one comes up repeatedly."""
    total = np.cumsum(weights)
    return np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1])


def lump(near: Ints, power_w: Floats) -> Split:
    """Sample the other cells, so that their weighted activity stands for that of all far power."""
    far_w = power_w.copy()
    far_w[near] = 0
    order, (strongest, spread) = np.argsort(-far_w, kind="stable"), FAR_SAMPLE
    cells, weights = order[:strongest], far_w[order[:strongest]]
    if (rest_w := far_w[order[strongest:]]).size:
        cells = np.r_[cells, order[strongest + even_picks(rest_w, spread)]]
        weights = np.r_[weights, np.full(spread, rest_w.cumsum()[-1] / spread)]
    return Split(np.sort(near), cells, weights / (weights.sum() or 1))


def _tighten(near: Ints, tile: int, received_w: Floats, check: Check) -> Split:
    """Bring more cells near, the most harmful first, until the tile passes the check."""
    activity, power_w = check.activity, received_w.sum(1)
    exact_w = activity @ received_w
    allowed_w = check.allowed_w(tile, exact_w)
    is_far, limit = np.ones(len(power_w), bool), 1.0
    while True:
        is_far[near] = False
        split, far = lump(near, power_w), np.flatnonzero(is_far)
        far_activity = activity[:, split.far_cell] @ split.far_weight[:, None]
        lumped_w = activity[:, near] @ received_w[near] + far_activity * (is_far @ received_w)
        error = np.abs(lumped_w - exact_w) / allowed_w
        if error.max() <= limit or not far.size:
            return split
        # A cell does harm if it is unlike the far source, and is heard where the error is large.
        heard = (error**2 / allowed_w) @ received_w.T
        harm = (np.abs(activity - far_activity) * heard).sum(0)
        more = GROUP * (1 + len(near) // (6 * GROUP))  # about a sixth, so that rounds are few
        near, limit = np.r_[near, far[np.argsort(-harm[far], kind="stable")[:more]]], REFITTED
