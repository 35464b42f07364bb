"""The two works' claims, and the one rule that turns measurements into verdicts.

`chen` and `tact` state each claim as effects to measure on stored runs. `rule` judges them.
"""

import pandas as pd

from hcnlib.claims import chen, tact
from hcnlib.claims.rule import Claim, Effect
from hcnlib.claims.runs import Runs, saved, stored

__all__ = ["Claim", "Effect", "Runs", "saved", "stored", "verdicts"]


def verdicts() -> pd.DataFrame:
    """Every verdict, from the stored runs. A claim that starts with "Our" is not the authors'."""
    works = {"Chen": (chen.CLAIMS, chen.runs()), "TACT": (tact.CLAIMS, tact.runs())}
    rows = [
        (work, claim.words, claim.verdict(runs), claim.layouts_passed(runs))
        for work, (claims, runs) in works.items()
        for claim in claims
    ]
    return pd.DataFrame(rows, columns=["work", "claim", "verdict", "other layouts passed"])
