"""Exact solutions against QuantEcon, and the listed DTMDP against its own simulation."""

import itertools

import numpy as np
import pytest
from quantecon.markov import DiscreteDP
from scipy import stats
from support import Script, small

import hcnlib
from hcnlib.dtmdp import Listed
from hcnlib.mdp import MDP

DELAY, SWITCHING = {"timing.delay": True}, {"cost.switch_on_epochs": 2}
MARKOV = {"traffic.markov": {"levels": (0.4, 1.6), "stay": 0.9}}
USERS = [{}, {"qos_limited": True}, {"finish": 0.6}]


def assert_agrees_with_quantecon(mdp):
    peer = DiscreteDP(-mdp.cost, mdp.transition, mdp.discount)
    best = -peer.solve("policy_iteration").v
    for ours in mdp.value_iteration(), mdp.policy_iteration():
        for value in ours.value, mdp.evaluate(ours.policy), -peer.evaluate_policy(ours.policy):
            assert abs(value - best).max() < 1e-8
    reduced, kept = mdp.reduced()
    assert abs(reduced.policy_iteration().value - best[kept]).max() < 1e-8


@pytest.mark.parametrize(
    ("markov", "switching", "delay", "users"),
    list(itertools.product([{}, MARKOV], [{}, SWITCHING], [{}, DELAY], USERS)),
)
def test_our_instances_agree_with_quantecon(markov, switching, delay, users):
    scenario = small("offloading").replace(markov | switching | delay)
    listed = Listed(scenario, most=6 - 2 * bool(switching) - 2 * bool(delay), **users)
    for restricted in False, True:
        mdp = listed.mdp(0.9, restricted)
        assert abs(mdp.transition.sum(2) - 1).max() < 1e-12
        assert_agrees_with_quantecon(mdp)


def random_mdp(seed):
    rng = np.random.default_rng(seed)
    states, actions = rng.integers(5, 30), rng.integers(2, 6)
    cost = rng.normal(0, 10, (states, actions))
    cost[1:, 1:][rng.random((states - 1, actions - 1)) < 0.3] = np.inf
    return MDP(rng.dirichlet([0.1] * states, cost.shape), cost, (0.5, 0.9, 0.99)[seed % 3])


@pytest.mark.parametrize("seed", range(9))
def test_random_instances_agree_with_quantecon(seed):
    assert_agrees_with_quantecon(random_mdp(seed))


@pytest.mark.parametrize("method", [MDP.value_iteration, MDP.policy_iteration])
def test_non_convergence_is_an_error(method):
    # The cheap action in state 0 leads to a dear state that is never left.
    mdp = MDP(np.eye(2)[[[1, 0], [1, 1]]], np.array([[0.0, 1], [5, 5]]), 0.9)
    assert method(mdp).value == pytest.approx([10, 50])
    with pytest.raises(RuntimeError, match="did not converge"):
        method(mdp, max_iterations=1)


class OnWhenBusy(Script):
    def act(self, observation):
        return np.r_[True, True, observation.state[1:] >= (3, 2)]


@pytest.mark.parametrize(
    ("overrides", "users"),
    [({}, {}), (DELAY, {}), (SWITCHING | MARKOV, {}), (DELAY | SWITCHING, {"finish": 0.6})],
)
def test_simulated_cost_agrees_with_exact_value(overrides, users):
    listed, agent = Listed(small("offloading").replace(overrides), 5, **users), OnWhenBusy([])
    exact = listed.mdp(0.6).evaluate(listed.choices(agent))[0]
    cost = hcnlib.compare(listed, agent, 30, 300).epochs.cost.to_numpy().reshape(300, 30)
    # A 99.9% interval, so that four cases rarely fail by chance.
    low, high = stats.ttest_1samp(cost @ 0.6 ** np.arange(30), exact).confidence_interval(0.999)
    assert low < exact < high


def test_q_table_gets_nearly_all_of_the_saving():
    listed = Listed(small("offloading"))
    result = hcnlib.compare(listed, hcnlib.policy("q-table", discount=0.9), 100_000, 3)
    mdp = listed.mdp(0.9)
    off, best = mdp.evaluate(np.zeros(len(mdp.cost), int))[0], mdp.policy_iteration().value[0]
    for learnt in result.policies.values():
        value = mdp.evaluate(listed.choices(learnt.replace(epsilon=0)))[0]
        assert (off - value) / (off - best) >= 0.98


def test_foresight_pays_only_with_a_switching_cost():
    def myopic_loss(overrides):
        mdp = Listed(small("offloading").replace(overrides)).mdp()
        return mdp.evaluate(mdp.cost.argmin(1))[0] - mdp.policy_iteration().value[0]

    assert myopic_loss({}) == pytest.approx(0, abs=1e-8)
    assert myopic_loss(SWITCHING) > 1
