import json
from pathlib import Path

import pytest

from examples.bandit import Bandit
from rayjam.config import load_config
from rayjam.errors import InputError
from rayjam.meta import Scores, Trainer
from rayjam.meta.weights import copied
from rayjam.policy import Policy, adapt, episodes, evaluate, load_policy, make_problem
from rayjam.service.scores import adaptation_metrics, score_metrics, score_rows

TINY = ["scenario.pairs=4", "scenario.channels=4", "scenario.slots=30", "tasks.test=2", "adapt.steps=40"]
SAVED = Path(__file__).parent / "saved"


def trained(*overrides):
    config = load_config("mmfq", [*TINY, "baselines=[random]", *overrides])
    trainer = Trainer(make_problem(config))
    trainer.step(trainer.problem.tasks("train")[:2])
    return Policy(config, trainer.pool)


@pytest.fixture
def folder(tmp_path):
    trained().save(tmp_path / "run" / "policy")
    return tmp_path / "run"


def test_a_saved_pool_scores_as_it_did(tmp_path):
    policy = trained("meta.pool_size=2")
    policy.save(tmp_path)
    assert evaluate(tmp_path) == evaluate(policy)


@pytest.mark.parametrize("name", ["format-1-per-pair", "format-1-shared"])
def test_a_policy_from_an_earlier_release_still_acts_as_it_did(name):
    expected = json.loads((SAVED / name / "expected.json").read_text())
    assert evaluate(SAVED / name)["success_rate"] == pytest.approx(expected["success_rate"], abs=0.02)


def test_a_baseline_alone_meets_the_same_episodes_as_beside_a_policy():
    assert (
        evaluate(trained())["baselines"]["random"]["success_rate"] == evaluate("random", TINY)["success_rate"]
    )


def bandit(*overrides):
    config = load_config("examples/bandit.yaml", overrides)
    trainer = Trainer(make_problem(config))
    trainer.step(trainer.problem.tasks("train"))
    return Policy(config, trainer.pool)


def test_each_point_of_the_curve_is_the_score_after_that_many_steps():
    policy = trained("meta.inner_steps=2", "meta.inner_lr=0.2", "adapt.batch_size=4", "adapt.lr=0.02")
    report = evaluate(policy)
    curve = {point["adaptation_steps"]: point["success_rate"] for point in report["adaptation"]}
    assert list(curve) == [0, 1, 2, 10, 40] and len(set(curve.values())) == 5
    assert curve == {steps: evaluate(policy, {"adapt.steps": steps})["success_rate"] for steps in curve}
    assert (curve[0], curve[40]) == (report["before"]["success_rate"], report["success_rate"])
    assert [row["iteration"] for row in adaptation_metrics(report)] == list(curve)


def test_no_row_says_adapted_when_nothing_adapts():
    still, moving = (evaluate(trained(f"adapt.steps={steps}")) for steps in (0, 1))
    assert [name for name, _ in score_rows(still)] == ["mmfq", "random"] and not still["adaptation"]
    assert [name for name, _ in score_rows(moving)] == ["mmfq, adapted", "mmfq, before adapting", "random"]
    assert not any("adapting" in name for name in score_metrics(still))


def test_adapting_leaves_the_policy_alone_and_scores_the_blend_that_it_saves():
    policy = bandit("meta.pool_size=2", "task=test-1")
    before = [slot["values"].clone() for slot in policy.pool.slots]
    result, report = adapt(policy)
    assert all(slot["values"].equal(old) for slot, old in zip(policy.pool.slots, before, strict=True))
    (entry,) = report["tasks"]["test-1"]["pool_entries"]
    task, seed = episodes(policy.problem, "test")[0]
    adapted = policy.with_overrides({"adapt.steps": report["check"]["kept_steps"]}).adapted_weights(
        task, seed
    )[0]
    assert result.pool.slots[entry]["values"].allclose((before[entry] + adapted["values"]) / 2)
    assert result.pool.slots[1 - entry]["values"].equal(before[1 - entry])
    assert result.deployed().pool.slots[0]["values"].equal(result.pool.slots[entry]["values"])
    assert evaluate(result)["payoff"] == report["payoff"] > report["before"]["payoff"]
    assert result.adapted_to == ["test-1"]


def test_adapting_that_does_harm_is_not_saved():
    good = adapt(bandit())[0]
    good.problem.loss = lambda *arguments: -Bandit.loss(good.problem, *arguments)
    result, report = adapt(good)
    start, *tried = (one["payoff"] for one in report["check"]["scores"])
    assert min(tried) < start - 0.3
    assert result.pool.slots[0]["values"].equal(good.pool.slots[0]["values"])
    assert (report["check"]["kept_steps"], report["adapted"], report["payoff"]) == (0, False, start)


def test_a_gain_on_the_reported_episode_alone_is_not_trusted(monkeypatch):
    policy = bandit()
    monkeypatch.setattr(Bandit, "score_afresh", lambda *arguments: Scores({"payoff": 0.5}))
    assert adapt(policy)[0].pool.slots[0]["values"].equal(policy.pool.slots[0]["values"])
    assert evaluate(policy)["payoff"] > evaluate(policy)["before"]["payoff"]


def test_a_policy_that_is_scored_unadapted_still_adapts_on_request():
    policy = bandit("adapt.steps=0", "adapt.steps_on_request=40")
    report = evaluate(policy)
    assert report["payoff"] == report["before"]["payoff"] < adapt(policy)[1]["payoff"]


def test_none_starts_each_task_from_scratch_until_it_has_been_adapted():
    policy = bandit("meta.method=none")
    task = policy.problem.tasks("test")[0]
    fresh = policy.adapted_weights(task, 0)[0]["values"]
    policy.pool.slots[0]["values"].add_(1)
    assert policy.adapted_weights(task, 0)[0]["values"].equal(fresh)
    again = adapt(policy)[0].with_overrides({"adapt.steps": policy.config.adapt.steps})
    assert not again.adapted_weights(task, 0)[0]["values"].equal(fresh)


def test_an_export_holds_the_weights_and_the_pool_entry_that_were_scored(tmp_path):
    policy = trained("meta.pool_size=2", "task=test-1")
    scored, exported, score = [], [], policy.problem.score
    policy.problem.score = lambda weights, *rest: scored.append(copied(weights)) or score(weights, *rest)
    policy.problem.export = lambda weights, path: exported.append(weights)
    evaluate(policy)
    policy.export(tmp_path / "pair.onnx")
    assert exported[0]["output"].equal(scored[-1]["output"]) and not scored[0]["output"].equal(
        scored[-1]["output"]
    )


def test_a_change_of_the_pool_rule_takes_effect_or_is_refused():
    by_bins = bandit("meta.pool_size=3", "meta.pool_rule=paper", "meta.pool_spacing=0.2")
    by_bins.pool.centres[:] = by_bins.pool.centres[::-1].copy()
    entries = [
        [task["pool_entries"] for task in evaluate(by_bins, changes)["tasks"].values()]
        for changes in ([], ["meta.pool_rule=nearest"])
    ]
    assert entries[0] != entries[1]
    by_distance = bandit("meta.pool_size=3", "meta.pool_spacing=0.2")
    for change in ("meta.pool_rule=paper", "meta.pool_size=2", "meta.pool_spacing=0.1"):
        with pytest.raises(InputError, match=f"{change.partition('=')[0]}: .*train it anew"):
            evaluate(by_distance, [change])


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (
            "weights.safetensors",
            lambda content: content[:-1] + bytes([content[-1] ^ 1]),
            "safetensors is damaged",
        ),
        ("policy.json", lambda content: content[:50], "policy.json is damaged"),
        ("policy.json", lambda content: b"[]", "policy.json is damaged"),
        ("policy.json", lambda content: content.replace(b'version": 1', b'version": 9'), "format version 9"),
    ],
)
def test_a_damaged_policy_is_named(folder, name, damage, message):
    path = folder / "policy" / name
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=message):
        load_policy(folder)


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("scenario.pairs=5", "with scenario.pairs changed"),
        ("task=test-9", "no held-out task"),
        ("device=cuda:99", "CUDA"),
    ],
)
def test_an_override_that_cannot_work_is_named(folder, word, message):
    with pytest.raises(InputError, match=message):
        evaluate(folder, [word])


def test_a_misspelt_baseline_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean 'random'"):
        evaluate("randon")
