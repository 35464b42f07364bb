"""The one run loop: compiled for a built-in policy, and the same source in Python for yours."""

from copy import deepcopy
from typing import Any, TypeVar

import numpy as np

from hcnlib.agents import Guest, Policy, act, learn
from hcnlib.episode import Episode, Task, advance, begin, go_to, measure, observe, streams
from hcnlib.interface import Agent
from hcnlib.jit import Bools, compiled

A = TypeVar("A", bound=Agent)
CHUNK = 256
"""Epochs between returns to Python, where tables grow and Ctrl-C is heard."""


@compiled
def play(episode: Episode, memory: Any, action: Bools, epochs: int) -> None:
    for _ in range(epochs):
        act(memory, observe(episode), action)
        advance(episode, action)
        learn(memory, measure(episode))


def run(scenario: Task, policy: A, epochs: int, seed: int, task: int = 0) -> tuple[Episode, A]:
    """Run a copy of a policy on one seed. Return the episode, and the copy as it ended."""
    episode, policy = begin(scenario, epochs, seed, task), deepcopy(policy)
    rng, action = np.random.default_rng(streams(seed, task)[2]), episode.cells.on.copy()
    if isinstance(policy, Policy):
        policy.prepare(scenario, epochs, seed)
    policy.reset(deepcopy(scenario.info), rng)
    if isinstance(policy, Policy) and policy.is_compiled:
        go_to(episode, policy.first_epoch)
        for start in range(policy.first_epoch, epochs, CHUNK):
            count = min(CHUNK, epochs - start)
            play(episode, policy.make_room(count), action, count)
    else:
        guest = Guest(policy, scenario.info)
        getattr(play, "py_func", play)(episode, guest, action, epochs)
    return episode, policy
