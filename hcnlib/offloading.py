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
from hcnlib.interference import Field, add_interference, near_field, select
from hcnlib.jit import Floats, Ints, compiled, hear_interrupt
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
from hcnlib.numerics import LN2, aligned_zeros, dot, log1p_ratio, total
from hcnlib.users import Crowd, draw_users

TOLERANCE = 1e-7  # relative, since a busy cell may hang on a nearly idle one's interference
LUMPED_TOLERANCE = 3e-5  # with a far field, whose own error is up to a hundred times that
IDLE = 1e-6  # changes to a load below this are measured against this
FIRST_GUESS = 0.25
MAX_LEAPS = 30
MAX_SWEEPS = 10_000
LANES = 8  # lists of busy locations are padded to a multiple of this, for vector instructions


class Patches(NamedTuple):
    """Within a tile, the locations with the same macro and small cell lie side by side."""

    first: Ints  # (tiles + 1,) each tile's patches
    table: Ints  # (patches, 4) columns: macro, small cell or -1, start, stop
    location: Ints  # (tiles, width)
    signal_w: Floats  # (tiles, 2, width) from the macro, and from the small cell


class Busy(NamedTuple):
    """The same tables for the locations that have users in this epoch."""

    first: Ints  # (tiles + 1, 2) where each tile starts in `values`, and in `received`
    patch: Ints  # (patches, 3) columns: start, stop, server
    values: Floats  # (3, tiles * width) demand in bit/s; W from the server, and from its stand-in
    received: Floats  # the field's columns for these locations
    share: Floats  # (4, patches) part of the server's load, and its change; both a sweep before
    activity: Floats  # (cells + tiles,) min(load, 1), then the far sources
    column: Ints  # (width,) where one tile's locations sit in the full tables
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
    field = near_field(heard, network.is_macro, width, far_share)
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
    return field, Patches(np.array(first), np.array(table), location, signal_w), busy


@compiled
def gather(model: Offloading) -> None:
    """Keep only the locations with demand, as most are empty in any one epoch."""
    patches, busy = model.patches, model.busy
    for tile in range(len(patches.location)):
        start, count = busy.first[tile, 0], 0
        demand_bps = busy.values[0, start:]
        macro_w = busy.values[1, start:]
        small_w = busy.values[2, start:]
        for p in range(patches.first[tile], patches.first[tile + 1]):
            busy.patch[p, 0], busy.patch[p, 2] = count, patches.table[p, 0]
            for j in range(np.uint64(patches.table[p, 2]), np.uint64(patches.table[p, 3])):
                here_bps = model.demand_bps[patches.location[tile, j]]
                busy.column[np.uint64(count)], demand_bps[np.uint64(count)] = j, here_bps
                count += here_bps > 0
            busy.patch[p, 1] = count
            for j in range(busy.patch[p, 0], count * (patches.table[p, 1] >= 0)):
                small_w[j] = patches.signal_w[tile, 1, busy.column[j]]
        column = busy.column[: (count + LANES - 1) // LANES * LANES]
        for j in range(len(column)):
            macro_w[j] = patches.signal_w[tile, 0, column[j]]
        size = select(model.field, tile, column, busy.received[busy.first[tile, 1] :])
        busy.first[tile + 1, 0] = start + len(column)
        busy.first[tile + 1, 1] = busy.first[tile, 1] + size


@compiled
def _assign(model: Offloading, cells: Cells) -> None:
    """Give each hotspot to its small cell if that is on, and otherwise to its macro."""
    patches, busy = model.patches, model.busy
    for tile in range(len(patches.location)):
        signal_w = busy.values[1, busy.first[tile, 0] :]
        other_w = busy.values[2, busy.first[tile, 0] :]
        for p in range(patches.first[tile], patches.first[tile + 1]):
            macro, small = patches.table[p, 0], patches.table[p, 1]
            server = small if small >= 0 and cells.on[small] else macro
            if server != busy.patch[p, 2]:
                busy.patch[p, 2] = server
                for j in range(busy.patch[p, 0], busy.patch[p, 1]):
                    signal_w[j], other_w[j] = other_w[j], signal_w[j]


@compiled
def _airtime(model: Offloading, tile: int) -> None:
    """The share of the epoch that each busy location of a tile needs, into `busy.work`."""
    patches, busy = model.patches, model.busy
    demand_bps = busy.values[0, busy.first[tile, 0] :]
    signal_w = busy.values[1, busy.first[tile, 0] :]
    other_w = busy.values[2, busy.first[tile, 0] :]
    count = busy.first[tile + 1, 0] - busy.first[tile, 0]
    work = busy.work[:count]  # first, the denominators of (4) and (5)
    for j in range(count):
        work[j] = model.noise_w
    for p in range(patches.first[tile], patches.first[tile + 1]):
        if busy.patch[p, 2] != patches.table[p, 0]:  # offloaded, so its own macro interferes
            activity = busy.activity[patches.table[p, 0]]
            for j in range(np.uint64(busy.patch[p, 0]), np.uint64(busy.patch[p, 1])):
                work[j] += activity * other_w[j]
    add_interference(model.field, tile, busy.received[busy.first[tile, 1] :], busy.activity, work)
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
def sweep(model: Offloading, load: Floats) -> float:
    """Apply (8) and (9) once, tile by tile. Return the largest relative change in a load."""
    patches, busy, change = model.patches, model.busy, 0.0
    for tile in range(len(patches.location)):
        _airtime(model, tile)
        for p in range(patches.first[tile], patches.first[tile + 1]):
            step = total(busy.work[busy.patch[p, 0] : busy.patch[p, 1]]) - busy.share[0, p]
            _add(busy, p, load, step)
            busy.share[1, p] = step / max(load[busy.patch[p, 2]], IDLE)
            change = max(change, abs(busy.share[1, p]))
    return change


@compiled
def _look_ahead(busy: Busy, load: Floats, may_leap: bool) -> float:
    """The largest change still to come, judged from the last two sweeps (Anderson, 1965).

    If allowed, and the changes are shrinking, all those to come are made at once.
    """
    share, change = busy.share[0], busy.share[1]
    last_share, last_change = busy.share[2], busy.share[3]
    now, both, before = dot(change, change), dot(change, last_change), dot(last_change, last_change)
    factor = (both - now) / max(now - 2 * both + before, 1e-300)
    largest = 0.0
    for p in range(len(share)):
        ahead = max(factor * (share[p] - last_share[p]), -share[p])
        largest = max(largest, abs(ahead) / max(load[busy.patch[p, 2]], IDLE))
        last_share[p], last_change[p] = share[p], change[p]
        if may_leap and now < 0.7 * before:
            _add(busy, p, load, ahead)
    return largest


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
    cells.load[:], busy.share[:], busy.activity[:] = 0.0, 0.0, 0.0
    for server in busy.patch[:, 2]:  # no sweep would correct a guess for a cell that serves nowhere
        busy.activity[server] = FIRST_GUESS * hurry
    tolerance = TOLERANCE if model.field.exact else LUMPED_TOLERANCE
    for count in range(MAX_SWEEPS):
        hear_interrupt()
        change = sweep(model, cells.load)
        if not hurry and _cost(model, cells) > ceiling:
            return np.inf
        ahead = _look_ahead(busy, cells.load, hurry and 1 < count < MAX_LEAPS)
        if count > 0 and max(change, ahead) < tolerance:
            return _cost(model, cells)
    raise RuntimeError("the load coupling did not converge")


@serve.register(Offloading)
@compiled
def _serve(model: Offloading, cells: Cells, may_wake: bool) -> float:
    cost, patches, busy = solve(model, cells, np.inf), model.patches, model.busy
    cells.offered_bps[:] = 0.0
    for tile in range(len(patches.location)):
        demand_bps = busy.values[0, busy.first[tile, 0] :]
        for p in range(patches.first[tile], patches.first[tile + 1]):
            start, stop, cell = busy.patch[p, 0], busy.patch[p, 1], busy.patch[p, 2]
            cells.offered_bps[cell] += total(demand_bps[start:stop])
    return cost


@arrive.register(Offloading)
@compiled
def _arrive(model: Offloading, amount: Floats, key: np.uint64, state: Ints) -> None:
    draw_users(model.crowd, amount, key, state, model.demand_bps)  # the state is (1) and (2)
    gather(model)


@fresh.register(Offloading)
def _fresh(model: Offloading) -> Offloading:
    busy = Busy._make(map(aligned_zeros, model.busy))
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
