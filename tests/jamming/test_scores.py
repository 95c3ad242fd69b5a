import numpy as np
import pytest

from rayjam.jamming import Rule
from rayjam.jamming.metrics import jain_index, recovery_slots
from rayjam.policy import evaluate

# Measured with an independent implementation of the same model, whose jammers hop between slots.
REFERENCE = {
    "random": (0.29, 0.59),
    "fixed": (0.58, 0.82),
    "sacrifice": (0.73, 0.78),
    "central": (0.74, 0.96),
}


class AllOnOne(Rule):
    def act(self):
        return np.zeros(self.shape, int)


@pytest.mark.parametrize("name", REFERENCE)
def test_baselines_match_the_reference(name):
    found = [
        evaluate(name, [f"scenario={one}", "tasks.test=8", "scenario.slots=400"])["success_rate"]
        for one in ("paper", "reuse")
    ]
    assert found == pytest.approx(REFERENCE[name], abs=0.015)


@pytest.mark.parametrize("name", ["stay", "quietest", "listen", "bandit"])
@pytest.mark.parametrize(("scenario", "floor"), [("paper", 0.55), ("reuse", 0.84)])
def test_rules_beat_random_hopping_by_far_and_starve_nobody(name, scenario, floor):
    report = evaluate(name, [f"scenario={scenario}", "tasks.test=1"])
    assert report["success_rate"] > floor and report["starved_share"] == 0


def test_a_high_mean_won_by_starving_shows():
    report = evaluate("sacrifice", ["tasks.test=1", "scenario.slots=300"])
    assert report["fifth_percentile"] < 0.01
    assert report["starved_share"] == pytest.approx(0.21, abs=0.011)


def test_a_policy_of_your_own_that_herds_could_gain_by_deviating():
    small = ["tasks.test=1", "scenario.slots=100", "scenario.pairs=20", "scenario.jammers=0"]
    herd, spread = evaluate(f"{__name__}:AllOnOne", small), evaluate("fixed", small)
    assert herd["deviation_gain"] > 0.8 and herd["outage_co_channel"] > 0.8 and herd["switch_rate"] == 0
    assert spread["deviation_gain"] == spread["outage_co_channel"] == spread["outage_jammer"] == 0
    assert spread["outage_noise"] == pytest.approx(1 - spread["success_rate"])
    assert spread["throughput_mbit_s"] == pytest.approx(spread["success_rate"] * 20 * 19.93, rel=1e-3)


def test_jains_index_by_hand():
    assert [jain_index(np.array(rates)) for rates in ([2, 2], [1, 0, 0, 0], [1, 3])] == [1, 0.25, 0.8]


def test_recovery_counts_the_slots_of_the_dip():
    assert recovery_slots(np.array([0.9] * 50 + [0.2] * 30 + [0.8] * 200), 50) == 30
    assert recovery_slots(np.full(200, 0.9), 50) == 0
