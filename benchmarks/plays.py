"""One run of one agent on one of the benchmark's networks."""

from functools import lru_cache

import hcnlib
from hcnlib.suite import tasks

network = lru_cache(12)(tasks.network)  # a search goes round eight of them


def play(agent, task, split, number):
    return hcnlib.compare(network(task, split, number), agent, tasks.EPOCHS, seeds=1)


def means(result):
    """The run's mean of each measure, by name."""
    return result.by_seed().to_dict("records")[0]
