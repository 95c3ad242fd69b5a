"""Whole runs on the shared two-node cluster."""

import json
import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import mlflow
import numpy as np
import pytest
import ray
import torch

import rayjam
from rayjam.config import load_config
from rayjam.policy import episodes
from rayjam.service.folders import load_record
from rayjam.service.storage import open_folder
from tests.localization.generated import tiny_overrides
from tests.servers import free_port, wait_for
from tests.service.problems import SMALL_JAMMING, trap_config, undisturbed, weights_of
from tests.service.stores import steps, tracked

UNTRACKED = {"tracking.enabled": False}


def test_a_run_leaves_a_whole_folder_and_a_whole_mlflow_run(joined, tmp_path):
    name = "$x^$ [bold]été"
    result = rayjam.train(
        "mmfq", SMALL_JAMMING, out=tmp_path / "mon essai é", name=name, seed=7, validations=1, workers=0
    )

    files = set(open_folder(result.folder).files())
    assert files >= {
        "summary.json",
        "plots/curve.png",
        "plots/scores.png",
        "plots/adaptation.png",
        "checkpoints/latest.safetensors",
    }
    config = load_config(result.folder / "config.yaml")
    assert (config.name, config.seed, config.scenario.pairs) == (name, 7, 6)
    again = rayjam.evaluate(result.folder)
    assert again == {key: result.summary[key] for key in again}
    assert set(again["baselines"]) == {"random", "fixed"} and "before" in again

    client, run = tracked(result.folder)
    assert (run.info.run_id, run.info.status, run.info.run_name) == (result.mlflow_run_id, "FINISHED", name)
    assert (run.data.params["seed"], run.data.tags["version.rayjam"]) == ("7", rayjam.__version__)
    assert steps(client, run) == [1, 2, 3, 4] and steps(client, run, "validation/success_rate") == [2, 4]
    assert run.data.metrics["test/success_rate"] == again["success_rate"]
    assert run.data.metrics["versus/fixed"] == again["baselines"]["fixed"]["success_rate"]
    assert steps(client, run, "adaptation/success_rate") == [0, 1, 2, 10, 40]
    assert len(run.data.metrics) < 20
    assert "plots/curve.png" in {file.path for file in client.list_artifacts(run.info.run_id, "plots")}

    policy = rayjam.load_policy(f"runs:/{run.info.run_id}")
    assert weights_of(policy) == weights_of(result.folder)
    weights = policy.adapted_weights(*episodes(policy.problem, "test")[0])[0]
    assert not weights["output"].equal(policy.pool.slots[0]["output"])
    observations = np.stack(list(policy.problem.environment(weights, {"index": 0}, 0).reset(0)[0].values()))
    probabilities = mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model").predict(observations)

    expected = policy.problem.action_logits(weights, torch.from_numpy(observations)).softmax(-1)
    np.testing.assert_allclose(probabilities, expected, atol=1e-6)


def test_the_default_run_trains_for_the_given_world_from_the_shipped_weights(joined, tmp_path):
    (tmp_path / "mine.yaml").write_text("pairs: 6\nchannels: 4\njammers: 1\nslots: 200\n")
    quick = {
        "iterations": 2,
        "meta.online_steps": 2,
        "fair.worlds": 3,
        "tasks.test": 1,
        "tasks.validation": 1,
    }
    changes = quick | {"scenario": tmp_path / "mine.yaml", "baselines": ["random", "fhss", "central"]}
    result = rayjam.train(None, changes, out=tmp_path / "run")

    assert "for the scenario mine" in result.summary["training"] and result.summary["start"] == "uav-fair"
    client, run = tracked(result.folder)
    assert (
        steps(client, run, "validation/fair_success")
        == steps(client, run, "validation/best_rule")
        == [0, 1, 2]
    )
    shipped = rayjam.evaluate("uav-fair", changes, split="validation")
    first = json.loads((result.folder / "curve.json").read_text())[0]
    assert first["validation/fair_success"] == shipped["fair_success"]
    assert first["validation/best_rule"] == shipped["baselines"]["fhss"]["fair_success"]

    alone = rayjam.train(None, changes | UNTRACKED, out=tmp_path / "alone", workers=0)
    assert weights_of(alone.folder) == weights_of(result.folder) != weights_of("uav-fair")
    policy = rayjam.load_policy(result.folder)
    observations = np.stack(list(policy.problem.environment({}, {"index": 0}, 0).reset(0)[0].values()))
    assert mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model").predict(observations).shape == (6, 5)


def test_the_field_scenario_trains_on_recordings_as_it_does_in_one_process(joined, tmp_path):
    np.savetxt(
        tmp_path / "levels.csv",
        np.random.default_rng(0).choice([-95, -60], (50, 16), p=[0.8, 0.2]),
        "%d",
        ",",
    )
    (tmp_path / "log.csv").write_text("t_s,x_m,y_m,z_m\n" + "".join(f"{t},{5 * t},0,40\n" for t in range(30)))
    recordings = {"spectrum.file": str(tmp_path / "levels.csv"), "flights.files": [str(tmp_path / "log.csv")]}
    changes = {
        "scenario": {"extends": "field", "radio.power_levels_dbm": [8, 18], **recordings},
        "workers": 1,
    }
    changes |= SMALL_JAMMING | {"scenario.channels": 16, "baselines": ["stay"]} | UNTRACKED
    result = rayjam.train("mmfq", changes, out=tmp_path / "run")
    again = rayjam.evaluate(result.folder)
    assert again == {key: result.summary[key] for key in again}
    assert again["lost_to_capture"] > 0 and set(again["baseline_settings"]["stay"]) == {
        "stay_failures",
        "power_margin_db",
    }


def test_a_run_that_the_first_release_left_unfinished_resumes(joined, tmp_path):
    folder = shutil.copytree("tests/policy/saved/format-1-run", tmp_path / "run")
    saved, weights = json.loads((folder / "summary.json").read_text()), weights_of(folder)
    (folder / "summary.json").unlink()
    shutil.rmtree(folder / "policy")
    (folder / "run.json").write_text((folder / "run.json").read_text().replace("finished", "killed"))
    result = rayjam.resume(folder, UNTRACKED)
    assert weights_of(folder) == weights
    assert result.summary["success_rate"] == pytest.approx(saved["success_rate"], abs=0.01)


def test_localization_trains_and_logs_a_model_too(joined, tmp_path):
    result = rayjam.train("voc-fewshot", tiny_overrides(tmp_path), out=tmp_path / "run", workers=0)
    assert 0 <= result.summary["accuracy"] <= 1 and result.summary["baselines"]
    observation_space, actions = rayjam.load_policy(result.folder).problem.spaces()
    model = mlflow.pyfunc.load_model(f"runs:/{result.mlflow_run_id}/model")
    assert model.predict(np.zeros((3, *observation_space.shape))).shape == (3, actions.n)


def test_a_killed_driver_restarts_from_its_checkpoint_with_its_replay(joined, tmp_path):
    online = {"meta.method": "none", "meta.pool_size": 1, "meta.online_steps": 3}
    config = trap_config(tmp_path, trap="die", **online)
    result = rayjam.train(config, out=tmp_path / "run")
    assert len(list(tmp_path.glob("*.pid"))) == 2
    assert weights_of(result.folder) == undisturbed(config)
    assert steps(*tracked(result.folder)) == list(range(1, 61))


def test_a_killed_node_changes_no_weight(joined, tmp_path):
    config = trap_config(tmp_path, trap="wait", workers=2, **UNTRACKED)

    def interfere():
        wait_for((tmp_path / "sprung").exists)
        joined.kill_second_node()
        (tmp_path / "go").touch()
        joined.add_second_node()  # needed only if the driver was there, but later tests want it

    with ThreadPoolExecutor() as pool:
        interference = pool.submit(interfere)
        result = rayjam.train(config, out=tmp_path / "run")
        interference.result()
    assert weights_of(result.folder) == undisturbed(config)

    wait_for(lambda: sum(node["Alive"] for node in ray.nodes()) == 2)


def forward(port, target):
    """Start passing connections on to the real server."""
    listener = socket.create_server(("127.0.0.1", port))

    def pump(source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", target))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=pump, args=pair, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return listener


def test_training_ends_while_mlflow_is_down_and_every_metric_arrives_later(joined, tmp_path):
    port, listeners = free_port(), []

    def bring_up_when_trained(progress):
        if (tmp_path / "run/summary.json").exists() and not listeners:
            listeners.append(forward(port, joined.ports["MLFLOW_PORT"]))

    config = trap_config(**{"tracking.uri": f"http://127.0.0.1:{port}", "tracking.patience_seconds": 300})
    result = rayjam.train(config, out=tmp_path / "run", progress=bring_up_when_trained)
    listeners[0].close()
    client, run = tracked(result.folder, joined.mlflow)
    assert run.info.status == "FINISHED" and steps(client, run) == list(range(1, 61))

    # And if it stays down, the folder has it all, for `resume` to deliver.
    record = load_record(open_folder(result.folder)).model_copy(
        update={"mlflow_run_id": None, "key": "0" * 32}
    )
    record.save(open_folder(result.folder))
    down = {"tracking.uri": f"http://127.0.0.1:{free_port()}", "tracking.patience_seconds": 0}
    assert rayjam.resume(result.folder, down).mlflow_run_id is None
    late = rayjam.resume(result.folder, {"tracking.uri": joined.mlflow})
    client, run = tracked(late.folder)
    assert late.mlflow_run_id == run.info.run_id != result.mlflow_run_id
    assert steps(client, run) == list(range(1, 61)) and "test/payoff" in run.data.metrics


def test_a_diverging_run_fails_and_says_so(joined, tmp_path):
    with pytest.raises(rayjam.RunError, match="diverged"):
        rayjam.train(trap_config(**{"meta.inner_lr": 1e9}), out=tmp_path)
    _, run = tracked(tmp_path)
    assert run.info.status == json.loads((tmp_path / "run.json").read_text())["status"].upper() == "FAILED"
    assert "diverged" in run.data.tags["mlflow.note.content"]


@pytest.mark.parametrize(
    ("changes", "out", "message"),
    [
        ({"workers": 3}, "{}/run", "workers=3 needs 3 CPUs, and the cluster has 2"),
        ({"device": "cuda"}, "{}/run", "GPUs, and the cluster has"),
        ({}, "/proc/self/cwd/run", "on node .* is not shared with this node"),
        ({"needs": "/proc/self/cwd/data"}, "{}/run", "on node .* there is no file"),
    ],
)
def test_what_the_cluster_lacks_is_named_and_no_folder_is_left(
    joined, tmp_path, monkeypatch, changes, out, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").touch()
    with pytest.raises(rayjam.InputError, match=message):
        rayjam.train(trap_config(**changes, **UNTRACKED), out=out.format(tmp_path))
    assert not (tmp_path / "run").exists()
