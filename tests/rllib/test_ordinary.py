"""MetaAlgorithm, used as RLlib's own docs use any algorithm."""

import ast
import math
import os
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import torch
from ray import tune
from ray.rllib.algorithms.algorithm import Algorithm
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.rl_module import RLModule
from ray.rllib.env.multi_agent_env import MultiAgentEnv
from ray.rllib.env.vector.vector_multi_agent_env import VectorMultiAgentEnv
from ray.rllib.policy.sample_batch import MultiAgentBatch, SampleBatch

import rayjam
from rayjam.config import load_config
from rayjam.errors import InputError, RunError
from rayjam.meta.weights import collected
from rayjam.rllib import MetaAlgorithm, MetaConfig, ProblemModule
from tests.localization.generated import tiny_overrides
from tests.service.problems import SMALL_JAMMING, trap_config, undisturbed, weights_of

RETURN = "episode_return_mean"
SMALL = {"learning.samples": 64, "agent.hidden": [16], "adapt.steps": 2, "tasks.validation": 1, "workers": 0}


def env_run(env="Arms", env_config=None, **changes):
    env_config = {"goal": {"randint": [0, 5]}} if env_config is None else env_config
    return load_config(
        {"problem": "rllib", "env": f"tests.rllib.envs:{env}", "env_config": env_config}, SMALL | changes
    )


@pytest.fixture
def build(joined):
    built = []
    yield lambda config: built.append(config.build_algo()) or built[-1]
    for algorithm in built:
        algorithm.stop()


class Counting(RLlibCallback):
    def on_episode_end(self, *, episode, metrics_logger, **kwargs):
        metrics_logger.log_value("ended", 1, reduce="sum")
        metrics_logger.log_value("earned", episode.get_return(), reduce="sum")


def test_weights_and_metrics_are_identical_for_any_number_of_workers_and_an_error_is_one_line(build):
    outcomes = []
    for workers in (0, 2):
        run = env_run("Noisy", workers=workers, **{"meta.tasks_per_iteration": 3, "meta.pool_size": 2})
        algorithm = build(MetaConfig().of(run).callbacks(Counting))
        results = [algorithm.train()["env_runners"] for _ in range(3)]
        outcomes.append(
            (
                weights_of(algorithm.trainer),
                [one[RETURN] for one in results],
                algorithm.evaluate()["env_runners"][RETURN],
            )
        )
        assert results[0]["ended"] == results[0]["num_episodes"] == 3 * 2 * 64 / 4
        assert results[0]["earned"] / results[0]["ended"] == pytest.approx(results[0][RETURN])
        assert results[-1]["num_env_steps_sampled_lifetime"] == 3 * 3 * 2 * 64
    assert outcomes[0] == outcomes[1]
    algorithm.switch_to(env_run("Arms", {"fault": "raise-in-runner", "goal": os.getpid()}, workers=2))
    with pytest.raises(
        (RunError, InputError), match=r"^env 'tests.rllib.envs:Arms' failed in step\(\): KeyError"
    ):
        algorithm.train()


@pytest.mark.parametrize(
    "name", ["Relay", "Crowd", "mmfq", "mmfq-shared", "uav-fair", "mfq", "voc-maml", "voc-fewshot"]
)
def test_the_runner_steps_a_vector_environment_with_the_module_and_calls_back(
    build, name, tmp_path, monkeypatch
):
    if name.startswith("voc"):
        run = load_config(name, tiny_overrides(tmp_path) | {"workers": 0})
    elif name.islower():
        changes = {
            "workers": 0,
            "mix": {},
            "scenario.slots": 3,
            "meta.online_steps": 4,
            "agent.rollout_slots": 4,
        }
        fair = {"agent.hidden": 16, "start": None, "fair.radios": 12} if name == "uav-fair" else {}
        run = load_config(name, SMALL_JAMMING | changes | fair)
    else:
        run = env_run(name, {})
    seen, returns, forward = Counter(), [], ProblemModule._forward

    def counted_forward(*args, **kwargs):
        seen["forward"] += 1
        return forward(*args, **kwargs)

    def created(*, env, **kwargs):
        assert isinstance(env, VectorMultiAgentEnv)
        assert name.islower() or isinstance(env.envs[0], MultiAgentEnv)
        seen["environment"] += 1

    monkeypatch.setattr(ProblemModule, "_forward", counted_forward)
    events = (
        "on_episode_created",
        "on_episode_start",
        "on_episode_step",
        "on_sample_end",
        "on_train_result",
        "on_algorithm_init",
    )
    config = (
        MetaConfig()
        .of(run)
        .callbacks(
            on_environment_created=created,
            on_episode_end=lambda *, episode, **kwargs: returns.append(episode.get_return()),
            **{event: lambda event=event, **kwargs: seen.update([event]) for event in events},
        )
    )
    result = build(config).train()["env_runners"]
    assert seen["on_episode_step"] == result["num_env_steps_sampled"] > 0
    assert (
        seen["on_episode_created"] == seen["on_episode_start"] >= len(returns) == result["num_episodes"] > 0
    )
    assert np.mean(returns[-100:]) == pytest.approx(result[RETURN], rel=1e-4) or len(returns) > 100
    assert seen["on_train_result"] == seen["on_algorithm_init"] == 1
    assert min(seen["forward"], seen["environment"], seen["on_sample_end"]) > 0


def test_evaluate_scores_the_validation_tasks_also_at_an_interval(build):
    calls = []
    config = MetaConfig().of(env_run()).evaluation(evaluation_interval=2)
    algorithm = build(
        config.callbacks(
            on_evaluate_start=lambda **kwargs: calls.append("start"),
            on_evaluate_end=lambda *, evaluation_metrics, **kwargs: calls.append(
                evaluation_metrics["env_runners"][RETURN]
            ),
        )
    )
    first, second = algorithm.train(), algorithm.train()
    expected = rayjam.evaluate(algorithm.current_policy(), split="validation")[RETURN]
    assert "evaluation" not in first
    assert calls == ["start", expected] == ["start", second["evaluation"]["env_runners"][RETURN]]
    for _ in range(7):
        algorithm.train()
    later = rayjam.evaluate(algorithm.current_policy(), split="validation")[RETURN]
    assert algorithm.evaluate()["env_runners"][RETURN] == later != expected


def test_rllibs_own_settings_take_effect_or_are_refused(build):
    algorithm = build(MetaConfig().environment("CartPole-v1").training(lr=0.002).debugging(seed=4))
    run = algorithm.trainer.problem.config
    assert (run.env, run.meta.outer_lr, run.seed) == ("CartPole-v1", 0.002, 4)
    assert algorithm.train()["env_runners"][RETURN] > 8
    assert sum(map(len, algorithm.env_runner.sample())) >= run.learning.samples
    with pytest.raises(InputError, match="gamma has no effect"):
        MetaConfig().of(env_run()).training(gamma=0.5).build_algo()
    with pytest.raises(InputError, match="model_config has no effect"):
        MetaConfig().of(env_run()).rl_module(model_config={"fcnet_hiddens": [7]}).build_algo()


def test_a_checkpoint_restores_the_algorithm_and_its_module_and_opens_as_a_policy(build, tmp_path):
    loaded = []
    algorithm = build(
        MetaConfig().of(env_run()).callbacks(on_checkpoint_loaded=lambda **kwargs: loaded.append(1))
    )
    algorithm.train()
    path = algorithm.save_to_path(tmp_path)
    inputs = {Columns.OBS: torch.ones(2, 1)}
    logits = algorithm.get_module().forward_inference(inputs)[Columns.ACTION_DIST_INPUTS].clone()
    module = RLModule.from_checkpoint(tmp_path / "learner_group/learner/rl_module/default_policy")
    assert module.forward_inference(inputs)[Columns.ACTION_DIST_INPUTS].equal(logits)
    assert weights_of(path) == weights_of(algorithm.trainer)

    restored = Algorithm.from_checkpoint(path)
    after = [one.train() for one in (algorithm, restored)]
    restored.stop()
    assert weights_of(restored.trainer) == weights_of(algorithm.trainer) != weights_of(path)
    assert [(one["training_iteration"], one["num_env_steps_sampled_lifetime"]) for one in after] == [
        (2, 512)
    ] * 2
    assert not algorithm.get_module().forward_inference(inputs)[Columns.ACTION_DIST_INPUTS].equal(logits)
    algorithm.load_checkpoint(path)
    assert weights_of(algorithm.trainer) == weights_of(path) and loaded == [1]


def test_the_step_size_that_a_first_release_checkpoint_never_read_stays_unread():
    state = MetaConfig().of(trap_config()).get_state() | {"lr": 0.001}
    del state["settings"]
    assert MetaConfig.from_state(state).resolved() == state["run"]


def test_a_tuner_searches_our_settings_and_rllibs_and_keeps_checkpoints(joined, tmp_path):
    config = MetaConfig().of(trap_config(iterations=4), {"meta.inner_lr": tune.grid_search([0.5, 1.0])})
    results = tune.Tuner(
        MetaAlgorithm,
        param_space=config.training(lr=tune.choice([0.05])).evaluation(evaluation_interval=4),
        tune_config=tune.TuneConfig(metric="train/loss", mode="min", reuse_actors=False),
        run_config=tune.RunConfig(
            storage_path=str(tmp_path),
            stop={"training_iteration": 4},
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=True),
            verbose=0,
        ),
    ).fit()
    assert len(results) == 2 and not results.errors
    for result in results:
        changes = {"meta.inner_lr": result.config["settings"]["meta.inner_lr"], "meta.outer_lr": 0.05}
        restored = Algorithm.from_checkpoint(result.checkpoint)
        restored.stop()
        assert weights_of(restored.trainer) == undisturbed(trap_config(iterations=4, **changes))
        assert 0 < result.metrics["evaluation"]["env_runners"]["payoff"] < 1


def test_the_learner_updates_on_a_batch_of_the_problems_own_experience(build):
    algorithm = build(MetaConfig().of(env_run(env_config={"goal": 2}, learner="q-learning")))
    problem, weights = algorithm.trainer.problem, algorithm.get_module().weights
    batch = collected(problem.stream({"draw": 0}, 0, "query"), weights)
    before = problem.loss(weights, weights, batch).item()
    samples = MultiAgentBatch({"default_policy": SampleBatch(batch)}, len(batch["action"]))
    losses = [
        algorithm.learner_group.update(batch=samples)[0]["default_policy"]["total_loss"].peek()
        for _ in range(10)
    ]
    assert math.isclose(losses[0], before, rel_tol=1e-5) and losses[-1] < 0.8 * before


def test_rays_private_members_are_used_in_one_module():
    def is_private(name):
        return name.startswith("_") and not name.startswith("__")

    offenders = []
    for path in Path(rayjam.__file__).parent.rglob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        imports = [
            node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.split(".")[0] == "ray"
        ]
        names = [
            name for node in imports for name in (*node.module.split("."), *(one.name for one in node.names))
        ]
        if imports:
            reached = [node for node in nodes if isinstance(node, ast.Attribute)]
            names += [node.attr for node in reached if ast.unparse(node.value) != "self"]
        offenders += [path.name for name in names if is_private(name)]
    assert set(offenders) == {"ray_private.py"}
