"""Forecasting the jammers' hops from flags that may be wrong, and the swaps that move a swarm in step.

Where the jammers go is `agents.forecast`'s noisy-OR model. Around it, a radio mends its flags, takes only a
large change for a hop, and learns the chance of a hop at each age of the pattern.

With S safe channels, the k-th unsafe one among the first S swaps with the k-th safe one after them. The swaps
follow from the present risks alone, so a wrong flag misleads a radio for one slot and leaves no trace.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rayjam.jamming.agents.forecast import (
    LIFT_RATE,
    MEMORY_HOPS,
    PRIOR_HOPS,
    PRIOR_RATE,
    check_size,
    stepped,
    surprise_at,
    trust_in,
)
from rayjam.jamming.kernels.fastmath import F32, exp2, inline, kernel
from rayjam.jamming.kernels.formulas import compiled, is_above
from rayjam.jamming.kernels.lanes import add_scaled, filled, load, store
from rayjam.jamming.kernels.rows import VECTOR, padded

AGES, PRIOR_HAZARD, HAZARD_RATE = 16, 0.3, 0.08
CLUSTERING_RATE, WIDE_FROM = 0.05, 0.3
HOP_SHARE, SHARE_AFTER_HOP, UNSAFE_RISK = 0.2, 0.6, 0.25


def updated_clustering(clustering: Any, flagged: Any, adjacent: Any, channels: Any) -> Any:
    """How often a flag's neighbour is flagged too: 0 by chance, and near 1 against wide jammers."""
    by_chance = flagged * flagged / channels
    return clustering + CLUSTERING_RATE * ((adjacent - by_chance) / (flagged - by_chance + 0.5) - clustering)


def mended(flag: Any, beside: Any, clustering: Any) -> Any:
    """Against wide jammers a lone flag or gap is an error, so the majority of three channels decides."""
    return is_above(flag + is_above(clustering, WIDE_FROM) * (beside - 1), 0.5)


def has_hopped(changed: Any, flagged_before_and_now: Any) -> Any:
    return is_above(changed, HOP_SHARE * flagged_before_and_now)


def updated_lift(lift: Any, hopped: Any, on_hits: Any, hits: Any, on_all: Any, channels: Any) -> Any:
    """From the last forecast's sum over the channels that the hop hit, and over all."""
    return lift + LIFT_RATE * hopped * (on_hits / (hits + 1e-3) - on_all / channels - lift)


def jamming_risk(pattern: Any, next_hop: Any, hop_chance: Any) -> Any:
    """The share of the next slot that a channel is expected to be jammed for."""
    return pattern + SHARE_AFTER_HOP * hop_chance * (next_hop - pattern)


_clustering, _mended, _has_hopped = compiled(updated_clustering), compiled(mended), compiled(has_hopped)
_lift, _risk, _trust = compiled(updated_lift), compiled(jamming_risk), compiled(trust_in)
_surprise, _stepped = compiled(surprise_at), compiled(stepped)


class Forecasts(NamedTuple):
    """One row for each view: a radio, or all of an environment's while they sense the same flags."""

    rates: np.ndarray
    """(views, 2 channels, padded channels), or empty for radios that do not look ahead."""
    edge_counts: np.ndarray
    hazards: np.ndarray
    """(views, AGES): the chance of a hop, by the slots since the last."""
    bands: np.ndarray
    """(views, 4, padded channels), at the places below."""
    numbers: np.ndarray
    swaps: np.ndarray
    """(views, 3, channels): each channel's partner; then where traces go in this slot, and from where."""

    @classmethod
    def fresh(cls, views: int, channels: int, looks_ahead: bool = True) -> "Forecasts":
        check_size(views, channels * looks_ahead)
        bands = np.zeros((views, 4, padded(channels)), F32)
        bands[:, EXPECTED] = 0.5
        return cls(
            np.full((views, 2 * channels * looks_ahead, padded(channels)), PRIOR_RATE, F32),
            np.full((views, 2 * channels), PRIOR_HOPS, F32),
            np.full((views, AGES), PRIOR_HAZARD, F32),
            bands,
            np.zeros((views, 6), F32),
            np.tile(np.arange(channels, dtype=np.uint16), (views, 3, 1)),
        )

    def one_for_each(self, pairs: int) -> "Forecasts":
        check_size(len(self.rates) * pairs, self.rates.shape[1] // 2)
        return Forecasts(*(part.repeat(pairs, axis=0) for part in self))


PATTERN, EXPECTED, NEXT_HOP, RISK = range(4)
AGE, LIFT, CLUSTERING, HOP_CHANCE, TRUST, MOVES = range(6)
PARTNER, MOVED_TO, MOVED_FROM = range(3)


@inline
def _mend(flags: np.ndarray, view: int, ring: np.ndarray, pattern: np.ndarray, numbers: np.ndarray) -> None:
    channels, flagged, adjacent = flags.shape[1], F32(0), F32(0)
    for channel in range(channels):
        ring[channel + 1] = flags[view, channel]
    ring[0], ring[channels + 1] = ring[channels], ring[1]
    for channel in range(channels):
        flagged += ring[channel]
        adjacent += ring[channel] * ring[channel + 1]
    numbers[CLUSTERING] = clustering = _clustering(numbers[CLUSTERING], flagged, adjacent, channels)
    for channel in range(channels):
        pattern[channel] = _mended(ring[channel + 1], ring[channel] + ring[channel + 2], clustering)


@inline
def _block_edges(pattern: np.ndarray, channels: int, edges: np.ndarray) -> int:
    """List the rows of `rates` where runs of jammed channels begin or end, and return their number."""
    count, before = 0, pattern[channels - 1]
    for channel in range(channels):
        edges[count] = channel + channels * (pattern[channel] < before)
        count += pattern[channel] != before
        before = pattern[channel]
    return count


@inline
def _swap(risk: np.ndarray, partners: np.ndarray, swaps: np.ndarray) -> int:
    """Pair off the channels anew, list the moves from the old pairing to it, and return their number."""
    channels, safe = partners.size, 0
    for channel in range(channels):
        safe += risk[channel] <= F32(UNSAFE_RISK)
        partners[channel] = channel
    spare, moves = safe, 0
    for channel in range(safe):
        if risk[channel] > F32(UNSAFE_RISK):
            while risk[spare] > F32(UNSAFE_RISK):
                spare += 1
            partners[channel], partners[spare] = spare, channel
            spare += 1
    for channel in range(channels):
        source = swaps[PARTNER, partners[channel]]
        swaps[MOVED_TO, moves], swaps[MOVED_FROM, moves] = channel, source
        moves += source != channel
    for channel in range(channels):
        swaps[PARTNER, channel] = partners[channel]
    return moves


@kernel
def forecast_hops(flags: np.ndarray, in_step: bool, *parts: Any) -> None:
    """Take in each view's flags (views, channels) at the end of a slot, and look ahead to the next."""
    rates, edge_counts, hazards, bands, all_numbers, swaps = parts
    (views, channels), width, looks_ahead = flags.shape, bands.shape[2], rates.size > 0
    ring, now, row = np.empty(channels + 2, F32), np.zeros(width, F32), np.empty(width, F32)
    edges, partners = np.empty(channels + 1, np.uint32), np.empty(channels, np.uint16)
    for view in range(views):
        numbers, pattern, expected = all_numbers[view], bands[view, PATTERN], bands[view, EXPECTED]
        _mend(flags, view, ring, now, numbers)
        changed, both, flagged, on_hits, on_all = F32(0), F32(0), F32(0), F32(0), F32(0)
        for channel in range(channels):
            changed += abs(now[channel] - pattern[channel])
            both += now[channel] + pattern[channel]
            flagged += now[channel]
            on_hits += now[channel] * expected[channel]
            on_all += expected[channel]
        hopped, age = _has_hopped(changed, both), int(numbers[AGE])
        hazards[view, age] += F32(HAZARD_RATE) * (hopped - hazards[view, age])
        numbers[AGE] = age = 0 if hopped else min(age + 1, AGES - 1)

        if hopped and looks_ahead:
            numbers[LIFT] = _lift(numbers[LIFT], hopped, on_hits, flagged, on_all, channels)
            for start in range(0, width, VECTOR):
                store(row, start, _surprise(load(now, start, VECTOR), load(expected, start, VECTOR)))
            for edge in edges[: _block_edges(pattern, channels, edges)]:
                edge_counts[view, edge] = count = min(edge_counts[view, edge] + F32(1), F32(MEMORY_HOPS))
                first = (view * 2 * channels + edge) * width
                for start in range(0, width, VECTOR):
                    old, surprise = load(rates, first + start, VECTOR), load(row, start, VECTOR)
                    store(rates, first + start, _stepped(old, F32(1) / count, surprise))
        if changed:
            count = _block_edges(now, channels, edges) * looks_ahead
            for start in range(0, width, VECTOR):
                total = filled(F32(0), VECTOR)
                for k in range(count):
                    rate = load(rates, (view * 2 * channels + edges[k]) * width + start, VECTOR)
                    total = add_scaled(total, F32(-math.log2(math.e)), rate)
                store(expected, start, total)
                store(pattern, start, load(now, start, VECTOR))
            # In place: between two arrays, their addresses would choose among loops that round differently.
            for channel in range(width):
                expected[channel] = F32(1.001) - exp2(expected[channel])

        numbers[TRUST] = trust = _trust(numbers[LIFT])
        numbers[HOP_CHANCE] = hop_chance = hazards[view, age] * F32(looks_ahead)
        for channel in range(width):
            bands[view, NEXT_HOP, channel] = next_hop = trust * expected[channel]
            bands[view, RISK, channel] = _risk(now[channel], next_hop, hop_chance)
        if in_step:
            numbers[MOVES] = _swap(bands[view, RISK], partners, swaps[view])
