"""`rayjam locate`: find a category in photographs. It starts no Ray."""

from pathlib import Path
from typing import Annotated

import typer

import rayjam
from rayjam.cli.display import print_json, print_table, showing_progress
from rayjam.cli.options import Json, Policy
from rayjam.errors import InputError


def locate(
    policy: Policy,
    words: Annotated[
        list[str],
        typer.Argument(metavar="IMAGE...", help="Images or folders of them, then any KEY=VALUE settings."),
    ],
    examples: Annotated[Path, typer.Option(metavar="DIR", help="Labelled images, each with a VOC XML file.")],
    category: Annotated[str, typer.Option(metavar="NAME", help="What to find, as the XML files name it.")],
    shots: Annotated[
        int | None, typer.Option(metavar="K", min=1, help="Use K examples. [default: all]")
    ] = None,
    instances: Annotated[int, typer.Option(metavar="N", min=1, max=16, help="The most boxes an image.")] = 1,
    min_score: Annotated[
        float, typer.Option(metavar="S", min=0, max=1, help="Drop boxes that score less.")
    ] = 0,
    draw: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw boxes and search paths here.")
    ] = None,
    check: Annotated[bool, typer.Option(help="Report leave-one-out accuracy on the examples.")] = True,
    as_json: Json = False,
) -> None:
    """Find a new category in photographs from a few labelled examples. Try the policy voc-fewshot."""
    settings = [word for word in words if "=" in word and not Path(word).exists()]
    images = [word for word in words if word not in settings]
    if not images:
        raise InputError(f"there is no image {words[0]}")
    from rayjam.localization.locate import Locator, expand, save_drawings

    with showing_progress():
        paths = expand(images)
        locator = Locator(rayjam.load_policy(policy, settings), examples, category, shots)
        found = locator.find(paths, instances, min_score)
        used, labelled = len(locator.examples), len(locator.labelled)
        print(f"Examples of '{locator.category}': {used} of {labelled} labelled images")
        if check:
            print(_verdict(locator.leave_one_out()))
        if draw:
            print(f"Drawings: {len(save_drawings(found, draw))} in {draw}")
    records = [record for one in found for record in one.records()]
    if as_json:
        print_json(records)
        return
    rows = [[record["image"], record["score"], *map(round, record["box"])] for record in records]
    print_table(["image", "score", "xmin", "ymin", "xmax", "ymax"], rows)


def _verdict(hits: list[bool]) -> str:
    if not hits:
        return "Leave-one-out accuracy needs two examples or more"
    return (
        f"Leave-one-out accuracy: {sum(hits) / len(hits):.2f} ({sum(hits)} of {len(hits)} at IoU 0.5 or more)"
    )
