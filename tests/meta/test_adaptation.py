import numpy as np
import pytest
import torch

from rayjam.config import load_config
from rayjam.errors import InputError
from rayjam.meta import Trainer, adapt_weights
from rayjam.meta.inner import STEP_SIZE, starting_weights
from rayjam.meta.learners.ppo import ILLEGAL, LatestBatch, advantages, clipped_objective, shortfall
from rayjam.meta.methods import task_gradient
from rayjam.policy import make_problem

TINY = [
    "scenario.pairs=3",
    "scenario.channels=4",
    "agent.hidden=5",
    "meta.inner_lr=0.3",
    "meta.inner_steps=2",
]


def jamming(*overrides):
    return make_problem(load_config("mmfq", [*TINY, *overrides]))


@pytest.mark.parametrize("method", ["maml", "first-order"])
def test_adapting_begins_with_the_very_steps_that_training_took(method):
    problem = jamming(f"meta.method={method}", "meta.learn_inner_lr=true")
    task, start = problem.tasks("train")[0], starting_weights(problem, 0)
    start[STEP_SIZE + "output"] += 0.1
    scored, loss = [], problem.loss
    problem.loss = lambda weights, *rest: scored.append(weights) or loss(weights, *rest)
    task_gradient(problem, start, start, task, 7)
    in_training = scored[-1]
    adapted, curve = adapt_weights(problem, start, task, 7, 2)
    assert all(adapted[name].equal(in_training[name]) for name in in_training) and len(curve.losses) == 2
    assert not adapted["output"].equal(start["output"]) and adapted.keys() == {
        "input",
        "output",
        "output_bias",
    }


def test_inner_steps_change_only_the_chosen_weights_and_fine_tuning_changes_all():
    problem = jamming("meta.inner_weights=[output*]", "adapt.batch_size=2")
    start, changed = starting_weights(problem, 0), {}

    def watch(steps, weights):
        changed[steps] = [name for name in weights if not weights[name].equal(start[name])]

    adapt_weights(problem, start, problem.tasks("test")[0], 0, 4, watch=watch)
    inner = ["output", "output_bias"]
    assert changed == {0: [], 1: inner, 2: inner, 3: inner, 4: ["input", *inner]}
    with pytest.raises(InputError, match=r"no weights match 'outptu'.*did you mean 'output'"):
        Trainer(jamming("meta.inner_weights=[outptu]"))


@pytest.mark.parametrize("method", ["maml", "first-order"])
def test_a_step_size_that_is_far_too_small_is_learnt_upwards(method):
    changes = [f"meta.method={method}", "meta.inner_lr=0.1", "meta.learn_inner_lr=true", "meta.outer_lr=0.02"]
    trainer = Trainer(make_problem(load_config("examples/bandit.yaml", changes)))
    for _ in range(30):
        trainer.step(trainer.problem.tasks("train"))
    assert trainer.pool.slots[0][STEP_SIZE + "values"][:5].min() > 0.2


def test_advantages_run_back_along_each_agents_own_transitions():
    found = advantages(torch.tensor([1.0, 10, 2, 20, 4]), torch.tensor([0, 1, 0, 1, 0]), 0.5)
    assert found.tolist() == [3, 20, 4, 20, 4]


def test_the_clip_caps_a_gain_and_never_a_loss():
    ratio, advantage = torch.tensor([1.5, 1.5, 0.5, 0.5]), torch.tensor([1.0, -1, 1, -1])
    assert clipped_objective(ratio, advantage, 0.25).tolist() == [1.25, -1.5, 0.5, -0.75]


def test_only_a_legal_action_below_its_floor_falls_short():
    log_chances = torch.tensor([[0.0, -5, ILLEGAL], [-0.7, -0.7, ILLEGAL]])
    assert shortfall(log_chances, 2 / np.e**3).tolist() == pytest.approx([1, 0])


def test_on_policy_memory_passes_evenly_over_the_newest_batch_alone():
    memory = LatestBatch()
    for start in (0, 6):
        memory.add({"action": torch.arange(start, start + 6)})
    drawn = torch.cat([one["action"] for one in memory.minibatches(4, 3, np.random.default_rng(0))])
    assert sorted(drawn.tolist()) == sorted([*range(6, 12)] * 2)
