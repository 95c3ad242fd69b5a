"""How flight logs are read and replayed."""

from pydantic import Field

from rayjam.config.settings import Settings


class FlightSettings(Settings):
    files: list[str] = Field(default_factory=list)
