"""The cases on which `offloading` checks its far field at set-up.

They come from fixed seeds, so a scenario always gets the same field.
"""

from collections.abc import Iterable, Iterator
from itertools import cycle

import numpy as np

from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.models.far_field import Check
from hcnlib.models.offloading.simulator import Offloading
from hcnlib.models.operations import new_cells, serve, with_demand
from hcnlib.models.traffic import Source

FACTORS = np.geomspace(0.05, 4, 48)
"""Multiples of the mean traffic."""
OWN_EPOCHS = 48
"""How many more probes come from the scenario's own traffic, if that varies."""
SHARES_ON = 0.0, 1.0, 0.5
"""The chance that a small cell is on, for one probe after another."""
ALLOWED = 0.2
"""A location's airtime may be wrong by this part of `radio.far_share`."""
SEARCHED_S = 2 * 86_400  # of a source that never ends
SEARCHED_LEVELS = 20_000_000
QUIET = 0.02  # levels below this part of the mean count as alike
MOST_USERS = 1e6  # at one location; more would only saturate the same cells


def unlike_epochs(source: Source, epoch_s: float) -> Floats:
    """The levels of those epochs that differ most from the mean and from each other."""
    epochs = getattr(source, "epochs", max(int(SEARCHED_S / epoch_s), 1000))
    levels = source.levels(
        min(epochs, SEARCHED_LEVELS // len(source.mean)), np.random.default_rng(0)
    )
    logs = np.log(np.maximum(levels / np.where(source.mean > 0, source.mean, 1), QUIET))
    logs = logs.astype(np.float32)
    distance, chosen = np.abs(logs).max(1), list[int]()
    while len(chosen) < OWN_EPOCHS and distance.max() > 0.01:
        chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, np.abs(logs - logs[chosen[-1]]).max(1))
    return levels[chosen]


def demands(
    source: Source, region: Ints, users: Floats, user_bps: float, epoch_s: float
) -> Iterator[Floats]:
    """Random demands in bit/s. `users` is each location's mean arrivals at level 1."""
    rng, levels = np.random.default_rng(0), np.outer(FACTORS, source.mean)
    if len(own := unlike_epochs(source, epoch_s)):
        levels = np.r_[levels, own[np.arange(OWN_EPOCHS) * len(own) // OWN_EPOCHS]]
    for level in levels:
        yield rng.gamma(rng.poisson(np.minimum(level[region] * users, MOST_USERS)), user_bps)


def check(sim: Offloading, is_macro: Bools, demands: Iterable[Floats], far_share: float) -> Check:
    """Solve each demand under a random pattern, and say how wrong its interference may be."""
    rng, patches, solved = np.random.default_rng(1), sim.patches, []
    for demand_bps, share_on in zip(demands, cycle(SHARES_ON)):
        solved.append(new_cells(is_macro | (rng.random(len(is_macro)) < share_on)))
        serve(with_demand(sim, demand_bps), solved[-1], False)
    on = np.array([cells.on for cells in solved])
    activity = np.clip([cells.load for cells in solved], 0, 1)

    def allowed_w(tile: int, exact_w: Floats) -> Floats:
        here = slice(patches.first[tile], patches.first[tile + 1])
        start, stop = patches.span[here].T
        macro, small = np.repeat(patches.servers[here], stop - start, axis=0).T
        macro_w, small_w = patches.signal_w[tile, :, : len(macro)]
        offloaded = (small >= 0) & on[:, small]
        heard_w = exact_w + offloaded * activity[:, macro] * macro_w + sim.noise_w
        sinr = np.where(offloaded, small_w, macro_w) / heard_w
        elasticity = sinr / ((1 + sinr) * np.log1p(sinr))  # of the airtime to `heard_w`
        return ALLOWED * far_share * heard_w / elasticity

    return Check(activity, allowed_w)
