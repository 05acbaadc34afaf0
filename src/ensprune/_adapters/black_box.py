"""Any fitted predictor as a parent: it is asked about rows, and never read."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.preprocessing import OrdinalEncoder

from ensprune._adapters.columns import check_column_order, column_kinds, free_text_columns
from ensprune._adapters.conversion import MOST_CATEGORIES
from ensprune._adapters.measure import joint_output
from ensprune._adapters.parent import Parent
from ensprune._adapters.predictor import Encoding, Predictor
from ensprune._adapters.promises import Promises
from ensprune._adapters.registry import adapter_for, as_estimator
from ensprune._adapters.sklearn import cart
from ensprune._adapters.sklearn.meta import with_calibrated_steps
from ensprune._adapters.tasks import check_predictor
from ensprune._adapters.tree_model import readable_trees
from ensprune._adapters.wrappers import (
    Unwrapped,
    reading_rows,
    side_by_side,
    unwrap,
    without_warnings,
)
from ensprune._table import Table
from ensprune._task import Task
from ensprune._trees import Rows, SparseRows
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError, UnsupportedError, warn
from ensprune._utils.threads import LIBRARY_CALLS

_PROBED_ROWS = 200
_SHARE_STEPS = (
    "Fit one vectorizer as a step of a Pipeline, with the whole ensemble after it: such a step is "
    "kept."
)


def open_black_box(wrappers: Unwrapped, table: Table) -> Parent:
    """Prepare to learn from the final estimator, with a step that numbers any categories."""
    check_predictor(wrappers.final)
    wrappers = with_calibrated_steps(wrappers)
    table = wrappers.prepare(table)
    check_column_order(wrappers.final, table)
    with reading_rows():
        box = BlackBox(wrappers.final, table)
    if box.encoder is not None:
        wrappers = wrappers.with_step("encode", box.encoder)
    return Parent(wrappers, box)


class BlackBox(Predictor):
    """Encodes the rows that come out of `encoder`, if there is one. Categories come first."""

    def __init__(self, model: Any, table: Table) -> None:
        if len(table.shape) != 2:
            raise UnsupportedError(
                "X is not a table of rows and columns, which trees need. Does it hold free text? "
                f"{_SHARE_STEPS}"
            )
        self.model = without_warnings(as_estimator(model))
        classes = adapter_for(self.model).classes(self.model)
        self.task = Task.answering(None if classes is None else np.sort(classes))  # as stubs will
        self._table = table
        self._categorical, self._numeric = self._sort_columns(model)
        self.encoder = None if len(self._numeric) == table.shape[1] else self._fit_encoder()
        rows = self.encode(Table.of(self.encoder.transform(table.data)) if self.encoder else table)
        self.n_categories = np.zeros(rows.shape[1], np.intp)
        self._examples = []  # for each column of categories: its codes, and a row that holds each
        if isinstance(rows, np.ndarray):
            self._range = (np.fmin.reduce(rows), np.fmax.reduce(rows))
            for column in range(len(self._categorical)):
                codes = np.nan_to_num(rows[:, column], nan=-1)
                self._examples.append(np.unique(codes, return_index=True))
                self.n_categories[column] = max(codes.max() + 1, 1)
        self.predict(rows[:_PROBED_ROWS])  # A model that cannot be imitated is refused now.
        self.promises = self._read_promises(model)

    def encode(self, table: Table) -> Rows:
        if self.encoder is None:
            check_column_order(self.model, table)
        if table.is_sparse:
            rows = cart.as_rows(table.data.astype(float))
        else:
            rows = cart.as_rows(table.to_pandas().to_numpy(float, na_value=np.nan))
        if rows.shape[1] != (needed := len(self._categorical) + len(self._numeric)):
            raise InputError(f"X has {rows.shape[1]} columns, but the model takes {needed}.")
        return rows

    def encoding(self, table: Table) -> Encoding:
        return Encoding(np.float64)

    def predict(self, rows: Rows) -> Array:
        table = self._decode(rows)
        with LIBRARY_CALLS:
            return self.output(self.model, table.data)

    def output(self, model: Any, X: Any) -> Array:
        model = as_estimator(model)
        with reading_rows():
            first_row = Table.of(X).take(slice(1))
            if self.task.regression and np.size(model.predict(first_row.data)) != 1:
                raise UnsupportedError(
                    f"This {type(model).__name__} predicts several values for each row. Fit one "
                    "model for each output, as MultiOutputRegressor does."
                )
            answer = joint_output(model, X, self.task.classes)
        if not self.task.regression and ((answer < 0).any() or (answer.sum(axis=1) <= 0).any()):
            raise UnsupportedError(
                f"The predict_proba of this {type(model).__name__} does not give probabilities."
            )
        if not np.isfinite(answer).all():
            raise InputError(
                f"The {type(model).__name__} predicts NaN or infinity for some rows of X, or for "
                "rows that lie between them, so it cannot be imitated."
            )
        return answer

    def _sort_columns(self, model: Any) -> tuple[list[int], list[int]]:
        """Return the positions of categories and of numbers. The model ignores any others."""
        n_columns = self._table.shape[1]
        if self._table.is_sparse:
            return [], list(range(n_columns))
        kinds = column_kinds(model, n_columns)
        text = free_text_columns(model, n_columns)
        categorical = []
        numeric = []
        for j, column in enumerate(map(pd.Series.infer_objects, self._table.columns())):
            if column.dtype.kind in "biuf" and kinds.get(j) is None:
                numeric.append(j)
            elif j in text or (_mostly_unique(column) and self._depends_on(j)):
                raise UnsupportedError(
                    f"The model reads column {self._table.title(j)}, which holds free text, dates "
                    f"or identifiers that trees cannot split on. {_SHARE_STEPS}"
                )
            elif not _mostly_unique(column):
                categorical.append(j)
        return categorical, numeric

    def _fit_encoder(self) -> Any:
        codes = OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=MOST_CATEGORIES
        )
        parts = [
            ("categories", codes, self._categorical),
            ("numbers", "passthrough", self._numeric),
        ]
        named = all(isinstance(name, str) for name in self._table.names or [None])
        encoder = ColumnTransformer(parts, verbose_feature_names_out=False)
        return encoder.set_output(transform="pandas" if named else "default").fit(self._table.data)

    def _read_promises(self, model: Any) -> Promises:
        # Labels alone may follow any rule, which y would overturn.
        fits_mean = self.task.regression or hasattr(self.model, "predict_proba")
        own = replace(Promises.unconstrained(len(self.n_categories)), fits_mean=fits_mean)
        members = _members_of_trees(model)
        if any(one.wrappers.steps or one.wrappers.transformers for one in members):
            if all(one.promises.monotone.any() or one.promises.interactions for one in members):
                warn(
                    "The members have monotone or interaction constraints, but each has steps of "
                    "its own around it, so the result cannot keep them. Put the steps in one "
                    "Pipeline around the whole model, or compress one member."
                )
            return own
        positions = [*self._categorical, *self._numeric]
        theirs = [one.promises.moved(one.inner.positions, positions) for one in members]
        return own.with_shared_constraints(theirs) if members else own

    def _depends_on(self, position: int) -> bool:
        """Whether the answers change when one column is turned upside down."""
        some = self._table.take(slice(_PROBED_ROWS))
        order = np.arange(len(some))
        sources = dict.fromkeys(range(some.shape[1]), order) | {position: order[::-1]}
        turned = some.mixed(np.empty((len(some), 0)), sources)
        before, after = (self.output(self.model, one.data) for one in (some, turned))
        return not np.allclose(before, after)

    def _decode(self, rows: Rows) -> Table:
        """Return rows in the user's container and types, with no number beyond their range."""
        if self._table.is_sparse:
            return self._table.mixed(rows.matrix if isinstance(rows, SparseRows) else rows, {})
        assert isinstance(rows, np.ndarray)
        rows = rows.clip(*self._range)
        # A column that the model ignores keeps the first row's value.
        others = np.setdiff1d(np.arange(self._table.shape[1]), self._numeric).tolist()
        sources = dict.fromkeys(others, np.zeros(len(rows), np.intp))
        for values, j, examples in zip(rows.T, self._categorical, self._examples, strict=False):
            codes, holders = examples
            sources[j] = holders[np.searchsorted(codes, np.nan_to_num(values, nan=-1))]
        return self._table.mixed(rows[:, len(self._categorical) :], sources)


def _members_of_trees(model: Any) -> list[Parent]:
    """Read the models under a calibrator or a vote, unless any is not a tree ensemble."""
    if hasattr(model, "final_estimator_") or hasattr(model, "label_binarizer_"):
        return []  # These may turn any member's answer round, so they promise nothing.
    parts = [unwrap(one) for one in side_by_side(model) or [model]]
    try:
        members: list[Parent] = [member for one in parts if (member := readable_trees(one))]
    except UnsupportedError:
        return []
    return members if len(members) == len(parts) else []


def _mostly_unique(column: pd.Series) -> bool:
    """Whether most rows hold a value that no other does, so that new rows will hold new values."""
    return bool(column.dtype.kind in "mM" or (~column.duplicated(keep=False)).mean() > 0.5)
