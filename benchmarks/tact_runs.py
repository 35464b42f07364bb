"""The runs behind the verdicts on TACT. It rewrites data/results/tact_runs.csv.

python -m benchmarks.tact_runs, after benchmarks.tune
"""

import pandas as pd

import hcnlib
from benchmarks.tables import store
from benchmarks.tune import tuned
from hcnlib import layouts
from hcnlib.claims.tact import FIRST, HOT, LATER, SETTLED, TEMPERATURES, TRAINED

SEEDS, LAYOUTS = 20, 50
MEASURES = ["power_w", "cost", "emergency"]
LEARNERS = ("actor-critic", "tact")


def measured(scenario, policies, seeds=SEEDS, windows=(FIRST,)):
    result = hcnlib.compare(scenario, policies, windows[-1][1], seeds)
    return pd.concat(result.by_seed(w)[MEASURES].assign(start=w[0]) for w in windows)


def cases():
    sleeping = hcnlib.load_scenario("sleeping")
    best = {name: tuned("sleeping, early", name) for name in LEARNERS}
    tact, entrants = best["tact"], {"all-on": "all-on", **best}
    windows = FIRST, SETTLED, TRAINED, LATER
    yardsticks = {"optimum": "optimum", "hot tact": tact.replace(temperature=HOT)}
    yield "ours", measured(sleeping, entrants | yardsticks, windows=windows)
    for n in range(LAYOUTS):
        yield "random", measured(sleeping.replace(layouts.random(5, 5, seed=n)), entrants, [n])

    for temperature in TEMPERATURES:  # the same τ and γ for both, so only the transfer differs
        same = {"temperature": temperature, "discount": tact.discount}
        matched = {name: hcnlib.policy(name, **same) for name in LEARNERS}
        yield f"τ = {temperature}", measured(sleeping, matched)
    # What `tact` has done before it is scored, on seeds of the same kind.
    source = best["actor-critic"].replace(
        temperature=tact.source_temperature, discount=tact.discount
    )
    policies = {"actor-critic": source, "optimum": "optimum"}
    lighter = sleeping.scaled(tact.source_scale)
    yield "source task", measured(lighter, policies, windows=[(0, tact.source_stages)])

    yield "4x traffic", measured(sleeping.scaled(4), {"all-on": "all-on", "tact": tact})
    for delay_w in (100, 1000):
        yield (
            f"ς = {delay_w}",
            measured(sleeping.replace({"cost.delay_w": delay_w}), {"tact": tact}),
        )
    for rate in (0.2, 0.9):
        yield f"θ = {rate}", measured(sleeping, {"tact": tact.replace(transfer_rate=rate)})


if __name__ == "__main__":
    table = pd.concat(table.assign(case=case) for case, table in cases()).reset_index()
    keys = ["case", "policy", "start", "seed"]
    store("tact_runs", table.sort_values(keys)[keys + MEASURES])
