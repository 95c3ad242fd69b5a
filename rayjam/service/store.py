"""Finding and opening the MLflow store. MLflow itself is imported only when a client is needed."""

from __future__ import annotations

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from filelock import FileLock

from rayjam.errors import InputError
from rayjam.service.environment import SUBMITTERS_TRACKING_URI, TRACKING_URI, variables
from rayjam.service.network import CONNECT_SECONDS, redact

if TYPE_CHECKING:
    from mlflow import MlflowClient

SQLITE = "sqlite:///"
DATABASE = "mlflow.db"
CLIENT_VARIABLES = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",  # MLflow's own retries block a call for four minutes
    "MLFLOW_HTTP_REQUEST_TIMEOUT": str(2 * CONNECT_SECONDS),
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
}


def named_uri(setting: str | None = None) -> str | None:
    """The store that the user chose, by a setting or else by the environment."""
    uri = setting or os.environ.get(TRACKING_URI) or os.environ.get(SUBMITTERS_TRACKING_URI)
    if not uri:
        return None
    if uri.startswith("file:") or not ("://" in uri or uri.startswith(("databricks", "arn:"))):
        raise InputError(f"tracking URI '{uri}': use a server (http://HOST:PORT) or sqlite:///FILE")
    database, options = sqlite_file(uri), "".join(uri.partition("?")[1:])
    return sqlite_uri(database) + options if database else uri


def default_uri() -> str:
    """MLflow's own default, so that its other tools find the runs too."""
    return sqlite_uri(Path(DATABASE))


def sqlite_uri(database: Path) -> str:
    return SQLITE + quote(str(database.absolute()))


def sqlite_file(uri: str) -> Path | None:
    return Path(unquote(uri.removeprefix(SQLITE).partition("?")[0])) if uri.startswith(SQLITE) else None


def open_client(uri: str) -> MlflowClient:
    """A client, with the store created if it is a missing SQLite file. Set CLIENT_VARIABLES first."""
    from mlflow import MlflowClient

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    if (database := sqlite_file(uri)) and not database.exists():
        _create(database)
    return MlflowClient(uri)


def _create(database: Path) -> None:
    """Build the tables aside: neither a second process nor a kill then meets half of them."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    database.parent.mkdir(parents=True, exist_ok=True)
    with (
        FileLock(f"{database}.lock"),
        tempfile.TemporaryDirectory(prefix=f"{database.name}.", dir=database.parent) as aside,
    ):
        if not database.exists():
            draft = Path(aside, database.name)
            SqlAlchemyStore(sqlite_uri(draft), artifact_root(database)).engine.dispose()
            draft.replace(database)


def artifact_root(database: Path) -> str:
    return (database.parent / "mlruns").as_uri()


@contextmanager
def downloaded_policy(run_uri: str) -> Iterator[Path]:
    """The policy of `runs:/RUN_ID`, in a scratch folder."""
    run_id = run_uri.removeprefix("runs:").strip("/").partition("/")[0]
    uri = named_uri() or default_uri()
    if (database := sqlite_file(uri)) and not database.exists():
        raise InputError(f"{run_uri}: there is no MLflow store at {database}; set {TRACKING_URI}")
    with variables(**CLIENT_VARIABLES), tempfile.TemporaryDirectory(prefix="rayjam-") as scratch:
        from mlflow.exceptions import MlflowException

        try:
            client = open_client(uri)
            if not client.list_artifacts(run_id, "policy"):
                raise InputError(f"{run_uri} holds no policy: it is a sweep, or a run that has not finished")
            folder = client.download_artifacts(run_id, "policy", scratch)
        except (MlflowException, OSError) as error:
            raise InputError(redact(f"cannot fetch {run_uri} from {uri}: {error}")) from None
        yield Path(folder)
