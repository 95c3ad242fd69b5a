"""RLlib's episode objects and callbacks for a vector environment. They cost nothing unless one is set."""

from typing import Any

import numpy as np
from ray.rllib.callbacks.callbacks import RLlibCallback
from ray.rllib.callbacks.utils import make_callback
from ray.rllib.env.multi_agent_episode import MultiAgentEpisode
from ray.rllib.env.single_agent_episode import SingleAgentEpisode

from rayjam.meta.rollout import Step
from rayjam.rllib.adapters import ALL

RUNNER_EVENTS = (
    "on_environment_created",
    "on_episode_created",
    "on_episode_start",
    "on_episode_step",
    "on_episode_end",
    "on_sample_end",
)


def wants_runner_events(config: Any, callbacks: list[RLlibCallback]) -> bool:
    return any(
        getattr(config, f"callbacks_{event}")
        or any(getattr(type(one), event) is not getattr(RLlibCallback, event) for one in callbacks)
        for event in RUNNER_EVENTS
    )


def call_back(runner: Any, event: str, **arguments: Any) -> None:
    arguments |= {"env_runner": runner, "metrics_logger": runner.metrics}
    make_callback(event, runner.callbacks, getattr(runner.config, f"callbacks_{event}"), kwargs=arguments)


class EpisodeCallbacks:
    """Follows each copy's episode. With one agent it is a SingleAgentEpisode, as in RLlib's own runner."""

    def __init__(self, runner: Any, env: Any) -> None:
        self.runner, self.env = runner, env
        self.episodes: list[Any] = []
        """All that have begun."""
        self._running: dict[int, _Followed] = {}

    def before_step(self, running: np.ndarray) -> None:
        for index in map(int, running.nonzero()[0]):
            if index not in self._running:
                followed = self._running[index] = _Followed(self.env.batched, index)
                self.episodes.append(followed.episode)
                self._call("on_episode_created", index)
                followed.begin()
                self._call("on_episode_start", index)

    def after_step(self, actions: np.ndarray, step: Step) -> None:
        for index, followed in list(self._running.items()):
            followed.add(actions[index], step)
            self._call("on_episode_step", index)
            if step.terminated[index] or step.truncated[index]:
                self._call("on_episode_end", index, prev_episode_chunks=[])
                del self._running[index]

    def _call(self, event: str, index: int, **more: Any) -> None:
        episode, module = self._running[index].episode, self.runner.module
        call_back(
            self.runner, event, episode=episode, env=self.env, env_index=index, rl_module=module, **more
        )


class _Followed:
    def __init__(self, env: Any, index: int) -> None:
        self.env, self.index, self.is_single = env, index, len(env.agents) == 1
        self.episode = SingleAgentEpisode() if self.is_single else MultiAgentEpisode()
        self._latest: dict[Any, Any] = {}
        self._waiting: set[Any] = set()
        """The agents that have acted, and not observed since."""

    def begin(self) -> None:
        self._latest, infos = dict(self.env.agent_observations(self.index)), self.env.agent_infos(self.index)
        if self.is_single:
            (agent,) = self.env.agents
            self.episode.add_env_reset(self._latest[agent], infos.get(agent))
        else:
            self.episode.add_env_reset(observations=dict(self._latest), infos=infos)

    def add(self, actions: np.ndarray, step: Step) -> None:
        agents, index = self.env.agents, self.index
        ends = {"terminated": bool(step.terminated[index]), "truncated": bool(step.truncated[index])}
        taken = {agent: action for agent, action in zip(agents, actions.tolist(), strict=True) if action >= 0}
        rewards = dict(zip(agents, step.rewards[index].tolist(), strict=True))
        observed, infos = self.env.agent_observations(index), self.env.agent_infos(index)
        waiting = self._waiting | set(taken)
        # RLlib wants exactly one observation after each action, the episode's last included.
        wanted = [agent for agent in observed if agent in waiting or agent not in self._latest]
        self._latest |= observed
        observations = {agent: self._latest[agent] for agent in (waiting if any(ends.values()) else wanted)}
        self._waiting = waiting - set(observations)
        if self.is_single:
            (agent,) = agents
            self.episode.add_env_step(
                self._latest[agent], taken.get(agent), rewards[agent], infos.get(agent), **ends
            )
            return
        self.episode.add_env_step(
            observations,
            taken,
            {agent: rewards[agent] for agent in waiting},
            {agent: infos[agent] for agent in observations if agent in infos},
            terminateds={ALL: ends["terminated"]},
            truncateds={ALL: ends["truncated"]},
        )
