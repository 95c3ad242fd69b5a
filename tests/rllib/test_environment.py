import numpy as np
import pytest
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.distribution.torch.torch_distribution import TorchCategorical
from ray.rllib.core.rl_module.default_model_config import DefaultModelConfig
from ray.rllib.core.rl_module.multi_rl_module import MultiRLModuleSpec
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner

from rayjam.config import load_config
from rayjam.errors import InputError
from rayjam.jamming.agents.network import sample_actions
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
def test_our_trained_module_scores_the_same_in_the_stock_runner(joined, preset, monkeypatch):
    """Both runners get the same random numbers, so the two episodes must match pair by pair."""
    changes = {"workers": 0, "mix": {}, "scenario.sinr_threshold_db": 25, "agent.transmit_cost": 0}
    trained = MetaConfig().of(load_config(preset, TWELVE_PAIRS | changes)).build_algo()
    for _ in range(4):
        trained.train()
    policy = trained.current_policy()
    trained.stop()
    task, seed = episodes(policy.problem, "test")[0][0], 0
    weights = policy.weights_for(task, seed)
    # One number a slot for all pairs, since the stock runner batches them in an order of its own.
    our_draws, their_draws = (iter(torch.rand(60, generator=torch.Generator().manual_seed(0))) for _ in "ab")
    monkeypatch.setattr(
        "rayjam.jamming.agents.rollout.sample_actions",
        lambda logits, _: sample_actions(logits, next(our_draws)),
    )
    ours = policy.problem.score(weights, task, seed).samples["pair_success"]

    class SameDraws(TorchCategorical):
        @classmethod
        def from_logits(cls, logits, **kwargs):
            return cls(logits=logits)

        def sample(self, **kwargs):
            return sample_actions(self.logits, next(their_draws))

    view = {"config": policy.config.model_dump(mode="json"), "split": "test", "task": task["name"]}
    spec = MultiRLModuleSpec(rl_module_specs={"all": module_spec(policy.config, weights)})
    runner = MultiAgentEnvRunner(stock("rayjam", view).rl_module(rl_module_spec=spec))
    runner.module["all"].action_dist_cls = SameDraws
    (episode,) = runner.sample(num_episodes=1, explore=True)
    theirs = [episode.agent_episodes[f"pair_{n}"].get_return() / 60 for n in range(12)]
    assert np.ptp(ours) > 0.05
    np.testing.assert_allclose(theirs, ours, atol=1e-5)
