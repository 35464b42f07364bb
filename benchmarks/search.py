"""The search for each benchmark entry's settings, on `validation`.

Each entry gets the same search: a first guess, then random settings, then the best so far with one
setting drawn again. The baselines get a choice for each task, and `headroom` one for all.
"""

import json
from functools import cache, partial

import numpy as np
import pandas as pd

from benchmarks.plays import means, play
from hcnlib.suite import entries

SMALL = ("district", "surprises", "slow-wake", "milan")
TRIALS = 14
RANDOM_TRIALS = 5
NETWORKS = 2
"""How many of each task's validation networks a trial runs on."""
HEADROOM = {
    "price": [0.15, 0.08, 0.11, 0.2, 0.3],
    "load_weight": [1.25, 1, 1.5],
    "patience": [4, 2, 8, 16],
}
CAUTION = {"caution": [1, 0.06, 0.1, 0.15, 0.2, 0.3, 0.45, 0.67, 1.5, 2, 3, 4.5, 7, 10]}
SPACES = {
    "headroom": HEADROOM,
    "headroom-alone": HEADROOM | {"rate_step": [0.35, 0.2, 0.5, 0.75]},
    "forecast": {
        "margin": [1.4, 1.3, 1.35, 1.5, 1.6, 1.75],
        "step": [0.35, 0.2, 0.5, 0.75],
        "rate_step": [0.35, 0.1, 0.2, 0.75],
    },
    "threshold": {
        "order": ["widest", "highest", "lowest"],
        "on_above": [0.65, 0.5, 0.55, 0.6, 0.7],
        "lower": [0.8, 0.7, 0.9, 1.0],  # `off_below` as a share of `on_above`
        "hold": [8, 0, 2, 4, 16],
    },
    "schedule": CAUTION,
    "best-fixed": CAUTION,
    "qc": {
        "discount": [0.9, 0, 0.5],
        "step": [0.5, 0.1, 0.25, 1],
        "epsilon": [0.01, 0, 0.002],
        "explore_epochs": [500, 10, 30, 100],
        "tie": ["off", "on"],
    },
}
"""The values to try. Each setting's first is its default as it stood before the search."""


def settings_of(choice):
    """A point of a search's space, as the policy takes it."""
    settings = dict(choice)
    if "lower" in settings:
        settings["off_below"] = round(settings.pop("lower") * settings["on_above"], 4)
    return settings


@cache
def reference_kwh(name, task, number):
    """A day's energy under all on or `planner`."""
    return means(play(entries.made(name, {}), task, "validation", number))["kwh_per_day"]


def trial(name, settings, names):
    """The mean share of some settings over some tasks, and how they kept the promise."""
    rows = [
        means(play(entries.made(name, settings), task, "validation", number))
        | {reference: reference_kwh(reference, task, number) for reference in entries.REFERENCES}
        | {"task": task}
        for task in names
        for number in range(NETWORKS)
    ]
    found = pd.DataFrame(rows)
    kwh = found.groupby("task").sum(numeric_only=True)
    shares = (kwh["all-on"] - kwh.kwh_per_day) / (kwh["all-on"] - kwh["planner"])
    return {"share": shares.mean(), **found[["avoidable", "guarded"]].mean()}


def search(name, names):
    """A row for each trial of one entry on some tasks."""
    rng = np.random.default_rng(0)
    space = SPACES[name]
    tried = [{key: values[0] for key, values in space.items()}]
    found = [trial(name, settings_of(tried[0]), names)]
    while len(tried) < TRIALS:
        choice = {key: values[rng.integers(len(values))] for key, values in space.items()}
        # A step is the usual move, but every step from the best may have been tried.
        if len(tried) > RANDOM_TRIALS and rng.random() < 0.99:
            key = list(space)[rng.integers(len(space))]
            choice = tried[np.argmax([row["share"] for row in found])] | {key: choice[key]}
        if choice not in tried:
            tried.append(choice)
            found.append(trial(name, settings_of(choice), names))
    texts = [json.dumps(settings_of(choice)) for choice in tried]
    return pd.DataFrame({"policy": name, "tasks": " ".join(names), "settings": texts}).join(
        pd.DataFrame(found)
    )


def pieces():
    for name in SPACES:
        groups = [SMALL] if name.startswith("headroom") else [[task] for task in SMALL]
        for names in groups:
            yield partial(search, name, names)
