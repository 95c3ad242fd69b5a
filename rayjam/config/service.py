"""Settings for running on Ray and tracking in MLflow. They never change a run's weights."""

import re

from pydantic import Field, field_validator

from rayjam.config.settings import Settings


class TrackingSettings(Settings):
    """Where runs are reported."""

    enabled: bool = True
    uri: str | None = None
    """An MLflow server or database. Null means MLFLOW_TRACKING_URI, else `mlflow.db` in this directory."""
    experiment: str = Field("rayjam", min_length=1, max_length=250)
    patience_seconds: float = Field(30, ge=0)
    """How long a run that has ended waits for an MLflow that does not answer."""

    @field_validator("uri")
    @classmethod
    def _holds_no_password(cls, uri: str | None) -> str | None:
        if uri and re.search(r"://[^/]+@", uri):
            raise ValueError(
                "settings are saved and logged, so put a URI with a login in MLFLOW_TRACKING_URI"
            )
        return uri


class ServiceSettings(Settings):
    """Top-level keys of every run."""

    workers: int = Field(0, ge=0, le=1024)
    """Task runners, one CPU each; 0 runs the same runner inside the driver."""
    gpus: float = Field(1, gt=0, le=1024)
    """With device=cuda: the GPUs that the driver and the runners share. Below 1, trials share a GPU too."""
    wait_for_nodes: float = Field(0, ge=0)
    """Seconds to wait for a cluster that is too small to grow."""
    checkpoint_seconds: float = Field(30, ge=0)
    """Time between checkpoints. One is also written on Ctrl-C, on SIGTERM and at the end."""
    max_restarts: int = Field(5, ge=0, le=1000)
    """How often a driver actor that dies is restarted from its checkpoint."""
    validations: int = Field(0, ge=0, le=1000)
    """How often, evenly spaced within training, the policy is scored on the validation tasks."""
    tracking: TrackingSettings = TrackingSettings()
