"""cluster/: the scripts run for real; the container files are checked against their schemas."""

import json
import os
import shutil
import signal
import subprocess
import sys

import kubernetes_validate
import pytest
import ray
import yaml

from rayjam.config import dump_config
from tests.servers import ROOT, answers, environment, family, kill, listening, start, wait_for
from tests.service.problems import trap_config, undisturbed, weights_of

CLUSTER = ROOT / "cluster"


def test_a_head_listens_on_loopback_and_needs_its_token(cluster):
    assert {host for host, _ in listening(family(cluster.head))} <= {"127.0.0.1", "::1"}
    jobs = f"{cluster.dashboard}/api/jobs/"
    assert answers(jobs, cluster.token) and not answers(jobs)


def test_joining_without_the_token_is_refused(tmp_path):
    variables = environment(HOME=tmp_path, RAY_AUTH_TOKEN=None)
    done = subprocess.run([CLUSTER / "node.sh", "join", "127.0.0.1"], capture_output=True, env=variables)
    assert done.returncode == 2 and b"copy the head's token" in done.stderr


def test_a_slurm_job_checkpoints_on_sigterm_requeues_and_resumes(tmp_path):
    """Slurm's two commands are stand-ins that note their arguments; the rest is real."""
    for name, body in {"squeue": "echo RUNNING", "scontrol": f'echo "$@" > "{tmp_path}/asked"'}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    config = trap_config(
        tmp_path, trap="wait-then-crawl", checkpoint_seconds=3600, **{"tracking.enabled": False}
    )
    (tmp_path / "mine.yaml").write_text(dump_config(config))
    command = [CLUSTER / "slurm.sh", tmp_path / "run", "train", tmp_path / "mine.yaml"]
    variables = {"SLURM_JOB_ID": 77, "PATH": f"{tmp_path}{os.pathsep}{environment()['PATH']}"}

    job = start(command, tmp_path / "log", **variables)
    try:
        wait_for(lambda: (tmp_path / "sprung").exists() or job.poll() is not None, "training")
        job.send_signal(signal.SIGTERM)
        (tmp_path / "go").touch()
        wait_for(lambda: job.poll() is not None, "the job to end")
    finally:
        kill(family(job))
    assert job.returncode == 143, (tmp_path / "log").read_text()
    assert (tmp_path / "asked").read_text() == "requeue 77\n"
    assert (tmp_path / "run/checkpoints/latest.safetensors").exists()

    assert subprocess.run(command, env=environment(**variables), capture_output=True).returncode == 0
    assert weights_of(tmp_path / "run") == undisturbed(config)


def test_a_slurm_job_refuses_a_shared_sqlite_store(tmp_path):
    variables = environment(MLFLOW_TRACKING_URI=f"sqlite:///{tmp_path}/shared.db")
    done = subprocess.run([CLUSTER / "slurm.sh", tmp_path, "train"], capture_output=True, env=variables)
    assert done.returncode == 2 and b"not SQLite" in done.stderr


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_the_scripts_pass_shellcheck():
    subprocess.run(["shellcheck", *CLUSTER.glob("*.sh")], check=True)


def test_the_compose_file_fits_its_schema_and_publishes_on_loopback_only(tmp_path):
    compose = yaml.safe_load((CLUSTER / "compose.yaml").read_text())
    (tmp_path / "compose.json").write_text(json.dumps(compose))
    schema = ["--builtin-schema", "vendor.compose-spec", tmp_path / "compose.json"]
    subprocess.run([sys.executable, "-m", "check_jsonschema", *schema], check=True)
    services = compose["services"].values()
    assert {port.partition(":")[0] for service in services for port in service.get("ports", [])} == {
        "127.0.0.1"
    }
    assert all(":?" in service["environment"]["RAY_AUTH_TOKEN"] for service in services)


def test_the_image_copies_files_that_exist():
    copies = [
        line.split()[1:-1]
        for line in (CLUSTER / "Dockerfile").read_text().splitlines()
        if line.startswith("COPY")
    ]
    assert copies and all((ROOT / source).exists() for sources in copies for source in sources)


def test_the_kubernetes_objects_fit_their_schemas_and_every_ray_pod_needs_the_token():
    spec = yaml.safe_load((CLUSTER / "kuberay/cluster.yaml").read_text())["spec"]
    templates = [group["template"] for group in (spec["headGroupSpec"], *spec["workerGroupSpecs"])]
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, **template} for template in templates
    ]
    for item in (*pods, *yaml.safe_load_all((CLUSTER / "kuberay/storage.yaml").read_text())):
        kubernetes_validate.validate(item, "1.33", strict=True)
    assert spec["rayVersion"].rpartition(".")[0] == ray.__version__.rpartition(".")[0]
    for template in templates:
        variables = {variable["name"]: variable for variable in template["spec"]["containers"][0]["env"]}
        assert variables["RAY_AUTH_MODE"]["value"] == "token" and "valueFrom" in variables["RAY_AUTH_TOKEN"]
