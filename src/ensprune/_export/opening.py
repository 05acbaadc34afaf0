"""Open a model for export, and ask it for the answers that the export must give."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils import get_tags

from ensprune._adapters.tree_model import TreeModel, open_trees
from ensprune._adapters.wrappers import reading_rows, shielded, unwrap, without_warnings
from ensprune._export.ending import target_curve
from ensprune._export.sample import Predict, as_sample
from ensprune._table import Table
from ensprune._utils.errors import UnsupportedError


def open_for_export(model: Any, X: Any, target: str) -> tuple[TreeModel, Any]:
    """Return the model's trees, and X as a table that it takes. `target` names the format."""
    wrappers = unwrap(model)
    _check_first_step(wrappers.steps, target)
    X = as_sample(X)
    try:
        opened = open_trees(model, for_export=True)
        opened.encode(Table.of(X))  # Rows that the model refuses are not a step's fault.
        opened.encoding(Table.of(X))
        opened.check_threshold(model, Table.of(X))
        target_curve(opened, X)
    except UnsupportedError as error:
        title = type(wrappers.final).__name__
        raise UnsupportedError(f"This {title} cannot be exported to {target}. {error}") from error
    return opened, X


def real_answers(opened: TreeModel, model: Any) -> Predict:
    """Return the model's own probabilities or values, as a function that warns of nothing."""
    quiet = without_warnings(model)

    def predict(rows: Any) -> Any:
        with reading_rows():
            return opened.output(quiet, Table.of(shielded(rows)))

    return predict


def _check_first_step(steps: list[tuple[str, Any]], target: str) -> None:
    """Name a step that takes documents or dicts, before X is blamed for not being a table."""
    for name, step in steps[:1]:
        if isinstance(step, BaseEstimator) and not get_tags(step).input_tags.two_d_array:
            raise UnsupportedError(
                f"The step {name!r} ({type(step).__name__}) cannot be converted to {target}: it "
                "does not take a table. Apply it yourself and export what follows it."
            )
