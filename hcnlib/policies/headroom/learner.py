"""One epoch of `headroom`: forecast, set a price on risk, choose, and learn from the counters."""

from typing import NamedTuple

import numpy as np

from hcnlib.agents import act, learn
from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.interface import Feedback, Objective, Observation
from hcnlib.kernels.jit import compiled
from hcnlib.kernels.numerics import total
from hcnlib.models.promise import OPENING, next_allowance, strain
from hcnlib.policies.headroom.choice import Plan, choose
from hcnlib.policies.headroom.coupling import Coupling, capacity_kbps, learn_correction, learn_rate
from hcnlib.policies.headroom.forecast import Forecaster, averaging_step, learn_traffic, predict
from hcnlib.policies.sectors import Sectors

WARM_UP = 4
"""Epochs with all on at the start, in which every carrier is measured."""
STRESS = 3
"""Mistakes come from traffic far above the forecast, so its effect on the need is judged this many
standard deviations out."""
TAIL = 0.6
"""The chance of an avoidable epoch is a logistic curve, whose tail is heavier than a normal one.
This is its scale, in standard deviations of the error. At 0.55 their variances would match."""
PRICE_POWER = 3
"""When the allowance halves, the price of risk doubles this many times."""
LEAST_KBPS = 100
"""Counters are whole numbers, so less traffic than this says too little about a rate."""


class Accounts(NamedTuple):
    objective: Objective
    budget: float
    rate_step: float
    lag: int  # 1 if an action takes effect one epoch late, or else 0
    epoch_hours: float
    sectors: Sectors
    opening_price_w: Floats  # (sectors,)
    forecast: Forecaster
    coupling: Coupling
    plan: Plan
    capacity_variance: Floats  # (sectors,) of the error in ln(capacity)
    asked: Ints  # (2, sectors) the combinations for even and odd epochs
    expected_kbps: Floats  # (2, sectors) and their capacities
    allowance: Floats  # (sectors,)
    clock: Ints  # (1,) epochs of this run


@compiled
def _need_kbps(objective: Objective, traffic_kbps: float) -> float:
    """The capacity at which some traffic has a strain of 1."""
    return max(traffic_kbps + objective.floor_bps / 1000, traffic_kbps / objective.load_limit)


@compiled
def _weigh_risk(own: Accounts, s: int) -> None:
    """From the forecast's median to the capacity that a sector needs, and the doubt about that."""
    plan = own.plan
    sd = np.sqrt(own.forecast.variance[s])
    plan.need_kbps[s] = _need_kbps(own.objective, plan.traffic_kbps[s])
    stressed_kbps = _need_kbps(own.objective, plan.traffic_kbps[s] * np.exp(STRESS * sd))
    need_sd = np.log(stressed_kbps / plan.need_kbps[s]) / STRESS
    plan.doubt[s] = TAIL * np.sqrt(need_sd**2 + own.capacity_variance[s]) + 1e-3
    plan.traffic_kbps[s] *= np.exp(sd**2 / 2)  # power and interference go by the mean


@act.register(Accounts)
@compiled
def _act(own: Accounts, seen: Observation, action: Bools) -> None:
    plan = own.plan
    epoch = own.clock[0] + own.lag  # the one that is being decided
    predict(own.forecast, epoch, seen.hour + own.lag * own.epoch_hours, plan.traffic_kbps)
    for s in range(len(own.allowance)):
        _weigh_risk(own, s)
        allowance = own.allowance[s]
        if len(seen.allowance):  # a guard may be stricter than its own account
            allowance = min(allowance, seen.allowance[own.sectors.first[s]])
        plan.price_w[s] = own.opening_price_w[s] * (OPENING / max(allowance, 1.0)) ** PRICE_POWER
        # However much allowance there is, a certain mistake must cost more than sleep can save.
        plan.price_w[s] += plan.fixed_w[s, plan.all_on[s]]
        # Under a delay, the epoch that is already on its way may cost 1 too.
        plan.free[s] = allowance >= 1 + own.lag and own.clock[0] >= WARM_UP
        plan.last_choice[s] = plan.choice[s]
        if not plan.free[s]:
            plan.choice[s] = plan.all_on[s]
    choose(plan, own.coupling)
    for s, choice in enumerate(plan.choice):
        capacity = capacity_kbps(own.coupling, s, choice, own.coupling.clutter[s])
        own.asked[epoch % 2, s] = choice
        own.expected_kbps[epoch % 2, s] = capacity
        for c in range(own.sectors.first[s], own.sectors.first[s + 1]):
            action[c] = own.sectors.awake[c, choice]


@learn.register(Accounts)
@compiled
def _learn(own: Accounts, feedback: Feedback) -> None:
    coupling = own.coupling
    counters_kbps = feedback.next.state
    epoch = own.clock[0]
    for s in range(len(own.allowance)):
        for f, c in enumerate(coupling.cell[s]):
            coupling.activity[s, f] = min(feedback.load[c], 1.0) if c >= 0 else 0.0
    for s in range(len(own.allowance)):
        first = own.sectors.first[s]
        end = own.sectors.first[s + 1]
        load = feedback.load[first]
        traffic_kbps = total(counters_kbps[first:end])
        combination = 0  # the one that ran
        for c in range(first + 1, end):
            if feedback.on[c]:
                combination += 1 << (c - first - 1)

        asleep = combination != own.plan.all_on[s]
        own_strain = strain(own.objective, 1000 * traffic_kbps, load)
        own.allowance[s] = next_allowance(own.allowance[s], own.budget, own_strain, asleep)
        learn_traffic(own.forecast, s, epoch, traffic_kbps)
        if traffic_kbps < LEAST_KBPS or load == 0:
            continue

        if own.asked[epoch % 2, s] == combination and epoch > WARM_UP:
            error = np.log(traffic_kbps / load / own.expected_kbps[epoch % 2, s])
            step = averaging_step(own.forecast)
            own.capacity_variance[s] += step * (error**2 - own.capacity_variance[s])
        learn_correction(coupling, s, combination, traffic_kbps / load)
        for f, c in enumerate(coupling.cell[s]):
            if c >= 0 and counters_kbps[c] > 0:
                learn_rate(coupling, s, f, counters_kbps[c] / load, own.rate_step)
    own.clock[0] += 1
    own.forecast.reports[0] += 1
