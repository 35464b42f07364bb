"""TACT's network: any cell may sleep, and its locations join the cells that are still on.

Traffic is a fluid. A location joins the active cell with the largest

    rate / ((1 - q) P + ς / (1 - load)²)

which is the cell whose cost, power ψ plus ς times delay ω, it raises least. With ς > 0 the loads
depend on the choices and the choices on the loads, so we average the choices over the slots of
a stage. That is the Frank-Wolfe method, and it lets a location split its traffic.
"""

from typing import NamedTuple

import numpy as np

from hcnlib.checks import InputError
from hcnlib.jit import Bools, Floats, Ints, compiled, hear_interrupt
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
AVERAGE, CHOSEN, AIM = range(3)
NONE = np.int64(-1)  # in place of a woken cell
PROBES = 3  # places in the memo where an association may be kept
MAX_SLOTS = 100_000
MAX_GAINS = 20_000_000
"""Any cell may have to serve any location, so this model keeps every gain."""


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
        *np.zeros((3, locations)),
        *np.zeros((2, 2, cells, regions)),
        np.zeros((3, cells)),
        np.ones(regions),
        np.zeros(cells, bool),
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


@compiled
def _s_per_bit(model: Sleeping, signal_w: float, all_w: float) -> float:
    """The inverse of the Shannon rate."""
    unwanted_w = model.interference * (all_w - signal_w) + model.noise_w
    return 1 / (model.bandwidth_hz / LN2 * log1p_ratio(signal_w, unwanted_w))


@compiled
def _rates(model: Sleeping, on: Bools) -> None:
    """The inverse rate from each active cell to each location."""
    all_w = model.work.all_w
    all_w[:] = 0.0
    for c in range(len(on)):
        if on[c]:
            for j in range(len(all_w)):
                all_w[j] += model.received_w[c, j]
    for c in range(len(on)):
        if on[c]:
            signal_w, s_per_bit = model.received_w[c], model.work.s_per_bit[c]
            for j in range(len(all_w)):
                s_per_bit[j] = _s_per_bit(model, signal_w[j], all_w[j])


@compiled
def marginal_w(model: Sleeping, cell: int, load: float) -> float:
    """The slope of a cell's cost in its load, carried on in a straight line past the limit."""
    served = min(load, model.objective.load_limit)
    idle = 1 - served
    delay = (1 + 2 * (load - served) / idle) / (idle * idle)
    # The floor lets the best rate decide where power does not depend on load (q = 1).
    return max(model.dynamic_w[cell] + model.objective.delay_w * delay, 1e-9)


@compiled
def _offer(work: Work, j: int, cell: float, price: float) -> None:
    """Location `j` takes a cheaper cell, or an earlier one at the same price."""
    better = price < work.lowest[j] * (1 + TIE if cell < work.server[j] else 1 - TIE)
    work.lowest[j] = min(work.lowest[j], price)
    work.server[j] += (cell - work.server[j]) * better


@compiled
def _choose(model: Sleeping, on: Bools) -> None:
    """Step 2 of the algorithm: each location picks its cell at the loads so far."""
    work = model.work
    work.lowest[:] = np.inf
    for c in range(len(on)):
        if on[c]:
            weight, s_per_bit = marginal_w(model, c, work.load[AVERAGE, c]), work.s_per_bit[c]
            for j in range(len(s_per_bit)):
                _offer(work, j, float(c), weight * s_per_bit[j])
    work.choice[:] = 0.0
    for j in range(len(work.server)):
        c, region = int(work.server[j]), model.region[j]
        work.choice[0, c, region] += model.base_bps[j] * work.s_per_bit[c, j]
        work.choice[1, c, region] += model.base_bps[j]
    for c in range(len(on)):
        work.load[CHOSEN, c] = dot(work.choice[0, c], work.level)


@compiled
def _slope(model: Sleeping, towards: Floats, step: float) -> float:
    """How the cost changes, `step` of the way from the average so far towards other loads."""
    now, slope = model.work.load[AVERAGE], 0.0
    for c in range(len(now)):
        slope += marginal_w(model, c, now[c] + step * (towards[c] - now[c])) * (towards[c] - now[c])
    return slope


@compiled
def _best_step(model: Sleeping, towards: Floats) -> float:
    low, high = 0.0, 1.0
    while high - low > 0.01 * high and high > 1e-15:
        middle = (low + high) / 2
        low, high = (middle, high) if _slope(model, towards, middle) < 0 else (low, middle)
    return high


@compiled
def _running_cost(model: Sleeping, load: Floats) -> float:
    """The load-dependent cost whose slope is `marginal_w`."""
    cost = 0.0
    for c in range(len(load)):
        served = min(load[c], model.objective.load_limit)
        cost += model.dynamic_w[c] * served + qos_cost(model.objective, served)
        cost += (load[c] - served) * marginal_w(model, c, (load[c] + served) / 2)
    return cost


@compiled
def _new_share(model: Sleeping) -> float:
    """How much of the latest choice to blend into the aim, so as not to undo the last step.

    Aiming at each choice alone zigzags where a cell is nearly full. This is the conjugate
    direction of Mitradjieva and Lindberg (2013).
    """
    load, along, across = model.work.load, 0.0, 0.0
    for c in range(load.shape[1]):
        now = load[AVERAGE, c]
        bend = (load[AIM, c] - now) / (1 - min(now, model.objective.load_limit)) ** 3
        along += bend * (load[AIM, c] - now)
        across += bend * (load[CHOSEN, c] - now)
    return max(along / (along - across), 0.01) if across < 0 else 1.0


@compiled
def _blend(values: Floats, towards: Floats, share: float) -> None:
    for i in range(values.size):
        values.flat[i] += share * (towards.flat[i] - values.flat[i])


@compiled
def _average_choices(model: Sleeping, on: Bools, average: Floats) -> None:
    """The association with ς > 0. Each slot's slope gives a floor under the least cost."""
    work, load, floor = model.work, model.work.load, 0.0
    _rates(model, on)
    load[:], work.aim[:] = 0.0, 0.0
    for slot in range(MAX_SLOTS):
        hear_interrupt()
        _choose(model, on)
        if slot > 0:
            cost = _running_cost(model, load[AVERAGE])
            floor = max(floor, cost + _slope(model, load[CHOSEN], 0.0))
            if cost - floor <= GAP * cost:
                return
        share = _new_share(model)
        _blend(load[AIM], load[CHOSEN], share)
        _blend(work.aim, work.choice, share)
        step = _best_step(model, load[AIM]) if slot > 0 else 1.0
        _blend(load[AVERAGE], load[AIM], step)
        _blend(average, work.aim, step)
    raise InputError("the association did not settle: lower area.step_m, or raise cost.delay_w")


@compiled
def _hear(model: Sleeping, heard: Heard, c: int) -> None:
    """Add one cell to what is heard."""
    received_w, signal_w = model.received_w[c], heard.signal_w[model.kind[c]]
    cell, heard.on[c] = heard.cell[model.kind[c]], True
    for j in range(len(received_w)):
        stronger = signal_w[j] < received_w[j] * (1 + TIE if c < cell[j] else 1 - TIE)
        heard.all_w[j] += received_w[j]
        signal_w[j] = max(signal_w[j], received_w[j])
        cell[j] += (c - cell[j]) * stronger


@compiled
def _listen(model: Sleeping, on: Bools, woken: int) -> None:
    """Fill in `work.heard`. An emergency tries many cells beside one pattern, so that is kept."""
    asked, heard, same = model.work.asked, model.work.heard, True
    for c in range(len(on)):
        same &= asked.on[c] == (on[c] and c != woken)
    if not same:
        asked.on[:], asked.all_w[:], asked.signal_w[:] = False, 0.0, 0.0
        for c in range(len(on)):
            if on[c] and c != woken:
                _hear(model, asked, c)
    copy(asked.all_w, heard.all_w)
    for kind in range(len(asked.cell)):
        copy(asked.signal_w[kind], heard.signal_w[kind])
        copy(asked.cell[kind], heard.cell[kind])
    if woken != NONE:
        _hear(model, heard, woken)


@compiled
def _choose_once(model: Sleeping, on: Bools, woken: int, choice: Floats) -> None:
    """The association with ς = 0, where loads do not matter.

    Among cells of one kind the strongest signal wins, so only those signals need a rate.
    """
    work, heard, lowest, server = model.work, model.work.heard, model.work.lowest, model.work.server
    hear_interrupt()
    _listen(model, on, woken)
    lowest[:] = np.inf
    for kind in range(len(heard.cell)):
        weight = 0.0
        for c in range(len(on)):
            if on[c] and model.kind[c] == kind:
                weight = marginal_w(model, c, 0.0)
        if weight > 0:
            signal_w, cell, s_per_bit = heard.signal_w[kind], heard.cell[kind], work.s_per_bit[0]
            for j in range(len(lowest)):
                s_per_bit[j] = _s_per_bit(model, signal_w[j], heard.all_w[j])
            for j in range(len(lowest)):
                _offer(work, j, cell[j], weight * s_per_bit[j])
    # Neighbouring locations mostly share a cell and a region, so they are summed a run at a time.
    load = offered_bps = 0.0
    last = len(lowest) - 1
    for j in range(len(lowest)):
        load += model.base_bps[j] * lowest[j]
        offered_bps += model.base_bps[j]
        if j == last or server[j + 1] != server[j] or model.region[j + 1] != model.region[j]:
            c = int(server[j])
            choice[0, c, model.region[j]] += load / marginal_w(model, c, 0.0)
            choice[1, c, model.region[j]] += offered_bps
            load = offered_bps = 0.0


@compiled
def associate(model: Sleeping, on: Bools, woken: int, average: Floats) -> None:
    """Fill `average`, shaped like `Work.choice`, with the association under a pattern."""
    average[:] = 0.0
    if model.objective.delay_w > 0:
        _average_choices(model, on, average)
    else:
        _choose_once(model, on, woken, average)


@compiled
def _recall(model: Sleeping, on: Bools, woken: int) -> int:
    """The memo's slot for this pattern and traffic, worked out now if need be."""
    memo, level = model.memo, model.work.level
    levels, woken = (len(level), NONE) if model.objective.delay_w > 0 else (0, woken)
    code = np.uint64(woken + 1) << np.uint64(len(on) % 61)
    for r in range(levels):
        code = random_bits(code ^ np.float64(level[r]).view(np.uint64), 1)
    for c in range(len(on)):
        code += np.uint64(on[c]) << np.uint64(c % 61)
    slots = len(memo.known)
    for probe in range(PROBES):
        slot = (np.int64(code % np.uint64(slots)) + probe * (slots // PROBES)) % slots
        same = memo.known[slot] and memo.woken[slot] == woken
        for c in range(len(on)):
            same &= memo.on[slot, c] == on[c]
        for r in range(levels):
            same &= memo.level[slot, r] == level[r]
        if same:
            return int(slot)
        if not memo.known[slot]:
            break
    memo.known[slot] = False
    associate(model, on, woken, memo.per_level[slot])
    copy(on, memo.on[slot])
    copy(level, memo.level[slot])
    memo.known[slot], memo.woken[slot] = True, woken
    return int(slot)


@compiled
def _count(on: Bools) -> int:
    count = 0
    for is_on in on:
        count += is_on
    return count


@compiled
def _overload(model: Sleeping, cells: Cells, woken: int) -> float:
    """Fill in the loads, and return how far they pass the limit in all. Zero is feasible."""
    if _count(cells.on) == 0:
        cells.load[:], cells.offered_bps[:] = 0.0, 0.0
        return np.inf
    per_level, excess = model.memo.per_level[_recall(model, cells.on, woken)], 0.0
    for c in range(len(cells.on)):
        cells.load[c] = dot(per_level[0, c], model.work.level)
        cells.offered_bps[c] = dot(per_level[1, c], model.work.level)
        excess += max(cells.load[c] - model.objective.load_limit, 0.0)
    return excess


@compiled
def _cost(model: Sleeping, cells: Cells, outage: bool) -> float:
    """ψ + ς ω. An outage costs as if every cell were on and full, whatever they really draw."""
    cost = 0.0
    for c in range(len(cells.on)):
        static_w, dynamic_w = model.static_w[c], model.dynamic_w[c]
        cells.power_w[c] = cell_power_w(static_w, dynamic_w, cells.load[c]) * cells.on[c]
        if outage:
            cost += static_w + dynamic_w + qos_cost(model.objective, 1.0)
        else:
            cost += cells.power_w[c] + qos_cost(model.objective, cells.load[c])
    return cost


@compiled
def _all_on_cost(model: Sleeping, cells: Cells) -> float:
    copy(cells.on, model.work.kept)
    cells.on[:] = True
    cost = _cost(model, cells, _overload(model, cells, NONE) > 0)
    copy(model.work.kept, cells.on)
    return cost


@price.register(Sleeping)
@compiled
def _price(model: Sleeping, cells: Cells, ceiling: float) -> float:
    static_w = 0.0
    for c in range(len(cells.on)):
        static_w += model.static_w[c] * cells.on[c]
    if static_w > ceiling:
        return np.inf
    infeasible = _overload(model, cells, NONE) > 0
    if infeasible and _count(cells.on) < len(cells.on):
        return np.inf
    return _cost(model, cells, infeasible)


@serve.register(Sleeping)
@compiled
def _serve(model: Sleeping, cells: Cells, may_wake: bool) -> float:
    """Step 3: while the pattern is infeasible, wake the cell that leaves the least overload."""
    excess, least_cost = _overload(model, cells, NONE), 0.0
    if may_wake and excess > 0 and model.charge_emergencies:
        least_cost = _all_on_cost(model, cells)
    while may_wake and excess > 0 and _count(cells.on) < len(cells.on):
        least, best = np.inf, -1
        for c in range(len(cells.on)):
            if not cells.on[c]:
                cells.on[c] = True
                left = _overload(model, cells, c)
                cells.on[c] = False
                if best < 0 or left < least * (1 - TIE):
                    least, best = left, c
        cells.on[best] = True
        excess = _overload(model, cells, NONE)
    return max(_cost(model, cells, excess > 0), least_cost)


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
    return model._replace(
        work=new_work(cells, model.kind.max() + 1, locations, len(model.work.level))
    )


@with_demand.register(Sleeping)
def _with_demand(model: Sleeping, demand_bps: Floats) -> Sleeping:
    cells, locations = model.received_w.shape
    return model._replace(
        base_bps=demand_bps * model.covered,
        region=np.zeros_like(model.region),
        memo=new_memo(1, cells, 1),
        work=new_work(cells, model.kind.max() + 1, locations, 1),
    )


def servers(model: Sleeping, on: Bools, load: Floats) -> Ints:
    """The cell that each location would join under a pattern, at the given loads."""
    model = _fresh(model)
    model.work.load[AVERAGE] = load
    _rates(model, on)
    _choose(model, on)
    return model.work.server.astype(int)
