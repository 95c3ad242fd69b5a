"""A radio's few options, and the network's inputs. Their number does not depend on the size of the band."""

from typing import NamedTuple

import numpy as np

from rayjam.jamming.world.readings import RadioSpec

BARRED = 1000
OPTIONS: dict[str, dict[str, float]] = {
    "stay": {"tuned": -1, "noise": 0.1},
    "quietest": {
        "level": 15,
        "risk": 30,
        "flag": 5,
        "mean_flag": 3,
        "staleness": 4,
        "noise": 4,
        "tuned": BARRED,
    },
    "calm": {
        "level": 5,
        "mean_level": 10,
        "risk": 20,
        "mean_flag": 20,
        "next_hop": 15,
        "other_noise": 15,
        "tuned": BARRED,
    },
    "proven": {
        "mean_level": 4,
        "risk": 40,
        "recent_outcome": -10,
        "mean_outcome": -30,
        "habit": -10,
        "neighbours": 10,
        "preference": 4,
        "noise": 3,
        "tuned": BARRED,
    },
}
"""Each option is the channel with the least weighted sum of these traces. Idling comes after them."""
BACKOFFS_DB = (0, 4, 8, 14)
"""The power options. Each stands for the radio's level that is nearest to it."""


class Input(NamedTuple):
    """scale × x + shift; with a floor, x is log2(the named value + floor)."""

    name: str
    scale: float = 2
    shift: float = -1
    floor: float = 0


def _band_mean(name: str) -> Input:
    return Input(f"band_{name}", 0.3, 1, 0.004)


LOGGED_INPUTS = (
    Input("share", 0.4, 0.8, 0.02),
    Input("move_rate", 0.4, 1.8, 0.02),
    Input("failures", 0.4, 1.8, 0.02),
    Input("success_here", 0.4, 0.8, 0.03),
    *(Input(name, 0.4, 1.8, 0.005) for name in ("held", "waited", "youth")),
    *map(
        _band_mean,
        ("usable", "mean_usable", "quiet", "flag", "mean_flag", "usable_when_flagged", "neighbours", "churn"),
    ),
)
RADIO_INPUTS = (
    *LOGGED_INPUTS,
    *map(Input, ("delivered", "sent", "moved", "recent_success", "mean_success", "share", "duty")),
    *map(Input, ("success_when_sending", "success_at_first", "hop_chance")),
    Input("failure_here", 3, 0),
    Input("backoff", 0.1, 0),
    Input("band_mean_level", 0.7, 0),
    Input("band_luck", 4, 0),
    Input("band_luck_when_likely", 10, 0),
    Input("link_margin_db", 1 / 15, -35 / 15),
    Input("link_strength", 5, -3.5),
    Input("trust", 1, 0),
    Input("in_step", 1, 0),
    Input("switch_cost", 5, 0),
    Input("half_duplex", 1, 0),
    Input("scan_share", -1, 1),
    Input("log_channels", 0.5, -1.4),
    Input("range_margin_db", 1 / 15, -2),
    Input("power_price", 20, 0),
    Input("most_backoff_db", 0.05, 0),
)
OPTION_INPUTS = (
    *(Input(name, 0.7, 0) for name in ("level", "mean_level", "recent_level")),
    *map(Input, ("usable", "mean_usable", "quiet")),
    *(Input(name, 2, 0) for name in ("risk", "next_hop", "mean_flag", "neighbours", "mean_outcome")),
    *(Input(name, 1, 0) for name in ("flag", "recent_outcome", "habit", "touched", "staleness", "drop")),
)
INPUTS = (*RADIO_INPUTS, *OPTION_INPUTS * len(OPTIONS))
BAND_MEANS = tuple(one.name.removeprefix("band_") for one in RADIO_INPUTS if one.name.startswith("band_"))
BAND_TOTALS = (*BAND_MEANS, "refuted", "tested")
SCALES, SHIFTS, FLOORS = np.array([one[1:] for one in INPUTS], np.float32).T.copy()

SPECIFICATION = (
    "switch_cost",
    "half_duplex",
    "scan_share",
    "log_channels",
    "range_margin_db",
    "power_price",
    "most_backoff_db",
)


def specification(spec: RadioSpec, power_price: float) -> np.ndarray:
    """The inputs that are fixed when a radio is set up, in the order of SPECIFICATION."""
    sensing = spec.half_duplex, spec.scan_share
    values = (
        spec.switch_cost,
        *sensing,
        np.log(spec.channels),
        spec.range_margin_db,
        power_price,
        max(spec.backoffs_db),
    )
    return np.array(values, np.float32)


def nearest_levels(spec: RadioSpec) -> np.ndarray:
    """Each power option's place among the radio's levels."""
    return np.abs(np.subtract.outer(BACKOFFS_DB, spec.backoffs_db)).argmin(axis=1)


def column(name: str, option: str | None = None) -> int:
    """Where an input of the radio, or of one of its options, is among all."""
    if option is None:
        return max(place for place, one in enumerate(RADIO_INPUTS) if one.name == name)
    first = len(RADIO_INPUTS) + list(OPTIONS).index(option) * len(OPTION_INPUTS)
    return first + [one.name for one in OPTION_INPUTS].index(name)
