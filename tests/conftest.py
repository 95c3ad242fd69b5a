"""Servers that tests share, all real and all on loopback, and an environment that reaches nothing else."""

import os
from contextlib import ExitStack

import pytest

from tests.servers import Cluster, s3_server

for name in list(os.environ):
    if name.startswith(("MLFLOW_", "AWS_", "RAY_AUTH_")) or name in (
        "RAY_ADDRESS",
        "RAY_API_SERVER_ADDRESS",
        "RAYJAM_STORAGE",
    ):
        del os.environ[name]
os.environ.update(
    AWS_ACCESS_KEY_ID="testing",
    AWS_SECRET_ACCESS_KEY="testing-secret",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_EC2_METADATA_DISABLED="true",
    MLFLOW_DISABLE_TELEMETRY="true",
    RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
    RAY_USAGE_STATS_ENABLED="0",
)


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Two nodes of one CPU and an MLflow server, started as cluster/node.sh starts them."""
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture(scope="session")
def _connection():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def joined(cluster, _connection, monkeypatch):
    """This process, connected to the shared cluster. It stays connected, so `rayjam.train` starts no Ray."""
    import ray

    from rayjam.service.cluster import connect

    monkeypatch.setenv("RAY_AUTH_TOKEN", cluster.token)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", cluster.mlflow)
    if not ray.is_initialized():
        ray._raylet.AuthenticationTokenLoader.instance().reset_cache()
        _connection.enter_context(connect(cluster.address))
    return cluster


@pytest.fixture(scope="session")
def bucket(tmp_path_factory):
    """A function from a folder's name to its URI on an S3-compatible server."""
    with s3_server(tmp_path_factory.mktemp("s3") / "log") as uri_of:
        yield uri_of
