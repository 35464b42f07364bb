"""`threshold` where a sector's carriers pool their load: they wake and sleep in a fixed order."""

from typing import Literal, NamedTuple

import numpy as np

from hcnlib.agents import act, learn
from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.interface import Feedback, Info, Objective, Observation
from hcnlib.kernels.jit import compiled
from hcnlib.kernels.numerics import copy, total
from hcnlib.models.promise import strain
from hcnlib.policies.sectors import Sectors

Order = Literal["highest", "lowest", "widest"]


class Ladder(NamedTuple):
    on_above: float
    off_below: float
    hold: int
    objective: Objective
    first: Ints  # (sectors + 1,)
    rung: Ints  # each sector's lowest cell, then the others in the order of waking
    switchable: Bools
    bandwidth_hz: Floats
    free_from: Ints  # (sectors,) the first epoch in which each may put a carrier to sleep


def new_ladder(info: Info, on_above: float, off_below: float, hold: int, order: Order) -> Ladder:
    assert info.equipment
    sectors = Sectors.of(info)
    cell = np.arange(info.cells)
    key = {"highest": -cell, "lowest": cell, "widest": -info.equipment.bandwidth_hz}[order]
    return Ladder(
        on_above=on_above,
        off_below=off_below,
        hold=hold,
        objective=info.objective,
        first=sectors.first,
        rung=np.lexsort((key, info.manager != cell, sectors.sector)),
        switchable=info.switchable,
        bandwidth_hz=info.equipment.bandwidth_hz,
        free_from=np.zeros(len(sectors.all_on), int),
    )


@act.register(Ladder)
@compiled
def _climb(ladder: Ladder, seen: Observation, action: Bools) -> None:
    """Under a delay it goes on from its last action, and scales the load to that."""
    copy(seen.action, action)
    if seen.epoch == 0:  # nothing has been measured yet
        return
    for s in range(len(ladder.free_from)):
        cells = ladder.rung[ladder.first[s] : ladder.first[s + 1]]
        asleep = last = -1  # the next cell to wake, and the next to sleep
        measured_hz = awake_hz = 0.0
        for c in cells:
            if seen.on[c]:
                measured_hz += ladder.bandwidth_hz[c]
            if action[c]:
                awake_hz += ladder.bandwidth_hz[c]
                if ladder.switchable[c]:
                    last = c
            elif asleep < 0:
                asleep = c
        traffic_bps = 1000 * total(seen.state[ladder.first[s] : ladder.first[s + 1]])
        # The levels are loads, so a strain of 1 stands as the load limit.
        own_strain = strain(ladder.objective, traffic_bps, seen.load[cells[0]])
        used_hz = own_strain * ladder.objective.load_limit * measured_hz
        if used_hz > ladder.on_above * awake_hz:
            if asleep >= 0:
                action[asleep] = True
                ladder.free_from[s] = seen.epoch + 1 + ladder.hold
        elif last >= 0 and ladder.free_from[s] <= seen.epoch:
            action[last] = used_hz >= ladder.off_below * (awake_hz - ladder.bandwidth_hz[last])


@learn.register(Ladder)
@compiled
def _learn_nothing(ladder: Ladder, feedback: Feedback) -> None:
    pass
