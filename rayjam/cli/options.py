"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Settings = Annotated[
    list[str] | None, typer.Argument(metavar="[KEY=VALUE]...", help="Settings to change.", show_default=False)
]
Policy = Annotated[
    str, typer.Argument(metavar="POLICY", help="A run folder, an s3:// URI, runs:/RUN_ID, or a name.")
]
Out = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="A new run folder: a path or an s3:// URI. [default: runs/NAME-TIME]"),
]
Address = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT", help="A Ray cluster that this machine is in. [default: an embedded one]"
    ),
]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON document; all else goes to standard error.")
]


def split_config(words: list[str]) -> tuple[str | None, list[str]]:
    """`[CONFIG] [KEY=VALUE]...` as the config, if there is one, and the overrides."""

    if words and ("=" not in words[0] or Path(words[0]).is_file()):
        return words[0], words[1:]
    return None, words
