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
from hcnlib.far_field import Splitter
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


@compiled
def gather(model: Offloading) -> None:
    """Keep only the locations with demand, as most are empty in any one epoch."""
    patches, busy = model.patches, model.busy
    for tile in range(len(patches.location)):
        start, count = busy.first[tile, IN_VALUES], 0
        demand_bps = busy.values[DEMAND, start:]
        macro_w = busy.values[SIGNAL, start:]
        small_w = busy.values[STAND_IN, start:]
        for p in range(patches.first[tile], patches.first[tile + 1]):
            busy.patch[p, START], busy.patch[p, SERVER] = count, patches.servers[p, MACRO]
            for j in range(np.uint64(patches.span[p, START]), np.uint64(patches.span[p, STOP])):
                here_bps = model.demand_bps[patches.location[tile, j]]
                busy.column[np.uint64(count)], demand_bps[np.uint64(count)] = j, here_bps
                count += here_bps > 0
            busy.patch[p, STOP] = count
            if patches.servers[p, SMALL] >= 0:
                for j in range(busy.patch[p, START], count):
                    small_w[j] = patches.signal_w[tile, SMALL, busy.column[j]]
        column = busy.column[: (count + LANES - 1) // LANES * LANES]
        for j in range(len(column)):
            macro_w[j] = patches.signal_w[tile, MACRO, column[j]]
        size = select(model.field, tile, column, busy.received[busy.first[tile, IN_RECEIVED] :])
        busy.first[tile + 1, IN_VALUES] = start + len(column)
        busy.first[tile + 1, IN_RECEIVED] = busy.first[tile, IN_RECEIVED] + size


@compiled
def _assign(model: Offloading, cells: Cells) -> None:
    """Give each hotspot to its small cell if that is on, and otherwise to its macro."""
    patches, busy = model.patches, model.busy
    for tile in range(len(patches.location)):
        signal_w = busy.values[SIGNAL, busy.first[tile, IN_VALUES] :]
        other_w = busy.values[STAND_IN, busy.first[tile, IN_VALUES] :]
        for p in range(patches.first[tile], patches.first[tile + 1]):
            macro, small = patches.servers[p, MACRO], patches.servers[p, SMALL]
            server = small if small >= 0 and cells.on[small] else macro
            if server != busy.patch[p, SERVER]:
                busy.patch[p, SERVER] = server
                for j in range(busy.patch[p, START], busy.patch[p, STOP]):
                    signal_w[j], other_w[j] = other_w[j], signal_w[j]


@compiled
def _airtime(model: Offloading, tile: int) -> None:
    """The share of the epoch that each busy location of a tile needs, into `busy.work`."""
    patches, busy = model.patches, model.busy
    demand_bps = busy.values[DEMAND, busy.first[tile, IN_VALUES] :]
    signal_w = busy.values[SIGNAL, busy.first[tile, IN_VALUES] :]
    other_w = busy.values[STAND_IN, busy.first[tile, IN_VALUES] :]
    count = busy.first[tile + 1, IN_VALUES] - busy.first[tile, IN_VALUES]
    work = busy.work[:count]  # first, the denominators of (4) and (5)
    for j in range(count):
        work[j] = model.noise_w
    for p in range(patches.first[tile], patches.first[tile + 1]):
        macro = patches.servers[p, MACRO]
        if busy.patch[p, SERVER] != macro:  # offloaded, so its own macro interferes
            activity = busy.activity[macro]
            for j in range(np.uint64(busy.patch[p, START]), np.uint64(busy.patch[p, STOP])):
                work[j] += activity * other_w[j]
    received = busy.received[busy.first[tile, IN_RECEIVED] :]
    add_interference(model.field, tile, received, busy.activity, work)
    bps_per_nat = model.bandwidth_hz / LN2
    for j in range(count):
        work[j] = demand_bps[j] / (bps_per_nat * log1p_ratio(signal_w[j], work[j]))  # (6), (7)


@compiled
def _add(busy: Busy, patch: int, load: Floats, amount: float) -> None:
    cell = busy.patch[patch, SERVER]
    busy.share[SHARE, patch] += amount
    load[cell] += amount
    busy.activity[cell] = min(max(load[cell], 0.0), 1.0)


@compiled
def sweep(model: Offloading, load: Floats) -> float:
    """Apply (8) and (9) once, tile by tile. Return the largest relative change in a load."""
    patches, busy, change = model.patches, model.busy, 0.0
    for tile in range(len(patches.location)):
        _airtime(model, tile)
        for p in range(patches.first[tile], patches.first[tile + 1]):
            share = total(busy.work[busy.patch[p, START] : busy.patch[p, STOP]])
            step = share - busy.share[SHARE, p]
            _add(busy, p, load, step)
            busy.share[CHANGE, p] = step / max(load[busy.patch[p, SERVER]], IDLE)
            change = max(change, abs(busy.share[CHANGE, p]))
    return change


@compiled
def _look_ahead(busy: Busy, load: Floats, may_leap: bool) -> float:
    """The largest change still to come, judged from the last two sweeps (Anderson, 1965).

    If allowed, and the changes are shrinking, all those to come are made at once.
    """
    share, change = busy.share[SHARE], busy.share[CHANGE]
    last_share, last_change = busy.share[LAST_SHARE], busy.share[LAST_CHANGE]
    now, both, before = dot(change, change), dot(change, last_change), dot(last_change, last_change)
    factor = (both - now) / max(now - 2 * both + before, 1e-300)
    largest = 0.0
    for p in range(len(share)):
        ahead = max(factor * (share[p] - last_share[p]), -share[p])
        largest = max(largest, abs(ahead) / max(load[busy.patch[p, SERVER]], IDLE))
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
    # Only servers get a guess, as no sweep would correct one for a cell that serves nowhere.
    for server in busy.patch[:, SERVER]:
        busy.activity[server] = FIRST_GUESS if hurry else 0.0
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
        demand_bps = busy.values[DEMAND, busy.first[tile, IN_VALUES] :]
        for p in range(patches.first[tile], patches.first[tile + 1]):
            start, stop, cell = busy.patch[p, START], busy.patch[p, STOP], busy.patch[p, SERVER]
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
