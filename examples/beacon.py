"""A task family in which no single policy can do well, as a plain Gymnasium environment.

PYTHONPATH=. rayjam train examples/beacon.yaml
"""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces


class Beacon(gymnasium.Env):
    """Point an antenna at a beacon. The agent sees its own heading, and never the beacon's `bearing`.

    In each step the platform turns at random, and the agent picks one of eight beams, counted from its
    heading. It earns 1 if the beacon lies in that beam. Over all bearings, any one policy earns an eighth.
    """

    BEAMS, STEPS = 8, 8

    def __init__(self, bearing: float) -> None:
        self.bearing = bearing
        self.observation_space = spaces.Box(-1, 1, (2,), np.float32)
        self.action_space = spaces.Discrete(self.BEAMS)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.steps = 0
        return self._turn(), {}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, dict]:
        is_hit = int((self.bearing - self.heading) % 360 * self.BEAMS / 360) == action
        self.steps += 1
        return self._turn(), float(is_hit), False, self.steps == self.STEPS, {}

    def _turn(self) -> np.ndarray:
        self.heading = self.np_random.uniform(0, 360)
        return np.array([np.cos(np.radians(self.heading)), np.sin(np.radians(self.heading))], np.float32)
