import numpy as np
import pytest

from rayjam.config import load_config
from rayjam.studies.voc import comparisons, updates_to_common_level


def test_updates_are_counted_to_the_lowest_level_that_all_reach():
    updates = np.arange(1000.0)
    slow, fast = np.maximum(2 - updates / 800, 1), np.maximum(2 - updates / 200, 0.5)
    counts, level = updates_to_common_level({"slow": slow[None, None], "fast": fast[None, None]})
    assert level.item() == pytest.approx(1)
    assert counts["fast"].item() == pytest.approx(200, abs=2)
    assert counts["slow"].item() >= 800


@pytest.mark.parametrize("full", [False, True])
def test_the_meta_learners_get_equal_budgets(full):
    figure = comparisons(full)[0]
    configs = [
        load_config(one.source, figure.overrides | one.overrides)
        for one in figure.subjects
        if "voc-" in one.source
    ]
    assert [config.name for config in configs] == ["scratch", "joint", "maml", "pool"]
    shared = [config.model_dump(exclude={"name", "description", "meta", "iterations"}) for config in configs]
    assert shared == shared[:1] * 4
    assert len({(config.iterations, config.meta.tasks_per_iteration) for config in configs[1:]}) == 1
