from contextlib import contextmanager

import pytest

from rayjam.config import Domain, load_config
from rayjam.rllib import MetaAlgorithm, MetaConfig, bundles
from rayjam.rllib.spaces import draw, tune_space
from tests.service.problems import SMALL_JAMMING, trap_config, undisturbed, weights_of


@contextmanager
def algorithm(config):
    built = MetaConfig().of(config).build_algo()
    try:
        yield built
    finally:
        built.stop()


def run_out(built):
    while built.trainer.iteration < built.trainer.problem.config.iterations:
        built.train()
    return weights_of(built.trainer)


def jamming(workers):
    return load_config(
        "mmfq", SMALL_JAMMING | {"workers": workers, "meta.tasks_per_iteration": 5, "meta.group_size": 2}
    )


def test_weights_and_scores_are_identical_with_0_1_and_2_workers_and_after_a_runner_fails(joined, tmp_path):
    outcomes = []
    for workers in (0, 1, 2):
        with algorithm(jamming(workers)) as built:
            start = weights_of(built.trainer)
            outcomes.append((run_out(built), built.score("test", compare=True)))
            assert outcomes[-1][0] != start
            if workers == 2:  # runners take seconds to start, so these two serve the failures as well
                assert len(built.runners.nodes()) == 2
                exception_reaches_the_driver(built, tmp_path / "raise")
                killed_runner_changes_nothing(built, tmp_path / "die")
    assert outcomes[0] == outcomes[1] == outcomes[2]


def exception_reaches_the_driver(built, signs):
    signs.mkdir()
    built.switch_to(trap_config(signs, workers=2, trap="raise"))
    with pytest.raises(ZeroDivisionError, match="the user's problem"):
        run_out(built)


def killed_runner_changes_nothing(built, signs):
    signs.mkdir()
    config = trap_config(signs, workers=2, trap="die")
    built.switch_to(config)
    assert run_out(built) == undisturbed(config)
    assert (signs / "sprung").exists()


def test_rllibs_own_train_and_checkpoint_continue_the_run(joined, tmp_path):
    config = trap_config(iterations=6)
    with algorithm(config) as built:
        losses = [built.train()["train"]["loss"] for _ in range(3)]
        built.save_to_path(tmp_path)
    restored = MetaAlgorithm.from_checkpoint(str(tmp_path))
    assert restored.trainer.iteration == 3 and min(losses) > 0
    assert run_out(restored) == undisturbed(config)
    restored.stop()


def test_tasks_depend_on_the_seed_and_iteration_alone_and_stay_in_their_space():
    space = tune_space(
        {
            "index": Domain(randint=(3, 5)),
            "rate": Domain(loguniform=(1e-4, 1e-2)),
            "mix": Domain(choice=[{"pairs": 4}, {"pairs": 8}]),
        }
    )
    tasks = draw(space, 200, 0, "tasks", 7)
    assert tasks == draw(space, 200, 0, "tasks", 7)
    assert tasks != draw(space, 200, 0, "tasks", 8) and tasks != draw(space, 200, 1, "tasks", 7)
    assert {task["index"] for task in tasks} == {3, 4}
    assert {task["mix"]["pairs"] for task in tasks} == {4, 8}
    assert 70 < sum(1e-4 <= task["rate"] < 1e-3 for task in tasks) < 130


@pytest.mark.parametrize("workers", [0, 1, 2, 6, 64])
def test_a_run_fits_as_many_cpus_as_it_has_workers_and_one_gpu(workers):
    needs = bundles(trap_config(workers=workers, device="cuda"))
    assert max(1, workers) - 1 < sum(bundle["CPU"] for bundle in needs) <= max(1, workers)
    assert 0.9 < sum(bundle["GPU"] for bundle in needs) <= 1
