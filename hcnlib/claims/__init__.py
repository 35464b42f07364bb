"""The two works' claims, and the one rule that turns measurements into verdicts.

`chen` and `tact` state each claim as a test on a table of runs. `ledger` judges it.
"""

from hcnlib.claims.ledger import Condition, Ledger, Range
from hcnlib.claims.runs import Runs, stored

__all__ = ["Condition", "Ledger", "Range", "Runs", "stored"]
