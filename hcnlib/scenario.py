"""A scenario: a network, its traffic and its costs, ready to evaluate or to run policies on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import pdtrik

from hcnlib import build, layers
from hcnlib.checks import InputError, amounts, refusing_shortage
from hcnlib.episode import checked_pattern
from hcnlib.interface import Info
from hcnlib.jit import Floats, digest
from hcnlib.model import new_cells, serve, unserved_bps, with_demand
from hcnlib.settings import OffloadingSettings
from hcnlib.sites import read_sites
from hcnlib.traces import Recorded

NEIGHBOURS = 32
MAX_USERS = 100_000_000


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one pattern does under one demand."""

    load: Floats
    """Each cell's demanded load, which may pass 1."""
    cell_power_w: Floats
    """Each cell's power."""
    power_w: float
    """The network's power."""
    cost: float
    """Power plus the QoS cost, in watts."""
    unserved_bps: float
    """The traffic beyond a load of 1."""


class Scenario:
    """Made by `load_scenario`. It never changes; `replace` gives a variant."""

    @refusing_shortage("this network", "raise area.step_m, or take a smaller area")
    def __init__(self, name: str, flat_settings: layers.Table) -> None:
        self.name, self.flat_settings = name, flat_settings
        self._scaled: dict[float, Scenario] = {}
        self.settings = settings = layers.validate(flat_settings)
        self.sites, size_m, self.notes = read_sites(settings)
        self.network = network = build.build_network(settings, self.sites, size_m)
        if isinstance(settings, OffloadingSettings):
            self._parts = build.build_offloading(settings, network)
        else:
            height_m = build.site_values(settings, self.sites, "height_m")
            self._parts = build.build_sleeping(settings, network, height_m)
        self.model, self.gains, self.source, self.home = self._parts[:4]
        self.start_hour = self.source.start_hour
        self.notes += [*getattr(self.source, "notes", []), *self._parts.notes]

    def __repr__(self) -> str:
        network, macros = self.network, self.network.is_macro.sum()
        return (
            f"<Scenario {self.name}: {macros} macro and {network.cells - macros} small cells, "
            f"{network.columns} x {network.rows} locations of {network.step_m:g} m>"
        )

    def replace(self, overrides: Mapping[str, Any]) -> "Scenario":
        """This scenario with other settings, given by dotted key."""
        return Scenario(self.name, layers.stack(self.flat_settings, overrides, Path()))

    def scaled(self, factor: float) -> "Scenario":
        """This scenario with every arrival rate multiplied. It is built once, and kept."""
        if factor not in self._scaled:
            scale = factor * self.settings.traffic.scale
            self._scaled[factor] = self.replace({"traffic.scale": scale})
        return self._scaled[factor]

    def mean_users(self) -> Floats:
        """Mean arrivals in an epoch, one value a location."""
        return self._parts.users * self.source.mean[self._parts.region]

    def mean_demand_bps(self) -> Floats:
        """Mean demand, one value a location."""
        return self.mean_users() * self.settings.traffic.file_bits / self.settings.timing.epoch_s

    def evaluate(self, demand: ArrayLike, on: ArrayLike) -> Outcome:
        """Loads, power and cost of one pattern. Nothing is woken, and switching is not charged.

        `demand` has one value a location, in bit/s. `on` has one bool a cell, macros included.
        """
        demand_bps = amounts("demand", demand, self.network.locations, "location")
        cells = new_cells(checked_pattern(self.info, on))
        cost = serve(with_demand(self.model, demand_bps), cells, False)
        lost_bps = unserved_bps(cells) if cells.on.any() else float(demand_bps.sum())
        return Outcome(cells.load, cells.power_w, float(cells.power_w.sum()), cost, lost_bps)

    def amounts(self, epochs: int, seed: np.random.SeedSequence) -> Floats:
        """A run's traffic as the model takes it: users by group, or a fluid level by region."""
        return self.draw(epochs, seed, None)[0]

    def draw(
        self, epochs: int, seed: np.random.SeedSequence, start: int | None
    ) -> tuple[Floats, float]:
        level_rng, user_rng = map(np.random.default_rng, seed.spawn(2))
        source = self.source
        if isinstance(source, Recorded):
            source = source.starting(start, epochs, level_rng)
        elif start is not None:
            raise InputError("start needs a scenario whose traffic is a trace")
        levels = source.levels(epochs, level_rng)
        if self._parts.groups is not None:
            region, users = self._parts.groups
            expected = levels[:, region] * users
            if (most := expected.sum(1).max()) > MAX_USERS:
                raise InputError(
                    f"{most:.3g} users an epoch pass the limit, {MAX_USERS:,}; lower traffic.scale"
                )
            levels = user_rng.poisson(expected).astype(float)
        return np.ascontiguousarray(levels, float), source.start_hour

    @cached_property
    def info(self) -> Info:
        """What policies are told about this scenario."""
        network, settings = self.network, self.settings
        if isinstance(settings, OffloadingSettings):
            switchable, state_cell = ~network.is_macro, self.home
            mean, which = np.unique(self.mean_users(), return_inverse=True)
            levels = np.ceil(np.nan_to_num(pdtrik(0.999, mean))).astype(int)[which] + 1
        else:
            switchable, state_cell = np.ones(network.cells, bool), np.arange(network.cells)
            levels = np.full(network.cells, 2)
        layout = (switchable, network.is_macro, network.xy_m.round(3), state_cell)
        return Info(
            model=settings.model,
            names=network.names,
            is_macro=network.is_macro,
            switchable=switchable,
            manager=network.manager,
            neighbours=network.neighbours(NEIGHBOURS),
            state_cell=state_cell,
            state_levels=levels,
            objective=self.model.objective,
            switch_on_w=settings.cost.switch_on_epochs * network.static_w,
            delayed=settings.timing.delay,
            epoch_s=settings.timing.epoch_s,
            network_id=digest(array.astype("<f8").tobytes() for array in layout),
        )


def load_scenario(
    source: str | PathLike[str], overrides: Mapping[str, Any] | None = None
) -> Scenario:
    """Load a built-in scenario by name, or a TOML file by path.

    `overrides` changes settings by dotted key, as in ``{"traffic.scale": 2.0}``.
    """
    flat = layers.stack(layers.read(source, Path()), overrides or {}, Path())
    return Scenario(Path(source).stem, flat)
