import numpy as np
import pytest

from rayjam.config import load_config
from rayjam.localization.problem import LocalizationProblem
from rayjam.meta import adapt_weights
from rayjam.studies.plan import Plan
from rayjam.studies.planning import Planner
from rayjam.studies.plots import plot_curves
from rayjam.studies.raw import Measured, Series
from rayjam.studies.results import Results
from rayjam.studies.voc import comparisons, findings, steps_to_reach, updates_to_common_level
from tests.localization.generated import tiny_overrides


def test_updates_are_counted_to_the_lowest_level_that_all_reach():
    updates = np.arange(1000.0)
    slow, fast = np.maximum(2 - updates / 800, 1), np.maximum(2 - updates / 200, 0.5)
    counts, level = updates_to_common_level({"slow": slow[None, None], "fast": fast[None, None]})
    assert level.item() == pytest.approx(1)
    assert counts["fast"].item() == pytest.approx(200, abs=2)
    assert counts["slow"].item() >= 800


def test_steps_are_counted_to_the_first_score_at_the_level():
    steps, scores = np.array([0, 1, 10, 100]), np.array([0.2, 0.5, 0.4, 0.55])
    assert [steps_to_reach(level, steps, scores) for level in (0.1, 0.5, 0.55, 0.6)] == [
        0,
        1,
        100,
        "over 100",
    ]


@pytest.mark.parametrize("full", [False, True])
def test_the_meta_learners_get_equal_budgets(full):
    figure = comparisons(full)[0]
    configs = [load_config(one.source, figure.overrides | one.overrides) for one in figure.subjects[:4]]
    assert [config.name for config in configs] == ["scratch", "joint", "maml", "pool"]
    assert (
        len({(config.agent.model_dump_json(), config.search, config.adapt.steps) for config in configs}) == 1
    )
    budgets = {(one.iterations, one.meta.tasks_per_iteration, one.meta.inner_steps) for one in configs[1:]}
    assert len(budgets) == 1


def test_each_step_is_one_gradient_step_on_a_batch_of_one_size(world, monkeypatch):
    figure, tiny = comparisons(False)[0], tiny_overrides(world, vgg=True)
    settings = {key: value for key, value in tiny.items() if not key.startswith(("learning.", "adapt."))}
    sizes, loss = [], LocalizationProblem.loss

    def counted(problem, weights, target, batch):
        sizes.append(len(batch["action"]))
        return loss(problem, weights, target, batch)

    monkeypatch.setattr(LocalizationProblem, "loss", counted)
    for one in figure.subjects[:4]:
        changes = settings | one.overrides | figure.axis.points[0].overrides
        problem = LocalizationProblem(load_config(one.source, changes))
        adapt_weights(problem, problem.initial_weights(0), problem.tasks("test")[0], 0, 3)
    assert sizes == [160] * 4 * 3


def test_the_figure_and_its_tables_come_from_the_scored_steps(world):
    small = tiny_overrides(world, vgg=True) | {"adapt.steps": 10, "episodes": 1, "negatives": 1}
    design = comparisons(False)[0].with_overrides(small).model_copy(update={"seeds": 2})
    Planner(plan := Plan(name="voc")).add(design)
    steps, nothing = np.array([0, 1, 10]), Series(np.zeros(0), np.zeros(0))
    losses = Series(np.arange(1, 11), np.linspace(2, 1, 10))

    def episodes(scores):
        curves = {"accuracy": Series(steps, np.array(scores)), "losses": losses} if len(scores) > 1 else {}
        return [Measured({"accuracy": scores[-1]}, {"losses": nothing} | curves)] * 4

    scores = {"scratch": [0.1, 0.2, 0.5], "maml": [0.3, 0.6, 0.7], "probe": [0.4]}
    results = Results(plan.grids[0], {(0, label): episodes(one) for label, one in scores.items()})
    assert findings({"fig9": results})[0].rows == [
        ["scratch", 0.1, 0.2, 0.5, None, 10, "over 10", "over 10", "10, 10"],
        ["maml", 0.3, 0.6, 0.7, None, 1, 1, 1, "1, 1"],
    ]
    _, maml, probe = plot_curves(results, design.curves[0]).axes[0].lines
    assert maml.get_xydata() == pytest.approx(np.array([[0, 0.3], [1, 0.6], [10, 0.7]]))
    assert probe.get_ydata() == pytest.approx([0.4, 0.4])
