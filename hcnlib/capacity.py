"""Why a network cannot carry its traffic, and what to set."""

import numpy as np

from hcnlib.jit import Bools
from hcnlib.scenario import Scenario


def why_overloaded(scenario: Scenario, on: Bools) -> str:
    """The cause of a pattern's highest load, judged at the mean demand."""
    info, network, demand = scenario.info, scenario.network, scenario.mean_demand_bps()
    load = scenario.evaluate(demand, on).load
    if load.max() <= 1:
        return "that happens at its peaks, so lower traffic.scale"
    worst = load.argmax()
    name, others = info.names[worst], on & (np.arange(info.cells) != worst)
    if info.switchable[worst] and others.any():
        home = np.flatnonzero(scenario.home == worst)
        if scenario.evaluate(demand, others).load.max() < load[worst] / 2:
            loudest = np.argmax(others * network.tx_w * scenario.gains(home).sum(1))
            apart_m = np.linalg.norm(network.xy_m[worst] - network.xy_m[loudest])
            return (
                f"{name!r} is drowned by {info.names[loudest]!r}, {apart_m:,.0f} m away, so keep "
                "it off, or take it out of the sites file"
            )
    fraction = 1.0
    while scenario.evaluate(fraction * demand, on).load.max() > 1 and fraction > 1e-9:
        fraction /= 2
    scale = fraction * scenario.settings.traffic.scale
    area_km2 = network.locations * network.step_m**2 / 1e6
    return (
        f"{name!r} has too much to serve, with {on.sum():,} cells on in {area_km2:,.3g} km², so "
        f"set traffic.scale to {scale:.2g} or less, or add sites"
    )
