"""Expected success in closed form, under Rayleigh fading on every link:

    P(n succeeds) = exp(-χ N / S_n) × Π over the interferers i of 1 / (1 + χ I_in / S_n)

It needs every position, so it serves rewards in training, the centralised references and scoring, never a
pair's decision. Under other fading it is an approximation. Actions here are choices, as in `RadioSpec`.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from rayjam.jamming.kernels.fastmath import F32, inline, kernel
from rayjam.jamming.world.channel import RX, TX, to_gains
from rayjam.jamming.world.emitters import WHOLE_SLOT
from rayjam.jamming.world.simulator import Simulator


class OnAir(NamedTuple):
    """What each choice puts on the air."""

    channel: np.ndarray
    """Idling has one that is out of every leak's reach."""
    power_mw: np.ndarray
    leakage: np.ndarray
    channels: int


@kernel
def _harm(
    ends: np.ndarray, shadowing: np.ndarray, frailty: np.ndarray, victims: np.ndarray, constants: np.ndarray
) -> np.ndarray:
    (envs, pairs), tx, rx = frailty.shape, ends[TX], ends[RX]
    harm = np.empty((envs, victims.size, pairs), F32)
    for env in range(envs):
        for place, n in enumerate(victims):
            row, x, y, z = harm[env, place], rx[0, env, n], rx[1, env, n], rx[2, env, n]
            for i in range(pairs):
                dx, dy, dz = tx[0, env, i] - x, tx[1, env, i] - y, tx[2, env, i] - z
                row[i] = dx * dx + dy * dy + dz * dz
        to_gains(harm[env].ravel(), constants)
        for place, n in enumerate(victims):
            row, scale = harm[env, place], frailty[env, n] * shadowing[RX, env, n]
            for i in range(pairs):
                row[i] *= scale * shadowing[TX, env, i]
            row[n] = 0
    return harm


@kernel
def _alone(
    frailty: np.ndarray,
    gains: np.ndarray,
    jammers: int,
    powers: np.ndarray,
    spans: np.ndarray,
    levels_mw: np.ndarray,
    victims: np.ndarray,
) -> np.ndarray:
    _, envs, sources, channels = powers.shape
    success, factors = (
        np.zeros((envs, victims.size, levels_mw.size * channels + 1), F32),
        np.empty(channels, F32),
    )
    for env in range(envs):
        for place, n in enumerate(victims):
            for level in range(levels_mw.size):
                scale, row = frailty[env, n] / levels_mw[level], success[env, place, level * channels :]
                for span in range(spans.size):
                    factors[:] = spans[span] * np.exp(-scale)
                    for j in range(jammers):
                        harm, power = scale * gains[j, RX, env, n], powers[span, env, j]
                        for channel in range(channels):
                            factors[channel] /= F32(1) + harm * power[channel]
                    for j in range(jammers, sources):  # a capture does not fade, so it counts as noise
                        for channel in range(channels):
                            factors[channel] *= np.exp(-scale * powers[span, env, j, channel])
                    for channel in range(channels):
                        row[channel] += factors[channel]
    return success


class Expectation(NamedTuple):
    """The factors of the closed form, for all pairs or only for some `victims`.

    `harm[env, n, i]` is χ I_in / S_n when both send at one power on one channel.
    `alone[env, n, choice]` is n's success with no other pair on the air; idling gives 0.
    """

    harm: np.ndarray
    alone: np.ndarray
    on_air: OnAir

    @classmethod
    def of(
        cls,
        world: Simulator,
        tuned: np.ndarray | None,
        victims: np.ndarray | None = None,
        ahead: bool = False,
    ) -> Self:
        """For the slot just transmitted, or with `ahead` for the next one, if the emitters stay as they are.

        `tuned` holds the channels from before that slot, from which switching has its cost.
        """
        channel, emitters, spec = world.channel, world.emitters, world.spec
        victims = np.arange(spec.pairs) if victims is None else victims
        powers, spans = (
            (emitters.quiet_power[None], WHOLE_SLOT) if ahead else (emitters.powers, emitters.spans)
        )
        frailty = channel.law.threshold / channel.own_gain
        harm = _harm(world.ends, channel.shadowing, frailty, victims, channel.constants)
        alone = _alone(
            frailty, channel.emitter_gains, world.scenario.jammers, powers, spans, spec.levels_mw, victims
        )
        on_air = OnAir(spec.choice_channels, spec.choice_powers_mw, channel.leakage, spec.channels)
        if spec.switch_cost and tuned is not None:
            before = tuned[:, victims, None]
            alone *= 1 - F32(spec.switch_cost) * ((before != on_air.channel) & (before >= 0))
        return cls(harm, alone, on_air)

    def own(self, choices: np.ndarray) -> np.ndarray:
        """(environments, victims, choices): the success of each choice, with the others' as given."""
        return _own(self.harm, self.alone, choices, *self.on_air)

    def contributions(self, choices: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """(environments, pairs, choices): what each choice adds to Σ weight × success, against idling."""
        return _contributions(self.harm, self.alone, choices, weights, *self.on_air)

    def improved(self, choices: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """The choices after each pair in turn has taken its best contribution."""
        return _ascend(self.harm, self.alone, choices.copy(), weights, *self.on_air)


@inline
def _coupling(source: Any, victim: Any, air: OnAir) -> Any:
    """The power that one choice puts on another's channel, over the other's own."""
    apart = abs(air.channel[source] - air.channel[victim])
    if apart >= air.leakage.size or air.power_mw[victim] == 0:
        return F32(0)
    return air.leakage[apart] * air.power_mw[source] / air.power_mw[victim]


@kernel
def _interference_factors(harm: np.ndarray, choices: np.ndarray, air: OnAir, success: np.ndarray) -> None:
    """Multiply one pair's success, for each of its choices, by the factor of every other pair."""
    reach = air.leakage.size - 1
    for first in range(0, success.size - 1, air.channels):
        per_mw = F32(1) / air.power_mw[first]
        for offset in range(-reach, reach + 1):
            share = air.leakage[abs(offset)] * per_mw
            for i in range(choices.size):
                choice = np.uint32(choices[i])
                channel = air.channel[choice] + offset
                if 0 <= channel < air.channels:
                    success[np.uint32(first + channel)] /= F32(1) + harm[i] * share * air.power_mw[choice]


@kernel
def _own(harm: np.ndarray, alone: np.ndarray, choices: np.ndarray, *on_air: Any) -> np.ndarray:
    success, air = alone.copy(), OnAir(*on_air)
    for env in range(harm.shape[0]):
        for n in range(harm.shape[1]):
            _interference_factors(harm[env, n], choices[env], air, success[env, n])
    return success


@kernel
def _success(harm: np.ndarray, alone: np.ndarray, choices: np.ndarray, air: OnAir, n: int) -> float:
    divisor, own = F32(1), choices[n]
    for i in range(choices.size):
        divisor = min(divisor * (F32(1) + harm[n, i] * _coupling(np.uint32(choices[i]), own, air)), F32(1e20))
    return alone[n, own] / divisor


@kernel
def _contribution(
    harm: np.ndarray,
    alone: np.ndarray,
    choices: np.ndarray,
    air: OnAir,
    worth: np.ndarray,
    weight: float,
    n: int,
) -> np.ndarray:
    """Pair n's weighted success with each choice, less what that costs the others.

    `worth` is each pair's weighted success under `choices`.
    """
    values, reach = alone[n] * weight, air.leakage.size - 1
    _interference_factors(harm[n], choices, air, values)
    for i in range(choices.size):
        choice = np.uint32(choices[i])
        if air.power_mw[choice] > 0:
            without_n = worth[i] * (F32(1) + harm[i, n] * _coupling(choices[n], choice, air))
            per_mw, own = harm[i, n] / air.power_mw[choice], air.channel[choice]
            for channel in range(max(own - reach, 0), min(own + reach + 1, air.channels)):
                for option in range(channel, values.size - 1, air.channels):
                    caused = per_mw * air.leakage[abs(channel - own)] * air.power_mw[np.uint32(option)]
                    values[np.uint32(option)] -= without_n * caused / (F32(1) + caused)
    return values


@kernel
def _worth(
    harm: np.ndarray, alone: np.ndarray, choices: np.ndarray, air: OnAir, weights: np.ndarray
) -> np.ndarray:
    worth = weights.copy()
    for n in range(choices.size):
        worth[n] *= _success(harm, alone, choices, air, n)
    return worth


@kernel
def _contributions(
    harm: np.ndarray, alone: np.ndarray, choices: np.ndarray, weights: np.ndarray, *on_air: Any
) -> np.ndarray:
    values, air = np.empty_like(alone), OnAir(*on_air)
    for env in range(len(choices)):
        worth = _worth(harm[env], alone[env], choices[env], air, weights[env])
        for n in range(choices.shape[1]):
            row = _contribution(harm[env], alone[env], choices[env], air, worth, weights[env, n], n)
            for choice in range(row.size):
                values[env, n, choice] = row[choice]
    return values


@kernel
def _ascend(
    harm: np.ndarray, alone: np.ndarray, choices: np.ndarray, weights: np.ndarray, *on_air: Any
) -> np.ndarray:
    air = OnAir(*on_air)
    for env in range(len(choices)):
        chosen = choices[env]
        worth = _worth(harm[env], alone[env], chosen, air, weights[env])
        for n in range(chosen.size):
            values = _contribution(harm[env], alone[env], chosen, air, worth, weights[env, n], n)
            old, new = chosen[n], values.argmax()
            if values[new] > values[old]:
                chosen[n] = new
                for i in range(chosen.size):
                    if i == n or _coupling(old, chosen[i], air) + _coupling(new, chosen[i], air) > 0:
                        worth[i] = weights[env, i] * _success(harm[env], alone[env], chosen, air, i)
    return choices
