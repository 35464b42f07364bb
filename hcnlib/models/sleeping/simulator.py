"""The arrays of a `sleeping` network."""

from typing import NamedTuple

import numpy as np

from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.interface import Objective

AVERAGE, CHOSEN, AIM = range(3)
"""The rows of `Work.load`."""
LOAD, OFFERED = range(2)
"""The two halves of an association."""


class Memo(NamedTuple):
    """Associations already worked out. At ς = 0 one holds for every traffic level."""

    known: Bools  # (slots,)
    on: Bools  # (slots, cells)
    woken: Ints  # (slots,) the cell that was added last, which moves the rounding
    level: Floats  # (slots, regions)
    per_level: Floats  # (slots, 2, cells, regions) load and offered bit/s, for a level of 1


def new_memo(slots: int, cells: int, regions: int) -> Memo:
    return Memo(
        np.zeros(slots, bool),
        np.zeros((slots, cells), bool),
        np.zeros(slots, int),
        np.zeros((slots, regions)),
        np.zeros((slots, 2, cells, regions)),
    )


class Heard(NamedTuple):
    """What each location hears under one pattern. It is all that matters at ς = 0."""

    on: Bools  # (cells,)
    all_w: Floats  # (locations,) from every active cell
    signal_w: Floats  # (kinds, locations) from the strongest cell of each kind
    cell: Floats  # (kinds, locations) which cell that is, as a float for vector instructions


class Work(NamedTuple):
    s_per_bit: Floats  # (cells, locations)
    asked: Heard  # under the pattern before a cell is woken
    heard: Heard  # and after
    all_w: Floats  # (locations,)
    lowest: Floats  # (locations,) the price of the best cell so far
    server: Floats  # (locations,) that cell
    choice: Floats  # (2, cells, regions) like `Memo.per_level`, for a single slot
    aim: Floats  # the same, for a blend of recent slots
    load: Floats  # (3, cells) under the AVERAGE so far, the latest CHOSEN, and the AIM
    level: Floats  # (regions,) this stage's traffic
    kept: Bools  # (cells,)


def new_work(cells: int, kinds: int, locations: int, regions: int) -> Work:
    asked, heard = (
        Heard(np.zeros(cells, bool), np.zeros(locations), *np.zeros((2, kinds, locations)))
        for _ in range(2)
    )
    return Work(
        np.zeros((cells, locations)),
        asked,
        heard,
        all_w=np.zeros(locations),
        lowest=np.zeros(locations),
        server=np.zeros(locations),
        choice=np.zeros((2, cells, regions)),
        aim=np.zeros((2, cells, regions)),
        load=np.zeros((3, cells)),
        level=np.ones(regions),
        kept=np.zeros(cells, bool),
    )


class Sleeping(NamedTuple):
    received_w: Floats  # (cells, locations)
    covered: Bools  # (locations,) the others hear no cell, and their demand is left out
    base_bps: Floats  # (locations,) demand is this times the level of the location's region
    region: Ints  # (locations,)
    home_share: Floats  # (cells, regions) each home region's traffic, over its mean
    static_w: Floats
    dynamic_w: Floats
    kind: Ints  # (cells,) cells of a kind have the same dynamic power
    bandwidth_hz: float
    noise_w: float
    interference: float
    objective: Objective
    charge_emergencies: bool
    memo: Memo
    work: Work
