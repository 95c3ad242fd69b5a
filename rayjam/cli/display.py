"""Progress on standard error, and tables on standard output. Users' text is never read as markup."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rayjam.service.progress import Listener, Progress
from rayjam.service.scores import score_rows

if TYPE_CHECKING:
    from rayjam.service.training import Result

LINE_SECONDS = 10
MOST_TASKS_LISTED = 30
LOST_TO = "lost_to_"


class _Estimate:
    """The time left in a stage, from its pace since it was first seen; a resumed run starts part-way."""

    def __init__(self) -> None:
        self.stage, self.start, self.done_at_start = "", 0.0, 0.0

    def describe(self, progress: Progress) -> str:
        if progress.stage != self.stage:
            self.stage, self.start, self.done_at_start = progress.stage, time.monotonic(), progress.done
        if progress.total is None:
            return progress.detail
        parts = [f"{int(progress.done)}/{progress.total:.0f}", progress.detail]
        if progress.done > self.done_at_start:
            pace = (time.monotonic() - self.start) / (progress.done - self.done_at_start)
            parts.append(f"{timedelta(seconds=round(pace * (progress.total - progress.done)))} left")
        return "  ".join(filter(None, parts))


class _Lines:
    """For logs: a line at each stage, and every few seconds within one."""

    def __init__(self) -> None:
        self.estimate, self.printed_at = _Estimate(), 0.0

    def __call__(self, progress: Progress) -> None:
        is_new = progress.stage != self.estimate.stage
        text = self.estimate.describe(progress)
        if is_new or time.monotonic() - self.printed_at >= LINE_SECONDS:
            print(f"{progress.stage}  {text}".strip(), file=sys.stderr, flush=True)
            self.printed_at = time.monotonic()

    def close(self) -> None:
        pass


class _Bar:
    """For terminals. It appears with the first progress, so an early error stands alone."""

    def __init__(self) -> None:
        self.estimate = _Estimate()
        self.bar: Any = None

    def __call__(self, progress: Progress) -> None:
        if self.bar is None:
            self._open()
        if progress.stage != self.estimate.stage:
            for task in self.bar.task_ids:
                self.bar.remove_task(task)
            self.task = self.bar.add_task(progress.stage, total=progress.total, text="")
        self.bar.update(self.task, completed=progress.done, text=self.estimate.describe(progress))

    def _open(self) -> None:
        from rich import progress
        from rich.console import Console

        self.bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TextColumn("{task.fields[text]}", markup=False),
            console=Console(stderr=True),
            transient=True,
            refresh_per_second=4,
        )
        self.bar.start()

    def close(self) -> None:
        if self.bar is not None:
            self.bar.stop()


@contextmanager
def showing_progress() -> Iterator[Listener]:
    """A listener that shows progress. Whatever else is printed meanwhile goes to standard error too."""
    listener = _Bar() if sys.stderr.isatty() else _Lines()
    with redirect_stdout(sys.stderr):
        try:
            yield listener
        finally:
            listener.close()


def print_json(data: Any) -> None:
    print(json.dumps(data, indent=2, default=str))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    """Floats get three decimals, None a dash, and a column of numbers is set to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, header in enumerate(headers):
        numeric = all(isinstance(row[index], int | float | None) for row in rows)
        table.add_column(header, justify="right" if numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(
            *(
                "-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else str(cell)
                for cell in row
            )
        )
    console = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 200)
    if title:
        console.print(title, style="bold")
    console.print(table)


def print_scores(report: Mapping[str, Any]) -> None:
    tasks, headline, key = report["tasks"], report["headline"], report.get("grouped_by")
    metrics, named = [*headline, *report.get("also_shown", ())], score_rows(report)
    where = f"{len(tasks)} {report['split']} tasks"
    if len(tasks) == 1:
        ((task, facts),) = tasks.items()
        where = f"task {task}" + (f": {facts['description']}" if "description" in facts else "")
    print_table(["policy", *metrics], _rows(named, metrics), f"Scores on {where}")
    if len(curve := report.get("adaptation", ())) > 2:
        print()
        rows = [[point[key] for key in ("adaptation_steps", *headline)] for point in curve]
        print_table(["after", *headline], rows, "Scores after so many steps of adaptation")

    if len(groups := report.get(f"by_{key}", {})) > 1:
        columns = [score_rows({**report, **group}) for group in groups.values()]
        rows = [
            [row[0][0], *(scores[report["objective"]] for _, scores in row)]
            for row in zip(*columns, strict=True)
        ]
        print()
        print_table(["policy", *groups], rows, f"{report['objective']}, by {key}")
    if causes := [metric for metric in report if metric.startswith(LOST_TO)]:
        print()
        print_table(
            ["policy", *(one.removeprefix(LOST_TO) for one in causes)],
            _rows(named, causes),
            "Share of slots lost to each",
        )
    if 1 < len(tasks) <= MOST_TASKS_LISTED:
        texts = [key for key in ("description", "pool_entries") if all(key in one for one in tasks.values())]
        print()
        print_table(
            ["task", *texts, *headline], _rows(tasks.items(), [*texts, *headline]), f"{named[0][0]}, by task"
        )


def print_check(report: Mapping[str, Any]) -> None:
    """What `rayjam adapt` tried on fresh episodes, and what it kept."""
    check, objective = report["check"], report["objective"]
    if len(check["scores"]) == 1:
        if not report["adapted"]:
            print("\nNothing adapts with adapt.steps=0, so the weights are saved unchanged.")
        return
    rows = [
        [one["steps"], one[objective], "saved" * (one["steps"] == check["kept_steps"])]
        for one in check["scores"]
    ]
    print()
    print_table(["steps", objective, ""], rows, f"Checked on {check['episodes']} fresh episodes")
    if not check["kept_steps"]:
        print("No step beat the start there and held up in the scored episode, so the start is saved.")


def _rows(named: Iterable[tuple[str, Mapping[str, Any]]], keys: Sequence[str]) -> list[list[Any]]:
    return [[name, *(scores[key] for key in keys)] for name, scores in named]


def print_ranking(summary: Mapping[str, Any], most: int = 30) -> None:
    from rayjam.service.trials import short

    ranking = summary["ranking"]
    keys = list(ranking[0]["values"])
    rows = [
        [
            place,
            *(short(point["values"][key]) for key in keys),
            *(point[key] for key in ("score", "spread", "iterations", "status")),
            " ".join(point["trials"]),
        ]
        for place, point in enumerate(ranking[:most], 1)
    ]
    title = f"{len(rows)} of {summary['points']} points, by their mean on the validation tasks"
    print_table(["rank", *keys, summary["objective"], "sd", "iterations", "status", "trials"], rows, title)
    for error in dict.fromkeys(point["error"].splitlines()[-1] for point in ranking if point["error"]):
        print(f"A point failed: {error}")


def print_result(result: Result, as_json: bool) -> None:
    where = {
        "folder": result.folder,
        "tracking_uri": result.tracking_uri,
        "mlflow_run_id": result.mlflow_run_id,
    }
    if as_json:
        print_json(where | result.summary)
        return
    if "ranking" in result.summary:
        print_ranking(result.summary)
        holds = "\nBest config: best.yaml in that folder. `rayjam train` on it scores it on the test tasks."
    elif "tables" in result.summary:
        for table in result.summary["tables"].values():
            print_table(table["text"][0], table["text"][1:], table["title"])
            print(table["note"], end="\n\n")
        holds = "\nTables and plots: report.md, tables/ and plots/ in that folder."
    else:
        print_scores(result.summary)
        holds = f"\n{note}." if (note := result.summary.get("training")) else ""
    print(f"\nFolder: {result.folder}{holds}")
    if result.mlflow_run_id:
        served = str(result.tracking_uri).startswith("http")
        hint = "" if served else "; `rayjam dashboard` shows it"
        print(f"MLflow: runs:/{result.mlflow_run_id} at {result.tracking_uri}{hint}")
