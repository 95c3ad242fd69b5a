"""How a spectrum capture is read and replayed."""

from rayjam.config.settings import Settings


class SpectrumSettings(Settings):
    file: str | None = None
