import numpy as np
import pytest
from pettingzoo.test import parallel_api_test

from rayjam.errors import InputError
from rayjam.jamming import parallel_env


def episode(seed, **settings):
    env, rng = parallel_env("reuse", pairs=6, channels=5, slots=40, **settings), np.random.default_rng(0)
    record = [np.ravel(list(env.reset(seed=seed)[0].values()))]
    while env.agents:
        observations, rewards, *_ = env.step({name: rng.integers(5) for name in env.agents})
        record += [np.ravel(list(observations.values())), list(rewards.values())]
    assert len(record) == 81
    return np.concatenate(record)


def halved(world):
    return world.delivered / 2


@pytest.mark.parametrize("settings", [{}, {"observation": "sensing", "idle": True, "reward": "fair"}])
def test_pettingzoos_api(settings):
    parallel_api_test(parallel_env("paper", pairs=5, slots=20, **settings), num_cycles=30)


def test_equal_seeds_give_equal_whole_episodes():
    noisy = {"observation": "sensing", "sensing": {"false_alarm": 0.1, "energy_error_db": 2}}
    assert np.array_equal(episode(1, **noisy), episode(1, **noisy))
    assert not np.array_equal(episode(1), episode(2))


def test_the_papers_spaces():
    env = parallel_env("paper")
    assert (env.observation_space("pair_99").shape, env.action_space("pair_99").n) == ((165,), 80)


def test_a_reward_of_your_own():
    assert episode(1, reward=f"{__name__}:halved")[-6:].tolist() == (episode(1)[-6:] / 2).tolist() != [0] * 6


def test_rendering_follows_the_episode():
    env = parallel_env(pairs=5, render_mode="rgb_array")
    env.reset(seed=0)
    first = env.render()
    env.step(dict.fromkeys(env.agents, 3))
    assert (first.dtype, first.shape[2]) == (np.uint8, 3)
    assert (env.render() != first).any()


@pytest.mark.parametrize(
    ("actions", "message"),
    [({"pair_0": 0}, "no action for 'pair_1'"), ({"pair_0": 80, "pair_1": 0}, "idle=True")],
)
def test_bad_actions_are_named(actions, message):
    env = parallel_env(pairs=2)
    env.reset()
    with pytest.raises(InputError, match=message):
        env.step(actions)
