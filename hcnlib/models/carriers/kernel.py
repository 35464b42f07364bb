"""An epoch of `carriers`, compiled.

Read `equations.py` first. Its steps are here under the same names: `hear`, `rates` and
`pooled_load`. `update` applies them to one sector, and `solve` repeats that until the loads settle.
"""

import numpy as np

from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.kernels.jit import compiled, compiled_reduction, hear_interrupt
from hcnlib.kernels.numerics import copy, dot, log1p_ratio, total
from hcnlib.models import operations
from hcnlib.models.carriers.simulator import Carriers, new_scratch
from hcnlib.models.fixed_point import IDLE, MAX_ROUNDS, leap_factor, may_leap
from hcnlib.models.interference import add_interference
from hcnlib.models.operations import Cells
from hcnlib.models.promise import next_allowance, strain

COLUMNS = ("congested", "slow", "avoidable", "guarded")
MOST_KBPS = 2.0**31 - 1
NEARLY = 1e4
"""A round seldom shrinks the error by more than this. If one does, another follows."""


@compiled
def _differences(sim: Carriers, f: int, other: int) -> tuple[int, int]:
    """How many sectors send on carrier f, and how many send differently on the other.

    The differences go into `work.difference`.
    """
    activity = sim.work.activity[f]
    others = sim.work.activity[other]
    difference = sim.work.difference
    sending = differing = 0
    for slot in range(len(difference)):
        difference[slot] = activity[slot] - others[slot]
        sending += activity[slot] != 0
        differing += difference[slot] != 0
    return sending, differing


@compiled
def hear(sim: Carriers, s: int, c: int) -> None:
    """The noise and interference on a cell's carrier at each spot, into `work.hearing.heard`.

    A sector's cells are heard in turn, from the lowest. Where most neighbours have both carriers
    awake, it is quicker to mend what the last one heard than to start again.
    """
    work = sim.work
    f = sim.carrier[c]
    last = work.last_heard[0]
    work.last_heard[0] = f
    heard = work.hearing.heard[: sim.field.first_spot[s + 1] - sim.field.first_spot[s]]
    activity = work.activity[f]
    sending = differing = 0
    if sim.field.exact and c > sim.first_cell[s]:
        sending, differing = _differences(sim, f, last)
    if differing < sending:
        more_noise = sim.bands.noise[f] - sim.bands.noise[last]
        for j in range(len(heard)):
            heard[j] += more_noise
        if differing == 0:
            return
        activity = work.difference
    else:
        noise = sim.bands.noise[f]
        for j in range(len(heard)):
            heard[j] = noise
    add_interference(sim.field, sim.field.table, s, activity, work.hearing, True)


@compiled
def rates(sim: Carriers, s: int, c: int) -> None:
    """The rate of one of a sector's cells at each spot, into `work.rate_bps`."""
    f = sim.carrier[c]
    hear(sim, s, c)
    heard = sim.work.hearing.heard
    signal = sim.field.signal[sim.field.first_spot[s] : sim.field.first_spot[s + 1]]
    rate_bps = sim.work.rate_bps[c - sim.first_cell[s], : len(signal)]
    bps_per_nat = sim.bands.bps_per_nat[f]
    most_bps = sim.bands.most_bps[f]
    for j in range(len(rate_bps)):
        rate_bps[j] = min(bps_per_nat * log1p_ratio(signal[j], heard[j]), most_bps)


@compiled_reduction
def pooled_load(sim: Carriers, s: int, combination: int) -> float:
    """A sector's load at the rates last worked out. Bit k is its k-th cell after the lowest."""
    demand_bps = sim.demand_bps[sim.field.first_spot[s] : sim.field.first_spot[s + 1]]
    pooled = sim.work.airtime[: len(demand_bps)]
    copy(sim.work.rate_bps[0, : len(pooled)], pooled)
    for k in range(sim.first_cell[s + 1] - sim.first_cell[s] - 1):
        if combination >> k & 1:
            rate_bps = sim.work.rate_bps[k + 1]
            for j in range(len(pooled)):
                pooled[j] += rate_bps[j]
    load = 0.0
    for j in range(len(pooled)):
        pooled[j] = demand_bps[j] / pooled[j]
        load += pooled[j]
    return load * sim.work.level[s]


@compiled
def combination_of(sim: Carriers, on: Bools, s: int) -> int:
    code = 0
    first = sim.first_cell[s] + 1
    for c in range(first, sim.first_cell[s + 1]):
        code |= int(on[c]) << (c - first)
    return code


@compiled
def set_load(sim: Carriers, on: Bools, s: int, load: float) -> None:
    sim.work.load[s] = load
    for c in range(sim.first_cell[s], sim.first_cell[s + 1]):
        sim.work.activity[sim.carrier[c], sim.field.slot[s]] = min(load, 1.0) if on[c] else 0.0


@compiled
def update(sim: Carriers, on: Bools, s: int) -> None:
    """Apply the equation to one sector."""
    for c in range(sim.first_cell[s], sim.first_cell[s + 1]):
        if on[c]:
            rates(sim, s, c)
    set_load(sim, on, s, pooled_load(sim, s, combination_of(sim, on, s)))


@compiled
def _count_traffic(sim: Carriers, on: Bools, s: int) -> None:
    """A user draws on every awake carrier at once, so each carries in proportion to its rate."""
    work = sim.work
    spots = sim.field.first_spot[s + 1] - sim.field.first_spot[s]
    for c in range(sim.first_cell[s], sim.first_cell[s + 1]):
        rate_bps = work.rate_bps[c - sim.first_cell[s], :spots]
        work.carried_bps[c] = work.level[s] * dot(rate_bps, work.airtime) if on[c] else 0.0


@compiled
def solve(sim: Carriers, on: Bools, tolerance: float) -> None:
    """Go from a guess to the fixed point, leaping ahead where the changes shrink steadily.

    In an exact network every load must settle to the tolerance. With a far field, whose own error
    is far larger, their root mean square must, so that a larger city needs no more rounds.
    """
    work = sim.work
    for s in range(len(work.load)):
        carried = 0.0
        for c in range(sim.first_cell[s], sim.first_cell[s + 1]):
            if on[c]:
                carried += sim.guess[c]
        set_load(sim, on, s, work.level[s] / carried)
    work.last_change[:] = 0.0
    error = np.inf
    for count in range(MAX_ROUNDS):
        hear_interrupt()
        may_be_last = error < NEARLY * tolerance  # only the last round's traffic is kept
        for s in range(len(work.load)):
            before = work.load[s]
            update(sim, on, s)
            if may_be_last:
                _count_traffic(sim, on, s)
            work.change[s] = (work.load[s] - before) / max(work.load[s], IDLE)
        largest = squares = 0.0
        factor = leap_factor(work.change, work.last_change)
        leaps = may_leap(work.change, work.last_change, count)
        for s in range(len(work.load)):
            load = work.load[s]
            ahead = max(factor * (load - work.last_load[s]), -load)
            unsettled = max(abs(work.change[s]), abs(ahead) / max(load, IDLE))
            largest = max(largest, unsettled)
            squares += unsettled**2
            work.last_load[s] = load
            work.last_change[s] = work.change[s]
            if leaps:
                set_load(sim, on, s, load + ahead)
        error = largest if sim.field.exact else np.sqrt(squares / len(work.load))
        if may_be_last and error < tolerance:
            return
    raise RuntimeError("the load coupling did not converge")


@compiled
def cell_power_w(sim: Carriers, c: int, on: bool, load: float) -> float:
    if not on:
        return sim.bands.asleep_w[sim.carrier[c]]
    curve = sim.bands.curve[sim.carrier[c]]
    load = min(load, 1.0)
    k = 1  # the first point of the curve at or past this load
    while curve[k, 0] < load:
        k += 1
    slope = (curve[k, 1] - curve[k - 1, 1]) / (curve[k, 0] - curve[k - 1, 0])
    return curve[k - 1, 1] + slope * (load - curve[k - 1, 0])


@compiled
def penalty_w(sim: Carriers, s: int, load: float) -> float:
    """What a strain above 1 costs. With no floor, that is `overload_w` for each unit of load."""
    excess = strain(sim.objective, sim.work.traffic_bps[s], load) - 1
    return sim.objective.overload_w * sim.objective.load_limit * max(excess, 0.0)


@operations.cost_of.register(Carriers)
@compiled
def cost_of(sim: Carriers, cells: Cells, ceiling: float) -> float:
    if ceiling < np.inf:
        idle_w = 0.0
        for c in range(len(cells.on)):
            idle_w += cell_power_w(sim, c, cells.on[c], 0.0)
        if idle_w > ceiling:
            return np.inf
    solve(sim, cells.on, sim.tolerance)
    cost = 0.0
    for s in range(len(sim.work.load)):
        load = sim.work.load[s]
        cost += penalty_w(sim, s, load)
        for c in range(sim.first_cell[s], sim.first_cell[s + 1]):
            cells.load[c] = load if cells.on[c] else 0.0
            cells.power_w[c] = cell_power_w(sim, c, cells.on[c], load)
            cost += cells.power_w[c]
    return cost


@operations.serve.register(Carriers)
@compiled
def _serve(sim: Carriers, cells: Cells, may_wake: bool) -> float:
    sim.work.guarded[0] = 0
    if len(cells.allowance):  # the guard acts on the pattern that is about to run
        for s in range(len(sim.region)):
            if cells.allowance[sim.first_cell[s]] < 1:
                cells.on[sim.first_cell[s] : sim.first_cell[s + 1]] = True
                sim.work.guarded[0] += 1
    cost = cost_of(sim, cells, np.inf)
    for c in range(len(cells.on)):
        cells.offered_bps[c] = sim.work.carried_bps[c]
        sim.work.counted_kbps[c] = min(sim.work.carried_bps[c] / 1000 + 0.5, MOST_KBPS)
    return cost


@operations.tally.register(Carriers)
@compiled
def _tally(sim: Carriers, cells: Cells, extras: Floats) -> None:
    """The promise is judged on the counters, so a policy can keep the very same account."""
    serving = congested = slow = avoidable = 0
    for s in range(len(sim.work.load)):
        load = sim.work.load[s]
        first = sim.first_cell[s]
        end = sim.first_cell[s + 1]
        traffic_bps = 1000 * total(sim.work.counted_kbps[first:end])
        asleep = total(cells.on[first:end]) < end - first
        own_strain = strain(sim.objective, traffic_bps, load)
        serving += sim.field.first_spot[s + 1] > sim.field.first_spot[s]
        congested += load > sim.objective.load_limit
        slow += traffic_bps > 0 and traffic_bps * max(1 - load, 0) < sim.objective.floor_bps * load
        avoidable += own_strain > 1 and asleep
        if len(cells.allowance):
            own = cells.allowance[first:end]
            own[:] = next_allowance(own[0], sim.budget, own_strain, asleep)
    for column, count in enumerate((congested, slow, avoidable, sim.work.guarded[0])):
        extras[column] = count / serving


@compiled
def _sum_traffic(sim: Carriers) -> None:
    for s in range(len(sim.region)):
        demand_bps = sim.demand_bps[sim.field.first_spot[s] : sim.field.first_spot[s + 1]]
        sim.work.traffic_bps[s] = sim.work.level[s] * total(demand_bps)


@operations.arrive.register(Carriers)
@compiled
def _arrive(sim: Carriers, amount: Floats, key: np.uint64, state: Ints) -> None:
    """A controller sees the last epoch's counters, and nothing of this one."""
    for s in range(len(sim.region)):
        sim.work.level[s] = amount[sim.region[s]]
    _sum_traffic(sim)
    copy(sim.work.counted_kbps, state)


@operations.fresh.register(Carriers)
def fresh(sim: Carriers) -> Carriers:
    return sim._replace(work=new_scratch(sim.field, sim.first_cell, len(sim.bands.noise)))


@operations.with_demand.register(Carriers)
def _with_demand(sim: Carriers, demand_bps: Floats) -> Carriers:
    at_spots_bps = np.where(sim.field.real, demand_bps[sim.field.location], 0)
    sim = fresh(sim)._replace(demand_bps=at_spots_bps)
    _sum_traffic(sim)
    return sim


@operations.demand_of.register(Carriers)
def _demand_of(sim: Carriers) -> Floats:
    level = np.repeat(sim.work.level, np.diff(sim.field.first_spot))
    return np.bincount(sim.field.location, sim.demand_bps * level, sim.locations).astype(float)


@compiled
def fill_links(sim: Carriers, on: Bools, load: Floats, rate_bps: Floats, sinr: Floats) -> None:
    """Each location's pooled rate and its best awake carrier's SINR, at the given sector loads."""
    field = sim.field
    heard = sim.work.hearing.heard
    for s in range(len(load)):
        set_load(sim, on, s, load[s])
    for s in range(len(load)):
        start = field.first_spot[s]
        for c in range(sim.first_cell[s], sim.first_cell[s + 1]):
            if on[c]:
                rates(sim, s, c)
                own_bps = sim.work.rate_bps[c - sim.first_cell[s]]
                for j in range(field.first_spot[s + 1] - start):
                    if field.real[start + j]:
                        here = field.location[start + j]
                        rate_bps[here] += own_bps[j]
                        sinr[here] = max(sinr[here], field.signal[start + j] / heard[j])
