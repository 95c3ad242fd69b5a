import pytest
import torch

from rayjam.config.localization import LearningSettings
from rayjam.localization import grid_view
from rayjam.localization.grid_view import CELL_LENGTH, centred_cells, grid_means
from rayjam.localization.losses import action_loss, joint_loss
from rayjam.localization.networks import policy_weights
from rayjam.meta import adapt_weights
from rayjam.meta.inner import inner_step, network_weights, starting_weights
from rayjam.meta.weights import as_leaves, collected, gradient
from rayjam.policy import evaluate, make_problem
from tests.localization.conftest import train

TASK = {"category": "red", "shots": 3}


@pytest.mark.parametrize(
    ("box", "expected"),
    [
        ([0, 0, 1, 1], [[1, 2], [3, 4]]),
        ([0.5, 0, 1, 0.5], [[2, 2], [2, 2]]),
        # The left bins are two thirds in the first column, and the right ones wholly in the second.
        ([0.25, 0, 1, 1], [[4 / 3, 2], [10 / 3, 4]]),
        # Each bin is half outside the image, where the map is 0.
        ([0, -0.5, 1, 1.5], [[0.5, 1], [1.5, 2]]),
    ],
)
def test_bins_average_the_cells_under_them(box, expected):
    cells = torch.tensor([[1.0, 2], [3, 4]])
    means = grid_means(torch.stack([cells, -10 * cells], 1)[None], torch.tensor([box], dtype=torch.float), 2)
    torch.testing.assert_close(means[0, :, 0], torch.tensor(expected, dtype=torch.float))
    torch.testing.assert_close(means[0, :, 1], -10 * means[0, :, 0])


def test_cells_are_rooted_scaled_and_centred():
    cells = centred_cells(torch.tensor([[9.0, 16], [-900, 1600], [0, 0]]))
    torch.testing.assert_close(cells / CELL_LENGTH, torch.tensor([[-0.1, 0.1], [-0.7, 0.7], [0, 0]]))


def test_every_action_learns_its_own_reward():
    weights = {name: 0 * part for name, part in policy_weights(1, [], torch.Generator()).items()}
    weights["action.0.bias"] += 1
    batch = {"state": torch.zeros(1, 1), "action_rewards": torch.tensor([[1.0] * 6 + [0, -1, -3]])}
    loss = action_loss(weights, weights, batch, LearningSettings(gamma=0, all_actions=True))
    assert loss.item() == pytest.approx((1 + 4 + 16) / 9)


def test_the_second_order_gradient_agrees_with_finite_differences(configure, monkeypatch):
    problem = make_problem(configure("voc-maml"))
    meta, start = problem.config.meta, starting_weights(problem, 0)
    support, query = (collected(problem.stream(TASK, 0, role), start) for role in ("support", "query"))
    start, support, query = (
        {name: part.double() if part.is_floating_point() else part for name, part in one.items()}
        for one in (start, support, query)
    )
    single = grid_view._centred_maps
    monkeypatch.setattr(grid_view, "_centred_maps", lambda *key: single(*key).double())

    def query_loss(leaves, second_order=True):
        weights = network_weights(leaves)
        adapted = inner_step(meta, leaves, weights, problem.loss(weights, weights, support), second_order)
        return problem.loss(adapted, weights, query)

    leaves, generator = as_leaves(start), torch.Generator().manual_seed(0)
    exact, first_order = (gradient(query_loss(leaves, order), leaves) for order in (True, False))
    for name in ("projection.weight", "action.0.weight", "step_size:projection.weight"):
        nudge = 1e-7 * torch.randn(start[name].shape, generator=generator, dtype=torch.double)
        up, down = (query_loss(as_leaves(start | {name: start[name] + way * nudge})) for way in (1, -1))
        change = pytest.approx((up - down).item() / 2, rel=1e-4, abs=0)
        assert (exact[name] * nudge).sum().item() == change
        assert name.startswith("step_size") or (first_order[name] * nudge).sum().item() != change


@pytest.mark.parametrize("all_actions", [True, False])
def test_the_loss_sees_what_the_actor_saw(configure, all_actions):
    changes = {} if all_actions else {"learning__all_actions": False, "learning__gamma": 0.5}
    problem = make_problem(configure("voc-maml", **changes))
    weights, target = problem.initial_weights(0), problem.initial_weights(0)
    batch = collected(problem.stream(TASK, 0, "support"), weights)
    as_stored = joint_loss(weights, target, batch, problem.config.learning)
    assert problem.loss(weights, target, batch).item() == pytest.approx(as_stored.item(), rel=1e-5)


@pytest.mark.parametrize(("view", "only_the_projection"), [("grid", True), ("pooled", False)])
def test_inner_steps_change_only_the_projection_of_a_view_that_has_one(configure, view, only_the_projection):
    problem = make_problem(configure("voc-maml", agent__view=view))
    start = starting_weights(problem, 0)
    adapted, _ = adapt_weights(problem, start, TASK, 0, problem.config.meta.inner_steps)
    changed = {name for name in adapted if not adapted[name].equal(start[name])}
    assert changed == ({"projection.weight", "projection.bias"} if only_the_projection else set(adapted))


def test_one_inner_step_finds_an_unseen_colour(configure):
    config = configure("voc-maml", iterations=60, adapt__steps=1, meta__outer_lr=0.005, episodes=2)
    report = evaluate(train(config))
    assert report["mean_iou"] > report["before"]["mean_iou"]
    assert report["accuracy"] > report["baselines"]["centre-box"]["accuracy"] + 0.2
