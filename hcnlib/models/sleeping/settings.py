"""The keys of a `sleeping` scenario. Their values are in data/scenarios."""

from typing import Annotated

import pydantic

from hcnlib.checks import Fraction, NonNegative, Positive, Real, within
from hcnlib.models.settings import Cost
from hcnlib.models.tiered import OneBand, Tier, TieredSettings


class SleepingTier(Tier):
    full_w: Positive
    static_share: Fraction
    height_m: Annotated[Positive, within(0.5, 1000, "metres")]


class SleepingRadio(OneBand):
    carrier_mhz: Annotated[Real, within(100, 1e5, "MHz")]
    handset_m: Annotated[Positive, within(0.1, 20, "metres")]
    interference: NonNegative


class SleepingCost(Cost):
    load_limit: Annotated[Positive, pydantic.Field(lt=1)]
    delay_w: NonNegative
    charge_emergencies: bool = False


class SleepingSettings(TieredSettings):
    macro: SleepingTier
    small: SleepingTier
    radio: SleepingRadio
    cost: SleepingCost
