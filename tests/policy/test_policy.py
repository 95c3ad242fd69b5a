import json
from pathlib import Path

import pytest

from rayjam.config import load_config
from rayjam.errors import InputError
from rayjam.meta import Trainer
from rayjam.policy import Policy, adapt, evaluate, load_policy, make_problem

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


def test_adapting_leaves_the_policy_alone_and_blends_only_the_matching_slot():
    policy = trained("meta.pool_size=2", "task=test-1")
    before = [slot["output"].clone() for slot in policy.pool.slots]
    result, report = adapt(policy)
    assert all(slot["output"].equal(old) for slot, old in zip(policy.pool.slots, before, strict=True))
    assert sorted(slot["output"].equal(old) for slot, old in zip(result.pool.slots, before, strict=True)) == [
        False,
        True,
    ]
    assert (result.adapted_to, list(report["tasks"])) == (["test-1"], ["test-1"])


def test_a_policy_that_is_scored_unadapted_still_adapts_on_request():
    policy = trained("adapt.steps=0", "adapt.steps_on_request=40")
    report = evaluate(policy)
    assert report["success_rate"] == report["before"]["success_rate"]
    assert not adapt(policy)[0].pool.slots[0]["output"].equal(policy.pool.slots[0]["output"])


def test_none_starts_each_task_from_scratch_until_it_has_been_adapted():
    policy = trained("meta.method=none")
    task = policy.problem.tasks("test")[0]
    fresh = policy.adapted_weights(task, 0)[0]["output"]
    policy.pool.slots[0]["output"].add_(1)
    assert policy.adapted_weights(task, 0)[0]["output"].equal(fresh)
    assert not adapt(policy)[0].adapted_weights(task, 0)[0]["output"].equal(fresh)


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
