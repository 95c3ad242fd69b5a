"""Loss from the ground to the air: 3GPP TR 36.777 (Annex B), and Al-Hourani, Kandeepan and Lardner (2014).

h is the drone's height and d the 3-D distance in metres, and log is base 10. Losses here leave out the
term 20 log(f / 1 GHz), which all of them share.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from rayjam.config.scenario import MODELLED_HEIGHTS_M
from rayjam.jamming.kernels.fastmath import F32, arctangent, exp2, from_decibels, inline, kernel, log2

FREE_SPACE_DB = 32.44
NEVER_M = 1e9


class Aerial(NamedTuple):
    """A model of TR 36.777. A pair (a, b) stands for a + b log h."""

    mast_m: float
    always_los_m: float
    d1: tuple[float, float]
    p1: tuple[float, float]
    least_p1: float
    los_db: float
    los_slope: tuple[float, float]
    nlos_db: float
    nlos_slope: tuple[float, float]
    is_floored: bool
    """No loss is below free space, and none out of sight is below that in sight."""
    los_shadowing: tuple[float, float, float]
    """(a, b, c): max(a exp(-b h), c) dB."""
    nlos_shadowing_db: float


# fmt: off
TR_36777 = {
    "rma-av": Aerial(35, 40, (-1602, 1350.8), (-16053, 15021), 1000,
                     FREE_SPACE_DB, (23.9, -1.8), FREE_SPACE_DB - 12, (35, -5.3), True, (4.2, 0.0046, 0), 6),
    "uma-av": Aerial(25, 100, (-700, 460), (-3800, 4300), 0,
                     28, (22, 0), FREE_SPACE_DB - 17.5, (46, -7), False, (4.64, 0.0066, 0), 6),
    "umi-av": Aerial(10, NEVER_M, (-432.94, 294.05), (-0.95, 233.98), 0,
                     30.9, (22.25, -0.5), 32.4, (43.2, -7.6), True, (5, 0.01, 2), 8),
}
# fmt: on
AL_HOURANI = {
    "suburban": (4.88, 0.43, 0.1, 21),
    "urban": (9.61, 0.16, 1, 20),
    "dense-urban": (12.08, 0.11, 1.6, 23),
    "high-rise": (27.23, 0.08, 2.3, 34),
}
"""a, b, and the loss η over free space in and out of sight."""


def mast_m(name: str | None) -> float:
    """The height of an antenna that stands on the ground."""
    return TR_36777[name].mast_m if name in TR_36777 else 0


def coefficients(name: str | None) -> np.ndarray:
    """A model as the kernels read it. Its length tells the two families apart."""
    if name in TR_36777:
        return np.hstack([*MODELLED_HEIGHTS_M[name], *TR_36777[name]]).astype(F32)
    return np.array(AL_HOURANI[name] if name else (), F32)


@inline
def _log10(x: Any) -> Any:
    return F32(math.log10(2)) * log2(x)


@inline
def _exp(x: Any) -> Any:
    return exp2(F32(math.log2(math.e)) * x)


@inline
def _log_distance(ground_m: Any, rise_m: Any) -> Any:
    return F32(0.5) * _log10(max(ground_m * ground_m + rise_m * rise_m, F32(1)))


@kernel
def _tr_36777(ground_m: np.ndarray, height_m: np.ndarray, model: np.ndarray, terms: np.ndarray) -> None:
    lowest, highest, mast, always_los, d1_a, d1_b, p1_a, p1_b, least_p1 = model[:9]
    los_db, los_a, los_b, nlos_db, nlos_a, nlos_b, is_floored, spread, decay, least_spread, nlos_spread = (
        model[9:]
    )
    chances, los_losses, nlos_losses, los_spreads = terms[0], terms[1], terms[2], terms[3]
    for i in range(ground_m.size):
        h = min(max(height_m[i], lowest), highest)
        log_h, log_d = _log10(h), _log_distance(ground_m[i], height_m[i] - mast)
        d1, p1 = max(d1_a + d1_b * log_h, F32(18)), max(p1_a + p1_b * log_h, least_p1)
        near = d1 / max(ground_m[i], d1)
        chances[i] = max(near + _exp(-ground_m[i] / p1) * (F32(1) - near), F32(h > always_los))
        los = max(
            los_db + (los_a + los_b * log_h) * log_d, is_floored * (F32(FREE_SPACE_DB) + F32(20) * log_d)
        )
        los_losses[i] = los
        nlos_losses[i] = max(nlos_db + (nlos_a + nlos_b * log_h) * log_d, is_floored * los)
        los_spreads[i] = max(spread * _exp(-decay * h), least_spread)
    terms[4] = nlos_spread


@kernel
def _al_hourani(ground_m: np.ndarray, height_m: np.ndarray, model: np.ndarray, terms: np.ndarray) -> None:
    a, b, los_excess_db, nlos_excess_db = model
    chances, los_losses, nlos_losses = terms[0], terms[1], terms[2]
    for i in range(ground_m.size):
        elevation_degrees = F32(180 / math.pi) * arctangent(height_m[i], max(ground_m[i], F32(0.01)))
        chances[i] = F32(1) / (F32(1) + a * _exp(-b * (elevation_degrees - a)))
        free_space_db = F32(FREE_SPACE_DB) + F32(20) * _log_distance(ground_m[i], height_m[i])
        los_losses[i], nlos_losses[i] = free_space_db + los_excess_db, free_space_db + nlos_excess_db
    terms[3:] = 0


@kernel
def loss_terms(ground_m: np.ndarray, height_m: np.ndarray, model: np.ndarray) -> np.ndarray:
    """(5, links): P(LOS), the loss in and out of sight, and the shadowing's deviation in each case, in dB."""
    terms = np.empty((5, ground_m.size), F32)
    if model.size == 4:
        _al_hourani(ground_m, height_m, model, terms)
    else:
        _tr_36777(ground_m, height_m, model, terms)
    return terms


@kernel
def to_ground_gains(
    gains: np.ndarray, height_m: np.ndarray, model: np.ndarray, draws: np.ndarray, gain_db: float
) -> None:
    """Turn squared ground distances into gains, in place. `draws` has each link's uniform and normal number.

    A link is in sight wherever P(LOS) is above its uniform number, so its state changes only as it moves.
    """
    for i in range(gains.size):
        gains[i] = np.sqrt(gains[i])
    terms = loss_terms(gains, height_m, model)
    for i in range(gains.size):
        in_sight = terms[1, i] + terms[3, i] * draws[1, i]
        hidden = terms[2, i] + terms[4, i] * draws[1, i]
        gains[i] = from_decibels(F32(gain_db) - (in_sight if draws[0, i] < terms[0, i] else hidden))
