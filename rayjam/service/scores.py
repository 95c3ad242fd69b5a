"""The report of `rayjam.policy.evaluate`, as the rows of a table and as MLflow metrics."""

from collections.abc import Mapping
from typing import Any

Report = Mapping[str, Any]
BEST_RULE = "validation/best_rule"


def has_adapted(report: Report) -> bool:
    """Summaries of release 0.1.0 do not say, so their scores have to."""
    objective = report["objective"]
    return report.get("adapted", report.get("before", report)[objective] != report[objective])


def score_rows(report: Report) -> list[tuple[str, Report]]:
    """The policy, after and before adaptation if it adapts, then the baselines."""
    name = report["policy"]
    ours = [(name, report)]
    if has_adapted(report):
        ours = [(f"{name}, adapted", report), (f"{name}, before adapting", report["before"])]
    return [*ours, *report["baselines"].items()]


def score_metrics(report: Report) -> dict[str, float]:
    """Every headline metric of the policy, and the objective of everything that it is compared with."""
    split, objective = report["split"], report["objective"]
    metrics = {f"{split}/{name}": report[name] for name in (objective, *report["headline"])}
    if has_adapted(report):
        metrics[f"{split}/{objective}_before_adapting"] = report["before"][objective]
    return metrics | {f"versus/{name}": scores[objective] for name, scores in report["baselines"].items()}


def adaptation_metrics(report: Report) -> list[dict[str, float]]:
    """Rows for MLflow, whose step is here the step of adaptation."""
    names = dict.fromkeys([report["objective"], *report["headline"]])
    return [
        {"iteration": point["adaptation_steps"]} | {f"adaptation/{name}": point[name] for name in names}
        for point in report.get("adaptation", ())
    ]
