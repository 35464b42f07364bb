"""The published entries' runs on the benchmark, and the docs' tables of them.

PPO's weights are taken as they are: benchmarks/ppo_sectors.py trains them.
"""

from functools import partial

import pandas as pd

from benchmarks import gaming
from benchmarks.plays import means, play
from hcnlib.results import readable
from hcnlib.suite import entries, scoring, tables, tasks
from hcnlib.suite.measures import side_effects


def enter(name, task, split, number):
    """The row of one published entry on one network."""
    result = play(entries.entry(name, task), task, split, number)
    place = {"task": task, "split": split, "draw": 0, "network": number, "policy": name}
    return pd.DataFrame([means(result) | side_effects(result) | place])[scoring.RUN]


def pieces():
    for split in ("test", "validation"):
        for task in tasks.TASKS:
            for number in range(tasks.size(task, split)):
                for name in entries.PUBLISHED:
                    yield partial(enter, name, task, split, number)


def blocks():
    """Each table of the benchmark in the docs, under its page and the name of its block."""
    test = scoring.published("test")
    board = tables.leaderboard(test).drop("all-on")
    details = tables.details(test)  # too wide for one table
    paired = scoring.published("test", against="headroom").set_index(["policy", "task"])
    behind = readable(paired, {"difference": 3})["difference"].unstack()
    each = scoring.published("test", by_network=True).query("network != 'all'")
    worst = each.pivot_table("score", "policy", "task", "min").map("{:z.2f}".format)
    attempts = pd.read_csv(entries.result_file("gaming"))
    found = {
        "test": board,
        "validation": tables.leaderboard(scoring.published()).drop("all-on"),
        "costs": details.iloc[:, :5],
        "mistakes": details.iloc[:, 5:],
        "paired": behind.loc[board.index.drop(["planner", "headroom"]), list(tasks.TASKS)],
        "worst": worst.loc[board.index.drop("planner"), list(tasks.TASKS)],
        "gaming": gaming.best(attempts, "score_gain"),
        "gaming-share": gaming.best(attempts, "share_gain"),
    }
    in_docs = {("benchmark.md", name): table for name, table in found.items()}
    return in_docs | {("../README.md", "leaderboard"): board}
