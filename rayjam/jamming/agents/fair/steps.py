"""The tables and formulas of `memory` and `features`, compiled for one radio and VECTOR channels at a time.

A ranking holds, in each lane, every option's least sum so far, the channels that have them, and the totals.
"""

from collections.abc import Iterable
from typing import Any

from rayjam.jamming.agents.fair.features import (
    BAND_TOTALS,
    OPTIONS,
    RADIO_INPUTS,
    SPECIFICATION,
)
from rayjam.jamming.agents.fair.memory import (
    CHANNEL_TRACES,
    RADIO_TRACES,
    Named,
    Trace,
    channel_signals,
    followed,
    radio_signals,
    updated_doubt,
)
from rayjam.jamming.kernels.formulas import compiled, is_below, is_equal, lane_minimum, lane_sum, smaller

OPTION_COUNT, WORST = len(OPTIONS), 1e9


def _named(names: Iterable[str], values: Iterable[Any]) -> dict[str, Any]:
    return dict(zip(names, values, strict=True))


def _updated(traces: dict[str, Trace], old: Named, signals: Named) -> list[Any]:
    signals = {**signals, "always": 1}
    return [
        signals[one.of]
        if one.is_copy
        else followed(
            old[name],
            signals[one.of],
            one.rate * signals[one.when],
            one.fade * signals[one.fade_when],
            one.drift,
        )
        for name, one in traces.items()
    ]


@compiled
def remember_radio(traces: list[Any], *values: Any) -> list[Any]:
    old, read = (
        _named(RADIO_TRACES, traces),
        _named(("channel", "channels", "delivered", "backoff", "link_margin_db", "staying"), values),
    )
    return _updated(RADIO_TRACES, old, radio_signals(old, read))


@compiled
def remember_channels(
    traces: list[Any], radio: list[Any], margin_db: Any, channels: Any, stamps: Any, slot: Any, *values: Any
) -> list[Any]:
    names = ("channel", "energy_db", "flag", "neighbours", "risk", "next_hop", "noise", "other_noise")
    old, read = _named(CHANNEL_TRACES, traces), _named(names, values) | {"sensed": is_equal(stamps, slot)}
    signals = channel_signals(
        old, read, _named(RADIO_TRACES, radio) | {"link_margin_db": margin_db, "channels": channels}
    )
    return _updated(CHANNEL_TRACES, old, signals)


@compiled
def rank_channels(ranking: list[Any], traces: list[Any], channel: Any, channels: Any) -> list[Any]:
    named, exists = _named(CHANNEL_TRACES, traces), is_below(channel, channels)
    least, best, totals = (
        ranking[:OPTION_COUNT],
        ranking[OPTION_COUNT : 2 * OPTION_COUNT],
        ranking[2 * OPTION_COUNT :],
    )
    sums = [
        sum((weight * named[name] for name, weight in terms.items()), WORST * (1 - exists))
        for terms in OPTIONS.values()
    ]
    return [
        *map(smaller, sums, least),
        *(
            old + is_below(new, low) * (channel - old)
            for new, low, old in zip(sums, least, best, strict=True)
        ),
        *(total + exists * named[name] for name, total in zip(BAND_TOTALS, totals, strict=True)),
    ]


@compiled
def next_doubt(doubt: Any, ranking: list[Any]) -> Any:
    return updated_doubt(doubt, *map(lane_sum, ranking[-2:]))


@compiled
def best_channels(ranking: list[Any]) -> list[Any]:
    return [
        lane_minimum(best + WORST * (1 - is_equal(least, lane_minimum(least))))
        for least, best in zip(ranking[:OPTION_COUNT], ranking[OPTION_COUNT : 2 * OPTION_COUNT], strict=True)
    ]


@compiled
def radio_inputs(
    radio: list[Any],
    ranking: list[Any],
    specified: list[Any],
    channels: Any,
    *values: Any,
) -> list[Any]:
    per_channel, totals = 1 / channels, _named(BAND_TOTALS, ranking[2 * OPTION_COUNT :])
    known = (
        _named(RADIO_TRACES, radio)
        | _named(SPECIFICATION, specified)
        | _named(("link_margin_db", "hop_chance", "trust", "in_step"), values)
        | {f"band_{name}": per_channel * lane_sum(total) for name, total in totals.items()}
    )
    return [known[one.name] for one in RADIO_INPUTS]
