"""Traffic that follows a measured time series.

A value holds from its time until the next. An epoch's level is the mean over the epoch, so
resampling keeps the amount of traffic, whether the trace is finer or coarser than the epoch.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low

import numpy as np

from hcnlib.checks import InputError
from hcnlib.jit import Floats
from hcnlib.settings import Trace
from hcnlib.tables import BLANKS, Table, joined, read_chunks
from hcnlib.times import read_times, time_columns

MAX_VALUES = 20_000_000
SHORTEN = "shorten the trace, or average it over longer steps"


@dataclass(frozen=True, eq=False)
class Recorded:
    """A traffic source that replays a trace, the same under every seed."""

    config: Trace
    edges_s: Floats  # (steps + 1,) from 0
    integral_s: Floats  # (regions, steps + 1) of the level, up to each edge
    epoch_s: float
    start_hour: float
    notes: list[str]

    @property
    def mean(self) -> Floats:
        return self.integral_s[:, -1] / self.edges_s[-1]

    @property
    def epochs(self) -> int:
        """The whole epochs that the trace covers."""
        return int(self.edges_s[-1] / self.epoch_s + 1e-9)

    def levels(self, epochs: int, rng: np.random.Generator) -> Floats:
        if epochs > self.epochs and not self.config.repeat:
            raise InputError(
                f"{self.config.file} covers {self.epochs:,} epochs of {self.epoch_s:g} s, not "
                f"{epochs:,}; run fewer, or set traffic.trace.repeat = true"
            )
        laps, within_s = np.divmod(np.arange(epochs + 2) * self.epoch_s, self.edges_s[-1])
        totals = [np.interp(within_s, self.edges_s, f) + laps * f[-1] for f in self.integral_s]
        # Rounding removes the noise of subtracting large sums, so equal values stay equal.
        levels = np.maximum(np.diff(totals).T / self.epoch_s, 0).round(9)
        if epochs == self.epochs > 0 and not self.config.repeat:
            levels[-1] = levels[-2]
        return np.ascontiguousarray(levels)


def read_trace(config: Trace, cell_names: Sequence[str], epoch_s: float) -> Recorded:
    """A trace of one region, or of one a cell where its columns are named after the cells."""
    table = joined(read_chunks(config.file), lambda t: MAX_VALUES // t.rows.shape[1], SHORTEN)
    own = table.per_cell(cell_names).values()
    timed = [column for column in time_columns(table) if column not in own]
    chosen = timed
    if config.time_column:
        chosen = [table.named(config.time_column, "traffic.trace.time_column")]
    if not chosen:
        raise table.error(f"set traffic.trace.time_column to one of {list(table.rows.columns)}")
    if re.search(r"\d\d[-/.:]\d\d|^\d+$", chosen[0]):
        raise table.error("the first row is data; add a header above it, such as time,traffic")
    columns = _value_columns(table, config, cell_names, {*timed, *chosen})
    time_s, start_hour = read_times(table, chosen, config)
    values = np.column_stack([table.numbers(column, blanks=True) for column in columns])
    for column, series in zip(columns, values.T, strict=True):
        table.refuse(series < 0, column, "traffic cannot be negative; leave a gap blank")

    time_s, first, same = np.unique(time_s, return_index=True, return_inverse=True)
    differs = ~np.isclose(values, values[first][same], rtol=0, atol=0, equal_nan=True).all(1)
    why = "an earlier row has that time and other values. Keep one row a time; if the clocks went "
    table.refuse(differs, chosen[0], why + "back, set traffic.trace.timezone")
    if len(time_s) < 2:
        raise table.error("a trace needs at least two different times")
    edges_s, steps, filled = _fill(table.take(first), columns, time_s, values[first], config)

    if not steps.any():
        raise table.error("every value is 0; for no traffic, set traffic.scale = 0")
    steps /= np.where(steps.any(1), steps.max(1), 1)[:, None]
    integral = np.pad(np.cumsum(steps * np.diff(edges_s), axis=1), ((0, 0), (1, 0)))
    integral *= edges_s[-1] / np.where(steps.any(1), integral[:, -1], 1)[:, None]
    what = f"column {columns[0]}" if len(columns) == 1 else "each cell's column"
    notes = [
        f"Traffic follows {what} of {Path(config.file).name}, scaled to mean 1: "
        f"{edges_s[-1] / 3600:,.5g} h, starting at hour {start_hour:.4g}."
    ]
    if filled:
        notes.append(f"Interpolated {filled:,} of the trace's {steps.size:,} values.")
    if repeats := len(values) - len(first):
        notes.append(f"Dropped repeated rows of the trace: {repeats:,}.")
    return Recorded(config, edges_s, integral, epoch_s, start_hour, notes)


def _value_columns(table: Table, config: Trace, cells: Sequence[str], timed: set[str]) -> list[str]:
    if config.value_column:
        column = table.named(config.value_column, "traffic.trace.value_column")
        if column in timed:
            raise table.error(f"traffic.trace.value_column: {column} holds times, not traffic")
        return [column]
    if own := table.per_cell(cells):
        if missing := [cell for cell in cells if cell not in own]:
            raise table.error(
                f"{len(missing)} of {len(cells)} cells have no column, such as {missing[:5]}; add "
                "them, or set traffic.trace.value_column to use one column for the whole area"
            )
        return list(own.values())
    others = [c for c in table.rows.columns if c not in timed and not re.fullmatch(r"\(\d+\)", c)]
    seen = {c: {text for text in table.text(c) if text.lower() not in BLANKS} for c in others}
    numeric = [c for c in others if any(re.match(r"\W*\d", text) for text in seen[c])]
    found = [column for column in numeric if len(seen[column]) > 1] or numeric or others
    if not found:
        raise table.error("needs a column of traffic beside its times")
    if len(found) > 1:
        raise table.error(f"set traffic.trace.value_column to one of {found}")
    return found


def _fill(
    table: Table, columns: list[str], time_s: Floats, values: Floats, config: Trace
) -> tuple[Floats, Floats, int]:
    """Interpolate across missing rows and blanks: the steps' edges, values, and number filled."""
    step_s = median_low(np.diff(time_s).tolist())
    bounds_s = np.r_[time_s, time_s[-1] + step_s]
    known = [np.flatnonzero(~np.isnan(series)) for series in values.T]
    for column, rows in zip(columns, known, strict=True):
        if not rows.size:
            raise table.error(f"{column} has no values")
        gaps_s = np.diff(np.r_[-step_s, time_s[rows], bounds_s[-1]]) - step_s
        if (long := np.flatnonzero(gaps_s > max(config.max_gap_s + 1e-6, step_s / 2))).size:
            raise table.error(
                f"{column} has no value for {gaps_s[long[0]]:.10g} s up to here; fill the gap, "
                f"or raise traffic.trace.max_gap_s from {config.max_gap_s:g} to interpolate it",
                np.r_[rows, -1][long[0]],
            )
    place = np.r_[0, np.maximum(np.round(np.diff(bounds_s) / step_s), 1).cumsum()]
    if place[-1] * len(columns) > MAX_VALUES:
        raise table.error(f"filling its gaps passes the limit of {MAX_VALUES:,} values; {SHORTEN}")
    edges_s = np.interp(np.arange(place[-1] + 1), place, bounds_s)
    steps = np.array(
        [np.interp(edges_s[:-1], time_s[rows], values[rows, i]) for i, rows in enumerate(known)]
    )
    return edges_s, steps, steps.size - sum(map(len, known))
