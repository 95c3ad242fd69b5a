import json
import re
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from rayjam.config.localization import LearningSettings
from rayjam.errors import InputError
from rayjam.localization import ridge
from rayjam.localization.boxes import STOP
from rayjam.localization.experience import explore
from rayjam.localization.losses import joint_loss
from rayjam.localization.networks import policy_weights
from rayjam.localization.predict import predict
from rayjam.meta.methods import task_gradient
from rayjam.policy import evaluate, load_policy, make_problem
from tests.localization.conftest import train
from tests.localization.generated import HELD_OUT, annotation, write_photos

TASK = {"category": "red", "shots": 3}


def test_the_joint_loss_by_hand():
    weights = {name: 0 * part for name, part in policy_weights(1, [], torch.Generator()).items()}
    weights["action.0.bias"] += torch.arange(9.0)
    target = weights | {"action.0.bias": torch.full((9,), 4.0)}
    batch = {
        "state": torch.zeros(2, 1),
        "next_state": torch.zeros(2, 1),
        "action": torch.tensor([1, STOP]),
        "reward": torch.tensor([1.0, 3.0]),
        "iou": torch.tensor([0.5, 0.7]),
        "offsets": torch.tensor([[9.0, 9, 9, 9], [0.1, -0.6, 0, 0]]),
    }
    action = ((1 + 0.5 * 4 - 1) ** 2 + (3 - 8) ** 2) / 2
    regression = 0.5 * 0.5**2 + (3 - 0.5)  # in units of 0.2
    loss = joint_loss(weights, target, batch, LearningSettings(gamma=0.5, regression_weight=2))
    assert loss.item() == pytest.approx(action + 2 * regression)


def test_exploration_is_epsilon_greedy_and_guided():
    values, rewards = torch.eye(9)[[0] * 9000], torch.eye(9)[[4] * 9000]
    actions = explore(values, rewards, LearningSettings(epsilon=0.6, guided=0.25), np.random.default_rng(0))
    shares = actions.bincount() / len(actions)
    assert shares[[0, 4, 8]].tolist() == pytest.approx([0.4 + 0.05, 0.15 + 0.05, 0.05], abs=0.015)


def test_the_ridge_solve_agrees_with_least_squares():
    generator = torch.Generator().manual_seed(0)
    inputs, wanted, directions = (
        torch.randn(*shape, generator=generator) for shape in ((20, 5), (20,), (5, 2))
    )
    stacked = np.vstack([inputs, directions.T, 0.3**0.5 * np.eye(5)])
    expected = np.linalg.lstsq(stacked, np.pad(wanted, (0, 7)))[0]
    assert ridge.solve(inputs.T @ inputs, inputs.T @ wanted, 0.3, directions).numpy() == pytest.approx(
        expected, abs=1e-5
    )


@pytest.mark.parametrize(("method", "learns_the_fit"), [("maml", True), ("first-order", False)])
def test_maml_differentiates_through_the_ridge_solve(configure, method, learns_the_fit):
    problem = make_problem(configure(meta__method=method))
    weights = problem.initial_weights(0)
    gradient, _ = task_gradient(problem, weights, weights, TASK, 0)
    assert (
        bool(gradient["ridge.directions"].any())
        == bool(gradient["ridge.log_penalty"].any())
        == learns_the_fit
    )


@pytest.mark.parametrize("preset", ["voc-fewshot", "voc-maml"])
@pytest.mark.parametrize("method", ["maml", "first-order", "reptile", "joint", "none"])
def test_every_method_trains_both_agents_repeatably(configure, preset, method):
    config = configure(preset, meta__method=method, meta__inner_steps=1, meta__online_steps=5, iterations=1)
    first, second = (train(config).pool.slots[0] for _ in range(2))
    assert all(first[name].equal(second[name]) for name in first)
    assert first["action.0.bias"].any()  # it starts at zero


def test_the_few_shot_agent_finds_unseen_colours(trained, tmp_path):
    trained.save(tmp_path)
    report = evaluate(load_policy(tmp_path))
    assert list(report["tasks"]) == HELD_OUT
    assert report["accuracy"] > 0.9 and report["ap50"] > 0.8
    assert max(report["before"]["accuracy"], report["baselines"]["centre-box"]["accuracy"]) < 0.7


@pytest.mark.parametrize(("view", "all_actions"), [("grid", True), ("pooled", True), ("pooled", False)])
def test_the_papers_agent_learns_a_category_from_scratch(configure, view, all_actions):
    config = configure(
        "voc-scratch",
        agent__view=view,
        learning__all_actions=all_actions,
        learning__gamma=0 if all_actions else 0.3,
        adapt__batch_size=32,
        iterations=0,
        shots=12,
        task="cyan",
        adapt__steps=700,
        adapt__lr=0.003,
        agent__hidden=[64],
    )
    report = evaluate(train(config))
    assert report["mean_iou"] > report["baselines"]["centre-box"]["mean_iou"] > report["before"]["mean_iou"]


def test_crop_features_are_a_setting_that_learns(configure):
    policy = train(
        configure("voc-scratch", agent__view="crop", iterations=0, negatives=2, task="cyan", adapt__steps=40)
    )
    weights, curve = policy.adapted_weights(task := policy.problem.tasks("test")[0], 0)
    assert np.mean(curve.losses[-5:]) < 0.8 * np.mean(curve.losses[:5])
    assert policy.problem.score(weights, task, 0).metrics["mean_iou"] > 0


def test_a_policy_saved_before_the_grid_view_keeps_its_settings(configure, tmp_path):
    old = {"learning__all_actions": False, "learning__partway_starts": 0, "meta__learn_inner_lr": False}
    policy = train(configure("voc-maml", agent__view="pooled", **old))
    policy.save(tmp_path)
    saved = json.loads((tmp_path / "policy.json").read_text())
    config = saved["config"]
    del (
        config["agent"]["grid_channels"],
        config["learning"]["all_actions"],
        config["learning"]["partway_starts"],
    )
    (tmp_path / "policy.json").write_text(json.dumps(saved))
    assert evaluate(load_policy(tmp_path)) == evaluate(policy)


def test_the_pool_gives_each_colour_its_own_slot(configure):
    policy = train(
        configure("voc-pool", iterations=10, meta__pool_size=10, meta__pool_spacing=0.15, meta__pool_warmup=0)
    )
    tasks = policy.problem.tasks("train")
    slots = [{policy.pool.match(policy.problem, task, seed) for seed in range(3)} for task in tasks]
    assert len(set.union(*slots)) == sum(map(len, slots)) >= len(tasks)


def test_examples_queries_and_validation_images_are_apart(configure):
    problem = make_problem(configure())
    catalogue = problem.catalogue
    for seed in range(5):
        seen = [set(problem.stream(TASK, seed, role).env.paths) for role in ("support", "online", "query")]
        assert seen[0] == seen[1] and len(seen[0]) == 3 and not seen[0] & seen[2]
    training = set(catalogue.needed("train"))
    assert not any(photo.boxes(name) for photo in training for name in HELD_OUT)
    for task in problem.tasks("validation"):
        scored = set(catalogue.exam(task, 0).photos)
        assert (
            task["name"] not in HELD_OUT and not scored & training and scored < set(catalogue.dataset.train)
        )


def without_labels(world, folder, pattern, names):
    """A copy of the data set in which these files have lost these categories' objects."""
    shutil.copytree(world / "VOCdevkit", folder)
    for path in folder.glob(f"*/Annotations/{pattern}"):
        path.write_text(re.sub(rf"<object><name>({names})<.*</object>", "", path.read_text()))
    return str(folder)


def test_training_is_unchanged_without_the_held_out_labels(world, configure, tmp_path):
    stripped = without_labels(world, tmp_path / "kit", "*", "|".join(HELD_OUT))
    one, other = (train(config).pool.slots[0] for config in (configure(), configure(data=stripped)))
    assert all(one[name].equal(other[name]) for name in one)


@pytest.mark.parametrize("preset", ["voc-fewshot", "voc-maml"])
def test_predictions_are_unchanged_without_the_test_labels(world, configure, trained, tmp_path, preset):
    policy = trained if preset == "voc-fewshot" else train(configure(preset))
    blind = policy.with_overrides({"data": without_labels(world, tmp_path / "kit", "*test*", r"\w+")})
    assert not any(photo.instances for photo in blind.problem.catalogue.dataset.test)
    answers = []
    for one in (policy, blind):
        weights, _ = one.adapted_weights(one.problem.tasks("test")[0], 0)
        images = [photo.path for photo in one.problem.catalogue.dataset.test]
        found = predict(one.problem.agent, weights, images)
        answers.append([[(box.box.tolist(), box.score, len(box.path)) for box in boxes] for boxes in found])
    assert answers[0] == answers[1]


@pytest.mark.parametrize(("action", "steps", "refined"), [(STOP, 1, True), (4, 40, False)])
def test_only_a_stop_is_followed_by_regression(configure, action, steps, refined):
    problem = make_problem(configure("voc-maml", search__refine_timeouts=False))
    weights = problem.initial_weights(0)
    weights["action.1.bias"][action], weights["regression.2.bias"][2:] = 100, -3
    ((found,),) = predict(problem.agent, weights, [problem.catalogue.dataset.test[0].path])
    assert (len(found.path), found.stopped, found.box.tolist() != [0, 0, 1, 1]) == (steps, refined, refined)


def test_sampled_negatives_stand_for_all(configure):
    problem = make_problem(configure(negatives=5))
    exam = problem.catalogue.exam(problem.tasks("test")[0], 0)
    assert len(exam.photos) == 6 + 5 and sum(exam.weights) == len(problem.catalogue.dataset.test)


def test_a_flat_folder_with_its_own_names_trains_and_draws(configure, tmp_path):
    write_photos(tmp_path, tmp_path, ["red", "blue"] * 12)
    for path in tmp_path.glob("*.xml"):
        path.write_text(path.read_text().replace(">blue<", ">../clé $1<"), encoding="utf-8")
    Image.new("RGB", (96, 80)).save(tmp_path / "nothing.png")
    (tmp_path / "nothing.xml").write_text(annotation([]))
    policy = train(configure(data=str(tmp_path), categories__test="../clé $1", validation_share=0))
    (task,) = policy.problem.tasks("test")
    assert list(evaluate(policy)["tasks"]) == ["../clé $1"]
    (drawn,) = policy.problem.draw(policy.adapted_weights(task, 0)[0], task, 0, tmp_path / "out")
    assert drawn.parent == tmp_path / "out" and Image.open(drawn).width > 300


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"categories__test": ["cyaan"]}, "'cyaan' .did you mean 'cyan'"),
        ({"shots": 13}, "'cyan' needs 13 labelled images"),
        ({"categories__train": ["cyan"]}, "'cyan' is listed twice"),
        ({"agent__view": "pooled"}, "search.starts"),
        ({"learning__all_actions": True}, "gamma above 0"),
    ],
)
def test_bad_settings_are_named(configure, changes, message):
    with pytest.raises(InputError, match=message):
        make_problem(configure(**changes)).check()


@pytest.mark.parametrize("preset", ["voc-fewshot", "voc-maml"])
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_gpu_agrees_with_the_cpu(configure, tmp_path, preset):
    gradients = []
    for device in ("cpu", "cuda"):
        problem = make_problem(
            configure(preset, device=device, cache=str(tmp_path / device), backbone__precision="float32")
        )
        weights = {name: part.to(device) for name, part in problem.initial_weights(0).items()}
        gradient, _ = task_gradient(problem, weights, weights, TASK, 0)
        gradients.append(torch.cat([part.flatten().cpu() for part in gradient.values()]))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.99
