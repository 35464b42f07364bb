"""Files written by each released format must keep opening. Never regenerate tests/stored."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import home_of

import hcnlib

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("path", sorted(STORED.glob("*/*.npz")), ids=lambda path: path.stem)
def test_a_stored_policy_opens_whole_and_runs(path):
    policy, scenario = hcnlib.load_policy(path), home_of(path.stem)
    policy.reset(scenario.info, np.random.default_rng(0))
    with np.load(path) as stored:
        for name in set(stored) - {"header"}:
            assert np.array_equal(policy.knowledge()[name], stored[name])
    assert len(hcnlib.compare(scenario, [policy], 10, 1).epochs) == 10


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda path: path.name)
def test_a_stored_scenario_repeats_its_result(folder):
    summary = hcnlib.compare(folder / "scenario.toml", ["all-off"], epochs=20, seeds=2).summary()
    assert summary.cost.iloc[0] == pytest.approx(pd.read_csv(folder / "summary.csv").cost[0])
