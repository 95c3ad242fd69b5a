"""PettingZoo and Gymnasium views of the batched search.

Observation: the view of the box, then the last actions, one-hot. Actions: left, right, up, down, wider,
narrower, taller, shorter, stop. Reward: the sign of the change in IoU, or ±η at a stop. A stop terminates an
episode and `search.max_steps` truncates it. `info` holds the `box`, as shares of the image, and its `iou`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from pettingzoo import ParallelEnv

from rayjam.config import load_config
from rayjam.config.localization import LocalizationConfig
from rayjam.errors import InputError
from rayjam.localization.agents import Agent
from rayjam.localization.annotations import Photo
from rayjam.localization.boxes import ACTIONS, STOP, padded
from rayjam.localization.predict import Detection, Prediction
from rayjam.localization.problem import LocalizationProblem
from rayjam.localization.search import Search, action_rewards, nearest_truth
from rayjam.localization.tasks import category_task
from rayjam.meta import OutsidePolicy, Weights
from rayjam.meta.weights import copied

Info = dict[str, Any]


def agent_spaces(agent: Agent) -> tuple[spaces.Box, spaces.Discrete]:
    return spaces.Box(-np.inf, np.inf, (agent.state_size,), np.float32), spaces.Discrete(len(ACTIONS))


class ParallelLocalizationEnv(ParallelEnv):
    """One agent for each image. An agent leaves when its search ends."""

    metadata: ClassVar[dict[str, Any]] = {"name": "rayjam_localization_v0", "render_modes": []}
    render_mode = None

    def __init__(self, agent: Agent, weights: Weights, photos: Sequence[Photo], category: str) -> None:
        self.settings, self.spaces = agent.config.search, agent_spaces(agent)
        with torch.no_grad():
            self.scene = agent.scene(copied(weights, agent.config.device), [photo.path for photo in photos])
            starts = self.scene.starts()[0]
        self.starts, self.stride = starts[:, 0], starts.shape[1]
        self.truth = padded([photo.boxes(category) for photo in photos], agent.device)
        self.possible_agents = [f"image_{index}" for index in range(len(photos))]
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> spaces.Box:
        return self.spaces[0]

    def action_space(self, agent: str) -> spaces.Discrete:
        return self.spaces[1]

    def reset(self, seed: int | None = None, options: Info | None = None) -> tuple[Info, Info]:
        """`options={"images": [...]}` starts only the agents with those numbers."""
        images = list((options or {}).get("images", range(len(self.possible_agents))))
        self.agents, self.steps = [self.possible_agents[image] for image in images], 0
        self.search = Search.begin(
            self.stride * torch.tensor(images, device=self.starts.device), self.starts[images], self.settings
        )
        return self._report()

    def step(self, actions: dict[str, Any]) -> tuple[Info, Info, Info, Info, Info]:
        acting, search = self.agents, self.search
        if not acting:
            return {}, {}, {}, {}, {}
        for agent in acting:
            if actions.get(agent) not in range(len(ACTIONS)):
                raise InputError(f"{agent} needs an action from 0 to {STOP}, not {actions.get(agent)!r}")
        chosen = torch.tensor([int(actions[agent]) for agent in acting], device=search.boxes.device)
        rewards = action_rewards(search.boxes, self._truth(), self.settings).gather(1, chosen[:, None])
        self.search, self.steps = search.step(chosen, self.settings), self.steps + 1
        observations, infos = self._report()
        terminated = dict(zip(acting, (chosen == STOP).tolist(), strict=True))
        truncated = {
            agent: self.steps >= self.settings.max_steps and not terminated[agent] for agent in acting
        }
        self.agents = [agent for agent in acting if not (terminated[agent] or truncated[agent])]
        if len(self.agents) < len(acting):
            self.search = self.search.select(chosen != STOP)
        return (
            observations,
            dict(zip(acting, rewards[:, 0].tolist(), strict=True)),
            terminated,
            truncated,
            infos,
        )

    def play(self, policy: OutsidePolicy) -> list[Prediction]:
        """Each image's last box, with no regression. It scores 1 if the policy stopped there, else 0."""
        observations, infos = self.reset()
        boxes: dict[str, list[Any]] = {agent: [] for agent in self.agents}
        stopped: dict[str, bool] = {}
        while acting := self.agents:
            for agent in acting:
                boxes[agent].append(infos[agent]["box"])
            actions = policy(acting, np.stack([observations[agent] for agent in acting]))
            observations, _, ended, _, infos = self.step(dict(zip(acting, actions.tolist(), strict=True)))
            stopped |= ended
        paths = {agent: np.array(path, np.float32) for agent, path in boxes.items()}
        return [[Detection(path[-1], float(stopped[one]), path, stopped[one])] for one, path in paths.items()]

    def _truth(self) -> torch.Tensor:
        return self.truth[self.search.starts // self.stride]

    def _report(self) -> tuple[Info, Info]:
        states, boxes = self.search.observe(self.scene).cpu().numpy(), self.search.boxes
        overlaps = nearest_truth(boxes, self._truth())[0].tolist()
        infos = [{"box": box, "iou": overlap} for box, overlap in zip(boxes.tolist(), overlaps, strict=True)]
        return dict(zip(self.agents, states, strict=True)), dict(zip(self.agents, infos, strict=True))


class LocalizationEnv(gymnasium.Env):
    """One search at a time, on an image that each reset draws."""

    def __init__(self, images: ParallelLocalizationEnv) -> None:
        self.images = images
        self.observation_space, self.action_space = images.spaces

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[np.ndarray, Info]:
        super().reset(seed=seed)
        image = int(self.np_random.integers(len(self.images.possible_agents)))
        observations, infos = self.images.reset(options={"images": [image]})
        agent = self.images.agents[0]
        return observations[agent], infos[agent]

    def step(self, action: Any) -> tuple[Any, ...]:
        if not self.images.agents:
            raise gymnasium.error.ResetNeeded("call reset() before step(), and after an episode ends")
        agent = self.images.agents[0]
        return tuple(part[agent] for part in self.images.step({agent: action}))


def parallel_env(category: str, config: str = "voc-maml", **overrides: Any) -> ParallelLocalizationEnv:
    """`shots` training-side images of a category, as in `parallel_env("cat", data="VOCdevkit", shots=32)`.

    The grid view has an untrained projection, and a heat-map view is refused. For a trained policy's view,
    use `policy.problem.environment(weights, task, seed)`.
    """
    settings = load_config(config, overrides)
    if not isinstance(settings, LocalizationConfig) or settings.agent.view == "heat":
        raise InputError(f"{config} must be a localization config with agent.view=grid, pooled or crop")
    problem = LocalizationProblem(settings)
    return problem.environment(problem.initial_weights(0), category_task(category, "test"), settings.seed)


def gym_env(category: str, config: str = "voc-maml", **overrides: Any) -> LocalizationEnv:
    """The same images as `parallel_env`, one an episode."""
    return LocalizationEnv(parallel_env(category, config, **overrides))
