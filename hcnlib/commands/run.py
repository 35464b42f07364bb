"""`hcnlib run`: compare policies on a scenario, print a summary and write a result folder."""

import argparse
import shlex

import pandas as pd

from hcnlib.agents import Policy
from hcnlib.checks import whole_number
from hcnlib.commands import report
from hcnlib.commands.policies import named_policies
from hcnlib.comparison import compare
from hcnlib.inputs.bundle import SCENARIO, pack
from hcnlib.results import Result, Window, readable
from hcnlib.scenario import load_scenario
from hcnlib.sweeps import scored_window

DIGITS = {"power_w": 1, "cost": 1, "saving_w": 1, "cells_on": 2, "violation": 3, "blocked": 3}
"""What is printed for the papers' models."""
SECTOR_DIGITS = {"kwh_per_day": 1, "saving_kwh_per_day": 1, "congested": 4, "avoidable": 4}
"""And where congestion is counted by sector, before the edge throughput."""


def _shown(result: Result, summary: pd.DataFrame, window: Window) -> pd.DataFrame:
    digits = DIGITS
    if "congested" in summary:
        edge = result.service(window).filter(like="edge_bps") / 1e6
        summary = summary.join(edge.rename(columns=lambda name: name.replace("bps", "mbps")))
        digits = SECTOR_DIGITS | {"edge_mbps": 2}
    return readable(
        summary, {key: n for key, n in (digits | {"share": 2}).items() if key in summary}
    )


def run(options: argparse.Namespace) -> None:
    out, epochs, seeds = options.out, whole_number("--epochs", options.epochs), options.seeds
    report.claim(out, (), options.overwrite)
    agents, texts, files = named_policies(options.policy)
    window = scored_window(options.window, agents.values(), epochs)
    scenario = load_scenario(options.scenario, dict(options.set))
    files |= pack(scenario.settings)
    report.claim(out, files, options.overwrite)
    print(scenario, *scenario.notes, sep="\n", flush=True)

    result = compare(scenario, agents, epochs, seeds, options.jobs, progress=True)
    summary = result.summary(window)
    print(
        f"\nMeans of epochs {window[0]:,} to {window[1] - 1:,}, with 95% intervals over seeds "
        f"({seeds}). Savings are against {summary['baseline'].iloc[0]}."
    )
    shown = _shown(result, summary, window)
    print(shown.drop(columns="note", errors="ignore").rename_axis(None).to_string())
    for label, note in summary["note"][summary["note"] != ""].items():
        print(f"{label}: {note}")
    repeat = f"--epochs {epochs} --seeds {seeds} --window {window[0]} {window[1]} --out repeat"
    policies = shlex.join(word for text in texts.values() for word in ("--policy", text))
    details = {
        "command": f"hcnlib run {SCENARIO} {policies} {repeat}",
        "policies": {
            label: {"name": agent.name, "settings": agent.model_dump(mode="json")}
            if isinstance(agent, Policy)
            else {"name": texts[label]}
            for label, agent in agents.items()
        },
        "epochs": epochs,
        "seeds": list(range(seeds)),
        "window": window,
        "notes": scenario.notes,
    }
    report.write(out, scenario, result, window, files, details, options.overwrite)
    print(f"\nWrote {out}")
