"""Rebuild the stored runs in data/results, and then the docs' tables of them.

    python -m benchmarks.results [PART ...]

With no part named, all are rebuilt. It uses every core. If it is stopped, the same command goes
on from there, as long as the code has not changed.
"""

import argparse
import shutil
from functools import partial

from benchmarks import chen_runs, gaming, leaderboard, quality, search, tact_runs, tune
from benchmarks.pages import publish
from benchmarks.tables import FINISHED, rebuild

SEARCHES = "benchmark_v2_tuning"
RUNS = "benchmark_v2_runs"


def blocks():
    return quality.blocks() | leaderboard.blocks()


def pages():
    for (page, name), table in blocks().items():
        publish(page, name, table)


# Each part is a function with no arguments. They run in this order, as some read earlier tables.
PARTS = {
    "tuning": partial(rebuild, "tuning", tune.pieces),
    "chen_runs": partial(rebuild, "chen_runs", chen_runs.pieces),
    "tact_runs": partial(rebuild, "tact_runs", tact_runs.pieces, reads=["tuning"]),
    "league": partial(rebuild, "league", quality.league_pieces, reads=["tuning"]),
    "layouts": partial(rebuild, "layouts", quality.layout_pieces, reads=["tuning"]),
    "grid": partial(rebuild, "grid", quality.grid_pieces),
    "searches": partial(rebuild, SEARCHES, search.pieces),
    "entries": partial(rebuild, RUNS, leaderboard.pieces, reads=[SEARCHES]),
    "gaming": partial(rebuild, "benchmark_v2_gaming", gaming.pieces, reads=[SEARCHES, RUNS]),
    "pages": pages,
}


def main(arguments=None):
    parser = argparse.ArgumentParser(
        "python -m benchmarks.results", description=__doc__.split("\n")[0]
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}")
    chosen = parser.parse_args(arguments).parts or PARTS
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"no part is called {min(unknown)!r}; choose from {', '.join(PARTS)}")
    for name, build in PARTS.items():
        if name in chosen:
            build()
    shutil.rmtree(FINISHED, ignore_errors=True)


if __name__ == "__main__":
    main()
