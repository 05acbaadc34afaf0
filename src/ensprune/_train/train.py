"""Train an ensemble on a table, from scikit-learn's own parts so that it loads without ensprune."""

import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, redirect_stderr, redirect_stdout
from typing import Any

import numpy as np
import pandas as pd
from joblib import parallel_config
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import Progress
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.ensemble import (
    BaggingClassifier,
    BaggingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from ensprune._adapters.measure import pickled_size
from ensprune._utils.errors import InputError, listing, warn
from ensprune._utils.limits import check_classes, check_members, check_memory, memory

# How many of a text column's values the model tells apart; rarer ones count as unseen.
_MAX_CODES = 1000
_MAX_INDICATORS = 32

# With fewer rows than this, distinct values are no sign of an ID.
_MIN_ROWS_TO_JUDGE = 20


def train(
    X: pd.DataFrame,
    y: NDArray[Any],
    base: str = "forest",
    *,
    regression: bool = False,
    members: int = 100,
    random_state: int = 0,
    n_jobs: int | None = None,
    progress: bool = False,
) -> Pipeline:
    """Fit a Pipeline that encodes the columns of `X` and then applies an ensemble.

    Parameters
    ----------
    X : DataFrame
        Numeric and text columns, with NaN for an empty cell.
    y : ndarray of shape (rows,)
        Class labels, or numbers for regression.
    base : {"forest", "tree", "knn", "mlp"}
        A random forest, or the learner to bag.
    regression : bool
        Predict a quantity instead of a class.
    members : int
        The size of the ensemble.
    random_state : int
        The seed. The model does not depend on `n_jobs` or `progress`.
    n_jobs : int, optional
        Threads to train on. The returned model predicts on one.
    progress : bool
        Show a bar if stderr is a terminal.
    """
    check_members(members)
    encoder = encoder_for_trees(X) if base in ("forest", "tree") else _for_distances(X)
    ensemble = (_regressors if regression else _classifiers)(base, len(X))
    ensemble.set_params(n_estimators=members, random_state=random_state, n_jobs=n_jobs)
    model = Pipeline([("encode", encoder), ("ensemble", ensemble)])
    bar = _progress_bar(ensemble) if progress and sys.stderr.isatty() else nullcontext()
    _check_room(model, X, y, 1 if regression else len(np.unique(y)))
    with parallel_config(backend="threading"), bar:
        model.fit(X, y)
    # Threads add the members' probabilities in a varying order, which can flip a tie.
    ensemble.set_params(n_jobs=None)
    return model


def check_table(X: pd.DataFrame, y: NDArray[Any], regression: bool) -> None:
    """Refuse a target that is no class, and warn of a column that only numbers the rows."""
    if not regression:
        _check_classes(y)
    _warn_of_row_ids(X)


def _check_classes(y: NDArray[Any]) -> None:
    classes, counts = np.unique(y, return_counts=True)
    if len(classes) < 2:
        raise InputError(
            f"The target holds only {listing(classes)}; training needs two classes. Name the "
            "column of labels with --target."
        )
    if len(y) >= _MIN_ROWS_TO_JUDGE and len(classes) > 0.9 * len(y):
        raise InputError(
            f"The target looks like an ID, not a class: its {len(y):,} rows hold "
            f"{listing(classes, 3)}. Choose a column of class labels as the target."
        )
    check_classes(len(classes))
    if len(y) >= _MIN_ROWS_TO_JUDGE and (counts == 1).any():
        warn(
            f"Only one row has the class {listing(classes[counts == 1])}. Look for a misspelt "
            "label, or a file that was cut short."
        )


def _check_room(model: Pipeline, X: pd.DataFrame, y: NDArray[Any], n_outputs: int) -> None:
    """Refuse an ensemble that cannot fit. In any doubt, train one member and weigh it."""
    members = model[-1].n_estimators
    # More than a tree's nodes, a neighbour's rows or a network's weights can come to.
    generous = 16 * (len(X) + 400) * (8 + n_outputs + (_MAX_INDICATORS + 1) * X.shape[1])
    if members > 1 and members * generous > memory():
        trial = clone(model).set_params(ensemble__n_estimators=1).fit(X, y)
        needed = members * pickled_size(trial[-1].estimators_[0])
        check_memory(needed, f"Training {members:,} members on {len(X):,} rows")


def _warn_of_row_ids(X: pd.DataFrame) -> None:
    for name, column in X.items():
        if _is_row_id(column):
            warn(
                f"Column {name!r} looks like a row ID: every row has its own value. If it is one, "
                "leave it out with --drop, or the model may learn the order of the file."
            )


def _is_row_id(column: pd.Series) -> bool:
    if len(column) < _MIN_ROWS_TO_JUDGE or column.nunique() < len(column):
        return False
    if not pd.api.types.is_numeric_dtype(column):
        return True
    # Measurements are often all distinct too, but are seldom whole numbers in order or packed.
    packed = column.max() - column.min() < 10 * len(column)
    return bool((column % 1 == 0).all() and (packed or column.is_monotonic_increasing))


def encoder_for_trees(X: pd.DataFrame) -> ColumnTransformer:
    """Give each text value a code. Trees route NaN themselves, so an unseen value becomes one."""
    numbers, text = _split_columns(X)
    codes = OrdinalEncoder(
        categories=[_commonest(X[name], _MAX_CODES) for name in text],
        handle_unknown="use_encoded_value",
        unknown_value=np.nan,
    )
    return ColumnTransformer([("numbers", "passthrough", numbers), ("text", codes, text)])


def _for_distances(X: pd.DataFrame) -> ColumnTransformer:
    """Fill and scale numbers, and give each common text value a column of its own."""
    numbers, text = _split_columns(X)
    fill = SimpleImputer(strategy="median", keep_empty_features=True)
    scale = make_pipeline(fill, StandardScaler())
    indicators = OneHotEncoder(
        categories=[_commonest(X[name], _MAX_INDICATORS) for name in text],
        handle_unknown="ignore",
        sparse_output=False,
    )
    return ColumnTransformer([("numbers", scale, numbers), ("text", indicators, text)])


def _split_columns(X: pd.DataFrame) -> tuple[list[str], list[str]]:
    numbers = list(X.select_dtypes("number").columns)
    return numbers, list(X.columns.difference(numbers, sort=False))


def _commonest(column: pd.Series, limit: int) -> list[Any]:
    """List categories ourselves: an encoder's own limit would still store every string."""
    counts = column.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    return [*sorted(counts.index[:limit]), np.nan]


def _classifiers(base: str, rows: int) -> Any:
    if base == "forest":
        return RandomForestClassifier()
    if base == "tree":
        return BaggingClassifier(DecisionTreeClassifier())
    if base == "knn":
        return BaggingClassifier(KNeighborsClassifier(min(5, rows)))
    # A bare network would get its bag as weights, and fail on a batch whose weights are all
    # zero. Inside a Pipeline it gets the rows themselves.
    return BaggingClassifier(make_pipeline(MLPClassifier()))


def _regressors(base: str, rows: int) -> Any:
    if base == "forest":
        return RandomForestRegressor()
    if base == "tree":
        return BaggingRegressor(DecisionTreeRegressor())
    if base == "knn":
        return BaggingRegressor(KNeighborsRegressor(min(5, rows)))
    # A network learns a target far from the unit scale too slowly.
    scaled = TransformedTargetRegressor(MLPRegressor(), transformer=StandardScaler())
    return BaggingRegressor(make_pipeline(scaled))


class _MemberLog(io.StringIO):
    """Takes a verbose ensemble's messages, and calls back as each member is begun."""

    def __init__(self, on_member: Callable[[], None]) -> None:
        super().__init__()
        self.on_member = on_member

    def write(self, text: str) -> int:
        if text.lower().startswith("building "):
            self.on_member()
        return len(text)


@contextmanager
def _progress_bar(ensemble: Any) -> Iterator[None]:
    """Follow the ensemble's log: growing it in steps with `warm_start` would spoil its bags."""
    console = Console(file=sys.stderr)
    with Progress(console=console, transient=True) as bar:
        task = bar.add_task("Training", total=ensemble.n_estimators)
        log = _MemberLog(lambda: bar.advance(task))
        ensemble.set_params(verbose=2)
        with redirect_stdout(log), redirect_stderr(log):
            yield
        ensemble.set_params(verbose=0)
