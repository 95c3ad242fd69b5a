"""Who gets through in a slot (Eqs. 5-9). Only co-channel links are visited."""

from typing import Any

import numpy as np

from rayjam.jamming.kernels.fastmath import F32, inline, kernel, mix
from rayjam.jamming.world.channel import Propagation, fade, fading_gain, link_id, path_gain

LOSS_CAUSES = ("noise", "co_channel", "jammer", "switching", "idle")
NOISE, CO_CHANNEL, JAMMER, SWITCHING, IDLE = range(len(LOSS_CAUSES))
LINKS_PER_PASS = 1024


@kernel
def _add_links(
    totals: np.ndarray, squared_m: np.ndarray, links: np.ndarray, key: Any, slot: int, law: Propagation
) -> None:
    for i in range(squared_m.size):
        squared_m[i] = law.pair_power * path_gain(squared_m[i], law.half_exponent)
    fade(squared_m, links, key, slot, law)
    for i in range(links.size):
        totals[(links[i] >> 12) & 0xFFFFF] += squared_m[i]


@kernel
def co_channel_interference(
    tx: np.ndarray, rx: np.ndarray, actions: np.ndarray, channels: int, key: Any, slot: int, law: Propagation
) -> np.ndarray:
    """Eq. 7: I_n = Σ P h d^-λ over the other pairs on n's channel. `tx` and `rx` are (2, pairs)."""
    pairs = actions.size
    totals = np.zeros(pairs, F32)
    newest, older = np.full(channels, -1, np.int32), np.empty(pairs, np.int32)
    squared_m, links = np.empty(LINKS_PER_PASS, F32), np.empty(LINKS_PER_PASS, np.int64)
    count = 0
    for n in range(pairs):
        channel = actions[n]
        if channel == channels:
            continue
        i = older[n] = newest[channel]
        newest[channel] = n
        while i >= 0:
            squared_m[count] = (tx[0, i] - rx[0, n]) ** 2 + (tx[1, i] - rx[1, n]) ** 2
            squared_m[count + 1] = (tx[0, n] - rx[0, i]) ** 2 + (tx[1, n] - rx[1, i]) ** 2
            links[count], links[count + 1] = link_id(i, n, channel), link_id(n, i, channel)
            count += 2
            if count == LINKS_PER_PASS:
                _add_links(totals, squared_m, links, key, slot, law)
                count = 0
            i = older[i]
    _add_links(totals, squared_m[:count], links[:count], key, slot, law)
    return totals


@inline
def squared_to_jammer(xy: np.ndarray, env: int, n: int, jammers: np.ndarray, j: int) -> Any:
    """`jammers` is (3, environments, jammers): x, y and the height above the pairs."""
    dx, dy = xy[0, env, n] - jammers[0, env, j], xy[1, env, n] - jammers[1, env, j]
    return dx * dx + dy * dy + jammers[2, env, j] * jammers[2, env, j]


@kernel
def transmit(
    tx: np.ndarray,
    rx: np.ndarray,
    wanted: np.ndarray,
    actions: np.ndarray,
    tuned: np.ndarray,
    jammers: np.ndarray,
    covers: np.ndarray,
    spans: np.ndarray,
    losses: np.ndarray,
    seed: int,
    slot: int,
    constants: np.ndarray,
) -> np.ndarray:
    """The share of the slot that each pair delivers: the spans in which Eq. 6's SINR reaches the threshold.

    `covers` is (spans, environments, jammers, channels), the share of its power that a jammer puts on each
    channel between hops. `tuned` follows the actions, and `losses` (environments, causes) grows: a failure
    goes to the first of noise, co-channel and jammer whose addition drops the SINR below the threshold.
    """
    law = unpack(constants)
    envs, pairs = actions.shape
    channels = covers.shape[3]
    delivered = np.zeros((envs, pairs), F32)
    links, touched = np.empty(pairs, np.int64), np.empty(channels + 1, F32)
    for env in range(envs):
        key, chosen, signal = mix(seed, env), actions[env], wanted[env].copy()
        interference = co_channel_interference(tx[:, env], rx[:, env], chosen, channels, key, slot, law)
        if law.wanted_fading:
            for n in range(pairs):
                links[n] = link_id(n, n, chosen[n])
            fade(signal, links, key, slot, law)
        _sum_rows(covers, env, touched)
        idle = drowned = crowded = 0
        for n in range(pairs):
            room = signal[n] / law.threshold - F32(1)  # the interference that the link can bear
            on = chosen[n] < channels
            idle += not on
            drowned += on & (room < 0)
            crowded += on & (room >= 0) & (room < interference[n])
            signal[n] = room - interference[n]
            delivered[env, n] = F32(on & (signal[n] >= 0))
        losses[env, IDLE] += idle
        losses[env, NOISE] += drowned
        losses[env, CO_CHANNEL] += crowded
        for n in range(pairs):
            channel = chosen[n]
            if touched[channel] * delivered[env, n] > 0:
                lost = F32(0)
                for span in range(spans.size):
                    jamming = F32(0)  # Eq. 8
                    for j in range(covers.shape[2]):
                        if covers[span, env, j, channel] > 0:
                            gain = path_gain(squared_to_jammer(rx, env, n, jammers, j), law.half_exponent)
                            gain *= fading_gain(key, link_id(pairs + j, n, channel), slot, law)
                            jamming += law.jammer_power * covers[span, env, j, channel] * gain
                    lost += spans[span] * F32(jamming > signal[n])
                lost = F32(1) if lost > F32(0.999999) else lost
                delivered[env, n] -= lost
                losses[env, JAMMER] += lost
        switching = F32(0)
        for n in range(pairs):
            cost = (
                law.switch_cost * delivered[env, n] * F32((chosen[n] != tuned[env, n]) & (tuned[env, n] >= 0))
            )
            delivered[env, n] -= cost
            switching += cost
            tuned[env, n] = chosen[n] if chosen[n] < channels else tuned[env, n]
        losses[env, SWITCHING] += switching
    return delivered


@inline
def _sum_rows(covers: np.ndarray, env: int, totals: np.ndarray) -> None:
    totals[:] = 0
    for span in range(covers.shape[0]):
        for j in range(covers.shape[2]):
            for channel in range(covers.shape[3]):
                totals[channel] += covers[span, env, j, channel]


@inline
def unpack(constants: np.ndarray) -> Propagation:
    """Numba takes far longer to accept a named tuple from Python than an array."""
    c = constants
    return Propagation(c[0], c[1], c[2], c[3], c[4], c[5], c[6], c[7])
