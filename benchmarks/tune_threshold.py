"""Grid search for `threshold`'s levels, on seeds and layouts that no result is reported on.

python -m benchmarks.tune_threshold
"""

import itertools

import pandas as pd

import hcnlib
from hcnlib import layouts

LEVELS = {  # upper and lower, as shares of the load limit
    "offloading": ((0.8, 1.0, 1.2), (0.2, 0.35, 0.5, 0.65)),
    "sleeping": ((0.7, 0.8, 0.9), (0.03, 0.06, 0.1, 0.2)),
}


def costs(scenario, model, seed):
    """Each rule's cost over a day, as a share of the baseline's."""
    limit, baseline = scenario.info.objective.load_limit, scenario.info.baseline
    rules = {
        f"{upper}, {lower}": hcnlib.policy(
            "threshold", on_above=upper * limit, off_below=lower * limit
        )
        for upper, lower in itertools.product(*LEVELS[model])
    }
    cost = hcnlib.compare(scenario, {baseline: baseline, **rules}, 1440, [seed]).summary().cost
    return cost[list(rules)] / cost[baseline]


if __name__ == "__main__":
    for model, counts in (("offloading", ()), ("sleeping", (5, 5))):
        cases = itertools.product((model, f"{model}-daily"), range(1000, 1004))
        table = pd.DataFrame(
            costs(hcnlib.load_scenario(name, layouts.random(*counts, seed=seed)), model, seed)
            for name, seed in cases
        )
        print(model, table.mean().nsmallest(5).round(4).to_string(), sep="\n")
