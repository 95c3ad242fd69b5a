"""A task's features for the parameter pool, from a short spell of random hopping."""

import numpy as np

from rayjam.jamming.world.simulator import Simulator

SURVEY_SLOTS = 16


def survey(world: Simulator) -> np.ndarray:
    """From the radios' readings alone: the success of random hopping, the load, the share of the band that
    is flagged, and how well one shift explains a hop of the flags (1 for a sweep)."""
    readings, rng = world.readings, np.random.default_rng(world.fading_seed)
    spec, delivered, jammed = readings.scenario, [], []
    for _ in range(SURVEY_SLOTS):
        world.step(rng.integers(spec.channels, size=readings.actions.shape))
        delivered.append(readings.delivered.mean())
        jammed.append(readings.sensor.jammed[0, 0].copy())
    band = np.array(jammed, float)
    spectra = np.fft.rfft(band)
    hops = np.flatnonzero((band[1:] != band[:-1]).any(axis=1))
    overlaps = np.fft.irfft((spectra[hops + 1] * spectra[hops].conj()).sum(axis=0), spec.channels)
    load = spec.pairs / (spec.pairs + spec.channels)
    return np.array([np.mean(delivered), load, band.mean(), overlaps.max() / max(band[hops].sum(), 1)])
