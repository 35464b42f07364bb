"""What `factored` believes: for each cell, a small Bayesian model of that cell's own load.

    ln(load) = w · (1, the cell's traffic, the traffic around it, which neighbours are off)

Each cell's weights have a Gaussian belief, which a Kalman update keeps exact. The cell's power
is a straight line in its load, read off from what the cell has reported.

In sleeping, the loads are free of noise but far from linear, and the state says little about
the traffic. So there each cell also remembers its load under every local pattern that it has
met, and follows the traffic's drift by how its load moves while that pattern stands still.
"""

from typing import NamedTuple

import numpy as np

from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.checks import InputError
from hcnlib.engine.jit import compiled
from hcnlib.engine.numerics import dot
from hcnlib.interface import Feedback, Info

FLOOR = 1e-3  # added to a load before its logarithm is taken
FIXED = 3  # features before the neighbours'
MISFIT = 0.3  # how far ln(load) strays from the linear model in sleeping
WANDER = 0.05  # how far a neighbour's weight may move when a new pattern is met
AGEING = 0.3  # the part of the traffic's drift that `level` is taken to miss
OVERSHOOT = 0.1  # a pattern that needed an emergency is taken to pass ln(limit) by this
MAX_COVARIANCE = 200_000_000  # entries, over all cells
SLOTS = 4096  # remembered patterns for each cell


class Forecast(NamedTuple):
    counts_users: bool  # true in offloading, where the state counts users
    remembers: bool
    uses_traffic: float
    around: Ints  # (cells, K) each cell and its nearest
    manager: Ints
    size: Ints  # (cells,) features in each cell's model
    inputs: Ints  # (cells, D) the neighbour behind each feature, past the FIXED ones
    tag: Ints  # (cells + 1,) random words; their XOR names a local pattern and state

    weights: Floats  # (cells, D)
    covariance: Floats  # (cells, D, D)
    noise: Floats  # (cells,) variance of ln(load): for one user, or of one epoch's drift
    level: Floats  # (cells,) the drift so far
    line: Floats  # (cells, 4) load and power at the lowest load seen, and at the highest
    reports: Ints  # (cells,) epochs in which the cell was on
    known: Ints  # (cells, SLOTS) the pattern in each slot
    memory: Floats  # (cells, SLOTS, 3) the ln(load) seen, the level then, and when
    clock: Ints  # (1,)

    # Set by `consider`, for one pattern:
    relief: Floats  # (cells,) the value of each cell's feature when it is off
    spread: Floats  # (cells, D) covariance times features
    linear: Floats  # (cells, 2) the linear model's mean and variance
    key: Ints  # (2, cells) the local pattern; and the last one that ran, or 0 if the cell was off
    work: Floats  # (max(cells, D),)


def _heard(info: Info, c: int, neighbours: int) -> list[int]:
    """The switchable cells that one forecast listens to: the nearest, and all that it manages."""
    near = info.neighbours[c, 1:]
    kept = near[(np.arange(len(near)) < neighbours) | (info.manager[near] == c)]
    further = np.setdiff1d(np.flatnonzero(info.manager == c), info.neighbours[c])
    return [int(other) for other in (*kept, *further) if info.switchable[other]]


def new_forecast(info: Info, neighbours: int, remember: bool, use_traffic: bool) -> Forecast:
    """The same vague belief about every cell, whatever its tier."""
    cells, counts_users = info.cells, info.state_unit == "users"
    heard = [_heard(info, c, neighbours) for c in range(cells)]
    size = FIXED + np.array([len(others) for others in heard])
    if cells * size.max() ** 2 > MAX_COVARIANCE:
        raise InputError(
            f"factored listens to the {size.max() - FIXED:,} cells of one macro, "
            f"which takes over {8e-9 * MAX_COVARIANCE:g} GB; add macros, or take a smaller area"
        )
    inputs = np.zeros((cells, size.max()), int)
    for c, others in enumerate(heard):
        inputs[c, FIXED : size[c]] = others
    weights = np.full(inputs.shape, 0.4)  # a neighbour that is off leaves more to do
    weights[:, 1:FIXED] = (1, 0.5) if counts_users else (0.3, 0.3)  # more traffic, more load
    prior_sd = np.r_[20, 0.5, 0.5, np.full(size.max() - FIXED, 0.25)]
    slots = SLOTS if remember and not counts_users else 1
    return Forecast(
        counts_users,
        slots > 1,
        float(use_traffic),
        info.neighbours[:, : neighbours + 1].copy(),
        info.manager,
        size,
        inputs,
        2 * np.random.default_rng(0).integers(2**61, size=cells + 1),
        weights,
        covariance=np.tile(np.diag(prior_sd**2), (cells, 1, 1)),
        noise=np.full(cells, 2.0 * counts_users),
        level=np.zeros(cells),
        line=np.zeros((cells, 4)),
        reports=np.zeros(cells, int),
        known=np.zeros((cells, slots), int),
        memory=np.zeros((cells, slots, 3)),
        clock=np.zeros(1, int),
        relief=np.zeros(cells),
        spread=np.zeros(inputs.shape),
        linear=np.zeros((cells, 2)),
        key=np.zeros((2, cells), int),
        work=np.zeros(max(inputs.shape)),
    )


@compiled
def consider(model: Forecast, traffic: Floats, on: Bools) -> None:
    """Work out every cell's forecast for a pattern, given each home region's traffic."""
    for c in range(len(on)):  # an off cell burdens others by its share of its macro's users
        share = traffic[c] / (traffic[c] + traffic[model.manager[c]] + 1)
        model.relief[c] = 4 * share if model.counts_users and model.uses_traffic else 1.0
    for c in range(len(on)):
        x, own, area = model.work[: model.size[c]], model.uses_traffic * traffic[c], 0.0
        for other in model.around[c]:
            area += model.uses_traffic * traffic[other]
        if model.counts_users:
            x[0], x[1], x[2] = 1.0, np.log(own + 0.5), np.log(area + 0.5)
        else:
            x[0], x[1], x[2] = 1.0, own, area / model.around.shape[1]
        key, spread = 1 + model.tag[-1] * (own > 0), model.spread[c, : len(x)]
        for i in range(FIXED, len(x)):
            other = model.inputs[c, i]
            x[i] = model.relief[other] * (not on[other])
            key ^= model.tag[other] * on[other]
        for i in range(len(x)):
            spread[i] = dot(x, model.covariance[c, i])
        model.linear[c, 0], model.linear[c, 1] = dot(x, model.weights[c]), dot(x, spread)
        model.key[0, c] = key


@compiled
def belief(model: Forecast, c: int, i: int, change: float) -> tuple[float, float]:
    """The mean and variance of a cell's ln(load), were its feature `i` to move by `change`."""
    mean = model.linear[c, 0] + change * model.weights[c, i]
    variance = model.linear[c, 1] + change * (
        2 * model.spread[c, i] + change * model.covariance[c, i, i]
    )
    if model.counts_users:
        return mean, max(variance, 0.0)
    key = model.key[0, c] ^ (model.tag[model.inputs[c, i]] * (change != 0))
    slot = (key >> 1) & (model.known.shape[1] - 1)
    if model.remembers and model.known[c, slot] == key:
        seen, level, when = (
            model.memory[c, slot, 0],
            model.memory[c, slot, 1],
            model.memory[c, slot, 2],
        )
        moved, age = model.level[c] - level, max(model.clock[0] - 1 - when, 0.0)
        stale = AGEING * (model.noise[c] * age + moved * moved)
        if stale < MISFIT**2:  # past that, the linear model knows better
            return seen + moved, stale
    return mean + model.level[c], max(variance, 0.0) + MISFIT**2


@compiled
def shift(model: Forecast, c: int, i: int, change: float) -> None:
    """Move a cell's feature `i` for good, as when that neighbour switches."""
    model.linear[c, 0] += change * model.weights[c, i]
    model.linear[c, 1] += change * (2 * model.spread[c, i] + change * model.covariance[c, i, i])
    model.key[0, c] ^= model.tag[model.inputs[c, i]]
    for n in range(model.size[c]):
        model.spread[c, n] += change * model.covariance[c, i, n]


@compiled
def power_line(model: Forecast, c: int) -> tuple[float, float]:
    """A cell's power at no load, and its slope, as far as they are known."""
    low, low_w, high, high_w = (
        model.line[c, 0],
        model.line[c, 1],
        model.line[c, 2],
        model.line[c, 3],
    )
    slope = (high_w - low_w) / (high - low) if high - low > 1e-6 else 0.0
    return low_w - slope * low, slope


@compiled
def kalman(model: Forecast, c: int, seen: float, noise: float) -> float:
    """Condition a cell's weights on one ln(load). Return the squared error over its variance."""
    spread, error = model.spread[c, : model.size[c]], seen - model.linear[c, 0]
    variance = max(model.linear[c, 1], 0.0) + noise
    for i in range(len(spread)):
        gain, row = spread[i] / variance, model.covariance[c, i]
        model.weights[c, i] += gain * error
        for j in range(len(spread)):
            row[j] -= gain * spread[j]
    return error * error / variance


@compiled
def _remember(model: Forecast, c: int, seen: float) -> None:
    slot = (model.key[0, c] >> 1) & (model.known.shape[1] - 1)
    model.known[c, slot] = model.key[0, c]
    entry = model.memory[c, slot]
    entry[0], entry[1], entry[2] = seen, model.level[c], model.clock[0]


@compiled
def _learn_from_counts(model: Forecast, traffic: Floats, feedback: Feedback) -> None:
    for c in range(len(traffic)):
        if feedback.on[c]:
            noise = model.noise[c] / (traffic[c] + 1)
            surprise = kalman(model, c, np.log(feedback.load[c] + FLOOR), noise)
            model.covariance[c, 0, 0] += 1e-5  # so that the distant past fades
            if model.reports[c] > 0:
                factor = 1 + (min(surprise, 9.0) - 1) / min(model.reports[c] + 5, 100)
                model.noise[c] = max(model.noise[c] * factor, 1e-3)


@compiled
def _learn_from_fluid(model: Forecast, feedback: Feedback) -> None:
    drift = model.work
    for c in range(len(feedback.on)):
        drift[c] = np.inf
        if feedback.on[c]:
            seen = np.log(feedback.load[c] + FLOOR)
            error = seen - belief(model, c, 0, 0.0)[0]
            if model.remembers and model.key[0, c] == model.key[1, c]:  # only the traffic moved
                drift[c] = error
                model.level[c] += error
                model.noise[c] += (error * error - model.noise[c]) / min(model.reports[c], 30)
            elif abs(error) > 1e-6:
                kalman(model, c, seen - model.level[c], MISFIT**2)
                for i in range(FIXED, model.size[c]):
                    model.covariance[c, i, i] += WANDER**2
            _remember(model, c, seen)
        model.key[1, c] = model.key[0, c] * feedback.on[c]
    for c in range(len(feedback.on)):  # a sleeping cell drifts with its nearest active ones
        moved, noise, weight, pull = 0.0, 0.0, 0.0, 1.0
        for other in model.around[c]:
            if not feedback.on[c] and drift[other] < np.inf:
                moved, noise = moved + pull * drift[other], noise + pull * model.noise[other]
                weight, pull = weight + pull, pull / 2
        if weight > 0:
            model.level[c], model.noise[c] = model.level[c] + moved / weight, noise / weight
        model.covariance[c, 0, 0] += AGEING * model.noise[c]


@compiled
def _learn_from_emergency(model: Forecast, feedback: Feedback, limit: float) -> None:
    """The requested pattern overloaded some cell near each woken one: blame the likeliest."""
    ceiling = np.log(limit + FLOOR)
    for woken in range(len(feedback.on)):
        suspect, likeliest = -1, -np.inf
        for c in model.around[woken]:
            if feedback.on[woken] and not feedback.requested[woken] and feedback.requested[c]:
                mean, variance = belief(model, c, 0, 0.0)
                odds = (mean - ceiling) / np.sqrt(variance + 1e-6)
                if odds > likeliest:
                    suspect, likeliest = c, odds
        if suspect >= 0 and model.linear[suspect, 1] < np.inf:
            seen = max(ceiling + OVERSHOOT, belief(model, suspect, 0, 0.0)[0])
            _remember(model, suspect, seen)
            kalman(model, suspect, seen - model.level[suspect], MISFIT**2)
            model.linear[suspect, 1] = np.inf  # blamed once is enough


@compiled
def absorb(model: Forecast, traffic: Floats, feedback: Feedback, limit: float) -> None:
    """Learn from each cell's report of an epoch."""
    consider(model, traffic, feedback.on)
    if model.counts_users:
        _learn_from_counts(model, traffic, feedback)
    else:
        _learn_from_fluid(model, feedback)
    for c in range(len(traffic)):
        load, line = min(feedback.load[c], 1.0), model.line[c]
        if feedback.on[c]:
            if load < line[0] or line[1] == 0:
                line[0], line[1] = load, feedback.cell_power_w[c]
            if load >= line[2]:
                line[2], line[3] = load, feedback.cell_power_w[c]
        model.reports[c] += feedback.on[c]
    if feedback.emergency:
        consider(model, traffic, feedback.requested)
        _learn_from_emergency(model, feedback, limit)
    model.clock[0] += 1
