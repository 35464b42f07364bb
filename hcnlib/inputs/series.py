"""The series in a trace's table, a column each or a row for each time and cell, and their cells."""

import re
from collections.abc import Sequence
from statistics import median_low
from typing import NamedTuple

import numpy as np
import pandas as pd

from hcnlib.arrays import Floats, Ints
from hcnlib.inputs.settings import Trace
from hcnlib.inputs.tables import BLANKS, TOTAL, Table, match_names, plain

MAX_VALUES = 20_000_000
SHORTEN = "shorten the trace, or average it over longer steps"
CELL_NAME = r"\w*(cell|site|sector|square|station|nodeb|enb|gnb)(id|name)?"
DEAL = "set traffic.trace.deal = true to deal the file's series to the cells in order"


class Series(NamedTuple):
    names: list[str]
    time_s: Floats  # (times,) rising
    values: Floats  # (times, series), NaN where there is none
    rows: Ints  # (times, series) where in the table each value is
    of_region: Ints  # (regions,) the series that each follows
    what: str  # for the notes
    notes: list[str]


def read_series(
    table: Table, config: Trace, cells: Sequence[str], time_s: Floats, timed: list[str]
) -> Series:
    """`time_s` has each row's time, and `timed` the columns of times, the one in use first."""
    others = [c for c in table.rows.columns if c not in timed and not re.fullmatch(r"\(\d+\)", c)]
    value = config.value_column and table.named(config.value_column, "traffic.trace.value_column")
    if value in timed:
        raise table.error(f"traffic.trace.value_column: {value} holds times, not traffic")
    if named := config.cell_column or _naming_the_cells(table, cells, others):
        label = table.named(named, "traffic.trace.cell_column")
        if label in (value, *timed):
            raise table.error(f"traffic.trace.cell_column: {label} holds times or traffic")
        column = value or _only(table, [c for c in others if c != label])
        return _long(table, config, cells, time_s, timed[0], label, column)

    own = table.per_cell(cells)
    if len(others) > 1:
        _refuse_long(table, cells, time_s, [c for c in others if c not in {value, *own.values()}])
    if value and config.deal:
        raise table.error("traffic.trace.deal has no effect on one value_column; remove either")
    if value or not (own or config.deal):
        names = [value or _only(table, others, f", or {DEAL}")]
        of_region, what = np.zeros(1, int), f"column {names[0]}"
    else:
        names = list(own.values()) if len(own) == len(cells) else _numeric(table, others)
        fix = "set traffic.trace.value_column to use one column for the whole area, "
        names, of_region, what = _assign(table, config, cells, names, "column", fix)
    values = np.column_stack([_traffic(table, name) for name in names])
    first = _once(table, timed[0], time_s, values)
    rows = np.broadcast_to(first[:, None], (len(first), len(names)))
    notes = _repeats(len(values) - len(first))
    return Series(names, time_s[first], values[first], rows, of_region, what, notes)


def _naming_the_cells(table: Table, cells: Sequence[str], columns: list[str]) -> str | None:
    """The one column that holds every cell's name and nothing else. Numbers could be traffic."""
    if len(cells) < 2 or all(name.isdigit() for name in cells):
        return None
    found = [column for column in columns if set(table.text(column)) == set(cells)]
    return found[0] if len(found) == 1 else None


def _long(
    table: Table,
    config: Trace,
    cells: Sequence[str],
    time_s: Floats,
    time: str,
    label: str,
    column: str,
) -> Series:
    labels = table.text(label)
    table.refuse(labels == "", label, "every row needs its cell")
    found = list(dict.fromkeys(labels))
    names, of_region, what = _assign(table, config, cells, found, "rows", "")
    series = pd.Index(names).get_indexer(labels)
    used = np.flatnonzero(series >= 0)
    table, series = table.take(used), series[used]
    values = _traffic(table, column)
    times_s, slot = np.unique(_aligned(time_s[used], series), return_inverse=True)
    if len(times_s) * len(names) > MAX_VALUES:
        raise table.error(f"its times by its cells pass the limit of {MAX_VALUES:,}; {SHORTEN}")
    first = _once(table, time, slot * len(names) + series, values[:, None])
    rows = np.full((len(times_s), len(names)), -1)
    rows[slot[first], series[first]] = first
    notes = _repeats(len(values) - len(first))
    if len(found) > len(names):
        notes.append(f"Left out {len(found) - len(names):,} of the trace's {len(found):,} series.")
    grid = np.where(rows >= 0, values[rows], np.nan)
    names = [f"{label} {name}" for name in names]
    return Series(names, times_s, grid, used[rows], of_region, f"{column} in {what}", notes)


def _assign(
    table: Table, config: Trace, cells: Sequence[str], found: list[str], kind: str, fix: str
) -> tuple[list[str], Ints, str]:
    """The series in use, the one that each cell follows, and that in words."""
    own = match_names(found, cells)
    if len(own) == len(cells):
        return list(own.values()), np.arange(len(cells)), f"each cell's {kind}"
    if not config.deal:
        missing = [cell for cell in cells if cell not in own]
        raise table.error(
            f"{len(missing)} of {len(cells)} cells have no {kind}, such as {missing[:5]}, and the "
            f"file has {found[:5]}; add them, {fix}or {DEAL}"
        )
    if totals := [name for name in found if re.fullmatch(TOTAL, name)]:
        raise table.error(f"{totals[0]!r} holds totals, which would be dealt to a cell; remove it")
    names = found[: len(cells)]
    what = f"{len(names):,} series, dealt to the cells in order ({', '.join(names[:3])}"
    what += ", ...)," if len(names) > 3 else "),"
    return names, np.arange(len(cells)) % len(names), what


def _numeric(table: Table, columns: list[str]) -> list[str]:
    found = [c for c in columns if any(re.match(r"\W*\d", text) for text in table.text(c))]
    if not columns:
        raise table.error("needs a column of traffic beside its times")
    return found or columns


def _only(table: Table, columns: list[str], fix: str = "") -> str:
    """The one column that can hold the traffic."""
    numeric = _numeric(table, columns)
    seen = {c: {text for text in table.text(c) if text.lower() not in BLANKS} for c in numeric}
    found = [column for column in numeric if len(seen[column]) > 1] or numeric
    if len(found) > 1:
        raise table.error(f"set traffic.trace.value_column to one of {found}{fix}")
    return found[0]


def _traffic(table: Table, column: str) -> Floats:
    values = table.numbers(column, blanks=True)
    table.refuse(values < 0, column, "traffic cannot be negative; leave a gap blank")
    return values


def _once(table: Table, time: str, keys: np.ndarray, values: Floats) -> Ints:
    """The first row with each key, in order of key. Later ones must repeat its values."""
    _, first, same = np.unique(keys, return_index=True, return_inverse=True)
    differs = ~np.isclose(values, values[first][same], rtol=0, atol=0, equal_nan=True).all(1)
    why = (
        "an earlier row has that time and other values. Keep one row a time, or with "
        "traffic.trace.cell_column one a step for each cell; if the clocks went back, set "
        "traffic.trace.timezone"
    )
    table.refuse(differs, time, why)
    return first


def _repeats(count: int) -> list[str]:
    return [f"Dropped repeated rows of the trace: {count:,}."] if count else []


def _intervals_s(time_s: Floats, series: Ints) -> pd.Series:
    """The time since the row before in the same series, indexed by row and in order of time."""
    return pd.Series(time_s).sort_values().groupby(pd.Series(series)).diff()


def _aligned(time_s: Floats, series: Ints) -> Floats:
    """Cells are often polled a little apart. Give the rows of one round of polling one time."""
    since_s = _intervals_s(time_s, series)
    steps_s = since_s[since_s > 0].tolist()
    distinct = pd.Series(time_s).groupby(series).nunique()
    if not steps_s or distinct.max() == len(np.unique(time_s)):
        return time_s
    step_s = median_low(steps_s)
    first_s = pd.Series(time_s).groupby(series).transform("min") - time_s.min()
    first = (first_s / step_s).round()
    later = (since_s.fillna(0) / step_s).round().groupby(pd.Series(series)).cumsum().sort_index()
    shifted_s = time_s - (first_s - first * step_s)
    return shifted_s.groupby(first + later).transform("min").to_numpy()


def _refuse_long(table: Table, cells: Sequence[str], time_s: Floats, columns: list[str]) -> None:
    """Refuse to read several cells' rows as one series."""
    close_s = np.quantile(np.diff(np.sort(time_s)), 0.4) if len(time_s) > 1 else 0
    named, bunched = [], []
    for column in columns:
        series, labels = pd.factorize(table.text(column))
        if not 1 < len(labels) < len(series):
            continue
        if re.fullmatch(CELL_NAME, plain(column)) or set(labels) == set(cells):
            named.append(column)
        # In one series, a column that cycles through n labels returns to each after n steps.
        elif _intervals_s(time_s, series).median() > 4 * len(labels) * close_s:
            bunched.append(column)
    if found := named or bunched:
        choices = " or ".join(f'"{column}"' for column in found[:3])
        raise table.error(
            f"it seems to have a row for each time and cell; set traffic.trace.cell_column = "
            f"{choices}. If it is one series, remove that column"
        )
