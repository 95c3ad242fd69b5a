"""Commands that train."""

from typing import Annotated

import typer

import rayjam
from rayjam.cli.display import print_json, print_result, print_table, showing_progress
from rayjam.cli.options import Address, Json, Out, Settings, split_config

Words = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[CONFIG] [KEY=VALUE]...",
        help="A preset's name or a YAML file, then settings to change. `rayjam presets` marks the default.",
        show_default=False,
    ),
]


def train(words: Words = None, out: Out = None, address: Address = None, as_json: Json = False) -> None:
    """Train a policy, and score it on held-out tasks beside the baselines."""
    config, overrides = split_config(words or [])
    with showing_progress() as progress:
        result = rayjam.train(config, overrides, out=out, address=address, progress=progress)
    print_result(result, as_json)


def sweep(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A sweep file, such as tune_configs/mmfq.yaml.")
    ],
    settings: Settings = None,
    out: Out = None,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Search over settings with Tune, and rank them on validation tasks."""
    with showing_progress() as progress:
        result = rayjam.sweep(file, settings or [], out=out, address=address, progress=progress)
    print_result(result, as_json)


def resume(
    folder: Annotated[
        str, typer.Argument(metavar="DIR", help="The folder of a run, a sweep or a comparison.")
    ],
    settings: Settings = None,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Continue a run, sweep or comparison, and send MLflow whatever it lacks."""
    with showing_progress() as progress:
        result = rayjam.resume(folder, settings or [], address=address, progress=progress)
    print_result(result, as_json)


def presets(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CONFIG] [KEY=VALUE]...", help="Print every setting of this config instead."),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the presets, or print one in full."""
    from rayjam import config

    if words:
        resolved = config.load_config(*split_config(words))
        if as_json:
            print_json(resolved.model_dump(mode="json"))
        else:
            print(config.dump_config(resolved), end="")
    elif as_json:
        print_json(config.presets())
    else:
        marks = {config.DEFAULT_PRESET: " (default)"}
        rows = [[name + marks.get(name, ""), text] for name, text in config.presets().items()]
        print_table(["preset", "description"], rows)
