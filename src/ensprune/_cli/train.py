"""`ensprune train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ensprune._cli import options
from ensprune._cli.failures import blaming
from ensprune._cli.printing import print_json, say
from ensprune._utils.errors import InputError
from ensprune._utils.progress import waiting
from ensprune._utils.text import counted


class Base(StrEnum):
    FOREST = "forest"
    TREE = "tree"
    KNN = "knn"
    MLP = "mlp"


class TaskName(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"


def train(
    data: options.DataFile,
    output: Annotated[
        Path,
        options.output_option(
            f"Where to save the model: .joblib, .pkl or .skops. With a budget, also "
            f"{options.EXPORTS}."
        ),
    ],
    *,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="The column to predict, by name or by position from 1. By default, the last, "
            "or a KEEL file's output.",
        ),
    ] = None,
    task: Annotated[
        TaskName, typer.Option(help="Predict a class, or a quantity.")
    ] = TaskName.CLASSIFICATION,
    base: Annotated[
        Base, typer.Option(help="A random forest, or bagged trees, neighbours or networks.")
    ] = Base.FOREST,
    members: Annotated[int, typer.Option(min=1, metavar="N", help="How many to train.")] = 100,
    compressing: options.Compressing,
    groups: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="With a budget: rows that share its value are set aside together.",
        ),
    ] = None,
    time_ordered: Annotated[
        bool,
        typer.Option(
            "--time-ordered",
            help="With a budget: the rows run from old to new, so test on the last.",
        ),
    ] = False,
    segment: options.Segments = None,
    threshold: options.Threshold = None,
    report: options.Page = None,
    exporting: options.Exporting,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    reading: options.Reading,
    as_json: options.AsJson = False,
) -> None:
    """Train an ensemble on a table or, given a budget, a small model with a report.

    The model is a plain scikit-learn Pipeline, which deals with text and empty cells itself. With a
    budget such as --max-flash, a fifth of the rows is set aside to test it.
    """
    with waiting("Reading the table", show=True):
        from ensprune._cli.shrinking import Shrinking, Split
        from ensprune._io.matching import LabelledRows
        from ensprune._io.models import check_model_path, save_model
        from ensprune._io.tables import read_table
        from ensprune._train.splitting import split_rows
        from ensprune._train.train import check_table
        from ensprune._train.train import train as train_model
        from ensprune._utils.atomic import check_output

        shrinking = None
        if compressing.budget:
            shrinking = Shrinking(compressing, exporting, output, report, [data], validated=True)
        else:
            given = vars(compressing) | vars(exporting) | {"groups": groups, "report": report}
            _refuse_without_budget(
                given
                | {"time_ordered": time_ordered or None, "segment": segment, "threshold": threshold}
            )
            check_output(output, [data])
            check_model_path(output)
        table = read_table(data, reading)
        column = table.target(target)
        regression = task is TaskName.REGRESSION
        X = table.features(exclude=[column, *map(table.find, filter(None, [groups]))])
        y = table.numbers(column) if regression else table.labels(column)

    with blaming(f"Cannot train on {data}"):
        check_table(X, y, regression)
        segments = {name: table.texts(name) for name in map(table.find, segment or ())}
        rows = LabelledRows(X, y, None, table.groups(groups), column, segments or None)
        split = Split(rows, validation=None, test=None)
        if shrinking is not None:
            strata = None if regression else y
            validated = compressing.tolerance is not None
            training, *held_out = split_rows(
                len(y), strata, rows.groups, time_ordered, validated, seed
            )
            split = Split(
                rows.take(training), *(None if one is None else rows.take(one) for one in held_out)
            )
        common: dict[str, Any] = {"random_state": seed, "n_jobs": jobs}
        model = train_model(
            split.training.X,
            split.training.y,
            base.value,
            members=members,
            regression=regression,
            progress=True,
            **common,
        )

    classes = None if regression else len(model.classes_)
    counts = {"rows": len(X), "features": X.shape[1], "classes": classes, "members": members}
    facts = {**counts, "target": column, "task": task, "base": base, "seed": seed, "output": output}
    if shrinking is not None:
        shrunk = shrinking.run(model, split, threshold, **common)
        if as_json:
            print_json(**facts, **split.held_out_counts, **shrunk.summary())
        else:
            shrunk.show()
        return
    save_model(model, output)
    if as_json:
        print_json(**facts)
        return
    say(
        f"Trained {counted(members, 'member')} ({base.value}) to predict {column!r}: "
        f"{len(X):,} rows, {counted(X.shape[1], 'feature')}, "
        f"{'regression' if regression else f'{classes:,} classes'}."
    )
    say(f"Saved {output}")


def _refuse_without_budget(given: dict[str, Any]) -> None:
    for name, value in given.items():
        if value is not None:
            raise InputError(
                f"--{name.replace('_', '-')} needs a budget, such as --max-nodes or --max-flash. "
                "Without one, train saves the whole ensemble, and sets no rows aside."
            )
