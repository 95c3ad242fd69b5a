"""A config's environments, made for any of its tasks."""

from functools import cached_property
from itertools import count

import numpy as np
from ray.rllib.env.multi_agent_env import MultiAgentEnv

from rayjam.config.any_env import EnvConfig
from rayjam.errors import InputError
from rayjam.meta import Task, derive_seed
from rayjam.rllib.adapters import as_multi_agent
from rayjam.rllib.any_env.batch import MEAN_ACTION, EnvBatch
from rayjam.rllib.any_env.creators import CONTRACT, Creator, agents_of, explained, find_creator, global_seeds
from rayjam.rllib.any_env.family import Family
from rayjam.rllib.any_env.layout import Layout, check_same_spaces, mask_of, spaces_by_agent

SKIPPED_EPISODES = 32


class Maker:
    def __init__(self, config: EnvConfig) -> None:
        self.config, self.family = config, Family(config)

    @cached_property
    def creator(self) -> Creator:
        return find_creator(self.config.env)

    def title(self, task: Task) -> str:
        drawn = " ".join(f"{key}={value!r:.40}" for key, value in self.family.values(task).items())
        return f"env '{self.config.env}'" + (f" with {drawn}" if drawn else "")

    def env(self, task: Task) -> MultiAgentEnv:
        create, settings = self.creator, self.family.env_config(self.family.values(task))
        with explained(f"{self.title(task)} could not be made", InputError):
            return as_multi_agent(create(settings))

    def batch(self, task: Task, seed: int, copies: int, is_scored: bool = False) -> EnvBatch:
        """Fresh environments, whose episodes depend on the seed alone."""
        with global_seeds(derive_seed(seed, "creation")):
            envs = [self.env(task) for _ in range(copies)]
            if self.ignores_seeds:
                skips = (
                    np.random.default_rng(seed).permutation(SKIPPED_EPISODES) + SKIPPED_EPISODES * is_scored
                )
                with explained(f"{self.title(task)} failed in reset()"):
                    for env, skipped in zip(envs, skips, strict=False):
                        for _ in range(skipped):
                            env.reset()
        seeds = (derive_seed(seed, "episode", number) % 2**31 for number in count())
        return EnvBatch(
            envs, self.layout, seeds.__next__, self.config.tasks.max_episode_steps, self.title(task)
        )

    @cached_property
    def layout(self) -> Layout:
        """From the tasks at the corners of the family."""
        sizes, actions, most_agents, has_mask, gives_mean = [], set(), 0, False, False
        for values in self.family.corners():
            task = {"values": values}
            with global_seeds(0):
                env = self.env(task)
                with explained(self.title(task), InputError):
                    agents = agents_of(env)
                    own = spaces_by_agent(env, agents)
                    sizes.append((max(one.size for one in own), max(one.actions for one in own)))
                with explained(f"{self.title(task)} failed in reset()", InputError, CONTRACT):
                    observations, infos = env.reset(seed=0)
                    has_mask |= any(
                        mask_of(one, infos.get(agent)) is not None for agent, one in observations.items()
                    )
                    gives_mean |= any(
                        MEAN_ACTION in info for info in infos.values() if isinstance(info, dict)
                    )
                    env.close()
            actions |= {one.actions for one in own}
            most_agents = max(most_agents, len(agents))
            check_same_spaces(self.title(task), sizes[-1], sizes[0])
        agent, has_others = self.config.agent, most_agents > 1
        return Layout(
            *sizes[0],
            has_mean_action=agent.mean_action and (has_others or gives_mean),
            has_mask=has_mask or len(actions) > 1,
            identities=agent.identities * has_others,
            agents=most_agents,
        )

    @cached_property
    def ignores_seeds(self) -> bool:
        """Whether every fresh copy begins with the same episode, whatever the seed, and then moves on.

        mobile-env does. Its copies skip episodes, so that they differ and scored ones begin unseen.
        """
        task, firsts = {"values": self.family.corners()[0]}, []
        for seed in (1, 2, 3):
            with global_seeds(seed):
                batch = EnvBatch([self.env(task)], self.layout, lambda seed=seed: seed, 1, self.title(task))  # type: ignore[misc]
                firsts.append(batch.reset()[0].inputs)
        with explained(f"{self.title(task)} failed in reset()", InputError, CONTRACT):
            again = EnvBatch(batch.envs, self.layout, lambda: 3, 1, self.title(task)).reset()[0].inputs
        return all(np.array_equal(one, firsts[0]) for one in firsts) and not np.array_equal(again, firsts[0])
