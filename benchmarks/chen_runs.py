"""The runs behind the verdicts on Chen et al. It rewrites data/results/chen_runs.csv.

python -m benchmarks.chen_runs
"""

import pandas as pd

import hcnlib
from benchmarks.tables import store
from hcnlib import layouts
from hcnlib.claims.chen import EARLY, LATER, READINGS, SCORED, scenario_of
from hcnlib.policies.qc import QCLearning

SEEDS, LAYOUTS = 20, 50
MEASURES = ["power_w", "cost", "total_load", "violation", "blocked"]


class OtherLuck(QCLearning):
    """`qc` on the same traffic with other random choices, to show how far it is from itself."""

    def new_memory(self, info, rng):
        return super().new_memory(info, rng.spawn(1)[0])


TEAM = hcnlib.policy("qc-decentralized", coordination="printed")
A_AND_F = {"team": TEAM, "a = 5": TEAM.replace(records=5), "F = 100": TEAM.replace(nearest=100)}


def measured(scenario, policies, seeds=SEEDS, windows=(SCORED,)):
    result = hcnlib.compare(scenario, policies, windows[-1][1], seeds)
    return pd.concat(
        result.by_seed(window).reindex(columns=MEASURES, fill_value=0).assign(start=window[0])
        for window in windows
    )


def cases(reading):
    scenario, fixed = scenario_of(reading), {"all-off": "all-off", "all-on": "all-on"}
    yield "ours", measured(scenario, ["qc-printed", "qc"], windows=(EARLY, SCORED, LATER))
    others = {"no discount": hcnlib.policy("qc", discount=0), "repaired team": "qc-decentralized"}
    yield "ours", measured(scenario, fixed | A_AND_F | others)
    yield "small files", measured(scenario.replace({"traffic.file_bits": 2e6}), A_AND_F)

    policies = {"all-off": "all-off", "qc": "qc", "qc again": OtherLuck(), "team": TEAM}
    if scenario.settings.admission is None:
        policies |= {"all-on": "all-on", "repaired team": "qc-decentralized"}
    for n in range(LAYOUTS):
        yield "random", measured(scenario.replace(layouts.random(seed=n)), policies, [n])


if __name__ == "__main__":
    tables = [
        table.assign(reading=reading, case=case)
        for reading in READINGS
        for case, table in cases(reading)
    ]
    keys = ["reading", "case", "policy", "start", "seed"]
    store("chen_runs", pd.concat(tables).reset_index().sort_values(keys)[keys + MEASURES])
