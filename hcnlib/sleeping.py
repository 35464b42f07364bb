"""TACT's network: any cell may sleep, and its locations join the cells that are still on.

Traffic is a fluid. A location joins the active cell with the largest

    rate / ((1 - q) P + ς / (1 - load)²)

which is the cell whose cost, power ψ plus ς times delay ω, it raises least. With ς > 0 the loads
depend on the choices and the choices on the loads, so we average the choices over the slots of
a stage. That is the Frank-Wolfe method, and it lets a location split its traffic.
"""

from typing import NamedTuple

import numpy as np

from hcnlib.jit import Bools, Floats, Ints, compiled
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
from hcnlib.network import TIE
from hcnlib.numerics import LN2, copy, dot, log1p_ratio, random_bits

GAP = 2e-3
"""Association stops once its load-dependent cost is provably this close to the least."""
PROBES = 3  # places in the memo where an association may be kept
MAX_SLOTS = 100_000
MAX_GAINS = 20_000_000
"""Any cell may have to serve any location, so this model keeps every gain."""


class Memo(NamedTuple):
    """Associations already worked out. At ς = 0 one holds for every traffic level."""

    known: Bools  # (slots,)
    on: Bools  # (slots, cells)
    level: Floats  # (slots, regions)
    per_level: Floats  # (slots, 2, cells, regions) load and offered bit/s, for a level of 1


def new_memo(slots: int, cells: int, regions: int) -> Memo:
    return Memo(
        np.zeros(slots, bool),
        np.zeros((slots, cells), bool),
        np.zeros((slots, regions)),
        np.zeros((slots, 2, cells, regions)),
    )


class Work(NamedTuple):
    s_per_bit: Floats  # (cells, locations)
    lowest: Floats  # (locations,)
    server: Ints  # (locations,)
    choice: Floats  # (2, cells, regions) like `Memo.per_level`, for a single slot
    load: Floats  # (2, cells) of the average so far, and of that slot
    level: Floats  # (regions,) this stage's traffic


def new_work(cells: int, locations: int, regions: int) -> Work:
    return Work(
        np.zeros((cells, locations)),
        np.zeros(locations),
        np.zeros(locations, np.uint64),
        np.zeros((2, cells, regions)),
        np.zeros((2, cells)),
        np.ones(regions),
    )


class Sleeping(NamedTuple):
    received_w: Floats  # (cells, locations)
    base_bps: Floats  # (locations,) demand is this times the level of the location's region
    region: Ints  # (locations,)
    home_share: Floats  # (cells, regions) each home region's traffic, over its mean
    static_w: Floats
    dynamic_w: Floats
    bandwidth_hz: float
    noise_w: float
    interference: float
    objective: Objective
    memo: Memo
    work: Work


@compiled
def _rates(model: Sleeping, on: Bools) -> None:
    """The inverse of the Shannon rate from each active cell to each location."""
    all_w, bps_per_nat = model.work.lowest, model.bandwidth_hz / LN2
    all_w[:] = 0.0
    for c in range(len(on)):
        for j in range(len(all_w) * on[c]):
            all_w[j] += model.received_w[c, j]
    for c in range(len(on)):
        signal_w, s_per_bit = model.received_w[c], model.work.s_per_bit[c]
        for j in range(len(all_w) * on[c]):
            unwanted_w = model.interference * (all_w[j] - signal_w[j]) + model.noise_w
            s_per_bit[j] = 1 / (bps_per_nat * log1p_ratio(signal_w[j], unwanted_w))


@compiled
def marginal_w(model: Sleeping, cell: int, load: float) -> float:
    """The slope of a cell's cost in its load, carried on in a straight line past the limit."""
    served = min(load, model.objective.load_limit)
    idle = 1 - served
    delay = (1 + 2 * (load - served) / idle) / (idle * idle)
    # The floor lets the best rate decide where power does not depend on load (q = 1).
    return max(model.dynamic_w[cell] + model.objective.delay_w * delay, 1e-9)


@compiled
def _choose(model: Sleeping, on: Bools) -> None:
    """Step 2 of the algorithm: each location picks its cell at the loads so far."""
    work = model.work
    lowest, server = work.lowest, work.server
    lowest[:] = np.inf
    for c in range(len(on)):
        weight, s_per_bit = marginal_w(model, c, work.load[0, c]), work.s_per_bit[c]
        for j in range(len(lowest) * on[c]):
            better = weight * s_per_bit[j] < lowest[j] * (1 - TIE)
            lowest[j] = weight * s_per_bit[j] if better else lowest[j]
            server[j] = np.uint64(c) if better else server[j]
    work.choice[:] = 0.0
    for j in range(len(lowest)):
        work.choice[0, server[j], model.region[j]] += (
            model.base_bps[j] * work.s_per_bit[server[j], j]
        )
        work.choice[1, server[j], model.region[j]] += model.base_bps[j]
    for c in range(len(on)):
        work.load[1, c] = dot(work.choice[0, c], work.level)


@compiled
def _slope(model: Sleeping, step: float) -> float:
    """How the cost changes on the way from the average so far to the latest choice."""
    now, chosen, slope = model.work.load[0], model.work.load[1], 0.0
    for c in range(len(now)):
        slope += marginal_w(model, c, now[c] + step * (chosen[c] - now[c])) * (chosen[c] - now[c])
    return slope


@compiled
def _best_step(model: Sleeping) -> float:
    low, high = 0.0, 1.0
    while high - low > 0.01 * high and high > 1e-15:
        middle = (low + high) / 2
        low, high = (middle, high) if _slope(model, middle) < 0 else (low, middle)
    return high


@compiled
def associate(model: Sleeping, on: Bools, average: Floats) -> None:
    """Fill `average`, shaped like `Work.choice`, with the association under a pattern."""
    work, objective = model.work, model.objective
    _rates(model, on)
    work.load[:], average[:] = 0.0, 0.0
    for slot in range(MAX_SLOTS):
        _choose(model, on)
        cost = 0.0
        for c in range(len(on)):
            load = work.load[0, c]
            cost += model.dynamic_w[c] * load + qos_cost(objective, load)
            cost += marginal_w(model, c, load) * max(load - objective.load_limit, 0.0)
        if slot > 0 and -_slope(model, 0.0) <= GAP * cost:
            return
        step = _best_step(model) if slot > 0 else 1.0
        for c in range(len(on)):
            work.load[0, c] += step * (work.load[1, c] - work.load[0, c])
            for r in range(len(work.level)):
                average[0, c, r] += step * (work.choice[0, c, r] - average[0, c, r])
                average[1, c, r] += step * (work.choice[1, c, r] - average[1, c, r])
        if objective.delay_w == 0:
            return
    raise RuntimeError("the association did not converge")


@compiled
def _recall(model: Sleeping, on: Bools) -> int:
    """The memo's slot for this pattern and traffic, worked out now if need be."""
    memo, level = model.memo, model.work.level
    levels = len(level) * (model.objective.delay_w > 0)
    code = np.uint64(0)
    for r in range(levels):
        code = random_bits(code ^ np.float64(level[r]).view(np.uint64), 1)
    for c in range(len(on)):
        code += np.uint64(on[c]) << np.uint64(c % 61)
    slots = len(memo.known)
    for probe in range(PROBES):
        slot = (np.int64(code % np.uint64(slots)) + probe * (slots // PROBES)) % slots
        same = memo.known[slot]
        for c in range(len(on)):
            same &= memo.on[slot, c] == on[c]
        for r in range(levels):
            same &= memo.level[slot, r] == level[r]
        if same:
            return int(slot)
        if not memo.known[slot]:
            break
    memo.known[slot] = False
    associate(model, on, memo.per_level[slot])
    copy(on, memo.on[slot])
    copy(level, memo.level[slot])
    memo.known[slot] = True
    return int(slot)


@compiled
def _count(on: Bools) -> int:
    count = 0
    for is_on in on:
        count += is_on
    return count


@compiled
def _overload(model: Sleeping, cells: Cells) -> float:
    """Fill in the loads, and return how far they pass the limit in all. Zero is feasible."""
    if _count(cells.on) == 0:
        cells.load[:], cells.offered_bps[:] = 0.0, 0.0
        return np.inf
    per_level, excess = model.memo.per_level[_recall(model, cells.on)], 0.0
    for c in range(len(cells.on)):
        cells.load[c] = dot(per_level[0, c], model.work.level)
        cells.offered_bps[c] = dot(per_level[1, c], model.work.level)
        excess += max(cells.load[c] - model.objective.load_limit, 0.0)
    return excess


@compiled
def _cost(model: Sleeping, cells: Cells, outage: bool) -> float:
    """ψ + ς ω. An outage is charged as if every cell were on and full."""
    cost = 0.0
    for c in range(len(cells.on)):
        load = 1.0 if outage else cells.load[c]
        power_w = cell_power_w(model.static_w[c], model.dynamic_w[c], load)
        cells.power_w[c] = power_w * (outage or cells.on[c])
        cost += cells.power_w[c] + qos_cost(model.objective, load)
    return cost


@price.register(Sleeping)
@compiled
def _price(model: Sleeping, cells: Cells, ceiling: float) -> float:
    static_w = 0.0
    for c in range(len(cells.on)):
        static_w += model.static_w[c] * cells.on[c]
    if static_w > ceiling:
        return np.inf
    infeasible = _overload(model, cells) > 0
    if infeasible and _count(cells.on) < len(cells.on):
        return np.inf
    return _cost(model, cells, infeasible)


@serve.register(Sleeping)
@compiled
def _serve(model: Sleeping, cells: Cells, may_wake: bool) -> float:
    """Step 3: while the pattern is infeasible, wake the cell that leaves the least overload."""
    excess = _overload(model, cells)
    while may_wake and excess > 0 and _count(cells.on) < len(cells.on):
        least, best = np.inf, -1
        for c in range(len(cells.on)):
            if not cells.on[c]:
                cells.on[c] = True
                left = _overload(model, cells)
                cells.on[c] = False
                if best < 0 or left < least * (1 - TIE):
                    least, best = left, c
        cells.on[best] = True
        excess = _overload(model, cells)
    return _cost(model, cells, excess > 0)


@arrive.register(Sleeping)
@compiled
def _arrive(model: Sleeping, amount: Floats, key: np.uint64, state: Ints) -> None:
    copy(amount, model.work.level)
    for c in range(len(state)):
        state[c] = dot(model.home_share[c], amount) > 1 + 1e-9  # the boundary is the mean


@fresh.register(Sleeping)
def _fresh(model: Sleeping) -> Sleeping:
    # The memo is shared: an entry is a pure function of its key, which is checked on every use.
    cells, locations = model.received_w.shape
    return model._replace(work=new_work(cells, locations, len(model.work.level)))


@with_demand.register(Sleeping)
def _with_demand(model: Sleeping, demand_bps: Floats) -> Sleeping:
    cells, locations = model.received_w.shape
    return model._replace(
        base_bps=demand_bps,
        region=np.zeros_like(model.region),
        memo=new_memo(1, cells, 1),
        work=new_work(cells, locations, 1),
    )


def servers(model: Sleeping, on: Bools, load: Floats) -> Ints:
    """The cell that each location would join under a pattern, at the given loads."""
    model = _fresh(model)
    model.work.load[0] = load
    _rates(model, on)
    _choose(model, on)
    return model.work.server.astype(int)
