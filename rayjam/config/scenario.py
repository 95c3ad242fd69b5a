"""The simulated world of the anti-jamming problem. The values are in scenarios/*.yaml."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, TypeAdapter, field_validator, model_validator

from rayjam.config.derived import MAX_CHANNELS, MAX_JAMMERS
from rayjam.config.flights import FlightSettings
from rayjam.config.jammer import MAX_LEAKING_CHANNELS, JammerSettings
from rayjam.config.rules import RuleSettings
from rayjam.config.saved_scenarios import reopened
from rayjam.config.scenario_changes import FORMAT_VERSION
from rayjam.config.settings import Settings
from rayjam.config.spectrum import SpectrumSettings

MAX_GROUPS = 16
MODELLED_HEIGHTS_M = {"rma-av": (10, 300), "uma-av": (22.5, 300), "umi-av": (22.5, 300)}
"""Where each model of TR 36.777 holds."""

Height = Annotated[float, Field(ge=0, le=100_000, strict=True)]
Speed = Annotated[float, Field(ge=0, le=1000)]
TransmitPower = Annotated[float, Field(ge=-50, le=80)]
GroundLoss = Literal["rma-av", "uma-av", "umi-av", "suburban", "urban", "dense-urban", "high-rise"]


class Mobility(Settings):
    """Gauss-Markov motion of the transmitters (Eqs. 1-2)."""

    speed_memory: float = Field(ge=0, le=1)
    heading_memory: float = Field(ge=0, le=1)
    mean_speed_m_s: float = Field(ge=0, le=1000)
    start_speed_m_s: tuple[Speed, Speed]
    speed_noise_m_s: float = Field(ge=0, le=1000)
    heading_noise_rad: float = Field(ge=0, le=10)


class Radio(Settings):
    power_dbm: TransmitPower
    """Full power."""
    power_levels_dbm: list[TransmitPower] | None = Field(min_length=1, max_length=16)
    """The levels that a pair chooses from in each slot. Null: `power_dbm` alone."""
    noise_dbm: float = Field(ge=-180, le=0)
    """In one channel, before the noise figure."""
    noise_figure_db: float = Field(ge=0, le=50)
    antenna_gain_dbi: float = Field(ge=-30, le=50)
    """At each end of every link."""
    bandwidth_hz: PositiveFloat
    """Of one channel."""
    carrier_hz: float = Field(ge=1e6, le=1e12)
    """The centre of the band."""
    path_loss: Literal["log-distance", "free-space"]
    loss_at_1km_db: float = Field(ge=0, le=250)
    loss_exponent: float = Field(ge=1, le=6)
    ground_loss: GroundLoss | None
    """For jammers on the ground: a model of TR 36.777, or an environment of Al-Hourani et al."""
    shadowing_db: float = Field(ge=0, le=30)
    """The standard deviation on a link between two drones."""
    shadowing_distance_m: float = Field(ge=0.01, le=1e6)
    """Shadowing's correlation falls to 1 / e over this distance flown."""
    leakage_db: list[NonNegativeFloat] = Field(max_length=MAX_LEAKING_CHANNELS)
    """How far a transmission is down in the next channel on each side, in the one after, and so on."""
    fading: Literal["rayleigh", "rician", "none"]
    rician_k_db: float = Field(ge=-50, le=50)
    fading_correlation: float = Field(ge=0, le=0.9999)
    """Of a link's complex gain from one slot to the next."""
    wanted_fading: bool
    """False gives Eq. 6 as printed, where only interference fades."""
    switch_cost: float = Field(ge=0, le=1)
    """The share of a slot's transmission that is lost on tuning to another channel."""

    @property
    def levels_dbm(self) -> list[float]:
        return self.power_levels_dbm or [self.power_dbm]

    @property
    def noise_floor_dbm(self) -> float:
        return self.noise_dbm + self.noise_figure_db

    @model_validator(mode="after")
    def _levels_end_at_full_power(self) -> Self:
        if len(set(self.levels_dbm)) < len(self.levels_dbm):
            raise ValueError("power_levels_dbm lists a level twice")
        if max(self.levels_dbm) != self.power_dbm:
            raise ValueError("power_dbm is not the highest of power_levels_dbm; set only the levels")
        return self


class Sensing(Settings):
    threshold_db: float = Field(gt=0, le=200)
    """A channel is flagged as jammed when its energy in the quiet part is this far over the noise floor."""
    missed_detection: float = Field(ge=0, le=1)
    false_alarm: float = Field(ge=0, le=1)
    energy_error_db: float = Field(ge=0, le=30)
    """The standard deviation of a normal error on each energy reading."""
    half_duplex: bool
    """A radio cannot sense the channel that it transmits on."""
    scan_share: float = Field(gt=0, le=1)
    """The share of the band that is sensed in a slot; other channels keep their last reading."""
    lost_announcements: float = Field(0, ge=0, le=1)
    """The chance that a radio misses a neighbour's announcement of its channel, anew in each slot."""

    @property
    def is_exact(self) -> bool:
        """Whether every flag is renewed in every slot, with no error."""
        return not (self.missed_detection or self.false_alarm or self.half_duplex or self.scan_share < 1)


class Scenario(Settings):
    name: str
    pairs: int = Field(ge=1, le=50_000)
    channels: int = Field(ge=2, le=MAX_CHANNELS)
    jammers: int = Field(ge=0, le=MAX_JAMMERS)
    """In all groups together."""
    sinr_threshold_db: float = Field(ge=-30, le=100)
    slots: int = Field(ge=1, le=1_000_000)
    """In an episode."""
    slot_s: float = Field(ge=1e-6, le=1e4)
    transmit_s: PositiveFloat
    """The end of each slot; the rest is the quiet part, for sensing and deciding."""
    area_m: tuple[float, float]
    altitude_m: float | tuple[float, float]
    """One height for all drones, or the range that each one's is drawn from."""
    pair_range_m: float = Field(ge=1, le=100_000)
    neighbour_range_m: float = Field(ge=0, le=1_000_000)
    mobility: Mobility
    flights: FlightSettings = FlightSettings()
    radio: Radio
    sensing: Sensing
    jammer: JammerSettings | list[JammerSettings]
    spectrum: SpectrumSettings = SpectrumSettings()
    rules: RuleSettings
    pinned: list[str]
    """The keys that the user has set, and that are therefore never derived or tuned."""
    format_version: int

    @property
    def groups(self) -> list[tuple[JammerSettings, int]]:
        """Each group of jammers, with its number of them."""
        if isinstance(self.jammer, JammerSettings):
            return [(self.jammer, self.jammers if self.jammer.count is None else self.jammer.count)]
        return [(group, group.count or 0) for group in self.jammer]

    @property
    def heights_m(self) -> tuple[float, float]:
        """The lowest and the highest."""
        ends = self.altitude_m if isinstance(self.altitude_m, tuple) else (self.altitude_m,)
        return min(ends), max(ends)

    @property
    def change_slot(self) -> int | None:
        """The first slot at which a group of jammers changes."""
        return min((group.change_slot for group, _ in self.groups if group.change_slot), default=None)

    def cropped(self, pairs: int) -> Self:
        """With at most this many pairs: at the same density, unless flight logs need the whole area."""
        scale = min(pairs / self.pairs, 1) ** 0.5
        area_m = self.area_m if self.flights.files else tuple(scale * side for side in self.area_m)
        return self.model_copy(update={"pairs": min(pairs, self.pairs), "area_m": area_m})

    def shortened(self, slots: int) -> Self:
        """At most this many slots long. Silences and changes keep their share of the episode."""
        share = min(slots / self.slots, 1)

        def scaled(group: JammerSettings) -> dict[str, Any]:
            silent_s = [(start * share, end * share) for start, end in group.silent_s]
            return {
                "silent_s": silent_s,
                "change_slot": group.change_slot and math.ceil(group.change_slot * share),
            }

        return self._with_groups(scaled).model_copy(update={"slots": min(slots, self.slots)})

    def begun_at(self, share: float) -> Self:
        """With the silences as if this share of the episode had passed; what has passed comes last."""
        if not any(group.silent_s for group, _ in self.groups):
            return self
        whole_s = self.slots * self.slot_s

        def shifted(group: JammerSettings) -> dict[str, Any]:
            shifts = (-share * whole_s, (1 - share) * whole_s)
            return {
                "silent_s": [
                    (start + by, min(end, whole_s) + by) for start, end in group.silent_s for by in shifts
                ]
            }

        return self._with_groups(shifted)

    def _with_groups(self, changes: Callable[[JammerSettings], dict[str, Any]]) -> Self:
        groups = [group.model_copy(update=changes(group)) for group, _ in self.groups]
        return self.model_copy(update={"jammer": groups if isinstance(self.jammer, list) else groups[0]})

    @model_validator(mode="before")
    @classmethod
    def _of_this_format(cls, data: Any) -> Any:
        is_older = isinstance(data, dict) and data.get("format_version") != FORMAT_VERSION
        return reopened(data) if is_older else data

    @field_validator("jammer", "altitude_m", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any, info: Any) -> Any:
        """Left to a union, one mistake would be reported once for each form."""
        one, several = _FORMS[info.field_name]
        return (several if isinstance(value, list | tuple) else one).validate_python(value)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        low, high = MODELLED_HEIGHTS_M.get(str(self.radio.ground_loss), self.heights_m)
        counted = sum(count for _, count in self.groups)
        faults = {
            "area_m must be from 1 m to 1,000 km a side": not all(1 <= side <= 1e6 for side in self.area_m),
            "transmit_s exceeds slot_s": self.transmit_s > self.slot_s,
            f"jammers is {self.jammers}, but the groups' counts sum to {counted}": counted != self.jammers,
            f"radio.ground_loss={self.radio.ground_loss} holds for an altitude_m from {low} to {high}": not (
                self.flights.files or low <= self.heights_m[0] <= self.heights_m[1] <= high
            ),
        }
        for place, (group, count) in enumerate(self.groups):
            key = f"jammer.{place}" if isinstance(self.jammer, list) else "jammer"
            found = group.faults(count, self.channels, self.slots, self.slot_s)
            faults |= {f"{key}.{message}": is_found for message, is_found in found.items()}
        for message, is_found in faults.items():
            if is_found:
                raise ValueError(message)
        return self


_FORMS: dict[str, tuple[TypeAdapter, TypeAdapter]] = {
    "altitude_m": (TypeAdapter(Height), TypeAdapter(tuple[Height, Height])),
    "jammer": (
        TypeAdapter(JammerSettings),
        TypeAdapter(Annotated[list[JammerSettings], Field(min_length=1, max_length=MAX_GROUPS)]),
    ),
}
