"""The `rayjam` command: arguments in, tables out. Each command imports what it needs when it runs."""

import atexit
import gc
import signal
import sys
from typing import Annotated, NoReturn

import typer

import rayjam
from rayjam.cli import clusters, inspect, locate, policies, runs, studies
from rayjam.errors import InputError, RunError
from rayjam.service.network import redact
from rayjam.service.progress import Interrupted


class _Group(typer.core.TyperGroup):
    """Typer would turn Ctrl-C into a silent exit, without the way to resume."""

    def invoke(self, ctx: typer.Context) -> object:  # type: ignore[override]
        try:
            return super().invoke(ctx)
        except Interrupted as stop:
            _fail(str(stop), 128 + stop.signal_number)
        except KeyboardInterrupt:
            _fail("stopped", 128 + signal.SIGINT)
        except InputError as error:
            _fail(f"error: {error}", 2)
        except RunError as error:
            _fail(f"failed: {error}", 1)


def _fail(message: str, status: int) -> NoReturn:
    print(f"rayjam: {redact(message)}", file=sys.stderr)
    raise typer.Exit(status)


app = typer.Typer(
    cls=_Group,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # plain help prints in a third of the time
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@app.callback(invoke_without_command=True)
def _rayjam(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    """Meta-reinforcement learning on Ray: UAV anti-jamming and few-shot object localization."""
    if version:
        print(f"rayjam {rayjam.__version__}")
        raise typer.Exit


for command in (
    runs.train,
    policies.evaluate,
    policies.adapt,
    inspect.inspect,
    locate.locate,
    policies.export,
    runs.presets,
    runs.sweep,
    runs.resume,
    studies.compare,
    studies.reproduce,
    studies.replot,
    clusters.submit,
    clusters.jobs,
    clusters.dashboard,
):
    app.command(short_help=str(command.__doc__).partition("\n")[0])(command)  # or it is cut to fit one line


def main() -> None:
    gc.set_threshold(100_000)  # by default the collector takes a fifth of the time of importing torch and Ray
    atexit.register(gc.freeze)  # and half a second more on the way out
    app(prog_name="rayjam")
