"""Starting an embedded Ray cluster, or joining one."""

import logging
import os
import re
import secrets
import site
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import grpc
import ray
from ray.exceptions import AuthenticationError, RayError

from rayjam import ray_private
from rayjam.errors import InputError, RunError
from rayjam.service.environment import variables
from rayjam.service.network import CONNECT_SECONDS, TOKEN_ADVICE
from rayjam.service.resources import local_cpus

# What RLlib and Tune print about their own workings, which no user can act on.
NOTICES = re.compile(
    r"has constructor arguments in the object store|Trainable\.setup took|Restored on .* from"
)


def is_embedded(address: str | None) -> bool:
    """Whether `connect` would start a cluster of its own, on this machine."""
    return (address or os.environ.get("RAY_ADDRESS") or "local") == "local" and not ray.is_initialized()


@contextmanager
def connect(address: str | None = None) -> Iterator[None]:
    """Use the caller's own connection, else the cluster at `address` or RAY_ADDRESS, else an embedded one."""
    if ray.is_initialized():
        yield
        return
    cluster = _embedded() if is_embedded(address) else _joined(address or os.environ["RAY_ADDRESS"])
    with variables(RAY_COLOR_PREFIX="0"), cluster:  # no colour codes in logs
        yield


@contextmanager
def _embedded() -> Iterator[None]:
    """A cluster that listens on loopback, behind a token that dies with it, and calls nobody."""
    home = str(Path.home())
    with (
        tempfile.TemporaryDirectory(prefix="rayjam-home-") as private_home,
        variables(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32)),
        ray_private.on_loopback(True),
    ):
        # Ray asks the cloud providers' metadata addresses unless HOME holds this file.
        Path(private_home, "ray_bootstrap_config.yaml").write_text("{}\n")
        daemons = variables(
            HOME=private_home,
            PYTHONUSERBASE=site.getuserbase(),
            RAY_USAGE_STATS_ENABLED="0",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # despite its name: the node's address is 127.0.0.1
            RAY_enable_worker_prestart="0",  # a prestarted worker lacks the real HOME and is never used
            RAY_gcs_rpc_server_reconnect_timeout_s="10",  # how long Ray's agents outlive a `kill -9`
        )
        try:
            ray_private.forget_token()
            with daemons, _start_explained():
                workers = {"env_vars": {"HOME": home}}
                _init("local", include_dashboard=False, num_cpus=local_cpus(), runtime_env=workers)
            yield
        finally:
            ray.shutdown(wait_for_processes=True)
            ray_private.forget_token()


@contextmanager
def _start_explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Ray raises no narrower type
        raise RunError(
            f"Ray did not start ({str(error)[:200].strip()}). It gives its processes 15 s, which an "
            "overloaded machine can miss: try again. Its logs are in /tmp/ray/session_latest/logs"
        ) from None


@contextmanager
def _joined(address: str) -> Iterator[None]:
    if "://" in address:
        raise InputError(
            f"{address} (from --address or RAY_ADDRESS): give the head's host:port on one of the cluster's "
            "machines, or use `rayjam submit --address http://HOST:8265` from any other"
        )
    with _explained(address):
        head = ray_private.head_address(address)
        _knock(head)
        nodes = ray_private.node_addresses(head, CONNECT_SECONDS)
    with ray_private.on_loopback(all(node in ("127.0.0.1", "::1") for node in nodes)):
        with _explained(address):
            _init(head)
        try:
            yield
        finally:
            ray.shutdown()


def _knock(head: str) -> None:
    """Ray's own client takes over half a minute to give up on a port that is closed or is not Ray's."""
    target = urlsplit(f"//{head}")
    socket.create_connection((target.hostname, target.port or 0), CONNECT_SECONDS).close()
    with ray_private.channel_to(head) as channel:
        try:
            grpc.channel_ready_future(channel).result(CONNECT_SECONDS)
        except grpc.FutureTimeoutError:
            raise ConnectionError("something else listens on that port") from None


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except AuthenticationError:
        raise InputError(f"the Ray cluster at {address} needs a token that matches. {TOKEN_ADVICE}") from None
    except (OSError, ValueError, RayError) as error:
        raise InputError(
            f"cannot join a Ray cluster at {address} ({str(error)[:150].strip()}). Check the head's "
            "host:port (usually 6379), and that this machine is one of its nodes; if not, use `rayjam submit`"
        ) from None


def _init(address: str, **options: Any) -> None:
    ray_private.hide_worker_lines(NOTICES)
    ray.init(address, logging_level=logging.ERROR, **options)
