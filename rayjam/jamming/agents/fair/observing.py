"""The kernel that takes all radios through one slot."""

import numpy as np

from rayjam.jamming.agents.fair import hops, steps
from rayjam.jamming.agents.fair.features import (
    BAND_TOTALS,
    FLOORS,
    INPUTS,
    LOGGED_INPUTS,
    OPTION_INPUTS,
    RADIO_INPUTS,
    SCALES,
    SHIFTS,
    SPECIFICATION,
)
from rayjam.jamming.agents.fair.memory import (
    CARRIED,
    CHANNEL_TRACES,
    MOST_DOUBT,
    RADIO_TRACES,
)
from rayjam.jamming.agents.fair.steps import OPTION_COUNT, WORST
from rayjam.jamming.kernels.fastmath import F32, inline, kernel, log2, mix, to_decibels
from rayjam.jamming.kernels.lanes import filled, load, load_before, load_tuple, store, store_tuple
from rayjam.jamming.kernels.rows import VECTOR

CHANNEL_ROWS, RADIO_ROWS, CARRIED_ROWS = len(CHANNEL_TRACES), len(RADIO_TRACES), len(CARRIED)
INPUT_COUNT, LOGGED_COUNT = len(INPUTS), len(LOGGED_INPUTS)
RADIO_COUNT, SPECIFIED_COUNT = len(RADIO_INPUTS), len(SPECIFICATION)
OPTION_ROWS = tuple(list(CHANNEL_TRACES).index(one.name) for one in OPTION_INPUTS)
RANKING_ROWS = 2 * OPTION_COUNT + len(BAND_TOTALS)
NOISE = np.random.default_rng(0).random(1 << 13, F32)
"""A radio breaks ties with a stretch of these, from a random place: drawing afresh would cost too much."""
NOISE_PLACES = NOISE.size // 2


@inline
def _carry(traces: np.ndarray, r: int, swaps: np.ndarray, view: int, moves: int, moving: np.ndarray) -> None:
    for move in range(moves):
        block, lane = divmod(np.uint64(swaps[view, hops.MOVED_FROM, move]), np.uint64(VECTOR))
        for row in range(CARRIED_ROWS):
            moving[move, row] = traces[r, block, row, lane]
    for move in range(moves):
        block, lane = divmod(np.uint64(swaps[view, hops.MOVED_TO, move]), np.uint64(VECTOR))
        for row in range(CARRIED_ROWS):
            traces[r, block, row, lane] = moving[move, row]


@kernel
def observe(
    traces: np.ndarray,
    radio_traces: np.ndarray,
    doubts: np.ndarray,
    last_options: np.ndarray,
    energy_db: np.ndarray,
    flags: np.ndarray,
    sensed_in: np.ndarray,
    slot: int,
    announced: np.ndarray,
    shares: np.ndarray,
    actions: np.ndarray,
    levels: np.ndarray,
    delivered: np.ndarray,
    own_gain: np.ndarray,
    bands: np.ndarray,
    numbers: np.ndarray,
    swaps: np.ndarray,
    specified: np.ndarray,
    backoffs_db: np.ndarray,
    margin_offset_db: float,
    noise: np.ndarray,
    key: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Update each radio's memory, and return its inputs and options.

    `traces` is (radios, blocks of channels, traces, VECTOR). `sensed_in` is empty if all readings are new.
    """
    (envs, pairs, channels), width = energy_db.shape, bands.shape[2]
    inputs, options = np.empty((envs * pairs, INPUT_COUNT), F32), np.empty_like(last_options)
    neighbours, band = np.zeros(width, F32), np.arange(width).astype(F32)
    moving, unranked = np.empty((channels, CARRIED_ROWS), F32), np.zeros((RANKING_ROWS, VECTOR), F32)
    unranked[:OPTION_COUNT] = WORST
    for env in range(envs):
        for n in range(pairs):
            r = env * pairs + n
            view, flag_row = r if len(bands) > envs else env, r if flags.shape[1] > 1 else env
            margin_db = to_decibels(own_gain[env, n]) + F32(margin_offset_db)
            radio = steps.remember_radio(
                load_tuple(radio_traces, r * RADIO_ROWS, RADIO_ROWS, 1),
                actions[env, n],
                channels,
                delivered[env, n],
                backoffs_db[levels[env, n]],
                margin_db,
                last_options[r, 0],
            )
            store_tuple(radio_traces, r * RADIO_ROWS, radio)

            for i in range(announced.shape[2]):
                neighbours[announced[env, n, i]] += shares[env, n, i]
            own, flagged, forecast = r * channels, flag_row * channels, view * bands.shape[1] * width
            drawn = np.int64(mix(key, r) % np.uint64(NOISE_PLACES))
            for start in range(0, width, VECTOR):
                place = (r * width + start) * CHANNEL_ROWS
                updated = steps.remember_channels(
                    load_tuple(traces, place, CHANNEL_ROWS, VECTOR),
                    radio,
                    margin_db,
                    channels,
                    load_before(sensed_in, own + start, own + channels, VECTOR)
                    if sensed_in.size
                    else filled(F32(slot), VECTOR),
                    slot,
                    load(band, start, VECTOR),
                    load_before(energy_db, own + start, own + channels, VECTOR),
                    load_before(flags, flagged + start, flagged + channels, VECTOR),
                    load(neighbours, start, VECTOR),
                    load(bands, forecast + hops.RISK * width + start, VECTOR),
                    load(bands, forecast + hops.NEXT_HOP * width + start, VECTOR),
                    load(noise, drawn + start, VECTOR),
                    load(noise, drawn + channels + start, VECTOR),
                )
                store_tuple(traces, place, updated)
                store(neighbours, start, filled(F32(0), VECTOR))

            in_step = doubts[r] < MOST_DOUBT
            _carry(traces, r, swaps, view, int(numbers[view, hops.MOVES]) * in_step, moving)

            ranking = load_tuple(unranked, 0, RANKING_ROWS, VECTOR)
            for start in range(0, width, VECTOR):
                rows = load_tuple(traces, (r * width + start) * CHANNEL_ROWS, CHANNEL_ROWS, VECTOR)
                ranking = steps.rank_channels(ranking, rows, load(band, start, VECTOR), channels)
            best, doubts[r] = steps.best_channels(ranking), steps.next_doubt(doubts[r], ranking)
            store_tuple(
                inputs,
                r * INPUT_COUNT,
                steps.radio_inputs(
                    radio,
                    ranking,
                    load_tuple(specified, 0, SPECIFIED_COUNT, 1),
                    channels,
                    margin_db,
                    numbers[view, hops.HOP_CHANCE],
                    numbers[view, hops.TRUST],
                    in_step,
                ),
            )
            options[r, OPTION_COUNT] = channels
            for option in range(OPTION_COUNT):
                options[r, option] = best[option]
                block, lane = divmod(np.uint64(best[option]), np.uint64(VECTOR))
                for i in range(len(OPTION_ROWS)):
                    inputs[r, RADIO_COUNT + option * len(OPTION_ROWS) + i] = traces[
                        r, block, OPTION_ROWS[i], lane
                    ]
    _normalise(inputs)
    return inputs, options


@kernel
def _normalise(inputs: np.ndarray) -> None:
    logged = np.empty((len(inputs), LOGGED_COUNT), F32)
    for r in range(len(inputs)):
        for i in range(LOGGED_COUNT):
            logged[r, i] = inputs[r, i] + FLOORS[i]
    flat = logged.ravel()
    for i in range(flat.size):
        flat[i] = log2(flat[i])
    for r in range(len(inputs)):
        for i in range(LOGGED_COUNT):
            inputs[r, i] = logged[r, i]
        for i in range(INPUT_COUNT):
            inputs[r, i] = SCALES[i] * inputs[r, i] + SHIFTS[i]
