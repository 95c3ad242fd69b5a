"""Running an episode and scoring it."""

from collections.abc import Mapping

import numpy as np

from rayjam.config.scenario import Scenario
from rayjam.jamming.kernels.fastmath import kernel
from rayjam.jamming.tasks import task_facts
from rayjam.jamming.world.channel import from_db, full_rate_mbit_s
from rayjam.jamming.world.expectation import Expectation
from rayjam.jamming.world.simulator import Decide, Simulator
from rayjam.jamming.world.sinr import LOSS_CAUSES
from rayjam.meta import Scores

FAIRNESS_FLOOR = 0.02
STARVED_BELOW = 0.1
PROBE_EVERY, PROBED_PAIRS = 25, 32
RECOVERY_WINDOW, RECOVERY_TOLERANCE = 20, 0.01


def fair_success(rates: np.ndarray) -> float:
    """exp(mean log(x + 0.02)) - 0.02: proportional fairness with a floor, which starving cannot win."""
    return max(float(np.exp(np.log(rates + FAIRNESS_FLOOR).mean()) - FAIRNESS_FLOOR), 0.0)


def energy_nj_per_bit(metrics: Mapping[str, float], scenario: Scenario) -> float:
    """An episode that delivers nothing counts as one bit, for at least one transmission at full power."""
    episode_s = scenario.slots * scenario.slot_s
    if bits := metrics["throughput_mbit_s"] * 1e6 * episode_s:
        return 1e6 * metrics["radiated_mw"] * episode_s / bits
    return 1e6 * max(
        metrics["radiated_mw"] * episode_s, from_db(scenario.radio.power_dbm) * scenario.transmit_s
    )


def percentile_length(counts: np.ndarray, share: float) -> int:
    """The least length that this share of the outages do not exceed; `counts[k]` of them lasted k slots."""
    return int(np.searchsorted(counts.cumsum(), share * counts.sum() - 1e-9)) if counts.any() else 0


def jain_index(rates: np.ndarray) -> float:
    """(Σx)² / (n Σx²): 1 when all are equal, 1/n when one has everything."""
    return float(rates.sum() ** 2 / (rates.size * (rates**2).sum())) if rates.any() else 1.0


def recovery_slots(by_slot: np.ndarray, change_slot: int) -> float:
    """Slots from the change until a 20-slot mean is within 0.01 of the level at which it settles."""
    after = by_slot[change_slot:]
    window = min(RECOVERY_WINDOW, (len(after) + 1) // 2)
    means = np.convolve(after, np.ones(window) / window, "valid")
    return float(np.argmax(means >= after[len(after) // 2 :].mean() - RECOVERY_TOLERANCE))


def deviation_gain(world: Simulator, actions: np.ndarray, levels: np.ndarray | None) -> float:
    """Transmit, and return what a pair would have gained in expected success by deviating alone.

    The deviator knows all positions, and answers the others' and the jammers' last channels as best it can.
    """
    pairs, tuned = world.scenario.pairs, world.tuned.copy()
    victims = (world.slot // PROBE_EVERY * PROBED_PAIRS + np.arange(min(pairs, PROBED_PAIRS))) % pairs
    answers = Expectation.of(world, tuned, victims, ahead=True).own(world.choices).argmax(axis=2)
    world.transmit(actions, levels)
    success = Expectation.of(world, tuned, victims).own(world.choices)
    both = np.take_along_axis(success, np.dstack([answers, world.choices[:, victims]]), axis=2)
    return float((both[..., 0] - both[..., 1]).mean())


@kernel
def _tally(
    delivered: np.ndarray, sent_mw: np.ndarray, tuned: np.ndarray, by_pair: np.ndarray, outages: np.ndarray
) -> float:
    """Add a slot to each pair's totals, count the outages that end with it, and return its mean success."""
    totals, energies, switches, tuned_before, unacknowledged = (
        by_pair[0],
        by_pair[1],
        by_pair[2],
        by_pair[3],
        by_pair[4],
    )
    success = 0.0
    for n in range(totals.size):
        success += delivered[0, n]
        totals[n] += delivered[0, n]
        energies[n] += sent_mw[0, n]
        switches[n] += (tuned[0, n] != tuned_before[n]) & (tuned_before[n] >= 0)
        tuned_before[n], is_acknowledged = tuned[0, n], delivered[0, n] > 0.5
        outages[int(unacknowledged[n])] += is_acknowledged
        unacknowledged[n] = 0 if is_acknowledged else unacknowledged[n] + 1
    return success / totals.size


class _Blame:
    """Slots lost to each behaviour. The count is settled before a group changes its behaviour."""

    def __init__(self, world: Simulator) -> None:
        scenario = world.scenario
        groups = [group.behaviour for group, count in scenario.groups if count]
        groups += [["capture"]] * bool(scenario.spectrum.file)
        self.lost = {name: 0.0 for names in groups for name in names} if len(groups) > 1 else {}
        self._world, self._settled = world, world.blame[0].copy()

    def settle(self) -> None:
        blame = self._world.blame[0].copy()
        for name, lost in zip(self._world.emitters.names, blame - self._settled, strict=True):
            if name in self.lost:
                self.lost[name] += lost
        self._settled = blame


def score_episode(world: Simulator, decide: Decide) -> Scores:
    """Run a fresh one-environment world to its end."""
    scenario, blame, gains = world.scenario, _Blame(world), []
    by_pair, by_slot = np.zeros((5, scenario.pairs)), np.empty(scenario.slots)
    totals, sent_mw, switches, tuned_before, unacknowledged = by_pair
    tuned_before[:], outages = -1, np.zeros(scenario.slots + 1, np.int64)
    for slot in range(scenario.slots):
        if slot in world.emitters.change_slots:
            blame.settle()
        if slot % PROBE_EVERY == min(PROBE_EVERY, scenario.slots) - 1:
            gains.append(deviation_gain(world, *decide()))
        else:
            world.transmit(*decide())
        world.advance()
        by_slot[slot] = _tally(world.delivered, world.sent_mw, world.tuned, by_pair, outages)
    blame.settle()
    np.add.at(outages, unacknowledged.astype(int), 1)  # those that the episode's end cuts short
    outages[0] = 0

    rates, pair_slots = totals / scenario.slots, scenario.pairs * scenario.slots
    lost = dict(zip([f"outage_{cause}" for cause in LOSS_CAUSES], world.losses[0], strict=True))
    lost |= {f"lost_to_{name}": slots for name, slots in blame.lost.items()}
    metrics = {
        "success_rate": rates.mean(),
        "fair_success": fair_success(rates),
        "fifth_percentile": np.percentile(rates, 5),
        "starved_share": (rates < STARVED_BELOW).mean(),
        "throughput_mbit_s": rates.sum() * full_rate_mbit_s(scenario),
        "radiated_mw": sent_mw.sum() / scenario.slots * scenario.transmit_s / scenario.slot_s,
        "p95_outage_slots": percentile_length(outages, 0.95),
        "jain_index": jain_index(rates),
        **{name: slots / pair_slots for name, slots in lost.items()},
        "switch_rate": switches.sum() / pair_slots,
        "deviation_gain": np.mean(gains),
    }
    metrics["energy_nj_per_bit"] = energy_nj_per_bit(metrics, scenario)
    if scenario.change_slot:
        metrics["recovery_slots"] = recovery_slots(by_slot, scenario.change_slot)
    return Scores(
        {name: float(value) for name, value in metrics.items()},
        {"pair_success": rates, "slot_success": by_slot},
        task_facts(scenario, *world.task),
    )
