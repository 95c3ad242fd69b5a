"""The radios' inputs and options as a PettingZoo environment, for stock RLlib and the MLflow model."""

from collections.abc import Mapping

import numpy as np
from gymnasium import spaces

from rayjam.config.jamming import AgentSettings
from rayjam.errors import InputError
from rayjam.jamming.agents.fair.features import nearest_levels
from rayjam.jamming.agents.fair.network import CHOICES, POWERS
from rayjam.jamming.agents.fair.swarm import Swarm
from rayjam.jamming.env import JammingEnv
from rayjam.jamming.world.readings import Readings
from rayjam.jamming.worlds import World


class OptionsView:
    """Call it once in each slot for the inputs. An action is an option + CHOICES × a power option."""

    def __init__(self, readings: Readings, agent: AgentSettings, power_price: float, seed: int) -> None:
        self._swarm = Swarm(readings, agent, power_price, np.random.default_rng(seed))
        self._spec = readings.scenario
        self.action_count = CHOICES * (POWERS if len(self._spec.levels_dbm) > 1 else 1)

    def __call__(self) -> np.ndarray:
        inputs, self._options = self._swarm.observe()
        return inputs

    def choices(self, actions: np.ndarray) -> np.ndarray:
        """(1, pairs) actions as `RadioSpec`'s choices of channel and level."""
        if actions.dtype.kind not in "iu" or not ((actions >= 0) & (actions < self.action_count)).all():
            raise InputError(f"actions are whole numbers from 0 to {self.action_count - 1}")
        powers, options = np.divmod(actions, CHOICES)
        channels = np.take_along_axis(self._options, options.T, axis=1).T
        return self._spec.choices(channels, nearest_levels(self._spec)[powers])


class OptionsEnv(JammingEnv):
    _observe: OptionsView

    def __init__(self, world: World, agent: AgentSettings, task: tuple[str, int], seed: int) -> None:
        def viewer(readings: Readings) -> OptionsView:
            return OptionsView(readings, agent, world.power_price, self.world.seed)

        super().__init__(
            world.scenario, AgentSettings(observation="sensing", idle=True), task, viewer, seed=seed
        )
        self.action_spaces = {
            name: spaces.Discrete(self._observe.action_count) for name in self.possible_agents
        }

    def _choices(self, actions: Mapping[str, int]) -> np.ndarray:
        return self._observe.choices(super()._choices(actions))

    def _infos(self) -> dict[str, dict[str, np.ndarray]]:
        """The neighbours' mean action is among the inputs already."""
        return {name: {} for name in self.possible_agents}
