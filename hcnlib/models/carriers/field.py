"""Who hears whom in a `carriers` network. Each sector's locations lie side by side, as *spots*.

A small network keeps every gain. In a large one, each sector keeps a few dozen near interferers,
and lumps the others into one far source, which is as busy as the mean of a sample of them. So a
sector's work grows little with the city. Its time would grow more if the gains outgrew the
processor's cache, so each is then kept in a byte.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.checks import InputError
from hcnlib.models.far_field import ALWAYS_EXACT, GROUP, even_picks
from hcnlib.models.network import Gains

LANES = 8  # a sector's spots are padded to a multiple of this, for vector instructions
AROUND = 14
"""How many sectors a change in one is priced on, itself included."""
TYPICAL_ACTIVITY = 0.3
"""How busy every sector is taken to be, when judging which interferers matter."""
LEAST_NEAR = 39
"""A sector keeps this many near, whatever they do to it at typical activity. Its strongest
neighbours may be asleep, and the next ones then give most of what it hears."""
FAR_HARM = 0.045
"""The part of `radio.far_share` that `_near` lets the far harm come to. It is small, as uneven
traffic makes errors many times those at typical activity."""
FAR_SAMPLE = 256
"""How many picks, with repeats, stand for all far sectors."""
MAX_BYTES = 1_200_000_000


class Field(NamedTuple):
    """Each `first` array gives every sector's stretch of another."""

    exact: bool
    first_spot: Ints
    location: Ints  # (spots,)
    real: Bools  # (spots,) false for padding
    signal: Floats  # (spots,) the gain from the spot's own sector
    slot: Ints  # (sectors,) each one's column of `work.activity`, so that neighbours lie together
    first_source: Ints
    source: NDArray[np.uint16]  # the near sectors' slots. One slot more stands for all far ones
    first_gain: Ints
    gain: NDArray[np.float32]  # for each sector, (sources, spots). Empty unless exact
    word: NDArray[np.uint32]  # or else `pack`'s, which `first_gain` then divides
    step: NDArray[np.float32]  # (sources,) this and the next two are unused if exact
    unit: NDArray[np.float32]  # (spots,)
    far_sample: NDArray[np.uint16]  # (sectors, FAR_SAMPLE) slots
    around: Ints  # (sectors, AROUND) each sector, then those that it disturbs most


def _spot_weights(gain: Floats, signal: Floats, noise: float) -> Floats:
    """How much a gain at each spot counts in the load. All `gain * weight` sum to under 1."""
    heard = gain.sum(0) + noise / TYPICAL_ACTIVITY
    sinr = signal / (TYPICAL_ACTIVITY * heard)
    slope = sinr / (1 + sinr) / np.log1p(sinr) ** 2  # of the airtime, as the interference grows
    return slope / slope.sum() / heard


def _near(gain: Floats, weight: Floats, far_share: float) -> Ints:
    """The interferers that are not lumped. With the far source, they fill whole groups.

    An interferer's *effect* on the load is its `gain * weight`, summed over spots. The far sample
    is drawn by that, so errors at single spots mostly cancel. What is left adds up as noise does:
    an interferer's *harm* is the sum of those terms' squares, and distant ones add very little.
    """
    harm = gain**2 @ weight**2
    order = np.argsort(harm, kind="stable")
    needed = int(np.count_nonzero(np.sqrt(np.cumsum(harm[order])) > FAR_HARM * far_share))
    groups = min(max(needed, LEAST_NEAR), len(order) - GROUP) // GROUP + 1
    return order[::-1][: groups * GROUP - 1]


def _far_sample(effect: Floats, near: Ints, route: Ints) -> Ints:
    """Slots of far sectors, picked by effect along the route, so that every part gets its due."""
    return even_picks(np.where(np.isin(route, near), 0, effect[route]), FAR_SAMPLE)


def pack(gain: Floats) -> tuple[NDArray[np.uint32], Floats, Floats]:
    """Round gains of shape (sources, spots) to `byte**2 * step[source] * unit[spot]`.

    The square gives weak gains finer steps, as they are all that is heard when strong sources
    sleep. The bytes of `GROUP` sources share a word. Returns the words, steps and units.
    """
    unit = gain.sum(0)
    share = gain / np.where(unit > 0, unit, 1)
    step = share.max(1) / 255**2
    codes = np.rint(np.sqrt(share / np.where(step > 0, step, 1)[:, None])).astype(int)
    words = (codes.reshape(-1, GROUP, len(unit)) << 8 * np.arange(GROUP)[:, None]).sum(1)
    return words.astype(np.uint32), step, unit


def _joined(parts: list[np.ndarray], dtype: type) -> tuple[Ints, np.ndarray]:
    """Where each part begins, and all of them end to end."""
    first = np.cumsum([0, *(part.size for part in parts)])
    return first, np.concatenate([part.ravel() for part in parts], dtype=dtype, casting="unsafe")


def lay_out(gains: Gains, sector_of: Ints, xy_m: Floats, noise: float, far_share: float) -> Field:
    """Keep the gains that matter. `sector_of` gives each location's sector, or -1 for none."""
    sectors = len(xy_m)
    exact = far_share == 0 or sectors <= ALWAYS_EXACT
    route = KDTree(xy_m, leafsize=1).indices  # through every sector, keeping close ones together
    slot, order = np.argsort(route), np.argsort(sector_of, kind="stable")
    areas = np.split(order, np.searchsorted(sector_of[order], np.arange(sectors)))[1:]
    serving = np.array([len(area) > 0 for area in areas])
    first_spot = np.cumsum([0, *(-(-len(area) // LANES) * LANES for area in areas)])
    location, real = np.zeros(first_spot[-1], int), np.zeros(first_spot[-1], bool)
    signal, unit = np.ones(first_spot[-1]), np.zeros(first_spot[-1], np.float32)
    far_sample = np.zeros((sectors, 0 if exact else FAR_SAMPLE), np.uint16)
    nothing: np.ndarray = np.zeros(0)
    sources, blocks, steps = ([nothing] * sectors for _ in range(3))
    pairs, size = [], 0
    for s in np.flatnonzero(serving).tolist():
        area, spots = areas[s], first_spot[s] + np.arange(len(areas[s]))
        if 16 * len(area) * sectors > MAX_BYTES:  # its gains and one working copy, as doubles
            raise InputError("one sector serves too large an area; raise area.step_m")
        gain = gains(area)
        location[spots], real[spots], signal[spots] = area, True, gain[s]
        gain[s] = gain[~serving] = 0  # a sector that serves nowhere never sends
        weight = _spot_weights(gain, signal[spots], noise)
        effect = gain @ weight
        near: Ints
        block: np.ndarray
        if exact:
            near = np.flatnonzero(gain.any(1))
            sources[s], block = slot[near], gain[near].astype(np.float32)
        else:
            near = _near(gain, weight, far_share)
            sources[s], far_sample[s] = np.r_[slot[near], sectors], _far_sample(effect, near, route)
            far = np.delete(gain, near, 0).sum(0)
            block, steps[s], unit[spots] = pack(np.vstack([gain[near], far]))
        blocks[s] = np.pad(block, ((0, 0), (0, -len(area) % LANES)))
        pairs += [(other, -effect[other], s) for other in near.tolist() if effect[other] > 0]
        if (size := size + blocks[s].nbytes) > MAX_BYTES:
            raise InputError(
                f"this network's near gains need over {MAX_BYTES / 1e9:g} GB; raise area.step_m "
                "or radio.far_share, or take a smaller area"
            )
    first_gain, kept = _joined(blocks, np.float32 if exact else np.uint32)
    return Field(
        exact,
        first_spot,
        location,
        real,
        signal,
        slot,
        *_joined(sources, np.uint16),
        first_gain,
        kept if exact else np.zeros(0, np.float32),
        np.zeros(0, np.uint32) if exact else kept,
        _joined(steps, np.float32)[1],
        unit,
        far_sample,
        _around(pairs, sectors),
    )


def _around(pairs: list[tuple[int, float, int]], sectors: int) -> Ints:
    """From (sender, minus its effect, hearer) to each sender's hearers, padded with -1."""
    around, count = np.full((sectors, AROUND), -1), np.ones(sectors, int)
    around[:, 0] = np.arange(sectors)
    for sender, _, hearer in sorted(pairs):
        if count[sender] < AROUND:
            around[sender, count[sender]] = hearer
            count[sender] += 1
    return around
