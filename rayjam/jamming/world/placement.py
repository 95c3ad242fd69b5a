"""Where an episode's drones start: each transmitter's motion, and its receiver's fixed offset from it."""

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.jamming.kernels.fastmath import F32, kernel
from rayjam.jamming.world.channel import RX, TX
from rayjam.jamming.world.mobility import GaussMarkov, Motion


def place_pairs(
    scenario: Scenario, envs: int, rng: np.random.Generator, height_rng: np.random.Generator
) -> tuple[Motion, np.ndarray]:
    """The transmitters' motion, and the offsets (3, environments, pairs) in metres.

    A link's length is that of a point drawn in a disc of radius `pair_range_m`. Both its ends are within
    `altitude_m`; a replayed flight takes its receiver along at its own height.
    """
    shape, (lowest, highest) = (envs, scenario.pairs), scenario.heights_m
    heights = height_rng.uniform(lowest, highest, shape)
    motion: Motion
    if scenario.flights.files:
        from rayjam.jamming.world.replayed_flights import ReplayedFlights  # its readers load slowly

        motion = ReplayedFlights(scenario.flights, scenario.slot_s, scenario.area_m, shape, rng)
    else:
        places = rng.random((2, *shape)) * np.reshape(scenario.area_m, (2, 1, 1))
        motion = GaussMarkov(np.array([*places, heights]), scenario.mobility, scenario, rng)
    link_m, angle = scenario.pair_range_m * np.sqrt(rng.random(shape)), rng.uniform(0, 2 * np.pi, shape)
    rise = np.zeros(shape)
    if lowest < highest and not scenario.flights.files:
        rise = height_rng.uniform(
            np.maximum(lowest - heights, -link_m), np.minimum(highest - heights, link_m)
        )
    level_m = np.sqrt(link_m**2 - rise**2)
    return motion, np.array([level_m * np.cos(angle), level_m * np.sin(angle), rise], F32)


@kernel
def follow(ends: np.ndarray, transmitters: np.ndarray, offsets: np.ndarray) -> None:
    """Put both ends of each link where its transmitter has flown."""
    tx, rx, places, shifts = ends[TX].ravel(), ends[RX].ravel(), transmitters.ravel(), offsets.ravel()
    for i in range(places.size):
        tx[i], rx[i] = places[i], places[i] + shifts[i]
