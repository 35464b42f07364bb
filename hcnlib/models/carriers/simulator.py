"""The arrays of a `carriers` network. Each sector's locations lie side by side, as *spots*."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.checks import InputError
from hcnlib.engine.numerics import LN2, aligned_zeros
from hcnlib.interface import Objective
from hcnlib.models.carriers.settings import Carrier
from hcnlib.models.far_field import ALWAYS_EXACT, FAR_SAMPLE, GROUP, Split, all_near, lump
from hcnlib.models.network import Gains

EFFICIENCY, MOST_BPS_PER_HZ = 0.6, 4.4
"""TR 36.942: a link gets this share of Shannon's rate, up to this cap."""
LANES = 8  # a sector's spots are padded to a multiple of this, for vector instructions
AROUND = 14
"""How many sectors a change in one is priced on, itself included."""
TYPICAL_ACTIVITY = 0.3
MAX_GAINS = 300_000_000


class Bands(NamedTuple):
    """One entry a carrier."""

    noise: Floats  # as a gain at 1 GHz that would deliver the same power
    bps_per_nat: Floats
    most_bps: Floats
    asleep_w: Floats
    curve: Floats  # (carriers, points, 2) load and watts, padded with the last point


class Field(NamedTuple):
    """Who hears whom. Each `first` array gives every sector's stretch of another."""

    first_spot: Ints
    location: Ints  # (spots,)
    real: Bools  # (spots,) false for padding
    signal: Floats  # (spots,) the gain from the spot's own sector
    first_source: Ints
    source: Ints  # the near sectors; then the number of sectors, which stands for all far ones
    first_gain: Ints
    gain: np.ndarray  # for each sector, (sources, spots) in single precision
    far_sector: Ints  # (sectors, sample) a far source is as busy as a weighted mean of these
    far_weight: Floats
    around: Ints  # (sectors, AROUND) each sector, then those that it disturbs most


class Work(NamedTuple):
    level: Floats  # (sectors,) this epoch's traffic
    load: Floats  # (sectors,)
    activity: Floats  # (carriers, sectors + 1) how much of the time each cell sends
    rate_bps: Floats  # (most cells in a sector, spots)
    airtime: Floats  # (spots,) at level 1
    heard: Floats  # (most spots in a sector,)
    row: Ints  # where the gains of the sources that are sending begin
    sending: Floats  # and their activity
    change: Floats  # (sectors,) in the last sweep, as a share of the load
    last_change: Floats
    last_load: Floats
    kept_load: Floats  # (AROUND,) for the search to go back to
    kept_combination: Ints
    options_w: Floats  # (combinations,) of the sector whose turn it is
    answers_w: Floats  # and of a neighbour
    counted_bps: Floats  # (cells,) the last epoch's traffic


class Carriers(NamedTuple):
    bands: Bands
    field: Field
    first_cell: Ints  # (sectors + 1,)
    carrier: Ints  # (cells,)
    demand_bps: Floats  # (spots,) at level 1
    region: Ints  # (sectors,) the traffic source's region
    guess: Floats  # (cells,) roughly the traffic level that each alone could carry
    locations: int
    tolerance: float
    objective: Objective
    work: Work


def new_bands(carriers: Sequence[Carrier], noise_w_per_hz: float) -> Bands:
    hz, points = np.array([c.bandwidth_hz for c in carriers]), max(len(c.points) for c in carriers)
    return Bands(
        noise_w_per_hz * hz / np.array([c.tx_w * carrier_gain(c) for c in carriers]),
        hz * EFFICIENCY / LN2,
        hz * MOST_BPS_PER_HZ,
        np.array([c.asleep_w for c in carriers]),
        np.array(
            [np.pad(c.points, ((0, points - len(c.points)), (0, 0)), "edge") for c in carriers]
        ),
    )


def carrier_gain(carrier: Carrier) -> float:
    """What a carrier's antenna, its frequency and the walls do to a gain at 1 GHz."""
    return 10 ** ((carrier.antenna_dbi - carrier.indoor_db) / 10) / (carrier.mhz / 1000) ** 2


def _split(gain: Floats, signal: Floats, noise: float, far_share: float) -> tuple[Split, Floats]:
    """A sector's near and far interferers, and how much its load hangs on each.

    The weakest are lumped while together they give under `far_share` of what the sector hears.
    Their mean is weighted by their effect on its load, so errors at its locations mostly cancel.
    """
    heard = gain.sum(0) + noise / TYPICAL_ACTIVITY
    sinr = signal / (TYPICAL_ACTIVITY * heard)
    slope = sinr / (1 + sinr) / np.log1p(sinr) ** 2  # of the airtime, as the interference grows
    effect = gain @ (slope / heard) / slope.sum()
    if far_share == 0:
        return all_near(gain), effect
    order = np.argsort(effect, kind="stable")
    near = np.count_nonzero(np.cumsum(effect[order]) > far_share) // GROUP * GROUP + GROUP - 1
    return lump(order[::-1][:near], effect), effect


def lay_out(gains: Gains, sector_of: Ints, sectors: int, noise: float, far_share: float) -> Field:
    """Keep the gains that matter. `sector_of` gives each location's sector, or -1 for none."""
    far_share = far_share if sectors > ALWAYS_EXACT else 0
    order = np.argsort(sector_of, kind="stable")
    areas = np.split(order, np.searchsorted(sector_of[order], np.arange(sectors)))[1:]
    serving = np.array([len(area) > 0 for area in areas])
    first_spot = np.cumsum([0, *(-(-len(area) // LANES) * LANES for area in areas)])
    location, real = np.zeros(first_spot[-1], int), np.zeros(first_spot[-1], bool)
    signal = np.ones(first_spot[-1])
    far_sector = np.zeros((sectors, sum(FAR_SAMPLE) if far_share else 0), np.uint32)
    far_weight, sources, blocks, pairs = np.zeros(far_sector.shape), [], [], []
    size = 0
    for s, area in enumerate(areas):
        if not len(area):
            sources.append(np.zeros(0, int))
            blocks.append(np.zeros((0, 0), np.float32))
            continue
        if len(area) * sectors > MAX_GAINS // 4:
            raise InputError("one sector serves too large an area; raise area.step_m")
        gain, spots = gains(area), first_spot[s] + np.arange(len(area))
        location[spots], real[spots], signal[spots] = area, True, gain[s]
        gain[s] = gain[~serving] = 0  # a sector that serves nowhere never sends
        split, effect = _split(gain, signal[spots], noise, far_share)
        block = np.zeros((len(split.near) + 1, first_spot[s + 1] - first_spot[s]), np.float32)
        block[:-1, : len(area)], gain[split.near] = gain[split.near], 0
        block[-1, : len(area)] = gain.sum(0)
        far_sector[s, : len(split.far_cell)] = split.far_cell
        far_weight[s, : len(split.far_cell)] = split.far_weight
        sources.append(np.r_[split.near, sectors])
        blocks.append(block)
        pairs += [(other, -effect[other], s) for other in split.near.tolist() if other != s]
        if (size := size + block.size) > MAX_GAINS:
            raise InputError(
                f"this network's near gains need over {4e-9 * MAX_GAINS:g} GB; raise area.step_m "
                "or radio.far_share, or take a smaller area"
            )
    return Field(
        first_spot,
        location,
        real,
        signal,
        np.cumsum([0, *map(len, sources)]),
        np.concatenate(sources).astype(np.uint32),
        np.cumsum([0, *(block.size for block in blocks)]),
        np.concatenate([block.ravel() for block in blocks]),
        far_sector,
        far_weight,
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


def new_work(field: Field, first_cell: Ints, carriers: int) -> Work:
    sectors, spots, most_cells = len(first_cell) - 1, len(field.signal), np.diff(first_cell).max()
    most_sources = np.diff(field.first_source).max() + GROUP
    return Work(
        level=np.ones(sectors),
        load=np.zeros(sectors),
        activity=np.zeros((carriers, sectors + 1)),
        rate_bps=aligned_zeros(np.empty((most_cells, spots))),
        airtime=aligned_zeros(np.empty(spots)),
        heard=aligned_zeros(np.empty(np.diff(field.first_spot).max())),
        row=np.zeros(most_sources, np.uint64),
        sending=np.zeros(most_sources),
        change=np.zeros(sectors),
        last_change=np.zeros(sectors),
        last_load=np.zeros(sectors),
        kept_load=np.zeros(AROUND),
        kept_combination=np.zeros(AROUND, int),
        answers_w=np.zeros(2 ** (most_cells - 1)),
        options_w=np.zeros(2 ** (most_cells - 1)),
        counted_bps=np.zeros(first_cell[-1]),
    )
