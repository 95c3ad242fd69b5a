import numpy as np
import pytest
import torch

from rayjam.config import MetaSettings, load_config
from rayjam.errors import RunError
from rayjam.meta import Trainer, run_group
from rayjam.meta.inner import STEP_SIZE, inner_step
from rayjam.meta.methods import task_gradient
from rayjam.meta.weights import as_leaves, gradient
from rayjam.policy import Policy, evaluate, make_problem

METHODS = ["maml", "first-order", "reptile", "joint", "none"]
TINY = [
    "scenario.pairs=3",
    "scenario.channels=4",
    "agent.hidden=5",
    "meta.inner_lr=0.3",
    "meta.inner_steps=2",
]


def bandit(*overrides):
    return make_problem(load_config("examples/bandit.yaml", overrides))


def run(trainer, iterations):
    for _ in range(iterations):
        trainer.step(trainer.problem.tasks("train")[trainer.iteration % 2 :][:2])
    return trainer


class Replayed:
    """A stream that hands out the batches it is given, so that the objective is a smooth function."""

    def __init__(self, batches):
        self.batches = iter(batches)

    def collect(self, weights):
        return next(self.batches)


@pytest.mark.parametrize("preset", ["mmfq", "mmfq-shared"])
def test_the_second_order_gradient_matches_finite_differences_and_the_first_order_one_does_not(preset):
    problems = {
        method: make_problem(load_config(preset, [*TINY, f"meta.method={method}", "agent.rollout_slots=4"]))
        for method in ("maml", "first-order")
    }
    problem = problems["maml"]
    task, single = problem.tasks("train")[0], problem.initial_weights(0)
    stream = problem.stream(task, 0, "support")
    batches = [
        {k: v.double() if v.is_floating_point() else v for k, v in stream.collect(single).items()}
        for _ in range(3)
    ]
    generator = torch.Generator().manual_seed(0)
    # The noise moves every unit off its kink.
    weights = {k: v.double() + 0.05 * torch.randn(v.shape, generator=generator) for k, v in single.items()}
    direction = {k: torch.randn(v.shape, generator=generator).double() for k, v in single.items()}

    def objective(step):
        adapted = {k: (weights[k] + step * direction[k]).requires_grad_() for k in weights}
        for batch in batches[:2]:
            slope = gradient(problem.loss(adapted, weights, batch), adapted)
            adapted = {k: adapted[k] - 0.3 * slope[k] for k in adapted}
        return problem.loss(adapted, weights, batches[2]).item()

    slopes = {}
    for method, one in problems.items():
        one.stream = lambda task, seed, role: Replayed(batches[:2] if role == "support" else batches[2:])
        found, _ = task_gradient(one, weights, weights, task, 0)
        slopes[method] = sum((found[k] * direction[k]).sum().item() for k in found)
    expected = (objective(1e-7) - objective(-1e-7)) / 2e-7
    assert slopes["maml"] == pytest.approx(expected, rel=1e-5)
    assert slopes["first-order"] != pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("method", ["maml", "first-order"])
def test_the_start_loss_averages_the_support_gradient_into_the_task_gradient(method):
    plain, anchored = (bandit(f"meta.method={method}", f"meta.start_loss={on}") for on in (False, True))
    task, weights = plain.tasks("train")[0], plain.initial_weights(0)
    leaves = as_leaves(weights)
    support = gradient(plain.loss(leaves, {}, plain.stream(task, 0, "support").collect(weights)), leaves)
    query, both = (task_gradient(one, weights, weights, task, 0)[0] for one in (plain, anchored))
    assert not torch.allclose(support["values"], query["values"])
    assert torch.allclose(both["values"], (support["values"] + query["values"]) / 2)


def test_a_learnt_step_size_stops_growing_at_a_hundred_times_its_start():
    meta = MetaSettings(inner_lr=0.5, learn_inner_lr=True)
    weights = as_leaves({"w": torch.zeros(2)})
    moved = inner_step(meta, {STEP_SIZE + "w": torch.tensor([0.0, 9.0])}, weights, weights["w"].sum())
    assert moved["w"].tolist() == [-0.5, -50]


@pytest.mark.parametrize("method", METHODS)
def test_every_method_learns_the_worked_example(method):
    problem = bandit(f"meta.method={method}")
    report = evaluate(Policy(problem.config, run(Trainer(problem), 10).pool))
    assert report["payoff"] > 0.7 > report["baselines"]["random"]["payoff"]
    assert report["before"]["payoff"] < 0.5


@pytest.mark.parametrize("method", METHODS)
def test_outer_updates_lower_the_loss_on_training_tasks(method):
    problem = bandit(f"meta.method={method}")
    batch = problem.stream(problem.tasks("train")[0 if method == "none" else 1], 9, "query").collect(
        problem.initial_weights(0)
    )
    trainer = Trainer(problem)
    before = problem.loss(trainer.pool.slots[0], {}, batch).item()
    assert problem.loss(run(trainer, 30).pool.slots[0], {}, batch).item() < 0.6 * before


@pytest.mark.parametrize("method", METHODS)
def test_a_restored_trainer_ends_exactly_as_an_undisturbed_one(method):
    overrides = [
        *TINY,
        f"meta.method={method}",
        "meta.pool_size=2",
        "meta.online_steps=25",
        "adapt.batch_size=8",
    ]
    problem = make_problem(load_config("mmfq", [*overrides, "adapt.replay_size=40", "meta.inner_lr=0.01"]))
    restored = Trainer(problem)
    restored.load_state(run(Trainer(problem), 2).state())
    expected, found = run(Trainer(problem), 5).state(), run(restored, 3).state()
    assert expected.keys() == found.keys()
    assert all(np.array_equal(expected[key], found[key]) for key in expected)


def test_a_group_depends_only_on_its_arguments():
    problem = bandit()
    broadcast, groups = Trainer(problem).plan(problem.tasks("train"))
    first, _, again = (run_group(problem, broadcast, groups[i]).gradients[0]["values"] for i in (0, 1, 0))
    assert np.array_equal(first, again) and first.any()


def test_a_diverging_loss_fails_the_run():
    with pytest.raises(RunError, match="diverged"):
        run(Trainer(bandit("meta.outer_lr=1e6")), 5)
