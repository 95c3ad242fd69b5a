"""Commands on a saved policy. None of them starts Ray."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import rayjam
from rayjam.cli.display import print_check, print_json, print_scores, showing_progress
from rayjam.cli.options import Json, Policy, Settings


class Split(StrEnum):
    test = "test"
    validation = "validation"
    train = "train"


def evaluate(
    policy: Policy,
    settings: Settings = None,
    split: Annotated[Split, typer.Option(help="Which tasks to score on.")] = Split.test,
    as_json: Json = False,
) -> None:
    """Score a policy before and after adaptation, or a baseline by name.

    workers=N shares the tasks among N processes.
    """
    with showing_progress() as progress:
        report = rayjam.evaluate(policy, settings or [], split=split.value, progress=progress)
    (print_json if as_json else print_scores)(report)


def adapt(
    policy: Policy,
    out: Annotated[str, typer.Option(metavar="DIR", help="A new folder for the adapted policy.")],
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Adapt a copy of a policy to a new task (task=NAME), and score it."""
    with showing_progress():
        _, report = rayjam.adapt(policy, settings or [], out=out)
    if as_json:
        print_json(report)
    else:
        print_scores(report)
        print_check(report)
        print(f"\nFolder: {out}")


def export(
    policy: Policy,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A new .onnx file.")],
    settings: Settings = None,
) -> None:
    """Write a policy's network as ONNX."""
    from rayjam.errors import InputError

    with showing_progress():
        loaded = rayjam.load_policy(policy, settings or [])
        try:
            out.parent.mkdir(parents=True, exist_ok=True)
            written = loaded.export(out)
        except OSError as error:
            raise InputError(f"cannot write {out}: {error.strerror}") from None
    print(*written, sep="\n")
