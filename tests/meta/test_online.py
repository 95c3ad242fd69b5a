import numpy as np
import pytest
import torch

from rayjam.meta.adam import adam_update, update_arrays
from rayjam.meta.learners.replay import Replay
from rayjam.meta.optimiser import Optimiser


def test_the_fused_step_is_torchs_adam_and_a_target_blend():
    generator = torch.Generator().manual_seed(0)
    start = torch.randn(5, 41, generator=generator)
    ours, theirs, target = Optimiser({"w": start}), start.clone().requires_grad_(), start.clone()
    adam = torch.optim.Adam([theirs], lr=0.01)
    for _ in range(20):
        theirs.grad = torch.randn(5, 41, generator=generator)
        adam.step()
        target.lerp_(theirs.detach(), 0.1)
        ours.step({"w": theirs.grad}, 0.01, 0.1)
    torch.testing.assert_close(ours.weights["w"], theirs.detach())
    torch.testing.assert_close(ours.target["w"], target)


def test_the_update_on_whole_tensors_is_the_compiled_one():
    state = [torch.rand(50, generator=torch.Generator().manual_seed(i)) for i in range(5)]
    rates = (0.01, 1e-8, 0.1, 0.1, 0.001, 1e-30, 0.5)
    expected = adam_update(*state, rates)
    update_arrays(*(part.numpy() for part in state), tuple(map(np.float32, rates)))
    torch.testing.assert_close(tuple(state[:4]), expected)


@pytest.mark.parametrize("sizes", [[1] * 12, [3, 4, 5], [12], [2, 10]])
def test_replay_keeps_the_newest_samples(sizes):
    replay = Replay(5)
    for part in torch.arange(12.0).split(sizes):
        replay.add({"x": part})
    assert set(replay.sample(200, np.random.default_rng(0))["x"].tolist()) == {7, 8, 9, 10, 11}


def test_replay_pads_a_list_that_grows_or_shrinks():
    replay = Replay(4)
    for row in ([1.0], [2.0, 3.0], [4.0]):
        replay.add({"x": torch.tensor([row])})
    assert replay.state()["samples/x"].tolist() == [[1, 0], [2, 3], [4, 0]]


@pytest.mark.parametrize("shape", [(4, 9), (9, 4)])
def test_muon_moves_as_far_along_a_weak_direction_of_the_gradient_as_along_a_strong_one(shape):
    gradient = torch.eye(*shape) * torch.logspace(0, -1.5, 4).repeat(3)[: shape[1]]
    optimiser = Optimiser({"matrix": torch.zeros(shape)}, muon=["matrix"])
    optimiser.step({"matrix": gradient}, 0.1, 0.5)
    moved = -optimiser.weights["matrix"].diagonal() / (0.1 * 0.2 * 3)
    assert moved.min() > 0.6 and moved.max() < 1.3
    assert optimiser.target["matrix"].equal(optimiser.weights["matrix"] / 2)
