"""`factored`, our own learner: it learns by cell, not by pattern.

Each cell has a forecast of its own load (`forecast`). A pattern's expected cost is then a sum
over cells, and switching one cell changes only the terms of its neighbours. So a local search
finds a good pattern in time that is linear in the size of the network.

It explores where that looks worth it. In offloading, an uncertain load is taken to be on the low
side. In sleeping, an untried pattern is charged by the odds that it ends in an emergency.
"""

from typing import ClassVar, NamedTuple

import numpy as np
import pydantic

from hcnlib.agents import Arrays, Policy, act, learn
from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.checks import Count, Fraction, InputError, NonNegative, Positive
from hcnlib.engine.jit import compiled
from hcnlib.engine.numerics import Streams, copy, new_streams, uniform
from hcnlib.interface import Feedback, Info, Objective, Observation
from hcnlib.models.operations import cell_power_w, qos_cost
from hcnlib.policies.codes import state_stretches, sum_by_cell
from hcnlib.policies.forecast import (
    FIXED,
    FLOOR,
    Forecast,
    absorb,
    belief,
    consider,
    new_forecast,
    power_line,
    shift,
)

MAX_MOVES = 20  # in one descent
KICK = 6  # cells switched at random, to leave a local minimum
MARGIN = 3.0  # standard deviations of one epoch's drift kept clear of the load limit
SMOOTHING = 4  # epochs over which user counts are averaged when a decision has to last
RECENT = 30  # epochs in the running mean of power
TOLERATED = 0.01  # emergencies an epoch; past that and an ALLOWANCE, caution keeps on rising
ALLOWANCE = 30
DRIFTING = 1e-4  # the variance of one epoch's drift at which traffic counts as moving
RISK, STATIC, SLOPE, STRETCH, COST = range(5)


class Factored(NamedTuple):
    model: Forecast
    objective: Objective
    optimism: float
    caution: float
    kicks: float
    smoothing: int
    sticky_w: Floats  # (cells,) what leaving its last state is charged, each epoch
    stretches: Ints
    members: Ints  # the switchable cells, district by district
    district: Ints  # (districts + 1,) each one's stretch of them
    hearer: Ints  # (pairs, 2) a cell, and its feature for some neighbour, sorted by neighbour
    first_hearer: Ints  # (cells + 1,)
    traffic: Floats  # (3, cells) by home region: now, smoothed, and in the last epoch
    habit: Bools  # (2, cells) how each cell last ran when its region was quiet, and busy
    power_w: Floats  # (2, cells) each cell's recent mean power, and its highest
    alarms: Floats  # (cells,) emergencies around each, less the TOLERATED rate
    terms: Floats  # (cells, 5) RISK, STATIC, SLOPE, STRETCH, COST
    trail: Ints  # the number of switches since the last kick, then those cells
    streams: Streams


@compiled
def cell_cost(agent: Factored, c: int, mean: float, variance: float) -> float:
    """What an active cell is expected to cost, given the belief about its ln(load)."""
    model, objective, terms = agent.model, agent.objective, agent.terms[c]
    if model.reports[c] == 0:
        return -1e-6  # never seen on, so worth one look
    if model.counts_users:  # the mean of a lucky and an unlucky draw of the files
        load, cost = np.exp(min(mean - agent.optimism * np.sqrt(variance), 20.0)), 0.0
        for drawn in (load / terms[STRETCH], load * terms[STRETCH]):
            cost += cell_power_w(terms[STATIC], terms[SLOPE], drawn) + qos_cost(objective, drawn)
        return cost / 2
    load = np.exp(min(mean, 20.0))
    doubt = np.sqrt(variance + MARGIN**2 * model.noise[c] + 1e-5)
    log_odds = 1.7 * (mean - np.log(objective.load_limit + FLOOR)) / doubt  # of an overload
    odds = np.exp(log_odds) if log_odds < 8 else np.exp(8) * (1 + np.log(log_odds - 7))
    risk_w = terms[RISK] * odds
    return float(
        cell_power_w(terms[STATIC], terms[SLOPE], load) + qos_cost(objective, load) + risk_w
    )


@compiled
def change_if_switched(agent: Factored, j: int, on: Bools, before: Bools) -> float:
    """How the expected cost would change if cell `j` were switched."""
    model, sign = agent.model, -1.0 if on[j] else 1.0
    change = sign * agent.terms[j, COST] + agent.sticky_w[j] * (1 if on[j] == before[j] else -1)
    covered = model.counts_users or not on[j]
    for h in range(agent.first_hearer[j], agent.first_hearer[j + 1]):
        c, i = agent.hearer[h, 0], agent.hearer[h, 1]
        if on[c]:
            mean, variance = belief(model, c, i, -sign * model.relief[j])
            change += cell_cost(agent, c, mean, variance) - agent.terms[c, COST]
            covered = True
    return change if covered else np.inf  # some neighbour has to take over its area


@compiled
def _reprice(agent: Factored, c: int) -> None:
    mean, variance = belief(agent.model, c, 0, 0.0)
    agent.terms[c, COST] = cell_cost(agent, c, mean, variance)


@compiled
def _switch(agent: Factored, j: int, on: Bools) -> None:
    on[j] = not on[j]
    for h in range(agent.first_hearer[j], agent.first_hearer[j + 1]):
        c, relief = agent.hearer[h, 0], agent.model.relief[j]
        shift(agent.model, c, agent.hearer[h, 1], -relief if on[j] else relief)
        _reprice(agent, c)


@compiled
def _move(agent: Factored, j: int, on: Bools) -> None:
    _switch(agent, j, on)
    agent.trail[0] += 1
    agent.trail[agent.trail[0]] = j


@compiled
def descend(agent: Factored, cells: Ints, on: Bools, before: Bools) -> float:
    """Take the best single switch, or else the best swap, until none helps. Return the change."""
    model, total = agent.model, 0.0
    for _ in range(MAX_MOVES):
        best, first, second = -1e-9, -1, -1
        for j in cells:
            change = change_if_switched(agent, j, on, before)
            if change < best:
                best, first = change, j
        # Where a cell's area must go to another, one may have to wake before one can sleep.
        swapping = first < 0 and not model.counts_users
        for j in cells:
            if swapping and not on[j]:
                waking = change_if_switched(agent, j, on, before)
                _switch(agent, j, on)
                for other in model.inputs[j, FIXED : model.size[j]]:
                    change = change_if_switched(agent, other, on, before) if on[other] else np.inf
                    if waking + change < best - 1e-6:
                        best, first, second = waking + change, j, other
                _switch(agent, j, on)
        if first < 0:
            break
        total += best
        _move(agent, first, on)
        if second >= 0:
            _move(agent, second, on)
    return total


@compiled
def _kick(agent: Factored, cells: Ints, on: Bools, before: Bools) -> None:
    """Switch a few cells at random and descend again, in thought only. Keep it if it is better."""
    agent.trail[0], total = 0, 0.0
    for _ in range(KICK):
        j = cells[int(uniform(agent.streams[0]) * len(cells))]
        change = change_if_switched(agent, j, on, before)
        if change < np.inf:
            total += change
            _move(agent, j, on)
    if not total + descend(agent, cells, on, before) < -1e-3:
        for j in agent.trail[1 : agent.trail[0] + 1]:
            _switch(agent, j, on)


@act.register(Factored)
@compiled
def _act(agent: Factored, observation: Observation, action: Bools) -> None:
    model, now, smooth, last = agent.model, agent.traffic[0], agent.traffic[1], agent.traffic[2]
    copy(now, last)
    sum_by_cell(agent.stretches, observation.state, now)
    before = observation.action if agent.smoothing > 1 else observation.on
    copy(before, action)
    for c in range(len(action)):
        smooth[c] += (now[c] - smooth[c]) / min(agent.smoothing, observation.epoch + 1)
        if not model.counts_users and now[c] != last[c] and agent.sticky_w[c] == 0:
            action[c] = agent.habit[int(now[c] > 0), c]
    if model.clock[0] == 0:
        return

    consider(model, smooth, action)
    for c in range(len(action)):
        terms = agent.terms[c]
        terms[STATIC], terms[SLOPE] = power_line(model, c)
        terms[STRETCH] = np.exp(np.sqrt(model.noise[c] / (smooth[c] + 1)))
        # Where nothing drifts a lesson lasts, so the stake need only match the present power.
        drifts = min(model.noise[c] / DRIFTING, 1.0) / 2
        terms[RISK] = 0.0
        for other in model.around[c]:
            recent_w, peak_w = agent.power_w[0, other], agent.power_w[1, other]
            terms[RISK] += agent.caution * (recent_w + drifts * (peak_w - recent_w))
        terms[RISK] *= np.exp(max(agent.alarms[c] - ALLOWANCE, 0.0) / 10)
        _reprice(agent, c)
    for d in range(len(agent.district) - 1):
        cells, agent.trail[0] = agent.members[agent.district[d] : agent.district[d + 1]], 0
        descend(agent, cells, action, before)
        if not model.counts_users and uniform(agent.streams[0]) < agent.kicks:
            _kick(agent, cells, action, before)


@learn.register(Factored)
@compiled
def _learn(agent: Factored, feedback: Feedback) -> None:
    now = agent.traffic[0]
    absorb(agent.model, now, feedback, agent.objective.load_limit)
    for c in range(len(now)):
        agent.habit[int(now[c] > 0), c] = feedback.on[c]
        woken = False
        for other in agent.model.around[c, : agent.model.around.shape[1] * feedback.emergency]:
            woken |= feedback.on[other] != feedback.requested[other]
        agent.alarms[c] = min(max(agent.alarms[c] + woken - TOLERATED, 0.0), 3 * ALLOWANCE)
        drawn_w, recent_w = feedback.cell_power_w[c], agent.power_w[0, c]
        agent.power_w[0, c] += (drawn_w - recent_w) / min(agent.model.clock[0], RECENT)
        agent.power_w[1, c] = max(agent.power_w[1, c], drawn_w)


class FactoredLearner(Policy):
    """A forecast for each cell, and a local search. A trained one starts from what it knows."""

    name: ClassVar[str] = "factored"
    learnt: ClassVar[tuple[str, ...]] = (
        *(f"model.{name}" for name in ("weights", "covariance", "noise", "level", "line")),
        *(f"model.{name}" for name in ("reports", "known", "memory", "clock")),
        "habit",
        "power_w",
        "alarms",
    )

    neighbours: Count | None = pydantic.Field(None, ge=1, le=31)
    """How many of the nearest cells each forecast listens to, besides those that it manages.

    If unset, 11 in offloading, and 31 in sleeping, where one cell may cover for many.
    """
    use_traffic: bool = True
    """Whether the forecasts use the state."""
    horizon: Positive = 40
    """The epochs over which a switching cost must pay for itself."""
    optimism: NonNegative = 1
    """In offloading, how many standard deviations below its mean an uncertain load is taken."""
    caution: NonNegative = 0.08
    """In sleeping, the charge for even odds of an emergency, as a share of the power around."""
    remember: bool = True
    """In sleeping, whether each cell remembers the local patterns that it has met."""
    kicks: Fraction = 0.5
    """In sleeping, the share of epochs in which the search also tries a random jump."""

    def recall(self, knowledge: Arrays) -> None:
        """A policy saved when it heard fewer cells starts from the prior for the others."""
        widened = dict(knowledge)
        for name in ("model.weights", "model.covariance"):
            known, prior = knowledge[name], self.array(name).copy()
            if known.ndim == prior.ndim and len(known) == len(prior) and known.size < prior.size:
                prior[tuple(map(slice, known.shape))] = known
                widened[name] = prior
        super().recall(widened)

    def new_memory(self, info: Info, rng: np.random.Generator) -> Factored:
        unused = ("optimism",) if info.state_unit == "busy" else ("caution", "remember", "kicks")
        for key in self.model_dump(exclude_defaults=True):
            if key in unused and not self._loaded:  # a saved policy opens as it was saved
                raise InputError(f"factored's {key} has no effect in {info.model}; leave it out")
        neighbours = self.neighbours or info.defaults.get("factored", {}).get("neighbours", 11)
        model = new_forecast(info, neighbours, self.remember, self.use_traffic)
        pairs = [
            (model.inputs[c, i], c, i)
            for c in range(info.cells)
            for i in range(FIXED, model.size[c])
        ]
        heard = np.array(sorted(pairs), int).reshape(-1, 3)
        waiting, districts = info.switchable.copy(), []
        for c in range(info.cells):
            if waiting[c]:
                districts.append([j for j in model.around[c] if waiting[j]])
                waiting[districts[-1]] = False
        lasting = info.delayed or info.switch_on_w.any()
        return Factored(
            model,
            info.objective,
            self.optimism,
            self.caution,
            self.kicks,
            SMOOTHING if lasting and model.counts_users else 1,
            info.switch_on_w / 2 / self.horizon,
            state_stretches(info),
            np.array([j for district in districts for j in sorted(district)], int),
            np.cumsum([0, *map(len, districts)]),
            heard[:, 1:].copy(),
            np.searchsorted(heard[:, 0], np.arange(info.cells + 1)),
            traffic=np.zeros((3, info.cells)),
            habit=np.ones((2, info.cells), bool),
            power_w=np.zeros((2, info.cells)),
            alarms=np.zeros(info.cells),
            terms=np.zeros((info.cells, 5)),
            trail=np.zeros(1 + KICK + 2 * MAX_MOVES, int),
            streams=new_streams(rng),
        )
