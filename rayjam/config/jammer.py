"""Settings of one group of jammers."""

import math
from typing import Annotated, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, field_validator, model_validator

from rayjam.config.settings import Settings, suggestion

BEHAVIOURS = ("markov", "sweep", "comb", "barrage", "reactive", "follower", "bandit")
MAX_CELLS = 1_000_000
MAX_LEAKING_CHANNELS = 8

Step = Annotated[int, Field(ge=-1_000_000, le=1_000_000)]


class JammerSettings(Settings):
    count: int | None = Field(ge=0, le=256)
    """In a list of groups: the jammers in this one. A single group has the scenario's `jammers`."""
    behaviour: list[str] = Field(min_length=1)
    """A task takes one of these for the whole group: a built-in name, or `package.module:Class`."""
    power_dbm: float = Field(ge=-50, le=100)
    """On each channel that it covers."""
    width: PositiveInt
    leakage_db: list[NonNegativeFloat] | None = Field(max_length=MAX_LEAKING_CHANNELS)
    """Null: as `radio.leakage_db`."""
    dwell_s: PositiveFloat
    """The time between hops. Reactive: the longest that a strike lasts."""
    pulse_s: tuple[PositiveFloat, PositiveFloat] | None
    """On for the first time and off for the second, over and over, from a random phase."""
    silent_s: list[tuple[NonNegativeFloat, PositiveFloat]] = Field(max_length=1000)
    """Periods (from, to) of the episode in which the group sends nothing."""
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
    steps: list[Step] = Field(min_length=1)
    """Sweep: the channels moved in a hop, for training and validation tasks."""
    test_steps: list[Step] = Field(min_length=1)
    delay_slots: int = Field(ge=1, le=1000)
    """Follower: how old the channel is that it hops to."""
    reaction_s: NonNegativeFloat
    """Reactive: the time from the start of a transmission until it strikes."""
    detection_db: float = Field(ge=-100, le=200)
    """Reactive: the power on a channel, over the noise floor, from which it detects the pairs there."""
    change_slot: PositiveInt | None
    """At this slot the group draws a new behaviour, pattern and placement."""
    pinned: list[str]
    """The group's keys that the user has set, and that are therefore never derived."""

    @field_validator("behaviour", mode="before")
    @classmethod
    def _known_behaviours(cls, value: object) -> object:
        for name in value if isinstance(value, list) else ():
            if name not in BEHAVIOURS and ":" not in str(name):
                raise ValueError(f"unknown behaviour '{name}'{suggestion(str(name), BEHAVIOURS)}")
        return value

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
        if any(start >= end for start, end in self.silent_s):
            raise ValueError("each period of silent_s must end after it starts")
        return self

    def faults(self, count: int, channels: int, slots: int, slot_s: float) -> dict[str, bool]:
        """Each way in which the group might not fit its scenario, and whether it does not."""
        return {
            "dwell_s is below the limit of a tenth of slot_s": self.dwell_s < slot_s / 10,
            "pulse_s repeats faster than the limit of ten times a slot": sum(self.pulse_s or [slot_s])
            < slot_s / 10,
            f"silent_s has a period that starts after the episode's {slots * slot_s:g} s": any(
                start >= slots * slot_s for start, _ in self.silent_s
            ),
            f"width exceeds the {channels} channels": self.width > channels,
            f"successors outnumber the {channels} channels": len(self.successors or ()) > channels,
            f"matrix must be {channels} by {channels}": self.matrix is not None
            and {len(self.matrix), *map(len, self.matrix)} != {channels},
            f"cells needs a cell for each of the {count} jammers": self.cells is not None
            and len(self.cells) != count,
            "change_slot is not below slots": (self.change_slot or 0) >= slots,
        }
