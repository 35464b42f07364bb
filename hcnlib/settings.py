"""The keys of a scenario file. Their values are in data/scenarios, not here."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import pydantic

from hcnlib.checks import Fraction, InputError, NonNegative, Positive, Real, Settings

FORMAT = 1
MAX_LOCATIONS = 2_000_000


def _within(low: float, high: float, unit: str) -> Any:
    """Refuses a value that can only be a slip of units, such as GHz for MHz."""

    def check(value: float) -> float:
        if not low <= value <= high:
            raise InputError(f"should be in {unit}, from {low:g} to {high:g}, not {value:g}")
        return value

    return pydantic.AfterValidator(check)


class Area(Settings):
    width_m: Positive | None = None
    height_m: Positive | None = None
    step_m: Positive


class Select(Settings):
    """How to cut a file of latitudes and longitudes down to a network."""

    lat: tuple[Real, Real] | None = None
    lon: tuple[Real, Real] | None = None
    where: dict[str, str | int | list[str | int]] = pydantic.Field(default_factory=dict)
    merge_m: NonNegative = 25
    macro_spacing_m: NonNegative = 1000

    @pydantic.model_validator(mode="after")
    def _windows_in_range(self) -> Self:
        for name, window, most in (("lat", self.lat, 90), ("lon", self.lon, 180)):
            if window and not -most <= window[0] < window[1] <= most:
                raise InputError(f"{name} should be [low, high] within ±{most}, not {list(window)}")
        return self


class Markov(Settings):
    levels: Annotated[tuple[NonNegative, ...], pydantic.Field(min_length=2)] = (0.5, 1.5)
    stay: Fraction = 0.9
    per_cell: bool = False

    @pydantic.model_validator(mode="after")
    def _some_traffic(self) -> Self:
        if not any(self.levels):
            raise InputError("levels are all 0; for no traffic, set traffic.scale = 0")
        return self


class Profile(Settings):
    cos: tuple[Real, ...]
    sin: tuple[Real, ...]
    noise_sd: Annotated[NonNegative, pydantic.Field(le=3)]
    shift_h: Real = 0


class Daily(Settings):
    business: Profile
    residential: Profile
    business_share: Fraction
    noise_memory_s: Positive
    noise_correlation: Fraction

    @pydantic.model_validator(mode="after")
    def _same_harmonics(self) -> Self:
        if len({len(c) for p in (self.business, self.residential) for c in (p.cos, p.sin)}) > 1:
            raise InputError("every cos and sin list needs the same length")
        return self


class Trace(Settings):
    file: str
    time_column: str | None = None
    value_column: str | None = None
    cell_column: str | None = None
    deal: bool = False
    start: str | NonNegative | None = None
    stop: str | NonNegative | None = None
    time_format: str | None = None
    timezone: str | None = None
    max_gap_s: NonNegative = 3600
    repeat: bool = False
    random_start: bool = False

    @pydantic.field_validator("start", "stop", mode="before")
    @classmethod
    def _local_time_or_hours(cls, given: Any) -> Any:
        if not isinstance(given, str | date):
            return given
        try:
            if datetime.fromisoformat(str(given)).tzinfo is None:
                return str(given)
        except ValueError:
            pass
        raise InputError(
            'should be a local time with no offset, such as "2031-05-07" or "2031-05-07 06:00", '
            f"or a number of hours into the trace, not {str(given)!r}"
        )

    @pydantic.field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str | None) -> str | None:
        try:
            return None if name is None else ZoneInfo(name).key
        except (KeyError, ValueError, OSError):
            raise InputError(f'should be a zone such as "Europe/Rome", not {name!r}') from None


class Traffic(Settings):
    scale: NonNegative
    arrivals_per_m2_s: NonNegative
    file_bits: Positive
    markov: Markov | None = None
    daily: Daily | None = None
    trace: Trace | None = None


class HotspotTraffic(Traffic):
    hotspot_factor: NonNegative


class Radio(Settings):
    bandwidth_hz: Annotated[Real, _within(1e4, 1e11, "Hz")]
    noise_w_per_hz: Annotated[Positive, _within(0, 1e-6, "W/Hz")]
    min_distance_m: Annotated[Real, _within(1, 1e5, "metres")]
    gains: str | None = None


class OffloadingRadio(Radio):
    path_loss_exponent: Annotated[Positive, pydantic.Field(le=10)]
    small_radius_m: Positive
    far_share: Fraction


class SleepingRadio(Radio):
    carrier_mhz: Annotated[Real, _within(100, 1e5, "MHz")]
    handset_m: Annotated[Positive, _within(0.1, 20, "metres")]
    interference: NonNegative


class OffloadingTier(Settings):
    tx_w: Positive
    static_w: NonNegative
    slope: NonNegative


class SleepingTier(Settings):
    tx_w: Positive
    full_w: Positive
    static_share: Fraction
    height_m: Annotated[Positive, _within(0.5, 1000, "metres")]


class OffloadingCost(Settings):
    load_limit: Positive
    overload_w: NonNegative
    switch_on_epochs: NonNegative


class SleepingCost(Settings):
    load_limit: Annotated[Positive, pydantic.Field(lt=1)]
    delay_w: NonNegative
    charge_emergencies: bool = False
    switch_on_epochs: NonNegative


class Timing(Settings):
    epoch_s: Positive
    delay: bool


class _Common(Settings):
    format: Literal[1] = 1
    sites: Any
    columns: dict[str, str] | None = None
    select: Select | None = None
    area: Area
    timing: Timing


class OffloadingSettings(_Common):
    model: Literal["offloading"]
    macro: OffloadingTier
    small: OffloadingTier
    radio: OffloadingRadio
    traffic: HotspotTraffic
    cost: OffloadingCost


class SleepingSettings(_Common):
    model: Literal["sleeping"]
    macro: SleepingTier
    small: SleepingTier
    radio: SleepingRadio
    traffic: Traffic
    cost: SleepingCost


ScenarioSettings = OffloadingSettings | SleepingSettings
MODELS: dict[str, type[ScenarioSettings]] = {
    "offloading": OffloadingSettings,
    "sleeping": SleepingSettings,
}
