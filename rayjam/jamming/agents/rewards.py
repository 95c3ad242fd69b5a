"""What learning maximises. Scores always count delivered slots, whatever the reward."""

import numpy as np

from rayjam.config import import_object
from rayjam.config.jamming import MAX_MODELLED_PAIRS, REWARDS, AgentSettings
from rayjam.errors import InputError
from rayjam.jamming.world.expectation import Expectation
from rayjam.jamming.world.simulator import Simulator

STARTING_SUCCESS = 0.5
SUCCESS_FLOOR = 0.05
WORST_REWARD = -2
"""Harming a starving pair could cost hundreds, and such rare cases would swamp a squared loss."""


def fair_weights(running_success: np.ndarray, exponent: float) -> np.ndarray:
    """(running success + 0.05)^-exponent."""
    return (running_success + np.float32(SUCCESS_FLOOR)) ** np.float32(-exponent)


class Rewarder:
    """Steps a world and rewards its pairs.

    own          the pair's success
    cooperative  its expected success, less the expected success that it costs the pairs on its channel
    fair         the same, with the others' success weighted by their `fair_weights` over its own
    a function   of the world after the slot's transmission, giving (environments, pairs)
    """

    def __init__(self, agent: AgentSettings, world: Simulator) -> None:
        if agent.reward in ("cooperative", "fair") and world.scenario.pairs > MAX_MODELLED_PAIRS:
            raise InputError(
                f"scenario.pairs: the {agent.reward} reward has a limit of {MAX_MODELLED_PAIRS:,} pairs"
            )
        self.agent, self.world = agent, world
        self.running_success = np.full(world.actions.shape, STARTING_SUCCESS, np.float32)
        self._function = None if agent.reward in REWARDS else import_object(agent.reward)

    def step(self, choices: np.ndarray, every_action: bool = False) -> np.ndarray:
        """The reward of the choices made, or with `every_action` (environments, pairs, choices).

        That is what each choice would have earned against what the others did; NaN where it is unknown.
        """
        world, tuned = self.world, self.world.tuned.copy()
        world.transmit(*world.spec.split(choices))
        if self._function is None and (every_action or self.agent.reward != "own"):
            rewards = self._expected(Expectation.of(world, tuned))
            if not every_action:
                rewards = np.take_along_axis(rewards, world.choices[..., None], axis=2)[..., 0]
        else:
            rewards = (
                world.delivered if self._function is None else np.array(self._function(world), np.float32)
            )
            if rewards.shape != world.actions.shape:
                raise InputError(
                    f"agent.reward: '{self.agent.reward}' must return shape {world.actions.shape}"
                )
            if every_action:
                taken = world.choices[..., None] == np.arange(world.spec.idle_choice + 1)
                rewards = np.where(taken, rewards[..., None], np.float32("nan"))
        if self.agent.transmit_cost:
            sent_mw = world.spec.choice_powers_mw if every_action else world.sent_mw
            rewards = rewards - np.float32(self.agent.transmit_cost) * (sent_mw / world.spec.levels_mw.max())
        self.running_success += (1 - self.agent.success_memory) * (world.delivered - self.running_success)
        world.advance()
        return rewards

    def _expected(self, expectation: Expectation) -> np.ndarray:
        if self.agent.reward == "own":
            return expectation.own(self.world.choices)
        exponent = self.agent.fairness if self.agent.reward == "fair" else 0
        weights = fair_weights(self.running_success, exponent)
        return np.maximum(
            expectation.contributions(self.world.choices, weights) / weights[..., None], WORST_REWARD
        )
