"""Sweeps on the shared two-node cluster."""

import json
import signal
from statistics import fmean, median

import pytest

import rayjam
from rayjam.config import load_config
from rayjam.config.sweep import load_sweep
from rayjam.service.folders import Record
from rayjam.service.search import optuna_point, planned_points
from rayjam.service.trials import Trial
from tests.service.problems import trap_config, undisturbed, weights_of
from tests.service.stores import children, steps, tracked


def sweep_of(space, signs=None, changes=None, **settings):
    config = trap_config(signs, **{"checkpoint_seconds": 30, "iterations": 20, **(changes or {})})
    return {"config": config.model_dump(mode="json"), "space": space, **settings}


def records(folder):
    return [json.loads(path.read_text()) for path in sorted(folder.glob("trials/*/run.json"))]


def test_a_grid_ranks_points_by_their_mean_on_validation_tasks_and_reuses_actors(joined, tmp_path):
    space = {"meta.inner_lr": {"grid": [0.1, 1e9, 1.0]}}
    result = rayjam.sweep(sweep_of(space, tmp_path, search="grid", seeds=2), out=tmp_path / "sweep")

    best, second, failed = result.summary["ranking"]
    assert (failed["values"], failed["status"]) == (
        {"meta.inner_lr": 1e9},
        "failed",
    ) and "diverged" in failed["error"]
    folders = [result.folder / "trials" / name for name in best["trials"]]
    assert [load_config(folder / "config.yaml").seed for folder in folders] == [0, 1]
    scores = [rayjam.evaluate(folder, split="validation")["payoff"] for folder in folders]
    assert best["score"] == pytest.approx(fmean(scores)) and best["score"] > second["score"]
    assert len(list(tmp_path.glob("*.pid"))) < 6
    # A reused actor keeps nothing of the trial before, and best.yaml trains the winner again.
    assert weights_of(folders[0]) == undisturbed(load_config(result.folder / "best.yaml"))

    client, parent = tracked(result.folder)
    nested = children(client, parent)
    assert parent.info.status == "FINISHED" and parent.data.metrics["validation/payoff"] == best["score"]
    assert sorted(run.info.status for run in nested) == ["FAILED"] * 2 + ["FINISHED"] * 4
    assert not any(name.startswith("test/") for run in nested for name in run.data.metrics)


def test_an_interrupted_optuna_sweep_with_asha_resumes_in_the_same_runs(joined, tmp_path):
    space = {"meta.outer_lr": {"loguniform": [1e-4, 1e-1]}, "pulls": {"choice": [16, 32]}}
    settings = sweep_of(space, search="optuna", samples=8, scheduler="asha", parallel=1)

    def interrupt(progress):
        if progress.stage == "Sweeping" and progress.done > 3.2:
            signal.raise_signal(signal.SIGTERM)

    with pytest.raises(KeyboardInterrupt, match="rayjam resume"):
        rayjam.sweep(settings, out=tmp_path, progress=interrupt)
    first = records(tmp_path)
    assert 3 < len(first) < 8 and tracked(tmp_path)[1].info.status == "KILLED"

    ranking = rayjam.resume(tmp_path).summary["ranking"]
    last = records(tmp_path)
    assert last[:3] == first[:3] and last[3]["key"] == first[3]["key"]
    assert len({json.dumps(record["values"]) for record in last}) == 8
    states = [point["status"] for point in ranking]
    assert states == sorted(states) and set(states) == {"finished", "pruned"}
    assert all(point["iterations"] < 20 for point in ranking if point["status"] == "pruned")
    client, parent = tracked(tmp_path)
    assert parent.info.status == "FINISHED" and len(children(client, parent)) == 8
    for record, folder in zip(last, sorted(tmp_path.glob("trials/*")), strict=True):
        assert steps(*tracked(folder)) == list(range(1, record["iteration"] + 1))


def test_a_population_clones_its_best_and_stays_within_bounds(joined, tmp_path):
    changes = {"validations": 4, "tracking.enabled": False}
    settings = sweep_of(
        {"meta.outer_lr": {"loguniform": [1e-5, 1e-1]}}, None, changes, samples=4, scheduler="pbt"
    )
    result = rayjam.sweep(settings, out=tmp_path)

    ended = records(tmp_path)
    assert [record["status"] for record in ended] == ["finished"] * 4
    assert [record["values"] for record in ended] != planned_points(load_sweep(settings))
    assert all(1e-5 <= record["values"]["meta.outer_lr"] <= 1e-1 for record in ended)
    # A clone carries its source's history, so two curves that would differ begin alike.
    curves = [json.loads(path.read_text()) for path in tmp_path.glob("trials/*/curve.json")]
    assert len({curve[2]["train/loss"] for curve in curves}) < 4
    best = result.summary["ranking"][0]["values"]["meta.outer_lr"]
    assert load_config(tmp_path / "best.yaml").meta.outer_lr == best


def test_the_time_budget_ends_an_endless_sweep(joined, tmp_path):
    changes = {"iterations": 10_000_000, "tracking.enabled": False}
    settings = sweep_of({"pulls": {"grid": [16, 32]}}, None, changes, time_budget_seconds=0.5, parallel=1)
    with pytest.raises(rayjam.RunError, match="time budget ran out"):
        rayjam.sweep(settings, out=tmp_path)


def test_a_population_cannot_vary_the_network(tmp_path):
    with pytest.raises(rayjam.InputError, match="cannot vary the network"):
        rayjam.sweep(sweep_of({"arms": {"choice": [4, 8]}}, samples=2, scheduler="pbt"), out=tmp_path / "out")


def test_random_draws_are_crossed_with_the_grid_and_follow_the_seed():
    settings = sweep_of({"pulls": {"grid": [16, 32]}, "meta.outer_lr": {"uniform": [0.1, 0.2]}}, samples=3)
    points = planned_points(load_sweep(settings))
    assert [point["pulls"] for point in points] == [16, 32] * 3
    assert len({point["meta.outer_lr"] for point in points}) == 3
    assert points == planned_points(load_sweep(settings)) != planned_points(load_sweep(settings, ["seed=1"]))


def test_optuna_moves_toward_the_points_that_scored_well():
    sweep = load_sweep(sweep_of({"meta.outer_lr": {"uniform": [0.001, 1.0]}}, search="optuna", samples=30))
    trials = []
    for point in range(30):
        values = optuna_point(sweep, trials)
        score = -abs(values["meta.outer_lr"] - 0.8)
        record = Record(kind="trial", point=point, values=values, status="finished", score=score)
        trials.append(Trial(None, sweep.base, record))
    assert median(trial.record.score for trial in trials[10:]) > -0.12  # at random it is -0.3
