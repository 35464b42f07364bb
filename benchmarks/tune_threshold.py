"""Grid search for `threshold` on each built-in scenario, on seeds that no result is reported on.

python -m benchmarks.tune_threshold [SCENARIO ...]
"""

import itertools
import sys

import hcnlib

LOADS = {
    "offloading": (0.0, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0, 1.5, 2.0, 3.0, 5.0),
    "sleeping": (
        0.005,
        0.01,
        0.02,
        0.03,
        0.05,
        0.1,
        0.15,
        0.2,
        0.3,
        0.4,
        0.6,
        0.8,
        0.9,
        0.95,
        0.99,
    ),
}
HOLDS = (0, 10, 100)

if __name__ == "__main__":
    for name in sys.argv[1:] or ("offloading", "offloading-daily", "sleeping", "sleeping-daily"):
        scenario = hcnlib.load_scenario(name)
        pairs = itertools.combinations_with_replacement(LOADS[scenario.info.model], 2)
        grid = [
            hcnlib.policy("threshold", off_below=low, on_above=high, hold=hold)
            for (low, high), hold in itertools.product(pairs, HOLDS)
            if low > 0 or "daily" not in name  # at 0 a cell never sleeps again, day or night
        ]
        seeds = range(100, 104 if scenario.info.model == "offloading" else 110)
        window = (2880, 5760) if "daily" in name else (1000, 3000)
        costs = hcnlib.compare(scenario, grid, window[1], seeds, jobs=-1).by_seed(window)["cost"]
        print(name, costs.groupby("policy").mean().nsmallest(3).round(1).to_string(), sep="\n")
