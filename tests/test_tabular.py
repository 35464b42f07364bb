"""Tabular Q-learning, by hand."""

import numpy as np
import pytest
from support import small, teach

import hcnlib

QUIET, BUSY = [0] * 4, [1] * 4


def taught(lessons, **settings):
    """The table after some epochs. Each updates the entry that the policy itself chose."""
    policy, info = hcnlib.policy("q-table", epsilon=0, **settings), small("sleeping").info
    policy.reset(info, np.random.default_rng(0))
    for state, cost, after in lessons:
        teach(policy, info, state, "1111", cost, after)
    return policy.knowledge()["q"]


def test_q_update_by_hand():
    # Q starts at 10 / (1 - 0.5) everywhere, and a tie goes to the first pattern.
    lessons = [(QUIET, 10, BUSY), (BUSY, 4, QUIET), (QUIET, 8, BUSY), (QUIET, 20, BUSY)]
    expected = np.full((16, 16), 20.0)
    expected[15, 0] = 4 + 20 / 2
    second = 20 + (8 + 14 / 2 - 20) / 2
    expected[0, 0] = second + (20 + 14 / 2 - second) / 3
    assert taught(lessons, discount=0.5, step_decay=1) == pytest.approx(expected)


@pytest.mark.parametrize("discount", [0, 0.3, 0.9, 0.999])
def test_meeting_the_first_cost_again_breaks_no_tie(discount):
    for cost in np.random.default_rng(0).uniform(1, 1000, 50):
        assert np.ptp(taught([(QUIET, cost, BUSY)] * 2, discount=discount)) == 0
