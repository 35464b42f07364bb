"""`headroom`'s guarantee and its learning, and `threshold` on sectors."""

import numpy as np
import pandas as pd
import pytest
from support import bits, small

import hcnlib
from hcnlib import layouts
from hcnlib.interface import Observation
from hcnlib.policies.headroom import OVERDRAFT

EPOCHS = 1500


def hostile(kind, rng):
    """Levels for three sectors."""
    t = np.arange(EPOCHS)[:, None]
    return {
        "jumps": np.where(rng.random((EPOCHS, 3)) < 0.08, 12.0, 1.0),
        "no daily shape": rng.lognormal(0, 1, (EPOCHS, 3)),
        "growth": np.exp(t / 300) * rng.lognormal(0, 0.3, (EPOCHS, 3)),
        "a lull, then bursts": np.where((t > 700) & (t % 7 < 2), 30.0, 1.0) * np.ones(3),
    }[kind]


class Auditor:
    """Plays `headroom`, and counts each sector's avoidable epochs from the feedback."""

    def __init__(self, budget, price):
        self.inner, self.avoidable = hcnlib.policy("headroom", budget=budget, price=price), []

    def reset(self, info, rng):
        self.inner.reset(info, rng)
        self.first = np.unique(info.manager)

    def act(self, observation):
        return self.inner.act(observation)

    def learn(self, feedback):
        self.inner.learn(feedback)
        asleep = ~np.logical_and.reduceat(feedback.on, self.first)
        self.avoidable.append(asleep & (feedback.load[self.first] > 0.8))


@pytest.mark.parametrize("delay", [False, True])
@pytest.mark.parametrize("budget", [0.001, 0.01, 0.05])
def test_the_guarantee_holds_at_every_epoch_on_hostile_traffic(budget, delay, tmp_path):
    """At a price near 0 it takes every risk that it may, so only the guard holds it back."""
    closest = -np.inf
    for seed, kind in enumerate(["jumps", "no daily shape", "growth", "a lull, then bursts"]):
        levels = pd.DataFrame(hostile(kind, np.random.default_rng(seed)), columns=[*"abc"])
        levels.assign(time_min=15 * levels.index).to_csv(tmp_path / "t.csv", index=False)
        trace = {"file": tmp_path / "t.csv", "deal": True}
        scenario = small("carriers").replace({"traffic.trace": trace, "timing.delay": delay})
        agents = {"usual": Auditor(budget, 0.12), "reckless": Auditor(budget, 1e-6)}
        for agent in hcnlib.compare(scenario, agents, EPOCHS, 1).policies.values():
            excess = np.cumsum(agent.avoidable, axis=0) - budget * np.arange(1, EPOCHS + 1)[:, None]
            closest = max(closest, excess.max())
    assert OVERDRAFT - 1.5 < closest <= OVERDRAFT <= 5


def test_it_saves_more_than_the_rule_and_more_with_a_larger_budget():
    scenario = hcnlib.load_scenario("carriers", layouts.sectored(4, 0))
    tight = {"tight": hcnlib.policy("headroom", budget=0.001)}
    names = {name: name for name in ("all-on", "threshold", "headroom")}
    summary = hcnlib.compare(scenario, names | tight, 1344, 1).summary()
    assert summary.saving_w["headroom"] > 1.2 * summary.saving_w["threshold"]
    assert summary.saving_w["headroom"] > summary.saving_w["tight"]
    assert summary.avoidable["tight"] < summary.avoidable["headroom"] < 0.01


@pytest.mark.parametrize("scale", [0, 50])
def test_it_copes_with_no_traffic_and_with_far_too_much(scale):
    result = hcnlib.compare(small("carriers").scaled(scale), "headroom", 60, 1)
    cells_on = result.epochs.cells_on.iloc[-1]
    assert cells_on == (3 if scale == 0 else result.info.cells)


@pytest.mark.parametrize(
    ("order", "on", "load", "expected"),
    [
        ("widest", "1000", 0.7, "1001"),
        ("lowest", "1000", 0.7, "1100"),
        ("highest", "1001", 0.7, "1011"),
        ("widest", "1101", 0.4, "1001"),  # 0.4 x 105 / 85 MHz is just under 0.5
        ("widest", "1101", 0.41, "1101"),
        ("widest", "1000", 0.0, "1000"),
    ],
)
def test_the_threshold_rule_by_hand(order, on, load, expected):
    one = hcnlib.load_scenario("carriers", {"sites": [{"x_m": 99, "y_m": 99, "azimuth_deg": 0}]})
    policy = hcnlib.policy("threshold", on_above=0.6, off_below=0.5, order=order)
    policy.reset(one.info, np.random.default_rng(0))
    seen = Observation(5, 0.0, np.zeros(4), bits(on), bits(on), load * bits(on))
    assert (policy.act(seen) == bits(expected)).all()
