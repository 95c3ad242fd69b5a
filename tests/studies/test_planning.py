"""Everything here is decided before Ray starts."""

import pytest

from rayjam import InputError, studies
from rayjam.config import load_config
from rayjam.meta import Trainer
from rayjam.policy import Policy, make_problem
from rayjam.studies import Axis, Comparison, Subject, uav
from rayjam.studies.design import split_words
from rayjam.studies.plan import Plan
from rayjam.studies.planning import Planner
from rayjam.studies.scheduling import all_jobs
from rayjam.studies.units import Training

SMALL = {"scenario.pairs": 4, "scenario.channels": 4}


def planned(*words, **fields):
    subjects = [word if isinstance(word, Subject) else Subject.parse(str(word)) for word in words]
    planner = Planner(Plan(name="test"))
    planner.add(Comparison(**{"subjects": subjects, "overrides": SMALL, "seeds": 2} | fields))
    return planner.plan


def trainings(plan):
    return [job.unit.config for job in all_jobs(plan, "") if isinstance(job.unit, Training)]


@pytest.fixture
def saved_on_reuse(tmp_path):
    config = load_config("mmfq", SMALL | {"scenario": "reuse"})
    Policy(config, Trainer(make_problem(config)).pool).save(tmp_path / "my é run")
    return tmp_path / "my é run"


def test_a_subject_carries_its_own_settings(tmp_path):
    subject = Subject.parse("my runs/a b meta.method=joint name=Joint, no inner step adapt.lr=1e-3")
    assert subject.source == "my runs/a b"
    assert subject.overrides == {"meta.method": "joint", "name": "Joint, no inner step", "adapt.lr": 0.001}
    assert Subject.parse("mmfq meta.method=joint").label == "mmfq meta.method=joint"
    assert split_words(["mmfq a=1", "b=2", "fixed"]) == (["mmfq a=1", "fixed"], ["b=2"])


def test_labels_keep_the_digits_that_tell_subjects_apart():
    assert Subject.parse("fixed scenario.sinr_threshold_db=48.16").label.endswith("=48.16")


def test_an_axis_keeps_a_list_whole():
    assert [point.value for point in Axis.parse("a.b=1, 1e-3,x").points] == [1, 0.001, "x"]
    assert [point.overrides["k"] for point in Axis.parse("k=[1,2],[3,4]").points] == [[1, 2], [3, 4]]


def test_subjects_are_scored_on_the_tasks_that_all_of_them_hold_out():
    (column,) = planned("mmfq tasks.test=9", "mfq tasks.test=3", "fixed").grids[0].columns
    assert [task["name"] for task in column.tasks] == ["test-0", "test-1", "test-2"]


def test_training_is_shared_wherever_it_would_be_the_same():
    steps, threshold = Axis.parse("adapt.steps=0,5,9"), Axis.parse("scenario.sinr_threshold_db=10,20")
    assert [config.seed for config in trainings(planned("mmfq", "mmfq name=twin", axis=steps))] == [0, 1]
    assert len(trainings(planned("mmfq", axis=threshold))) == 4
    assert len(trainings(planned(Subject(source="mmfq", training="each-seed"), axis=threshold))) == 2
    assert len(trainings(planned(Subject(source="mmfq-shared", training="once"), axis=threshold))) == 1
    assert trainings(planned("mfq", "fixed")) == []


def test_a_baseline_takes_the_test_of_the_saved_policy_beside_it(saved_on_reuse):
    plan = planned("fixed", saved_on_reuse, overrides={})
    scenario = plan.config(plan.grids[0].columns[0].entries[0].config).scenario
    assert (scenario.pairs, scenario.sinr_threshold_db) == (4, 30)


def test_subjects_in_different_scenarios_are_refused_unless_that_is_asked_for(saved_on_reuse):
    with pytest.raises(InputError, match=r"same test: scenario\.sinr_threshold_db .* Set scenario="):
        planned("mmfq", saved_on_reuse)
    assert len(planned("mmfq", saved_on_reuse, overrides=SMALL | {"scenario": "reuse"}).grids) == 1
    assert len(planned("mmfq", "mmfq scenario=reuse").grids) == 1
    with pytest.raises(InputError, match="size of its network"):
        planned(saved_on_reuse, axis=Axis.parse("scenario.channels=4,8"))


@pytest.mark.parametrize(
    ("subjects", "options", "message"),
    [
        (["mmfq", "fixd"], {}, "fixd: no such .*did you mean 'fixed'"),
        (["mmfq", "probe"], {}, "The baselines of jamming are random"),
        (["mmfq meta.methd=joint"], {}, "did you mean 'meta.method'"),
        (["mmfq", "mmfq"], {}, "two subjects are called 'mmfq'"),
        (["mmfq seed=3"], {}, "share their seeds"),
        (["mmfq", "voc-maml"], {}, "problem is jamming for one and localization"),
        (["missing.yaml"], {}, "neither a file nor a preset"),
        (["runs/missing"], {}, "no run folder"),
        (["x" * 300], {}, "no such preset"),
        ([], {}, "needs a list of subjects"),
        (["mmfq"], {"vary": "iterations"}, "KEY=a,b,c"),
        (["mmfq"], {"vary": "iterations=1,1"}, "each given once"),
        (["mmfq"], {"vary": "iterations=-1,1"}, "iterations: should be greater"),
        (["mmfq iterations=3"], {"vary": "iterations=1,2"}, "both varied and set"),
        (["mmfq"], {"seeds": 0}, "seeds: should be greater"),
        (["mmfq"], {"parallel": 0}, "parallel: should be greater"),
        (["mfq"], {"tasks": 999}, "tasks are held out for all"),
        (["fixed episodes=10000"], {}, "past the limit"),
        (["mfq scenario=swarm"], {}, "past the limit"),
    ],
)
def test_bad_input_is_named_and_leaves_no_folder(tmp_path, subjects, options, message):
    with pytest.raises(InputError, match=message):
        studies.compare(subjects, out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_reproduce_names_its_papers_and_comparisons():
    with pytest.raises(InputError, match="did you mean 'uav'"):
        studies.reproduce("uva")
    with pytest.raises(InputError, match="comparisons of uav are margins"):
        studies.reproduce("uav", only=["fig4"])


def test_the_full_schedule_has_the_papers_200_episodes_and_30_tasks():
    (design,) = [one for one in uav.comparisons(full=True) if one.name == "convergence"]
    planner = Planner(Plan(name="test"))
    planner.add(design)
    (column,) = planner.plan.grids[0].columns
    assert len(column.tasks) == 30
    for entry in column.entries[:4]:
        config = planner.plan.config(entry.config)
        assert config.adaptation_steps == 200 * config.scenario.slots == 400_000
