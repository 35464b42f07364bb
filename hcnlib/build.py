"""From checked settings and sites to the arrays that the kernels run on."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from hcnlib import far_field, offloading, probes, sleeping, traffic
from hcnlib.checks import InputError
from hcnlib.gain_files import read_gains
from hcnlib.jit import Floats, Ints
from hcnlib.model import Objective
from hcnlib.network import Gains, Network, cost231, first_best, power_law
from hcnlib.settings import MAX_LOCATIONS, OffloadingSettings, ScenarioSettings, SleepingSettings
from hcnlib.traces import read_trace
from hcnlib.users import new_crowd

MAX_PAIRS = 2_000_000_000
MEMO_VALUES = 4_000_000
DEAF_DB = -30
"""A location whose best signal is this far below the noise has no coverage."""


class Parts(NamedTuple):
    model: offloading.Offloading | sleeping.Sleeping
    gains: Gains
    source: traffic.Source
    home: Ints  # (locations,) the cell that each location belongs to with all on
    region: Ints  # (locations,) the traffic source's region
    users: Floats  # (locations,) mean arrivals in an epoch, at level 1
    groups: tuple[Ints, Floats] | None  # for Poisson traffic, each group's region and mean users
    notes: tuple[str, ...] = ()


def site_values(settings: ScenarioSettings, sites: pd.DataFrame, key: str) -> Floats:
    """A tier's value for each site, unless the site has its own."""
    tiers = sites["tier"].map(
        {tier: getattr(getattr(settings, tier), key) for tier in ("macro", "small")}
    )
    return np.array(sites[key].fillna(tiers) if key in sites else tiers, float)


def build_network(settings: ScenarioSettings, sites: pd.DataFrame, size_m: Floats) -> Network:
    step_m = settings.area.step_m
    grid = np.asarray(size_m) / step_m
    limit = MAX_PAIRS if isinstance(settings, OffloadingSettings) else sleeping.MAX_GAINS
    if grid.prod() > MAX_LOCATIONS or grid.prod() * len(sites) > limit:
        raise InputError(
            f"{len(sites):,} cells over {grid.prod():,.0f} locations pass the {settings.model} "
            f"model's limit of {MAX_LOCATIONS:,} locations and {limit:,} cell-location pairs; "
            "raise area.step_m or take a smaller area"
        )
    for name, count in zip(("width_m", "height_m"), grid, strict=True):
        if abs(count - round(count)) > 1e-9 * count:
            raise InputError(
                f"area.{name} = {count * step_m:g} is not a multiple of area.step_m = {step_m:g}; "
                f"the nearest is {max(round(count), 1) * step_m:g}"
            )
    tx_w = site_values(settings, sites, "tx_w")
    if isinstance(settings, OffloadingSettings):
        static_w = site_values(settings, sites, "static_w")
        dynamic_w = site_values(settings, sites, "slope") * tx_w
    else:
        full_w = site_values(settings, sites, "full_w")
        static_w = site_values(settings, sites, "static_share") * full_w
        dynamic_w = full_w - static_w
    is_macro, xy_m = np.array(sites["tier"] == "macro"), np.array(sites[["x_m", "y_m"]], float)
    columns, rows = (round(count) for count in grid)
    return Network(
        tuple(sites["name"]), is_macro, xy_m, tx_w, static_w, dynamic_w, columns, rows, step_m
    )


def _source(
    settings: ScenarioSettings, network: Network, home: Ints
) -> tuple[traffic.Source, Ints]:
    """The traffic source, and the region of it that each location follows."""
    config, epoch_s, whole = settings.traffic, settings.timing.epoch_s, np.zeros_like(home)
    if config.trace:
        trace = read_trace(config.trace, network.names, epoch_s)
        return trace, home if len(trace.mean) > 1 else whole
    if daily := config.daily:
        columns = []
        for profile in (daily.business, daily.residential):
            turn = np.exp(2j * np.pi * np.arange(1, len(profile.cos) + 1) * profile.shift_h / 24)
            shifted = (np.array(profile.cos) + 1j * np.array(profile.sin)) * turn
            columns.append(np.r_[shifted.real, shifted.imag])
        noise_sd = np.array([daily.business.noise_sd, daily.residential.noise_sd])
        source = traffic.Daily(
            np.transpose(columns), noise_sd, daily.noise_memory_s, daily.noise_correlation, epoch_s
        )
        east = network.centres_m[:, 0] > daily.business_share * network.columns * network.step_m
        return source, east.astype(int)
    if markov := config.markov:
        regions = network.cells if markov.per_cell else 1
        return traffic.Markov(
            markov.levels, markov.stay, regions
        ), home if markov.per_cell else whole
    return traffic.Markov(), whole


def _users(settings: ScenarioSettings, network: Network) -> Floats:
    per_m2 = settings.traffic.scale * settings.traffic.arrivals_per_m2_s * settings.timing.epoch_s
    return np.full(network.locations, per_m2 * network.step_m**2)


def build_offloading(settings: OffloadingSettings, network: Network) -> Parts:
    if not network.is_macro.any():
        raise InputError("offloading needs at least one site whose tier is macro")
    radio = settings.radio
    gains = partial(power_law, network, radio.path_loss_exponent, radio.min_distance_m)
    gains = read_gains(radio.gains, network) if radio.gains else gains
    macro, small = network.coverage(radio.small_radius_m)
    hotspot = small >= 0
    home = np.where(hotspot, small, macro)
    source, region = _source(settings, network, home)
    users = _users(settings, network) * np.where(hotspot, settings.traffic.hotspot_factor, 1)
    kinds, group = np.unique(2 * region + hotspot, return_inverse=True)
    lay_out = partial(offloading.lay_out, network, gains, macro, small)
    split = far_field.by_share(network.is_macro, radio.far_share)
    model = offloading.Offloading(
        *lay_out(split),
        new_crowd(group, settings.traffic.file_bits / settings.timing.epoch_s),
        np.zeros(network.locations),
        network.static_w,
        network.dynamic_w,
        radio.bandwidth_hz,
        radio.noise_w_per_hz * radio.bandwidth_hz,
        Objective(settings.cost.load_limit, settings.cost.overload_w, 0.0),
    )
    if split:  # a first far field serves to solve the probes that the final one must pass
        user_bps, epoch_s = model.crowd.user_bps, settings.timing.epoch_s
        demands = probes.demands(source, region, users, user_bps, epoch_s)
        check = probes.check(model, network.is_macro, demands, radio.far_share)
        field, _, busy = lay_out(far_field.by_share(network.is_macro, radio.far_share, check))
        model = model._replace(field=field, busy=busy)
    return Parts(
        model,
        gains,
        source,
        home,
        region,
        users,
        (kinds // 2, np.bincount(group, users).astype(float)),
    )


def build_sleeping(settings: SleepingSettings, network: Network, height_m: Floats) -> Parts:
    radio, cells = settings.radio, network.cells
    gains = partial(
        cost231, network, height_m, radio.carrier_mhz, radio.handset_m, radio.min_distance_m
    )
    gains = read_gains(radio.gains, network) if radio.gains else gains
    # The floor keeps every rate above zero where a user's gains say that no path exists.
    received_w = network.tx_w[:, None] * np.maximum(gains(np.arange(network.locations)), 1e-30)
    home = first_best(received_w)
    source, region = _source(settings, network, home)
    noise_w = radio.noise_w_per_hz * radio.bandwidth_hz
    covered, notes = received_w.max(0) > noise_w * 10 ** (DEAF_DB / 10), []
    if not covered.any():
        raise InputError(f"no location hears any cell above {DEAF_DB} dB; check gains and powers")
    if holes := np.count_nonzero(~covered):
        notes.append(
            f"No coverage at {holes:,} of {network.locations:,} locations, where every signal is "
            f"over {-DEAF_DB} dB below the noise. Their traffic is left out."
        )
    regions, users = len(source.mean), _users(settings, network) * covered
    squares = np.bincount(home * regions + region, covered, cells * regions).reshape(cells, -1)
    kind = np.unique(network.dynamic_w, return_inverse=True)[1]
    mean = (squares @ source.mean)[:, None]
    slots = min(2 ** min(cells + 4, 14), MEMO_VALUES // (cells * regions)) | 1
    model = sleeping.Sleeping(
        np.ascontiguousarray(received_w),
        covered,
        users * settings.traffic.file_bits / settings.timing.epoch_s,
        region.astype(np.uint64),
        squares / np.where(mean > 0, mean, 1),
        network.static_w,
        network.dynamic_w,
        kind,
        radio.bandwidth_hz,
        noise_w,
        radio.interference,
        Objective(settings.cost.load_limit, 0.0, settings.cost.delay_w),
        settings.cost.charge_emergencies,
        sleeping.new_memo(slots, cells, regions),
        sleeping.new_work(cells, kind.max() + 1, network.locations, regions),
    )
    return Parts(model, gains, source, home, region, users, None, tuple(notes))
