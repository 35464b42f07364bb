"""Charts of results. Each draws on an `ax`, and returns the numbers that it drew."""

from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from hcnlib.arrays import Floats
from hcnlib.results import Result
from hcnlib.stats import interval

COLOURS = {  # from the colour-blind-safe sets of Okabe and Ito, and of Tol
    "all-off": "#777777",
    "all-on": "#E69F00",
    "random": "#BBBBBB",
    "best fixed": "#661100",
    "threshold": "#999933",
    "greedy": "#44AA99",
    "optimum": "#000000",
    "q-table": "#882255",
    "qc-printed": "#D55E00",
    "qc": "#0072B2",
    "qc-decentralized": "#56B4E9",
    "team": "#AA4499",
    "Algorithm 1": "#AA4499",
    "actor-critic": "#CC79A7",
    "tact from zero": "#88CCEE",
    "small cells only": "#661100",
    "tact": "#332288",
    "factored": "#009E73",
    "best-fixed": "#661100",
    "schedule": "#AA4499",
    "planner": "#555555",
    "headroom": "#117733",
    "headroom-alone": "#44AA99",
    "forecast": "#DDCC77",
    "ppo": "#CC6677",
}
LABELS = {
    "epoch": "Epoch",
    "stage": "Stage",
    "power_w": "Power (W)",
    "cost": "Cost (W)",
    "regret": "Regret (W)",
    "total_load": "Total load (sum over cells)",
    "max_load": "Highest load",
    "load": "Load",
    "cells_on": "Cells on",
    "violation": "Share of epochs that break QoS",
    "emergency": "Share of stages with an emergency",
    "congested": "Share of sectors congested",
    "avoidable": "Share of sectors avoidably congested",
    "blocked": "Share of traffic turned away",
    "share": "Share of attainable saving",
    "saving_w": "Power saved (W)",
    "scale": "Demand (times the mean)",
    "hour": "Time of day (h)",
}
MOST_MARKERS = 12
"""A line with more points than this would be hidden by its markers."""
_DASHES = ("-", "--", "-.", ":")
_OUTSIDE: dict[str, Any] = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
_SLATE = "#44546A"  # for whatever is not a policy


def literal(text: object) -> str:
    """Text that Matplotlib shows as it is: no mathematics, and not hidden by a leading _."""
    text = str(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def panels(count: int = 1, height: float = 3.5, width: float | None = None, **options: Any) -> Any:
    """A figure with one axes, or a row of them (or `nrows` rows)."""
    size = (width or min(3.5 + 3.2 * count, 11), height)
    return plt.subplots(ncols=count, figsize=size, layout="constrained", **options)[1]


def finish(ax: Axes, x: str, y: str, **settings: Any) -> None:
    """Label the axes for the columns `x` and `y`. `settings` go to Matplotlib's `ax.set`."""
    ax.set(xlabel=LABELS.get(x, x), ylabel=LABELS.get(y, y))
    ax.set(**settings)
    ax.grid(alpha=0.25)
    ax.set_axisbelow(True)
    sns.despine(ax=ax)


def styles(names: Sequence[Any]) -> dict[Any, dict[str, Any]]:
    """A policy keeps its colour everywhere. Other series run from dark to light, with dashes."""
    others = [name for name in names if name not in COLOURS]
    shades = plt.get_cmap("viridis")(np.linspace(0.1, 0.8, len(others)))
    unnamed = {
        name: {"color": shade, "linestyle": dashes}
        for name, shade, dashes in zip(others, shades, cycle(_DASHES))
    }
    return {name: unnamed.get(name) or {"color": COLOURS[name]} for name in names}


def estimates(table: pd.DataFrame, by: list[str], y: str) -> pd.DataFrame:
    """The mean and 95% interval of `y` over the rows that share the `by` columns."""
    ends = [f"{y}_low", f"{y}_high"]
    if ends[0] in table:
        return table[[*by, y, *ends]]
    groups = table.groupby(by, sort=False, dropna=False)[y]
    rows = [(*key, *interval(values)) for key, values in groups]
    numbers = pd.DataFrame(rows, columns=[*by, y, *ends])
    return numbers if numbers[ends[0]].notna().any() else numbers.drop(columns=ends)


def _ends(rows: pd.DataFrame, column: str) -> Floats:
    """The low and high ends of a column's intervals. If it has none they are NaN, and not drawn."""
    return rows.reindex(columns=[f"{column}_low", f"{column}_high"]).to_numpy().T


def _series(
    numbers: pd.DataFrame, x: str, y: str, hue: str | None, ax: Axes, marker: str | None
) -> list[tuple[pd.DataFrame, Any]]:
    """Draw a line for each `hue`, and return each one's rows and colour."""
    series = dict(list(numbers.groupby(hue, sort=False))) if hue else {"": numbers}
    drawn = []
    for name, style in styles(list(series)).items():
        rows = series[name]
        ax.plot(rows[x], rows[y], label=literal(name), marker=marker, markersize=4, **style)
        drawn.append((rows, style["color"]))
    return drawn


def _legend(ax: Axes, hue: str | None, where: str | None) -> None:
    if hue and where:
        place = _OUTSIDE if where == "outside" else {"loc": where}
        title = None if hue in ("policy", "series") else hue
        ax.legend(frameon=False, fontsize=9, title=title, **place)


def lines(
    table: pd.DataFrame,
    x: str,
    y: str,
    hue: str | None,
    ax: Axes,
    legend: str | None = "best",
    **settings: Any,
) -> pd.DataFrame:
    """`y` against `x`, a line for each `hue`. Rows that share an `x` make a 95% band."""
    numbers = estimates(table, [hue, x] if hue else [x], y)
    marker = "o" if numbers[x].nunique() <= MOST_MARKERS else None
    for rows, colour in _series(numbers, x, y, hue, ax, marker):
        ax.fill_between(rows[x], *_ends(rows, y), color=colour, alpha=0.2, linewidth=0)
    _legend(ax, hue, legend)
    finish(ax, x, y, **settings)
    return numbers


def front(
    table: pd.DataFrame,
    x: str,
    y: str,
    hue: str | None,
    along: str,
    ax: Axes,
    legend: str | None = "best",
    **settings: Any,
) -> pd.DataFrame:
    """A trade-off: `y` against `x` as `along` varies, a line for each `hue`, with 95% bars.

    A row with no value of `along`, such as a baseline's, is a point without a label.
    """
    by = [hue, along] if hue else [along]
    numbers = estimates(table, by, x).merge(estimates(table, by, y), on=by)
    for rows, colour in _series(numbers, x, y, hue, ax, "o"):
        ax.hlines(rows[y], *_ends(rows, x), color=colour, linewidth=0.8)
        ax.vlines(rows[x], *_ends(rows, y), color=colour, linewidth=0.8)
        for value, *point in rows[[along, x, y]].dropna().itertuples(index=False):
            text = literal(f"{value:g}" if isinstance(value, float) else value)
            ax.annotate(text, point, (4, 4), textcoords="offset points", fontsize=8, color=colour)
    _legend(ax, hue, legend)
    finish(ax, x, y, **settings)
    return numbers


def curves(
    result: Result,
    y: str,
    ax: Axes,
    block: int = 50,
    only: Iterable[str] | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """A column of a result against time, in means of `block` epochs, with bands over seeds."""
    table = result.epochs[result.epochs["policy"].isin(list(only or result.labels))]
    middles = table.assign(epoch=table.epoch // block * block + (block - 1) / 2)
    means = middles.groupby(["policy", "seed", "epoch"], sort=False)[y].mean().reset_index()
    numbers = result.without_empty_intervals(estimates(means, ["policy", "epoch"], y))
    return lines(numbers, "epoch", y, "policy", ax, **settings)


def dots(table: pd.DataFrame, x: str, row: str, ax: Axes, **settings: Any) -> pd.DataFrame:
    """A dot and a 95% interval of `x` for each `row`, top to bottom."""
    numbers = estimates(table.reset_index(), [row], x)
    places = range(len(numbers))
    colours = [COLOURS.get(name, _SLATE) for name in numbers[row]]
    ax.hlines(places, *_ends(numbers, x), color=colours)
    ax.scatter(numbers[x], places, color=colours, zorder=2)
    ax.set_yticks(places, map(literal, numbers[row]))
    finish(ax, x, "", ylim=(len(numbers) - 0.5, -0.5), **settings)
    return numbers


def mark(ax: Axes, text: str, y: float | None = None, x: float | None = None) -> None:
    """A dotted reference line, with its name written on it."""
    line: dict[str, Any] = {"color": "black", "linestyle": ":", "linewidth": 1}
    words: dict[str, Any] = {"fontsize": 8, "textcoords": "offset points", "ha": "right"}
    if y is not None:
        ax.axhline(y, **line)
        ax.annotate(text, (1, y), (0, 3), xycoords=ax.get_yaxis_transform(), **words)
    if x is not None:
        ax.axvline(x, **line)
        ax.annotate(
            text, (x, 1), (-2, 0), xycoords=ax.get_xaxis_transform(), rotation=90, va="top", **words
        )


def switching(
    result: Result, policy: str, seed: int, ax: Axes, epochs: range, **settings: Any
) -> pd.DataFrame:
    """Which switchable cells were on in some epochs of one run: a row a cell, time across."""
    info = result.info
    patterns = result.patterns[policy, seed]
    first = result.epochs["epoch"].max() + 1 - len(patterns)
    on = patterns[epochs.start - first : epochs.stop - first, info.switchable]
    names = np.array(info.names)[info.switchable]
    colours = sns.blend_palette(["#F2F2F2", COLOURS.get(policy, _SLATE)], as_cmap=True)
    extent = (0, len(epochs) * info.epoch_s / 3600, len(names) - 0.5, -0.5)
    ax.imshow(
        on.T, cmap=colours, vmin=0, vmax=1, aspect="auto", extent=extent, interpolation="nearest"
    )
    ax.hlines(np.arange(len(names)) + 0.5, 0, extent[1], color="white", linewidth=2)
    ax.set_yticks(range(len(names)), map(literal, names), fontsize=8)
    ax.set(**settings)
    return pd.DataFrame(on.astype(int), columns=names).assign(policy=policy, epoch=list(epochs))
