"""Chen's load-coupled network, equations (1)-(12): macros stay on and small cells switch.

A cell's load is the share of the epoch that it spends sending, so it is also how often it
interferes. With ϑ the demand at a location and P the power received there,

    load[c] = Σ over c's locations of  ϑ / (B log2(1 + P[c] / (Σ P[i] min(load[i], 1) + noise)))

where the inner sum is over the other cells. The right side rises with the loads and is concave,
so iterating from zero climbs to the only fixed point.
"""

from typing import NamedTuple

import numpy as np

from hcnlib.checks import InputError
from hcnlib.interference import UNROLL, Field, far_activity, near_field
from hcnlib.jit import Floats, Ints, compiled
from hcnlib.model import (
    Cells,
    Objective,
    arrive,
    cell_power_w,
    fresh,
    price,
    qos_cost,
    serve,
    with_demand,
)
from hcnlib.network import Gains, Network
from hcnlib.numerics import LN2, log1p_ratio, total
from hcnlib.users import Crowd, draw_users

TOLERANCE = 1e-7
FIRST_GUESS = 0.25
MAX_SWEEPS = 10_000
LANES = 8  # lists of busy locations are padded to a multiple of this, for vector instructions


class Patches(NamedTuple):
    """Within a tile, the locations with the same macro and small cell lie side by side."""

    first: Ints  # (tiles + 1,) each tile's patches
    table: Ints  # (patches, 5) columns: macro, small cell or -1, the macro's row, start, stop
    location: Ints  # (tiles, width)
    signal_w: Floats  # (tiles, 2, width) from the macro, and from the small cell


class Busy(NamedTuple):
    """The same tables for the locations that have users in this epoch."""

    patch: Ints  # (patches, 3) columns: start, stop, server
    length: Ints  # (tiles,) padded to whole vectors
    column: Ints  # (tiles, width) where each sits in the full tables
    values: Floats  # (tiles, 2, width) demand in bit/s, and signal in W
    received_w: Floats  # (rows * width,) packed tile by tile; see `_packed`
    share: Floats  # (2, patches) each patch's part of its server's load, and its last change
    activity: Floats  # (cells + tiles,) min(load, 1), then the far sources
    work: Floats  # (width,)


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


def lay_out(
    network: Network, gains: Gains, macro: Ints, small: Ints, far_share: float
) -> tuple[Field, Patches, Busy]:
    """Sort locations into tiles and patches. `macro` and `small` give each location's servers."""
    tiles = [tile[np.lexsort((small[tile], macro[tile]))] for tile in network.tiles()]
    width = (max(map(len, tiles)) // LANES + 1) * LANES
    location, signal_w = np.zeros((len(tiles), width), np.uint32), np.ones((len(tiles), 2, width))

    def interferers(t: int, tile: Ints) -> tuple[Floats, Ints]:
        received_w, columns = network.tx_w[:, None] * gains(tile), np.arange(len(tile))
        servers = np.array([macro[tile], np.where(small[tile] < 0, macro[tile], small[tile])])
        location[t, columns], signal_w[t, :, : len(tile)] = tile, received_w[servers, columns]
        if (deaf := np.argwhere(signal_w[t] <= 0)).size:
            which, j = deaf[0]
            name = network.names[servers[which, j]]
            raise InputError(f"the gain from {name!r} to location {tile[j]}, which it serves, is 0")
        received_w[servers, columns] = 0
        return received_w, servers.ravel()

    field = near_field((interferers(*item) for item in enumerate(tiles)), width, far_share)
    first, table = [0], []
    for t, tile in enumerate(tiles):
        sources = field.source[field.first_row[t] : field.first_row[t + 1]]
        starts = np.flatnonzero(np.diff([macro[tile], small[tile]], prepend=-2).any(0))
        for start, stop in zip(starts, [*starts[1:], len(tile)], strict=True):
            m, s = macro[tile[start]], small[tile[start]]
            table.append((m, s, field.first_row[t] + np.searchsorted(sources, m), start, stop))
        first.append(len(table))
    busy = Busy(
        np.zeros((len(table), 3), int),
        np.zeros(len(tiles), int),
        np.zeros_like(location),
        np.zeros_like(signal_w),
        np.zeros(field.received_w.size, field.received_w.dtype),
        np.zeros((2, len(table))),
        np.zeros(network.cells + len(tiles)),
        np.zeros(width),
    )
    return field, Patches(np.array(first), np.array(table), location, signal_w), busy


@compiled
def _packed(model: Offloading, tile: int, row: int) -> int:
    """Where a row starts in `busy.received_w`. A tile's rows adjoin, so that they stream."""
    first = model.field.first_row[tile]
    return int(first * len(model.busy.work) + (row - first) * model.busy.length[tile])


@compiled
def _take(values: Floats, columns: Ints, out: Floats) -> None:
    for j in range(len(columns)):
        out[j] = values[columns[j]]


@compiled
def gather(model: Offloading) -> None:
    """Keep only the locations with demand, as most are empty in any one epoch."""
    field, patches, busy = model.field, model.patches, model.busy
    for tile in range(len(patches.location)):
        column, demand_bps, count = busy.column[tile], busy.values[tile, 0], 0
        for p in range(patches.first[tile], patches.first[tile + 1]):
            busy.patch[p, 0] = count
            for j in range(np.uint64(patches.table[p, 3]), np.uint64(patches.table[p, 4])):
                here_bps = model.demand_bps[patches.location[tile, j]]
                column[np.uint64(count)], demand_bps[np.uint64(count)] = j, here_bps
                count += here_bps > 0
            busy.patch[p, 1] = count
        busy.length[tile] = (count + LANES - 1) // LANES * LANES
        column = column[: busy.length[tile]]
        _take(patches.signal_w[tile, 0], column, busy.values[tile, 1])
        for row in range(field.first_row[tile], field.first_row[tile + 1]):
            _take(field.received_w[row], column, busy.received_w[_packed(model, tile, row) :])


@compiled
def _assign(model: Offloading, cells: Cells) -> None:
    """Give each hotspot to its small cell if that is on, and the macro then interferes there."""
    patches, busy = model.patches, model.busy
    for tile in range(len(patches.location)):
        for p in range(patches.first[tile], patches.first[tile + 1]):
            macro, small, row = patches.table[p, 0], patches.table[p, 1], patches.table[p, 2]
            offloaded = small >= 0 and cells.on[small]
            busy.patch[p, 2] = small if offloaded else macro
            macro_w = busy.received_w[_packed(model, tile, row) :]
            for j in range(busy.patch[p, 0], busy.patch[p, 1] * (small >= 0)):
                column = busy.column[tile, j]
                busy.values[tile, 1, j] = patches.signal_w[tile, int(offloaded), column]
                macro_w[j] = patches.signal_w[tile, 0, column] * offloaded


@compiled
def _airtime(model: Offloading, tile: int) -> None:
    """The share of the epoch that each busy location of a tile needs, into `busy.work`."""
    field, busy, work, count = model.field, model.busy, model.busy.work, model.busy.length[tile]
    busy.activity[len(model.static_w) + tile] = far_activity(field, tile, busy.activity)
    for j in range(count):
        work[j] = model.noise_w
    for row in range(field.first_row[tile], field.first_row[tile + 1], UNROLL):
        source = field.source[row:]
        a_w = busy.received_w[_packed(model, tile, row) :]
        b_w, c_w, d_w = a_w[count:], a_w[2 * count :], a_w[3 * count :]
        a, b = busy.activity[source[0]], busy.activity[source[1]]
        c, d = busy.activity[source[2]], busy.activity[source[3]]
        for j in range(count):  # the denominators of (4) and (5)
            work[j] += a * a_w[j] + b * b_w[j] + c * c_w[j] + d * d_w[j]
    demand_bps, signal_w = busy.values[tile, 0], busy.values[tile, 1]
    bps_per_nat = model.bandwidth_hz / LN2
    for j in range(count):
        work[j] = demand_bps[j] / (bps_per_nat * log1p_ratio(signal_w[j], work[j]))  # (6), (7)


@compiled
def _add(busy: Busy, patch: int, load: Floats, amount: float) -> None:
    cell = busy.patch[patch, 2]
    busy.share[0, patch] += amount
    load[cell] += amount
    busy.activity[cell] = min(max(load[cell], 0.0), 1.0)


@compiled
def sweep(model: Offloading, load: Floats) -> tuple[float, float]:
    """Apply (8) and (9) once, tile by tile. Return the largest change in a load, and their sum."""
    patches, busy, change, moved = model.patches, model.busy, 0.0, 0.0
    for tile in range(len(patches.location)):
        _airtime(model, tile)
        for p in range(patches.first[tile], patches.first[tile + 1]):
            share, cell = total(busy.work[busy.patch[p, 0] : busy.patch[p, 1]]), busy.patch[p, 2]
            busy.share[1, p] = share - busy.share[0, p]
            _add(busy, p, load, busy.share[1, p])
            change = max(change, abs(busy.share[1, p]) / max(load[cell], 1.0))
            moved += abs(busy.share[1, p])
    return change, moved


@compiled
def _cost(model: Offloading, cells: Cells) -> float:
    cost = 0.0
    for c in range(len(cells.on)):
        power_w = cell_power_w(model.static_w[c], model.dynamic_w[c], cells.load[c])
        cells.power_w[c] = power_w * cells.on[c]  # (10), (11)
        cost += cells.power_w[c] + qos_cost(model.objective, cells.load[c])  # (12), and (13b)
    return cost


@price.register(Offloading)
@compiled
def solve(model: Offloading, cells: Cells, ceiling: float) -> float:
    """Sweep to the fixed point.

    Under a ceiling it starts from zero, so that loads only rise and a pattern that passes the
    ceiling can be dropped at once. Without one, it starts from a guess and takes short cuts.
    """
    busy, hurry = model.busy, ceiling == np.inf
    _assign(model, cells)
    cells.load[:], busy.share[:] = 0.0, 0.0
    for c in range(len(cells.on)):
        busy.activity[c] = FIRST_GUESS * (hurry and cells.on[c])
    last_change, last_moved, rate = np.inf, np.inf, 0.0
    for count in range(MAX_SWEEPS):
        change, moved = sweep(model, cells.load)
        rate = change / last_change if 0 < last_change < np.inf else rate
        # Changes shrink by `rate` a sweep, so the second test bounds all those still to come.
        if count > 0 and change < TOLERANCE and change * rate <= TOLERANCE * abs(1 - rate):
            return _cost(model, cells)
        if not hurry and _cost(model, cells) > ceiling:
            return np.inf
        if hurry and count in (3, 5, 7, 9) and moved < 0.8 * last_moved:
            for p in range(len(busy.patch)):  # Aitken: make the changes still to come at once
                _add(busy, p, cells.load, busy.share[1, p] * moved / (last_moved - moved))
            change = np.inf
        last_change, last_moved = change, moved
    raise RuntimeError("the load coupling did not converge")


@serve.register(Offloading)
@compiled
def _serve(model: Offloading, cells: Cells, may_wake: bool) -> float:
    cost, patches, busy = solve(model, cells, np.inf), model.patches, model.busy
    cells.offered_bps[:] = 0.0
    for tile in range(len(patches.location)):
        for p in range(patches.first[tile], patches.first[tile + 1]):
            start, stop, cell = busy.patch[p, 0], busy.patch[p, 1], busy.patch[p, 2]
            cells.offered_bps[cell] += total(busy.values[tile, 0, start:stop])
    return cost


@arrive.register(Offloading)
@compiled
def _arrive(model: Offloading, amount: Floats, key: np.uint64, state: Ints) -> None:
    draw_users(model.crowd, amount, key, state, model.demand_bps)  # the state is (1) and (2)
    gather(model)


@fresh.register(Offloading)
def _fresh(model: Offloading) -> Offloading:
    busy = Busy._make(map(np.zeros_like, model.busy))
    return model._replace(busy=busy, demand_bps=np.zeros_like(model.demand_bps))


@with_demand.register(Offloading)
def _with_demand(model: Offloading, demand_bps: Floats) -> Offloading:
    model = _fresh(model)._replace(demand_bps=demand_bps)
    gather(model)
    return model


def links(model: Offloading, cells: Cells, activity: Floats) -> tuple[Ints, Floats]:
    """Each location's server and rate in bit/s, when each cell sends `activity` of the time."""
    model = _with_demand(model, np.ones_like(model.demand_bps))
    patches, busy = model.patches, model.busy
    _assign(model, cells)
    busy.activity[: len(activity)] = activity * cells.on
    server, rate_bps = np.zeros(len(model.demand_bps), int), np.zeros_like(model.demand_bps)
    for tile, location in enumerate(patches.location):
        _airtime(model, tile)
        for start, stop, cell in busy.patch[patches.first[tile] : patches.first[tile + 1]]:
            server[location[start:stop]] = cell
            rate_bps[location[start:stop]] = 1 / busy.work[start:stop]
    return server, rate_bps
