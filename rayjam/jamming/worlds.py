"""Random worlds, as changes to a named scenario: the benchmark's, and a wider range for training."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rayjam.caches import cache_folder
from rayjam.compiling import source_digest
from rayjam.config.jamming import load_scenario
from rayjam.config.scenario import Scenario
from rayjam.config.scenario_changes import named
from rayjam.errors import RunError

Changes = dict[str, Any]
BEHAVIOURS = ["markov", "sweep", "comb", "reactive", "follower", "bandit"]
SLOT_S = named("paper")["slot_s"]
CAPTURES, CAPTURE_SWEEPS = 32, 1500


class World(NamedTuple):
    scenario: Scenario
    power_price: float
    """The `fair_success` that a radio gives up to save all of full power."""


class _Dice:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def between(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def log_between(self, low: float, high: float) -> float:
        return math.exp(self.between(math.log(low), math.log(high)))

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def one_of(self, *values: Any) -> Any:
        return values[self.rng.integers(len(values))]

    def square_m(self, pairs: int, least_m2: float, most_m2: float) -> list[int]:
        """An area with about so much room for each pair."""
        return [round(math.sqrt(pairs * self.log_between(least_m2, most_m2)))] * 2


def ordinary_world(rng: np.random.Generator, most_pairs: int = 120) -> Changes:
    """Changes to `paper`: 0.4 to 4 pairs a channel, 3 to 48 dB, one kind of jammer, and some flaws."""
    dice = _Dice(rng)
    pairs = round(dice.log_between(6, most_pairs))
    channels = min(max(round(pairs / dice.log_between(0.4, 4)), 4), 128)
    area_m = dice.square_m(pairs, 4e3, 1e5)
    width = dice.one_of(1, 1, 2, 4) if channels >= 16 else 1
    jammers = (
        0 if dice.chance(0.1) else min(max(round(channels * dice.log_between(0.04, 0.35) / width), 1), 12)
    )
    world = {
        "pairs": pairs,
        "channels": channels,
        "jammers": jammers,
        "slots": 1000,
        "area_m": area_m,
        "sinr_threshold_db": round(dice.between(*((3, 35) if dice.chance(0.8) else (35, 48))), 1),
        "pair_range_m": round(dice.log_between(25, 120)),
        "jammer.width": width,
        "jammer.power_dbm": round(dice.between(20, 43)),
        "jammer.dwell_s": round(SLOT_S * dice.log_between(1, 10), 2),
        "jammer.behaviour": dice.one_of(*BEHAVIOURS),
    }
    if dice.chance(0.5):
        world["jammer.successors"] = [0.8, 0.2]
    if dice.chance(0.3):
        world["radio.fading"] = "rician"
    if dice.chance(0.3):
        world["radio.switch_cost"] = round(dice.between(0.02, 0.2), 2)
    if dice.chance(0.4):
        world["sensing.half_duplex"] = True
    if dice.chance(0.3):
        world["sensing.scan_share"] = dice.one_of(0.25, 0.5)
    if dice.chance(0.3):
        world["sensing.energy_error_db"] = 3
    if dice.chance(0.3):
        world |= {"sensing.missed_detection": 0.1, "sensing.false_alarm": 0.03}
    return world


def training_world(seed: int) -> World:
    """Most are ordinary worlds, some with more options; the others are of kinds that those rarely reach."""
    dice = _Dice(np.random.default_rng(seed))
    kinds = {_varied: 0.6, _heavily_jammed: 0.12, _sparse: 0.1, _vast: 0.04, _field: 0.09, _captured: 0.05}
    base, changes = list(kinds)[dice.rng.choice(len(kinds), p=list(kinds.values()))](dice)
    price = 0.0
    if dice.chance(0.5 if base == "field" else 0.08):
        full_dbm, step_db = named(base)["radio"]["power_dbm"], dice.one_of(3, 5, 6, 10)
        changes["radio.power_levels_dbm"] = [
            full_dbm - step_db * step for step in range(dice.one_of(2, 3, 4))
        ]
        price = 0.0 if dice.chance(0.2) else dice.log_between(0.005, 0.1)
    if dice.chance(0.3):
        changes["sensing.lost_announcements"] = dice.one_of(0.1, 0.3, 0.6, 1)
    return World(load_scenario(base, **changes), price)


def _ordinary(dice: _Dice) -> Changes:
    """Where there is a channel for each pair there is little to learn, so those are drawn less often."""
    while True:
        world = ordinary_world(dice.rng, dice.one_of(20, 60, 60, 120))
        if world["pairs"] > 0.9 * world["channels"] or dice.chance(0.5):
            return world


def _without(world: Changes, *sections: str) -> Changes:
    return {key: value for key, value in world.items() if not key.startswith(sections)}


def _varied(dice: _Dice) -> tuple[str, Changes]:
    world = _ordinary(dice)
    if dice.chance(0.15) and world["jammers"] > 1:
        first = {
            key.removeprefix("jammer."): value for key, value in world.items() if key.startswith("jammer.")
        }
        second = {
            "behaviour": dice.one_of(*BEHAVIOURS, "barrage"),
            "power_dbm": dice.between(20, 40),
            "dwell_s": SLOT_S * dice.log_between(0.5, 20),
            "pulse_s": [SLOT_S * dice.log_between(0.3, 10) for _ in "01"] if dice.chance(0.3) else None,
        }
        count = world["jammers"] // 2
        groups = [first | {"count": world["jammers"] - count}, second | {"count": count}]
        world = _without(world, "jammer") | {"jammer": groups}
    if dice.chance(0.1):
        world["radio.leakage_db"] = [dice.between(20, 40)]
    if dice.chance(0.1):
        world["radio.shadowing_db"] = dice.between(1, 6)
    if dice.chance(0.05):
        world["radio.fading_correlation"] = dice.between(0.5, 0.95)
    if dice.chance(0.1):
        world["mobility.mean_speed_m_s"] = speed = dice.log_between(0.5, 15)
        world["mobility.start_speed_m_s"] = [speed, speed]
    if dice.chance(0.2):
        world["neighbour_range_m"] = dice.log_between(100, 500)
    return "paper", world


def _heavily_jammed(dice: _Dice) -> tuple[str, Changes]:
    """Wide, quick jammers cover up to half of a band that would else have room for all."""
    channels, width = round(dice.log_between(24, 80)), dice.one_of(2, 3, 4, 4, 6)
    pairs = round(channels * dice.between(0.3, 0.8))
    world = {
        "pairs": pairs,
        "channels": channels,
        "jammers": max(round(channels * dice.between(0.2, 0.45) / width), 1),
        "area_m": dice.square_m(pairs, 4e4, 2e5),
        "sinr_threshold_db": dice.between(22, 36),
        "pair_range_m": dice.log_between(35, 70),
        "jammer.width": width,
        "jammer.power_dbm": dice.between(20, 33),
        "jammer.dwell_s": SLOT_S * dice.log_between(1.4, 4),
        "jammer.behaviour": dice.one_of("sweep", "markov", "follower"),
        "jammer.successors": [0.8, 0.2],
    }
    if dice.chance(0.45):
        world["sensing.false_alarm"] = dice.log_between(0.005, 0.04)
        world["sensing.missed_detection"] = dice.log_between(0.02, 0.1)
        world["sensing.half_duplex"] = dice.chance(0.7)
    elif dice.chance(0.45):
        world["sensing.false_alarm"] = dice.log_between(3e-4, 5e-3)
    return "paper", world


def _sparse(dice: _Dice) -> tuple[str, Changes]:
    """A few more pairs than channels, far apart, at a high threshold."""
    world, pairs = _ordinary(dice), round(dice.log_between(8, 100))
    return "paper", (_without(world, "radio", "sensing") if dice.chance(0.6) else world) | {
        "pairs": pairs,
        "channels": round(pairs / dice.between(0.8, 1.6)),
        "jammers": dice.one_of(1, 2) if pairs > 15 else 1,
        "area_m": dice.square_m(pairs, 2e4, 8e4),
        "sinr_threshold_db": dice.between(26, 50),
        "pair_range_m": dice.log_between(40, 120),
        "jammer.width": 1,
    }


def _vast(dice: _Dice) -> tuple[str, Changes]:
    """As in a large swarm, every channel is reused many times."""
    pairs = round(dice.log_between(80, 200))
    return "paper", _ordinary(dice) | {
        "pairs": pairs,
        "channels": round(dice.log_between(4, 24)),
        "jammers": dice.one_of(0, 1),
        "area_m": dice.square_m(pairs, 2e5, 4e6),
        "sinr_threshold_db": dice.between(8, 28),
        "jammer.width": 1,
    }


def _field(dice: _Dice) -> tuple[str, Changes]:
    pairs = round(dice.log_between(6, 30))
    return "field", {
        "pairs": pairs,
        "channels": round(dice.log_between(8, 32)),
        "area_m": dice.square_m(pairs, 5e3, 8e4),
        "sinr_threshold_db": dice.between(4, 16),
        "sensing.half_duplex": dice.chance(0.8),
        "sensing.scan_share": dice.one_of(0.25, 0.5, 0.5, 1),
    }


def _captured(dice: _Dice) -> tuple[str, Changes]:
    number = int(dice.rng.integers(CAPTURES))
    channels = 8 + 4 * (number % 8)
    base, world = _field(dice)
    world["pairs"] = round(channels * dice.log_between(0.3, 1.3))
    if dice.chance(0.5):
        world["jammers"] = 0
    file = _made_up_capture(number, channels)
    return base, world | {"channels": channels, "spectrum.file": str(file), "spectrum.floor_db": -100}


def _made_up_capture(number: int, channels: int) -> Path:
    """A table in dB. Each channel has bursts of its own level and share of the time, so some stay clear."""
    if (folder := cache_folder("made-up-captures")) is None:
        raise RunError("drawn worlds need a folder for their captures; set RAYJAM_CACHE to a writable one")
    path = folder / f"{source_digest(__name__)}-{number}.csv"
    if not path.exists():
        rng = np.random.default_rng(number)
        burst_sweeps = rng.choice([1, 1, 3, 10, 50])
        busy_shares = rng.beta(rng.uniform(0.3, 2), rng.uniform(0.3, 2), channels)
        busy = rng.random((CAPTURE_SWEEPS // burst_sweeps, channels)) < busy_shares
        levels_db = rng.uniform(10, 70) + rng.normal(0, 10, channels)
        table = busy.repeat(burst_sweeps, axis=0) * levels_db.clip(min=0)
        partial = path.with_suffix(f".{os.getpid()}")
        np.savetxt(partial, table + rng.normal(-100, 1, table.shape), "%.1f", ",")
        partial.replace(path)
    return path
