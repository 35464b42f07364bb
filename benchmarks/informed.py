"""A policy that knows the model and the traffic's law, but not its draws. It is no learner.

It shows how much of `planner`'s saving needs the future. It decides as `headroom` does, with the
exact forecast (a Kalman filter on the true law) and the model's own load for every combination.
"""

import numba
import numpy as np
from scipy.special import ndtr

from hcnlib.models.carriers import kernel
from hcnlib.policies.headroom import MOST_CREDIT, PRICE_STEP, WIDENING
from hcnlib.policies.sectors import Sectors
from hcnlib.suite.tasks import BUDGET, EPOCHS


@numba.njit
def fill_loads(sim, on, load):
    """Each sector's load under each combination, while the others stay as they are."""
    kernel.solve(sim, on, 1e-3)
    for s in range(len(load)):
        for c in range(sim.first_cell[s], sim.first_cell[s + 1]):
            kernel.rates(sim, s, c)
        for combination in range(1 << (sim.first_cell[s + 1] - sim.first_cell[s] - 1)):
            load[s, combination] = kernel.pooled_load(sim, s, combination)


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
        self.variance, self.load = self.slow, np.ones(self.fixed_w.shape)

    def act(self, seen):
        self.sim.work.level[:] = self.median[seen.epoch] * np.exp(self.noise)
        fill_loads(self.sim, seen.on, self.load)
        sd = WIDENING * np.sqrt(self.variance + self.fresh)
        risk = ndtr(np.log(np.maximum(self.load, 1e-9) / self.limit) / sd)
        risk[np.arange(len(risk)), self.sectors.all_on] = 0
        price_w = self.price_w * np.exp(-PRICE_STEP * np.minimum(self.credit, MOST_CREDIT))
        cost = self.fixed_w + self.slope_w * np.minimum(self.load, 1) + price_w[:, None] * risk
        return self.sectors.pattern(cost.argmin(1))

    def learn(self, feedback):
        first, epoch = self.sectors.first[:-1], feedback.next.epoch - 1
        level = (np.add.reduceat(feedback.next.state, first) + 1e-3) / self.unit_kbps
        gain = self.variance / (self.variance + self.fresh)
        self.noise += gain * (np.log(level / self.median[epoch]) - self.noise)
        self.noise *= self.keep
        self.variance = self.keep**2 * (1 - gain) * self.variance + (1 - self.keep**2) * self.slow
        asleep = ~np.logical_and.reduceat(feedback.on, first)
        self.credit += BUDGET - (asleep & (feedback.load[first] > self.limit))
