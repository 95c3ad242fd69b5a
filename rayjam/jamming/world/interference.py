"""The pairs' interference with each other (Eq. 7). Only links that interfere are visited."""

import numpy as np

from rayjam.jamming.kernels.fastmath import F32, inline, kernel
from rayjam.jamming.world.channel import RX, TX, squared_distance, to_gains
from rayjam.jamming.world.fading import Fading, fade, link_id, stream_of

LINKS_PER_PASS = 1024


@inline
def _sort_by_channel(actions: np.ndarray, order: np.ndarray, before: np.ndarray) -> None:
    """A counting sort. `before[channel]` becomes the number of pairs on lower channels."""
    before[:] = 0
    for n in range(actions.size):
        before[np.uint32(actions[n])] += 1
    for channel in range(1, before.size):
        before[channel] += before[channel - 1]
    for n in range(actions.size):
        own = np.uint32(actions[n])
        before[own] -= 1
        order[before[own]] = n


@kernel
def _add_links(
    totals: np.ndarray,
    victims: np.ndarray,
    powers: np.ndarray,
    squared_m: np.ndarray,
    streams: np.ndarray,
    links: np.ndarray,
    constants: np.ndarray,
    fading: Fading,
) -> None:
    gains = to_gains(squared_m, constants)
    fade(gains, streams, links, fading)
    for k in range(gains.size):
        totals[victims[k]] += powers[k] * gains[k]


@kernel
def co_channel_interference(
    ends: np.ndarray,
    actions: np.ndarray,
    radiated: np.ndarray,
    leakage: np.ndarray,
    channels: int,
    constants: np.ndarray,
    fading: Fading,
) -> np.ndarray:
    """Eq. 7: I_n = Σ P h d^-λ over the other pairs on n's channel, and over those that leak into it."""
    (envs, pairs), reach, tx, rx = actions.shape, leakage.size - 1, ends[TX], ends[RX]
    totals, size = np.zeros(envs * pairs, F32), LINKS_PER_PASS + 2 * pairs
    order, before = np.empty(pairs, np.uint32), np.empty(channels + 2, np.uint32)
    gains, powers, victims = np.empty(size, F32), np.empty(size, F32), np.empty(size, np.uint32)
    streams, links, count = np.empty(size, np.uint64), np.empty(size, np.int64), 0
    for env in range(envs):
        stream = stream_of(env, fading)
        _sort_by_channel(actions[env], order, before)
        sending = before[channels]
        for place in range(sending):
            n = order[place]
            channel = actions[env, n]
            for earlier in range(before[max(channel - reach, 0)], place):  # each two pairs meet once
                i, there, back = order[earlier], np.uint32(count), np.uint32(count + 1)
                share = leakage[np.uint32(channel - actions[env, i])]
                gains[there], gains[back] = (
                    squared_distance(tx, env, i, rx, n),
                    squared_distance(tx, env, n, rx, i),
                )
                powers[there], powers[back] = share * radiated[env, i], share * radiated[env, n]
                links[there], links[back] = link_id(i, n, channel), link_id(n, i, actions[env, i])
                victims[there], victims[back] = env * pairs + n, env * pairs + i
                streams[there] = streams[back] = stream
                count += 2
            if count >= LINKS_PER_PASS:
                _add_links(totals, victims, powers, gains[:count], streams, links, constants, fading)
                count = 0
    _add_links(totals, victims, powers, gains[:count], streams, links, constants, fading)
    return totals.reshape(envs, pairs)
