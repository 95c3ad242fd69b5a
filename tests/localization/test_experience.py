import numpy as np
import pytest
import torch

from rayjam.localization.boxes import STOP, WHOLE_IMAGE
from rayjam.meta.rollout import Rollout, hosted_by
from rayjam.meta.weights import collected
from rayjam.policy import make_problem

TASK = {"category": "red", "shots": 3}
NARROWER = 5


def test_each_search_ends_and_restarts_by_itself(configure):
    changes = {"learning__searches": 2, "learning__partway_starts": 0, "search__max_steps": 2}
    problem = make_problem(configure("voc-maml", **changes))
    env = problem.stream(TASK, 0, "support").env
    env.see_with(problem.initial_weights(0))
    first, _ = env.reset()
    assert first.shape == (2, *problem.spaces()[0].shape)

    step = env.step(np.array([[STOP], [NARROWER]]))
    assert (step.terminated.tolist(), step.truncated.tolist()) == ([True, False], [False, False])
    assert step.rewards.shape == (2, 1) and step.rewards[0, 0] == -3
    again, _ = env.reset()
    assert again[1].equal(step.observations[1]) and not again[0].equal(first[0])
    assert env.labels()["image"].tolist() == env.images[[2, 1]].tolist()
    torch.testing.assert_close(env.search.boxes, torch.tensor([WHOLE_IMAGE, (0.1, 0, 0.9, 1)]))

    step = env.step(np.array([[NARROWER], [NARROWER]]))
    assert (step.terminated.tolist(), step.truncated.tolist()) == ([False, False], [False, True])


@pytest.mark.parametrize("preset", ["voc-fewshot", "voc-maml"])
def test_the_hosts_network_chooses_every_greedy_action(configure, preset):
    problem = make_problem(configure(preset, learning__epsilon=0))

    def always_narrower(weights, observations):
        return torch.eye(STOP + 1)[[NARROWER] * len(observations)]

    with hosted_by(lambda _, env, actor: Rollout(env, actor, always_narrower)):
        batch = collected(problem.stream(TASK, 0, "support"), problem.initial_weights(0))
    assert batch["action"].tolist() == [NARROWER] * 16 * 3
    assert batch["reward"].equal(batch["action_rewards"][:, NARROWER])
    assert batch["next_state"][:-16].equal(batch["state"][16:])


def test_running_searches_are_seen_anew_under_new_weights(configure):
    problem = make_problem(configure("voc-maml"))
    stream, weights = problem.stream(TASK, 0, "support"), problem.initial_weights(0)
    assert collected(stream, weights)["state"][:, : problem.agent.view_size - 4].any()
    blind = weights | {"projection.weight": 0 * weights["projection.weight"]}
    assert not collected(stream, blind)["state"][:, : problem.agent.view_size - 4].any()


def test_partway_starts_reach_from_the_whole_image_to_the_object(configure):
    problem = make_problem(configure("voc-maml", learning__searches=200, learning__partway_starts=0.75))
    batch = collected(problem.stream(TASK, 0, "online"), problem.initial_weights(0))
    whole = (batch["box"] == torch.tensor(WHOLE_IMAGE)).all(1)
    assert whole.float().mean() == pytest.approx(0.25, abs=0.1)
    assert batch["iou"][whole].max() < 0.5 and (batch["iou"] > 0.6).float().mean() > 0.05
