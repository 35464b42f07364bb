"""One seed of one scenario, an epoch at a time: delay, switching cost, and the record."""

from typing import Any, NamedTuple, Protocol

import numpy as np
from numba.extending import register_jitable
from numpy.typing import ArrayLike

from hcnlib.checks import InputError, flags
from hcnlib.interface import Feedback, Info, Observation
from hcnlib.jit import Bools, Floats, Ints, compiled
from hcnlib.model import Cells, arrive, fresh, new_cells, serve, unserved_bps
from hcnlib.numerics import copy, random_bits

COLUMNS = {
    "power_w": float,
    "cost": float,
    "total_load": float,
    "max_load": float,
    "cells_on": int,
    "violation": bool,
    "emergency": bool,
    "switches": int,
    "switch_cost": float,
    "unserved_bps": float,
}
MAX_VALUES = 500_000_000
"""The most that epochs times cells may come to, over all the runs of one comparison."""


class Task(Protocol):
    """What an episode needs of a scenario."""

    @property
    def info(self) -> Info: ...
    @property
    def model(self) -> Any: ...
    def draw(
        self, epochs: int, seed: np.random.SeedSequence, start: int | None
    ) -> tuple[Floats, float]:
        """What `arrive` is given in each epoch, and the hour of the first."""


class Episode(NamedTuple):
    model: Any
    amounts: Floats  # (epochs + 1, groups) what `arrive` is given in each epoch
    key: np.uint64
    clock: Ints  # (1,) the epoch about to run
    state: Ints
    cells: Cells
    patterns: Bools  # (3, cells) the last action, the last request, and the pattern before it
    switch_on_w: Floats
    delayed: bool
    start_hour: float
    epoch_hours: float
    record: Floats  # (epochs, COLUMNS)
    history: Bools  # (epochs, cells)


def streams(seed: int, task: int = 0) -> list[np.random.SeedSequence]:
    """Three independent streams: for traffic levels, for placing users, and for the policy."""
    return np.random.SeedSequence(seed, spawn_key=(task,)).spawn(3)


def baseline_pattern(info: Info) -> Bools:
    """The network left alone: small cells off in offloading, and all on in sleeping."""
    return ~info.switchable | (info.baseline == "all-on")


def checked_pattern(info: Info, on: ArrayLike, name: str = "on") -> Bools:
    pattern = flags(name, on, info.cells, "cell")
    if not (allowed := pattern | info.switchable).all():
        cell = info.names[allowed.argmin()]
        raise InputError(f"{name} switches off {cell!r}, but macros stay on in offloading")
    return pattern


def begin(
    scenario: Task, epochs: int, seed: int, task: int = 0, start: int | None = None
) -> Episode:
    """An episode at the start of epoch 0. Another `task` gives unrelated random streams.

    `start` is the epoch of a trace at which it begins.
    """
    info, (levels, users, _) = scenario.info, streams(seed, task)
    if epochs * max(info.cells, len(COLUMNS)) > MAX_VALUES // 4:
        raise InputError(f"{epochs:,} epochs of {info.cells:,} cells are too many for one run")
    on, (amounts, start_hour) = baseline_pattern(info), scenario.draw(epochs, levels, start)
    episode = Episode(
        fresh(scenario.model),
        amounts,
        users.generate_state(1, np.uint64)[0],
        np.zeros(1, int),
        np.zeros(len(info.state_cell), np.int32),
        new_cells(on),
        np.array([on, on, on]),
        info.switch_on_w,
        info.delayed,
        start_hour,
        info.epoch_s / 3600,
        np.zeros((epochs, len(COLUMNS))),
        np.zeros((epochs, info.cells), bool),
    )
    go_to(episode, 0)
    return episode


@compiled
def go_to(episode: Episode, epoch: int) -> None:
    """Draw an epoch's traffic. It depends on the epoch's number, not on earlier draws."""
    episode.clock[0] = epoch
    arrive(episode.model, episode.amounts[epoch], random_bits(episode.key, epoch), episode.state)


@compiled
def advance(episode: Episode, action: Bools) -> None:
    """Run one epoch under a checked action, record it, and move to the next."""
    epoch, cells = episode.clock[0], episode.cells
    if epoch >= len(episode.record):
        raise RuntimeError("the episode is over; reset it")
    last_action, requested, before = episode.patterns[0], episode.patterns[1], episode.patterns[2]
    copy(last_action if episode.delayed else action, requested)
    copy(action, last_action)
    copy(cells.on, before)
    copy(requested, cells.on)
    cost = serve(episode.model, cells, True)

    power_w = total_load = max_load = switch_cost = 0.0
    cells_on = switches = woken = 0
    for c in range(len(action)):
        power_w += cells.power_w[c]
        total_load += cells.load[c]
        max_load = max(max_load, cells.load[c])
        cells_on += cells.on[c]
        woken += cells.on[c] != requested[c]
        switches += cells.on[c] != before[c]
        switch_cost += episode.switch_on_w[c] * (cells.on[c] and not before[c])
    row = episode.record[epoch]
    row[0], row[1], row[2], row[3] = power_w, cost + switch_cost, total_load, max_load
    row[4], row[5] = cells_on, woken > 0 or max_load > episode.model.objective.load_limit
    row[6], row[7], row[8], row[9] = woken > 0, switches, switch_cost, unserved_bps(cells)
    copy(cells.on, episode.history[epoch])
    go_to(episode, epoch + 1)


@register_jitable(_nrt=False)
def observe(episode: Episode) -> Observation:
    epoch, cells = int(episode.clock[0]), episode.cells
    hour = (episode.start_hour + epoch * episode.epoch_hours) % 24
    return Observation(epoch, hour, episode.state, cells.on, episode.patterns[0], cells.load)


@register_jitable(_nrt=False)
def measure(episode: Episode) -> Feedback:
    row, cells = episode.record[episode.clock[0] - 1], episode.cells
    return Feedback(
        float(row[1]),
        float(row[0]),
        cells.load,
        cells.power_w,
        episode.patterns[1],
        cells.on,
        bool(row[6]),
        observe(episode),
    )
