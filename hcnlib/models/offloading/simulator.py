"""The arrays of an `offloading` network, laid out so that the kernel reads them in order."""

from typing import NamedTuple

import numpy as np

from hcnlib.arrays import Floats, Ints
from hcnlib.checks import InputError
from hcnlib.interface import Objective
from hcnlib.models.far_field import Splitter
from hcnlib.models.interference import Field, near_field
from hcnlib.models.network import Gains, Network
from hcnlib.models.offloading.users import Crowd

LANES = 8  # lists of busy locations are padded to a multiple of this, for vector instructions

# The rows and columns of the tables below, by name.
MACRO, SMALL = 0, 1  # of `Patches.servers` and `Patches.signal_w`
START, STOP, SERVER = 0, 1, 2  # of `Patches.span` and `Busy.patch`
IN_VALUES, IN_RECEIVED = 0, 1  # of `Busy.first`
DEMAND, SIGNAL, STAND_IN = 0, 1, 2  # of `Busy.values`
SHARE, CHANGE, LAST_SHARE, LAST_CHANGE = 0, 1, 2, 3  # of `Busy.share`


class Patches(NamedTuple):
    """Within a tile, the locations with the same macro and small cell lie side by side."""

    first: Ints  # (tiles + 1,) each tile's patches
    servers: Ints  # (patches, 2) the macro, and the small cell or -1
    span: Ints  # (patches, 2) start and stop
    location: Ints  # (tiles, width)
    signal_w: Floats  # (tiles, 2, width) from the macro, and from the small cell


class Busy(NamedTuple):
    """The same tables for the locations that have users in this epoch."""

    first: Ints  # (tiles + 1, 2) where each tile starts in `values`, and in `received`
    patch: Ints  # (patches, 3) columns: start, stop, server
    values: Floats  # (3, tiles * width) demand in bit/s; W from the server, and from its stand-in
    received: Floats  # the field's columns for these locations
    share: Floats  # (4, patches) part of the server's load, and its change; both a sweep before
    activity: Floats  # (cells + tiles,) the time spent sending, then the far sources
    column: Ints  # (width,) where one tile's locations sit in the full tables
    work: Floats  # (width,)


class Gate(NamedTuple):
    """Admission control. Without it the limit is infinite, and the rest is zero."""

    limit: float  # the most load that a cell admits
    retry: float  # the chance that a blocked user tries again in the next epoch
    w_per_bps: float  # the price of blocked traffic
    demanded: Floats  # (cells,) each load before admission, in the epoch just served
    blocked: Floats  # (patches,) the share turned away then, until the next epoch's arrivals


class Offloading(NamedTuple):
    field: Field
    patches: Patches
    busy: Busy
    crowd: Crowd
    demand_bps: Floats
    static_w: Floats
    dynamic_w: Floats
    bandwidth_hz: float
    noise_w: float
    objective: Objective
    gate: Gate


def lay_out(
    network: Network, gains: Gains, macro: Ints, small: Ints, split: Splitter | None
) -> tuple[Field, Patches, Busy]:
    """Sort locations into tiles and patches. `macro` and `small` give each location's servers."""
    tiles = [tile[np.lexsort((small[tile], macro[tile]))] for tile in network.tiles()]
    width = (max(map(len, tiles)) // LANES + 1) * LANES
    location, signal_w = np.zeros((len(tiles), width), np.uint32), np.ones((len(tiles), 2, width))

    def interferers(t: int, tile: Ints) -> Floats:
        received_w, columns = network.tx_w[:, None] * gains(tile), np.arange(len(tile))
        servers = np.array([macro[tile], np.where(small[tile] < 0, macro[tile], small[tile])])
        location[t, columns], signal_w[t, :, : len(tile)] = tile, received_w[servers, columns]
        if (deaf := np.argwhere(signal_w[t] <= 0)).size:
            which, j = deaf[0]
            name = network.names[servers[which, j]]
            raise InputError(f"the gain from {name!r} to location {tile[j]}, which it serves, is 0")
        received_w[servers, columns] = 0
        return received_w

    heard = (interferers(t, tile) for t, tile in enumerate(tiles))
    field = near_field(heard, width, split)
    first, table = [0], []
    for tile in tiles:
        starts = np.flatnonzero(np.diff([macro[tile], small[tile]], prepend=-2).any(0))
        for start, stop in zip(starts, [*starts[1:], len(tile)], strict=True):
            table.append((macro[tile[start]], small[tile[start]], start, stop))
        first.append(len(table))
    busy = Busy(
        np.zeros((len(tiles) + 1, 2), int),
        np.zeros((len(table), 3), int),
        np.zeros((3, location.size)),
        np.zeros(field.received.size),
        np.zeros((4, len(table))),
        np.zeros(network.cells + len(tiles)),
        np.zeros(width, np.uint32),
        np.zeros(width),
    )
    servers, span = (half.copy() for half in np.hsplit(np.array(table), 2))
    return field, Patches(np.array(first), servers, span, location, signal_w), busy
