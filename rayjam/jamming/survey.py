"""A task's features for the parameter pool, from a short spell of random hopping."""

import numpy as np

from rayjam.jamming.world.simulator import Simulator

SURVEY_SLOTS = 16


def survey(world: Simulator) -> np.ndarray:
    """The success of random hopping, the load, the jammed share of the band, how well one shift explains
    a hop (1 for a sweep), and the jammers' mean distance over the area's diagonal."""
    scenario, rng = world.scenario, np.random.default_rng(world.fading_seed)
    delivered, jammed = [], []
    for _ in range(SURVEY_SLOTS):
        delivered.append(world.step(rng.integers(scenario.channels, size=world.actions.shape)).mean())
        jammed.append(world.sensor.jammed[0, 0])
    band = np.array(jammed, float)
    spectra = np.fft.rfft(band)
    hops = np.flatnonzero((band[1:] != band[:-1]).any(axis=1))
    overlaps = np.fft.irfft((spectra[hops + 1] * spectra[hops].conj()).sum(axis=0), scenario.channels)
    distances = np.linalg.norm(world.tx[:2, 0, None] - world.emitters.positions[:2, 0, :, None], axis=0)
    return np.array(
        [
            np.mean(delivered),
            scenario.pairs / (scenario.pairs + scenario.channels),
            band.mean(),
            overlaps.max() / max(band[hops].sum(), 1),
            distances.sum() / max(distances.size, 1) / np.hypot(*scenario.area_m),
        ]
    )
