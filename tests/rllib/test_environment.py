import numpy as np
import pytest
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner

from rayjam.config import load_config
from rayjam.errors import InputError
from rayjam.policy import episodes
from rayjam.rllib import MetaConfig, module_spec, register_environments
from rayjam.rllib.environment import make_environment
from tests.localization.generated import tiny_overrides
from tests.service.problems import SMALL_JAMMING

TWELVE_PAIRS = SMALL_JAMMING | {"scenario.pairs": 12, "scenario.channels": 10}
"""From ten up, sorting the agents' names changes their order."""


def stock(name, env_config):
    register_environments()
    return (
        PPOConfig()
        .environment(name, env_config=env_config)
        .env_runners(num_env_runners=0)
        .multi_agent(policies={"all"}, policy_mapping_fn=lambda *args, **kwargs: "all")
        .debugging(seed=0)
    )


def test_agents_keep_their_order_and_end_by_truncation():
    env = make_environment({"overrides": TWELVE_PAIRS}, "mmfq")
    observations, _ = env.reset(seed=1)
    assert list(observations) == env.agents == [f"pair_{n}" for n in range(12)]
    ends = [env.step(dict.fromkeys(env.agents, 0))[2:4] for _ in range(60)]
    assert [truncated["__all__"] for _, truncated in ends] == [False] * 59 + [True]
    assert not any(terminated["__all__"] for terminated, _ in ends)


@pytest.mark.parametrize(
    ("env_config", "message"),
    [({"overides": {}}, "did you mean 'overrides'"), ({"task": "test-0"}, "no task")],
)
def test_a_bad_env_config_is_refused(env_config, message):
    with pytest.raises(InputError, match=message):
        make_environment(env_config, "mmfq")


@pytest.mark.parametrize("preset", ["mmfq", "voc-fewshot"])
def test_stock_ppo_trains_on_the_registered_environment(joined, tmp_path, preset):
    overrides = SMALL_JAMMING if preset == "mmfq" else tiny_overrides(tmp_path)
    config = stock(f"rayjam-{preset}", {"overrides": overrides})
    config.training(train_batch_size_per_learner=120, minibatch_size=120, num_epochs=2)
    ppo = config.rl_module(model_config=DefaultModelConfig(fcnet_hiddens=[16])).build_algo()
    before = [part.clone() for part in ppo.get_module("all").parameters()]
    result = ppo.train()
    after = list(ppo.get_module("all").parameters())
    ppo.stop()
    assert result["env_runners"]["num_episodes"] >= 2
    assert np.isfinite(result["learners"]["all"]["total_loss"])
    assert not all(map(torch.equal, before, after))


@pytest.mark.parametrize("preset", ["mmfq", "mmfq-shared"])
def test_our_trained_module_scores_the_same_in_the_stock_runner(joined, preset):
    """Greedy, so that the two runners' different random numbers play no part."""
    # Greedy pairs that share a network herd onto one channel; at this threshold some still get through.
    changes = {"workers": 0, "mix": {}, "agent.idle": False, "scenario.sinr_threshold_db": 25}
    trained = MetaConfig().of(load_config(preset, TWELVE_PAIRS | changes)).build_algo()
    for _ in range(4):
        trained.update()
    policy = trained.current_policy().with_overrides({"agent.temperature": 0})
    trained.stop()
    task, seed = episodes(policy.problem, "test")[0][0], 0
    weights = policy.weights_for(task, seed)
    ours = policy.problem.score(weights, task, seed).samples["pair_success"]

    view = {"config": policy.config.model_dump(mode="json"), "split": "test", "task": task["name"]}
    spec = MultiRLModuleSpec(rl_module_specs={"all": module_spec(policy.config, weights)})
    runner = MultiAgentEnvRunner(stock("rayjam", view).rl_module(rl_module_spec=spec))
    (episode,) = runner.sample(num_episodes=1, explore=False)
    theirs = [episode.agent_episodes[f"pair_{n}"].get_return() / 60 for n in range(12)]
    assert np.ptp(ours) > 0.1
    np.testing.assert_allclose(theirs, ours, atol=1e-5)
