"""Environment variables: Ray and MLflow take most of their settings from them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

STORAGE = "RAYJAM_STORAGE"
"""The folder or S3 URI that holds run folders."""
JOB = "RAYJAM_JOB"
"""Set inside a submitted job, whose working directory is deleted when it ends."""
TRACKING_URI = "MLFLOW_TRACKING_URI"
SUBMITTERS_TRACKING_URI = "RAYJAM_SUBMITTERS_TRACKING_URI"
"""The submitter's MLflow server: a job uses it when the cluster names none."""


@contextmanager
def variables(**values: str) -> Iterator[None]:
    """Set environment variables for the length of a block."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
