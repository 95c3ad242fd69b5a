import numpy as np
import pytest
from scipy import stats

from rayjam.studies.raw import Series
from rayjam.studies.statistics import Estimate, difference, estimate, interquartile_mean
from rayjam.studies.uav_findings import first_reaching, slopes


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    assert interquartile_mean(np.array([[1, 2, 3, 1000], [-1000, 4, 5, 6]])) == 3.5
    scores = np.random.default_rng(0).normal(size=(4, 5, 3))
    assert interquartile_mean(scores) == pytest.approx(stats.trim_mean(scores.reshape(4, -1), 0.25, axis=1))


@pytest.mark.parametrize(("seeds", "tasks"), [(2, 1), (3, 1), (5, 1), (5, 6)])
def test_intervals_hold_the_truth_95_times_in_100_even_when_a_seeds_tasks_move_together(seeds, tasks):
    rng = np.random.default_rng(1)
    draws = 50 + rng.normal(size=(500, seeds, 1)) + 0.3 * rng.normal(size=(500, seeds, tasks))
    held = np.mean([one.low <= 50 <= one.high for one in map(estimate, draws)])
    assert 0.92 <= held <= 0.985


def test_luck_that_two_subjects_share_cancels_in_their_difference():
    rng = np.random.default_rng(2)
    luck = rng.normal(size=(5, 4))
    better = luck + 0.05 + 0.005 * rng.normal(size=luck.shape)
    assert estimate(better).low < estimate(luck).high
    assert difference(better, luck).verdict == "higher"
    assert difference(luck, better).verdict == "lower"
    assert difference(better, luck[::-1]).verdict == "inconclusive"


def test_one_seed_or_equal_scores_decide_nothing():
    assert difference(np.ones((1, 30)), np.zeros((1, 30))) == Estimate(1.0)
    assert Estimate(1.0).verdict == "inconclusive"
    assert difference(np.ones((5, 3)), np.ones((5, 3))).verdict == "inconclusive"


def test_the_interval_of_a_share_stays_between_0_and_1():
    assert estimate(np.array([[0.0], [0.0], [0.9]])) == Estimate(0.3, 0, 1)
    assert estimate(np.array([[-0.1], [0.0], [0.3]])).low < 0


def test_thinning_a_curve_weights_each_stretch_by_its_length():
    thin = Series(np.array([1, 4, 6, 8]), np.array([[4.0, 0.0, 1.0, 3.0]])).thinned(2)
    assert thin.steps.tolist() == [4, 8]
    assert thin.values.tolist() == [[1.0, 2.0]]


def test_a_goal_is_reached_by_a_whole_window_and_not_by_one_lucky_slot():
    steps, curve = np.arange(100, 1100, 100), np.array([0, 1, 0, 0, 0, 1, 1, 1, 1, 1])
    assert first_reaching(steps, curve, 0.75) == 700
    assert first_reaching(steps, curve, 1.01) == np.inf
    assert slopes(steps, np.array([3 * steps + 7, -steps])) == pytest.approx([3, -1])
