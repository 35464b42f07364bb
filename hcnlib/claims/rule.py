"""From measurements to a verdict on a claim. The same rule judges every one."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from hcnlib.claims.runs import Runs
from hcnlib.stats import interval

NO_LEARNING = ("all-off", "all-on", "random")


class Effect(NamedTuple):
    """Something to measure for a policy, seed by seed, and the range where a claim needs it."""

    words: str
    measure: Callable[[Runs, str], pd.Series]
    above: float = -np.inf
    below: float = np.inf


class Claim(NamedTuple):
    """A claim in words, and the effects that must all show for it to hold."""

    words: str
    effects: Sequence[Effect] = ()
    earns: Mapping[str, str] = {}
    """The policies to try in turn, each with the verdict that it earns by passing."""
    otherwise: str = "not reproduced"
    """The verdict if none passes. A claim that is settled by argument has only this."""
    rivals: Sequence[str] = NO_LEARNING
    """If one of these passes too, learning gets no credit."""
    on_layouts: bool = False
    """Whether the last policy in `earns` was also run on random layouts."""

    def passes(self, runs: Runs, policy: str) -> bool:
        """Whether each effect's whole 95% interval lies in its range."""
        for effect in self.effects:
            _, low, high = interval(effect.measure(runs, policy))
            if not effect.above < low <= high < effect.below:
                return False
        return True

    def verdict(self, runs: Runs) -> str:
        for policy, verdict in self.earns.items():
            if self.passes(runs, policy):
                trivial = any(self.passes(runs, rival) for rival in self.rivals)
                return "holds without learning too" if trivial else verdict
        return self.otherwise

    def layouts_passed(self, runs: Runs, policy: str | None = None) -> str:
        """On how many random layouts, with one run each, every effect lies in its range."""
        if not self.on_layouts:
            return "not tried"
        elsewhere = runs._replace(case="random layouts")
        policy = policy or list(self.earns)[-1]
        inside = [
            effect.measure(elsewhere, policy).between(effect.above, effect.below, "neither")
            for effect in self.effects
        ]
        passed = np.all(inside, axis=0)
        count = f"{passed.sum()} of {len(passed)}"
        return count if passed.mean() >= 0.5 else f"only {count}"
