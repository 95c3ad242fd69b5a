"""Stock RLlib as a baseline: its checkpoints, and PPO trained here."""

import contextlib
import csv
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from ray.rllib.algorithms.dqn import DQNConfig
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.connectors.env_to_module import FlattenObservations, MeanStdFilter
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.tune import register_env

import rayjam
from rayjam.config import load_config
from rayjam.errors import InputError
from rayjam.rllib import ProblemEnv, register_environments
from rayjam.rllib.stock import StockPolicy
from rayjam.rllib.stock.ppo import own_agent_steps
from tests.rllib.envs import Crowd
from tests.service.problems import SMALL_JAMMING

RETURN = "episode_return_mean"
QUICK_PPO = {
    "ppo.agent_steps": 1500,
    "ppo.training": {"train_batch_size_per_learner": 300, "minibatch_size": 100},
}


def saved(config, folder, favourite=None, **model):
    """With `favourite`, each module's last bias makes it take that action."""
    model = DefaultModelConfig(fcnet_hiddens=[8], **model)
    algorithm = config.env_runners(num_env_runners=0).rl_module(model_config=model).build_algo()

    def favour(learner):
        for name, module in learner.module.items():
            with torch.no_grad():
                list(module.pi.parameters())[-1][favourite[name]] = 50

    if favourite:
        algorithm.learner_group.foreach_learner(favour)
    algorithm.save_to_path(folder)
    algorithm.stop()
    return folder


def jamming_checkpoint(folder):
    register_environments()
    config = PPOConfig().environment("rayjam-mmfq", env_config={"overrides": SMALL_JAMMING})
    config.multi_agent(
        policies={f"pair_{n}" for n in range(6)}, policy_mapping_fn=lambda agent, *_, **__: agent
    )
    return saved(config, folder, {f"pair_{n}": n % 5 for n in range(6)})


def test_a_checkpoint_that_plays_a_rule_scores_as_that_rule_alone_and_in_a_comparison(joined, tmp_path):
    folder = jamming_checkpoint(tmp_path / "checkpoint")
    report = rayjam.evaluate(folder)
    assert report["success_rate"] == rayjam.evaluate("fixed", SMALL_JAMMING)["success_rate"] > 0.3
    with pytest.raises(
        InputError, match=r"takes 16 numbers and has 5 actions, and this environment has 18 and 6"
    ):
        rayjam.evaluate(folder, ["scenario.channels=6"])

    changes = SMALL_JAMMING | QUICK_PPO | {"tracking.enabled": False}
    study = rayjam.compare(["fixed", str(folder), "ppo"], changes, seeds=1, out=tmp_path / "study")
    with (study.folder / "scores.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    fixed, checkpoint, ppo = ([float(row["success_rate"]) for row in rows[n : n + 2]] for n in (0, 2, 4))
    assert fixed == checkpoint != ppo
    assert np.mean(ppo) == pytest.approx(rayjam.evaluate("ppo", changes)["success_rate"])


def test_a_checkpoint_is_scored_on_the_environment_that_it_names(joined, tmp_path):
    lake = PPOConfig().environment("FrozenLake-v1", env_config={"desc": ["SG", "FF"], "is_slippery": False})
    lake.env_runners(env_to_module_connector=lambda *_, **__: FlattenObservations())
    report = rayjam.evaluate(saved(lake, tmp_path / "lake", {"default_policy": 2}))
    assert (report[RETURN], report["episode_len_mean"]) == (1, 1)
    assert (
        8 <= rayjam.evaluate(saved(DQNConfig().environment("CartPole-v1"), tmp_path / "dqn"))[RETURN] <= 500
    )


def test_modules_must_be_named_after_their_agents(joined, tmp_path):
    register_env("crowd", lambda _: ProblemEnv(Crowd()))
    config = PPOConfig().environment("crowd")
    config.multi_agent(
        policies={"x", "y"}, policy_mapping_fn=lambda agent, *_, **__: "xy"[agent == "radio_0"]
    )
    folder = saved(config, tmp_path, {"x": 0, "y": 1})
    with pytest.raises(InputError, match="none is named after agent 'radio_0'"):
        rayjam.evaluate(folder)
    one_module = folder / "learner_group/learner/rl_module/x"
    with pytest.raises(InputError, match="names no environment"):
        rayjam.evaluate(one_module)
    assert rayjam.evaluate(one_module, ["problem=rllib", "env=crowd"])[RETURN] == 0


def test_what_would_be_scored_wrongly_or_would_run_code_is_refused(joined, tmp_path):
    cart = PPOConfig().environment("CartPole-v1")
    filtered = cart.copy().env_runners(env_to_module_connector=lambda *_, **__: MeanStdFilter())
    with pytest.raises(InputError, match="connector MeanStdFilter"):
        rayjam.evaluate(saved(filtered, tmp_path / "filtered"))
    with pytest.raises(InputError, match="recurrent"):
        rayjam.evaluate(saved(cart.copy(), tmp_path / "lstm", use_lstm=True))

    class Touches:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    plain = saved(cart, tmp_path / "plain")
    for number, file in enumerate(sorted(plain.rglob("*.pkl"))):
        copy = shutil.copytree(plain, tmp_path / f"copy-{number}")
        (copy / file.relative_to(plain)).write_bytes(pickle.dumps(Touches()))
        with contextlib.suppress(InputError):
            StockPolicy.load(copy)
    assert not (tmp_path / "ran").exists()
    (plain / "class_and_ctor_args.pkl").write_bytes(b"\x80\x05cut")
    with pytest.raises(InputError, match="is damaged"):
        rayjam.evaluate(plain)


def test_ppo_learns_beside_a_policy_and_by_default_gets_its_samples(joined):
    run = {"problem": "rllib", "env": "tests.rllib.envs:Relay", "baselines": ["random", "ppo"]}
    config = load_config(run, QUICK_PPO | {"iterations": 5, "learning.samples": 60, "adapt.steps": 0})
    assert own_agent_steps(config) == 5 * 2 * 2 * 72  # iterations, tasks, support and query, samples
    problem = rayjam.policy.make_problem(config)
    policy = rayjam.policy.Policy(config, rayjam.meta.Trainer(problem).pool)
    baselines = rayjam.evaluate(policy)["baselines"]
    assert baselines["ppo"][RETURN] > 1.4 * baselines["random"][RETURN]
