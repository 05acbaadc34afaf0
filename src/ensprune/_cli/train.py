"""`ensprune train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ensprune._cli import options
from ensprune._cli.failures import blaming
from ensprune._cli.printing import print_json, say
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
        Path, options.output_option("Where to save the model: .joblib, .pkl or .skops.")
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
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    reading: options.Reading,
    as_json: options.AsJson = False,
) -> None:
    """Train an ensemble on a table.

    The model is a plain scikit-learn Pipeline, which deals with text and empty cells itself.
    """
    from ensprune._io.models import check_model_path, save_model
    from ensprune._io.tables import read_table
    from ensprune._train.train import train as train_model
    from ensprune._utils.atomic import check_output

    check_output(output, [data])
    check_model_path(output)
    table = read_table(data, reading)
    column = table.target(target)
    regression = task is TaskName.REGRESSION
    X = table.features(exclude=[column])
    y = table.numbers(column) if regression else table.labels(column)
    with blaming(f"Cannot train on {data}"):
        model = train_model(
            X,
            y,
            base.value,
            regression=regression,
            members=members,
            random_state=seed,
            n_jobs=jobs,
            progress=True,
        )
    save_model(model, output)

    classes = None if regression else len(model.classes_)
    if as_json:
        counts = {"rows": len(X), "features": X.shape[1], "classes": classes, "members": members}
        print_json(**counts, target=column, task=task, base=base, seed=seed, output=output)
        return
    say(
        f"Trained {counted(members, 'member')} ({base.value}) to predict {column!r}: "
        f"{len(X):,} rows, {counted(X.shape[1], 'feature')}, "
        f"{'regression' if regression else f'{classes:,} classes'}."
    )
    say(f"Saved {output}")
