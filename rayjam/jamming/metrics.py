"""Running an episode and scoring it."""

from collections.abc import Callable

import numpy as np

from rayjam.jamming.world.channel import full_rate_mbit_s
from rayjam.jamming.world.expectation import Expectation
from rayjam.jamming.world.jammers import WHOLE_SLOT
from rayjam.jamming.world.simulator import Simulator
from rayjam.jamming.world.sinr import LOSS_CAUSES
from rayjam.meta import Scores

STARVED_BELOW = 0.1
PROBE_EVERY, PROBED_PAIRS = 25, 32
RECOVERY_WINDOW, RECOVERY_TOLERANCE = 20, 0.01


def jain_index(rates: np.ndarray) -> float:
    """(Σx)² / (n Σx²): 1 when all are equal, 1/n when one has everything."""
    return float(rates.sum() ** 2 / (rates.size * (rates**2).sum())) if rates.any() else 1.0


def recovery_slots(by_slot: np.ndarray, change_slot: int) -> float:
    """Slots from the change until a 20-slot mean is within 0.01 of the level at which it settles."""
    after = by_slot[change_slot:]
    window = min(RECOVERY_WINDOW, (len(after) + 1) // 2)
    means = np.convolve(after, np.ones(window) / window, "valid")
    return float(np.argmax(means >= after[len(after) // 2 :].mean() - RECOVERY_TOLERANCE))


def deviation_gain(world: Simulator, actions: np.ndarray) -> float:
    """Transmit, and return what a pair would have gained in expected success by deviating alone.

    The deviator knows all positions, and answers the others' and the jammers' last channels as best it can.
    """
    pairs, tuned = world.scenario.pairs, world.tuned.copy()
    victims = (world.slot // PROBE_EVERY * PROBED_PAIRS + np.arange(min(pairs, PROBED_PAIRS))) % pairs
    known = Expectation(world, world.jammers.cover[None], WHOLE_SLOT, tuned, victims)
    answers = known.own(world.actions).argmax(axis=2)
    world.transmit(actions)
    success = Expectation(world, world.covers, world.spans, tuned, victims).own(world.actions)
    both = np.take_along_axis(success, np.dstack([answers, world.actions[:, victims]]), axis=2)
    return float((both[..., 0] - both[..., 1]).mean())


def score_episode(world: Simulator, act: Callable[[], np.ndarray]) -> Scores:
    """Run a fresh one-environment world to its end."""
    scenario = world.scenario
    totals, by_slot = np.zeros(scenario.pairs), np.empty(scenario.slots)
    switches, gains = 0, []
    for slot in range(scenario.slots):
        tuned = world.tuned.copy()
        if slot % PROBE_EVERY == min(PROBE_EVERY, scenario.slots) - 1:
            gains.append(deviation_gain(world, act()))
        else:
            world.transmit(act())
        world.advance()
        totals += world.delivered[0]
        by_slot[slot] = world.delivered.sum() / scenario.pairs
        switches += int(np.count_nonzero((world.tuned != tuned) & (tuned >= 0)))
    rates, pair_slots = totals / scenario.slots, scenario.pairs * scenario.slots
    metrics = {
        "success_rate": rates.mean(),
        "fifth_percentile": np.percentile(rates, 5),
        "starved_share": (rates < STARVED_BELOW).mean(),
        "throughput_mbit_s": rates.sum() * full_rate_mbit_s(scenario),
        "jain_index": jain_index(rates),
        **{
            f"outage_{cause}": lost / pair_slots
            for cause, lost in zip(LOSS_CAUSES, world.losses[0], strict=True)
        },
        "switch_rate": switches / pair_slots,
        "deviation_gain": np.mean(gains),
    }
    if scenario.jammer.change_slot:
        metrics["recovery_slots"] = recovery_slots(by_slot, scenario.jammer.change_slot)
    return Scores(
        {name: float(value) for name, value in metrics.items()},
        {"pair_success": rates, "slot_success": by_slot},
    )
