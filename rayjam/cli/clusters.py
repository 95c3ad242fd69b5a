"""Commands that talk to servers: Ray's Jobs API and MLflow's pages."""

from __future__ import annotations

import shlex
import sys
import tempfile
import time
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rayjam.cli.display import print_json, print_table
from rayjam.cli.options import Json, split_config
from rayjam.errors import InputError
from rayjam.service.progress import Interrupted

if TYPE_CHECKING:
    from rayjam.service.jobs import Jobs

Dashboard = Annotated[
    str,
    typer.Option(metavar="URL", envvar="RAY_API_SERVER_ADDRESS", help="The Ray cluster's dashboard."),
]
LOCAL_DASHBOARD = "http://127.0.0.1:8265"
NOT_JOBS = ("submit", "jobs", "dashboard", "locate", "export", "replot")
"""They need this machine, or write files that would vanish with the job."""


class Action(StrEnum):
    list = "list"
    follow = "follow"
    stop = "stop"


def submit(
    context: typer.Context,
    command: Annotated[
        list[str], typer.Argument(metavar="-- COMMAND...", help="Such as: -- train mmfq workers=8")
    ],
    address: Dashboard = LOCAL_DASHBOARD,
    wait: Annotated[bool, typer.Option(help="Show the job's log, and exit with its outcome.")] = True,
) -> None:
    """Run a rayjam command on a Ray cluster, with the files that it names."""
    with tempfile.TemporaryDirectory(prefix="rayjam-job-") as files:
        staged = _stage(context, command, Path(files))
        from rayjam.service.jobs import Jobs

        cluster = Jobs(address)
        job_id = cluster.submit(staged, Path(files), shlex.join(command))
    if wait:
        print(f"Submitted job {job_id}", file=sys.stderr)
        _follow(cluster, job_id)
    else:
        print(job_id)


def _stage(context: typer.Context, words: list[str], folder: Path) -> list[str]:
    """Check the command here, gather the files that it names, and return it as the job will run it."""
    from rayjam.config import load_config, suggestion
    from rayjam.config.sweep import load_sweep
    from rayjam.service.shipping import Parcel

    name, *arguments = words[1:] if words[0] == "rayjam" and words[1:] else words
    commands = context.find_root().command.commands  # type: ignore[attr-defined]
    if name not in (known := [one for one in commands if one not in NOT_JOBS]):
        raise InputError(
            f"cannot submit '{name}'{suggestion(name, known)}; a job is one of {', '.join(known)}"
        )
    given, parcel = commands[name].make_context(name, list(arguments), context.parent).params, Parcel(folder)
    if given.get("address"):
        raise InputError("a job runs on the cluster that it is submitted to: put --address before the --")
    if name == "train":
        file = parcel.config(load_config(*split_config(list(given["words"] or []))))
    elif name == "sweep":
        file = parcel.sweep(load_sweep(given["file"], given["settings"] or []))
    else:
        kept = (given.get("out"), given.get("folder"))  # these name the cluster's storage
        return [name, *(word if word in kept else parcel.word(word) for word in arguments)]
    return [name, file, *([f"--out={given['out']}"] if given["out"] else []), *["--json"] * given["as_json"]]


def jobs(
    action: Annotated[Action, typer.Argument(metavar="[list|follow|stop]")] = Action.list,
    job_id: Annotated[str | None, typer.Argument(metavar="[JOB]", help="The job to follow or stop.")] = None,
    address: Dashboard = LOCAL_DASHBOARD,
    as_json: Json = False,
) -> None:
    """List a cluster's jobs, follow one's log, or stop one at a checkpoint."""
    if (action == Action.list) != (job_id is None):
        raise InputError("use `rayjam jobs`, `rayjam jobs follow JOB` or `rayjam jobs stop JOB`")
    from rayjam.service.jobs import Jobs

    cluster = Jobs(address)
    if job_id is None:
        _list(cluster, as_json)
    elif action == Action.follow:
        _follow(cluster, job_id)
    else:
        print(f"Stopping job {job_id}" if cluster.stop(job_id) else f"Job {job_id} has ended already")


def _list(cluster: Jobs, as_json: bool) -> None:
    from rayjam.service.network import redact

    columns = ["job", "status", "started", "command"]
    rows = [
        [
            job.submission_id,
            job.status.value.lower(),
            time.strftime("%Y-%m-%d %H:%M:%S", time.localtime((job.start_time or 0) / 1000)),
            redact((job.metadata or {}).get("title", job.entrypoint)),
        ]
        for job in cluster.all()
    ]
    if as_json:
        print_json([dict(zip(columns, row, strict=True)) for row in rows])
    else:
        print_table(columns, rows)


def _follow(cluster: Jobs, job_id: str) -> None:
    try:
        cluster.follow(job_id, lambda text: print(text, end="", flush=True))
    except KeyboardInterrupt:
        raise Interrupted(f"job {job_id} goes on; `rayjam jobs stop {job_id}` ends it", 2) from None


def dashboard(
    store: Annotated[
        str | None, typer.Option(metavar="URI", help="[default: MLFLOW_TRACKING_URI, else ./mlflow.db]")
    ] = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
) -> None:
    """Show the runs in MLflow's web pages, to this machine only."""
    from rayjam.service.dashboard import first_page, serve, store_to_serve

    uri = store_to_serve(store, port)
    print(f"In a few seconds, open {first_page(uri, port)} (Ctrl-C ends the server)", flush=True)
    serve(uri, port)
