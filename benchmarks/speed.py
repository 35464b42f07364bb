"""Time every policy through every interface, and rewrite the tables in docs/speed.md.

    python -m benchmarks.speed [YARDSTICK.py]

The optional argument is another NumPy implementation with an `epochs_per_second()`.
"""

import contextlib
import itertools
import resource
import runpy
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import gymnasium
import numpy as np
import pandas as pd

import hcnlib
import hcnlib.envs
from benchmarks import peers
from benchmarks.pages import machine, publish
from hcnlib import layouts
from hcnlib.policies import POLICIES

NETWORKS = {  # the model, and a layout. No setting or kernel was tuned on the generated ones.
    "offloading": ("offloading", {}),
    "offloading, random": ("offloading", layouts.random(4, 8, seed=77)),
    "offloading, 108 cells": ("offloading", layouts.hexagonal(6, 6, small=72, seed=77)),
    "sleeping": ("sleeping", {}),
    "sleeping, 48 cells": ("sleeping", layouts.hexagonal(4, 4, small=32, seed=77)),
}


def seconds(call, repeats=3, clock=time.process_time):
    """The best of a few timings."""
    times = []
    for _ in range(repeats):
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def rate(run, budget_s=0.25, most=30_000):
    """Epochs a second of `run(epochs)`, on about as many epochs as fit the budget."""
    run(2)
    epochs = int(np.clip(budget_s * 20 / seconds(lambda: run(20), 1), 20, most))
    if epochs > 200:
        epochs = int(np.clip(budget_s * epochs / seconds(lambda: run(epochs), 1), 20, most))
    return epochs / seconds(lambda: run(epochs))


def peak_mb():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return round(peak / (1e6 if sys.platform == "darwin" else 1e3))


def alone(function, *arguments):
    """Call it in a new process, so that the peak memory is its own."""
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        return pool.submit(function, *arguments).result()


def accepted(scenario):
    for name in POLICIES.keys() - {"fixed"}:
        with contextlib.suppress(hcnlib.InputError):
            hcnlib.compare(scenario, [name], 1, 1)
            yield name


def comparing(scenario, name):
    """Runs of at most 3,000 epochs, the usual length, with every set-up cost included."""

    def run(epochs):
        seeds = -(-epochs // 3000)
        hcnlib.compare(scenario, [name], epochs // seeds, seeds)

    return run


def stepping(env, sample):
    actions = [sample() for _ in range(64)]

    def run(epochs):
        env.reset(seed=0)
        for action in itertools.islice(itertools.cycle(actions), epochs):
            env.step(action)

    return run


def time_network(label):
    scenario = hcnlib.load_scenario(*NETWORKS[label])
    names = sorted(accepted(scenario), key=list(POLICIES).index)
    rates = {f"`compare`, `{name}`": rate(comparing(scenario, name)) for name in names}
    demand, on = scenario.mean_demand_bps(), np.ones(scenario.info.cells, bool)
    rates["`evaluate`"] = rate(lambda n: [scenario.evaluate(demand, on) for _ in range(n)])
    env = gymnasium.make("hcnlib/Network-v0", scenario=scenario, epochs=30_000)
    env.action_space.seed(0)
    rates["Gymnasium, random actions"] = rate(stepping(env, env.action_space.sample))
    team = hcnlib.envs.parallel_env(scenario, epochs=30_000)
    rates["PettingZoo, random actions"] = rate(
        stepping(team, lambda: {a: team.action_space(a).sample() for a in team.possible_agents})
    )
    return rates | {"Peak memory of the process (MB)": peak_mb()}


def time_city(side):
    paper = hcnlib.load_scenario("offloading")
    hcnlib.compare(paper, ["factored"], 2, 1)
    start = time.process_time()
    city = paper.replace(layouts.tiled(paper, *side))
    cells, setup_s = city.info.cells, time.process_time() - start
    epoch_s = seconds(lambda: hcnlib.compare(city, ["factored"], 400, 1), 2) / 400
    summary = hcnlib.compare(city, ["all-off", "factored"], 400, 2).summary((200, 400))
    row = {
        "Cells": f"{cells:,}",
        "Locations": f"{city.network.locations:,}",
        "Set-up (s)": f"{setup_s:.1f}",
        "Peak memory (MB)": peak_mb(),
        "`factored` epoch (ms)": f"{1e3 * epoch_s:.3f}",
        "Power saved": f"{summary.saving_w['factored'] / summary.power_w['all-off']:.1%}",
    }
    rng = np.random.default_rng(0)
    demand = rng.gamma(rng.poisson(city.mean_users()), 1e5)
    on = city.network.is_macro | (rng.random(cells) < 0.5)
    load = city.evaluate(demand, on).load
    exact = dense_loads(city, demand, on, load)
    return row | {"Worst load error": f"{np.abs(load[on] / exact[on] - 1).max():.3%}"}


def dense_loads(scenario, demand, on, load):
    """The fixed point with every gain kept, in plain NumPy."""
    network, busy = scenario.network, np.flatnonzero(demand)
    macro, small = network.coverage(100)
    server, columns = np.where((small >= 0) & on[small], small, macro)[busy], np.arange(len(busy))
    others_w = network.tx_w[:, None] * scenario.gains(busy)
    signal_w = others_w[server, columns]
    others_w[server, columns] = 0
    for _ in range(60):
        sinr = signal_w / (np.minimum(load, 1) @ others_w + 4e-14)
        load = np.bincount(server, demand[busy] / 1e7 / np.log2(1 + sinr), len(on))
    return load


def growth():
    """For each policy, the time of ten times the epochs over the time of the shorter run."""
    ratios = {}
    for model in ("offloading", "sleeping"):
        scenario = hcnlib.load_scenario(model)
        for name in accepted(scenario):
            short = (
                100
                if (model, name) in {("offloading", "optimum"), ("offloading", "greedy")}
                else 3000
            )
            times = [
                seconds(lambda n=n, s=scenario, p=name: hcnlib.compare(s, [p], n, 1), 3)
                for n in (short, 10 * short)
            ]
            ratios[f"`{name}` on {model}"] = times[1] / times[0]
    return ratios


def wall_s(*arguments):
    command = [sys.executable, "-m", "hcnlib", *arguments]
    return seconds(lambda: subprocess.run(command, check=True, capture_output=True), 2, time.time)


def whole_jobs():
    grid = {"traffic.scale": [0.6, 0.8, 1.0, 1.2]}
    sweep_s = [
        seconds(
            lambda j=jobs: hcnlib.sweep(
                "offloading", grid, ["qc", "factored"], seeds=20, jobs=j, store=None
            ),
            2,
            time.time,
        )
        for jobs in (1, 2)
    ]
    with tempfile.TemporaryDirectory() as out:
        options = ["--policy", "all-off", "--policy", "qc", "--out", f"{out}/run", "--overwrite"]
        command_s = wall_s("run", "offloading", *options)
    both = f"{sweep_s[0]:.1f} s, {sweep_s[1]:.1f} s: {sweep_s[0] / sweep_s[1]:.2f}x"
    worst, ratio = max(growth().items(), key=lambda item: item[1])
    return {
        "A sweep of 160 runs: one worker, then two already started": both,
        "Ten times the epochs, at worst": f"{ratio:.1f}x the time ({worst})",
        "`hcnlib run`: 120,000 epochs, with start-up, tables and plots": f"{command_s:.1f} s",
        "`hcnlib --help`": f"{wall_s('--help'):.2f} s",
    }


def main(other_yardstick=None):
    files = {"NumPy twin": Path(__file__).parent.parent / "tests" / "twin.py"}
    files |= {"reference NumPy": other_yardstick} if other_yardstick else {}
    timers = {name: runpy.run_path(str(path))["epochs_per_second"] for name, path in files.items()}
    numpy_rates = {name: max(timer() for _ in range(3)) for name, timer in timers.items()}
    rates = pd.DataFrame({label: alone(time_network, label) for label in NETWORKS})
    rates = rates.sort_index(key=lambda names: ~names.str.startswith("`compare"), kind="stable")

    ours = rates["offloading"]
    rows = [f"`compare`, `{name}`" for name in ("qc", "factored", "qc-decentralized")]
    headline = {row: ours[row] for row in [*rows, "Gymnasium, random actions"]}
    headline["`optimum`, counting 256 patterns an epoch"] = 256 * ours["`compare`, `optimum`"]
    headline |= numpy_rates | peers.rates(seconds)
    table = pd.DataFrame(
        {"Epochs a second": {k: f"{v:,.{0 if v > 20 else 1}f}" for k, v in headline.items()}}
    )
    for name, numpy_rate in numpy_rates.items():
        table[f"Over the {name}"] = [f"{value / numpy_rate:.3g}x" for value in headline.values()]
    publish("speed.md", "headline", table.rename_axis("What"), f"Measured on {machine()}.")
    shown = rates.map(lambda value: "" if np.isnan(value) else f"{value:,.0f}")
    publish("speed.md", "interfaces", shown.rename_axis("Epochs a second"))
    publish("speed.md", "cities", pd.DataFrame([alone(time_city, s) for s in ((5, 2), (10, 10))]))
    publish("speed.md", "jobs", pd.DataFrame(whole_jobs().items(), columns=["Job", "Time"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
