"""A look inside the offloading model's fixed point, one application of (4)-(9) at a time."""

import numpy as np
from numpy.typing import ArrayLike

from hcnlib import offloading
from hcnlib.checks import InputError, amounts
from hcnlib.episode import checked_pattern
from hcnlib.jit import Floats, Ints
from hcnlib.model import new_cells
from hcnlib.scenario import Scenario


def links(scenario: Scenario, on: ArrayLike, load: ArrayLike) -> tuple[Ints, Floats]:
    """Each location's serving cell and rate in bit/s, if the cells had the given loads."""
    if not isinstance(scenario.model, offloading.Offloading):
        raise InputError("only the offloading model has load coupling")
    activity = np.minimum(amounts("load", load, scenario.info.cells, "cell"), 1)
    return offloading.links(scenario.model, new_cells(checked_pattern(scenario.info, on)), activity)


def sinr_db(scenario: Scenario, demand: ArrayLike, on: ArrayLike) -> Floats:
    """(4) and (5) at each location, at the loads that the demand leads to."""
    _, rate_bps = links(scenario, on, scenario.evaluate(demand, on).load)
    return 10 * np.log10(np.expm1(np.log(2) * rate_bps / scenario.model.bandwidth_hz))


def load_map(scenario: Scenario, demand: ArrayLike, on: ArrayLike, load: ArrayLike) -> Floats:
    """(8) and (9): the loads that follow if cells interfere as much as `load` says."""
    server, rate_bps = links(scenario, on, load)
    airtime = amounts("demand", demand, len(server), "location") / rate_bps
    return np.bincount(server, weights=airtime, minlength=scenario.info.cells).astype(float)


def iterates(
    scenario: Scenario, demand: ArrayLike, on: ArrayLike, start: ArrayLike, steps: int
) -> Floats:
    """The start, and each load vector that `load_map` leads to: shape (steps + 1, cells)."""
    path = [np.zeros(scenario.info.cells) + np.asarray(start)]
    for _ in range(steps):
        path.append(load_map(scenario, demand, on, path[-1]))
    return np.array(path)
