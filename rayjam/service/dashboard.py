"""MLflow's web pages, on loopback."""

import os
import socket
import sqlite3
import sys
from contextlib import closing, suppress
from typing import NoReturn

from rayjam.errors import InputError
from rayjam.service.network import redact
from rayjam.service.store import default_uri, named_uri, sqlite_file

HOST = "127.0.0.1"
SERVER_VARIABLES = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # with one worker, a sixth of the default's memory
    "MLFLOW_ENABLE_AI_GATEWAY": "false",
    "PYTHONWARNINGS": "ignore",
    "MLFLOW_MODEL_CATALOG_URI": "",  # or the server fetches a list of language models
}


def store_to_serve(store: str | None, port: int) -> str:
    """The store's URI, once it is known that it can be served on this port."""
    uri = named_uri(store) or default_uri()
    if uri.startswith(("http://", "https://")):
        raise InputError(f"runs go to the MLflow server at {redact(uri)}: open that address in a browser")
    if (database := sqlite_file(uri)) and not database.exists():
        raise InputError(f"there is no MLflow store at {database}: train here first, or give --store")
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(
            f"cannot serve on port {port} ({os.strerror(error.errno or 0)}): give --port"
        ) from None
    return uri


def first_page(uri: str, port: int) -> str:
    """The latest run's experiment. Left to itself, MLflow opens on its empty pages for language models."""
    page = "experiments"
    if database := sqlite_file(uri):
        with suppress(sqlite3.Error), closing(sqlite3.connect(database)) as store:
            for (latest,) in store.execute("SELECT experiment_id FROM runs ORDER BY start_time DESC LIMIT 1"):
                page = f"experiments/{latest}/runs"
    return f"http://{HOST}:{port}/#/{page}?workflowType=machine_learning"


def serve(uri: str, port: int) -> NoReturn:
    """Become the server, so that signals reach it."""
    command = [
        sys.executable,
        "-m",
        "mlflow",
        "server",
        "--host",
        HOST,
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    command += ["--no-serve-artifacts", "--uvicorn-opts", "--log-level warning"]
    os.execve(sys.executable, command, os.environ | SERVER_VARIABLES | {"MLFLOW_BACKEND_STORE_URI": uri})
