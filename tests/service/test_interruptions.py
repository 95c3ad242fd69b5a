"""Whole commands with a Ray of their own, stopped from outside. Two start together, on one fresh store."""

import os
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

import rayjam
from rayjam.config import dump_config
from rayjam.service.checkpoint import load_checkpoint
from rayjam.service.storage import open_folder
from rayjam.service.store import sqlite_uri
from tests.servers import alive, family, kill, listening, start, wait_for
from tests.service.problems import trap_config, undisturbed, weights_of
from tests.service.stores import steps, tracked


def launch(folder, name, **changes):
    signs = folder / f"{name}-signs"
    signs.mkdir()
    config = trap_config(signs, **changes)
    (signs / "config.yaml").write_text(dump_config(config))
    command = [sys.executable, "-m", "rayjam", "train", signs / "config.yaml", "--out", name]
    # The test's own guard is switched off: the command must keep to loopback by itself.
    process = start(command, signs / "log", folder, RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=None)
    return SimpleNamespace(process=process, signs=signs, config=config, out=folder / name, processes=[])


def wait_for_sign(run, name):
    wait_for(lambda: (run.signs / name).exists() or run.process.poll() is not None, name)
    assert run.process.poll() is None, (run.signs / "log").read_text()
    run.processes = family(run.process)
    run.commands = {one.pid: one.as_dict(["cmdline"])["cmdline"] or [] for one in alive(run.processes)}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """One held in training, and one held half-way through writing a checkpoint."""
    folder = tmp_path_factory.mktemp("données 100%")
    both = SimpleNamespace(
        held=launch(folder, "held", trap="wait-then-crawl", checkpoint_seconds=3600),
        writing=launch(folder, "writing", trap="hang-in-checkpoint"),
        store=sqlite_uri(folder / "mlflow.db"),
    )
    try:
        wait_for_sign(both.held, "sprung")
        wait_for_sign(both.writing, "writing")
        yield both
    finally:
        kill([one for run in (both.held, both.writing) for one in family(run.process) + run.processes])


def test_an_embedded_run_keeps_to_loopback(runs):
    processes = runs.held.processes
    assert {host for host, _ in listening(processes)} <= {"127.0.0.1", "::1"} and listening(processes)
    peers = {one.raddr.ip for process in alive(processes) for one in process.net_connections() if one.raddr}
    assert peers <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}

    # The process that would ask cloud metadata addresses has the file that stops it; trials keep ours.
    (reporter,) = [
        one for one in alive(processes) if any(word.endswith("dashboard.py") for word in one.cmdline())
    ]
    home = Path(reporter.environ()["HOME"])
    assert home != Path.home() and (home / "ray_bootstrap_config.yaml").exists()
    assert next(runs.held.signs.glob("*.pid")).read_text() == str(Path.home())


def test_a_folder_in_use_is_not_resumed(runs):
    with pytest.raises(rayjam.InputError, match="in use"):
        rayjam.resume(runs.held.out)


def finish(run, store):
    """Resume the killed run, and check that nothing shows that it was ever stopped."""
    mirrors = [one for one in alive(run.processes) if "rayjam.service.mirror" in run.commands[one.pid]]
    wait_for(lambda: not alive(mirrors), "the tracker's last word")
    _, killed = tracked(run.out, store)
    assert killed.info.status == "KILLED"
    result = rayjam.resume(run.out, {"tracking.uri": store})
    assert weights_of(run.out) == undisturbed(run.config)
    client, resumed = tracked(run.out, store)
    assert (resumed.info.status, result.mlflow_run_id) == ("FINISHED", killed.info.run_id)
    assert steps(client, resumed) == list(range(1, 61))
    wait_for(lambda: not alive(run.processes), "every process to end")


def test_ctrl_c_saves_a_checkpoint_leaves_no_process_and_resumes(runs, joined):
    run = runs.held
    os.killpg(run.process.pid, signal.SIGINT)  # as a terminal does, to the whole group
    (run.signs / "go").touch()
    wait_for(lambda: run.process.poll() is not None)
    log = (run.signs / "log").read_text()
    assert run.process.returncode == 130 and "rayjam resume" in log and "Traceback" not in log
    assert 0 < load_checkpoint(open_folder(run.out))[0]["iteration"].item() < 60
    finish(run, runs.store)


def test_kill_9_in_the_middle_of_a_checkpoint_loses_only_that_checkpoint(runs, joined):
    run = runs.writing
    assert list(run.out.glob("checkpoints/.*.partial"))
    kill([run.process, psutil.Process(int(next(run.signs.glob("*.pid")).stem))])
    assert load_checkpoint(open_folder(run.out))[0]["iteration"].item() == 5
    finish(run, runs.store)
    assert [file.name for file in (run.out / "checkpoints").iterdir()] == ["latest.safetensors"]
