"""From a `sleeping` scenario's settings to the arrays that its kernel runs on."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar

import numpy as np

from hcnlib.arrays import Bools, Floats, Ints
from hcnlib.interface import Fallback, Objective, StateUnit
from hcnlib.models.contract import Links, StateLayout
from hcnlib.models.network import Network, first_best
from hcnlib.models.sleeping.kernel import links
from hcnlib.models.sleeping.settings import SleepingSettings, SleepingTier
from hcnlib.models.sleeping.simulator import Sleeping, new_memo, new_work
from hcnlib.models.tiered import TieredModel

MEMO_VALUES = 4_000_000


def cost231(
    network: Network,
    height_m: Floats,
    carrier_mhz: float,
    handset_m: float,
    min_distance_m: float,
    locations: Ints,
) -> Floats:
    """COST-231 Hata: the medium city's handset correction, plus the metropolitan 3 dB."""
    log_f, log_h = np.log10(carrier_mhz), np.log10(height_m)[:, None]
    handset_db = (1.1 * log_f - 0.7) * handset_m - (1.56 * log_f - 0.8)
    at_1_km_db = 46.3 + 33.9 * log_f - 13.82 * log_h - handset_db + 3
    distance_km = np.maximum(network.distance_m(locations), min_distance_m) / 1000
    return 10 ** (-(at_1_km_db + (44.9 - 6.55 * log_h) * np.log10(distance_km)) / 10)


class SleepingModel(TieredModel):
    name = "sleeping"
    Settings = SleepingSettings
    site_columns = tuple(SleepingTier.model_fields)
    state_unit: ClassVar[StateUnit] = "busy"
    fallback: ClassVar[Fallback] = "neighbours"
    policy_defaults: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "factored": {"neighbours": 31},  # one cell may cover for many
        "threshold": {"upper": 0.9, "lower": 0.03},
    }

    def __init__(self, settings: SleepingSettings) -> None:
        super().__init__(settings)
        network, radio, cells = self.network, settings.radio, self.network.cells
        hata = self.site_values("height_m"), radio.carrier_mhz, radio.handset_m
        self.gains = self.gains_or(partial(cost231, network, *hata, radio.min_distance_m))
        # The floor keeps every rate above zero where a user's gains say that no path exists.
        gains = np.maximum(self.gains(np.arange(network.locations)), 1e-30)
        received_w = np.ascontiguousarray(network.tx_w[:, None] * gains)
        self.home, self.switchable = first_best(received_w), np.ones(cells, bool)
        self.source, self.region = self.traffic_source()
        covered = self.covered(received_w.max(0) / self.noise_w)
        self.users = self.users * covered
        self.state = StateLayout(np.arange(cells), np.full(cells, 2))
        self.objective = Objective(settings.cost.load_limit, 0.0, settings.cost.delay_w)

        regions, kind = len(self.source.mean), np.unique(network.dynamic_w, return_inverse=True)[1]
        slots = min(2 ** min(cells + 4, 14), MEMO_VALUES // (cells * regions)) | 1
        self.simulator = Sleeping(
            received_w,
            covered,
            self.to_bps(self.users),
            self.region.astype(np.uint64),
            self.home_shares(covered),
            network.static_w,
            network.dynamic_w,
            kind,
            radio.bandwidth_hz,
            self.noise_w,
            radio.interference,
            self.objective,
            settings.cost.charge_emergencies,
            new_memo(slots, cells, regions),
            new_work(cells, kind.max() + 1, network.locations, regions),
        )

    def power_line(self) -> tuple[Floats, Floats]:
        full_w = self.site_values("full_w")
        static_w = self.site_values("static_share") * full_w
        return static_w, full_w - static_w

    def links(self, on: Bools, load: Floats) -> Links:
        server, rate_bps = links(self.simulator, on, load)
        return Links(server, rate_bps, np.expm1(np.log(2) * rate_bps / self.simulator.bandwidth_hz))
