"""How much each tuned policy saves, and what that costs users.

The pieces of league.csv, layouts.csv and grid.csv in data/results, and the docs' tables.
"""

import itertools
import json
from functools import partial

import pandas as pd

import hcnlib
from benchmarks.tune import MEASURES, RETIRE, best_settings, grids_of, make, scenario_of, tuned
from hcnlib import layouts
from hcnlib.claims import chen, stored, tables, tact, verdicts
from hcnlib.results import readable
from hcnlib.stats import interval

LAYOUTS = 20
KEPT = ("regret", "share", "power_w", "violation", "switches")
WITH_SERVICE = ("offloading", "sleeping", "sleeping, 4x traffic")
UNTUNED = " at its defaults"


def with_yardsticks(scenario, entrants, window, seeds):
    fixed = {name: name for name in ("all-off", "all-on")}
    optimum = hcnlib.policy("optimum", start=window[0])
    return hcnlib.compare(scenario, fixed | entrants | {"optimum": optimum}, window[1], seeds)


def league_of(measure):
    window, names = MEASURES[measure].window, list(grids_of(measure))
    entrants = {name: tuned(measure, name) for name in names}
    entrants |= {name + UNTUNED: make(name) for name in names}
    if measure != "offloading, early":  # it is costly, and the later window shows as much
        entrants["best-fixed"] = hcnlib.policy("best-fixed", start=window[0])
    result = with_yardsticks(scenario_of(measure), entrants, window, MEASURES[measure].scored_seeds)
    summary = result.summary(window)
    table = summary[[column for column in summary if column.startswith(KEPT)]].copy()
    table["default_regret"] = pd.Series({name: summary.regret[name + UNTUNED] for name in names})
    table["settings"] = pd.Series({n: json.dumps(best_settings(measure, n)) for n in names})
    if measure in WITH_SERVICE:
        table = table.join(result.service(window, samples=32))
    table = table.drop([name + UNTUNED for name in names]).reset_index()
    return table.assign(measure=measure, seeds=MEASURES[measure].scored_seeds)


def league_pieces():
    return (partial(league_of, measure) for measure in MEASURES)


def needs_a_macro(layout):
    scenario = scenario_of("sleeping").replace(layout)
    on = hcnlib.compare(scenario, ["optimum"], 50, [100]).patterns["optimum", 100]
    return on[:, scenario.network.is_macro].any()


def on_layout(measure, layout, number, names, window):
    """The settings that were tuned on the built-in layout, carried to another."""
    entrants = {name: tuned(measure, name) for name in names}
    result = with_yardsticks(scenario_of(measure).replace(layout), entrants, window, [number])
    kept = result.summary(window).loc[names, ["regret", "share", "violation"]]
    return kept.assign(measure=measure, layout=number).reset_index()


def layout_pieces():
    for n in range(LAYOUTS):
        names = ["threshold", RETIRE, "qc", "factored"]
        yield partial(on_layout, "offloading", layouts.random(seed=n), n, names, (2800, 3000))
    drawn = (layouts.random(5, 5, seed=n) for n in itertools.count())
    for n, layout in enumerate(itertools.islice(filter(needs_a_macro, drawn), LAYOUTS)):
        names = ["threshold", "tact", "factored"]
        yield partial(on_layout, "sleeping", layout, n, names, (1000, 1500))


def on_grid(step_m):
    """The saving in `offloading` depends on the baseline, and on the size of a location."""
    scenario = hcnlib.load_scenario("offloading", {"area.step_m": step_m})
    power_w = with_yardsticks(scenario, {}, (0, 100), 10).by_seed().power_w
    rows = [
        (step_m, baseline, *interval(100 * (1 - power_w["optimum"] / power_w[baseline])))
        for baseline in ("all-off", "all-on")
    ]
    return pd.DataFrame(rows, columns=["step_m", "baseline", "saved", "saved_low", "saved_high"])


def grid_pieces():
    return (partial(on_grid, step_m) for step_m in (50, 10))


def regrets(table, measures):
    """Regret in watts, and in brackets the share of epochs with a violation."""
    columns = {}
    for measure in measures:
        rows = table[(table.measure == measure) & (table.policy != "optimum")].set_index("policy")
        regret = readable(rows.select_dtypes("number"), {"regret": 1}).regret
        columns[measure] = regret + rows.violation.map(" ({:.2f})".format)
    return pd.concat(columns, axis=1).fillna("")


def blocks():
    """Each table of stored runs in the docs, under its page and the name of its block."""
    league = stored("league")
    results = {
        model: regrets(league, [measure for measure in MEASURES if measure.startswith(model)])
        for model in ("offloading", "sleeping")
    }
    results |= {
        "service": tables.service(league, WITH_SERVICE),
        "transfer": tables.transfer(tact.runs()),
        "admission": tables.readings(chen.runs()),
        "grid": tables.grid(stored("grid")),
        "layouts": tables.layouts(stored("layouts")),
    }
    found = {("results.md", name): table for name, table in results.items()}
    theirs = verdicts().query("not claim.str.startswith('Our ')")
    for work, rows in theirs.groupby("work"):
        found["../README.md", work] = rows.drop(columns="work")
    return found
