"""What the two models have in common: their operations, the power law and the objective.

A model is a named tuple of arrays. It holds one epoch's traffic at a time.
"""

from typing import Any, NamedTuple

import numpy as np

from hcnlib.jit import Bools, Floats, Ints, compiled, generic


class Cells(NamedTuple):
    """A pattern, and what a model makes of it. One entry a cell."""

    on: Bools
    load: Floats
    power_w: Floats
    offered_bps: Floats


def new_cells(on: Bools) -> Cells:
    return Cells(on.copy(), *np.zeros((3, len(on))))


@compiled
def unserved_bps(cells: Cells) -> float:
    """The traffic beyond a load of 1."""
    result = 0.0
    for c in range(len(cells.on)):
        result += cells.offered_bps[c] * (1 - 1 / max(cells.load[c], 1.0))
    return result


class Objective(NamedTuple):
    """What an operator adds to power for a cell's load."""

    load_limit: float
    overload_w: float  # for each unit of load over the limit: Chen's (13b) as a penalty
    delay_w: float  # for each flow in service: TACT's weight ς


@compiled
def cell_power_w(static_w: float, dynamic_w: float, load: float) -> float:
    """An active cell's power: Chen's (10) and (11), and TACT's ψ."""
    return static_w + dynamic_w * min(load, 1.0)


@compiled
def qos_cost(objective: Objective, load: float) -> float:
    """The price of one cell's load, in watts."""
    served = min(load, objective.load_limit)
    cost = objective.overload_w * (load - served)
    if objective.delay_w > 0:
        cost += objective.delay_w * served / (1 - served)  # TACT's ω
    return cost


@generic
def arrive(model: Any, amount: Floats, key: np.uint64, state: Ints) -> None:
    """Take on an epoch's traffic, and write into `state` what a controller sees of it."""
    raise NotImplementedError


@generic
def price(model: Any, cells: Cells, ceiling: float) -> float:
    """Fill in the loads and powers of the pattern `cells.on`, and return its cost.

    Infinity means that the pattern would not be run as it is, or that it was found early on to
    cost more than `ceiling`.
    """
    raise NotImplementedError


@generic
def serve(model: Any, cells: Cells, may_wake: bool) -> float:
    """Run the epoch and return its cost. If allowed, an emergency wakes cells in `cells.on`."""
    raise NotImplementedError


@generic
def fresh(model: Any) -> Any:
    """A copy with working arrays of its own, so that two runs cannot disturb each other."""
    raise NotImplementedError


@generic
def with_demand(model: Any, demand_bps: Floats) -> Any:
    """A fresh copy that holds the given demand at each location."""
    raise NotImplementedError
