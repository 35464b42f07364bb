"""Charts of results. Each draws on an `ax`, and returns the numbers that it drew."""

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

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
    "actor-critic": "#CC79A7",
    "tact": "#332288",
    "factored": "#009E73",
    "best-fixed": "#661100",
    "schedule": "#AA4499",
    "planner": "#555555",
    "headroom": "#117733",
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
_DASHES = ("-", "--", "-.", ":")


def literal(text: object) -> str:
    """Text that Matplotlib shows as it is: no mathematics, and not hidden by a leading _."""
    text = str(text).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def panels(count: int = 1, height: float = 3.5, width: float | None = None, **options: Any) -> Any:
    """A figure with one axes, or a row of them (or `nrows` rows)."""
    size = (width or min(3.5 + 3.2 * count, 11), height)
    return plt.subplots(ncols=count, figsize=size, layout="constrained", **options)[1]


def finish(ax: Axes, x: str, y: str, **settings: Any) -> None:
    ax.set(**{"xlabel": LABELS.get(x, x), "ylabel": LABELS.get(y, y), **settings})
    ax.grid(alpha=0.25)
    ax.set_axisbelow(True)
    sns.despine(ax=ax)


def styles(names: Sequence[Any]) -> dict[Any, dict[str, Any]]:
    """A policy keeps its colour everywhere. Other series run from dark to light, with dashes."""
    others = [name for name in names if name not in COLOURS]
    shades = plt.get_cmap("viridis")(np.linspace(0.1, 0.8, len(others)))
    known = {name: {"color": COLOURS[name], "linestyle": "-"} for name in names if name in COLOURS}
    return known | {
        name: {"color": shades[i], "linestyle": _DASHES[i % 4]} for i, name in enumerate(others)
    }


def estimates(table: pd.DataFrame, by: list[str], y: str) -> pd.DataFrame:
    """The mean and 95% interval of `y` over the rows that share the `by` columns."""
    if f"{y}_low" in table:
        return table[[*by, y, f"{y}_low", f"{y}_high"]]
    groups = table.groupby(by, sort=False, dropna=False)[y]
    rows = [(*key, *interval(values)) for key, values in groups]
    numbers = pd.DataFrame(rows, columns=[*by, y, f"{y}_low", f"{y}_high"])
    return numbers if numbers[f"{y}_low"].notna().any() else numbers[[*by, y]]


def _legend(ax: Axes, hue: str | None, where: str | None) -> None:
    if hue and where:
        place: dict[str, Any] = {"loc": where}
        if where == "outside":
            place = {"loc": "center left", "bbox_to_anchor": (1, 0.5)}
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
    series = dict(list(numbers.groupby(hue, sort=False))) if hue else {"": numbers}
    style = styles(list(series))
    for name, rows in series.items():
        marker = "o" if numbers[x].nunique() <= 12 else None
        ax.plot(rows[x], rows[y], label=literal(name), marker=marker, markersize=4, **style[name])
        if f"{y}_low" in rows:
            band = rows[x], rows[f"{y}_low"], rows[f"{y}_high"]
            ax.fill_between(*band, color=style[name]["color"], alpha=0.2, linewidth=0)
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
    series = dict(list(numbers.groupby(hue, sort=False))) if hue else {"": numbers}
    style = styles(list(series))
    for name, rows in series.items():
        colour = style[name]["color"]
        ax.plot(rows[x], rows[y], label=literal(name), marker="o", markersize=4, **style[name])
        if f"{x}_low" in rows:
            ax.hlines(rows[y], rows[f"{x}_low"], rows[f"{x}_high"], color=colour, linewidth=0.8)
        if f"{y}_low" in rows:
            ax.vlines(rows[x], rows[f"{y}_low"], rows[f"{y}_high"], color=colour, linewidth=0.8)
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
    blocks = table.groupby(
        ["policy", "seed", table["epoch"].floordiv(block).rename("block")], sort=False
    )
    means = blocks[[y]].mean().reset_index()
    means["epoch"] = means["block"] * block + (block - 1) / 2
    return lines(means, "epoch", y, "policy", ax, **settings)


def dots(table: pd.DataFrame, x: str, row: str, ax: Axes, **settings: Any) -> pd.DataFrame:
    """A dot and a 95% interval of `x` for each `row`, top to bottom."""
    numbers = estimates(table.reset_index(), [row], x)
    for i, (_, item) in enumerate(numbers.iterrows()):
        colour = COLOURS.get(item[row], "#44546A")
        ax.hlines(i, item.get(f"{x}_low", np.nan), item.get(f"{x}_high", np.nan), color=colour)
        ax.plot(item[x], i, "o", color=colour)
    ax.set_yticks(range(len(numbers)), [literal(name) for name in numbers[row]])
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
    info, patterns = result.info, result.patterns[policy, seed]
    first = result.epochs["epoch"].max() + 1 - len(patterns)
    on = patterns[epochs.start - first : epochs.stop - first, info.switchable]
    names = np.array(info.names)[info.switchable]
    colours = sns.blend_palette(["#F2F2F2", COLOURS.get(policy, "#44546A")], as_cmap=True)
    extent = (0, len(epochs) * info.epoch_s / 3600, len(names) - 0.5, -0.5)
    ax.imshow(
        on.T, cmap=colours, vmin=0, vmax=1, aspect="auto", extent=extent, interpolation="nearest"
    )
    ax.hlines(np.arange(len(names)) + 0.5, 0, extent[1], color="white", linewidth=2)
    ax.set_yticks(range(len(names)), [literal(name) for name in names], fontsize=8)
    ax.set(**settings)
    return pd.DataFrame(on.astype(int), columns=names).assign(policy=policy, epoch=list(epochs))
