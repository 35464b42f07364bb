"""From an `offloading` scenario's settings to the arrays that its kernel runs on."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy.special import pdtrik

from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.checks import InputError
from hcnlib.interface import Fallback, Objective, StateUnit
from hcnlib.models.contract import Links, StateLayout
from hcnlib.models.far_field import by_share
from hcnlib.models.network import Network, first_best, power_law
from hcnlib.models.offloading.kernel import links
from hcnlib.models.offloading.probes import check, demands
from hcnlib.models.offloading.settings import OffloadingSettings, OffloadingTier
from hcnlib.models.offloading.simulator import Gate, Offloading, lay_out
from hcnlib.models.offloading.users import new_crowd
from hcnlib.models.operations import new_cells
from hcnlib.models.tiered import TieredModel

MAX_USERS = 100_000_000


def coverage(network: Network, radius_m: float) -> tuple[Ints, Ints]:
    """For each location, its nearest macro, and the small cell that covers it or -1.

    A small cell covers the squares that come closer than the radius. Where several do, the
    location belongs to the one nearest its centre.
    """
    macro, small = np.empty(network.locations, int), np.full(network.locations, -1)
    reach_m = radius_m + network.step_m
    for tile in network.tiles():
        centres = network.centres_m[tile]
        macro[tile] = network.nearest_macro(centres)
        close = (network.xy_m > centres.min(0) - reach_m) & (
            network.xy_m < centres.max(0) + reach_m
        )
        if (cells := np.flatnonzero(close.all(1) & ~network.is_macro)).size:
            offset = np.abs(network.xy_m[cells, None] - centres)
            covers = np.linalg.norm(np.maximum(offset - network.step_m / 2, 0), axis=2) < radius_m
            nearest = first_best(np.where(covers, -np.linalg.norm(offset, axis=2), -1e300))
            small[tile] = np.where(covers.any(0), cells[nearest], -1)
    return macro, small


class OffloadingModel(TieredModel):
    name = "offloading"
    Settings = OffloadingSettings
    site_columns = tuple(OffloadingTier.model_fields)
    baseline = "all-off"
    state_unit: ClassVar[StateUnit] = "users"
    fallback: ClassVar[Fallback] = "manager"
    policy_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "factored": {"neighbours": 11},
        "threshold": {"upper": 0.8, "lower": 0.35},
    }
    max_pairs = 2_000_000_000

    def __init__(self, settings: OffloadingSettings) -> None:
        super().__init__(settings)
        network, radio = self.network, settings.radio
        if not network.is_macro.any():
            raise InputError("offloading needs at least one site whose tier is macro")
        formula = partial(power_law, network, radio.path_loss_exponent, radio.min_distance_m)
        self.gains = self.gains_or(formula)
        macro, small = coverage(network, radio.small_radius_m)
        hotspot = small >= 0
        self.home, self.switchable = np.where(hotspot, small, macro), ~network.is_macro
        self.source, self.region = self.traffic_source()
        self.users = self.users * np.where(hotspot, settings.traffic.hotspot_factor, 1)
        self.objective = Objective(settings.cost.load_limit, settings.cost.overload_w, 0.0)
        if admission := settings.admission:
            self.columns, self.carries_over = ("blocked",), admission.retry > 0

        # Locations with the same rate of arrivals form a group, whose users are drawn together.
        kinds, group = np.unique(2 * self.region + hotspot, return_inverse=True)
        self._group_region, self._group_users = kinds // 2, np.bincount(group, self.users)
        mean, which = np.unique(self.mean_users(), return_inverse=True)
        most_users = np.ceil(np.nan_to_num(pdtrik(0.999, mean))).astype(int)
        self.state = StateLayout(self.home, most_users[which] + 1)
        self.simulator = self._simulator(macro, small, group)

    def _simulator(self, macro: Ints, small: Ints, group: Ints) -> Offloading:
        network, radio, epoch_s = self.network, self.settings.radio, self.settings.timing.epoch_s
        user_bps = self.settings.traffic.file_bits / epoch_s
        split = by_share(network.is_macro, radio.far_share)
        field, patches, busy = lay_out(network, self.gains, macro, small, split)
        sim = Offloading(
            field,
            patches,
            busy,
            new_crowd(group, user_bps),
            np.zeros(network.locations),
            network.static_w,
            network.dynamic_w,
            radio.bandwidth_hz,
            self.noise_w,
            self.objective,
            self._gate(len(patches.span)),
        )
        if split is None:
            return sim
        # A first far field serves to solve the probes that the final one must pass.
        probes = demands(self.source, self.region, self.users, user_bps, epoch_s)
        checked = check(sim, network.is_macro, probes, radio.far_share)
        split = by_share(network.is_macro, radio.far_share, checked)
        field, _, busy = lay_out(network, self.gains, macro, small, split)
        return sim._replace(field=field, busy=busy)

    def _gate(self, patches: int) -> Gate:
        room = np.zeros(self.network.cells), np.zeros(patches)
        if (admission := self.settings.admission) is None:
            return Gate(np.inf, 0.0, 0.0, *room)
        w_per_bps = admission.blocked_w_per_mbps / 1e6
        return Gate(self.objective.load_limit, float(admission.retry), w_per_bps, *room)

    def power_line(self) -> tuple[Floats, Floats]:
        return self.site_values("static_w"), self.site_values("slope") * self.site_values("tx_w")

    def amounts(self, levels: Floats, rng: np.random.Generator) -> Floats:
        """The users in each group."""
        expected = levels[:, self._group_region] * self._group_users
        if (most := expected.sum(1).max()) > MAX_USERS:
            raise InputError(
                f"{most:.3g} users an epoch pass the limit, {MAX_USERS:,}; lower traffic.scale"
            )
        return rng.poisson(expected).astype(float)

    def links(self, on: Bools, load: Floats) -> Links:
        activity = np.minimum(load, min(self.simulator.gate.limit, 1))
        server, rate_bps = links(self.simulator, new_cells(on), activity)
        return Links(server, rate_bps, np.expm1(np.log(2) * rate_bps / self.simulator.bandwidth_hz))
