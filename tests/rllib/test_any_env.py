"""`problem: rllib`, in one process."""

from itertools import permutations
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium import spaces
from ray import tune

from rayjam.config import load_config, override
from rayjam.errors import InputError, RunError
from rayjam.meta import Trainer
from rayjam.meta.weights import collected
from rayjam.policy import Policy, adapt, evaluate, load_policy, make_problem
from rayjam.rllib.any_env.creators import agents_of
from rayjam.rllib.any_env.layout import AgentSpaces
from rayjam.rllib.any_env.q_values import n_step
from rayjam.rllib.spaces import iteration_tasks
from tests.rllib.envs import Arms

ENVS = "tests.rllib.envs"
RETURN = "episode_return_mean"
SMALL = {"learning.samples": 64, "agent.hidden": [16], "tasks.test": 2, "adapt.batch_size": 64}
METHODS = ["maml", "first-order", "reptile", "joint", "none"]


def config_of(env, env_config=None, **changes):
    name = env if ":" in env or "-" in env else f"{ENVS}:{env}"
    return load_config({"problem": "rllib", "env": name, "env_config": env_config or {}}, SMALL | changes)


def trained(config):
    trainer = Trainer(make_problem(config))
    for iteration in range(config.iterations):
        trainer.step(iteration_tasks(trainer.problem, iteration))
    return Policy(config, trainer.pool)


def first_batch(config):
    problem = make_problem(config)
    return problem, collected(problem.stream({"draw": 0}, 0, "query"), problem.initial_weights(0))


def test_mamls_inner_step_doubles_the_return_and_joint_trainings_does_not_at_any_step_size():
    changes = {"iterations": 120, "adapt.steps": 1}
    maml = evaluate(trained(load_config("examples/beacon.yaml", changes)))
    assert maml[RETURN] > 2 * max(maml["before"][RETURN], maml["baselines"]["random"][RETURN])
    joint = trained(load_config("examples/beacon.yaml", changes | {"meta.method": "joint"}))
    same_step = evaluate(joint)
    assert same_step[RETURN] < 1.5 * same_step["before"][RETURN]
    best = max(
        evaluate(joint, {"meta.inner_lr": size}, compare=False)[RETURN] for size in (1, 3, 10, 30, 100)
    )
    assert best < 0.85 * maml[RETURN]


@pytest.mark.parametrize("learner", ["ppo", "q-learning", "closed-form"])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_works_with_every_learner(method, learner):
    changes = {"meta.method": method, "learner": learner, "iterations": 6, "adapt.steps": 8, "adapt.lr": 0.01}
    policy = trained(config_of("Arms", {"goal": {"randint": [0, 5]}}, **changes))
    start = Trainer(policy.problem).pool.slots[0]
    assert not any(
        policy.pool.slots[0][name].equal(start[name]) for name in ("policy.0.bias", "policy.out.weight")
    )
    assert policy.pool.slots[0]["scale.mean"].equal(start["scale.mean"])
    report = evaluate(policy)
    assert report[RETURN] > 2.5 * report["baselines"]["random"][RETURN]


@pytest.mark.parametrize(
    ("env", "env_config", "best"),
    [("Switches", {}, 1), ("Crowd", {}, 15), ("Relay", {}, 6), ("make_arms", {"goal": 3}, 4)],
)
def test_each_kind_of_environment_is_learnt(env, env_config, best):
    report = evaluate(
        trained(
            config_of(
                env,
                env_config,
                iterations=50,
                **{"adapt.steps": 0, "meta.method": "joint", "agent.hidden": [64, 64]},
            )
        )
    )
    assert report[RETURN] > 0.85 * best > 1.3 * report["baselines"]["random"][RETURN]
    assert not report["adapted"]


def test_a_transition_lasts_until_its_agent_observes_again_or_leaves():
    _, batch = first_batch(config_of("Relay", **{"learning.samples": 1}))
    steps, following = batch["state"][:, -1].tolist(), batch["next_state"][:, -1].tolist()
    assert sorted(zip(steps, following, batch["terminated"].tolist(), strict=True)) == [
        (0, 2, False),
        (1, 3, False),
        (2, 3, True),
        (3, 5, False),
        (4, 6, True),
        (5, 6, True),
    ]
    assert batch["reward"].tolist() == (batch["action"] == 1).tolist()


def test_the_critic_sees_its_episodes_earlier_rewards_and_the_policy_none():
    problem, batch = first_batch(load_config("examples/beacon.yaml"))
    episode = batch["agent"] == batch["agent"][batch["reward"].argmax()]
    rewards, seen = batch["reward"][episode], batch["state"][episode, -3:-1]
    assert seen[:, 0].tolist() == [0, *rewards[:-1].tolist()]
    assert torch.allclose(seen[1:, 1], (rewards.cumsum(0) / torch.arange(1, 9))[:-1])
    assert not batch["state"][batch["state"][:, -1] == 0, -3:-1].any()
    assert batch["observation"].shape[1] == problem.maker.layout.observation_size


def test_the_mean_action_is_the_others_unless_the_infos_give_one():
    problem = make_problem(config_of("Crowd"))
    layout, env = problem.maker.layout, problem.environment({}, {"draw": 0}, 0)
    env.reset()
    seen = env.step({"radio_0": 0, "radio_1": 2, "radio_2": 2})[0]
    assert [seen[name][layout.mean_action].tolist() for name in ("radio_0", "radio_1")] == [
        [0, 0, 1],
        [0.5, 0, 0.5],
    ]
    assert seen["radio_1"][layout.last_action].tolist() == [0, 0, 1]
    env = make_problem(config_of("Crowd", {"tells": True})).environment({}, {"draw": 0}, 0)
    env.reset()
    told = env.step(dict.fromkeys(env.agents, 0))[0]["radio_0"][layout.mean_action]
    assert told.tolist() == pytest.approx([0, 0.1, 0.2])


def test_our_jamming_environment_gives_the_neighbours_mean_action():
    overrides = {"scenario.pairs": 30, "scenario.channels": 4, "scenario.slots": 5}
    problem = make_problem(config_of("rayjam-mmfq", {"overrides": overrides}))
    env = problem.environment({}, {"draw": 0}, 0)
    env.reset()
    seen = np.stack(list(env.step({name: n % 4 for n, name in enumerate(env.agents)})[0].values()))
    channels, shares = (part[0] for part in env.batch.envs[0].view.world.mean_actions())
    expected = [np.bincount(some, weights, 4) for some, weights in zip(channels, shares, strict=True)]
    np.testing.assert_allclose(seen[:, problem.maker.layout.mean_action], expected)
    assert np.ptp(expected) > 0.3


def test_agents_have_one_order_however_the_environment_lists_them():
    names = ["b_10", "a", "b_2"]
    orders = [agents_of(SimpleNamespace(possible_agents=list(order))) for order in permutations(names)]
    assert orders == [["a", "b_2", "b_10"]] * 6


def test_every_environment_that_training_makes_is_closed(monkeypatch):
    made, closed, start = [], [], Arms.__init__
    monkeypatch.setattr(Arms, "__init__", lambda self, **keys: made.append(1) or start(self, **keys))
    monkeypatch.setattr(Arms, "close", lambda self: closed.append(1))
    evaluate(trained(config_of("Arms", iterations=1, **{"adapt.steps": 2})))
    assert len(closed) >= len(made) > 32


def test_a_closed_form_fit_replaces_an_earlier_one():
    policy = trained(config_of("Arms", learner="closed-form", iterations=1, **{"adapt.steps": 0}))
    once = policy.deployed()
    assert once.pool.slots[0]["ridge.weight"].any()
    assert once.deployed().pool.slots[0]["ridge.weight"].equal(once.pool.slots[0]["ridge.weight"])


def test_none_learns_each_held_out_task_with_the_runs_whole_budget():
    assert config_of("Arms", iterations=7, **{"meta.method": "none"}).adaptation_steps == 14


@pytest.mark.parametrize("mask", [([0, 1], [1, 0, 1]), [0, 1, 1, 0, 1], [0, 0, 0, 1, 0, 1]])
def test_a_mask_for_each_choice_becomes_one_for_each_combination(mask):
    own = AgentSpaces(spaces.Discrete(1), spaces.MultiDiscrete([2, 3]))
    assert [own.action_at(number).tolist() for number in np.flatnonzero(own.combined(mask))] == [
        [1, 0],
        [1, 2],
    ]


def test_a_policy_serves_another_number_of_agents():
    policy = trained(config_of("Crowd", {"count": {"choice": [2, 3]}}, iterations=1))
    assert evaluate(policy, ["env_config.count=7", "adapt.steps=1"])["episode_len_mean"] == 5


def test_n_step_returns_follow_each_agent_and_stop_at_its_end():
    batch = {
        "agent": torch.tensor([0, 1, 0, 0]),
        "earned": torch.tensor([1.0, 10, 2, 4]),
        "terminated": torch.tensor([False, False, False, True]),
        "next_state": torch.arange(4),
    }
    found = n_step(batch | dict.fromkeys(("state", "action", "reward")), 2, 0.5)
    assert found["earned"].tolist() == [2, 10, 4, 4]
    assert (found["weight"].tolist(), found["next_state"].tolist()) == ([0.25, 0.5, 0, 0], [2, 1, 3, 3])


@pytest.mark.parametrize(
    "domain",
    [{"uniform": [0, 1]}, {"randint": [0, 5]}, {"randint": [0, 10**9]}, {"choice": ["a", "b", "c", "a"]}],
)
def test_held_out_tasks_are_never_drawn_in_training_whatever_the_seed(domain):
    problem, other = (make_problem(config_of("Arms", {"goal": domain}, seed=seed)) for seed in (0, 1))
    held_out = [task["values"] for task in problem.tasks("test")]
    drawn = [problem.maker.family.values(task) for n in range(100) for task in iteration_tasks(problem, n)]
    assert held_out and problem.tasks("test") == other.tasks("test")
    assert not any(
        values in held_out for values in [*drawn, *(one["values"] for one in problem.tasks("validation"))]
    )
    assert len({values["goal"] for values in drawn}) >= 2


def test_a_family_too_small_to_split_says_so():
    report = evaluate(
        "random", {"problem": "rllib", "env": f"{ENVS}:Arms", "env_config.goal": {"choice": [0, 1]}}
    )
    assert sorted(task["description"] for task in report["tasks"].values()) == [
        f"goal={goal} (the family is not split)" for goal in (0, 1)
    ]


def test_tunes_own_domains_are_read_and_an_override_replaces_a_domain():
    given = {
        "a": tune.uniform(0, 1),
        "b": [1, tune.choice([(2, 3)])],
        "c": {"x.y": tune.randint(0, 4), "x": "z"},
    }
    config = config_of("Arms", given | {"d": tune.grid_search([1]), "e": tune.loguniform(1, 2)})
    assert config.env_config == {
        "a": {"uniform": [0, 1]},
        "b": [1, {"choice": [[2, 3]]}],
        "c": {"x.y": {"randint": [0, 4]}, "x": "z"},
        "d": {"grid": [1]},
        "e": {"loguniform": [1, 2]},
    }
    changed = override(config, ["env_config.a={choice: [7]}", "env_config.c.x.y=3"]).env_config
    assert (changed["a"], changed["c"], changed["d"]) == (
        {"choice": [7]},
        {"x.y": 3, "x": "z"},
        {"grid": [1]},
    )


@pytest.mark.parametrize(
    ("env", "env_config", "message"),
    [
        ("Arms", {"fault": "continuous"}, "actions must be discrete, and the action space is Box"),
        ("Arms", {"fault": "text"}, "no fixed list of numbers"),
        ("Arms", {"fault": "long"}, "an observation has 3 numbers, but its space"),
        ("Arms", {"fault": "nan"}, "an observation is NaN"),
        ("Arms", {"fault": "inf"}, "a reward is NaN or infinite"),
        (
            "Arms",
            {"fault": "raise"},
            r"failed in step\(\): KeyError: 'a fault of the environment' \(.*envs.py, line",
        ),
        (
            "Arms",
            {"fault": "four-results"},
            r"failed in step\(\): ValueError.*must return \(observations, infos",
        ),
        ("Arms", {"fault": "exit"}, r"failed in step\(\): SystemExit: 0"),
        ("Arms", {"fault": "vector"}, "a reward must be one number"),
        ("Arms", {"goal": {0: 1}}, "a key must be text, not 0"),
        ("Arms", {"goal": {"unifrom": [0, 1]}}, "a domain is one of .*, not unifrom"),
        ("Arms", {"arms": {"choice": [3, 4]}}, "no domain may change a space"),
        ("Arms", {"arms": 5000}, "past the limit of 4,096"),
        ("Arms", {"gaol": 1}, "could not be made: TypeError.*'gaol'"),
        ("Arms", {"goal": {"uniform": [1, 0]}}, "goal: the lower bound"),
        ("Arms", {"goal": tune.quniform(0, 1, 0.5)}, "of Tune's domains, use"),
        ("Relay", {"stranger": True}, "agent 'late' appeared, and is not among its possible_agents"),
        ("Nothing", {}, "cannot use"),
        ("CartPole-v7", {}, "did you mean 'CartPole-v"),
        ("Pendulum-v1", {}, "actions must be discrete"),
        ("pathlib:Path", {}, "no RLlib MultiAgentEnv"),
        ("shutil:which", {"cmd": "ls"}, "an installed function must be called env"),
    ],
)
def test_a_faulty_environment_gets_one_message(env, env_config, message):
    with pytest.raises(InputError, match=message) as caught:
        make_problem(config_of(env, env_config)).check()
    assert "\n" not in str(caught.value)


def test_an_environment_that_fails_on_a_later_task_names_that_task():
    problem = make_problem(config_of("Arms", {"fault": {"choice": ["", "", "raise"]}, "after": 3}))
    problem.__dict__["survey"] = make_problem(config_of("Arms")).survey
    with pytest.raises(RunError, match=r"with fault='raise' failed in step\(\)"):
        problem.score_baseline("random", {"values": {"fault": "raise"}}, 0)


def test_an_episode_without_an_end_is_cut():
    config = config_of(
        "Arms", {"steps": -1}, iterations=1, **{"tasks.max_episode_steps": 30, "adapt.steps": 0}
    )
    assert evaluate(trained(config))["episode_len_mean"] == 30


def test_global_generators_are_seeded_for_the_environment_and_given_back():
    np.random.seed(5)  # noqa: NPY002
    expected = np.random.get_state()[1].copy()  # noqa: NPY002
    first, second = (first_batch(config_of("Noisy"))[1]["reward"] for _ in "ab")
    assert first.equal(second) and len(first.unique()) == len(first)
    assert np.array_equal(np.random.get_state()[1], expected)  # noqa: NPY002


def test_an_environment_that_ignores_seeds_is_scored_on_other_episodes_than_it_trains_on():
    maker = make_problem(config_of("OwnSeed")).maker
    trained_on, scored = (
        maker.batch({"draw": 0}, 0, 8, flag).reset()[0].inputs.ravel() for flag in (False, True)
    )
    assert len({*trained_on, *scored}) == 16 and trained_on.max() < scored.min()
    assert not make_problem(config_of("CartPole-v1")).maker.ignores_seeds


def test_an_export_acts_as_the_weights_that_were_scored(tmp_path):
    policy = trained(config_of("Crowd", iterations=2, **{"meta.pool_size": 2}))
    policy.save(tmp_path)
    (file,) = load_policy(tmp_path).export(tmp_path / "policy.onnx")
    inputs = first_batch(policy.config)[1]["observation"][:7]
    (found,) = onnxruntime.InferenceSession(file).run(None, {"inputs": inputs.numpy()})
    expected, unadapted = (
        policy.problem.action_logits(weights, inputs).softmax(1)
        for weights in (policy.deployed().pool.slots[0], policy.pool.slots[0])
    )
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert not np.allclose(found, unadapted, atol=1e-2)


def test_adapting_finds_an_arm_that_no_training_task_rewarded():
    policy = trained(
        load_config(
            {"problem": "rllib", "env": f"{ENVS}:Arms", "env_config.goal": {"randint": [0, 5]}},
            ["iterations=40"],
        )
    )
    result, report = adapt(policy)
    assert report["before"][RETURN] < 1 < 3.5 < report[RETURN] == evaluate(result)[RETURN]


@pytest.mark.parametrize("example", ["spread", "mobile"])
def test_the_examples_from_other_packages_train(example):
    changes = {
        "iterations": 1,
        "tasks.test": 1,
        "tasks.episodes": 1,
        "adapt.steps": 1,
        "learning.samples": 50,
    }
    report = evaluate(trained(load_config(f"examples/{example}.yaml", changes)))
    assert report["adapted"] and report["episode_len_mean"] == {"spread": 25, "mobile": 100}[example]
