"""Commands submitted to the shared two-node cluster, as a user on another machine would."""

import json
from functools import partial
from pathlib import Path

import pytest

import rayjam
from rayjam.config import dump_config, dump_yaml
from tests import servers
from tests.servers import free_port, wait_for
from tests.service.problems import trap_config, undisturbed, weights_of
from tests.service.stores import children, tracked

OWN_PROBLEM = """
from tests.service.problems import Trap

class Mine(Trap):
    pass
"""


@pytest.fixture
def client(cluster, tmp_path):
    """`rayjam`, run in a folder that no node knows."""
    variables = {"RAY_AUTH_TOKEN": cluster.token, "RAY_API_SERVER_ADDRESS": cluster.dashboard}
    return partial(servers.rayjam, cwd=tmp_path, MLFLOW_TRACKING_URI=None, **variables)


def test_a_training_job_uses_both_nodes_and_is_evaluated_by_its_mlflow_run(joined, client, bucket, tmp_path):
    (tmp_path / "only_here.py").write_text(OWN_PROBLEM)
    (tmp_path / "base.yaml").write_text(dump_config(trap_config(checkpoint_seconds=30)))
    (tmp_path / "mon essai.yaml").write_text("extends: base.yaml\nproblem: only_here:Mine\n")
    name, out = f"a; touch {tmp_path}/ran $(id) 'b'", bucket("job")
    job = client("submit", "--", "train", "mon essai.yaml", "workers=2", f"name={name}", "--out", out)
    assert job.returncode == 0, job.stdout + job.stderr
    assert "Scores on 3 test tasks" in job.stdout and not (tmp_path / "ran").exists()

    mlflow, run = tracked(out)
    assert (run.info.status, run.info.run_name) == ("FINISHED", name)
    summary = json.loads(
        Path(mlflow.download_artifacts(run.info.run_id, "summary.json", tmp_path)).read_text()
    )
    assert len(summary["nodes"]) == 2
    scores = client("evaluate", f"runs:/{run.info.run_id}", "--json", MLFLOW_TRACKING_URI=joined.mlflow)
    assert json.loads(scores.stdout)["payoff"] == summary["payoff"]

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(tmp_path)
        assert weights_of(rayjam.load_policy(out)) == undisturbed(trap_config())
    listed = client("jobs", "--json")
    assert json.loads(listed.stdout)[-1]["status"] == "succeeded"
    assert joined.token not in job.stdout + job.stderr + listed.stdout + str(run) + joined.log.read_text()


def sweep_file(folder, values, **changes):
    config = trap_config(checkpoint_seconds=30, **changes).model_dump(mode="json")
    (folder / "sweep.yaml").write_text(
        dump_yaml({"config": config, "space": {"meta.inner_lr": {"grid": values}}})
    )


def test_a_sweep_job_uses_both_nodes_and_a_stopped_job_resumes(joined, client, tmp_path):
    sweep_file(tmp_path, [0.1, 0.5, 1.0], signs=tmp_path, trap="wait")
    job_id = client("submit", "--no-wait", "--", "sweep", "sweep.yaml", "--out", "search").stdout.strip()
    folder = joined.storage / "search"
    # One trial is held, so the other two can only finish on the other node.
    wait_for(lambda: len(list(folder.glob("trials/*/summary.json"))) == 2, "two trials")
    assert "Stopping" in client("jobs", "stop", job_id).stdout
    followed = client("jobs", "follow", job_id)
    assert followed.returncode == 1 and f"job {job_id} stopped" in followed.stderr
    wait_for(lambda: tracked(folder)[1].info.status == "KILLED", "the sweep's status")
    assert len(list(tmp_path.glob("*.pid"))) == 2

    (tmp_path / "go").touch()
    assert [point["status"] for point in rayjam.resume(folder).summary["ranking"]] == ["finished"] * 3
    assert [run.info.status for run in children(*tracked(folder))] == ["FINISHED"] * 3


def test_a_job_whose_trials_all_fail_exits_with_the_cause(client, tmp_path):
    sweep_file(tmp_path, [1e9, 1e10], **{"tracking.enabled": False})
    job = client("submit", "--", "sweep", "sweep.yaml", "parallel=1")
    assert job.returncode == 1 and "all 2 trials failed; the first: training diverged" in job.stdout


def test_a_job_with_bad_input_on_the_cluster_exits_2(client):
    job = client("submit", "--", "resume", "nowhere")
    assert job.returncode == 2 and "nowhere is not a run folder" in job.stdout


@pytest.mark.parametrize("command", [["jobs"], ["train", "examples/bandit.yaml", "tracking.enabled=false"]])
def test_a_wrong_token_is_named(cluster, client, command, tmp_path):
    where = ["--address", cluster.address, "--out", tmp_path / "run"] if command[0] == "train" else []
    answer = client(*command, *where, cwd=servers.ROOT, RAY_AUTH_TOKEN="not-the-right-token")
    assert answer.returncode == 2 and "RAY_AUTH_TOKEN" in answer.stderr
    assert "not-the-right-token" not in answer.stderr and not (tmp_path / "run").exists()


def test_an_unreachable_cluster_is_named():
    from rayjam.service.cluster import _joined
    from rayjam.service.jobs import Jobs

    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(rayjam.InputError, match=f"no answer from a Ray cluster at http://{address}"):
        Jobs(f"http://{address}")
    with pytest.raises(rayjam.InputError, match=f"cannot join a Ray cluster at {address}"), _joined(address):
        pass
