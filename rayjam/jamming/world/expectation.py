"""Expected success in closed form, under Rayleigh fading on every link:

    P(n succeeds) = exp(-χ N / S_n) × Π over the interferers i on its channel of 1 / (1 + χ I_in / S_n)

It needs every position, so it serves rewards in training, `central` and scoring, never a pair's decision.
Under other fading it is an approximation.
"""

import numpy as np

from rayjam.jamming.kernels.fastmath import F32, kernel
from rayjam.jamming.world.channel import path_gain
from rayjam.jamming.world.simulator import Simulator
from rayjam.jamming.world.sinr import squared_to_jammer, unpack


@kernel
def _survival(
    tx: np.ndarray, rx: np.ndarray, wanted: np.ndarray, victims: np.ndarray, constants: np.ndarray
) -> np.ndarray:
    law = unpack(constants)
    envs, pairs = wanted.shape
    factors = np.empty((envs, victims.size, pairs), F32)
    for env in range(envs):
        xs, ys = tx[0, env], tx[1, env]
        for place, n in enumerate(victims):
            row, x, y = factors[env, place], rx[0, env, n], rx[1, env, n]
            scale = law.threshold * (law.pair_power / wanted[env, n])
            for i in range(pairs):
                dx, dy = xs[i] - x, ys[i] - y
                row[i] = F32(1) / (F32(1) + scale * path_gain(dx * dx + dy * dy, law.half_exponent))
            row[n] = 1
    return factors


@kernel
def _alone(
    rx: np.ndarray,
    wanted: np.ndarray,
    jammers: np.ndarray,
    covers: np.ndarray,
    spans: np.ndarray,
    victims: np.ndarray,
    constants: np.ndarray,
) -> np.ndarray:
    law = unpack(constants)
    _, envs, count, channels = covers.shape
    success, factors = np.zeros((envs, victims.size, channels + 1), F32), np.empty(channels, F32)
    for env in range(envs):
        for place, n in enumerate(victims):
            scale, row = law.threshold / wanted[env, n], success[env, place]
            for span in range(spans.size):
                factors[:] = spans[span] * np.exp(-scale)
                for j in range(count):
                    gain = path_gain(squared_to_jammer(rx, env, n, jammers, j), law.half_exponent)
                    harm, cover = scale * law.jammer_power * gain, covers[span, env, j]
                    for channel in range(channels):
                        factors[channel] /= F32(1) + harm * cover[channel]
                for channel in range(channels):
                    row[channel] += factors[channel]
    return success


class Expectation:
    """The factors of the closed form at the current positions, for all pairs or only for `victims`.

    `survival[env, n, i]` is the factor by which pair i on the same channel multiplies n's success.
    `alone[env, n, action]` is n's success with no other pair on its channel; idling gives 0.
    """

    def __init__(
        self,
        world: Simulator,
        covers: np.ndarray,
        spans: np.ndarray,
        tuned: np.ndarray,
        victims: np.ndarray | None = None,
    ) -> None:
        victims = np.arange(world.scenario.pairs) if victims is None else victims
        self.survival = _survival(world.tx, world.rx, world.wanted, victims, world.constants)
        self.alone = _alone(
            world.rx, world.wanted, world.jammers.positions, covers, spans, victims, world.constants
        )
        if world.law.switch_cost:
            before = tuned[:, victims, None]
            self.alone *= 1 - world.law.switch_cost * (
                (before != np.arange(self.alone.shape[2])) & (before >= 0)
            )

    def own(self, actions: np.ndarray) -> np.ndarray:
        """(environments, victims, actions): the success of each action, with the others' as given."""
        return _own(self.survival, self.alone, actions)

    def contributions(self, actions: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(environments, pairs, actions): what each action adds to Σ weight × success, against idling."""
        return _contributions(self.survival, self.alone, actions, weights)

    def improved(self, actions: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The actions after each pair in turn has taken its best contribution."""
        return _ascend(self.survival, self.alone, actions.copy(), weights)


@kernel
def _own(survival: np.ndarray, alone: np.ndarray, actions: np.ndarray) -> np.ndarray:
    success = alone.copy()
    for env in range(survival.shape[0]):
        for n in range(survival.shape[1]):
            for i in range(survival.shape[2]):
                success[env, n, actions[env, i]] *= survival[env, n, i]
    return success


@kernel
def _success(survival: np.ndarray, alone: np.ndarray, actions: np.ndarray, n: int) -> float:
    success = alone[n, actions[n]]
    for i in range(actions.size):
        success *= survival[n, i] if actions[i] == actions[n] else F32(1)
    return success


@kernel
def _contribution(
    survival: np.ndarray, alone: np.ndarray, actions: np.ndarray, worth: np.ndarray, weight: float, n: int
) -> np.ndarray:
    """Pair n's weighted success on each channel, less what it costs the others there.

    `worth` is each pair's weighted success under `actions`.
    """
    own, cost = alone[n] * weight, np.zeros(alone.shape[1], F32)
    for i in range(actions.size):
        channel, factor = actions[i], survival[i, n]
        own[channel] *= survival[n, i]
        cost[channel] += worth[i] * (F32(1) - factor) / (factor if channel == actions[n] else F32(1))
    return own - cost


@kernel
def _worth(survival: np.ndarray, alone: np.ndarray, actions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    worth = weights.copy()
    for n in range(actions.size):
        worth[n] *= _success(survival, alone, actions, n)
    return worth


@kernel
def _contributions(
    survival: np.ndarray, alone: np.ndarray, actions: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    values = np.empty_like(alone)
    for env in range(len(actions)):
        worth = _worth(survival[env], alone[env], actions[env], weights[env])
        for n in range(actions.shape[1]):
            row = _contribution(survival[env], alone[env], actions[env], worth, weights[env, n], n)
            for action in range(row.size):
                values[env, n, action] = row[action]
    return values


@kernel
def _ascend(survival: np.ndarray, alone: np.ndarray, actions: np.ndarray, weights: np.ndarray) -> np.ndarray:
    for env in range(len(actions)):
        chosen = actions[env]
        worth = _worth(survival[env], alone[env], chosen, weights[env])
        for n in range(chosen.size):
            values = _contribution(survival[env], alone[env], chosen, worth, weights[env, n], n)
            old, new = chosen[n], values.argmax()
            if values[new] > values[old]:
                chosen[n] = new
                for i in range(chosen.size):
                    if chosen[i] == old or chosen[i] == new:
                        worth[i] = weights[env, i] * _success(survival[env], alone[env], chosen, i)
    return actions
