"""Starting, resuming and replotting a study. Ray is imported only after the quick checks."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rayjam.config import Overrides, RunConfig, override, parse_overrides, validate
from rayjam.errors import InputError
from rayjam.service.folders import Location, Record, holding, load_record, locate, new_folder, storage_errors
from rayjam.service.progress import Listener, Progress, ignore
from rayjam.service.training import Result
from rayjam.studies.design import Axis, Comparison, Subject
from rayjam.studies.papers import paper_module
from rayjam.studies.plan import Plan, load_plan
from rayjam.studies.planning import Planner, check_quickly

KINDS = ("compare", "reproduce")
"""The `kind` of a study's `run.json`."""


def compare(
    subjects: Sequence[str | Path | Subject],
    overrides: Overrides = (),
    *,
    vary: str | Mapping[str, Sequence[Any]] | None = None,
    retrain: bool = True,
    seeds: int = 5,
    tasks: int | None = None,
    parallel: int | None = None,
    out: Location | None = None,
    address: str | None = None,
    progress: Listener = ignore,
) -> Result:
    """Score presets, config files, baselines and saved policies on the same held-out tasks and seeds.

    A subject is `"SOURCE [KEY=VALUE]..."`, and `overrides` apply to all. `vary` is `"KEY=a,b,c"` or
    `{key: values}`; with `retrain=False` it changes only adaptation and scoring.
    """
    if isinstance(subjects, str | Path) or not subjects:
        raise InputError("compare needs a list of subjects, such as mmfq, mfq and fixed")
    chosen = [one if isinstance(one, Subject) else Subject.parse(str(one)) for one in subjects]
    if not retrain:
        chosen = [one.model_copy(update={"training": "each-seed"}) for one in chosen]
    changes, axis = _plain(overrides), Axis.parse(vary) if vary else Axis()
    title = str(changes.pop("name", ""))
    if any(axis.label in given for given in (changes, *(one.overrides for one in chosen))):
        raise InputError(f"{axis.label} is both varied and set")
    fields = {"subjects": chosen, "overrides": changes, "axis": axis, "seeds": seeds, "tasks": tasks}
    design = validate(Comparison, fields | {"title": title})
    plan = validate(Plan, {"name": title or "compare", "parallel": parallel})
    return run_study(plan, [design], out, address, progress)


def reproduce(
    paper: str,
    overrides: Overrides = (),
    *,
    full: bool = False,
    only: Sequence[str] = (),
    seeds: int | None = None,
    parallel: int | None = None,
    out: Location | None = None,
    address: str | None = None,
    progress: Listener = ignore,
) -> Result:
    """Redraw the figures of the `uav` or the `voc` paper, on a quick schedule or on the paper's `full` one.

    `only` names the comparisons to run, and `seeds` replaces each one's number of seeds.
    """
    designs = {design.name: design for design in paper_module(paper).comparisons(full)}
    if unknown := [name for name in only if name not in designs]:
        raise InputError(f"--only {unknown[0]}: the comparisons of {paper} are {', '.join(designs)}")
    changes, counts = _plain(overrides), {} if seeds is None else {"seeds": seeds}
    chosen = [
        validate(Comparison, dict(design.with_overrides(changes)) | counts)
        for name, design in designs.items()
        if name in only or not only
    ]
    name = f"{paper}-{'full' if full else 'quick'}"
    plan = validate(Plan, {"name": name, "paper": paper, "parallel": parallel})
    return run_study(plan, chosen, out, address, progress)


def run_study(
    plan: Plan, designs: Sequence[Comparison], out: Location | None, address: str | None, listener: Listener
) -> Result:
    """Resolve the comparisons into an empty plan, and run it in a new folder."""
    check_quickly(designs[0])
    folder, planner = new_folder(out, plan.name), Planner(plan)
    listener(Progress("Planning"))
    for design in designs:
        planner.add(design)
    from rayjam.studies.running import StudyRun

    record = Record(kind="reproduce" if plan.paper else "compare")
    return StudyRun(plan, folder, record, listener).run(address, planner.saved)


def resume(
    location: Location, overrides: Overrides = (), address: str | None = None, listener: Listener = ignore
) -> Result:
    """Run what a study still lacks. Overrides change where it runs, never what it computes."""
    folder = locate(location)
    record, changes = load_record(folder), parse_overrides(overrides)
    with storage_errors(folder):
        plan = load_plan(folder)
    allowed = RunConfig.service_keys() - {"validations", "workers"} | {"parallel"}
    for key in changes:
        if key.partition(".")[0] not in allowed:
            raise InputError(f"resume cannot change '{key}'; it can change {', '.join(sorted(allowed))}")
    parallel = changes.pop("parallel", plan.parallel)
    config = override(plan.config(next(iter(plan.configs))), changes)
    service = config.model_dump(mode="json", include=config.service_keys())
    plan = validate(Plan, dict(plan) | {"parallel": parallel, "service": service})
    listener(Progress("Loading Ray and torch"))
    from rayjam.studies.running import StudyRun

    return StudyRun(plan, folder, record, listener).run(address)


def replot(location: Location, *, metrics: Sequence[str] = (), against: str | None = None) -> Result:
    """Write a study's tables and plots again from its raw data, with other metrics or another reference."""
    folder = locate(location)
    with storage_errors(folder):
        plan, record = load_plan(folder), load_record(folder)
        from rayjam.studies.report import write_report

        with holding(folder):
            write_report(folder, plan, metrics, against)
    return Result.of(folder, record)


def _plain(overrides: Overrides) -> dict[str, Any]:
    changes = parse_overrides([overrides] if isinstance(overrides, str) else overrides)
    return {key: str(value) if isinstance(value, Path) else value for key, value in changes.items()}
