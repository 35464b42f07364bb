"""What both papers' models share: macros and small cells, under arrivals that are set by area."""

from typing import Annotated, Any, ClassVar

import numpy as np

from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.checks import InputError, NonNegative, Positive, Real, Settings, within
from hcnlib.inputs.gain_files import read_gains
from hcnlib.inputs.sites import read_sites
from hcnlib.inputs.traces import read_trace
from hcnlib.models.capacity import factor_for_load
from hcnlib.models.contract import Model
from hcnlib.models.network import Gains, Network, grid_of
from hcnlib.models.settings import Radio, ScenarioSettings, Traffic
from hcnlib.models.traffic import Markov, Source, daily

MACRO, SMALL = "#0072B2", "#D55E00"
MOST_NAMED = 30
"""A map names the cells if it has no more than this."""


class Tier(Settings):
    tx_w: Positive


class OneBand(Radio):
    bandwidth_hz: Annotated[Real, within(1e4, 1e11, "Hz")]


class Arrivals(Traffic):
    arrivals_per_m2_s: NonNegative
    file_bits: Positive


class TieredSettings(ScenarioSettings):
    macro: Tier
    small: Tier
    radio: OneBand
    traffic: Arrivals


class TieredModel(Model):
    """Reads the sites and lays out the network. A subclass goes on from there."""

    max_pairs: ClassVar[int] = 20_000_000
    """The most cells times locations. This default suits a model that keeps every gain."""

    region: Ints
    """The traffic source's region that each location follows."""
    users: Floats
    """Each location's mean arrivals in an epoch, at level 1."""

    def __init__(self, settings: Any) -> None:
        super().__init__(settings)
        self.sites, size_m, self.notes = read_sites(settings, settings.macro)
        self.network = Network(
            tuple(self.sites["name"]),
            np.array(self.sites["tier"] == "macro"),
            np.array(self.sites[["x_m", "y_m"]], float),
            self.site_values("tx_w"),
            *self.power_line(),
            *grid_of(settings, size_m, len(self.sites), self.max_pairs),
            settings.area.step_m,
        )
        self.noise_w = settings.radio.noise_w_per_hz * settings.radio.bandwidth_hz
        arrivals = settings.traffic
        per_m2 = arrivals.scale * arrivals.arrivals_per_m2_s * settings.timing.epoch_s
        self.users = np.full(self.network.locations, per_m2 * settings.area.step_m**2)

    @classmethod
    def build(cls, settings: Any) -> Model:
        """With `traffic.busy_load`, arrivals are set so that the busiest cell peaks there."""
        wanted = settings.traffic.busy_load
        if wanted is None:
            return cls(settings)

        def variant(**changes: float) -> Any:
            changed = settings.traffic.model_copy(update=changes)
            return cls(settings.model_copy(update={"traffic": changed}))

        usual = variant(scale=1.0)
        demand_bps = usual.to_bps(usual.users) * usual.source.peak[usual.region]
        factor = factor_for_load(usual, demand_bps, np.ones(usual.network.cells, bool), wanted)
        if factor is None:
            raise InputError(f"no level of traffic gives all on a load of {wanted} on this network")
        sized = variant(arrivals_per_m2_s=factor * settings.traffic.arrivals_per_m2_s)
        sized.notes.append(f"Multiplied the arrivals by {factor:.3g} to reach traffic.busy_load.")
        return sized

    def power_line(self) -> tuple[Floats, Floats]:
        """Each cell's power when idle, and what a full load adds."""
        raise NotImplementedError

    def site_values(self, key: str) -> Floats:
        """A tier's value for each site, unless the site has its own."""
        tiers = self.sites["tier"].map(
            {tier: getattr(getattr(self.settings, tier), key) for tier in ("macro", "small")}
        )
        return np.array(self.sites[key].fillna(tiers) if key in self.sites else tiers, float)

    def gains_or(self, formula: Gains) -> Gains:
        """The user's own gains if there are any, and otherwise the formula's."""
        path = self.settings.radio.gains
        return read_gains(path, self.network) if path else formula

    def traffic_source(self) -> tuple[Source, Ints]:
        """The traffic source, and the region of it that each location follows."""
        config, epoch_s, network = self.settings.traffic, self.settings.timing.epoch_s, self.network
        whole = np.zeros_like(self.home)
        if config.trace:
            trace = read_trace(config.trace, network.names, epoch_s)
            self.notes += trace.notes
            return trace, self.home if len(trace.mean) > 1 else whole
        if config.daily:
            border_m = config.daily.business_share * network.columns * network.step_m
            east = network.centres_m[:, 0] > border_m
            return daily(config.daily, epoch_s), east.astype(int)
        if config.markov and config.markov.per_cell:
            return Markov(config.markov.levels, config.markov.stay, network.cells), self.home
        if config.markov:
            return Markov(config.markov.levels, config.markov.stay), whole
        return Markov(), whole

    def home_shares(self, counted: Bools | None = None) -> Floats:
        """Times the regions' levels, this gives each home region's traffic over its mean."""
        cells, regions = self.network.cells, len(self.source.mean)
        pair = self.home * regions + self.region
        squares = np.bincount(pair, counted, cells * regions).reshape(cells, regions)
        mean = (squares @ self.source.mean)[:, None]
        return squares / np.where(mean > 0, mean, 1)

    def to_bps(self, users: Floats) -> Floats:
        return users * self.settings.traffic.file_bits / self.settings.timing.epoch_s

    def mean_users(self) -> Floats:
        return self.users * self.source.mean[self.region]

    def mean_demand_bps(self) -> Floats:
        return self.to_bps(self.mean_users())

    def describe(self) -> str:
        is_macro = self.network.is_macro
        return f"{is_macro.sum()} macro and {(~is_macro).sum()} small cells"

    def draw(self, ax: Any, on: Bools) -> None:
        """Macros as squares and small cells as circles, hollow when off."""
        network, few = self.network, self.network.cells <= MOST_NAMED
        edge = {"edgecolors": "black", "zorder": 3, "linewidths": 0.8}
        for tier, mark, colour in ((network.is_macro, "s", MACRO), (~network.is_macro, "o", SMALL)):
            faces = np.where(on[tier], colour, "white")
            ax.scatter(*network.xy_m[tier].T, 45 if few else 14, faces, marker=mark, **edge)
        if few:
            box = {"facecolor": "white", "alpha": 0.7, "linewidth": 0, "pad": 0.6}
            words = {"textcoords": "offset points", "fontsize": 8, "parse_math": False}
            for name, xy_m in zip(network.names, network.xy_m, strict=True):
                ax.annotate(name, xy_m, (6, 5), bbox=box, **words)
