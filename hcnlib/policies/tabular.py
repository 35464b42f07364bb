"""Tabular Q-learning, Chen's (17)-(19), and the Boltzmann choice that TACT uses too."""

from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np
import pydantic

from hcnlib.agents import Policy, act, learn
from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.checks import Discount, Fraction, InputError, NonNegative, Positive
from hcnlib.engine.jit import compiled, compiled_reduction
from hcnlib.engine.numerics import Streams, new_streams, uniform
from hcnlib.interface import Feedback, Info, Observation
from hcnlib.policies.codes import decode, encode, state_code

MAX_ENTRIES = 50_000_000


@compiled_reduction
def _largest(values: Floats) -> float:
    top = values[0]
    for i in range(len(values)):
        top = max(top, values[i])
    return top


@compiled
def boltzmann(tendency: Floats, temperature: float, stream: Streams) -> int:
    """Draw an index with a chance in proportion to exp(tendency / temperature).

    It proposes indices uniformly and accepts by their weight against the largest, so no
    exponential passes 1, whatever the temperature.
    """
    top = _largest(tendency)
    while True:
        choice = int(uniform(stream) * len(tendency))
        gap = (top - tendency[choice]) / temperature
        if not gap > 0 or (gap < 40 and uniform(stream) < np.exp(-gap)):
            return choice


class Table(NamedTuple):
    discount: float
    step_decay: float
    epsilon: float
    temperature: float  # 0 for ε-greedy
    switchable: Ints
    levels: Ints
    sees_last_pattern: bool
    sees_last_action: bool
    advantage: Floats  # (states, actions) the first Q less the present one, so more is better
    visits: Ints  # (states, actions)
    first_cost: Floats  # (1,) every Q starts at this over (1 - discount); 0 until it is known
    last: Ints  # (2,) the state and action being tried
    streams: Streams


@compiled
def _row(table: Table, seen: Observation) -> int:
    row, actions = state_code(seen.state, table.levels), table.advantage.shape[1]
    if table.sees_last_pattern:
        row = row * actions + encode(seen.on, table.switchable)
    if table.sees_last_action:
        row = row * actions + encode(seen.action, table.switchable)
    return row


@act.register(Table)
@compiled
def _act(table: Table, observation: Observation, action: Bools) -> None:
    row, stream = _row(table, observation), table.streams[0]
    advantage = table.advantage[row]
    if table.temperature > 0:
        choice = boltzmann(advantage, table.temperature, stream)
    elif uniform(stream) < table.epsilon:
        choice = int(uniform(stream) * len(advantage))
    else:
        choice, top = 0, _largest(advantage)
        while advantage[choice] < top:  # (17)
            choice += 1
    table.last[0], table.last[1] = row, choice
    decode(choice, table.switchable, action)


@learn.register(Table)
@compiled
def q_update(table: Table, feedback: Feedback) -> None:
    """(18) and (19), on minus Q, measured from its starting value."""
    row, choice = table.last[0], table.last[1]
    if table.first_cost[0] == 0:
        table.first_cost[0] = feedback.cost
    best_next = _largest(table.advantage[_row(table, feedback.next)])
    target = table.first_cost[0] - feedback.cost + table.discount * best_next
    table.visits[row, choice] += 1
    step = table.visits[row, choice] ** -table.step_decay
    table.advantage[row, choice] += step * (target - table.advantage[row, choice])


class QTable(Policy):
    """Q-learning with one entry for each state and pattern.

    The state includes the last pattern if switching costs, and the last action if it is delayed.
    """

    name: ClassVar[str] = "q-table"
    learnt: ClassVar[tuple[str, ...]] = ("advantage", "visits", "first_cost")

    discount: Discount = 0.9
    """β of Table I."""
    step_decay: NonNegative = 0.6
    """The n-th update of an entry has the step `n**-step_decay`."""
    choice: Literal["epsilon", "boltzmann"] = "epsilon"
    """How it explores."""
    epsilon: Fraction = 0.1
    """For ε-greedy choice, the chance of a random pattern."""
    temperature: Positive = 5
    """For Boltzmann choice, in watts."""

    @pydantic.model_validator(mode="after")
    def _one_way_to_explore(self) -> Self:
        unused = "temperature" if self.choice == "epsilon" else "epsilon"
        if getattr(self, unused) != type(self).model_fields[unused].default:
            raise InputError(f"{unused} has no effect when choice is {self.choice!r}")
        return self

    def new_memory(self, info: Info, rng: np.random.Generator) -> Table:
        switchable, costly = np.flatnonzero(info.switchable), bool(info.switch_on_w.any())
        action_digits = len(switchable) * np.log10(2)
        state_digits = np.log10(info.state_levels).sum() + (costly + info.delayed) * action_digits
        if state_digits + action_digits > np.log10(MAX_ENTRIES):
            raise InputError(
                f"q-table would need about 10^{state_digits:.0f} states times 2^{len(switchable)} "
                f"patterns, and its limit is {MAX_ENTRIES:,} entries; use qc or factored"
            )
        shape = round(10**state_digits), 2 ** len(switchable)
        return Table(
            self.discount,
            float(self.step_decay),
            self.epsilon,
            float(self.temperature * (self.choice == "boltzmann")),
            switchable,
            info.state_levels,
            costly,
            info.delayed,
            np.zeros(shape),
            np.zeros(shape, np.uint32),
            np.zeros(1),
            np.zeros(2, int),
            new_streams(rng),
        )
