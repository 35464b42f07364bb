"""`hcnlib benchmark`: score policies, and write the tables and the picture."""

import argparse
import json
import shutil
from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from hcnlib.checks import InputError
from hcnlib.commands.policies import named_policies
from hcnlib.engine.versions import VERSIONS
from hcnlib.files import replacing, write_csv
from hcnlib.results import markdown
from hcnlib.suite import tables, tasks
from hcnlib.suite.scoring import benchmark

RECORD, STORE = "benchmark.json", "benchmark-runs"
OUTPUTS = ("scores.csv", "scores.md", "scores.tex", "front.png", RECORD)


def run_benchmark(options: argparse.Namespace) -> None:
    out, names = options.out, tasks.checked(options.task, options.split)
    if present := [name for name in OUTPUTS if (out / name).exists()]:
        if not (out / STORE).is_dir():
            raise InputError(f"{out / present[0]} is no part of a result; choose another --out")
        if not options.overwrite:
            raise InputError(
                f"{out} already holds scores; choose another --out, or add --overwrite"
            )
    agents = named_policies(options.policy)[0]
    if options.overwrite and (out / STORE).is_dir():
        shutil.rmtree(out / STORE)
    table = benchmark(
        agents, options.split, names, options.jobs, options.cluster, out / STORE, progress=True
    )

    board, details = tables.leaderboard(table), tables.details(table)
    caption = (
        f"Benchmark version {tasks.VERSION}, split {options.split}. Shares of planner's saving in "
        "energy against all on, with 95% intervals over networks. One in brackets is over budget, "
        "and scores 0."
    )
    print(details.to_string(), board.rename_axis(None).to_string(), caption, sep="\n\n")
    figure = Figure((2 + 2.6 * len(names), 3.6), dpi=150, layout="constrained")
    tables.front(table, figure.subplots(ncols=len(names), sharey=True, squeeze=False)[0])
    record = {"format": 1, "version": tasks.VERSION, "split": options.split, "tasks": names}
    record |= {"policies": options.policy, "versions": VERSIONS}
    writers: dict[str, Callable[[Path], object]] = {
        "scores.csv": lambda path: write_csv(table, path),
        "scores.md": lambda path: path.write_text(
            f"{markdown(board)}\n\n{caption}\n\n{markdown(details)}\n", "utf-8"
        ),
        "scores.tex": lambda path: path.write_text(
            f"{tables.latex(board)}\n{tables.latex(details)}", "utf-8"
        ),
        "front.png": figure.savefig,
        RECORD: lambda path: path.write_text(json.dumps(record, indent=2) + "\n"),
    }
    for name, write in writers.items():
        with replacing(out / name, overwrite=True) as partial:
            write(partial)
    print(f"\nWrote {out}")
