"""The two works' claims, and the one rule that turns measurements into verdicts.

`chen` and `tact` state each claim as a test on a table of runs. `ledger` judges it.
"""

import pandas as pd

from hcnlib.claims import chen, tact
from hcnlib.claims.ledger import Condition, Ledger, Range
from hcnlib.claims.runs import Runs, saved, stored

__all__ = ["Condition", "Ledger", "Range", "Runs", "saved", "stored", "verdicts"]


def verdicts() -> pd.DataFrame:
    """Every verdict, from the stored runs. Only Chen's claims have a `reading`."""
    parts = (
        chen.verdicts(stored("chen_runs")),
        tact.verdicts(stored("tact_runs")).assign(reading=""),
    )
    return pd.concat(parts)[["claim", "reading", "kind", "test", "measured", "verdict"]]
