"""Measure and write the tables in data/results, which the notebooks and the docs read.

A table is made of pieces. Each is a function with no arguments that returns some of its rows, so
pieces can run on different cores, and a test can run one alone.
"""

import json
import time
from pathlib import Path

import joblib
import pandas as pd
import platformdirs
from tqdm import tqdm

import hcnlib
from hcnlib.files import replacing, write_csv
from hcnlib.resources import VERSIONS, digest

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "data" / "results"
FINISHED = platformdirs.user_cache_path("hcnlib") / "results"
"""Pieces wait here until the whole command has ended, so that it can resume."""
DATA = ("scenarios", "layouts", "milan", "ppo")
INPUTS = ("benchmarks/*.py", "notebooks/14_*", *(f"data/{name}/*" for name in DATA))
DIGITS = 6
"""Both significant digits and decimals. Rounding errors in the arithmetic are far smaller."""


def store(name: str, table: pd.DataFrame) -> None:
    table = table.round(DIGITS).replace(-0.0, 0)
    with replacing(RESULTS / f"{name}.csv", overwrite=True) as partial:
        write_csv(table, partial, DIGITS)


def _measure(piece, path):
    """A piece's rows and the CPU seconds that they took, from `path` if it has run before."""
    if not path.exists():
        started = time.process_time()
        rows = piece()
        with replacing(path, overwrite=True) as partial:
            joblib.dump((rows, time.process_time() - started), partial)
    return joblib.load(path)


def rebuild(name, pieces, reads=()):
    """Run a table's pieces on every core, and store it. `reads` names the tables that they use."""
    files = [path for pattern in INPUTS for path in sorted(ROOT.glob(pattern))]
    files += [RESULTS / f"{table}.csv" for table in reads]
    folder = FINISHED / digest([json.dumps(VERSIONS).encode(), *map(Path.read_bytes, files)])
    jobs = [
        joblib.delayed(_measure)(piece, folder / f"{name}-{number}")
        for number, piece in enumerate(pieces())
    ]
    running = joblib.Parallel(-1, return_as="generator", batch_size=1)(jobs)
    parts, seconds = zip(*tqdm(running, name, len(jobs), unit="piece"), strict=True)
    store(name, pd.concat(parts, ignore_index=True))
    print(f"wrote data/results/{name}.csv, from {sum(seconds):.0f} s of CPU time", flush=True)


def by_window(case, scenario, changes, policies, seeds, windows, measures):
    """Rows for `hcnlib.claims.Runs`: each policy's means, by seed and window."""
    result = hcnlib.compare(
        hcnlib.load_scenario(scenario, changes), policies, windows[-1][1], seeds
    )
    means = {
        (case, window[0]): result.by_seed(window).reindex(columns=measures, fill_value=0.0)
        for window in windows
    }
    return pd.concat(means, names=["case", "start"]).reset_index()
