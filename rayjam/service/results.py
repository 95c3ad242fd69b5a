"""What a finished run leaves in its folder."""

from collections.abc import Mapping, Sequence
from typing import Any

from rayjam.meta import one_thread
from rayjam.policy import Policy, episodes
from rayjam.service.folders import FORMAT_VERSION, SUMMARY
from rayjam.service.plots import plot_curve, plot_scores
from rayjam.service.storage import Folder
from rayjam.service.tracking import versions


def save_policy(folder: Folder, policy: Policy) -> None:
    with (folder / "policy").writing() as local:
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
        if report["split"] == "test":
            task, seed = episodes(policy.problem, "test")[0]
            with one_thread():
                weights = (
                    policy.weights_for(task, seed)
                    if policy.adapted_to
                    else policy.adapted_weights(task, seed)[0]
                )
                policy.problem.draw(weights, task, seed, local)
    summary = {
        "format_version": FORMAT_VERSION,
        "seed": policy.config.seed,
        **facts,
        "versions": versions(),
        **report,
    }
    folder.write_json(SUMMARY, summary)
    return summary
