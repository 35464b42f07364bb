"""The keys of an `offloading` scenario. Their values are in data/scenarios."""

from typing import Annotated

import pydantic

from hcnlib.checks import Fraction, NonNegative, Positive, Settings
from hcnlib.models.settings import Cost
from hcnlib.models.tiered import Arrivals, OneBand, Tier, TieredSettings


class OffloadingTier(Tier):
    static_w: NonNegative
    slope: NonNegative


class OffloadingRadio(OneBand):
    path_loss_exponent: Annotated[Positive, pydantic.Field(le=10)]
    small_radius_m: Positive
    far_share: Fraction


class HotspotTraffic(Arrivals):
    hotspot_factor: NonNegative


class OffloadingCost(Cost):
    overload_w: NonNegative


class Admission(Settings):
    # Well below 1, or the users who wait in an overloaded cell would pile up.
    retry: Annotated[NonNegative, pydantic.Field(le=0.9)] = 0.5
    blocked_w_per_mbps: NonNegative = 0


class OffloadingSettings(TieredSettings):
    macro: OffloadingTier
    small: OffloadingTier
    radio: OffloadingRadio
    traffic: HotspotTraffic
    cost: OffloadingCost
    admission: Admission | None = None
