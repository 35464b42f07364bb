"""Tables of runs that take minutes to measure, and so are kept in data/results."""

from dataclasses import dataclass
from functools import cached_property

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

    @cached_property
    def _rows(self) -> dict:
        return self.table.groupby(["policy", "case", "start"]).indices

    def of(self, policy: str, case: str = "ours", start: int | None = None) -> pd.DataFrame:
        """One policy's means, by seed."""
        start = self.start if start is None else start
        if (policy, case, start) not in self._rows:
            raise InputError(f"no runs of {policy!r} in the case {case!r} from epoch {start}")
        return self.table.iloc[self._rows[policy, case, start]].set_index("seed")


def saved(policy: pd.DataFrame, against: pd.DataFrame) -> pd.Series:
    """Power saved in per cent, seed by seed."""
    return 100 * (1 - policy.power_w / against.power_w)
