"""The commands that start no Ray."""

import json
import socket
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import rayjam
from rayjam.cli import app
from rayjam.cli.display import _Estimate
from rayjam.config import DEFAULT_PRESET, load_config, presets
from rayjam.meta import Trainer
from rayjam.policy import Policy, make_problem
from rayjam.service.progress import Progress
from rayjam.service.store import sqlite_uri
from rayjam.service.tracking import Tracker
from tests import servers
from tests.servers import answers, environment, family, free_port, kill, listening, start, wait_for
from tests.service.problems import SMALL_JAMMING, weights_of

LOADED = """
import atexit, sys
atexit.register(lambda: print("loaded:", *sorted({"torch", "numpy", "ray", "mlflow"} & set(sys.modules))))
from rayjam.cli import main
main()
"""


def run(*words):
    return CliRunner().invoke(app, [str(word) for word in words])


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run é")
    config = load_config("mmfq", SMALL_JAMMING | {"name": "[red]a[/red] :x:"})
    Policy(config, Trainer(make_problem(config)).pool).save(folder / "policy")
    return folder


@pytest.mark.parametrize(
    ("words", "loaded"),
    [
        (["--help"], ""),
        (["train", "iteratons=3"], ""),
        (["train", "--out", "."], ""),
        (["sweep", "missing.yaml"], ""),
        (["submit", "--", "train", "seed=x"], ""),
        (["evaluate", "fixed", "scenario.slots=5", "tasks.test=1"], " numpy torch"),
    ],
)
def test_slow_libraries_load_only_when_needed(words, loaded):
    done = subprocess.run(
        [sys.executable, "-c", LOADED, *words], capture_output=True, text=True, env=environment()
    )
    assert done.stdout.splitlines()[-1] == f"loaded:{loaded}"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train", "iteratons=3"], "did you mean 'iterations'"),
        (["train", "mmfg"], "did you mean 'mmfq'"),
        (["train", "mmfq", "workers"], "key=value"),
        (["train", "scenario.pairs=-1"], "scenario.pairs"),
        (["train", "--out", "gs://bucket"], "a path or an s3:// URI"),
        (["train", "--out", "/dev/null/run"], "cannot use /dev/null/run"),
        (["train", "tracking.uri=mlruns"], "use a server"),
        (["train", "task=tset-1"], "did you mean 'test-1'"),
        (["train", "voc-fewshot", "workers=0", "data=missing"], "missing"),
        (["evaluate", "nothing-here"], "no run folder"),
        (["evaluate", "runs:/0123"], "no MLflow store"),
        (["resume", "."], "not a run folder"),
        (["submit", "--", "trian"], "did you mean 'train'"),
        (["submit", "--address", "127.0.0.1:1", "--", "presets"], "http://HOST:8265"),
        (["jobs", "stop"], "rayjam jobs stop JOB"),
        (["dashboard"], "no MLflow store"),
    ],
)
def test_bad_input_gets_one_message_and_status_2_and_leaves_nothing(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    done = run(*words)
    errors = [line for line in done.stderr.splitlines() if line.startswith("rayjam: ")]
    assert done.exit_code == 2 and len(errors) == 1 and message in errors[0], done.stderr
    assert not done.stdout and not [file for file in tmp_path.rglob("*") if file.is_file()]


def test_presets_are_listed_and_print_as_configs_that_load(tmp_path):
    assert f"{DEFAULT_PRESET} (default)" in run("presets").stdout
    assert json.loads(run("presets", "--json").stdout) == presets()
    (tmp_path / "mine.yaml").write_text(run("presets", "iql", "seed=3").stdout)
    assert load_config(tmp_path / "mine.yaml") == load_config("iql", ["seed=3"])


def test_evaluate_prints_the_same_scores_as_a_table_and_as_one_json_document(policy):
    report = json.loads(run("evaluate", policy, "--json").stdout)
    assert report == rayjam.evaluate(policy)
    assert {"success_rate", "fifth_percentile", "starved_share"} <= set(report) & set(report["before"])
    (row,) = [line for line in run("evaluate", policy).stdout.splitlines() if "before adapting" in line]
    assert row.startswith("[red]a[/red] :x:") and f"{report['before']['success_rate']:.3f}" in row


def test_evaluate_scores_the_same_in_several_processes(policy):
    shared = servers.rayjam("evaluate", policy, "workers=2", "--json")
    assert json.loads(shared.stdout) == rayjam.evaluate(policy)


def test_adapt_writes_a_new_policy_and_leaves_the_old(policy, tmp_path):
    before = weights_of(policy)
    done = run("adapt", policy, "task=test-1", "--out", tmp_path, "--json")
    report = json.loads(done.stdout)
    assert list(report["tasks"]) == ["test-1"] and weights_of(policy) == before
    assert (weights_of(tmp_path) != before) == report["adapted"] == bool(report["check"]["kept_steps"])
    assert (
        rayjam.evaluate(tmp_path)["success_rate"]
        == report["success_rate"]
        >= report["before"]["success_rate"]
    )
    assert "Checked on 3 fresh episodes" in run("adapt", policy, "--out", tmp_path / "again").stdout
    assert (tmp_path / "plots/scores.png").exists()
    assert run("adapt", policy, "--out", tmp_path).exit_code == 2


def test_export_writes_a_new_file_only(policy, tmp_path):
    assert run("export", policy, "--out", tmp_path / "net.onnx").exit_code == 0
    assert (tmp_path / "net.onnx").stat().st_size > 0
    assert run("export", policy, "--out", tmp_path / "net.onnx").exit_code == 2


def test_the_time_left_follows_the_pace_since_a_resume(monkeypatch):
    clock = iter([100, 110])
    monkeypatch.setattr("rayjam.cli.display.time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    estimate = _Estimate()
    assert estimate.describe(Progress("Training", 500, 1000)) == "500/1000"
    assert estimate.describe(Progress("Training", 550, 1000)) == "550/1000  0:01:30 left"


def test_the_dashboard_serves_the_store_on_loopback(tmp_path):
    with Tracker(sqlite_uri(tmp_path / "mlflow.db"), "mine") as tracker:
        tracker.start("1", "a run", {"seed": 1})
    port = free_port()
    with socket.create_server(("127.0.0.1", port)):
        assert "give --port" in run("dashboard", "--store", tracker.uri, "--port", port).stderr
    server = start([sys.executable, "-m", "rayjam", "dashboard", "--port", port], tmp_path / "log", tmp_path)
    try:
        url = f"http://127.0.0.1:{port}/api/2.0/mlflow/runs/get?run_id={tracker.run_ids['1']}"
        wait_for(lambda: answers(url) or server.poll() is not None, "the dashboard")
        assert listening(family(server)) == {("127.0.0.1", port)}
    finally:
        kill(family(server))


def test_the_package_reaches_its_parts_without_more_imports():
    code = "import rayjam; print(rayjam.jamming.parallel_env.__name__, rayjam.train.__name__)"
    assert subprocess.check_output([sys.executable, "-c", code], env=environment()) == b"parallel_env train\n"
