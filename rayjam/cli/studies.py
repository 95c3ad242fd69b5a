"""Commands that compare over seeds."""

from typing import Annotated

import typer

from rayjam.cli.display import print_result, showing_progress
from rayjam.cli.options import Address, Json, Out, Settings
from rayjam.errors import InputError

Parallel = Annotated[
    int | None, typer.Option(metavar="N", help="Use at most N CPUs at once. [default: all of the cluster's]")
]


def compare(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="SUBJECT... [KEY=VALUE]...",
            help="Presets, config files, baselines or saved policies, then settings for all of them. "
            "A subject's own settings go inside its quotes: 'mmfq meta.method=joint name=joint'.",
        ),
    ],
    vary: Annotated[
        list[str] | None, typer.Option(metavar="KEY=a,b,c", help="A setting for the x-axis.")
    ] = None,
    retrain: Annotated[
        bool, typer.Option(help="Train at each varied value, or once a seed and only score at each.")
    ] = True,
    seeds: Annotated[int, typer.Option(metavar="N", help="How many seeds.")] = 5,
    tasks: Annotated[
        int | None, typer.Option(metavar="N", help="Score on the first N held-out tasks. [default: all]")
    ] = None,
    parallel: Parallel = None,
    out: Out = None,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Compare on the same held-out tasks and seeds, with intervals, tables and plots."""
    from rayjam import studies

    if vary and len(vary) > 1:
        raise InputError("--vary is given once; for a second key, give each subject its own value")
    subjects, settings = studies.design.split_words(words)
    with showing_progress() as progress:
        result = studies.compare(
            subjects,
            settings,
            vary=vary[0] if vary else None,
            retrain=retrain,
            seeds=seeds,
            tasks=tasks,
            parallel=parallel,
            out=out,
            address=address,
            progress=progress,
        )
    print_result(result, as_json)


def reproduce(
    paper: Annotated[
        str, typer.Argument(metavar="uav|voc", help="The anti-jamming or the localization paper.")
    ],
    settings: Settings = None,
    full: Annotated[
        bool, typer.Option("--full", help="The paper's own schedule, not the quick one.")
    ] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Run only this comparison; may be repeated.")
    ] = None,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="How many seeds. [default: the schedule's]")
    ] = None,
    parallel: Parallel = None,
    out: Out = None,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Redraw a paper's figures, with intervals and the simple baselines."""
    from rayjam import studies

    with showing_progress() as progress:
        result = studies.reproduce(
            paper,
            settings or [],
            full=full,
            only=only or [],
            seeds=seeds,
            parallel=parallel,
            out=out,
            address=address,
            progress=progress,
        )
    print_result(result, as_json)


def replot(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The folder of `compare` or `reproduce`.")],
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A metric to show; may be repeated. Verdicts are about the first."),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="SUBJECT", help="Judge against this one. [default: the first]")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write a comparison's tables and plots again, without running anything."""
    from rayjam import studies

    print_result(studies.replot(folder, metrics=metric or [], against=against), as_json)
