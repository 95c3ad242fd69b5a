"""Storage, run folders and checkpoints, with no Ray."""

import json
import subprocess
import sys

import numpy as np
import pytest

import rayjam
from rayjam.config import dump_config
from rayjam.errors import InputError
from rayjam.service import checkpoint
from rayjam.service.checkpoint import CHECKPOINT, History, load_checkpoint, save_checkpoint
from rayjam.service.folders import Record, abandon, holding, new_folder
from rayjam.service.network import redact
from rayjam.service.storage import open_folder
from tests.servers import environment
from tests.service.problems import trap_config

STATE = {
    "iteration": np.array(5),
    "pool/centres": np.zeros((0, 0)),
    "slot0/w": np.arange(6.0).reshape(2, 3).T,
}

# Past this limit the kernel refuses a write part-way, as it does on a full disk.
FILL_THE_DISK = """
import resource, sys
import numpy as np
from rayjam.service.checkpoint import History, save_checkpoint
from rayjam.service.storage import open_folder

resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
save_checkpoint(open_folder(sys.argv[1]), {"w": np.zeros(100_000)}, History())
"""


@pytest.fixture(params=["disk", "s3"])
def folder(request, tmp_path):
    local = request.param == "disk"
    return open_folder(tmp_path / "été 1" if local else request.getfixturevalue("bucket")(tmp_path.name))


def test_a_checkpoint_comes_back_as_it_was_saved(folder):
    assert load_checkpoint(folder) is None
    history = History([{"iteration": 4, "train/loss": 0.1}], {"loss": [0.3]}, 2, 1.5)
    save_checkpoint(folder, {"iteration": np.array(1)}, History())
    save_checkpoint(folder, STATE, history)
    state, again = load_checkpoint(open_folder(str(folder)))
    np.testing.assert_equal(state, STATE)
    assert again == history and folder.files() == [CHECKPOINT]


def test_a_folder_with_anything_in_it_is_never_taken(folder):
    assert new_folder(str(folder), "run") == folder
    folder.write("notes/keep.txt", b"mine")
    with pytest.raises(InputError, match="never overwritten"):
        new_folder(str(folder), "run")
    with pytest.raises(InputError, match="never overwritten"), holding(folder, new=True):
        pass
    assert folder.read("notes/keep.txt") == b"mine"


def test_taking_back_a_new_folder_spares_what_others_put_there(folder):
    Record(kind="train").save(folder)
    folder.write("another/run.json", b"{}")
    abandon(folder)
    assert folder.files() == ["another/run.json"]


def test_a_full_disk_leaves_the_last_checkpoint_usable(tmp_path):
    folder = open_folder(tmp_path)
    save_checkpoint(folder, STATE, History())
    failed = subprocess.run(
        [sys.executable, "-c", FILL_THE_DISK, tmp_path], capture_output=True, env=environment()
    )
    assert b"File too large" in failed.stderr
    np.testing.assert_equal(load_checkpoint(folder)[0], STATE)
    assert len(list(tmp_path.glob("checkpoints/*"))) == 1


def test_the_curve_holds_window_means_on_fixed_iterations():
    history = History()
    for iteration in range(1, 502):
        history.add(iteration, 501, {"loss": iteration})
    assert history.rows[:2] == [{"iteration": 3, "train/loss": 2}, {"iteration": 6, "train/loss": 5}]
    assert len(history.rows) == 167 and history.rows[-1]["iteration"] == 501


def test_default_names_differ_and_stay_inside_the_storage(tmp_path, monkeypatch):
    monkeypatch.setenv("RAYJAM_STORAGE", str(tmp_path))
    folders = {new_folder(None, "../../a b/c") for _ in range(3)}
    assert len(folders) > 1 and all(one == open_folder(tmp_path) / one.name for one in folders)


def test_a_job_refuses_to_write_where_its_results_would_vanish(monkeypatch):
    monkeypatch.setenv("RAYJAM_JOB", "1")
    with pytest.raises(InputError, match="storage that every node shares"):
        new_folder("relative", "run")


@pytest.fixture
def stopped(tmp_path):
    folder = open_folder(tmp_path)
    folder.write("config.yaml", dump_config(trap_config()).encode())
    Record(kind="train", status="killed").save(folder)
    save_checkpoint(folder, STATE, History())
    return tmp_path


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (CHECKPOINT, lambda content: content[:-9], "safetensors is damaged"),
        (CHECKPOINT, lambda content: content[:-9] + b"X" + content[-8:], "safetensors is damaged"),
        ("run.json", lambda content: content[:20], "run.json is damaged"),
        ("run.json", lambda content: json.dumps({"format_version": 2}).encode(), "format version 2"),
        ("config.yaml", lambda content: b"", "config.yaml is damaged"),
    ],
)
def test_resume_refuses_a_damaged_file(stopped, name, damage, message):
    (stopped / name).write_bytes(damage((stopped / name).read_bytes()))
    with pytest.raises(InputError, match=message):
        rayjam.resume(stopped)


def test_resume_refuses_a_newer_checkpoint(stopped, monkeypatch):
    monkeypatch.setattr(checkpoint, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="has format version 1"):
        rayjam.resume(stopped)


def test_resume_cannot_change_what_a_run_computes(stopped):
    with pytest.raises(InputError, match=r"cannot change 'meta\.outer_lr'"):
        rayjam.resume(stopped, ["meta.outer_lr=1"])


def test_secrets_are_kept_out_of_messages_and_settings(monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", "0123456789abcdef")
    assert redact("postgresql://me:p@ss@db/x, 0123456789abcdef") == "postgresql://***@db/x, ***"
    for refused in (
        lambda: open_folder("s3://key:hunter2@bucket"),
        lambda: trap_config(**{"tracking.uri": "http://me:hunter2@host"}),
    ):
        with pytest.raises(InputError) as error:
            refused()
        assert "hunter2" not in str(error.value)
