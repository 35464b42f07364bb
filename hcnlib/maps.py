"""Pictures of a network from above. Each draws on an `ax`, and returns the numbers it drew."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import ArrayLike

from hcnlib import coupling
from hcnlib.arrays import Floats, Ints
from hcnlib.engine.episode import checked_pattern
from hcnlib.scenario import Scenario

USER = "#009E73"


def sites(
    scenario: Scenario, ax: Axes, on: ArrayLike | None = None, **settings: Any
) -> pd.DataFrame:
    """The cells, hollow when off: macros as squares and small cells as circles."""
    network = scenario.network
    active = np.ones(network.cells, bool) if on is None else checked_pattern(scenario.info, on)
    scenario.model.draw(ax, active)
    width_m, height_m = network.columns * network.step_m, network.rows * network.step_m
    ax.set(xlim=(0, width_m), ylim=(0, height_m), aspect="equal", xlabel="x (m)", ylabel="y (m)")
    ax.locator_params(nbins=4)
    ax.set(**settings)
    return scenario.sites.assign(on=active)


def _paint(
    scenario: Scenario, name: str, values: Floats | Ints, ax: Axes, **style: Any
) -> pd.DataFrame:
    network = scenario.network
    extent = (0, network.columns * network.step_m, 0, network.rows * network.step_m)
    ax.imshow(
        values.reshape(network.rows, -1),
        origin="lower",
        extent=extent,
        interpolation="nearest",
        **style,
    )
    return pd.DataFrame(network.centres_m, columns=["x_m", "y_m"]).assign(**{name: values})


def servers(scenario: Scenario, on: ArrayLike, load: Floats) -> Ints:
    """The cell that serves each location under a pattern, at the given loads."""
    return coupling.links(scenario, on, load)[0]


def coverage(
    scenario: Scenario, on: ArrayLike, ax: Axes, load: Floats | None = None, **settings: Any
) -> pd.DataFrame:
    """Who serves whom: macros' areas in blues, and small cells' in warm colours."""
    is_macro = scenario.network.is_macro
    server = servers(scenario, on, np.zeros(len(is_macro)) if load is None else load)
    colours = np.zeros((len(is_macro), 3))
    for tier, palette in ((is_macro, "Blues"), (~is_macro, "YlOrBr")):
        shades = np.array(sns.color_palette(palette, 9))[[0, 3, 1, 4, 2]]
        colours[tier] = (
            shades[np.arange(tier.sum()) % 5]
            if palette == "Blues"
            else 0.9 * shades[np.arange(tier.sum()) % 5] + 0.05
        )
    numbers = _paint(
        scenario,
        "server",
        server,
        ax,
        cmap=ListedColormap(colours),
        vmin=-0.5,
        vmax=len(colours) - 0.5,
    )
    sites(scenario, ax, on, **settings)
    return numbers.assign(server=np.array(scenario.network.names)[server])


def sinr(
    scenario: Scenario,
    demand: ArrayLike,
    on: ArrayLike,
    ax: Axes,
    bar: bool = True,
    **settings: Any,
) -> pd.DataFrame:
    """The offloading model's SINR at every location."""
    values = coupling.sinr_db(scenario, demand, on)
    numbers = _paint(scenario, "sinr_db", values, ax, cmap="cividis", vmin=-15, vmax=35)
    if bar:
        ax.figure.colorbar(ax.images[-1], ax=ax, label="SINR (dB)", extend="both", shrink=0.85)
    sites(scenario, ax, on, **settings)
    return numbers


def users(scenario: Scenario, ax: Axes, seed: int = 0) -> pd.DataFrame:
    """One epoch's users as crosses, each somewhere in its location's square."""
    rng, network = np.random.default_rng(seed), scenario.network
    xy_m = np.repeat(network.centres_m, rng.poisson(scenario.mean_users()), axis=0)
    xy_m += network.step_m * (rng.random(xy_m.shape) - 0.5)
    ax.scatter(xy_m[:, 0], xy_m[:, 1], 9, USER, marker="x", linewidths=0.6)
    return pd.DataFrame(xy_m, columns=["x_m", "y_m"]).assign(tier="user")
