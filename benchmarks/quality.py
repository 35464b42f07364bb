"""How much each learner saves, on seeds 0-19 and layouts 0-29. It rewrites docs/results.md.

    python -m benchmarks.quality

Settings were chosen on seeds from 100 and layouts from 1000.
"""

import numpy as np
import pandas as pd

import hcnlib
from benchmarks.pages import publish
from hcnlib import layouts, stats
from hcnlib.policies.oracles import best_fixed
from hcnlib.results import readable

LAYOUTS = 30


def scored(scenario, policies, window, seeds=20, start=None):
    baseline = scenario.info.baseline
    entrants = policies if isinstance(policies, dict) else {name: name for name in policies}
    optimum = hcnlib.policy("optimum", start=window[0] if start is None else start)
    entrants = {baseline: baseline, **entrants, "optimum": optimum}
    return hcnlib.compare(scenario, entrants, window[1], seeds, jobs=-1)


def built_in():
    offloading, sleeping = map(hcnlib.load_scenario, ("offloading", "sleeping"))
    learners = ["threshold", "actor-critic", "tact", "factored"]
    cases = [
        ("offloading", offloading, ["qc", "factored"], (200, 300)),
        (
            "offloading",
            offloading,
            ["threshold", "qc-printed", "qc", "qc-decentralized", "factored"],
            (2500, 3000),
        ),
        ("sleeping", sleeping, learners, (200, 300)),
        ("sleeping", sleeping, learners, (0, 500)),
        ("sleeping", sleeping, ["random", *learners], (0, 1500)),
        ("sleeping, 4 x traffic", sleeping.scaled(4), learners, (500, 1000)),
    ]
    for name in ("offloading-daily", "sleeping-daily"):
        daily = hcnlib.load_scenario(name)
        entrants = {
            "threshold": "threshold",
            "best fixed": best_fixed(daily, range(0, 5760, 3), 100),
        }
        cases.append((name, daily, entrants | {"factored": "factored"}, (2880, 5760)))
    tables = []
    for name, scenario, policies, window in cases:
        summary = scored(scenario, policies, window).summary(window).loc[list(policies)]
        text = readable(
            summary.drop(columns="note"), {"share": 3, "regret": 1, "power_w": 0, "violation": 3}
        )
        tables.append(text.reset_index().assign(scenario=name, epochs="{}-{}".format(*window)))
    return pd.concat(tables).set_index(["scenario", "epochs", "policy"])


def needs_a_macro(scenario):
    on = hcnlib.compare(scenario, ["optimum"], 200, [100]).patterns["optimum", 100]
    return on[:, scenario.network.is_macro].any()


def random_layouts():
    offloading = [
        hcnlib.load_scenario("offloading", layouts.random(seed=n)) for n in range(LAYOUTS)
    ]
    candidates = (
        hcnlib.load_scenario("sleeping", layouts.random(5, 5, seed=n)) for n in range(1000)
    )
    sleeping = [s for s, _ in zip(filter(needs_a_macro, candidates), range(LAYOUTS), strict=False)]
    cases = [
        (offloading, ["qc"], (2500, 3000)),
        (offloading, ["factored"], (500, 1000)),
        (sleeping, ["threshold", "tact", "factored"], (500, 1000)),
    ]
    rows = []
    for scenarios, policies, window in cases:
        runs = [
            scored(s, policies, window, [2 * n, 2 * n + 1]).summary(window)
            for n, s in enumerate(scenarios)
        ]
        for name in policies:
            shares = [run.share[name] for run in runs]
            worst = max(run.cost[name] / run.cost.iloc[0] - 1 for run in runs)
            rows.append(
                {
                    "model": scenarios[0].info.model,
                    "epochs": "{}-{}".format(*window),
                    "policy": name,
                    "median share": f"{np.nanmedian(shares):.3f}",
                    "lowest share": f"{np.nanmin(shares):.2f}",
                    "highest cost against the baseline": f"{worst:+.1%}",
                    "emergencies": f"{stats.interval([run.emergency[name] for run in runs]):.3f}",
                }
            )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    publish("results.md", "built-in", built_in())
    publish("results.md", "layouts", random_layouts())
