"""Who gets through in a slot (Eqs. 5-9).

Arrays are (environments, pairs), and received powers are multiples of the noise floor. The links of all
environments are gathered into flat lists, so that their path loss and fading vectorise.
"""

from typing import Any

import numpy as np

from rayjam.jamming.kernels.fastmath import F32, inline, kernel
from rayjam.jamming.world.channel import RX, TX, unpack
from rayjam.jamming.world.fading import Fading, fade, link_id, stream_of
from rayjam.jamming.world.interference import co_channel_interference

LOSS_CAUSES = ("noise", "co_channel", "jammer", "switching", "idle")
NOISE, CO_CHANNEL, JAMMER, SWITCHING, IDLE = range(len(LOSS_CAUSES))


@inline
def bearable_jamming(signal: Any, interference: Any, threshold: Any) -> Any:
    """Eq. 6 solved for the jamming J: SINR = S / (1 + I + J) reaches χ while J ≤ S / χ - 1 - I."""
    return signal / threshold - F32(1) - interference


@kernel
def _fade_own_links(signal: np.ndarray, actions: np.ndarray, fading: Fading) -> None:
    streams, links = np.empty(actions.shape, np.uint64), np.empty(actions.shape, np.int64)
    for env in range(actions.shape[0]):
        stream = stream_of(env, fading)
        for n in range(actions.shape[1]):
            streams[env, n], links[env, n] = stream, link_id(n, n, actions[env, n])
    fade(signal.ravel(), streams.ravel(), links.ravel(), fading)


@kernel
def _jammed_links(
    gains: np.ndarray,
    jammers: int,
    powers: np.ndarray,
    actions: np.ndarray,
    delivered: np.ndarray,
    fading: Fading,
) -> tuple[np.ndarray, np.ndarray]:
    """The links that reach a pair which would else get through: (environment, pair, source), and gains."""
    (spans, envs, sources, channels), pairs = powers.shape, actions.shape[1]
    size = envs * pairs * sources
    found, faded = np.empty((size, 3), np.uint32), np.empty(size, F32)
    streams, links, count = np.empty(size, np.uint64), np.empty(size, np.int64), 0
    used, used_by_any = powers[0].copy(), np.empty(channels + 1, F32)
    for span in range(1, spans):
        total, more = used.ravel(), powers[span].ravel()
        for place in range(total.size):
            total[place] += more[place]
    for env in range(envs):
        used_by_any[:], stream = 0, stream_of(env, fading)
        for j in range(sources):
            for place in range(channels):
                used_by_any[place] += used[env, j, place]
        for n in range(pairs):
            channel = np.uint32(actions[env, n])
            if used_by_any[channel] * delivered[env, n] > 0:
                for j in range(sources):
                    k = np.uint32(count)
                    found[k, 0], found[k, 1], found[k, 2] = env, n, j
                    faded[k], streams[k], links[k] = (
                        gains[j, RX, env, n],
                        stream,
                        link_id(pairs + j, n, channel),
                    )
                    count += used[env, j, channel] > 0
    fade(faded[:count], streams, links, fading)
    for link in range(count if sources > jammers else 0):  # a capture's levels have faded already
        faded[link] = faded[link] if found[link, 2] < jammers else F32(1)
    return found[:count], faded


@kernel
def _lose_to_jamming(
    delivered: np.ndarray,
    bearable: np.ndarray,
    actions: np.ndarray,
    links: np.ndarray,
    gains: np.ndarray,
    powers: np.ndarray,
    spans: np.ndarray,
    blame: np.ndarray,
) -> None:
    """Take off each span in which Eq. 8's J_n = Σ P h d^-λ is too much, and blame its strongest source."""
    first = 0
    while first < len(links):
        env, n, end = links[first, 0], links[first, 1], first + 1
        while end < len(links) and links[end, 1] == n and links[end, 0] == env:
            end += 1
        channel, lost = np.uint32(actions[env, n]), F32(0)
        for span in range(spans.size):
            jamming, most, strongest = F32(0), F32(0), links[first, 2]
            for k in range(np.uint32(first), np.uint32(end)):
                power = powers[span, env, links[k, 2], channel] * gains[k]
                jamming += power
                strongest, most = (links[k, 2] if power > most else strongest), max(power, most)
            share = spans[span] * F32(jamming > bearable[env, n])
            blame[env, strongest] += share
            lost += share
        delivered[env, n] = F32(0) if lost > F32(0.999999) else F32(1) - lost
        first = end


@kernel
def _count_outages(
    signal: np.ndarray,
    interference: np.ndarray,
    actions: np.ndarray,
    channels: int,
    threshold: float,
    losses: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Who would get through with no jammer, and the jamming that each can bear."""
    delivered, bearable = np.empty_like(signal), np.empty_like(signal)
    for env in range(actions.shape[0]):
        idle = drowned = through = 0
        for n in range(actions.shape[1]):
            is_on = actions[env, n] < channels
            bearable[env, n] = bearable_jamming(signal[env, n], interference[env, n], threshold)
            gets_through = is_on & (bearable[env, n] >= 0)
            delivered[env, n] = F32(gets_through)
            idle += not is_on
            drowned += is_on & (bearable_jamming(signal[env, n], F32(0), threshold) < 0)
            through += gets_through
        losses[env, IDLE] += idle
        losses[env, NOISE] += drowned
        losses[env, CO_CHANNEL] += actions.shape[1] - idle - drowned - through
    return delivered, bearable


@kernel
def _retune(
    delivered: np.ndarray,
    actions: np.ndarray,
    tuned: np.ndarray,
    channels: int,
    cost: float,
    losses: np.ndarray,
) -> None:
    for env in range(actions.shape[0]):
        switching = F32(0)
        for n in range(actions.shape[1]):
            channel, before = actions[env, n], tuned[env, n]
            lost = cost * delivered[env, n] * F32((channel != before) & (before >= 0))
            delivered[env, n] -= lost
            switching += lost
            tuned[env, n] = channel if channel < channels else before
        losses[env, SWITCHING] += switching


@kernel
def transmit(
    ends: np.ndarray,
    own_gain: np.ndarray,
    shadowing: np.ndarray,
    emitter_gains: np.ndarray,
    leakage: np.ndarray,
    constants: np.ndarray,
    actions: np.ndarray,
    sent_mw: np.ndarray,
    tuned: np.ndarray,
    powers: np.ndarray,
    spans: np.ndarray,
    losses: np.ndarray,
    blame: np.ndarray,
    jammers: int,
    seed: int,
    slot: int,
) -> np.ndarray:
    """The share of the slot that each pair delivers: the spans in which its SINR reaches the threshold.

    `tuned` follows the actions. `losses` (environments, causes) grows: a failure goes to the first of noise
    and co-channel interference whose addition drops the SINR below the threshold, and else to `blame`.
    """
    law, channels = unpack(constants), powers.shape[3]
    fading = Fading(law.steady, law.correlation, seed, slot)
    signal = _product(own_gain, sent_mw)
    if law.wanted_fading:
        _fade_own_links(signal, actions, fading)
    radiated = _product(sent_mw, shadowing[TX]) if law.shadowing_db else sent_mw
    interference = co_channel_interference(ends, actions, radiated, leakage, channels, constants, fading)
    if law.shadowing_db:
        interference = _product(interference, shadowing[RX])
    delivered, bearable = _count_outages(signal, interference, actions, channels, law.threshold, losses)
    links, gains = _jammed_links(emitter_gains, jammers, powers, actions, delivered, fading)
    _lose_to_jamming(delivered, bearable, actions, links, gains, powers, spans, blame)
    _retune(delivered, actions, tuned, channels, law.switch_cost, losses)
    return delivered


@inline
def _product(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    product, factors = first.copy(), second.ravel()
    flat = product.ravel()
    for i in range(flat.size):
        flat[i] *= factors[i]
    return product
