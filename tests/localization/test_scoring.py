import numpy as np
import pytest
import torch

from rayjam.localization import problem as problem_module
from rayjam.localization.boxes import STOP
from rayjam.localization.predict import predict
from rayjam.policy import make_problem
from tests.localization.generated import write_photos


def images_scored_afresh(problem, monkeypatch):
    """Each repeat's images, and the examples."""
    task, seen = problem.tasks("test")[0], []

    def watched(agent, weights, images, seed):
        seen.append(set(images))
        return predict(agent, weights, images, seed)

    monkeypatch.setattr(problem_module, "predict", watched)
    for repeat in range(problem.config.adapt.checks):
        assert 0 < problem.score_afresh(problem.initial_weights(0), task, 0, repeat).metrics["mean_iou"] < 1
    assert not set.union(*seen) & {photo.path for photo in problem.catalogue.dataset.test}
    return seen, {photo.path for photo in problem.catalogue.examples(task, 0)}


def test_fresh_images_are_neither_examples_nor_test_images(configure, monkeypatch):
    seen, examples = images_scored_afresh(make_problem(configure("voc-maml", shots=2)), monkeypatch)
    assert sorted(map(len, seen)) == [3, 3, 4]
    assert len(set.union(*seen, examples)) == 12


@pytest.mark.parametrize("left", [0, 1])
def test_a_small_folder_is_checked_on_its_examples_too(configure, monkeypatch, tmp_path, caplog, left):
    write_photos(tmp_path, tmp_path, ["cyan"] * 8)
    count = len(make_problem(configure(data=str(tmp_path))).catalogue.dataset.train)
    problem = make_problem(configure("voc-maml", data=str(tmp_path), shots=count - left))
    seen, examples = images_scored_afresh(problem, monkeypatch)
    assert all(len(one) == count and examples <= one for one in seen)
    assert caplog.text.count("includes the examples") == 1


@pytest.mark.parametrize("preset", ["voc-fewshot", "voc-maml"])
def test_an_outside_policy_is_scored_like_our_own_without_regression(configure, preset):
    problem = make_problem(configure(preset, search__starts=0, search__max_steps=6))
    task, weights = problem.tasks("test")[0], problem.initial_weights(0)
    weights["regression.2.weight"] *= 0

    def policy(names, observations):
        assert len(names) == len(observations)
        return problem.action_logits(weights, torch.from_numpy(observations)).argmax(1).numpy()

    ours, outside = problem.score(weights, task, 0), problem.score_outside(policy, task, 0)
    assert outside.samples["iou"] == pytest.approx(ours.samples["iou"], abs=1e-5)
    assert outside.metrics["steps"] == ours.metrics["steps"] > 1
    stopping = problem.score_outside(lambda names, _: np.full(len(names), STOP), task, 0).metrics
    assert stopping["mean_iou"] == problem.score_baseline("whole-image", task, 0).metrics["mean_iou"]
    assert stopping["steps"] == stopping["stop_rate"] == 1
