"""What a finished run leaves in its folder."""

from collections.abc import Mapping, Sequence
from typing import Any

from rayjam.meta import one_thread
from rayjam.meta.weights import copied
from rayjam.policy import Policy, episodes
from rayjam.service.folders import FORMAT_VERSION, SERVED, SUMMARY
from rayjam.service.plots import plot_adaptation, plot_curve, plot_scores
from rayjam.service.storage import Folder
from rayjam.service.tracking import versions


def save_policy(folder: Folder, policy: Policy, name: str = "policy") -> None:
    with (folder / name).writing() as local:
        policy.save(local)


def save_results(
    folder: Folder,
    policy: Policy,
    report: Mapping[str, Any],
    curve: Sequence[Mapping[str, float]] = (),
    **facts: Any,
) -> dict[str, Any]:
    """Draw the plots, then write and return the summary: the report, and facts about the run."""
    with (folder / "plots").writing() as local:
        plot_curve(report["policy"], curve, report["objective"], local / "curve.png")
        plot_scores(report, local / "scores.png")
        plot_adaptation(report, local / "adaptation.png")
        if report["split"] == "test":
            deployed, job = policy.deployed(), episodes(policy.problem, "test")[0]
            with one_thread():
                policy.problem.draw(copied(deployed.pool.slots[0], policy.config.device), *job, local)
            if report["adapted"] or len(policy.pool.slots) > 1:
                save_policy(folder, deployed, SERVED)
    summary = {
        "format_version": FORMAT_VERSION,
        "seed": policy.config.seed,
        **facts,
        "versions": versions(),
        **report,
    }
    folder.write_json(SUMMARY, summary)
    return summary
