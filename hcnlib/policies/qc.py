"""QC-learning: Q-learning on a linear basis, Chen's (20)-(23) and (40).

As printed, with x the users at hotspot location n and y the state of its small cell k,

    Q(x, y) = Σ w[n] x[n] y[k]

`qc` makes four repairs, and each has a switch. With all of them, p being the chance that the
policy has cell k on,

    Q(x, y) = v + Σ w[n] x[n] (y[k] - p[k])

Either way Q is a sum over cells, so its least value is found one cell at a time.

The arrays have a row for each agent: one here, and one a macro in `qc-decentralized`.
"""

from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
import pydantic

from hcnlib.agents import Policy, act, learn
from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.checks import Count, Discount, Fraction, InputError, NonNegative, Positive
from hcnlib.engine.jit import compiled
from hcnlib.engine.numerics import Streams, dot, new_streams, uniform
from hcnlib.interface import Feedback, Info, Observation

BLOW_UP = 1000
"""A run has diverged once a TD error is this many times the largest possible value of Q."""
STEP_MEMORY = 4.0
"""How many informative epochs it takes for a scaled step to halve."""


class Rule(NamedTuple):
    discount: float
    step: float
    step_decay: float
    epsilon: float
    explore_epochs: float
    warm_up: int
    on_if_tied: float
    constant: bool
    centred: bool
    scaled: bool
    delayed: bool


class QC(NamedTuple):
    rule: Rule
    cell: Ints  # (K,) the small cells, grouped by agent
    owned: Ints  # (agents + 1,) each agent's stretch of them
    first: Ints  # (K + 1,) each small cell's stretch of the basis
    location: Ints  # (N,) the location behind each basis function
    weights: Floats  # (agents, N) w
    value: Floats  # (agents,) v
    seen: Floats  # (agents, K) the squared basis values met so far, for the scaled step
    updates: Ints  # (1,)
    x: Floats  # (2, N) users now, and in the next epoch
    gain: Floats  # (agents, K) Q with the cell on, less Q with it off
    chance: Floats  # (2, K) p for the last action and, for a delay, the one before
    watch: Floats  # (2,) the largest cost so far, and the epoch of divergence or -1
    streams: Streams


@compiled
def exploration(qc: QC) -> float:
    rule, t = qc.rule, qc.updates[0]
    if t < rule.warm_up:
        return 1.0
    if rule.explore_epochs == 0:
        return rule.epsilon
    return max(rule.epsilon, float(np.exp(-t / rule.explore_epochs)))


@compiled
def read_state(qc: QC, state: Ints, x: Floats) -> None:
    for n in range(len(x)):
        x[n] = state[qc.location[n]]


@compiled
def appraise(qc: QC, agent: int, x: Floats) -> None:
    """(20) and (40), cell by cell."""
    for k in range(len(qc.cell)):
        start, stop = qc.first[k], qc.first[k + 1]
        qc.gain[agent, k] = dot(qc.weights[agent, start:stop], x[start:stop])


@compiled
def greedy_chance(qc: QC, gain: float) -> float:
    """(17) for one cell: the chance that the least Q has it on."""
    return 1.0 if gain < 0 else 0.0 if gain > 0 else qc.rule.on_if_tied


@compiled
def choose(qc: QC, agent: int, action: Bools) -> None:
    """Set the agent's own cells to its part of the least Q."""
    for k in range(qc.owned[agent], qc.owned[agent + 1]):
        action[qc.cell[k]] = uniform(qc.streams[agent]) < greedy_chance(qc, qc.gain[agent, k])


@compiled
def explore(qc: QC, agent: int, action: Bools) -> bool:
    """Toss a coin for all the agent's cells at once as printed, or for each alone. True if any."""
    epsilon, stream, explored = exploration(qc), qc.streams[agent], False
    together = uniform(stream) < epsilon
    for k in range(qc.owned[agent], qc.owned[agent + 1]):
        if uniform(stream) < epsilon if qc.rule.explore_epochs > 0 else together:
            action[qc.cell[k]], explored = uniform(stream) < 0.5, True
        qc.chance[1, k] = qc.chance[0, k]
        qc.chance[0, k] = (1 - epsilon) * greedy_chance(qc, qc.gain[agent, k]) + epsilon / 2
    return explored


@act.register(QC)
@compiled
def _act(qc: QC, observation: Observation, action: Bools) -> None:
    read_state(qc, observation.state, qc.x[0])
    appraise(qc, 0, qc.x[0])
    choose(qc, 0, action)
    explore(qc, 0, action)


@compiled
def _switch(qc: QC, on: Bools, k: int) -> float:
    """The action's part in (40): y, or y - p when centred."""
    return on[qc.cell[k]] - qc.rule.centred * qc.chance[int(qc.rule.delayed), k]


@compiled
def td_error(qc: QC, agent: int, feedback: Feedback) -> float:
    """(22): cost + discount * (least Q of the next state) - Q."""
    q = q_next = qc.value[agent]
    for k in range(len(qc.cell)):
        q += qc.gain[agent, k] * _switch(qc, feedback.on, k)
    appraise(qc, agent, qc.x[1])
    epsilon = exploration(qc)
    for gain in qc.gain[agent]:
        q_next += -abs(gain) * epsilon / 2 if qc.rule.centred else min(gain, 0.0)
    return feedback.cost + qc.rule.discount * q_next - q


@compiled
def update(qc: QC, agent: int, feedback: Feedback) -> float:
    """(21) and (23): move the weights along the basis vector. Return the TD error."""
    rule, t, x = qc.rule, qc.updates[0] + 1, qc.x[0]
    if rule.constant and t == 1:
        qc.value[agent] = feedback.cost / (1 - rule.discount)
    error = td_error(qc, agent, feedback)
    if not abs(error) < 1e100:  # lost for good; stopping keeps the numbers finite
        return error
    if rule.constant:  # this step makes (1 - discount) v a running mean of recent costs
        qc.value[agent] += error / (1 - rule.discount) / min(t, 100)

    norm = 1e-9
    for k in range(len(qc.cell) * rule.scaled):
        users = x[qc.first[k] : qc.first[k + 1]]
        square = _switch(qc, feedback.on, k) ** 2 * dot(users, users)
        qc.seen[agent, k] += square
        norm += square
    step = rule.step if rule.scaled else rule.step / t**rule.step_decay
    for k in range(len(qc.cell)):
        move = step * error * _switch(qc, feedback.on, k)
        if rule.scaled:
            move /= norm + qc.seen[agent, k] / STEP_MEMORY
        users, weights = x[qc.first[k] :], qc.weights[agent, qc.first[k] : qc.first[k + 1]]
        for n in range(len(weights)):
            weights[n] += move * users[n]
    return error


@learn.register(QC)
@compiled
def learn_weights(qc: QC, feedback: Feedback) -> None:
    read_state(qc, feedback.next.state, qc.x[1])
    qc.watch[0] = max(qc.watch[0], feedback.cost)
    for agent in range(len(qc.value)):
        error = update(qc, agent, feedback)
        if qc.watch[1] < 0 and not abs(error) <= BLOW_UP * qc.watch[0] / (1 - qc.rule.discount):
            qc.watch[1] = feedback.next.epoch - 1
    qc.updates[0] += 1


def diverged_at(qc: QC) -> int | None:
    return int(qc.watch[1]) if qc.watch[1] >= 0 else None


class QCLearning(Policy):
    """Centralized QC-learning, with the smallest repair that we found to work."""

    name: ClassVar[str] = "qc"
    learnt: ClassVar[tuple[str, ...]] = ("weights", "value", "seen", "updates")

    discount: Discount = 0.9
    """β of Table I."""
    step: Positive = 0.5
    """The first step, ζ¹ of Table I."""
    step_decay: NonNegative = 1
    """An unscaled step is `step / t**step_decay`."""
    epsilon: Fraction = 0.01
    """The lasting rate of exploration, ε of Table I."""
    warm_up: Count = 0
    """Epochs of random play at the start."""
    tie: Literal["off", "on", "random"] = "off"
    """What a cell does when Q is the same either way."""
    constant: bool = True
    """Repair 1: add the constant v to the basis."""
    centred: bool = True
    """Repair 2: centre each cell's action on its probability."""
    scaled: bool = True
    """Repair 3: divide the step by the basis's squared size, now and so far."""
    explore_epochs: NonNegative = 500
    """Repair 4: each cell explores alone, at a rate that falls by e in this many epochs.

    At 0, all explore together at `epsilon`.
    """

    @pydantic.model_validator(mode="after")
    def _one_schedule(self) -> Self:
        if self.scaled and self.step_decay != 1:
            raise InputError("step_decay has no effect on a scaled step; set scaled=False")
        return self

    def new_qc(self, info: Info, rng: np.random.Generator, agent_of: Ints) -> QC:
        """`agent_of` gives the agent, counted from 0, that picks each cell."""
        if info.state_unit != "users":
            raise InputError(
                f"{self.name}'s basis (40) counts hotspot users, so it needs the offloading model"
            )
        cell = np.flatnonzero(info.switchable)
        cell = cell[np.argsort(agent_of[cell], kind="stable")]
        stretches = [np.flatnonzero(info.state_cell == c) for c in cell]
        location, agents = np.concatenate([[], *stretches]).astype(np.uint32), agent_of.max() + 1
        shared = {key: getattr(self, key) for key in Rule._fields if hasattr(self, key)}
        tied = {"off": 0.0, "on": 1.0, "random": 0.5}[self.tie]
        return QC(
            Rule(**shared, on_if_tied=tied, delayed=info.delayed),
            cell,
            np.searchsorted(agent_of[cell], np.arange(agents + 1)),
            np.cumsum([0, *map(len, stretches)]),
            location,
            weights=np.zeros((agents, len(location))),
            value=np.zeros(agents),
            seen=np.zeros((agents, len(cell))),
            updates=np.zeros(1, int),
            x=np.zeros((2, len(location))),
            gain=np.zeros((agents, len(cell))),
            chance=np.zeros((2, len(cell))),
            watch=np.array([0.0, -1.0]),
            streams=new_streams(rng, agents),
        )

    def new_memory(self, info: Info, rng: np.random.Generator) -> Any:
        return self.new_qc(info, rng, np.zeros(info.cells, int))

    @property
    def diverged_at(self) -> int | None:
        return diverged_at(self.memory)


class PrintedQCLearning(QCLearning):
    """Centralized QC-learning as printed. The step schedule, tie rule and warm-up are ours."""

    name: ClassVar[str] = "qc-printed"

    constant: bool = False
    centred: bool = False
    scaled: bool = False
    explore_epochs: NonNegative = 0
