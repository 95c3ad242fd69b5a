"""The baselines' own settings."""

from pydantic import Field

from rayjam.config.settings import Settings


class RuleSettings(Settings):
    """A setting that is null is tuned for the scenario, on its validation tasks."""

    stay_failures: int | None = Field(ge=1)
    quietest_failures: int | None = Field(ge=1)
    quietest_chance: float | None = Field(gt=0, le=1)
    quietest_flees: bool | None
    """Also hop when the own channel is sensed as jammed."""
    listen_free_db: float | None
    """A channel is free below this energy over the noise floor."""
    listen_chance: float | None = Field(gt=0, le=1)
    listen_hold: int | None = Field(ge=1)
    bandit_memory: float | None = Field(ge=0, lt=1)
    bandit_prior: float | None = Field(ge=0, le=1)
    """The success that it expects of an untried channel..."""
    bandit_prior_slots: float | None = Field(gt=0)
    """...counted as this many slots of evidence."""
    bandit_flees: bool | None
    forecast_risk: float | None = Field(ge=0)
    """The weight of a channel's forecast jamming, against its quietness."""
    forecast_stay: float | None = Field(ge=0)
    """The bonus of the own channel."""
    forecast_chance: float | None = Field(gt=0, le=1)
    """Of taking a better channel in a slot, when the own one is not at risk."""
    forecast_in_step: bool | None
    power_margin_db: float | None
    """A rule sends at the lowest power level that leaves its mean SNR this far over the threshold."""
