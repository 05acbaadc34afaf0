"""`ensprune predict`."""

from pathlib import Path
from typing import Annotated

from ensprune._cli import options
from ensprune._cli.failures import blaming
from ensprune._cli.printing import print_json
from ensprune._utils.errors import InputError


def predict(
    model: options.ModelFile,
    data: options.DataFile,
    *,
    output: Annotated[
        Path | None, options.output_option("Write the table here instead of printing it.")
    ] = None,
    proba: options.Proba = False,
    target: options.FeaturesOnly = None,
    trust: options.Trust = None,
    reading: options.Reading,
    as_json: options.AsJson = False,
) -> None:
    """Predict each row of a table, which may hold the target."""
    import numpy as np

    from ensprune._adapters.calling import shielded
    from ensprune._adapters.ensemble import joined
    from ensprune._adapters.outputs import outputs_of
    from ensprune._adapters.registry import as_estimator
    from ensprune._adapters.tasks import classes_of
    from ensprune._cli.outcome import deliver
    from ensprune._io.matching import features_for
    from ensprune._io.models import load_fitted
    from ensprune._io.output import PredictedRows, check_table_path
    from ensprune._io.tables import read_table
    from ensprune._utils.atomic import check_output

    if output is not None:
        check_output(output, [model, data])
        check_table_path(output)
    loaded = load_fitted(model, trust)
    fitted = joined(loaded) if isinstance(loaded, list | tuple | dict) else as_estimator(loaded)
    if proba and not hasattr(fitted, "predict_proba"):
        raise InputError(f"The model in {model} gives no probabilities. Leave out --proba.")
    table = read_table(data, reading)
    X = features_for(table, loaded, exclude=[] if target is None else [table.find(target)])
    with blaming(f"The model cannot predict the rows of {data}"):
        if outputs := outputs_of(loaded, X):
            views = list(map(outputs.view, range(len(outputs))))
            labels = np.column_stack([view.predict(shielded(X)) for view in views])
            chances = [view.predict_proba(shielded(X)) for view in views] if proba else None
            classes = [view.classes_ for view in views if hasattr(view, "classes_")] or None
            predicted = PredictedRows(labels, chances, classes)
        else:
            # A step may write into its rows, so only the last call can do without a copy.
            chances = fitted.predict_proba(shielded(X)) if proba else None
            labels = np.reshape(fitted.predict(X), len(X))  # Some libraries return a column.
            predicted = PredictedRows(labels, chances, classes_of(fitted))

    summary = deliver(predicted, output, as_json)
    if as_json:
        print_json(**summary)
