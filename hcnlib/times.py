"""The time of each row of a trace, in seconds, however the file spells it."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from hcnlib.jit import Floats
from hcnlib.settings import Trace
from hcnlib.tables import Table, plain

CLOCK = r"(?i)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\s*[ap]m)?"
DATE = r"(?i)\d:\d\d|\d([-/.])\d\d?\1\d|\d{8}T\d|[a-z]{3} \d+, \d{4}|\d[ -][a-z]{3,}[ -]\d\d"
DAY_AND_MONTH = r"^(?:[A-Za-z]+,? )?(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)(?!\d)(.*)"
OFFSET = r"(?i):\d\d(?:\.\d+)?\s*(?:[ap]m\s*)?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
TIME_NAME = r"^(?:t|ts|epoch)$|^(?:unix|date|time)|(?:time|stamp|date)$"
UNITS_S = {"ms": 1e-3, "s": 1, "seconds?": 1, "min": 60, "minutes?": 60, "h": 3600, "hours?": 3600}
FORMAT_FIX = 'set traffic.trace.time_format, such as "%d/%m/%Y %H:%M" or "%m/%d/%Y %H:%M"'


class Times(NamedTuple):
    stamps: pd.DatetimeIndex  # without a zone
    utc: bool  # or else as the clock on the wall showed them
    offset_s: float = 0  # of the earliest row's clock from UTC, where it says


def time_columns(table: Table) -> list[str]:
    """Columns of dates or Unix times; failing those, of numbers under a name such as `time_s`."""
    top, dated, counted = table.take(np.arange(len(table.rows))[:5]), [], []
    for column in dict.fromkeys(table.rows.columns):
        cells, named = "|".join(top.text(column)), re.search(TIME_NAME, plain(column))
        if re.search(DATE, cells) or (named and re.search(r"(?<![.,\d])\d{8}", cells)):
            dated.append(column)
        elif named or _unit_s(column):
            counted.append(column)
    return dated or counted


def read_times(table: Table, columns: list[str], config: Trace) -> tuple[Floats, float]:
    """Each row's seconds since the earliest, and the hour of day of that one."""
    clocks = [column for column in columns if re.fullmatch(CLOCK, table.text(column)[0])]
    if len(columns) == 2 and len(clocks) == 1:
        (date,) = set(columns) - set(clocks)
        if not re.search(r":|\d{9}", table.text(date)[0]):
            both = {date: table.text(date) + " " + table.text(clocks[0])}
            table, columns = Table(table.source, table.rows.assign(**both)), [date]
    if config.time_format:
        columns = [column for column in columns if not table.text(column)[0].isdigit()] or columns
    readings = [_parse(table, column, config) for column in columns]
    stamps, utc, offset_s = max(readings, key=lambda reading: reading.utc)
    local = stamps + pd.Timedelta(seconds=offset_s)
    if utc and config.timezone:
        local = stamps.tz_localize("UTC").tz_convert(config.timezone).tz_localize(None)
    if not all((each.stamps == stamps).all() or (each.stamps == local).all() for each in readings):
        raise table.error(f"columns {columns} give different times; set traffic.trace.time_column")
    if config.timezone and not utc:
        stamps = _in_zone(table, columns[0], stamps, config.timezone)
    start = local[stamps.argmin()]
    hour = (start - start.normalize()).total_seconds() / 3600
    return np.array((stamps - stamps.min()).total_seconds()), hour


def _unit_s(column: str) -> float | None:
    name = plain(column)
    return next(
        (s for u, s in UNITS_S.items() if re.fullmatch(f"(time|t|elapsed)?{u}", name)), None
    )


def _parse(table: Table, column: str, config: Trace) -> Times:
    text, layout = pd.Series(table.text(column)), config.time_format
    compact = re.fullmatch(r"(19|20)\d{6}(\d\d){0,3}", text[0])
    if not layout and not compact and re.fullmatch(r"[+-]?\d+([.,]\d+)?([eE]\+?\d+)?", text[0]):
        return _from_numbers(table, column, config)
    if not layout and re.fullmatch(CLOCK, text[0]):
        text = "1970-01-01 " + text
    elif not layout:
        text = _year_first(table, column, text)
    try:
        stamps = pd.to_datetime(text, format=layout or "mixed", utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise table.error(f"cannot read {column} as times: {error}") from None
    fix = f"it does not fit time_format {layout!r}" if layout else f"write a time, or {FORMAT_FIX}"
    table.refuse(stamps.isna() | ~text.str.contains(r"\d"), column, fix)
    zoned = text.str.contains(OFFSET).to_numpy()
    table.refuse(zoned != zoned[0], column, "give every time a UTC offset, or none")
    offset = pd.to_datetime(text[stamps.idxmin()], format=layout or "mixed").utcoffset()
    offset_s = offset.total_seconds() if offset else 0
    return Times(pd.DatetimeIndex(stamps).tz_localize(None), offset is not None, offset_s)


def _from_numbers(table: Table, column: str, config: Trace) -> Times:
    values, unit_s = table.numbers(column), _unit_s(column)
    if unix := bool(values[0] > 1e8):
        unit_s = 1000.0 ** -(np.log10(values[0] / 1e8) // 3)
    elif not unit_s:
        raise table.error(
            f"{column} holds plain numbers; write dates, or name it time_s, time_min or time_h "
            "if it counts seconds, minutes or hours"
        )
    elif config.timezone:
        raise table.error(f"traffic.trace.timezone has no effect on {column}, which has no dates")
    table.refuse(abs(values * unit_s) > 9e9, column, "that is too far off to be a time")
    return Times(pd.to_datetime(np.round(values * unit_s * 1000).astype(int), unit="ms"), unix)


def _year_first(table: Table, column: str, text: pd.Series) -> pd.Series:
    """Respell dates such as 13/01/2024. One order of day and month must fit the whole column."""
    parts = text.str.extract(DAY_AND_MONTH).dropna()
    if parts.empty:
        return text
    one, two = (parts[i].astype(int).reindex(text.index, fill_value=0) for i in (0, 1))
    if one.max() > 12:
        table.refuse(two > 12, column, "other rows put the day first; use one order")
    elif two.max() <= 12:
        table.refuse(one != two, column, f"day and month could be either way round; {FORMAT_FIX}")
    day, month = (parts[i].str.zfill(2) for i in ((0, 1) if one.max() > 12 else (1, 0)))
    dates = ("20" + parts[2]).str[-4:] + "-" + month + "-" + day + parts[3]
    return dates.reindex(text.index).fillna(text)


def _in_zone(table: Table, column: str, stamps: pd.DatetimeIndex, zone: str) -> pd.DatetimeIndex:
    """Of a time that the clocks showed twice, the earlier row is taken as summer time."""
    summer = ~stamps.duplicated(keep="first" if stamps[0] <= stamps[-1] else "last")
    zoned = stamps.tz_localize(zone, ambiguous=summer, nonexistent="NaT")
    table.refuse(zoned.isna(), column, f"clocks in {zone} skipped it; check traffic.trace.timezone")
    return zoned
