import pickle

import numpy as np
import pandas as pd
import pytest

from hcnlib import InputError, load_scenario, traces
from hcnlib.settings import Trace

TIMES = pd.date_range("2024-03-13 06:00", periods=4, freq="h")
VALUES = (1, 2.5, 3.5, 1)
LEVELS = [0.5, 1.25, 1.75, 0.5]


def series(times=TIMES, values=VALUES, header="time,traffic"):
    return "\n".join([header, *(f"{t},{v}" for t, v in zip(times, values, strict=True))]) + "\n"


@pytest.fixture
def read(tmp_path):
    def read(text, epoch_s=3600, **settings):
        (tmp_path / "trace.csv").write_text(text, encoding="utf-8")
        config = Trace(file=str(tmp_path / "trace.csv"), **settings)
        return traces.read_trace(config, ("Café", "007"), epoch_s)

    return read


def levels(trace, epochs=None):
    found = trace.levels(epochs or trace.epochs, np.random.default_rng(0))
    return found[:-1].squeeze().tolist()


@pytest.mark.parametrize(
    "text",
    [
        *(
            series(TIMES.strftime(layout))
            for layout in (
                "%Y-%m-%dT%H:%M:%SZ",
                "%Y-%m-%d %H:%M+05:30",
                "%d/%m/%Y %H:%M",
                "%m/%d/%y %I:%M %p",
                "%d.%m.%Y %H:%M",
                "%d %b %Y %H:%M",
                "%Y%m%d%H%M",
                "%H:%M",
            )
        ),
        series(TIMES.strftime("%d/%m/%Y,%H:%M"), header="Date,Time,Load"),
        series(TIMES.as_unit("s").asi8),
        series(TIMES.as_unit("ms").asi8),
        series([6, 7, 8, 9], header="hour,traffic"),
        series([360, 420, 480, 540], header="Time (min),traffic"),
        series(header=",traffic"),
        series(TIMES[::-1], VALUES[::-1]),
        series().replace(",", ";").replace(".", ","),
        series([f"7,{t.timestamp():.0f},{t}" for t in TIMES], header="id,unix,time,traffic"),
        "Exported,by us\n\n" + series(),
        series() + f"{TIMES[1]},2.5\n",
    ],
)
def test_spellings_give_the_same_trace(read, text):
    trace = read(text)
    assert (levels(trace), trace.start_hour, trace.mean.tolist()) == (LEVELS, 6, [1])


def test_resampling_keeps_the_amount_of_traffic(read):
    assert levels(read(series(), 1800)) == np.repeat(LEVELS, 2).tolist()
    assert levels(read(series(), 7200)) == [0.875, 1.125]
    assert levels(read(series(), 5400)) == pytest.approx([0.75, 4.75 / 3])


def test_the_last_row_looks_ahead(read):
    trace, rng = pickle.loads(pickle.dumps(read(series()))), np.random.default_rng(0)
    assert trace.levels(2, rng).ravel().tolist() == LEVELS[:3]
    assert trace.levels(4, rng).ravel().tolist() == [*LEVELS, LEVELS[-1]]


def test_repeat_allows_a_run_longer_than_the_trace(read):
    with pytest.raises(InputError, match=r"covers 4 epochs.*repeat = true"):
        levels(read(series()), 5)
    assert levels(read(series(), repeat=True), 10) == (LEVELS * 3)[:10]


def test_short_gaps_are_interpolated_and_reported(read):
    for text in (series(TIMES.delete(1), (2, 6, 4)), series(values=(2, "n/a", 6, 4))):
        assert levels(read(text)) == [0.5, 1, 1.5, 1]
        assert "Interpolated 1 of" in read(text).notes[1]
    assert levels(read(series(values=("", 1, 3, "")))) == [0.5, 0.5, 1.5, 1.5]


def test_max_gap_s_decides_what_is_short(read):
    text = series(values=(1, "", "", 4))
    with pytest.raises(InputError, match="line 5: traffic has no value for 7200 s"):
        read(text)
    assert levels(read(text, max_gap_s=7200)) == [0.4, 0.8, 1.2, 1.6]


def test_time_format_settles_day_and_month(read):
    text = series(["01/02/2024", "02/02/2024"], (1, 3))
    with pytest.raises(InputError, match=r"line 2: time is '01/02/2024'.*either way.*time_format"):
        read(text)
    assert read(text, time_format="%d/%m/%Y").epochs == 2 * 24
    assert read(text, time_format="%m/%d/%Y").epochs == 62 * 24


def test_timezone_undoes_clock_changes(read):
    autumn = series([f"2024-10-27 0{hour}:00" for hour in (1, 2, 2, 3)])
    spring = series([f"2024-03-31 0{hour}:00" for hour in (0, 1, 3, 4)])
    with pytest.raises(InputError, match=r"line 4.*timezone"):
        read(autumn)
    assert read(spring).epochs == 5
    for text in (autumn, spring):
        assert levels(read(text, timezone="Europe/Rome")) == LEVELS
    assert read(series(TIMES.tz_localize("UTC")), timezone="Europe/Rome").start_hour == 7
    offsets = pd.date_range("2024-10-27 01:00", periods=4, freq="h", tz="Europe/Rome")
    assert levels(read(series(offsets))) == LEVELS


def test_time_column_and_value_column_choose(read):
    times = [f"{t},{t + pd.Timedelta('1h')},{i}" for i, t in enumerate(TIMES)]
    text = series(times, header="start,end,calls,data")
    with pytest.raises(InputError, match=r"value_column to one of \['calls', 'data'\]"):
        read(text)
    with pytest.raises(InputError, match=r"\['start', 'end'\].*time_column"):
        read(text, value_column="data")
    trace = read(text, time_column="end", value_column="Data")
    assert (levels(trace), trace.start_hour) == (LEVELS, 7)
    trace = read(text, time_column="start", value_column="calls")
    assert (levels(trace), trace.start_hour) == (pytest.approx([0, 2 / 3, 4 / 3, 2]), 6)


def test_columns_named_after_cells_come_in_cell_order(read):
    trace = read(series(TIMES[:2], ("10,3", "30,1"), "time,007,CAFE\u0301"))
    assert levels(trace) == [[1.5, 0.5], [0.5, 1.5]]
    assert read(series(TIMES[:2], ("0,3", "0,1"), "time,007,Café")).mean.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (series(values=(1, -2, 3, 4)), {}, "line 3.*negative"),
        (series(values=(1, "two", 3, 4)), {}, "line 3: traffic is 'two'"),
        (series(values=(0, 0, 0, 0)), {}, "every value is 0"),
        (series(values=("",) * 4), {}, "no values"),
        (series(values=(1.234, 987, 2.345, 5)).replace(",", ";"), {}, "line 2.*thousands"),
        (series(TIMES[:1], [1]), {}, "two different times"),
        (series().replace(f"{TIMES[1]},2.5", "outage,lost"), {}, "line 3: time is 'outage'"),
        (series() + "Total,8\n", {}, "line 6: time is 'Total'"),
        (series() + "2024-03-13 10:00Z,1\n", {}, "line 6.*offset"),
        (series(["13/01/2024", "01/14/2024"], (1, 2)), {}, "line 3.*one order"),
        (series(TIMES.strftime("%Y%m%d%H")), {}, "time_format"),
        (series([1, 2, 3, 4]), {}, "plain numbers"),
        (series([1, 2, 3, 4], header="a,b"), {}, "time_column"),
        (series().partition("\n")[2], {}, "add a header"),
        (series(header="time,007"), {}, "1 of 2 cells have no column.*Café"),
        (series(), {"value_column": "trafic"}, "did you mean 'traffic'"),
        (series(), {"time_format": "%d/%m/%Y"}, "line 2.*does not fit"),
        (series(), {"time_format": "%Q"}, "cannot read time"),
        (series(), {"timezone": "Rome"}, "Europe/Rome"),
        (series([1, 2, 3, 4], header="hour,b"), {"timezone": "UTC"}, "no effect"),
        (series(["2024-03-31 02:30"], [1]), {"timezone": "Europe/Rome"}, "skipped"),
        (series([0, 1, 2, 9e7], header="time_s,b"), {"max_gap_s": 1e9}, "limit"),
    ],
)
def test_bad_traces_name_the_cause(read, text, settings, message):
    with pytest.raises(InputError, match=message):
        read(text, **settings)


def test_a_cells_column_moves_only_that_cells_traffic(tmp_path):
    names = load_scenario("sleeping").network.names
    table = pd.DataFrame(dict.fromkeys(names, (1, 1, 1, 1)), TIMES).assign(**{names[2]: VALUES})
    table.iloc[:, ::-1].to_csv(tmp_path / "trace.csv")
    scenario = load_scenario("sleeping", {"traffic.trace": tmp_path / "trace.csv"})
    expected = np.ones((240, len(names)))
    expected[:, 2] = np.repeat(LEVELS, 60)
    assert scenario.amounts(240, np.random.SeedSequence(0))[:-1] == pytest.approx(expected)
    assert scenario.start_hour == 6
