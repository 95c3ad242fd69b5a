"""Figs. 4-9 of Hu et al. (2024), a sweep of the SINR threshold, and MMFQ's margins over simpler methods."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rayjam.studies.design import Axis, Comparison, Curves, Point, Subject

if TYPE_CHECKING:
    from rayjam.studies.results import Results
    from rayjam.studies.tables import Table

SCRATCH = ("mfq", "pq", "iql")
RULES = ("random", "fixed", "stay", "quietest", "listen", "central")
SCENARIOS = Axis.of("scenario", ["paper", "reuse"])
RULES_NOTE = "The rules are tuned for each point, on its validation tasks."


@dataclass(frozen=True)
class Schedule:
    iterations: int
    """Of meta-training."""
    slots: int
    """Of online learning on each held-out task, where convergence is the subject..."""
    sweep_slots: int
    """...and at each point of a sweep."""
    tasks: int
    many_tasks: int
    """In set C, and where scoring is cheap."""
    sweep_seeds: int
    shrink: int
    """Fig. 6 has this many times fewer pairs, channels and jammers than in the paper."""
    channels: tuple[int, ...]
    thresholds_db: tuple[float, ...]


QUICK = Schedule(
    iterations=100,
    slots=2000,
    sweep_slots=1000,
    tasks=1,
    many_tasks=4,
    sweep_seeds=3,
    shrink=2,
    channels=(40, 80, 160, 240),
    thresholds_db=(15, 30, 40, 48.16),
)
FULL = Schedule(
    iterations=1000,
    slots=200 * 2000,
    sweep_slots=200 * 2000,
    tasks=30,
    many_tasks=30,
    sweep_seeds=5,
    shrink=1,
    channels=(40, 80, 120, 160, 200, 240),
    thresholds_db=(10, 15, 20, 25, 30, 35, 40, 48.16),
)


def comparisons(full: bool) -> list[Comparison]:
    """The cheap ones come first."""
    schedule = FULL if full else QUICK
    parts = (margins, convergence, scratch, pairs, task_sets, channels, threshold)
    designs = [part(schedule) for part in parts]
    return [one.model_copy(update={"overrides": one.overrides | {"tasks.test": 30}}) for one in designs]


def findings(results: dict[str, Results]) -> list[Table]:
    from rayjam.studies import uav_findings

    parts = {"convergence": uav_findings.while_learning, "scratch": uav_findings.slots_to_match_fixed}
    return [part(results[name]) for name, part in parts.items() if name in results]


def margins(schedule: Schedule) -> Comparison:
    training = {"iterations": schedule.iterations}
    return Comparison(
        name="margins",
        title="MMFQ against a fixed assignment, and against joint training",
        subjects=[
            Subject(source="fixed"),
            Subject(source="mmfq", overrides=training | {"name": "mmfq"}),
            Subject(source="mmfq", overrides=training | {"name": "mmfq, not adapted", "adapt.steps": 0}),
            Subject(source="mmfq", overrides=training | {"name": "joint", "meta.method": "joint"}),
        ],
        axis=SCENARIOS,
        tasks=schedule.many_tasks,
        curves=[],
    )


def convergence(schedule: Schedule) -> Comparison:
    loss = Curves(
        name="loss",
        title="Fig. 5: loss while learning a new task",
        series="losses",
        x_label="update",
        y_label="loss",
        logarithmic=True,
    )
    throughput = Curves(
        name="throughput",
        title="Fig. 8: throughput while learning a new task",
        x_label="slot",
        y_label="throughput of all pairs (Mbit/s)",
        scale=("throughput_mbit_s", "success_rate"),
        level="throughput_mbit_s",
    )
    return Comparison(
        name="convergence",
        title=f"Figs. 4, 5 and 8: after {schedule.slots:,} slots on a new task",
        subjects=_subjects(schedule, schedule.slots, SCRATCH),
        tasks=schedule.tasks,
        metrics=["success_rate", "fifth_percentile", "starved_share", "throughput_mbit_s"],
        curves=[
            _rewards("Fig. 4: convergence on a new task"),
            loss,
            throughput,
        ],
    )


def scratch(schedule: Schedule) -> Comparison:
    return Comparison(
        name="scratch",
        title=f"MFQ from scratch for {schedule.slots:,} slots, against a fixed assignment",
        subjects=[Subject(source="fixed"), _learner("mfq", schedule.slots)],
        axis=SCENARIOS,
        tasks=schedule.tasks,
        curves=[_rewards("MFQ from scratch")],
    )


def channels(schedule: Schedule) -> Comparison:
    axis = Axis.of("scenario.channels", [count // schedule.shrink for count in schedule.channels], "channels")
    world = {"scenario.pairs": 100 // schedule.shrink, "scenario.jammers": 2 // schedule.shrink}
    sweep = _sweep(
        schedule, "channels", f"Fig. 6: channels for {world['scenario.pairs']} pairs", axis, SCRATCH
    )
    return sweep.model_copy(update={"overrides": world})


def pairs(schedule: Schedule) -> Comparison:
    points = [
        Point(value=count, overrides={"scenario.pairs": count, "scenario.channels": count // 2})
        for count in (10, 30, 50, 100)
    ]
    axis = Axis(label="pairs", points=points)
    return _sweep(schedule, "pairs", "Fig. 7: pairs, with half as many channels", axis, SCRATCH)


def threshold(schedule: Schedule) -> Comparison:
    axis = Axis.of("scenario.sinr_threshold_db", list(schedule.thresholds_db), "SINR threshold (dB)")
    return _sweep(schedule, "threshold", "The SINR threshold", axis, others=[])


def task_sets(schedule: Schedule) -> Comparison:
    sets = {"A": (2, 2), "B": (30, 2), "C": (30, schedule.many_tasks)}
    points = [
        Point(value=f"{name} ({train}, {test})", overrides={"tasks.train": train}, tasks=test)
        for name, (train, test) in sets.items()
    ]
    axis = Axis(label="set (training, held-out tasks)", points=points)
    sweep = _sweep(schedule, "task-sets", "Fig. 9: task sets for 50 pairs on 40 channels", axis, SCRATCH[:2])
    world = {"scenario.pairs": 50, "scenario.channels": 40}
    return sweep.model_copy(
        update={
            "overrides": world,
            "curves": [_rewards("Fig. 9: adapting, with 50 pairs on 40 channels")],
        }
    )


def _sweep(schedule: Schedule, name: str, title: str, axis: Axis, others: Sequence[str]) -> Comparison:
    return Comparison(
        name=name,
        title=f"{title}, after {schedule.sweep_slots:,} slots on a new task",
        note=RULES_NOTE,
        subjects=_subjects(schedule, schedule.sweep_slots, others),
        axis=axis,
        seeds=schedule.sweep_seeds,
        tasks=schedule.tasks,
        curves=[],
    )


def _subjects(schedule: Schedule, slots: int, others: Sequence[str]) -> list[Subject]:
    return [
        _learner("mmfq", slots, iterations=schedule.iterations),
        *(_learner(preset, slots) for preset in others),
        # Its network fits any size, so one policy serves every point.
        Subject(source="mmfq-shared", training="once"),
        *(Subject(source=rule) for rule in RULES),
    ]


def _rewards(title: str) -> Curves:
    return Curves(name="reward", title=title, x_label="slot", y_label="success rate", level="success_rate")


def _learner(preset: str, slots: int, **settings: int) -> Subject:
    return Subject(source=preset, overrides={"name": preset, "adapt.steps": slots} | settings)
