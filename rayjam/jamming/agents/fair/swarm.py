"""All of a simulator's radios at once: from their readings to their options and the network's inputs."""

from typing import NamedTuple

import numpy as np

from rayjam.config.jamming import AgentSettings
from rayjam.jamming.agents.fair.features import (
    OPTIONS,
    specification,
)
from rayjam.jamming.agents.fair.hops import Forecasts, forecast_hops
from rayjam.jamming.agents.fair.memory import (
    CHANNEL_TRACES,
    MOST_DOUBT,
    RADIO_TRACES,
    starts,
)
from rayjam.jamming.agents.fair.observing import NOISE, observe
from rayjam.jamming.kernels.fastmath import F32
from rayjam.jamming.kernels.rows import VECTOR, padded
from rayjam.jamming.world.readings import Readings


class Observation(NamedTuple):
    """One row for each radio of each environment."""

    inputs: np.ndarray
    options: np.ndarray
    """The channel of each option, and last the number of channels, for idling."""


class Swarm:
    """The radios' memories. Call `observe` once in each slot."""

    def __init__(
        self, readings: Readings, agent: AgentSettings, power_price: float, rng: np.random.Generator
    ) -> None:
        spec, (envs, pairs) = readings.scenario, readings.actions.shape
        self._readings, self._agent, self._key = readings, agent, int(rng.integers(2**62))
        blocks = padded(spec.channels) // VECTOR
        self._traces = np.tile(starts(CHANNEL_TRACES)[:, None], (envs * pairs, blocks, 1, VECTOR))
        self.radio_traces = np.tile(starts(RADIO_TRACES), (envs * pairs, 1))
        self._options = np.full((envs * pairs, len(OPTIONS) + 1), -1)
        self._may_move = agent.carry and spec.can_move_in_step
        self._doubts = np.full(envs * pairs, 0 if self._may_move else MOST_DOUBT, F32)
        self._forecasts = Forecasts.fresh(envs, spec.channels, agent.forecast)
        self._fixed = (
            specification(spec, power_price),
            np.array(spec.backoffs_db, F32),
            max(spec.levels_dbm) - spec.sinr_threshold_db,
            NOISE,
        )
        self._never_stale = np.zeros((0, 0, 0), np.int32)
        self._unannounced = np.zeros((envs, pairs, 0), np.int16), np.zeros((envs, pairs, 0), F32)

    def observe(self) -> Observation:
        readings, agent, sensor = self._readings, self._agent, self._readings.sensor
        flags, pairs = sensor.jammed.reshape(-1, sensor.jammed.shape[2]), readings.actions.shape[1]
        if len(flags) > len(self._forecasts.bands):
            self._forecasts = self._forecasts.one_for_each(pairs)
        elif len(flags) < len(self._forecasts.bands):
            flags = flags.repeat(pairs, axis=0)
        forecast_hops(flags, self._may_move, *self._forecasts)
        inputs, self._options = observe(
            self._traces,
            self.radio_traces,
            self._doubts,
            self._options,
            sensor.energy_db,
            sensor.jammed,
            self._never_stale if sensor.sensed_in is None else sensor.sensed_in,
            sensor.slot,
            *(readings.mean_actions() if agent.mean_action else self._unannounced),
            readings.actions,
            readings.levels,
            readings.delivered,
            readings.own_gain,
            *self._forecasts[3:],
            *self._fixed,
            self._key + sensor.slot,
        )
        return Observation(inputs, self._options)
