"""The report of `rayjam.policy.evaluate`, as the rows of a table and as MLflow metrics."""

from collections.abc import Mapping
from typing import Any

Report = Mapping[str, Any]


def score_rows(report: Report) -> list[tuple[str, Report]]:
    """The policy, after and before adaptation, then the baselines."""
    name = report["policy"]
    ours = (
        [(f"{name}, adapted", report), (f"{name}, before adapting", report["before"])]
        if "before" in report
        else []
    )
    return [*(ours or [(name, report)]), *report["baselines"].items()]


def score_metrics(report: Report) -> dict[str, float]:
    """Every headline metric of the policy, and the objective of everything that it is compared with."""
    split, objective = report["split"], report["objective"]
    metrics = {f"{split}/{name}": report[name] for name in (objective, *report["headline"])}
    if "before" in report:
        metrics[f"{split}/{objective}_before_adapting"] = report["before"][objective]
    return metrics | {f"versus/{name}": scores[objective] for name, scores in report["baselines"].items()}
