"""`rayjam inspect`: how a file or a scenario was read. It starts no Ray."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

import rayjam
from rayjam.cli.display import print_json, print_table
from rayjam.cli.options import Json, Settings

UNLISTED = ("kind", "pictures", "pinned", "format_version")
LONGEST_TEXT = 400


def inspect(
    path: Annotated[
        str,
        typer.Argument(
            metavar="PATH", help="A spectrum capture, a flight log, or a scenario's name, file or run."
        ),
    ],
    settings: Settings = None,
    draw: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw it here, too.")] = None,
    as_json: Json = False,
) -> None:
    """Show how a capture, a flight log or a scenario was read.

    With scenario=NAME or a band's keys, a capture is also shown as it would be replayed.
    """
    report = rayjam.inspect(path, settings or [], draw=draw)
    if as_json:
        print_json(report)
        return
    if report["kind"] == "scenario":
        _print_scenario(report)
    else:
        _print_facts(report, f"Read as a {report['kind']}")
    for picture in report["pictures"]:
        print(f"Drawn: {picture}")


def _print_scenario(report: Mapping[str, Any]) -> None:
    rows = []
    for key, value in _listed(report["scenario"]):
        note = "to be tuned" if key.startswith("rules.") and value is None else ""
        is_unused = any(f"{key}.".startswith(f"{unused}.") for unused in report["unused"])
        if (note or value is not None) and not is_unused:
            rows.append([key, _text(value), "derived" if key in report["derived"] else note])
    print_table(["key", "value", ""], rows, "Read as a scenario")
    print()
    _print_facts(report["link_budget"], "What follows from it")
    for recording in filter(None, [*report["flights"], report["spectrum"]]):
        _print_facts(recording, f"Its {recording['kind']}")
    print_table(
        ["task", "jammers"],
        [[name, task["description"]] for name, task in report["tasks"].items()],
        "Its first tasks",
    )


def _print_facts(facts: Mapping[str, Any], title: str) -> None:
    print_table(
        ["key", "value"], [[key, _text(value)] for key, value in _listed(facts) if value is not None], title
    )
    print()


def _listed(data: Mapping[str, Any]) -> list[tuple[str, Any]]:
    from rayjam.service.tracking import flatten

    flat = flatten(data, into_lists=True).items()
    return [(key, value) for key, value in flat if value != {} and key.rpartition(".")[2] not in UNLISTED]


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1e5 else f"{value:.6g}"
    if isinstance(value, list):
        text = f"[{', '.join(map(_text, value))}]"
        return text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}..."
    return value if isinstance(value, str) else json.dumps(value)
