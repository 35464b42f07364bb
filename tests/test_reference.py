"""Loads, power and cost from a separate implementation of both models."""

import json
from pathlib import Path

import pytest
import twin
from support import bits, twin_of

import hcnlib
from hcnlib import layouts

CASES = json.loads(Path(__file__).with_name("reference_cases.json").read_text())


@pytest.mark.parametrize("case", CASES, ids=lambda c: f"{c['scenario']}-{c['on']}-{c['scale']}")
def test_library_and_twin_give_the_reference_values(case):
    overrides = {}
    if case["sites"] != "built-in":
        tiers = ([xy for t, *xy in case["sites"] if t == tier] for tier in ("macro", "small"))
        overrides = layouts.placed(*tiers)
    scenario = hcnlib.load_scenario(case["scenario"], overrides)
    demand, on = case["scale"] * scenario.mean_demand_bps(), bits(case["on"])
    ours = scenario.evaluate(demand, on)
    for load, *watts in (
        (ours.load, ours.power_w, ours.cost),
        twin_of(scenario).evaluate(demand, on),
    ):
        assert load == pytest.approx(case["load"], abs=1e-6)
        assert watts == pytest.approx([case["power_w"], case["cost"]], abs=1e-3)


def test_the_timed_twin_has_the_built_in_layout_and_traffic():
    scenario, model = hcnlib.load_scenario("offloading"), twin.Offloading()
    assert (model.received_w == twin_of(scenario).received_w).all()
    assert scenario.mean_users() == pytest.approx(model.mean_users)
