"""`resume`: continue a run or a sweep from its folder."""

from rayjam.config import Overrides, RunConfig, parse_overrides
from rayjam.config.sweep import load_sweep
from rayjam.errors import InputError
from rayjam.service.checkpoint import load_checkpoint
from rayjam.service.folders import SWEEP, Location, load_record, locate, storage_errors
from rayjam.service.progress import Listener, Progress, ignore
from rayjam.service.training import Result, deliver, run_alone
from rayjam.service.trials import Trial, read_mapping

SWEEP_KEYS = {"time_budget_seconds", "parallel"}


def resume(
    location: Location, overrides: Overrides = (), address: str | None = None, listener: Listener = ignore
) -> Result:
    """Overrides change where it runs, never what it computes. A finished run is only sent to MLflow."""
    folder = locate(location)
    record, changes = load_record(folder), parse_overrides(overrides)
    allowed = RunConfig.service_keys() - {"validations"} | (SWEEP_KEYS if record.kind == "sweep" else set())
    for key in changes:
        if key.partition(".")[0] not in allowed:
            raise InputError(f"resume cannot change '{key}'; it can change {', '.join(sorted(allowed))}")

    if record.kind == "sweep":
        saved = read_mapping(folder, SWEEP)
        if swept := changes.keys() & load_sweep(saved, has_begun=True).settings.space.keys():
            raise InputError(f"resume cannot change '{swept.pop()}', which the sweep varies")
        sweep = load_sweep(saved, changes, has_begun=True)
        listener(Progress("Loading Ray and torch"))
        from rayjam.service.sweeping import SweepRun

        run = SweepRun(sweep, folder, record)
        with storage_errors(folder):
            run.load_trials({key: value for key, value in changes.items() if key not in SWEEP_KEYS})
        return run.run(address, listener, new=False)
    if record.kind == "trial":
        raise InputError(f"{folder} is one trial of a sweep: resume the sweep's folder, two levels up")
    if record.kind != "train":
        raise InputError(f"{folder} was made by `rayjam {record.kind}`, which has nothing to resume")
    with storage_errors(folder):
        trial = Trial.load(folder, changes)
        if not trial.is_over:
            load_checkpoint(folder)  # a damaged one is refused before Ray starts
    return deliver(trial) if trial.is_over else run_alone(trial, address, listener, new=False)
