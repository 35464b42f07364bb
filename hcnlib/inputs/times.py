"""The time of each row of a trace, in seconds, however the file spells it."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from statistics import median_low
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hcnlib.arrays import Floats
from hcnlib.checks import InputError
from hcnlib.inputs.settings import Trace
from hcnlib.inputs.tables import Table, plain

CLOCK = r"(?i)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:\s*[ap]m)?"
DATE = r"(?i)\d:\d\d|\d([-/.])\d\d?\1\d|\d{8}T\d|[a-z]{3} \d+, \d{4}|\d[ -][a-z]{3,}[ -]\d\d"
DAY_AND_MONTH = r"^(?:[A-Za-z]+,? )?(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)(?!\d)(.*)"
OFFSET = r"(?i):\d\d(?:\.\d+)?\s*(?:[ap]m\s*)?(Z|UTC|GMT|[+-]\d\d?(?::?\d\d)?)$"
NAMED_OFFSET = r"(?i)\(?(?<![a-z/])(?:UTC?|GMT)\s*([+−-])\s*(\d\d?)(?::?(\d\d))?\)?(?: \(.*\))?$"
TIME_NAME = r"^(?:t|ts|epoch)$|^(?:unix|date|time)|(?:time|stamp|date)$"
COUNT_NAME = r"(?:\w*(?:time|stamp|elapsed|unix|epoch)(?:in)?|ts?)?"
UNITS_S = {
    "ns|nanos(?:econds?)?": 1e-9,
    "us|μs|micros(?:econds?)?": 1e-6,
    "ms|msecs?|millis(?:econds?)?": 1e-3,
    "s|secs?|seconds?": 1,
    "mins?|minutes?": 60,
    "h|hrs?|hours?": 3600,
}
HOUR_NAMES, MINUTE_NAMES = ("hour", "hr", "hour_of_day"), ("minute",)
UNIX_S = (6e8, 4.2e9)  # 1989 to 2103
SPREADSHEET = "spreadsheet"
SPREADSHEET_1970 = 25569  # the day's number in Excel, LibreOffice and Google Sheets
DAY_S = 86400
FORMAT_FIX = 'set traffic.trace.time_format, such as "%d/%m/%Y %H:%M" or "%m/%d/%Y %H:%M"'


class Times(NamedTuple):
    stamps: pd.DatetimeIndex  # without a zone
    utc: bool  # or else as the clock on the wall showed them
    dated: bool = True
    offset_s: Floats | float = 0  # of each row's clock from UTC, where it says


class Clock(NamedTuple):
    """When each row is, in seconds."""

    time_s: Floats  # since the earliest
    local_s: Floats  # on the local clock, since 1970 began; it jumps when the clocks change
    dated: bool

    def local(self, time_s: float) -> pd.Timestamp:
        """What the local clock shows at a time in the trace."""
        row = np.where(self.time_s <= time_s, self.time_s, -np.inf).argmax()
        return pd.Timestamp(round((self.local_s[row] + time_s - self.time_s[row]) * 1e3), unit="ms")

    def seconds(self, setting: str, when: str | float) -> float:
        """How far into the trace a `start` or `stop` is."""
        if not isinstance(when, str):
            return when * 3600
        if not self.dated:
            raise InputError(f"{setting}: the trace has no dates; give a number of hours into it")
        ahead_s = datetime.fromisoformat(when).replace(tzinfo=UTC).timestamp() - self.local_s
        row = np.lexsort((self.time_s, abs(ahead_s)))[0]
        return float(self.time_s[row] + ahead_s[row])


def time_columns(table: Table) -> list[str]:
    """Columns of dates or Unix times; failing those, of numbers under a name such as `time_s`."""
    top, dated, counted = table.take(np.arange(len(table.rows))[:5]), [], []
    for column in dict.fromkeys(table.rows.columns):
        cells, named = "|".join(top.text(column)), re.search(TIME_NAME, plain(column))
        if re.search(DATE, cells) or (named and re.search(r"(?<![.,\d])\d{8}", cells)):
            dated.append(column)
        elif named or _unit_s(column):
            counted.append(column)
    if len(dated) == 1 and _is_day(top.text(dated[0])[0]) and (hour := table.find(*HOUR_NAMES)):
        return [*dated, *filter(None, (hour, table.find(*MINUTE_NAMES)))]
    return dated or counted


def read_times(table: Table, columns: list[str], config: Trace, labels: ArrayLike = 0) -> Clock:
    """Each row's time. `labels` tells apart the series of a file that has several in its rows."""
    table, columns, layout = _joined(table, columns, config.time_format)
    if layout and layout != SPREADSHEET:
        columns = [column for column in columns if not table.text(column)[0].isdigit()] or columns
    readings = [_parse(table, column, layout) for column in columns]
    stamps, utc, dated, offset_s = max(readings, key=lambda reading: reading.utc)
    local = stamps + pd.to_timedelta(offset_s, unit="s")
    if utc and config.timezone:
        local = stamps.tz_localize("UTC").tz_convert(config.timezone).tz_localize(None)
    if not all((each.stamps == stamps).all() or (each.stamps == local).all() for each in readings):
        raise table.error(f"columns {columns} give different times; set traffic.trace.time_column")
    if config.timezone and not utc:
        if not dated and ":" not in table.text(columns[0])[0]:
            why = f"has no effect on {columns[0]}, which has no dates"
            raise table.error(f"traffic.trace.timezone {why}")
        stamps = _in_zone(table, columns[0], stamps, config.timezone, labels)
    local_s = (local - pd.Timestamp(0)).total_seconds()
    return Clock(np.array((stamps - stamps.min()).total_seconds()), np.array(local_s), dated)


def _is_day(text: str) -> bool:
    return not re.search(r":|\d{9}|\dT\d", text)


def _joined(
    table: Table, columns: list[str], layout: str | None
) -> tuple[Table, list[str], str | None]:
    """Make one column of a date and the clock time, or the hour and minute, beside it."""
    clocks = [column for column in columns if re.fullmatch(CLOCK, table.text(column)[0])]
    hours = [column for column in columns if plain(column) in map(plain, HOUR_NAMES)]
    minutes = [column for column in columns if plain(column) in MINUTE_NAMES]
    days = [column for column in columns if column not in (*clocks, *hours, *minutes)]
    if len(days) != 1 or len({*clocks, *hours}) != 1 or not _is_day(table.text(days[0])[0]):
        return table, columns, layout
    if clocks:
        clock = table.text(clocks[0])
    elif re.fullmatch(r"\d{1,7}(\.\d*)?", table.text(days[0])[0]):  # a count, and not a date
        return table, columns, layout
    else:
        clock = _counting(table, hours[0], 24) + ":"
        clock += _counting(table, minutes[0], 60) if minutes else "00"
    if layout and not re.search("%[HIXT]", layout):
        layout += " %H:%M" + ":%S" * (clock[0].count(":") - 1)
    both = {days[0]: table.text(days[0]) + " " + clock}
    return replace(table, rows=table.rows.assign(**both)), days, layout


def _counting(table: Table, column: str, count: int) -> np.ndarray:
    """Hours or minutes, as two digits."""
    values = table.numbers(column)
    why = f"write a whole number from 0 to {count - 1}; if the column counts from 1, subtract 1"
    table.refuse(~np.isin(values, range(count)), column, why)
    return np.array([f"{value:02.0f}" for value in values], object)


def _unit_s(column: str) -> float | None:
    """The unit that a column's name gives. The s of `timestamps` or `ts` is not one."""
    name = plain(column)
    if re.search(r"(?i)(time|stamp|epoch|(?<![a-z])t)s$", column):
        return None
    return next((s for u, s in UNITS_S.items() if re.fullmatch(f"{COUNT_NAME}(?:{u})", name)), None)


def _parse(table: Table, column: str, layout: str | None) -> Times:
    text = pd.Series(table.text(column))
    if layout == SPREADSHEET:
        days = table.numbers(column, thousands=False) - SPREADSHEET_1970
        table.refuse((days < 0) | (days > 1e5), column, "that is not a spreadsheet's date")
        return Times(pd.to_datetime(np.round(days * DAY_S).astype(int), unit="s"), False)
    compact = re.fullmatch(r"(19|20)\d{6}(\d\d){0,3}", text[0]) and not _unit_s(column)
    if not layout and not compact and re.fullmatch(r"[+-]?\d+([.,]\d+)?([eE]\+?\d+)?", text[0]):
        return _from_numbers(table, column)
    dated = bool(re.search("%[dejcxDF]", layout) if layout else not re.match(CLOCK, text[0]))
    dated |= not layout and bool(re.search(r"\d{4}$", text[0]))
    if not layout:
        text = _year_first(table, column, text) if dated else "1970-01-01 " + text
        text = _plain_offsets(table, column, text)
    try:
        stamps = pd.to_datetime(text, format=layout or "mixed", utc=True, errors="coerce")
    except (ValueError, re.error) as error:
        raise table.error(f"cannot read {column} as times: {error}") from None
    fix = f"it does not fit time_format {layout!r}" if layout else f"write a time, or {FORMAT_FIX}"
    table.refuse(
        stamps.isna() | (table.text(column) == "") | ~text.str.contains(r"\d"), column, fix
    )
    zones = text.str.extract(OFFSET)[0].fillna("")
    table.refuse((zones == "") != (zones[0] == ""), column, "give every time a UTC offset, or none")
    if layout and "%z" in layout:  # it may stand anywhere
        zones = text.str.extract(r".*([+-]\d\d:?\d\d)")[0].fillna("")
    offsets = {
        zone: pd.to_datetime(text[row], format=layout or "mixed").utcoffset()
        for row, zone in zones.drop_duplicates().items()
    }
    offset_s = zones.map({zone: o.total_seconds() if o else 0.0 for zone, o in offsets.items()})
    naive, utc = pd.DatetimeIndex(stamps).tz_localize(None), offsets[zones[0]] is not None
    header = re.search(r"(?i)(?<![a-z])(?:UTC|GMT)[\W_]*$", column)
    return Times(naive, utc or bool(header and dated), dated, offset_s.to_numpy(float))


def _plain_offsets(table: Table, column: str, text: pd.Series) -> pd.Series:
    """Respell `UTC+1` as `+01:00`. pandas would give it POSIX's sign, the opposite one."""

    def respell(found: re.Match[str]) -> str:
        return f"{found[1].replace('−', '-')}{found[2]:0>2}:{found[3] or '00'}"

    text = text.str.replace(NAMED_OFFSET, respell, regex=True)
    named = text.str.contains(r"(?i):\d\d.*[a-z](?<![ap]m)\s*[+-]\d\d?(?::?\d\d)?$")
    table.refuse(named, column, "write the offset from UTC alone, such as +01:00")
    return text


def _from_numbers(table: Table, column: str) -> Times:
    """A count in the unit that the column's name gives, or else Unix time in any unit."""
    values, unit_s = table.numbers(column), _unit_s(column)
    usual = median_low(values.tolist())
    units_s = [unit_s] if unit_s else [1, 1e-3, 1e-6, 1e-9]
    unix = [each for each in units_s if UNIX_S[0] < usual * each < UNIX_S[1]]
    if not (unit_s := unix[0] if unix else unit_s):
        fix = "write dates"
        if 0 < usual - SPREADSHEET_1970 < UNIX_S[1] / DAY_S:
            fix = f'set traffic.trace.time_format = "{SPREADSHEET}" if they are spreadsheet dates'
        raise table.error(
            f"{column} holds plain numbers; {fix}, or name it time_ms, time_s, time_min or time_h "
            "if it counts milliseconds, seconds, minutes or hours"
        )
    table.refuse(abs(values * unit_s) > 9e9, column, "that is too far off to be a time")
    stamps = pd.to_datetime(np.round(values * unit_s * 1000).astype(int), unit="ms")
    return Times(stamps, utc=bool(unix), dated=bool(unix))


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


def _in_zone(
    table: Table, column: str, stamps: pd.DatetimeIndex, zone: str, labels: ArrayLike
) -> pd.DatetimeIndex:
    """Of a time that the clocks showed twice, a series' earlier row is taken as summer time."""
    rows = pd.DataFrame({"stamp": stamps, "label": labels})
    first = rows["stamp"][rows["label"] == rows["label"][0]]
    rising = first.iloc[0] <= first.iloc[-1]
    summer = ~rows.duplicated(keep="first" if rising else "last").to_numpy()
    zoned = stamps.tz_localize(zone, ambiguous=summer, nonexistent="NaT")
    table.refuse(zoned.isna(), column, f"clocks in {zone} skipped it; check traffic.trace.timezone")
    return zoned
