"""Turn a command's files and options into what the library takes."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import TimeSeriesSplit
from sklearn.utils.validation import check_is_fitted

from ensprune._io.expected import feature_names, models_in
from ensprune._io.models import load_model
from ensprune._io.output import check_output
from ensprune._io.source import ReadOptions
from ensprune._io.tables import Table, read_table
from ensprune._utils.errors import InputError, UnsupportedError, listing, warn


class Rows(NamedTuple):
    """A table's features and target, and where they came from."""

    X: Any
    y: NDArray[Any]
    table: Table
    target: str

    def weighed(self, column: str | None) -> tuple[Any, NDArray[Any], NDArray[Any] | None]:
        """Return X, y, and the weights in the column of --weights."""
        return self.X, self.y, sample_weights(self.table, column)


def check_outputs(output: Path | None, page: Path | None, inputs: Sequence[Path | None]) -> None:
    """Fail before the work, not after it, if the result or the report cannot be saved."""
    if output is not None:
        check_output(output, inputs)
    if page is not None:
        check_output(page, [*inputs, output])
        if page.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--report writes a web page. End the name {page} in .html.")


def load_fitted(path: Path, trust: Sequence[str] | None) -> Any:
    """Load a fitted classifier or regressor with one output, or a list or dict of them."""
    model = load_model(path, trust or ())
    for one in models_in(model) or [model]:
        if not _is_usable(one):
            within = "" if one is model else f"{type(model).__name__} with a "
            raise UnsupportedError(
                f"{path} holds a {within}{type(one).__name__}, which is not a fitted classifier or "
                "regressor with one output. Give a fitted ensemble, or a list or dict of fitted "
                "models only, or make one with 'ensprune train'."
            )
    return model


def load_members(path: Path, trust: Sequence[str] | None) -> Any:
    """Load a model whose members are to be judged one by one."""
    model = load_fitted(path, trust)
    if type(model).__name__ == "Booster":  # It names no classes, so no table can be read for it.
        raise UnsupportedError(
            f"{path} holds a Booster: each of its trees corrects those before it, so none can be "
            "judged or dropped alone. Use 'ensprune compress'."
        )
    return model


def _is_usable(model: Any) -> bool:
    if isinstance(model, type) or not hasattr(model, "predict"):
        return False
    if hasattr(model, "classes_"):
        return all(np.ndim(label) == 0 for label in model.classes_)
    if not hasattr(model, "__sklearn_tags__"):
        return True
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return bool(is_regressor(model)) and getattr(model, "n_outputs_", 1) == 1


def classes_of(model: Any) -> NDArray[Any] | None:
    """Return the classes that a model, or any of several, knows. None means regression."""
    known = [np.asarray(one.classes_) for one in models_in(model) if hasattr(one, "classes_")]
    return np.asarray(pd.unique(np.concatenate(known))) if known else None


def labelled_rows(
    path: Path, reading: ReadOptions, model: Any, target: str | None, aside: Iterable[str] = ()
) -> Rows:
    """Read the features that `model` takes, and the target. `aside` names columns of other use."""
    table, taken = read_table(path, reading), feature_names(model)
    if taken is not None:  # The table may spell a name otherwise than the model does.
        taken = [*taken, *table.matching(name for name in taken if not name.isdigit())]
    others = [name for name in table.matching(aside) if name not in (taken or ())]
    column = _spare_column(table, taken, others) if target is None else table.target(target)
    if column in others:
        raise InputError(f"{path}: column {column!r} is the target, and cannot have another use.")
    X, classes = table.features_for(model, exclude=[column, *others]), classes_of(model)
    y = table.numbers(column) if classes is None else table.labels(column, classes)
    return Rows(X, y, table, column)


def _spare_column(table: Table, taken: list[str] | None, others: list[str]) -> str:
    path, declared = table.path, table.declared_target()
    if declared is not None and declared not in (taken or ()):
        return table.target(declared)
    if taken is None:
        raise InputError(
            f"The model knows no column names, so name the labels' column in {path} with "
            f"--target. Its columns: {listing(table.columns)}."
        )
    used = {*taken, *others, *table.dropped}
    spare = [name for name in table.columns if name not in used]
    if not spare:
        raise InputError(f"{path} has no column of labels: the model takes all its columns.")
    if len(spare) > 1:
        raise InputError(
            f"Which column of {path} holds the labels? Name one with --target: {listing(spare)}."
        )
    return spare[0]


def sample_weights(table: Table, column: str | None) -> NDArray[Any] | None:
    """Read the column of --weights."""
    if column is None:
        return None
    weights = table.numbers(table.find(column))
    if weights.min() < 0 or not weights.any():
        raise InputError(
            f"{table.path}: the weights in {column!r} must not be negative, or all be 0."
        )
    return weights


def row_groups(table: Table, column: str | None) -> NDArray[Any] | None:
    """Read the column of --groups, as codes."""
    if column is None:
        return None
    groups = table.texts(table.find(column))
    if (groups == "").any():
        raise InputError(f"{table.path}: column {column!r} has empty cells. Give each row a group.")
    return np.asarray(pd.factorize(groups)[0])


def splitter(folds: int | None, groups: str | None, time_ordered: bool) -> Any:
    """Return the library's `cv`."""
    if not time_ordered:
        return folds
    if groups is not None:
        raise InputError("--time-ordered folds follow the rows, not groups. Give one of the two.")
    return TimeSeriesSplit(folds or 5)


def check_apart(selection: Rows, test: Rows) -> None:
    """Refuse test rows that are the selection rows, and warn if many of them are."""
    ours, theirs = selection.table.path, test.table.path
    chosen, tested = (_fingerprints(rows) for rows in (selection, test))
    shared = tested.isin(chosen).mean()
    if shared == 1 and len(tested) == len(chosen):
        raise InputError(
            f"{theirs} holds the same rows as {ours}. A score on the rows that chose "
            "the members is no estimate: give --test other rows."
        )
    # Only a warning, because a table with few distinct values repeats rows by chance.
    if shared > 0.25 or chosen.isin(tested).mean() > 0.25:
        warn(
            f"{shared:.0%} of the rows of {theirs} are also in {ours}. Unless they "
            "repeat by chance, the test score flatters the pruned model."
        )


def _fingerprints(rows: Rows) -> pd.Series:
    both = pd.concat([pd.DataFrame(rows.X).reset_index(drop=True), pd.Series(rows.y)], axis=1)
    return pd.util.hash_pandas_object(both, index=False)


def build_method(name: str, settings: Sequence[str] | None, **flags: object) -> Any:
    """Build a method from NAME=VALUE `settings` and from those `flags` that are not None."""
    from ensprune.methods._registry import build  # here, to spare `train` and `predict` numba

    parameters = {key: value for key, value in flags.items() if value is not None}
    if parameters and name == "auto":
        raise InputError("The default method takes no diversity measure. Add --method forward.")
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        key = key.strip().replace("-", "_")
        if not (key and equals):
            raise InputError(f"--set takes NAME=VALUE, not {setting!r}. See 'ensprune methods'.")
        if key in parameters:
            raise InputError(f"The parameter {key!r} is given twice. Give it once.")
        parameters[key] = value.strip()
    return build(name, **parameters)
