"""Ray's Jobs API: submitting a command, following it, listing and stopping jobs."""

from __future__ import annotations

import asyncio
import logging
import os
import secrets
import shlex
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import aiohttp
from ray.exceptions import AuthenticationError
from ray.job_submission import JobDetails, JobStatus, JobSubmissionClient

import rayjam
from rayjam.errors import InputError, RunError
from rayjam.ray_private import WithTimeouts
from rayjam.service.environment import JOB, SUBMITTERS_TRACKING_URI, TRACKING_URI, variables
from rayjam.service.network import CONNECT_SECONDS, TOKEN_ADVICE, redact

STOP_SECONDS = 60
"""How long a stopped job has to write its checkpoint; Ray's default is 3 s."""


class _Client(WithTimeouts, JobSubmissionClient):
    def timeouts(self, endpoint: str) -> tuple[float, float]:
        """To connect and to read. Uploading and submitting can be slow; a version check cannot."""
        return CONNECT_SECONDS, CONNECT_SECONDS if endpoint == "/api/version" else 300


class Jobs:
    """The jobs of the cluster whose dashboard is at `address`."""

    def __init__(self, address: str) -> None:
        if not address.startswith(("http://", "https://")):
            raise InputError(f"--address {redact(address)}: give the dashboard's URL, like http://HOST:8265")
        self.address = address
        # Left alone, Ray lets RAY_ADDRESS win over the address it is given.
        with self._explained(InputError), variables(RAY_API_SERVER_ADDRESS=address):
            self._client = _Client(address)

    def submit(self, command: Sequence[str], files: Path, title: str) -> str:
        """Run `rayjam COMMAND` among `files`, with this copy of the package. Returns the job's id."""
        job_variables = {JOB: "1", "RAY_JOB_STOP_WAIT_TIME_S": str(STOP_SECONDS), "COLUMNS": "120"}
        server = os.environ.get(TRACKING_URI, "")
        if server.startswith(("http://", "https://")) and server == redact(server):
            job_variables[SUBMITTERS_TRACKING_URI] = server  # anyone who lists jobs sees these variables
        runtime_env = {
            "py_modules": [str(Path(rayjam.__file__).parent)],
            "excludes": ["__pycache__"],
            "env_vars": job_variables,
        } | ({"working_dir": str(files)} if any(files.iterdir()) else {})
        with self._explained(RunError):
            return self._client.submit_job(
                entrypoint=f"python -m rayjam {shlex.join(command)}",
                submission_id=f"rayjam-{secrets.token_hex(4)}",
                runtime_env=runtime_env,
                metadata={"title": redact(title)},
            )

    def all(self) -> list[JobDetails]:
        """The submitted jobs, oldest first."""
        with self._explained(RunError):
            jobs = [job for job in self._client.list_jobs() if job.submission_id]
        return sorted(jobs, key=lambda job: job.start_time or 0)

    def find(self, job_id: str) -> JobDetails:
        for job in self.all():
            if job.submission_id == job_id:
                return job
        raise InputError(f"no job '{job_id}' at {redact(self.address)}: `rayjam jobs` lists them")

    def follow(self, job_id: str, write: Callable[[str], Any]) -> None:
        """Pass on the job's log until it ends; raise its failure as the error that it ended with."""

        async def tail() -> None:
            async for text in self._client.tail_job_logs(job_id):
                write(redact(text))

        self.find(job_id)
        logging.getLogger(JobSubmissionClient.__module__).setLevel(
            logging.WARNING
        )  # it announces a closed socket
        with self._explained(RunError):
            asyncio.run(tail())
        job = self.find(job_id)
        if not job.status.is_terminal():
            raise RunError(f"lost the log of job {job_id}, which goes on: `rayjam jobs follow {job_id}`")
        if job.status != JobStatus.SUCCEEDED:
            # A command that exited has said why in its log; otherwise only Ray knows.
            silent = job.status == JobStatus.FAILED and job.driver_exit_code not in (1, 2)
            cause = f": {redact(job.message or '')}" if silent else ""
            error = InputError if job.driver_exit_code == 2 else RunError
            raise error(f"job {job_id} {job.status.value.lower()}{cause}")

    def stop(self, job_id: str) -> bool:
        """Ask the job to write a checkpoint and end. False if it had ended already."""
        self.find(job_id)
        with self._explained(RunError):
            return self._client.stop_job(job_id)

    @contextmanager
    def _explained(self, error_type: type[Exception]) -> Iterator[None]:
        address = redact(self.address)
        try:
            yield
        except AuthenticationError:
            raise InputError(
                f"the Ray cluster at {address} needs a token that matches. {TOKEN_ADVICE}"
            ) from None
        except (OSError, RuntimeError, ValueError, KeyError, aiohttp.ClientError) as error:
            raise error_type(
                f"no answer from a Ray cluster at {address} ({redact(str(error))[:200].rstrip('.')}). Check "
                "that its head is up, that this is its dashboard's port (8265 by default), and any SSH tunnel"
            ) from None
