"""The command line: one module a command, each of which parses, calls the library and prints.

The commands import the library inside their functions, so that help appears at once.
"""

import atexit
import gc
from collections.abc import Sequence
from functools import partial
from typing import Annotated

import typer

from ensprune import __version__
from ensprune._cli import (
    compare,
    compress,
    demo,
    diversity,
    export,
    methods,
    predict,
    prune,
    select,
    study,
    train,
)
from ensprune._cli.failures import PrintableUsageErrors, run
from ensprune._cli.groups import with_option_groups
from ensprune._cli.options import PICKLE_WARNING
from ensprune._cli.spelling import as_typed
from ensprune._utils.progress import announce_compiling
from ensprune._utils.spelling import spelling_with

app = typer.Typer(
    cls=PrintableUsageErrors,
    help="Shrink a fitted ensemble, and measure what you give up.",
    epilog=f"New here? Run 'ensprune demo'.\n\n{PICKLE_WARNING}",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    demo.demo,
    train.train,
    prune.prune,
    compress.compress,
    compare.compare,
    export.export,
    select.select,
    predict.predict,
    diversity.diversity,
    methods.methods,
    study.study,
):
    has_model_file = command.__name__ not in ("demo", "select", "methods", "study")
    app.command(epilog=PICKLE_WARNING if has_model_file else None)(with_option_groups(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"ensprune {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Hold the options that come before a command."""


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command line on `arguments`, by default the process's, and return the exit code."""
    if arguments is None:  # The process is ours, and nearly all that it allocates lives to its end.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)  # Collecting it all would add a second to every command.
    announce_compiling()
    with spelling_with(partial(as_typed, app)):
        return run(lambda: app(arguments, prog_name="ensprune"))
