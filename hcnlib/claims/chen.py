"""Chen et al.'s claims, judged with every user admitted. docs/papers.md has the other readings.

`qc` is the printed update with our repairs. The `team` is Algorithm 1 on that update, with its
printed rule for coordination, and the `printed team` has no repairs at all.
"""

import pandas as pd

from hcnlib.claims.rule import NO_LEARNING, Claim, Effect
from hcnlib.claims.runs import Runs, saved, stored

SCORED = (2500, 3000)
LATER = (5500, 6000)
REPAIRED = "holds only if we repair the learning rule"
LEARNERS = {"qc-printed": "holds", "qc": REPAIRED}


def runs() -> Runs:
    return Runs(stored("chen_runs"), SCORED[0])


def drift(runs: Runs, policy: str) -> pd.DataFrame:
    """What changes in the next 3,000 epochs."""
    return runs.of(policy, start=LATER[0]).select_dtypes(float) - runs.of(policy).select_dtypes(
        float
    )


def load_lead(runs: Runs, policy: str) -> pd.Series:
    others = pd.concat([runs.of(name).total_load for name in ("all-off", "qc", "team")], axis=1)
    return runs.of(policy).total_load - others.max(axis=1)


def fewer_overloads(runs: Runs, policy: str) -> pd.Series:
    others = pd.concat([runs.of(name).violation for name in NO_LEARNING], axis=1)
    return 100 * (others.min(axis=1) - runs.of(policy).violation)


OVER_THE_TEAM = Effect(
    "power over the team's at the paper's settings (W)",
    lambda runs, policy: runs.of(policy).power_w - runs.of("team").power_w,
    above=0,
)

SAVES = Claim(
    "QC-learning saves significant energy",
    [
        Effect(
            "power saved against the better of all off and a coin toss (%)",
            lambda runs, policy: saved(runs.of(policy), runs.of("all-off"), runs.of("random")),
            above=1,
        )
    ],
    LEARNERS,
    on_layouts=True,
)
BEATS_ALL_ON = Claim(
    "Our check: it draws less power than all on",
    [
        Effect(
            "power saved against all on (%)",
            lambda runs, policy: saved(runs.of(policy), runs.of("all-on")),
            above=0,
        )
    ],
    LEARNERS,
    on_layouts=True,
)
OVERLOADS_LESS = Claim(
    "Our check: it overloads cells less often than all off, all on or a coin toss",
    [
        Effect(
            "fall in overloaded epochs from the best of the three (points)",
            fewer_overloads,
            above=0,
        )
    ],
    LEARNERS,
    on_layouts=True,
)
LEVELS_OFF = Claim(
    "The curves level off within 3,000 epochs",
    [
        Effect(
            "change in power over the next 3,000 epochs (W)",
            lambda runs, policy: drift(runs, policy).power_w,
            above=-1,
            below=1,
        ),
        Effect(
            "change in total load over the next 3,000 epochs",
            lambda runs, policy: drift(runs, policy).total_load,
            above=-0.05,
            below=0.05,
        ),
    ],
    LEARNERS,
)
ALL_ON = Claim(
    "All on has the highest load, and overloads cells",
    [
        Effect("total load over the highest of all off, qc and the team", load_lead, above=0),
        Effect(
            "share of epochs with an overload",
            lambda runs, policy: runs.of(policy).violation,
            above=0.5,
        ),
    ],
    {"all-on": "holds"},
    rivals=(),
    on_layouts=True,
)
TEAM_MATCHES = Claim(
    "A team of local learners does as well as one central learner",
    [
        Effect(
            "power over qc's (W)",
            lambda runs, policy: runs.of(policy).power_w - runs.of("qc").power_w,
            above=-2,  # a tenth of what qc saves
            below=2,
        ),
        Effect(
            "total load over qc's (%)",
            lambda runs, policy: 100 * (runs.of(policy).total_load / runs.of("qc").total_load - 1),
            above=-5,
            below=5,
        ),
    ],
    {"printed team": "holds", "team": REPAIRED},
    on_layouts=True,
)
FEWER_RECORDS = Claim(
    "Our check: with larger files, consulting fewer past records saves less",
    [OVER_THE_TEAM],
    {"a = 5": REPAIRED},
    rivals=(),
)
LONGER_MEMORY = Claim(
    "Our check: with larger files, a longer memory saves less",
    [OVER_THE_TEAM],
    {"F = 100": REPAIRED},
    rivals=(),
)

# Appendices A1 and A2 give the arguments for those that have no effect to measure.
CLAIMS = (
    SAVES,
    BEATS_ALL_ON,
    Claim(
        "It keeps every cell under the load limit",
        otherwise="not testable: with every user served no policy can, and with some turned away "
        "every policy does",
    ),
    OVERLOADS_LESS,
    LEVELS_OFF,
    ALL_ON,
    TEAM_MATCHES,
    Claim(
        "How many past epochs the team consults affects its saving (Fig. 5)",
        otherwise="not testable: at that figure's traffic our model has nothing to save",
    ),
    FEWER_RECORDS,
    LONGER_MEMORY,
    Claim("A team member's computing time grows only in step with the network", otherwise="holds"),
    Claim(
        "A central learner's computing time grows exponentially",
        otherwise="not reproduced: the paper's own learner can decide for each cell separately",
    ),
    Claim(
        "Both learners provably converge (Theorems 1 and 2)",
        otherwise="not testable: the paper's own experiment does not meet the theorems' condition",
    ),
)
