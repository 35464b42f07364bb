"""The benchmark's own results, in stages. Each rewrites a CSV in data/results.

    python -m benchmarks.leaderboard references   # all on and planner, on validation and test
    python -m benchmarks.leaderboard tune         # on validation
    python -m benchmarks.leaderboard test         # once the settings are fixed
    python -m benchmarks.leaderboard publish      # the tables in docs/benchmark.md and the README

`tune` gives each policy the same search: its defaults, then random settings, then steps from the
best so far. The baselines get a choice for each task, and `headroom` one for all. `city` takes
`district`'s. benchmarks/ppo_sectors.py writes PPO's rows.
"""

import json
import sys

import numpy as np
import pandas as pd

import hcnlib
from benchmarks.informed import Informed
from benchmarks.pages import publish
from hcnlib.suite import scoring, tables, tasks

TUNING = scoring.result_file("tuning")
ENTRIES = scoring.result_file("entries")
SMALL = ("district", "surprises", "slow-wake")
RANDOM, STEPS, NETWORKS = 17, 12, 3
AIM = 0.95 * tasks.BUDGET
"""The search is steered to keep `avoidable` under this."""
SAFE = 0.8 * tasks.BUDGET
"""An entry is the best trial under this, if there is one, so that it keeps the budget on test."""
SPACES = {
    "threshold": {
        "order": ["widest", "highest", "lowest"],
        "on_above": [0.4, 0.45, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75],
        "lower": [0.6, 0.7, 0.8, 0.9, 1.0],  # `off_below` as a share of `on_above`
        "hold": [0, 2, 4, 8],
    },
    "qc": {
        "discount": [0, 0.5, 0.9],
        "step": [0.1, 0.25, 0.5, 1],
        "epsilon": [0, 0.002, 0.01],
        "explore_epochs": [10, 30, 100, 500],
        "tie": ["off", "on"],
    },
    "headroom": {
        "price": [0.04, 0.06, 0.08, 0.12, 0.18],
        "rate_step": [0.2, 0.35, 0.5, 0.75],
        "load_weight": [1, 1.25, 1.5, 2],
        "patience": [2, 4, 8, 16],
    },
}


def made(name, settings):
    settings = dict(settings)
    if "lower" in settings:
        settings["off_below"] = round(settings.pop("lower") * settings["on_above"], 4)
    return hcnlib.policy(name, **settings)


def trial(agent, task):
    """A policy's share and avoidable congestion on the first validation networks."""
    networks = {n: tasks.overrides(task, "validation", n) for n in range(NETWORKS)}
    runs = hcnlib.sweep("carriers", networks, {"p": agent}, tasks.EPOCHS, [0])
    runs = runs.rename(columns={"setting": "network"}).assign(task=task)
    return scoring.score(runs, scoring.references(task, "validation")).iloc[0]


def search(name, over):
    """Rows of trials. The merit is the mean share, less a steep charge for passing the budget."""
    rng, space, rows = np.random.default_rng(0), SPACES[name], []
    while len(rows) < 1 + RANDOM + STEPS:
        settings = {key: values[rng.integers(len(values))] for key, values in space.items()}
        if len(rows) > RANDOM:
            best, key = (
                json.loads(max(rows, key=lambda r: r["merit"])["settings"]),
                rng.choice(list(space)),
            )
            settings = (best or settings) | {str(key): settings[key]}
        text = json.dumps(settings if rows else {})
        if any(row["settings"] == text for row in rows) and rng.random() < 0.99:
            continue
        found = pd.DataFrame([trial(made(name, json.loads(text)), task) for task in over])
        excess = np.maximum(found["avoidable"] - AIM, 0)
        merit = (found["share"] - (excess > 0) - 10 * excess).mean()
        measures = found[["share", "avoidable"]].mean().to_dict()
        rows.append(
            {"policy": name, "task": " ".join(over), "settings": text, "merit": merit, **measures}
        )
    return rows


def tune():
    searches = [("headroom", SMALL), *((name, [t]) for name in ("threshold", "qc") for t in SMALL)]
    rows = []
    for name, over in searches:
        rows += search(name, over)
        pd.DataFrame(rows).to_csv(TUNING, index=False, float_format="%.4g")


def tuned(name, task):
    trials = pd.read_csv(TUNING)
    trials = trials[
        (trials.policy == name) & (trials.task == ("district" if task == "city" else task))
    ]
    trials = trials[trials.avoidable <= SAFE] if (trials.avoidable <= SAFE).any() else trials
    return made(name, json.loads(trials.settings[trials.merit.idxmax()]))


def informed(names):
    """The policy that knows the model and the traffic's law, at its best price on validation."""
    prices = {}
    for price in (0.06, 0.12, 0.24):
        networks = (tasks.network("district", "validation", n) for n in range(NETWORKS))
        runs = pd.concat(
            hcnlib.compare(s, Informed(s, price), tasks.EPOCHS, 1).by_seed() for s in networks
        )
        prices[price] = runs.kwh_per_day.mean() if runs.avoidable.mean() <= SAFE else np.inf
    for each in names:
        for n in range(tasks.size(each, "test")):
            scenario = tasks.network(each, "test", n)
            agent = Informed(scenario, min(prices, key=prices.get))
            runs = hcnlib.compare(scenario, agent, tasks.EPOCHS, 1).by_seed().reset_index()
            yield runs.assign(task=each, split="test", network=n)


def test():
    runs = []
    for task in tasks.TASKS:
        agents = {name: name for name in ("headroom", "schedule", "best-fixed")}
        agents |= {name: tuned(name, task) for name in ("threshold", "qc")}
        runs.append(scoring.runs(agents, task, "test"))
    runs = pd.concat([*runs, *informed(["district", "city"])])[runs[0].columns]
    runs.to_csv(ENTRIES, index=False, float_format="%.8g")


def references():
    agents = {name: name for name in scoring.REFERENCES}
    runs = [scoring.runs(agents, t, split) for split in ("validation", "test") for t in tasks.TASKS]
    pd.concat(runs).to_csv(scoring.result_file("references"), index=False, float_format="%.8g")


def publish_tables():
    table = scoring.published()
    ranked = table[~table.policy.isin(["informed", "all-on"])]
    publish("../README.md", "leaderboard", tables.leaderboard(ranked))
    publish("benchmark.md", "scores", tables.details(table[table.policy != "all-on"]))


if __name__ == "__main__":
    stages = {"references": references, "tune": tune, "test": test, "publish": publish_tables}
    for stage in sys.argv[1:]:
        stages[stage]()
