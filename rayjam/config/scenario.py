"""The simulated world of the anti-jamming problem. The values are in scenarios/*.yaml."""

import math
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from rayjam.config.settings import Settings, suggestion

BEHAVIOURS = ("markov", "sweep", "comb", "barrage", "reactive", "follower", "bandit")
MAX_CELLS = 1_000_000


class Mobility(Settings):
    """Gauss-Markov motion of the transmitters (Eqs. 1-2)."""

    speed_memory: float = Field(ge=0, le=1)
    heading_memory: float = Field(ge=0, le=1)
    mean_speed_m_s: float = Field(ge=0, le=1000)
    start_speed_m_s: tuple[NonNegativeFloat, NonNegativeFloat]
    speed_noise_m_s: float = Field(ge=0, le=1000)
    heading_noise_rad: float = Field(ge=0, le=10)


class Radio(Settings):
    power_dbm: float = Field(ge=-50, le=80)
    noise_dbm: float = Field(ge=-180, le=0)
    noise_figure_db: float = Field(ge=0, le=50)
    antenna_gain_dbi: float = Field(ge=-30, le=50)
    """At each end of every link."""
    bandwidth_hz: PositiveFloat
    path_loss: Literal["log-distance", "free-space"]
    loss_at_1km_db: float = Field(ge=0, le=250)
    loss_exponent: float = Field(ge=1, le=6)
    carrier_hz: float = Field(ge=1e6, le=1e12)
    """Used by `free-space`, in place of the two values above."""
    fading: Literal["rayleigh", "rician", "none"]
    rician_k_db: float = Field(ge=-50, le=50)
    fading_correlation: float = Field(ge=0, le=0.9999)
    """Of a link's complex gain from one slot to the next."""
    wanted_fading: bool
    """False gives Eq. 6 as printed, where only interference fades."""
    switch_cost: float = Field(ge=0, le=1)
    """The share of a slot's transmission that is lost on tuning to another channel."""


class Sensing(Settings):
    missed_detection: float = Field(ge=0, le=1)
    false_alarm: float = Field(ge=0, le=1)
    energy_error_db: float = Field(ge=0, le=30)
    """The standard deviation of a normal error on each reading."""
    half_duplex: bool
    """A radio cannot sense the channel that it transmits on."""
    scan_share: float = Field(gt=0, le=1)
    """The share of the band that is sensed in a slot; other channels keep their last reading."""

    @property
    def shared_view(self) -> bool:
        """Whether all radios see the same jammed channels."""
        return not (self.missed_detection or self.false_alarm or self.half_duplex or self.scan_share < 1)


class JammerSettings(Settings):
    behaviour: list[str] = Field(min_length=1)
    """A task takes one of these for all its jammers: a built-in name, or `package.module:Class`."""
    power_dbm: float = Field(ge=-50, le=100)
    """On each channel that it covers."""
    width: PositiveInt
    dwell_s: PositiveFloat
    speed_m_s: float = Field(ge=0, le=1000)
    grid: tuple[PositiveInt, PositiveInt, PositiveInt]
    ceiling_m: float = Field(ge=0, le=100_000)
    """The height of the grid's top layer; the lowest is on the ground."""
    cells: list[int] | None
    """One grid cell for each jammer. It replaces the drawn placement in validation and test tasks."""
    matrix: list[list[NonNegativeFloat]] | None
    """Markov: given transition probabilities. Null draws them for each task."""
    successors: list[PositiveFloat] | None = Field(min_length=1)
    """Markov: each channel has this many drawn successors, with these probabilities. Null: dense rows."""
    steps: list[int] = Field(min_length=1)
    """Sweep: the channels moved in a hop, for training and validation tasks."""
    test_steps: list[int] = Field(min_length=1)
    delay_slots: int = Field(ge=1, le=1000)
    """Follower: how old the channel is that it hops to."""
    reaction_s: NonNegativeFloat
    """Reactive: the time from the start of a transmission until it strikes."""
    change_slot: PositiveInt | None
    """At this slot the jammers draw a new behaviour, pattern and placement."""

    @field_validator("behaviour", mode="before")
    @classmethod
    def _known_behaviours(cls, value: object) -> object:
        names = [value] if isinstance(value, str) else value
        for name in names if isinstance(names, list) else ():
            if name not in BEHAVIOURS and ":" not in str(name):
                raise ValueError(f"unknown behaviour '{name}'{suggestion(str(name), BEHAVIOURS)}")
        return names

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        cells = math.prod(self.grid)
        if not 5 <= cells <= MAX_CELLS:
            raise ValueError(f"grid has {cells:,} cells; the limits are 5 and {MAX_CELLS:,}")
        if any(not 0 <= cell < cells for cell in self.cells or ()):
            raise ValueError(f"cells must be from 0 to {cells - 1}")
        for name, rows in (("matrix", self.matrix or []), ("successors", [self.successors or [1]])):
            if any(abs(sum(row) - 1) > 1e-3 for row in rows):
                raise ValueError(f"{name} holds probabilities that do not sum to 1")
        return self


class RuleSettings(Settings):
    """The baselines' own settings, which `benchmarks/tune_rules.py` tunes for a scenario."""

    stay_failures: int = Field(ge=1)
    quietest_failures: int = Field(ge=1)
    quietest_chance: float = Field(gt=0, le=1)
    quietest_flees: bool
    """Also hop when the own channel is sensed as jammed."""
    listen_free_db: float
    """A channel is free below this energy over the noise floor."""
    listen_chance: float = Field(gt=0, le=1)
    listen_hold: int = Field(ge=1)
    bandit_memory: float = Field(ge=0, lt=1)
    bandit_prior: float = Field(ge=0, le=1)
    """The success that it expects of an untried channel..."""
    bandit_prior_slots: float = Field(gt=0)
    """...counted as this many slots of evidence."""
    bandit_flees: bool


class Scenario(Settings):
    name: str
    pairs: int = Field(ge=1, le=50_000)
    channels: int = Field(ge=2, le=1024)
    jammers: int = Field(ge=0, le=256)
    sinr_threshold_db: float = Field(ge=-30, le=100)
    slots: int = Field(ge=1, le=1_000_000)
    """In an episode."""
    slot_s: PositiveFloat
    transmit_s: PositiveFloat
    """The end of each slot; the rest goes to sensing and deciding."""
    area_m: tuple[float, float]
    altitude_m: float = Field(ge=0, le=100_000)
    pair_range_m: float = Field(ge=1, le=100_000)
    neighbour_range_m: float = Field(ge=0, le=1_000_000)
    mobility: Mobility
    radio: Radio
    sensing: Sensing
    jammer: JammerSettings
    rules: RuleSettings

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        jammer, channels = self.jammer, self.channels
        faults = {
            "area_m must be from 1 m to 1,000 km a side": not all(1 <= side <= 1e6 for side in self.area_m),
            "transmit_s exceeds slot_s": self.transmit_s > self.slot_s,
            "jammer.dwell_s is below the limit of a tenth of slot_s": jammer.dwell_s < self.slot_s / 10,
            f"jammer.width exceeds the {channels} channels": jammer.width > channels,
            f"jammer.successors outnumber the {channels} channels": len(jammer.successors or ()) > channels,
            f"jammer.matrix must be {channels} by {channels}": jammer.matrix is not None
            and {len(jammer.matrix), *map(len, jammer.matrix)} != {channels},
            f"jammer.cells needs a cell for each of the {self.jammers} jammers": jammer.cells is not None
            and len(jammer.cells) != self.jammers,
            "jammer.change_slot is not below slots": (jammer.change_slot or 0) >= self.slots,
        }
        for message, found in faults.items():
            if found:
                raise ValueError(message)
        return self
