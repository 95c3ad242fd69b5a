import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import parallel_api_test

from rayjam.errors import InputError
from rayjam.localization import gym_env, parallel_env
from rayjam.localization.boxes import STOP
from rayjam.localization.predict import predict
from tests.localization.generated import tiny_overrides


@pytest.fixture
def settings(world):
    return tiny_overrides(world, vgg=True)


@pytest.mark.filterwarnings("ignore:.*infinity")
def test_both_views_pass_their_libraries_checks(settings):
    parallel_api_test(parallel_env("red", **settings), num_cycles=50)
    check_env(gym_env("red", **settings), skip_render_check=True)


def test_rewards_follow_the_reported_iou_until_the_time_out(settings):
    env, rng = gym_env("red", **settings), np.random.default_rng(0)
    _, info = env.reset(seed=0)
    for step in range(1, 41):
        before = info["iou"]
        _, reward, terminated, truncated, info = env.step(rng.integers(STOP))
        assert reward == np.sign(round(info["iou"] - before, 6))
        assert (terminated, truncated) == (False, step == 40)


def test_an_agent_leaves_when_it_stops(settings):
    env = parallel_env("red", **settings)
    env.reset()
    _, rewards, terminated, _, _ = env.step({"image_0": 5, "image_1": STOP, "image_2": 7})
    assert rewards["image_1"] == -3 and terminated["image_1"] and env.agents == ["image_0", "image_2"]
    assert env.step({"image_0": STOP, "image_2": STOP})[4]["image_2"]["box"] == pytest.approx(
        [0, 0.1, 1, 0.9]
    )
    env.reset()
    with pytest.raises(InputError, match="image_1 needs an action"):
        env.step({"image_0": 0, "image_1": 9, "image_2": 0})


def test_acting_in_the_view_retraces_the_batched_search(trained):
    policy = trained.with_overrides({"search.starts": 0, "search.max_steps": 5})
    problem, task = policy.problem, policy.problem.tasks("test")[0]
    weights, _ = policy.adapted_weights(task, 0)
    weights["action.1.bias"][STOP] -= 1  # so that it searches for a while
    env = problem.environment(weights, task, 0)
    observations, infos = env.reset()
    paths = {agent: [] for agent in env.agents}
    while env.agents:
        logits = problem.action_logits(
            weights, torch.tensor(np.stack([observations[one] for one in env.agents]))
        )
        for agent in env.agents:
            paths[agent].append(infos[agent]["box"])
        observations, _, _, _, infos = env.step(dict(zip(env.agents, logits.argmax(1).tolist(), strict=True)))
    expected = predict(problem.agent, weights, [photo.path for photo in problem.catalogue.examples(task, 0)])
    assert list(paths.values()) == [found[0].path.tolist() for found in expected]
    assert max(map(len, paths.values())) > 1
