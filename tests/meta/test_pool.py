from types import SimpleNamespace

import numpy as np
import pytest
import torch

from rayjam.config import MetaSettings, load_config
from rayjam.errors import InputError
from rayjam.meta import Pool, Trainer
from rayjam.meta.pool import blend, distance_bin
from rayjam.policy import make_problem

AS_GIVEN = SimpleNamespace(task_features=lambda task, seed: np.array(task, float))


def test_the_papers_bin_is_euclidean_and_clamped():
    assert distance_bin(np.array([3.0, -4.0]), np.zeros(2), 2.0, 10) == 2
    assert distance_bin(np.array([300.0, 0.0]), np.zeros(2), 2.0, 10) == 9


def test_the_blend_is_convex_or_refused():
    slot, adapted = {"w": torch.tensor(10.0)}, [{"w": torch.tensor(2.0)}, {"w": torch.tensor(4.0)}]
    assert blend(slot, adapted, 0.25)["w"] == 10 * 0.5 + 0.25 * 6
    with pytest.raises(InputError, match="pool_blend"):
        blend(slot, adapted, 0.6)


def test_tasks_go_to_the_nearest_mean_and_matching_changes_nothing():
    pool = Pool(MetaSettings(pool_spacing=1.5), [{}, {}, {}])
    assert [pool.assign(AS_GIVEN, [x], 0) for x in (0, 1, 10, 11)] == [0, 0, 1, 1]
    assert [pool.match(AS_GIVEN, [x], 0) for x in (5, 6, 100)] == [0, 1, 1]
    assert (pool.centres.ravel().tolist(), pool.counts.tolist()) == ([0.5, 10.5, 0], [2, 2, 0])


def test_the_papers_rule_joins_unlike_tasks_and_never_matches_an_untrained_slot():
    pool = Pool(MetaSettings(pool_rule="paper", pool_spacing=1), [{}] * 5)
    assert [pool.assign(AS_GIVEN, [x], 0) for x in (0, 2, -2)] == [0, 2, 2]
    assert pool.match(AS_GIVEN, [4], 0) == 2


def test_a_pool_separates_jammer_behaviours_and_trains_only_the_slots_in_use():
    overrides = [
        "scenario=contested",
        "scenario.pairs=6",
        "agent.hidden=4",
        "meta.pool_size=3",
        "meta.pool_spacing=0.3",
    ]
    problem = make_problem(load_config("mmfq", overrides))
    trainer, (sweep, markov, _, other_sweep) = Trainer(problem), problem.tasks("train")[:4]
    start = trainer.pool.slots[0]["output"].clone()
    trainer.step([sweep, markov])
    assert [slot["output"].equal(start) for slot in trainer.pool.slots] == [False, False, True]
    assert [trainer.pool.match(problem, task, 1) for task in (other_sweep, markov)] == [0, 1]


def test_a_new_entry_starts_as_the_nearest_trained_one():
    problem = make_problem(load_config("examples/bandit.yaml", ["meta.pool_size=3", "meta.pool_spacing=0.2"]))
    problem.task_features = lambda task, seed: np.array([task["peak"]])
    trainer = Trainer(problem)
    for peak in (0.0, 0.5, 0.0, 0.5):
        trainer.step([{"peak": peak}])
    trainer.plan([{"peak": 0.8}])
    first, second, third = (optimiser.state() for optimiser in trainer.optimisers)
    assert all(np.array_equal(third[key], second[key]) for key in third)
    assert not np.array_equal(third["weights/values"], first["weights/values"])
    assert second["updates"] == 3


def test_during_the_warm_up_all_tasks_train_one_entry():
    changes = ["meta.pool_size=2", "meta.pool_warmup=0.5", "iterations=4"]
    trainer = Trainer(make_problem(load_config("examples/bandit.yaml", changes)))
    used = []
    for _ in range(3):
        used.append(sorted(trainer.plan(trainer.problem.tasks("train"))[0]))
        trainer.apply([])
    assert used == [[0], [0], [0, 1]]


def test_task_features_do_not_see_where_a_jammer_is_that_no_radio_can_sense():
    problem = make_problem(load_config("mmfq", ["scenario.pairs=6", "scenario.jammer.power_dbm=-50"]))
    one, other = (problem.task_features(task, 0).tolist() for task in problem.tasks("train")[:2])
    assert one[1:] == other[1:] and one[2] == 0


def test_entries_differ_only_in_the_chosen_weights():
    changes = [
        "meta.pool_size=3",
        "meta.pool_weights=[input]",
        "meta.learn_inner_lr=true",
        "scenario.pairs=4",
    ]
    problem = make_problem(load_config("mmfq", changes))
    trainer = Trainer(problem)
    start = trainer.pool.slots[0]["output"].clone()
    for task in problem.tasks("train")[:5]:
        trainer.step([task])
    first, *others = trainer.pool.slots
    assert not first["output"].equal(start)
    for other in others:
        assert {name for name in first if not first[name].equal(other[name])} == {"input", "step_size:input"}
