"""Policies that do not learn: fixed patterns, random play, and the operator's rule."""

from typing import ClassVar, NamedTuple

import numpy as np

from hcnlib.agents import Policy, act, learn
from hcnlib.checks import Count, InputError, NonNegative
from hcnlib.episode import checked_pattern
from hcnlib.interface import Feedback, Info, Observation
from hcnlib.jit import Bools, Ints, compiled
from hcnlib.numerics import Streams, copy, new_streams, uniform


class Schedule(NamedTuple):
    """Patterns fixed in advance. The last one holds for good."""

    on: Bools  # (epochs, cells)
    coin: Bools  # (cells,) these are instead on or off at random
    streams: Streams


def schedule(on: Bools, rng: np.random.Generator, coin: Bools | None = None) -> Schedule:
    on = np.array(on, ndmin=2, order="C")
    return Schedule(on, np.zeros(on.shape[1], bool) if coin is None else coin, new_streams(rng))


@act.register(Schedule)
@compiled
def _act(memory: Schedule, observation: Observation, action: Bools) -> None:
    on = memory.on[max(0, min(observation.epoch, len(memory.on) - 1))]
    for c in range(len(action)):
        action[c] = uniform(memory.streams[0]) < 0.5 if memory.coin[c] else on[c]


@learn.register(Schedule)
@compiled
def _learn_nothing(memory: Schedule, feedback: Feedback) -> None:
    pass


class AllOff(Policy):
    """Every cell that may be off is off. In sleeping, the emergency response does the rest."""

    name: ClassVar[str] = "all-off"

    def new_memory(self, info: Info, rng: np.random.Generator) -> Schedule:
        return schedule(~info.switchable, rng)


class AllOn(Policy):
    """Every cell is always on."""

    name: ClassVar[str] = "all-on"

    def new_memory(self, info: Info, rng: np.random.Generator) -> Schedule:
        return schedule(np.ones(info.cells, bool), rng)


class Random(Policy):
    """Every pattern is equally likely, in every epoch."""

    name: ClassVar[str] = "random"

    def new_memory(self, info: Info, rng: np.random.Generator) -> Schedule:
        return schedule(~info.switchable, rng, info.switchable)


class Fixed(Policy):
    """One pattern, for good."""

    name: ClassVar[str] = "fixed"
    on: str
    """A 0 or a 1 for each cell, macros included, such as "111110101010"."""

    def new_memory(self, info: Info, rng: np.random.Generator) -> Schedule:
        if set(self.on) - {"0", "1"}:
            raise InputError(f"on must be made of 0s and 1s, not {self.on!r}")
        return schedule(checked_pattern(info, [digit == "1" for digit in self.on]), rng)


class Rule(NamedTuple):
    on_above: float
    off_below: float
    hold: int
    follows_macro: bool
    manager: Ints
    neighbours: Ints
    free_from: Ints  # (cells,) the first epoch in which each may switch again


@compiled
def _watch_neighbours(rule: Rule, seen: Observation, cell: int, action: Bools) -> None:
    """The busiest cell around wakes its nearest sleeper; the idlest goes to sleep."""
    load, busiest, idlest, sleeper, awake = seen.load, cell, cell, -1, 0
    for other in rule.neighbours[cell]:
        awake += seen.on[other]
        if not seen.on[other]:
            sleeper = other if sleeper < 0 else sleeper
        elif load[other] > load[busiest]:
            busiest = other
        elif (load[other], other) < (load[idlest], idlest) and rule.free_from[other] <= seen.epoch:
            idlest = other
    if load[busiest] > rule.on_above:
        if busiest == cell and sleeper >= 0:
            action[sleeper] = True
    elif idlest == cell and awake > 1 and rule.free_from[cell] <= seen.epoch:
        action[cell] = load[cell] >= rule.off_below


@act.register(Rule)
@compiled
def _apply(rule: Rule, observation: Observation, action: Bools) -> None:
    copy(observation.on, action)
    for c in range(len(action) * (observation.epoch > 0)):  # nothing is measured before that
        if not rule.follows_macro:
            if observation.on[c]:
                _watch_neighbours(rule, observation, c, action)
        elif rule.manager[c] != c and rule.free_from[c] <= observation.epoch:
            bar = rule.off_below if observation.on[c] else rule.on_above
            action[c] = observation.load[rule.manager[c]] > bar
    for c in range(len(action)):
        if action[c] != observation.on[c]:
            rule.free_from[c] = observation.epoch + 1 + rule.hold


@learn.register(Rule)
@compiled
def _hold_woken(rule: Rule, feedback: Feedback) -> None:
    for c in range(len(feedback.on)):
        if feedback.on[c] != feedback.requested[c]:
            rule.free_from[c] = feedback.next.epoch + rule.hold


# on_above, off_below and hold, by model and by whether switching costs: see
# benchmarks/tune_threshold.py.
TUNED = {
    ("offloading", False): (0.5, 0.0, 0),
    ("offloading", True): (2.0, 0.2, 0),
    ("sleeping", False): (0.9, 0.1, 0),
    ("sleeping", True): (0.95, 0.03, 0),
}


class Threshold(Policy):
    """The operator's rule: on above one load, and off below another.

    In offloading, a small cell follows its macro's last load. In sleeping, a cell that passes
    the upper load wakes its nearest sleeping neighbour, and if none does, the idlest cell around
    sleeps when it is under the lower one. Unset values are those tuned on the built-in scenarios.
    """

    name: ClassVar[str] = "threshold"

    on_above: NonNegative | None = None
    """The upper load."""
    off_below: NonNegative | None = None
    """The lower load."""
    hold: Count | None = None
    """How many epochs a cell waits after a switch. Waking a sleeping network never waits."""

    def new_memory(self, info: Info, rng: np.random.Generator) -> Rule:
        on_above, off_below, hold = TUNED[info.model, bool(info.switch_on_w.any())]
        on_above = on_above if self.on_above is None else self.on_above
        off_below = off_below if self.off_below is None else self.off_below
        if off_below > on_above:
            raise InputError(f"off_below ({off_below}) cannot pass on_above ({on_above})")
        return Rule(
            float(on_above),
            float(off_below),
            hold if self.hold is None else self.hold,
            info.model == "offloading",
            info.manager,
            info.neighbours[:, :12].copy(),
            np.zeros(info.cells, int),
        )
