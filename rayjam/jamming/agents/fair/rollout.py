"""Collecting experience for `fair_success`, from several worlds side by side."""

from typing import Any, NamedTuple

import numpy as np

from rayjam.config.jamming import AgentSettings
from rayjam.jamming.agents.fair.features import nearest_levels
from rayjam.jamming.agents.fair.memory import RADIO_TRACES
from rayjam.jamming.agents.fair.network import HIDDEN_INPUTS, SHARED_INPUTS, sample
from rayjam.jamming.agents.fair.swarm import Observation, Swarm
from rayjam.jamming.kernels.fastmath import F32, exp2, kernel, log2
from rayjam.jamming.tasks import pair_names
from rayjam.jamming.world.simulator import Simulator
from rayjam.meta.rollout import BatchedEnv, Forward, Step

SHARE = list(RADIO_TRACES).index("share")
SHARE_FLOOR = 0.03


@kernel
def _states_and_weights(
    inputs: np.ndarray,
    radio_traces: np.ndarray,
    delivered: np.ndarray,
    actions: np.ndarray,
    channels: int,
    fairness: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The critic's inputs, and the slope of the swarm's `fair_success` in each pair's success."""
    envs, pairs = actions.shape
    states, weights = (
        np.empty((envs * pairs, SHARED_INPUTS + HIDDEN_INPUTS), F32),
        np.empty((envs, pairs), F32),
    )
    users = np.empty(channels + 1, F32)
    for env in range(envs):
        users[:], total, mean_share, mean_delivered = 0, F32(0), F32(0), F32(0)
        for n in range(pairs):
            share = radio_traces[env * pairs + n, SHARE]
            weights[env, n] = exp2(F32(-fairness) * log2(share + F32(SHARE_FLOOR)))
            total += weights[env, n]
            mean_share += share / F32(pairs)
            mean_delivered += delivered[env, n] / F32(pairs)
            users[actions[env, n]] += 1
        for n in range(pairs):
            r, action = env * pairs + n, actions[env, n]
            weights[env, n] *= F32(pairs) / total
            for i in range(SHARED_INPUTS):
                states[r, i] = inputs[r, i]
            hidden = (
                log2(weights[env, n]),
                delivered[env, n],
                weights[env, n] * delivered[env, n],
                F32(2) * mean_share - F32(1),
                F32(2) * mean_delivered - F32(1),
                F32(0.7) * log2(F32(pairs / channels)),
                F32(0.35) * log2(F32(pairs / 16)),
                users[channels] / F32(pairs),
                F32(0.5) * log2(users[action]) * F32(action < channels),
            )
            for i in range(HIDDEN_INPUTS):
                states[r, SHARED_INPUTS + i] = hidden[i]
    return states, weights


class Episode(BatchedEnv):
    """One episode in copies of a world. An action is a choice of channel and level, as in `RadioSpec`.

    Rewards are delivered slots. What learning maximises is in the infos, as `earned`.
    """

    def __init__(
        self, world: Simulator, agent: AgentSettings, power_price: float, rng: np.random.Generator
    ) -> None:
        self.world, self.num_envs, self.agents = world, len(world.actions), pair_names(world.scenario)
        self._swarm = Swarm(world.readings, agent, power_price, rng)
        self._price_per_mw = F32(power_price / world.spec.levels_mw.max())
        self._never, self._always = np.zeros(self.num_envs, bool), np.ones(self.num_envs, bool)
        self._fairness = agent.fairness
        self._look()

    @property
    def slots_left(self) -> int:
        return self.world.scenario.slots - self.world.slot

    def reset(self) -> tuple[Observation, dict[str, Any]]:
        return self._observation, {}

    def step(self, actions: np.ndarray) -> Step:
        world = self.world
        earned = self._weights * world.step(*world.spec.split(actions))
        if self._price_per_mw:
            earned -= self._price_per_mw * world.sent_mw
        self._look()
        truncated = self._never if self.slots_left else self._always
        return Step(self._observation, world.delivered, self._never, truncated, {"earned": earned})

    def _look(self) -> None:
        world, self._observation = self.world, self._swarm.observe()
        self.states, self._weights = _states_and_weights(
            self._observation.inputs,
            self._swarm.radio_traces,
            world.delivered,
            world.actions,
            world.spec.channels,
            self._fairness,
        )


class Slot(NamedTuple):
    """What the radios of an `Episode` saw, did and got in one slot."""

    inputs: np.ndarray
    options: np.ndarray
    states: np.ndarray
    channels: np.ndarray
    powers: np.ndarray
    chances: np.ndarray
    power_chances: np.ndarray
    earned: np.ndarray
    delivered: np.ndarray


class Chooser:
    """Samples the radios' decisions from the network's logits."""

    def __init__(self, world: Simulator, rng: np.random.Generator) -> None:
        self._shape, self._key = world.actions.shape, int(rng.integers(2**62))
        self._levels = nearest_levels(world.spec) if len(world.spec.levels_dbm) > 1 else None

    def __call__(self, scores: np.ndarray, options: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        self._key += 1
        channels, powers, *_ = self.drawn = sample(scores, options, self._levels is not None, self._key)
        levels = None if self._levels is None else self._levels[powers].reshape(self._shape)
        return channels.reshape(self._shape), levels


class Explorer:
    """Acts in an `Episode`, and writes down each `Slot`."""

    def __init__(self, episode: Episode, rng: np.random.Generator) -> None:
        self._episode, self._choose = episode, Chooser(episode.world, rng)

    def act(self, forward: Forward, observation: Observation) -> np.ndarray:
        world = self._episode.world
        channels, levels = self._choose(forward(observation.inputs).numpy(), observation.options)
        self._seen = (*observation, self._episode.states, *self._choose.drawn)
        return channels if levels is None else world.spec.choices(channels, levels)

    def experience(self, forward: Forward, step: Step) -> Any:
        return Slot._make((*self._seen, step.infos["earned"], step.rewards))
