import math

import numpy as np
import pytest
import torch

from rayjam.config import load_config
from rayjam.errors import InputError
from rayjam.jamming import Simulator
from rayjam.jamming.agents.network import boltzmann_logits, sample_actions
from rayjam.jamming.kernels import sparse
from rayjam.jamming.kernels.dense import dense_layer
from rayjam.meta import Trainer
from rayjam.policy import Policy, evaluate, make_problem


def problem_of(preset, *overrides):
    return make_problem(load_config(preset, overrides))


def test_three_pairs_loss_by_hand():
    problem = problem_of(
        "mmfq", "scenario.pairs=3", "scenario.channels=2", "scenario.jammers=0", "agent.hidden=1"
    )

    def network(outputs):
        """The hidden unit is the ACK, so Q(a) = ACK × outputs[pair][a] + 0.5."""
        table = torch.zeros(3, 6, 1)
        table[:, 0] = 1
        return {
            "input": table,
            "output": torch.tensor(outputs)[..., None],
            "output_bias": torch.full((3, 2, 1), 0.5),
        }

    columns = torch.zeros(1, 3, 1, dtype=torch.int16)
    batch = {
        "columns": columns,
        "values": torch.tensor([[[1.0], [1.0], [0.0]]]),
        "action": torch.tensor([[0, 1, 1]]),
        "earned": torch.tensor([[1.0, 0.0, 0.5]]),
        "next_columns": columns,
        "next_values": torch.tensor([[[1.0], [0.0], [1.0]]]),
    }
    weights, target = (
        network([[1.0, 9.0], [9.0, 2.0], [9.0, 9.0]]),
        network([[0.0, 3.0], [7.0, 7.0], [-1.0, -2.0]]),
    )
    goals = [1 + 0.95 * 3.5, 0 + 0.95 * 0.5, 0.5 + 0.95 * -0.5]
    expected = sum((goal - q) ** 2 for goal, q in zip(goals, [1.5, 2.5, 0.5], strict=True))
    assert problem.loss(weights, target, batch).item() == pytest.approx(expected)


def test_boltzmann_sampling_favours_high_values_in_proportion():
    uniforms = torch.linspace(0, 0.9999, 10_000)[:, None]
    q_values = torch.tensor([0.0, 0.05 * math.log(3), -9.0]).expand(10_000, 3)
    shares = sample_actions(boltzmann_logits(q_values, 0.05), uniforms).bincount(minlength=3) / 10_000
    assert shares.tolist() == pytest.approx([0.25, 0.75, 0], abs=1e-3)
    assert set(sample_actions(boltzmann_logits(q_values, 0), uniforms).tolist()) == {1}


@pytest.mark.parametrize("width", [5, 16])
@pytest.mark.parametrize("name", ["weighted_rows", "row_products"])
def test_sparse_products_are_the_indexed_ones_with_true_derivatives(name, width):
    torch.manual_seed(0)
    columns = torch.randint(4, (3, 2, 3), dtype=torch.int16)
    shapes = (2, 4, width), columns.shape if name == "weighted_rows" else (2, 3, width)
    table, other = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes)

    def ours(table, other):
        return getattr(sparse, name)(table, columns, other)

    torch.testing.assert_close(ours(table, other), getattr(sparse, f"indexed_{name}")(table, columns, other))
    assert torch.autograd.gradcheck(ours, (table, other))
    assert torch.autograd.gradgradcheck(ours, (table, other), fast_mode=True)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (7, 31), (2, 32), (9, 77)])
@pytest.mark.parametrize("relu", [False, True])
def test_the_dense_layer_is_torchs(rows, columns, relu):
    torch.manual_seed(0)
    matrix, bias, inputs = torch.randn(3, rows, 5), torch.randn(3, rows, 1), torch.randn(3, 5, columns)
    expected = matrix @ inputs + bias
    torch.testing.assert_close(dense_layer(matrix, bias, inputs, relu), expected.relu() if relu else expected)


@pytest.mark.parametrize("preset", ["mmfq", "mmfq-shared"])
@pytest.mark.parametrize("observation", ["paper", "sensing"])
def test_rows_in_any_order_give_the_same_q_values(preset, observation):
    problem = problem_of(
        preset,
        "scenario.pairs=5",
        "scenario.channels=4",
        "agent.hidden=5",
        f"agent.observation={observation}",
    )
    network, weights = problem.network, problem.initial_weights(0)
    world = Simulator(
        problem.config.scenario, 0, senses_energy=observation == "sensing", locates_jammers=True
    )
    world.step([[0, 0, 1, 2, 3]])
    inputs, order = network.encoder(world.readings)(), [3, 0, 4, 1, 2]
    torch.testing.assert_close(
        network.q_values_of_rows(weights, network.rows(inputs)[order]),
        network.q_values(weights, inputs)[0, order],
    )


def test_support_and_query_data_differ():
    problem = problem_of("mmfq", "scenario.pairs=3")
    task, weights = problem.tasks("train")[0], problem.initial_weights(0)
    support, query = (
        problem.stream(task, 0, role).collect(weights)["values"][..., 1] for role in ("support", "query")
    )
    assert support.shape == (32, 3) and not np.isin(support, query).any()


@pytest.mark.parametrize("scenario", ["paper", "reuse"])
def test_mmfq_reaches_a_fixed_assignment_on_held_out_tasks(scenario):
    sizes = [
        "scenario.pairs=25",
        "scenario.channels=20",
        "scenario.slots=100",
        "tasks.test=8",
        "adapt.steps=50",
    ]
    problem = problem_of("mmfq", f"scenario={scenario}", *sizes, "baselines=[fixed]")
    trainer, tasks = Trainer(problem), problem.tasks("train")
    for iteration in range(200):
        trainer.step(tasks[iteration % 29 :][:2])
    report = evaluate(Policy(problem.config, trainer.pool))
    assert report["success_rate"] > report["baselines"]["fixed"]["success_rate"] - 0.01


def test_too_many_per_pair_networks_are_refused():
    with pytest.raises(InputError, match=r"scenario.pairs=10000.*limit"):
        problem_of("mmfq", "scenario=swarm").initial_weights(0)
