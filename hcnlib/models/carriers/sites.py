"""From a row a site, a sector or a cell, to sectors and the carriers that each has."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.checks import InputError
from hcnlib.inputs import selection
from hcnlib.inputs.settings import Select
from hcnlib.inputs.sites import MAX_CELLS, place, read_positions
from hcnlib.inputs.tables import BLANKS, Table
from hcnlib.models.carriers.settings import Carrier, CarriersSettings

COLUMNS = ("azimuth_deg", "carrier_mhz", "carriers", "height_m")
THREE_WAYS = (0.0, 120.0, 240.0)
MARGIN_M = 250
"""Unless its size is given, the area reaches this far beyond the outermost sites."""
SAME_WAY_DEG = 30
"""Cells of one site that point within this, half a beam, of each other are one sector."""
NEAREST_WITHIN = 1.3
"""A frequency is taken to a known carrier only if their ratio is below this."""


class Sectors(NamedTuple):
    table: pd.DataFrame  # name, site (counted from 0), x_m, y_m, azimuth_deg, height_m
    has: Bools  # (sectors, carriers)
    size_m: Floats
    notes: list[str]


def read_sectors(settings: CarriersSettings) -> Sectors:
    """The sectors, in the order in which the file first names them."""
    select = settings.select or Select()
    if "macro_spacing_m" in select.model_fields_set:
        raise InputError("select.macro_spacing_m has no effect in carriers, which has no tiers")
    table, xy_m, notes = read_positions(settings, ["name", *COLUMNS])
    leader = selection.leaders(xy_m, selection.cell_counts(table), select.merge_m)
    site, masts = pd.factorize(leader)
    placed_m, size_m, placing = place(table.take(masts), xy_m[masts], settings, MARGIN_M)
    has, taken = _carriers(table, settings.rising)
    row, azimuth_deg = _directions(table)

    sector = _group(site[row], azimuth_deg, SAME_WAY_DEG if table.find("carrier_mhz") else 0)
    first = np.unique(sector, return_index=True)[1]
    pooled = np.zeros((len(first), has.shape[1]), bool)
    np.logical_or.at(pooled, sector, has[row])
    if pooled.sum() > MAX_CELLS:
        raise table.error(
            f"{pooled.sum():,} cells pass the limit of {MAX_CELLS:,}; {selection.CUT}"
        )
    sectors = pd.DataFrame(placed_m[site[row][first]], columns=["x_m", "y_m"]).assign(
        site=site[row][first],
        azimuth_deg=azimuth_deg[first],
        height_m=_heights(table, settings.radio.height_m)[row][first],
    )
    sectors.insert(0, "name", _names(table, row[first], sectors))
    merged = has[row].sum() - pooled.sum()
    if merged or len(masts) < len(np.unique(xy_m, axis=0)):
        notes.append(
            f"Rows within {select.merge_m:g} m are one site, and a sector has each carrier once: "
            f"{len(site):,} rows gave {len(masts):,} sites, and {merged:,} cells were repeats."
        )
    return Sectors(sectors, pooled, size_m, notes + placing + taken)


def _directions(table: Table) -> tuple[Ints, Floats]:
    """For each sector that the rows stand for, its row and its azimuth."""
    rows, column = np.arange(len(table.rows)), table.find("azimuth_deg")
    given = table.numbers(column, blanks=True) if column else np.full(len(rows), np.nan)
    if column:
        table.refuse(abs(given) > 360, column, "an azimuth is in degrees clockwise from north")
    ways = [THREE_WAYS if np.isnan(azimuth) else (azimuth % 360,) for azimuth in given]
    return np.repeat(rows, list(map(len, ways))), np.concatenate(ways)


def _group(site: Ints, azimuth_deg: Floats, within_deg: float) -> Ints:
    """Number the sectors. An entry joins the first at its site that points the same way."""
    known: dict[int, dict[int, float]] = {}
    sector, count = np.empty(len(site), int), 0
    for i, (here, azimuth) in enumerate(zip(site.tolist(), azimuth_deg.tolist(), strict=True)):
        ways = known.setdefault(here, {})
        alike = (
            n for n, way in ways.items() if abs((azimuth - way + 180) % 360 - 180) <= within_deg
        )
        if (number := next(alike, count)) == count:
            ways[count], count = azimuth, count + 1
        sector[i] = number
    return sector


def _carriers(table: Table, carriers: Mapping[str, Carrier]) -> tuple[Bools, list[str]]:
    """Which carriers each row has, and a note on any frequency that was taken to another."""
    columns = [column for column in map(table.find, ("carrier_mhz", "carriers")) if column]
    has = np.ones((len(table.rows), len(carriers)), bool)
    if not columns:
        return has, []
    if len(columns) > 1:
        raise table.error("give either carrier_mhz or carriers, not both")
    if table.find("carrier_mhz"):
        texts = table.text(columns[0])
        table.refuse([text.lower() in BLANKS for text in texts], columns[0], "a cell needs one")
        listed = [[text] for text in texts]
    else:
        blanked = ("" if text.lower() in BLANKS else text for text in table.text(columns[0]))
        listed = [re.findall(r"[^\s,;|+/]+", text) for text in blanked]
    words = dict.fromkeys(word for row in listed for word in row)
    index, moved = _look_up(table, columns[0], list(words), carriers)
    for row, row_words in zip(has, listed, strict=True):
        if row_words:
            row[:] = np.isin(np.arange(len(carriers)), [index[word] for word in row_words])
    return has, [f"Took frequencies to the nearest carrier: {', '.join(moved)}."] if moved else []


def _spelling(label: object) -> str:
    """A label without its case, or the .0 that a spreadsheet may add."""
    return re.sub(r"(?<=\d)[.,]0+$", "", str(label).strip().casefold())


def _look_up(
    table: Table, column: str, words: list[str], carriers: Mapping[str, Carrier]
) -> tuple[dict[str, int], list[str]]:
    """Each word's carrier: by label, by name or, if no carrier has labels, by frequency."""
    pairs = [(_spelling(label), i) for i, c in enumerate(carriers.values()) for label in c.labels]
    if len(labels := dict(pairs)) < len(set(pairs)):
        raise InputError("two carriers have the same entry in their labels; keep one")
    known = {_spelling(name): i for i, name in enumerate(carriers)} | labels
    names, mhz = list(carriers), np.array([carrier.mhz for carrier in carriers.values()])
    index, moved = {}, []
    for word in words:
        if _spelling(word) in known:
            index[word] = known[_spelling(word)]
        elif not labels and (number := re.fullmatch(r"([1-9]\d*(?:[.,]\d+)?)\s*(?i:mhz)?", word)):
            apart = abs(np.log(float(number[1].replace(",", ".")) / mhz))
            if apart.min() < np.log(NEAREST_WITHIN):
                index[word] = int(apart.argmin())
                moved.append(f"{word} to {names[index[word]]}")
    if strange := [word for word in words if word not in index]:
        raise table.error(
            f"{column} holds values that are no known carrier: {', '.join(sorted(strange))}. List "
            f'each under its carrier, as in [carriers.{names[0]}] labels = ["{strange[0]}"], or '
            f"add a carrier. The carriers are {', '.join(names)}"
        )
    return index, moved


def _heights(table: Table, usual_m: float) -> Floats:
    if not (column := table.find("height_m")):
        return np.full(len(table.rows), usual_m)
    height_m = table.numbers(column, blanks=True)
    table.refuse((height_m < 0.5) | (height_m > 1000), column, "give metres, from 0.5 to 1000")
    return np.where(np.isnan(height_m), usual_m, height_m)


def _names(table: Table, rows: Ints, sectors: pd.DataFrame) -> list[str]:
    """A sector is named after its first row or its site, with its azimuth if others share that."""
    names = pd.Series([f"S{site + 1}" for site in sectors["site"]])
    if column := table.find("name"):
        given = pd.Series(table.text(column)[rows])
        names = given.where(given != "", names)
    names = names.mask(
        names.duplicated(keep=False), names + sectors["azimuth_deg"].map("/{:g}".format)
    )
    if names.duplicated().any():
        twice = int(names.duplicated().argmax())
        raise table.error("an earlier site has that name", rows[twice])
    return names.tolist()
