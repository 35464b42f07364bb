"""A policy that knows the model and the traffic's law, but not its draws. It is no learner.

It shows how much of `planner`'s saving needs the future. It decides as `headroom` does, with the
exact forecast (a Kalman filter on the true law) and the model's own load for every combination.
"""

import math

import numba
import numpy as np

from hcnlib.models.carriers import kernel
from hcnlib.policies.headroom import MOST_CREDIT, PRICE_STEP, WIDENING
from hcnlib.policies.sectors import Sectors
from hcnlib.suite.tasks import BUDGET, EPOCHS


@numba.njit
def decide(sim, on, first, awake, fixed_w, slope_w, price_w, sd, limit):
    """Sectors choose in turn, each knowing the others' choices. All at once, they would swing."""
    kernel.solve(sim, on, 1e-3)
    for s in range(len(price_w)):
        for c in range(first[s], first[s + 1]):
            kernel.rates(sim, s, c)
        all_on = (1 << (first[s + 1] - first[s] - 1)) - 1
        best, least = all_on, np.inf
        for combination in range(all_on + 1):
            load = kernel.pooled_load(sim, s, combination) + 1e-9
            risk = math.erfc(np.log(limit / load) / sd / 2**0.5) / 2 * (combination != all_on)
            cost = fixed_w[s, combination] + slope_w[s, combination] * min(load, 1)
            if cost + price_w[s] * risk < least:
                best, least = combination, cost + price_w[s] * risk
        for c in range(first[s], first[s + 1]):
            on[c] = awake[c, best]
        kernel.set_load(sim, on, s, kernel.pooled_load(sim, s, best))


class Informed:
    name = "informed"

    def __init__(self, scenario, price):
        law, self.sim, self.price = scenario.settings.traffic.daily, scenario.simulator, price
        self.slow, self.fresh = law.slow_sd**2, law.fresh_sd**2
        self.keep = np.exp(-scenario.info.epoch_s / law.noise_memory_s)
        hours = np.arange(EPOCHS) * scenario.info.epoch_s / 3600
        self.median = scenario.source.profile(hours) * np.exp(-(self.slow + self.fresh) / 2)
        ends = self.sim.field.first_spot
        self.unit_kbps = np.maximum(np.diff(np.r_[0, self.sim.demand_bps.cumsum()][ends]), 1) / 1000

    def reset(self, info, rng):
        self.sectors, own, self.limit = Sectors.of(info), info.equipment, info.objective.load_limit
        absent = np.where(self.sectors.exists, 0, np.inf)
        self.fixed_w = self.sectors.total(own.idle_w - own.asleep_w) + absent
        self.slope_w = 1.25 * self.sectors.total(own.full_w - own.idle_w)
        self.price_w = self.price * (own.idle_w - own.asleep_w).mean() / BUDGET
        self.noise, self.credit = np.zeros((2, len(self.fixed_w)))
        self.variance = self.slow

    def act(self, seen):
        self.sim.work.level[:] = self.median[seen.epoch] * np.exp(self.noise)
        sd, on = WIDENING * np.sqrt(self.variance + self.fresh), seen.on
        price_w = self.price_w * np.exp(-PRICE_STEP * np.minimum(self.credit, MOST_CREDIT))
        costs = self.fixed_w, self.slope_w, price_w
        decide(self.sim, on, self.sectors.first, self.sectors.awake, *costs, sd, self.limit)
        return on

    def learn(self, feedback):
        first, epoch = self.sectors.first[:-1], feedback.next.epoch - 1
        level = (np.add.reduceat(feedback.next.state, first) + 1e-3) / self.unit_kbps
        gain = self.variance / (self.variance + self.fresh)
        self.noise += gain * (np.log(level / self.median[epoch]) - self.noise)
        self.noise *= self.keep
        self.variance = self.keep**2 * (1 - gain) * self.variance + (1 - self.keep**2) * self.slow
        asleep = ~np.logical_and.reduceat(feedback.on, first)
        self.credit += BUDGET - (asleep & (feedback.load[first] > self.limit))
