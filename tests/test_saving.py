"""Saved policies act as before, and a file that does not fit is refused."""

import json
from contextlib import suppress

import numpy as np
import pytest
from support import home_of, make

import hcnlib
from hcnlib import InputError
from hcnlib.policies import POLICIES

LEARNERS = [name for name, kind in POLICIES.items() if kind.learnt]


def saved(name, folder):
    policy = hcnlib.compare(home_of(name), {"p": make(name)}, 400, 1).policies["p", 0]
    policy.save(folder / "policy.npz")
    return policy, folder / "policy.npz"


@pytest.mark.parametrize("name", POLICIES)
def test_a_loaded_policy_acts_the_same(name, tmp_path):
    policy, path = saved(name, tmp_path)
    policies = {"kept": policy, "loaded": hcnlib.load_policy(path), "new": make(name)}
    ran = hcnlib.compare(home_of(name), policies, 200, [1]).patterns
    assert (ran["loaded", 1] == ran["kept", 1]).all()
    if name in LEARNERS and name != "qc-printed":  # which stays at all off, trained or not
        assert (ran["loaded", 1] != ran["new", 1]).any()


def test_saving_tact_before_a_run_does_not_lose_its_source_in_silence(tmp_path):
    policy = make("tact", source=saved("actor-critic", tmp_path)[0])
    with pytest.raises(InputError, match="save its source instead"):
        policy.save(tmp_path / "tact.npz")
    assert not (tmp_path / "tact.npz").exists()


@pytest.mark.parametrize("name", LEARNERS)
def test_another_network_is_refused(name, tmp_path):
    sites = home_of(name).sites.assign(x_m=lambda sites: sites.x_m + 1)
    policy = hcnlib.load_policy(saved(name, tmp_path)[1])
    with pytest.raises(InputError, match="another network"):
        hcnlib.compare(home_of(name).replace({"sites": sites}), policy, 1, 1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, arrays: header.update(format=header["format"] + 1), "has format"),
        (lambda header, arrays: header.pop("settings"), "damaged"),
        (lambda header, arrays: arrays.pop("weights"), "does not hold"),
        (lambda header, arrays: arrays["weights"].fill(np.nan), "damaged"),
        (lambda header, arrays: arrays.update(weights=np.array([{}])), "damaged"),
        (lambda header, arrays: arrays.update(weights=np.zeros((1, 3))), "shape"),
    ],
    ids=["newer", "no settings", "no weights", "nan", "pickle", "short"],
)
def test_a_changed_file_is_refused(change, message, tmp_path):
    path = saved("qc", tmp_path)[1]
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(str(arrays.pop("header")))
    change(header, arrays)
    np.savez(path, header=json.dumps(header), **arrays)
    with pytest.raises(InputError, match=message):
        hcnlib.compare(home_of("qc"), hcnlib.load_policy(path), 1, 1)


@pytest.mark.parametrize("name", POLICIES)
def test_a_cut_file_is_refused(name, tmp_path):
    path = saved(name, tmp_path)[1]
    for size in path.stat().st_size // 2, 0:
        path.write_bytes(path.read_bytes()[:size])
        with pytest.raises(InputError, match="damaged"):
            hcnlib.load_policy(path)


def test_a_flipped_bit_is_refused_or_harmless(tmp_path):
    policy, path = saved("qc", tmp_path)
    whole = path.read_bytes()
    for i, byte in enumerate(whole):
        path.write_bytes(whole[:i] + bytes([byte ^ (1 << i % 8)]) + whole[i + 1 :])
        with suppress(InputError):
            np.testing.assert_equal(hcnlib.load_policy(path).knowledge(), policy.knowledge())


@pytest.mark.parametrize("name", [name for name in LEARNERS if name != "q-table"])
def test_a_saved_policy_runs_under_other_traffic(name, tmp_path):
    policy = hcnlib.load_policy(saved(name, tmp_path)[1])
    assert len(hcnlib.compare(home_of(name).scaled(3), policy, 5, 1).epochs) == 5


def test_another_grid_is_refused_only_where_the_state_is_by_location(tmp_path):
    by_cell = hcnlib.load_policy(saved("actor-critic", tmp_path / "a")[1])
    hcnlib.compare(home_of("actor-critic").replace({"area.step_m": 200}), by_cell, 5, 1)
    by_location = hcnlib.load_policy(saved("qc", tmp_path / "b")[1])
    with pytest.raises(InputError, match="another network"):
        hcnlib.compare(home_of("qc").replace({"area.step_m": 100}), by_location, 5, 1)
