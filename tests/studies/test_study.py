"""Studies on a real cluster, with a real MLflow server."""

import csv
import json
import shutil
import signal

import numpy as np
import pytest
from mlflow import MlflowClient
from typer.testing import CliRunner

import rayjam
from rayjam.cli import app
from rayjam.rllib import MetaAlgorithm
from rayjam.service.storage import LocalFolder
from rayjam.studies.plan import load_plan
from rayjam.studies.scheduling import all_jobs
from rayjam.studies.units import Training

TINY = {"scenario.pairs": 4, "scenario.slots": 30, "scenario.jammers": 1, "iterations": 3, "adapt.steps": 36}
ODD = r"=$\frac{$ _é/.. 50%"
SUBJECTS = ["mmfq", f"mmfq meta.method=joint name={ODD}", "fixed"]
OPTIONS = {"vary": "scenario.channels=3,6", "seeds": 2, "tasks": 2}
UNTRACKED = {"tracking.enabled": False}


def read_csv(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def _finished():
    return []


@pytest.fixture
def study(joined, tmp_path_factory, _finished):
    if not _finished:
        out = tmp_path_factory.mktemp("study") / "a é b"
        _finished.append(rayjam.compare(SUBJECTS, TINY | {"seed": 7}, out=out, **OPTIONS))
    return _finished[0]


def test_a_preset_gets_the_weights_and_scores_of_train_and_evaluate(study, tmp_path):
    settings = TINY | UNTRACKED | {"scenario.channels": 6, "seed": 8, "tasks.test": 2, "baselines": ["fixed"]}
    trained = rayjam.train("mmfq", settings, out=tmp_path / "run")
    rows = [row for row in read_csv(study.folder / "scores.csv") if (row["point"], row["seed"]) == ("6", "8")]
    ours, fixed = ([row for row in rows if row["subject"] == name] for name in ("mmfq", "fixed"))
    weights = [
        folder / "weights.safetensors"
        for folder in (trained.folder / "policy", study.folder / ours[0]["policy"])
    ]
    assert weights[0].read_bytes() == weights[1].read_bytes()
    tasks = trained.summary["tasks"].values()
    assert [float(row["success_rate"]) for row in ours] == [task["success_rate"] for task in tasks]
    assert [float(row["success_rate"]) for row in fixed] == [
        task["baselines"]["fixed"]["success_rate"] for task in tasks
    ]


def test_tables_follow_from_the_raw_per_pair_data(study):
    episodes = [
        row
        for row in read_csv(study.folder / "scores.csv")
        if (row["point"], row["subject"]) == ("3", "fixed")
    ]
    rates = [np.load(study.folder / row["raw"])["samples/pair_success"] for row in episodes]
    assert np.shape(rates) == (4, 4)
    table = read_csv(study.folder / "tables/comparison.csv")
    assert [row["subject"] for row in table] == ["mmfq", f"'{ODD}", "fixed"] * 2
    assert float(table[2]["success_rate"]) == pytest.approx(np.sort(np.mean(rates, axis=1))[1:3].mean())
    assert float(table[2]["difference"]) == pytest.approx(
        float(table[2]["success_rate"]) - float(table[0]["success_rate"])
    )
    assert table[1]["verdict"] == "inconclusive"


def test_mlflow_holds_the_figures_and_not_the_raw_data(study, joined):
    client = MlflowClient(joined.mlflow)
    assert client.get_run(study.mlflow_run_id).info.status == "FINISHED"
    history = client.get_metric_history(study.mlflow_run_id, "comparison/fixed/success_rate")
    rows = [row for row in study.summary["tables"]["comparison"]["rows"] if row["subject"] == "fixed"]
    assert {point.step: point.value for point in history} == dict(
        enumerate(row["success_rate"] for row in rows)
    )
    listed = {
        one.path
        for part in ("", "plots", "tables")
        for one in client.list_artifacts(study.mlflow_run_id, part or None)
    }
    assert {"plots/comparison.pdf", "plots/comparison-adaptation.png", "tables/comparison.tex"} <= listed
    assert not {"raw", "policies"} & listed


def test_a_stopped_study_resumes_to_the_same_tables_without_its_sources(study, tmp_path):
    def stop_part_way(progress):
        if len(list(out.glob("raw/*.npz"))) >= 3:
            signal.raise_signal(signal.SIGTERM)

    out, saved = tmp_path / "out", tmp_path / "saved policy"
    first = read_csv(study.folder / "scores.csv")[0]
    shutil.copytree(study.folder / first["policy"], saved)
    settings = TINY | UNTRACKED | {"seed": 7, "scenario.channels": 3}
    with pytest.raises(KeyboardInterrupt, match="rayjam resume"):
        rayjam.compare(
            ["mmfq", saved, "fixed"], settings, seeds=2, tasks=2, out=out, progress=stop_part_way, parallel=1
        )
    assert json.loads((out / "run.json").read_text())["status"] == "killed"
    done = {path: path.stat().st_mtime_ns for path in out.glob("raw/*.npz")}
    assert 0 < len(done) < 12
    shutil.rmtree(saved)
    with pytest.raises(rayjam.InputError, match="resume cannot change 'iterations'"):
        rayjam.resume(out, iterations=9)

    rows = rayjam.resume(out, parallel=2).summary["tables"]["comparison"]["rows"]
    assert done == {path: path.stat().st_mtime_ns for path in done}
    wanted = study.summary["tables"]["comparison"]["rows"]
    assert all(rows[place].items() <= wanted[place].items() for place in (0, 2))
    assert read_csv(out / "scores.csv")[4]["success_rate"] == first["success_rate"]


def test_training_goes_on_from_its_checkpoint(study, tmp_path, monkeypatch):
    plan = load_plan(LocalFolder(str(study.folder)))
    plan.service["checkpoint_seconds"] = 0
    unit, folder = all_jobs(plan, "")[0].unit, LocalFolder(str(tmp_path))
    assert isinstance(unit, Training)
    step, taken = MetaAlgorithm.training_step, []

    def dies_once(algorithm):
        taken.append(algorithm.trainer.iteration)
        if taken == [0, 1, 2]:
            raise KeyboardInterrupt
        return step(algorithm)

    monkeypatch.setattr(MetaAlgorithm, "training_step", dies_once)
    with pytest.raises(KeyboardInterrupt):
        unit.run(folder)
    unit.run(folder)
    assert taken == [0, 1, 2, 2]
    weights = f"{unit.policy}/weights.safetensors"
    assert folder.read(weights) == (study.folder / weights).read_bytes()


def test_replot_shows_other_metrics_from_the_raw_data_alone(study, tmp_path):
    copy = shutil.copytree(
        study.folder, tmp_path / "copy", ignore=shutil.ignore_patterns("policies", "plots")
    )
    shown = CliRunner().invoke(app, ["replot", str(copy), "--metric", "jain_index", "--against", "fixed"])
    assert ODD in shown.stdout
    assert "The difference is in jain_index, from fixed" in shown.stdout
    assert (copy / "plots/comparison.png").read_bytes() != (
        study.folder / "plots/comparison.png"
    ).read_bytes()
    with pytest.raises(rayjam.InputError, match="did you mean 'jain_index'"):
        rayjam.replot(copy, metrics=["jain_indx"])
    next(copy.glob("raw/*.npz")).write_bytes(b"PK\x03\x04")
    with pytest.raises(rayjam.InputError, match="damaged; delete it"):
        rayjam.replot(copy)


def test_a_diverging_subject_fails_the_study_of_any_problem_and_keeps_the_others_rows(joined, tmp_path):
    bandit = "examples/bandit.yaml"
    subjects = [bandit, f"{bandit} meta.inner_lr=1e9 name=wild", "random"]
    with pytest.raises(rayjam.RunError, match=r"training wild, seed \d: training diverged"):
        rayjam.compare(subjects, UNTRACKED | {"iterations": 2}, seeds=2, out=tmp_path / "out")
    table = read_csv(tmp_path / "out/tables/comparison.csv")
    assert [bool(row["payoff"]) for row in table] == [True, False, True]
    assert table[1]["verdict"] == "unfinished"


def test_reproduce_uav_works_out_its_findings(joined, tmp_path):
    settings = [f"{key}={value}" for key, value in (TINY | UNTRACKED | {"iterations": 0}).items()]
    words = ["--only", "convergence", "--seeds", "1", "--json", "--out", str(tmp_path / "out")]
    done = CliRunner().invoke(app, ["reproduce", "uav", *settings, *words], catch_exceptions=False)
    tables = json.loads(done.stdout)["tables"]
    assert [row["subject"] for row in tables["while-learning"]["rows"]][:4] == ["mmfq", "mfq", "pq", "iql"]
    assert {row["verdict"] for row in tables["convergence"]["rows"]} == {None, "inconclusive"}
    drawn = {path.stem for path in (tmp_path / "out").glob("plots/*.pdf")}
    assert drawn == {"convergence", "convergence-reward", "convergence-loss", "convergence-throughput"}
