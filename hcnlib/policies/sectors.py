"""Sectors and the combinations of their carriers, from what an operator knows."""

from typing import NamedTuple

import numpy as np

from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.interface import Info


class Sectors(NamedTuple):
    """A combination is a number whose bit k says whether the k-th cell after the lowest is on."""

    first: Ints
    """Each sector's stretch of the cells, shape (sectors + 1,)."""
    sector: Ints
    """Each cell's sector."""
    awake: Bools
    """Whether each cell is on under each combination of its sector, shape (cells, combinations)."""
    exists: Bools
    """Whether a sector can have a combination, shape (sectors, combinations)."""
    all_on: Ints
    """Each sector's combination with every carrier on."""
    switch_w: Floats
    """The cost of going from one combination to another, shape (sectors, from, to)."""

    @staticmethod
    def of(info: Info) -> "Sectors":
        rank = np.arange(info.cells) - info.manager
        first, sector = np.r_[np.flatnonzero(rank == 0), info.cells], np.cumsum(rank == 0) - 1
        code, all_on = np.arange(2 ** rank.max()), 2 ** (np.diff(first) - 1) - 1
        awake = (2 * code + 1) >> rank[:, None] & 1 == 1
        stays_on = np.logical_and.reduceat(awake | info.switchable[:, None], first[:-1])
        woken = ~awake[:, :, None] & awake[:, None, :]
        switch_w = np.add.reduceat(woken * info.switch_on_w[:, None, None], first[:-1])
        return Sectors(first, sector, awake, stays_on & (code <= all_on[:, None]), all_on, switch_w)

    def pattern(self, choice: Ints) -> Bools:
        """One bool a cell, from one combination a sector."""
        return self.awake[np.arange(len(self.sector)), choice[self.sector]]

    def total(self, values: Floats) -> Floats:
        """A value of each cell, summed over the awake ones: shape (sectors, combinations)."""
        return np.add.reduceat(self.awake * values[:, None], self.first[:-1])
