"""Tables of runs that take minutes to measure, and so are kept in data/results."""

from dataclasses import dataclass

import pandas as pd

from hcnlib.checks import InputError
from hcnlib.resources import shipped


def stored(name: str) -> pd.DataFrame:
    """A table that a script in benchmarks/ wrote."""
    return pd.read_csv(shipped("data") / "results" / f"{name}.csv")


@dataclass(frozen=True, eq=False)
class Runs:
    """A row for each run and window: its `case`, `policy`, `start` and `seed`, and its means."""

    table: pd.DataFrame
    start: int
    """The first epoch of the window that is meant when none is named."""

    def of(self, policy: str, case: str = "ours", start: int | None = None) -> pd.DataFrame:
        """One policy's means, by seed."""
        table, start = self.table, self.start if start is None else start
        rows = table[(table.policy == policy) & (table.case == case) & (table.start == start)]
        if rows.empty:
            raise InputError(f"no runs of {policy!r} in the case {case!r} from epoch {start}")
        return rows.set_index("seed")


def saved(policy: pd.DataFrame, against: pd.DataFrame) -> pd.Series:
    """Power saved in per cent, seed by seed."""
    return 100 * (1 - policy.power_w / against.power_w)
