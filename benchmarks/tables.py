"""Write the tables in data/results, which the notebooks and the docs read."""

from pathlib import Path

import pandas as pd

from hcnlib.files import write_csv

RESULTS = Path(__file__).parent.parent / "data" / "results"


def store(name: str, table: pd.DataFrame) -> None:
    write_csv(table, RESULTS / f"{name}.csv", digits=6)
    print(f"wrote {len(table):,} rows to data/results/{name}.csv", flush=True)
