"""An epoch of `sleeping`, which TACT calls a stage: the loads, an emergency, and the cost.

`association` gives each active cell i its load. Summed over those cells,

    power   ψ = q P_i + (1 - q) P_i load_i
    delay   ω = load_i / (1 - load_i), the mean number of files in service
    cost    ψ + ς ω

P_i is a cell's power at full load, q is the share of it that is static, and ς is `cost.delay_w`.
A pattern is infeasible if a load passes `cost.load_limit`. An emergency then wakes cells.
"""

import numpy as np

from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.checks import InputError
from hcnlib.kernels.jit import compiled, hear_interrupt, outlined
from hcnlib.kernels.numerics import LN2, copy, dot
from hcnlib.models.contract import Links
from hcnlib.models.network import TIE
from hcnlib.models.operations import (
    Cells,
    arrive,
    cell_power_w,
    cost_of,
    demand_of,
    fresh,
    qos_cost,
    serve,
    with_demand,
)
from hcnlib.models.sleeping.association import NOBODY, choose, choose_once, rates
from hcnlib.models.sleeping.averaging import average_choices
from hcnlib.models.sleeping.simulator import LOAD, OFFERED, Sleeping, new_memo, new_scratch
from hcnlib.models.tiered import BUSY

CODE_BITS = 48
"""Cells past this many share the bits of a pattern's code, which keeps it within an integer."""
LEVEL_SPACING = 1e6
"""Spreads the traffic levels over the memo, so that one's patterns do not evict another's."""


@outlined
def _associate(sim: Sleeping, on: Bools, woken: int, shares: Floats) -> None:
    """Step 2: write a pattern's association."""
    hear_interrupt()
    if sim.objective.delay_w > 0:
        average_choices(sim, on, shares)
    else:
        choose_once(sim, on, woken, shares)


@compiled
def _recall(sim: Sleeping, on: Bools, woken: int) -> int:
    """The memo's slot that holds a pattern's association. The pattern's code says which it is.

    The slot is filled anew if it holds anything else, so the memo never changes a result.
    """
    memo = sim.memo
    level = sim.scratch.level
    place = 0
    if sim.objective.delay_w > 0:
        woken = NOBODY
        place = int(LEVEL_SPACING * dot(level, level))
    else:
        level = level[:0]  # with ς = 0, one association holds at every traffic level
    for c in range(len(on)):
        if on[c] and c != woken:
            place += (len(on) + 1) << c % CODE_BITS  # leaves a slot for each cell to be woken
    slot = (place + woken) % len(memo.on)

    same = memo.woken[slot] == woken
    for c in range(len(on)):
        same &= memo.on[slot, c] == on[c]
    for r in range(len(level)):
        same &= memo.level[slot, r] == level[r]
    if not same:
        memo.on[slot] = False  # in case of an interrupt
        _associate(sim, on, woken, memo.shares[slot])
        copy(on, memo.on[slot])
        copy(level, memo.level[slot])
        memo.woken[slot] = woken
    return slot


@compiled
def _overload(sim: Sleeping, cells: Cells, woken: int) -> float:
    """Fill in the loads, and return how far they pass the limit in all. Zero is feasible."""
    if not cells.on.any():
        cells.load[:] = cells.offered_bps[:] = 0.0
        return np.inf
    shares = sim.memo.shares[_recall(sim, cells.on, woken)]
    excess = 0.0
    for c in range(len(cells.on)):
        cells.load[c] = dot(shares[LOAD, c], sim.scratch.level)
        cells.offered_bps[c] = dot(shares[OFFERED, c], sim.scratch.level)
        excess += max(cells.load[c] - sim.objective.load_limit, 0.0)
    return excess


@compiled
def cost(sim: Sleeping, cells: Cells, outage: bool) -> float:
    """ψ + ς ω. An outage costs as if every cell were on and full, whatever they really draw."""
    total = 0.0
    for c, load in enumerate(cells.load):
        power_w = cell_power_w(sim.static_w[c], sim.dynamic_w[c], load) if cells.on[c] else 0.0
        cells.power_w[c] = power_w
        if outage:
            total += sim.static_w[c] + sim.dynamic_w[c] + qos_cost(sim.objective, 1.0)
        else:
            total += power_w + qos_cost(sim.objective, load)
    return total


@cost_of.register(Sleeping)
@compiled
def _cost_of(sim: Sleeping, cells: Cells, ceiling: float) -> float:
    if dot(sim.static_w, cells.on) > ceiling:  # type: ignore[arg-type]
        return np.inf
    infeasible = _overload(sim, cells, NOBODY) > 0
    if infeasible and not cells.on.all():
        return np.inf
    return cost(sim, cells, infeasible)


@serve.register(Sleeping)
@compiled
def serve_stage(sim: Sleeping, cells: Cells, may_wake: bool) -> float:
    """Step 3: while the pattern is infeasible, wake the cell that leaves the least overload."""
    excess = _overload(sim, cells, NOBODY)
    least_cost = 0.0
    if may_wake and excess > 0 and sim.charge_emergencies:
        all_on = sim.scratch.all_on
        least_cost = cost(sim, all_on, _overload(sim, all_on, NOBODY) > 0)
    while may_wake and excess > 0 and not cells.on.all():
        least = np.inf
        best = NOBODY
        for c in range(len(cells.on)):
            if not cells.on[c]:
                cells.on[c] = True
                left = _overload(sim, cells, c)
                cells.on[c] = False
                if best == NOBODY or left < least * (1 - TIE):
                    least = left
                    best = c
        cells.on[best] = True
        excess = _overload(sim, cells, NOBODY)
    return max(cost(sim, cells, excess > 0), least_cost)


@arrive.register(Sleeping)
@compiled
def _arrive(sim: Sleeping, amount: Floats, key: np.uint64, state: Ints) -> None:
    copy(amount, sim.scratch.level)
    for c in range(len(state)):
        state[c] = dot(sim.home_share[c], amount) > BUSY


@fresh.register(Sleeping)
def _fresh(sim: Sleeping) -> Sleeping:
    # The memo is shared: an entry is a pure function of its key, which is checked on every use.
    return sim._replace(scratch=new_scratch(sim.kind, len(sim.region), len(sim.scratch.level)))


@with_demand.register(Sleeping)
def _with_demand(sim: Sleeping, demand_bps: Floats) -> Sleeping:
    return sim._replace(
        base_bps=demand_bps * sim.covered,
        region=np.zeros_like(sim.region),
        memo=new_memo(1, len(sim.kind), 1),
        scratch=new_scratch(sim.kind, len(sim.region), 1),
    )


@demand_of.register(Sleeping)
def _demand_of(sim: Sleeping) -> Floats:
    return sim.base_bps * sim.scratch.level[sim.region]


def links(sim: Sleeping, on: Bools, load: Floats) -> Links:
    """How each location would be served under a pattern, if the cells had the given loads."""
    if not on.any():
        raise InputError("no cell is on, so no location is served")
    sim = _fresh(sim)
    sim.scratch.load[:] = load
    rates(sim, on)
    choose(sim, on)
    server = sim.scratch.server.astype(int)
    rate_bps = 1 / sim.scratch.s_per_bit[server, np.arange(len(server))]
    return Links(server, rate_bps, sinr=np.expm1(LN2 * rate_bps / sim.bandwidth_hz))
