"""Settings for running on Ray and tracking in MLflow. They never change a run's weights."""

from pydantic import Field

from rayjam.config.settings import Settings


class ServiceSettings(Settings):
    """Top-level keys of every run."""

    workers: int = Field(2, ge=0, le=1024)
    """Task runners; 0 runs the same runner inside the driver."""
