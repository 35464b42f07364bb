"""From measurements to a verdict on a claim. The same rule judges every one."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hcnlib.stats import interval

MOST_LAYOUTS = 0.9


@dataclass(frozen=True)
class Range:
    """Where an effect must lie for a claim to hold."""

    above: float = -np.inf
    below: float = np.inf

    def holds_for(self, samples: ArrayLike) -> bool:
        """Whether the whole 95% interval of the mean lies inside."""
        estimate = interval(samples)
        return self.above < estimate.low and estimate.high < self.below

    def share_of(self, values: ArrayLike) -> float:
        values = np.asarray(values, float)
        return float(np.mean((self.above < values) & (values < self.below)))

    def __str__(self) -> str:
        ends = [f"over {self.above:g}", f"under {self.below:g}"]
        return " and ".join(end for end in ends if "inf" not in end)


@dataclass
class Ledger:
    """Claims, each with its test, what was measured and the verdict that follows."""

    rows: list[dict[str, str]] = field(default_factory=list)

    def _add(self, claim: str, test: str, measured: str, verdict: str) -> None:
        self.rows.append({"claim": claim, "test": test, "measured": measured, "verdict": verdict})

    def judge(
        self,
        claim: str,
        effect: str,
        must_be: Range,
        printed: ArrayLike | None = None,
        repaired: ArrayLike | None = None,
        layouts: ArrayLike | None = None,
        digits: int = 1,
    ) -> None:
        """`printed` and `repaired` give the effect by seed, and `layouts` by random layout."""
        measured, verdict = list[str](), "not reproduced"
        for name, samples in (("repaired", repaired), ("as printed", printed)):
            if samples is not None:
                prefix = f"{name}: " if repaired is not None else ""
                measured.insert(0, f"{prefix}{interval(samples):z.{digits}f}")
                if must_be.holds_for(samples):
                    verdict = "holds after a repair" if name == "repaired" else "holds"
        if layouts is not None:
            share, count = must_be.share_of(layouts), np.size(layouts)
            measured.append(f"true on {share * count:.0f} of {count} random layouts")
            if share < MOST_LAYOUTS if verdict != "not reproduced" else share >= 1 - MOST_LAYOUTS:
                verdict = "depends on the layout"
        self._add(claim, f"{effect}, {must_be}", "; ".join(measured), verdict)

    def theorem(self, claim: str, condition: str, margins: ArrayLike | None) -> None:
        """A theorem applies if its condition's margin is positive. None: it is not stated."""
        if margins is None:
            self._add(claim, condition, "", "not testable")
        else:
            verdict = "holds" if Range(above=0).holds_for(margins) else "condition not met"
            self._add(claim, f"{condition}, over 0", f"{interval(margins):.0f}", verdict)

    def latest(self, count: int) -> pd.DataFrame:
        return pd.DataFrame(self.rows[-count:])
