"""Acting in an `EnvBatch`, and turning its steps into each agent's own transitions."""

from dataclasses import dataclass

import numpy as np
import torch

from rayjam.config.any_env import LearningSettings
from rayjam.errors import RunError
from rayjam.meta import Batch, OutsidePolicy, Weights
from rayjam.meta.learners.replay import joined
from rayjam.meta.rollout import Forward, Rollout, Step
from rayjam.rllib.any_env.batch import EnvBatch, Observations
from rayjam.rllib.any_env.creators import global_seeds
from rayjam.rllib.any_env.layout import Layout
from rayjam.rllib.any_env.network import critic_states
from rayjam.rllib.any_env.q_values import exploring

IDLE_STEPS = 100_000


class Sampler:
    """Samples from the softmax of the logits, or with the chance `epsilon` any legal action."""

    def __init__(self, rng: np.random.Generator, epsilon: float = 0.0) -> None:
        self.rng, self.epsilon = rng, epsilon

    def act(self, forward: Forward, observations: Observations) -> np.ndarray:
        return self.sample(forward, observations)[0]

    def sample(self, forward: Forward, observations: Observations) -> tuple[np.ndarray, np.ndarray]:
        """The actions of all, and the probabilities of those of the acting agents."""
        acting = observations.acting
        chances = (
            exploring(forward(torch.from_numpy(observations.inputs[acting])), self.epsilon).cpu().numpy()
        )
        cumulative = chances.cumsum(1)
        marks = self.rng.random((len(chances), 1)) * cumulative[:, -1:]
        chosen = (cumulative[:, :-1] <= marks).sum(1)
        actions = np.full(acting.shape, -1)
        actions[acting] = chosen
        return actions, chances[np.arange(len(chosen)), chosen]

    def experience(self, forward: Forward, step: Step) -> Batch:
        return {
            "rewards": torch.from_numpy(step.rewards),
            "ended": torch.from_numpy(step.terminated | step.truncated),
        }


class OutsideActor(Sampler):
    """Lets a policy that is not ours act."""

    def __init__(self, policy: OutsidePolicy, env: EnvBatch, rng: np.random.Generator) -> None:
        super().__init__(rng)
        self.policy, self.env = policy, env

    def act(self, forward: Forward, observations: Observations) -> np.ndarray:
        acting, actions = observations.acting, np.full(observations.fresh.shape, -1)
        if acting.any():
            inputs = observations.inputs[acting]
            wanted = self.policy([self.env.agents[place] for place in acting.nonzero()[1].tolist()], inputs)
            actions[acting] = self.env.layout.made_legal(inputs, wanted, self.rng)
        return actions


class Recorder(Sampler):
    """A transition lasts from an agent's action to its next observation, or until it leaves.

    The objective is an episode's return and the critic sees the time, so every end counts as terminal.
    """

    def __init__(
        self, layout: Layout, shape: tuple[int, int], rng: np.random.Generator, epsilon: float
    ) -> None:
        super().__init__(rng, epsilon)
        self.layout = layout
        self._actions, self._chances, self._earned = (
            np.full(shape, -1),
            np.zeros(shape, np.float32),
            np.zeros(shape),
        )
        self._agents = np.arange(shape[0] * shape[1]).reshape(shape)
        self._states: np.ndarray | None = None
        self._latest: tuple[Observations, np.ndarray] | None = None
        self.episodes_ended = np.zeros(shape[0], np.int64)

    def act(self, forward: Forward, observations: Observations) -> np.ndarray:
        actions, chances = self.sample(forward, observations)
        acting, states = actions >= 0, self._states_of(observations)
        self._states = (
            states
            if self._states is None or acting.all()
            else np.where(acting[..., None], states, self._states)
        )
        self._actions[acting], self._chances[acting], self._earned[acting] = actions[acting], chances, 0
        return actions

    def experience(self, forward: Forward, step: Step) -> Batch:
        seen = step.observations
        assert self._states is not None
        self._earned += step.rewards
        has_left = ~seen.present
        closing = (self._actions >= 0) & (seen.fresh | has_left)
        columns = {
            "state": self._states[closing],
            "next_state": self._states_of(seen)[closing],
            "action": self._actions[closing],
            "chance": self._chances[closing],
            "reward": self._earned[closing].astype(np.float32),
            "agent": self._agents[closing],
            "terminated": has_left[closing],
        }
        self._actions[closing] = -1
        self._agents[closing & has_left] += self._agents.size
        self.episodes_ended += step.terminated | step.truncated
        return {name: torch.from_numpy(column) for name, column in columns.items()}

    def _states_of(self, observations: Observations) -> np.ndarray:
        if self._latest is None or self._latest[0] is not observations:
            self._latest = observations, critic_states(self.layout, observations)
        return self._latest[1]


@dataclass
class Transitions:
    """Batches with the columns that `rayjam.meta.PPO` lists. `earned` is in units of `scale.return`."""

    rollout: Rollout
    recorder: Recorder
    settings: LearningSettings

    def collect(self, weights: Weights) -> Batch:
        recorder, settings = self.recorder, self.settings
        ended_before, steps, samples = recorder.episodes_ended.copy(), [], 0
        with global_seeds(int(recorder.rng.integers(2**63))):
            for step in self.rollout.steps(weights):
                steps.append(step)
                samples += len(step["action"])
                is_whole = (recorder.episodes_ended > ended_before).all()
                if samples >= settings.samples and (is_whole or samples >= settings.max_samples):
                    break
                if not samples and len(steps) >= IDLE_STEPS:
                    raise RunError(f"no agent of the environment has acted in {IDLE_STEPS:,} steps")
        batch = {name: column.to(weights["scale.return"].device) for name, column in joined(steps).items()}
        return batch | {
            "observation": batch["state"][:, : recorder.layout.width],
            "earned": batch["reward"] / weights["scale.return"],
        }
