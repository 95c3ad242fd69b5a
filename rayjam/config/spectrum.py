"""How a spectrum capture is read and replayed."""

from typing import Literal, Self

from pydantic import Field, model_validator

from rayjam.config.settings import Settings


class SpectrumSettings(Settings):
    file: str | None = None
    """The output of rtl_power, hackrf_sweep or soapy_power, or a time-by-channel table; gzipped or not."""
    values: Literal["db", "linear", "good", "busy"] | None = None
    """Power in dB or linear power, or what 1 means in a 0/1 table. Null: dB, unless that is in doubt."""
    floor_db: float | None = Field(default=None, ge=-300, le=300)
    """The capture's noise floor in its own dB, which maps to the receiver's. Null: estimated."""
    offset_db: float | None = Field(default=None, ge=-300, le=300)
    """Added to a value to give the dBm in its bin. Null: levels are relative to the capture's floor."""
    busy_db: float | None = Field(default=None, ge=0, le=200)
    """0/1 tables: the interference on a busy channel, over the receiver's noise floor. Null: 100 dB."""
    slots_per_sweep: float | None = Field(default=None, ge=1e-6, le=1e9)
    """How long one sweep or table row lasts. Null: real time, or 1 for a table with no time."""
    skip_columns: int | None = Field(default=None, ge=0)
    """Tables: how many leading columns are not channels. Null: those that hold an index or a time."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.floor_db is not None and self.offset_db is not None:
            raise ValueError("give floor_db or offset_db, not both: each fixes the capture's level")
        return self
