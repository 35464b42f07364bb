"""Sites for `carriers`, as people have them."""

import numpy as np
import pytest

import hcnlib
from hcnlib import InputError, layouts

CELLS = "x_m,y_m,azimuth,band\n300,300,10,{}\n300,300,18,{}\n300,300,200,{}\n700,300,-90,{}\n"


@pytest.fixture
def load(tmp_path):
    def load(text, **changes):
        (tmp_path / "sites.csv").write_text(text)
        return hcnlib.load_scenario("carriers", {"sites": tmp_path / "sites.csv", **changes})

    return load


def test_a_row_is_a_site_a_sector_or_a_cell(load):
    sites = load("name,x_m,y_m,carriers\nA,300,300,3500 800\nB,700,300,\n")
    assert sites.info.names[:3] == ("A/0:800", "A/0:3500", "A/120:800")
    assert (sites.info.cells, sites.network.columns, sites.network.rows) == (18, 19, 11)
    sectors = load('name,x_m,y_m,azimuth_deg,carriers\na,300,300,0,"800,1800"\nb,300,300,20,1800\n')
    assert sectors.info.names == ("a:800", "a:1800", "b:1800")
    cells = load(CELLS.format(2100, 700, 2600, "800.0"), columns={"carrier_mhz": "band"})
    assert cells.info.names == ("S1/10:800", "S1/10:1800", "S1/200:2600", "S2:800")
    assert list(cells.info.manager) == [0, 0, 2, 3] and "2100 to 1800" in cells.notes[-1]


def test_channel_numbers_need_labels_and_the_error_lists_them_all(load):
    text, columns = CELLS.format(6225, 1617, 522, 1617), {"carrier_mhz": "band"}
    with pytest.raises(InputError, match="no known carrier: 522, 6225"):
        load(text, columns=columns)
    with pytest.raises(InputError, match="no known carrier: 1617, 522"):
        load(text, columns=columns, carriers={"800": {"labels": [6225]}})
    labels = {"800": {"labels": [6225]}, "1800": {"labels": [1617, "522"]}}
    assert (
        list(load(text, columns=columns, carriers=labels).sites.carriers) == ["800"] + ["1800"] * 3
    )


def test_heights_are_used_and_another_models_column_gets_a_note(load):
    low = load("x_m,y_m,tier,Height\n300,300,macro,10\n")
    high = load("x_m,y_m\n300,300\n")
    assert "ignores these columns: tier" in low.notes[0]
    assert not np.allclose(low.mean_demand_bps(), high.mean_demand_bps())


def test_a_network_with_nothing_to_switch_says_so(load):
    scenario = load("x_m,y_m,carriers\n300,300,1800\n")
    names = ["all-on", "threshold", "headroom", "planner", "best-fixed"]
    assert "nothing to switch" in scenario.notes[0]
    assert not hcnlib.compare(scenario, names, 10, 2).summary().saving_w.any()


def test_a_sector_that_serves_nowhere_adds_no_saving(load):
    area = {"area.width_m": 600, "area.height_m": 600, "radio.shadowing_db": 0}
    useful = "x_m,y_m,azimuth\n300,300,0\n300,300,120\n300,300,240\n"
    alone, more = (load(useful + extra, **area) for extra in ("", "600,600,45\n"))
    assert "1 of 4 sectors serve no location" in more.notes[0]
    saved_w = [
        hcnlib.compare(s, ["all-on", "all-off"], 1, 1).summary().cells_on for s in (alone, more)
    ]
    assert saved_w[0].diff()["all-off"] == saved_w[1].diff()["all-off"] == -9


def test_a_scenarios_own_sites_can_be_read_again():
    scenario = hcnlib.load_scenario("carriers", layouts.sectored(3, 1))
    doubled = scenario.replace(layouts.tiled(scenario, 2, 1))
    assert (doubled.info.cells, len(doubled.model.sectors)) == (2 * scenario.info.cells, 18)


def test_generated_networks_have_the_stated_mix():
    sites = layouts.sectored(300, 0)["sites"].drop_duplicates("name")
    shares = [sites.carriers.str.contains(band).mean() for band in ("800", "2600", "3500")]
    assert shares == pytest.approx([1, 0.7, 0.6], abs=0.07)
