"""`ensprune predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from ensprune._cli import options
from ensprune._cli.failures import blaming
from ensprune._cli.printing import print_json, say
from ensprune._utils.errors import InputError
from ensprune._utils.text import counted


def predict(
    model: options.ModelFile,
    data: options.DataFile,
    output: Annotated[
        Path | None, options.output_option("Write the table here instead of printing it.")
    ] = None,
    proba: options.Proba = False,
    target: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="A column of labels to skip. Needed only if the model or the file lacks names.",
        ),
    ] = None,
    drop: options.Drop = None,
    trust: options.Trust = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    as_json: options.Json = False,
) -> None:
    """Predict each row of a table, which may hold the target."""
    from ensprune._cli.boosters import as_estimator
    from ensprune._cli.inputs import classes_of, load_fitted
    from ensprune._io.output import (
        check_output,
        check_table_path,
        prediction_table,
        table_text,
        write_table,
    )
    from ensprune._io.source import ReadOptions
    from ensprune._io.tables import read_table

    if output is not None:
        check_output(output, [model, data])
        check_table_path(output)
    loaded = as_estimator(load_fitted(model, trust))
    fitted = _joined(loaded) if isinstance(loaded, list | tuple | dict) else loaded
    if proba and not hasattr(fitted, "predict_proba"):
        raise InputError(f"The model in {model} gives no probabilities. Leave out --proba.")
    table = read_table(data, ReadOptions(delimiter, decimal, encoding, header, sheet, drop))
    X = table.features_for(loaded, exclude=[] if target is None else [table.find(target)])
    with blaming(f"The model cannot predict the rows of {data}"):
        labels = fitted.predict(X)
        probabilities = fitted.predict_proba(X) if proba else None

    classes = classes_of(fitted)
    frame = prediction_table(labels, probabilities, classes)
    if output is not None:
        write_table(frame, output)

    if as_json:
        summary = {"rows": len(labels), "classes": classes, "output": output}
        rows = {"predictions": labels, **({"probabilities": probabilities} if proba else {})}
        print_json({**summary, **rows} if output is None else summary)
    elif output is None:
        sys.stdout.write(table_text(frame))
    else:
        say(f"Saved {counted(len(labels), 'prediction')} to {output}")


def _joined(models: Any) -> Any:
    """Make one model of a list or a dict, with equal weights."""
    from ensprune._adapters import open_ensemble
    from ensprune._pool.selection import Selection

    return open_ensemble(models).subset(Selection(list(range(len(models)))))
