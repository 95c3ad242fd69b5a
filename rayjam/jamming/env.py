"""The simulator as a PettingZoo environment."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from rayjam.config import validate
from rayjam.config.jamming import AgentSettings, load_scenario
from rayjam.config.scenario import Scenario
from rayjam.errors import InputError
from rayjam.jamming.agents.observation import Observer
from rayjam.jamming.agents.rewards import Rewarder
from rayjam.jamming.tasks import pair_names, parse_task_name
from rayjam.jamming.world.readings import Readings
from rayjam.jamming.world.simulator import Simulator

Viewer = Callable[[Readings], Callable[[], np.ndarray]]
"""Given a fresh episode's readings, a function that returns each slot's observations, (pairs, size)."""
VIEW_KEYS = ("observation", "mean_action", "reading_ages", "idle", "reward")


class JammingEnv(ParallelEnv):
    """Agents are `pair_0`, `pair_1`, ...; all are truncated together after `scenario.slots` slots."""

    metadata: ClassVar[dict[str, Any]] = {
        "name": "rayjam_jamming_v0",
        "render_modes": ["rgb_array"],
        "render_fps": 8,
    }

    def __init__(
        self,
        scenario: Scenario,
        agent: AgentSettings,
        task: tuple[str, int],
        viewer: Viewer,
        render_mode: str | None = None,
        seed: int | None = None,
    ) -> None:
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}")
        self.scenario, self.render_mode = scenario, render_mode
        self._agent, self._task, self._viewer = agent, task, viewer
        self._rng = np.random.default_rng(seed)
        self.possible_agents = pair_names(scenario)
        self.agents: list[str] = []
        self._start(0)
        box = spaces.Box(-np.inf, np.inf, self._observe().shape[1:], np.float32)
        self.observation_spaces = dict.fromkeys(self.possible_agents, box)
        self.action_spaces: dict[str, spaces.Space] = {
            name: spaces.Discrete(self.world.spec.idle_choice + agent.idle) for name in self.possible_agents
        }

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self._start(int(self._rng.integers(2**63)) if seed is None else seed)
        self.agents = list(self.possible_agents)
        return dict(zip(self.agents, self._observe(), strict=True)), self._infos()

    def step(self, actions: Mapping[str, int]) -> tuple[dict, dict, dict, dict, dict]:
        names = self.agents
        if not names:
            raise InputError("no episode is running: call reset() first")
        rewards = self._rewarder.step(self._choices(actions))[0].tolist()
        if self._recording:
            self._recording.add(self.world)
        over = self.world.slot >= self.scenario.slots
        self.agents = [] if over else names
        return (
            dict(zip(names, self._observe(), strict=True)),
            dict(zip(names, rewards, strict=True)),
            dict.fromkeys(names, False),
            dict.fromkeys(names, over),
            self._infos(),
        )

    def render(self) -> np.ndarray | None:
        """The map and the spectrum waterfall as (height, width, 3) bytes."""
        return self._recording.frame(self.world) if self._recording else None

    def _choices(self, actions: Mapping[str, int]) -> np.ndarray:
        try:
            chosen = np.array([[actions[name] for name in self.agents]])
        except KeyError as error:
            raise InputError(f"no action for {error}") from None
        idle = self.world.spec.idle_choice
        if not self._agent.idle and (chosen == idle).any():
            raise InputError(f"actions run from 0 to {idle - 1}; idling needs idle=True")
        return chosen

    def _infos(self) -> dict[str, dict[str, np.ndarray]]:
        """`mean_action`: the share of a pair's neighbours on each channel, in the first level's places."""
        channels, shares = (part[0] for part in self.world.readings.mean_actions())
        means = np.zeros((len(channels), self.world.spec.idle_choice + self._agent.idle), np.float32)
        pairs, places = shares.nonzero()
        means[pairs, channels[pairs, places]] = shares[pairs, places]
        return {name: {"mean_action": row} for name, row in zip(self.possible_agents, means, strict=True)}

    def _start(self, seed: int) -> None:
        senses_energy = self._agent.observation == "sensing"
        self.world = Simulator(
            self.scenario, seed, self._task, senses_energy=senses_energy, locates_jammers=True
        )
        self._rewarder, self._observe = Rewarder(self._agent, self.world), self._viewer(self.world.readings)
        self._recording = None
        if self.render_mode:
            from rayjam.jamming.plots import Recording

            self._recording = Recording(self.scenario)


def parallel_env(
    scenario: str | Path | Scenario = "paper",
    *,
    task: str = "train-0",
    render_mode: str | None = None,
    **settings: Any,
) -> JammingEnv:
    """Anti-jamming channel selection, one agent for each pair.

    Observation: the vector of `rayjam.jamming.agents.observation`; 165 numbers on `paper`.
    Action: a channel from 0, plus the channels × the place of a power level if there are several; and with
    `idle=True` one more, which sends nothing.
    Reward: the share of the slot delivered, 0 to 1, unless `reward` says otherwise.
    Info: `mean_action`, the share of its neighbours that announced each channel.

    `scenario` is a name or a YAML file, and `task` places the jammers. The keywords `observation`,
    `mean_action`, `reading_ages`, `idle` and `reward` are as under a config's `agent`; any other changes the
    scenario, as in `pairs=50` or `jammer={"behaviour": "sweep"}`.
    """
    agent = validate(AgentSettings, {key: settings.pop(key) for key in VIEW_KEYS if key in settings})
    loaded = load_scenario(scenario, **settings)
    observer = Observer.of(loaded, agent)
    return JammingEnv(
        loaded,
        agent,
        parse_task_name(task),
        lambda readings: lambda: observer.vectors(readings)[0],
        render_mode,
    )
