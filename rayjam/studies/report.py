"""From a study's raw data to its tables, plots and summary. Nothing here needs torch or Ray."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import Any

from rayjam.config import suggestion
from rayjam.errors import InputError
from rayjam.service.folders import FORMAT_VERSION, SUMMARY
from rayjam.service.storage import Folder
from rayjam.studies.papers import paper_module
from rayjam.studies.plan import Plan
from rayjam.studies.plots import encode, plot_curves, plot_scores
from rayjam.studies.results import Results, load_results
from rayjam.studies.statistics import CONFIDENCE, difference, estimate
from rayjam.studies.tables import Cell, Table, to_csv, to_latex, to_markdown

SCORES, REPORT = "scores.csv", "report.md"


def write_report(
    folder: Folder, plan: Plan, metrics: Sequence[str] = (), against: str | None = None
) -> dict[str, Any]:
    """Write everything for the comparisons that have results, and return the summary."""
    everything = {grid.design.name: load_results(folder, grid) for grid in plan.grids}
    found = {name: results for name, results in everything.items() if results.measured}
    _check_choices(list(found.values()), metrics, against)
    shown = []
    for results in found.values():
        chosen = list(metrics or results.grid.metrics)
        reference = against if against and against in results.labels else results.labels[0]
        shown.append(score_table(results, chosen, reference))
        _write_table(folder, pair_table(results, chosen[0]))
        _write_plots(folder, results, chosen)
    whole = {name: one for name, one in found.items() if len(one.measured) == len(list(one.grid.cells()))}
    if plan.paper and (findings := getattr(paper_module(plan.paper), "findings", None)):
        shown += findings(whole)
    for table in shown:
        _write_table(folder, table)
    folder.write(REPORT, "\n".join(map(to_markdown, shown)).encode())
    folder.write(SCORES, _episodes_csv(list(found.values())))
    summary = {
        "format_version": FORMAT_VERSION,
        "name": plan.name,
        "complete": len(whole) == len(everything),
        "cpu_seconds": round(plan.cpu_seconds, 1),
        "versions": plan.versions,
        "tables": {table.name: _as_data(table) for table in shown},
    }
    folder.write_json(SUMMARY, summary)
    return summary


def score_table(results: Results, metrics: Sequence[str], reference: str) -> Table:
    """A row for each subject at each point, judged against `reference` by the first metric."""
    design, rows = results.grid.design, []
    for point, label in _cells(results):
        scores = [results.scores(label, metric, point) for metric in metrics]
        judged = _judged(results, label, reference, metrics[0], point)
        if (point, label) not in results.measured:
            judged = [None, "unfinished"]
        estimates = [None if one is None else estimate(one) for one in scores]
        rows.append([*_place(results, point), label, *estimates, *judged])
    headers = [*[design.axis.label] * bool(design.axis.label), "subject", *metrics, "difference", "verdict"]
    note = f"{_method(results)} The difference is in {metrics[0]}, from {reference}. {design.note}"
    return Table(design.name, _title(results), headers, rows, note.strip())


def pair_table(results: Results, metric: str) -> Table:
    """Every subject against every later one."""
    design = results.grid.design
    rows = [
        [*_place(results, point), label, other, *_judged(results, label, other, metric, point)]
        for point in range(len(design.axis.points))
        for label, other in combinations(results.labels, 2)
    ]
    headers = [*[design.axis.label] * bool(design.axis.label), "subject", "against", "difference", "verdict"]
    return Table(f"{design.name}-pairs", f"{_title(results)}: {metric}", headers, rows, _method(results))


def _cells(results: Results) -> Iterator[tuple[int, str]]:
    return ((point, results.labels[subject]) for point, subject in results.grid.cells())


def _place(results: Results, point: int) -> list[Cell]:
    axis = results.grid.design.axis
    return [axis.points[point].value] if axis.label else []


def _judged(results: Results, label: str, other: str, metric: str, point: int) -> list[Cell]:
    ours, theirs = (results.scores(one, metric, point) for one in (label, other))
    if ours is None or theirs is None or label == other:
        return [None, None]
    gap = difference(ours, theirs)
    return [gap, gap.verdict]


def _title(results: Results) -> str:
    return results.grid.design.title or "Scores on held-out tasks"


def _method(results: Results) -> str:
    grid = results.grid
    counts = sorted({len(column.tasks) for column in grid.columns})
    tasks = f"{' or '.join(map(str, counts))} held-out task{'s' * (counts != [1])}"
    if len(grid.seeds) == 1:
        return f"Interquartile means over {tasks}. One seed gives no interval, and so no verdict."
    intervals = f"{CONFIDENCE:.0%} bootstrap intervals"
    return f"Interquartile means over {len(grid.seeds)} seeds and {tasks}, with {intervals}."


def _check_choices(found: Sequence[Results], metrics: Sequence[str], against: str | None) -> None:
    choices = [
        ("metric", metrics, [name for results in found for name in results.metrics()]),
        ("subject", [against] if against else [], [label for results in found for label in results.labels]),
    ]
    for kind, names, known in choices:
        for name in names:
            if name not in known:
                listed = ", ".join(dict.fromkeys(known))
                raise InputError(f"no {kind} is called '{name}'{suggestion(name, known)}; there are {listed}")


def _write_table(folder: Folder, table: Table) -> None:
    folder.write(f"tables/{table.name}.csv", to_csv(*table.flat()))
    folder.write(f"tables/{table.name}.md", to_markdown(table).encode())
    folder.write(f"tables/{table.name}.tex", to_latex(table).encode())


def _write_plots(folder: Folder, results: Results, metrics: Sequence[str]) -> None:
    design, title = results.grid.design, _title(results)
    figures = {f"{design.name}-{one.name}": plot_curves(results, one) for one in design.curves}
    figures[design.name] = plot_scores(results, metrics, title)
    for (name, figure), kind in product(figures.items(), ("png", "pdf")):
        if figure:
            folder.write(f"plots/{name}.{kind}", encode(figure, kind))


def _episodes_csv(found: Sequence[Results]) -> bytes:
    metrics = list(dict.fromkeys(name for results in found for name in results.metrics()))
    rows = []
    for results in found:
        grid = results.grid
        for (point, label), measured in results.measured.items():
            cell = [grid.design.name, grid.design.axis.points[point].value, label]
            for episode, one in zip(grid.episodes(point, results.labels.index(label)), measured, strict=True):
                which = [episode.seed, episode.task["name"], episode.number]
                files = [episode.file, episode.entry.policy(episode.seed)]
                rows.append([*cell, *which, *map(one.metrics.get, metrics), *files])
    return to_csv(
        ["comparison", "point", "subject", "seed", "task", "episode", *metrics, "raw", "policy"], rows
    )


def _as_data(table: Table) -> dict[str, Any]:
    """`rows` are for programs, and `text` is for people."""
    headers, rows = table.flat()
    return {
        "title": table.title,
        "note": table.note,
        "rows": [dict(zip(headers, row, strict=True)) for row in rows],
        "text": [list(table.headers), *table.texts()],
    }
