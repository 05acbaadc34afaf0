"""`ensprune study`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ensprune._cli import options
from ensprune._cli.printing import print_json
from ensprune._utils.spelling import in_python, spelling_with
from ensprune._utils.text import printable

_TASKS_FAILED = 1

Names = list[str] | None


def study(
    spec: Annotated[
        str, typer.Argument(metavar="SPEC", help="A TOML file, or ahmed2018, survey or zhang2014.")
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", metavar="DIR", help="Where to keep, or resume, the study."),
    ],
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="The folder of the data sets. By default that of SPEC; a built-in study "
            "downloads them.",
        ),
    ] = None,
    runs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many runs. By default, the spec's.")
    ] = None,
    learner: Annotated[
        Names, typer.Option(metavar="NAME", help="Only this learner. Repeat it for several.")
    ] = None,
    dataset: Annotated[
        Names, typer.Option(metavar="NAME", help="Only this data set. Repeat it for several.")
    ] = None,
    jobs: Annotated[
        int,
        typer.Option(
            metavar="N", callback=options.check_jobs, help="Processes to use; -1 is one a core."
        ),
    ] = -1,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run the tasks on this Dask cluster.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Compare pruning methods over many data sets and splits."""
    from ensprune._study.runner import run_study

    with spelling_with(in_python):  # A spec's keys are not flags.
        result = run_study(
            spec,
            data,
            output,
            runs=runs,
            learners=learner or None,
            datasets=dataset or None,
            n_jobs=jobs,
            scheduler=scheduler,
            progress=True,
        )
    if as_json:
        print_json(**result.to_dict())
    else:
        print(result)
    if result.failures:
        for line in (*result.failures, "Run the same command to try those again."):
            print(printable(line), file=sys.stderr)
        raise typer.Exit(_TASKS_FAILED)
