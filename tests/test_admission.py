"""`offloading-admission` against its twin, its books of traffic, and the oracles on it."""

import numpy as np
import pytest
import twin
from support import bits

import hcnlib
from hcnlib import layouts
from hcnlib.engine.episode import advance, begin
from hcnlib.models.operations import demand_of

BEST_FOUR = "111110101010"


def admission(**settings):
    overrides = {f"admission.{key}": value for key, value in settings.items()}
    return hcnlib.load_scenario("offloading-admission", overrides)


def replayed(scenario, patterns, seed=0):
    """For each epoch, the state and demand that it met, and the cells once it had run."""
    episode = begin(scenario, len(patterns), seed)
    for on in patterns:
        state, demand = episode.state.copy(), demand_of(episode.simulator).copy()
        advance(episode, on)
        yield state, demand, episode.cells


@pytest.mark.parametrize("seed", range(6))
def test_a_run_agrees_with_twin_and_its_traffic_adds_up(seed):
    changes = layouts.random(seed=seed) | {"traffic.scale": [0.5, 1, 4][seed % 3]}
    scenario = admission(blocked_w_per_mbps=3).replace(changes)
    model = twin.Admission(scenario.sites[["tier", "x_m", "y_m"]].to_numpy())
    result = hcnlib.compare(scenario, "random", epochs=12, seeds=1)
    epochs = replayed(scenario, result.patterns["random", 0])
    for row, (_, demand, cells) in zip(result.epochs.itertuples(), epochs, strict=True):
        load, power_w, lost_bps = model.admit(demand, cells.on)
        assert cells.load == pytest.approx(load, rel=1e-6, abs=1e-10)
        cost = power_w + 3e-6 * lost_bps.sum()
        assert (row.power_w, row.cost) == pytest.approx((power_w, cost), rel=1e-6)
        assert row.blocked == pytest.approx(lost_bps.sum() / demand.sum(), abs=1e-6)
        assert row.max_load <= 0.3 and not row.violation
        assert cells.offered_bps.sum() + row.blocked * demand.sum() == pytest.approx(demand.sum())
    assert result.epochs.blocked.max() > 0


def test_without_retries_it_matches_a_separate_implementation():
    """Its figures are means of 200 epochs, so each may be three standard errors out."""
    patterns = ["all-off", "all-on", hcnlib.policy("fixed", on=BEST_FOUR)]
    epochs = hcnlib.compare(admission(retry=0), patterns, epochs=2000, seeds=1).epochs
    theirs = {"power_w": [631.2, 640.4, 633.5], "blocked": [0.119, 0.030, 0.007]}
    for name, means in theirs.items():
        ours = epochs.groupby("policy", sort=False)[name]
        assert (abs(ours.mean() - means) < 3 * ours.std() / np.sqrt(200)).all()


@pytest.mark.parametrize("retry", [0, 0.3, 0.9])
def test_the_set_share_of_blocked_traffic_comes_back_where_it_was_blocked(retry):
    model, patterns = twin.Admission(), [bits("111100000000")] * 60
    runs = [
        [e[:2] for e in replayed(s, patterns)] for s in (admission(retry=retry), admission(retry=0))
    ]
    (users, demand), (new_users, new_demand) = (map(np.array, zip(*r, strict=True)) for r in runs)
    lost_bps = np.array([model.admit(d, patterns[0])[2] for d in demand[:-1]])
    back_bps = (demand - new_demand)[1:]
    assert back_bps.sum() == pytest.approx(retry * lost_bps.sum(), rel=0.08)
    assert np.array_equal(back_bps > 1e-3, (users > new_users)[1:])
    assert not back_bps[lost_bps == 0].any() and (users >= new_users).all()


def test_a_limit_that_is_never_reached_changes_nothing():
    loose = {"cost.load_limit": 50}
    plain, gated = (
        hcnlib.compare(hcnlib.load_scenario(name, loose), "random", 30, 1).epochs
        for name in ("offloading", "offloading-admission")
    )
    assert plain.equals(gated.drop(columns="blocked")) and not gated.blocked.any()


@pytest.mark.parametrize("changes", [{}, {"timing.delay": True}, {"cost.switch_on_epochs": 0.5}])
def test_the_optimum_takes_the_cheapest_step_for_the_demand_that_it_really_meets(changes):
    gate = {"admission": {"retry": 0.9, "blocked_w_per_mbps": 4}, "traffic.scale": 1.3}
    scenario = hcnlib.load_scenario("offloading-toy", gate | changes)
    result = hcnlib.compare(scenario, "optimum", epochs=60, seeds=1)
    plan, choices = result.patterns["optimum", 0], [bits(f"11{n:02b}") for n in range(4)]
    undelayed, before = scenario.replace({"timing.delay": False}), choices[0]
    for epoch, (_, demand, cells) in enumerate(replayed(undelayed, plan)):
        waking_w = [scenario.info.switch_on_w @ (on & ~before) for on in choices]
        costs = np.add([scenario.evaluate(demand, on).cost for on in choices], waking_w)
        if epoch >= scenario.info.delayed:
            assert result.epochs.cost[epoch] == pytest.approx(costs.min())
        before = cells.on.copy()
    assert result.epochs.blocked.mean() > 0.05 and len(np.unique(plan, axis=0)) > 1


@pytest.mark.parametrize("price", [0, 0.5, 1, 2, 4])
def test_the_best_fixed_pattern_is_judged_with_its_own_retries(price):
    gate = {"admission": {"retry": 0.9, "blocked_w_per_mbps": price}, "traffic.scale": 1.3}
    fixed = [hcnlib.policy("fixed", on=f"11{n:02b}") for n in range(4)]
    scenario = hcnlib.load_scenario("offloading-toy", gate)
    cost = hcnlib.compare(scenario, ["best-fixed", *fixed], epochs=60, seeds=1).summary().cost
    assert cost["best-fixed"] == pytest.approx(cost.drop("best-fixed").min())


def test_the_summary_says_when_the_optimum_is_no_bound():
    for retry in (0, 0.5):
        summary = hcnlib.compare(admission(retry=retry), "optimum", epochs=2, seeds=2).summary()
        assert ("myopic" in summary.note["optimum"]) == (retry > 0)


def test_users_may_not_retry_for_ever():
    with pytest.raises(hcnlib.InputError, match=r"admission\.retry"):
        admission(retry=1)
