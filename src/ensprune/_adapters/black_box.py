"""Any fitted predictor as a parent: it is asked about rows, and never read."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ensprune._adapters import probing
from ensprune._adapters.calling import reading_rows
from ensprune._adapters.columns import check_column_order, column_kinds, free_text_columns
from ensprune._adapters.copies import without_warnings
from ensprune._adapters.measure import joint_output
from ensprune._adapters.members import Members
from ensprune._adapters.parent import Parent
from ensprune._adapters.predictor import Encoding, Predictor
from ensprune._adapters.promises import Promises
from ensprune._adapters.registry import adapter_for, as_estimator
from ensprune._adapters.sklearn import cart
from ensprune._adapters.sklearn.encoder import fit_encoder
from ensprune._adapters.tasks import check_predictor
from ensprune._adapters.wrappers import Unwrapped
from ensprune._table import Table
from ensprune._task import Task
from ensprune._trees import FlatTrees, Rows, SparseRows, as_dense
from ensprune._utils.arrays import Array, Indices, spread_over
from ensprune._utils.errors import InputError, UnsupportedError
from ensprune._utils.threads import LIBRARY_CALLS

_CHECKED_ROWS = 1000
_SAMPLE_ROWS = 10_000
_MOST_PROBED_COLUMNS = 300  # Of more, only those that the outline splits on are tried.
_MISREAD_SHARE = 0.01  # of the rows: integers beyond 2**53 may cross a threshold as floats
_SHARE_STEPS = (
    "Fit one vectorizer as a step of a Pipeline, with the whole ensemble after it: such a step is "
    "kept."
)


def open_black_box(wrappers: Unwrapped, table: Table, most_categories: int | None = None) -> Parent:
    """Prepare to learn from the final estimator, with a step that numbers any categories.

    In a column with more than `most_categories`, those that the model treats alike share a number.
    """
    check_predictor(wrappers.final)
    table = wrappers.prepare(table)
    with reading_rows():
        box = BlackBox(wrappers.final, table, {})
        box.check_asking()
        if most_categories and (groups := box.group_categories(most_categories)):
            box = BlackBox(wrappers.final, table, groups)
    if box.encoder is not None:
        wrappers = wrappers.with_step("encode", box.encoder)
    return Parent(wrappers, box)


class BlackBox(Predictor):
    """Encodes the rows that come out of `encoder`, if there is one. Categories come first."""

    def __init__(self, model: Any, table: Table, groups: dict[int, Indices]) -> None:
        """`groups` gives, for some positions in the table, the group of each sorted category."""
        if len(table.shape) != 2:
            raise UnsupportedError(
                "X is not a table of rows and columns, which trees need. Does it hold free text? "
                f"{_SHARE_STEPS}"
            )
        self._given = model
        self.model = without_warnings(as_estimator(model))
        classes = adapter_for(self.model).classes(self.model)
        self.task = Task.answering(None if classes is None else np.sort(classes))  # as stubs will
        self._table = table
        self._checked = table.take(spread_over(len(table), _CHECKED_ROWS))
        self._check_column_order()
        categorical, self._numeric = self._sort_columns()
        self._categorical = sorted(categorical, key=groups.__contains__)
        self.encoder = None
        if len(self._numeric) < table.shape[1]:
            self.encoder = fit_encoder(table, self._categorical, self._numeric, groups)
        self._rows = rows = self._encode_raw(table)
        self.n_categories = np.zeros(rows.shape[1], np.intp)
        self._examples = []  # for each column of categories: its codes, and a row that holds each
        if isinstance(rows, np.ndarray):
            self._range = (np.fmin.reduce(rows), np.fmax.reduce(rows))
            for column in range(len(self._categorical)):
                codes = np.nan_to_num(rows[:, column], nan=-1)
                self._examples.append(np.unique(codes, return_index=True))
                self.n_categories[column] = max(codes.max() + 1, 1)

    def encode(self, table: Table) -> Rows:
        if self.encoder is None:
            self._table.check_same_order(table)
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

    @cached_property
    def outline(self) -> FlatTrees:
        return cart.fit_surrogate(*self._sample)

    @cached_property
    def promises(self) -> Promises:  # type: ignore[override]
        members = Members.of(self._given)
        rows, answers = self._sample
        candidates = np.arange(rows.shape[1])
        if len(candidates) > _MOST_PROBED_COLUMNS:
            candidates = candidates[self.outline.splits_on(len(candidates))]
        read = probing.columns_read(self.predict, rows, answers, candidates)
        monotone = np.zeros(len(read), np.int8)
        if members.monotone and self.task.n_classes <= 2:
            for column in np.flatnonzero(read & (self.n_categories == 0)).tolist():
                sign = probing.direction(self.predict, rows, column)
                monotone[column] = sign or 0
                read[column] = sign is not None  # Its direction is unknown, and its effect slight.
        return Promises(
            monotone=monotone,
            columns=read,
            interactions=self._interactions(members.tree_models, np.flatnonzero(read)),
            bounds=members.bounds,
            loss=members.loss,
            # Labels alone may follow any rule, which y would overturn.
            fits_mean=members.fits_mean
            and (self.task.regression or hasattr(self.model, "predict_proba")),
        )

    def check_asking(self) -> None:
        """Raise unless rows that were encoded and decoded get the answers that the user's do."""
        own = self.output(self.model, self._checked.data)
        asked = self.predict(self._encode_raw(self._checked))
        if (share := _share_differing(own, asked)) > _MISREAD_SHARE:
            raise UnsupportedError(
                f"This {type(self.model).__name__} gives {share:.0%} of the rows other answers "
                "when their cells are copied into a new table, so it cannot be imitated. Does it "
                "read the index, or answer at random? Make the index a column, or seed the model."
            )

    def group_categories(self, most: int) -> dict[int, Indices]:
        """Group the categories of each column that has too many, as `__init__` takes them."""
        return {
            self._categorical[column]: probing.group_categories(
                self.predict, self._rows, column, np.arange(self.n_categories[column]), most
            )
            for column in np.flatnonzero(self.n_categories > most).tolist()
        }

    @cached_property
    def _sample(self) -> tuple[Rows, Array]:
        """Encoded rows from all over the table, and the answers on them."""
        rows = self._rows[spread_over(len(self._rows), _SAMPLE_ROWS)]
        return rows, self.predict(rows)

    def _interactions(self, models: list[Parent] | None, read: Indices) -> list[set[int]] | None:
        """Trace the members' sets of columns back through their steps, if they all have sets."""
        if not models or not len(read) or not all(one.promises.interactions for one in models):
            return None
        rows = self._sample[0][:_CHECKED_ROWS]
        groups = []
        for model in models:

            def encode(some: Rows, model: Parent = model) -> Array:
                return as_dense(model.encode(self._decode(some)))

            feeds = probing.effects(encode, rows, encode(rows), read, tries=64)
            sets = model.promises.interactions or ()
            groups += [frozenset(read[feeds[:, list(one)].any(axis=1)].tolist()) for one in sets]
        return [set(group) for group in dict.fromkeys(groups) if group] or None

    def _check_column_order(self) -> None:
        """Refuse another order than the model lists, unless it finds its columns by name."""
        try:
            check_column_order(self.model, self._table)
        except InputError:
            adapter = adapter_for(self.model)
            given = [adapter.stored_name(str(name)) for name in self._table.names or ()]
            order = [given.index(name) for name in adapter.column_names(self.model) or ()]
            with suppress(InputError):
                tables = self._checked, self._checked.select(order)
                if not _share_differing(*(self.output(self.model, one.data) for one in tables)):
                    return
            raise

    def _sort_columns(self) -> tuple[list[int], list[int]]:
        """Return the positions of categories and of numbers. The model ignores any others."""
        n_columns = self._table.shape[1]
        if self._table.is_sparse:
            return [], list(range(n_columns))
        kinds = column_kinds(self._given, n_columns)
        text = free_text_columns(self._given, n_columns)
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

    def _depends_on(self, position: int) -> bool:
        """Whether the answers change when one column is shuffled."""
        some = self._checked
        order = np.arange(len(some))
        shuffled = np.random.default_rng(0).permutation(order)
        sources = dict.fromkeys(range(some.shape[1]), order) | {position: shuffled}
        changed = some.mixed(np.empty((len(some), 0)), sources)
        return _share_differing(*(self.output(self.model, one.data) for one in (some, changed))) > 0

    def _encode_raw(self, table: Table) -> Rows:
        return self.encode(Table.of(self.encoder.transform(table.data)) if self.encoder else table)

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
            found = np.searchsorted(codes, np.nan_to_num(values, nan=-1))
            sources[j] = holders.take(found, mode="clip")
        return self._table.mixed(rows[:, len(self._categorical) :], sources)


def _share_differing(one: Array, other: Array) -> float:
    close = np.isclose(one, other, rtol=1e-9, atol=1e-5 * np.ptp(one))
    return float(1 - close.reshape(len(close), -1).all(axis=1).mean())


def _mostly_unique(column: pd.Series) -> bool:
    """Whether most rows hold a value that no other does, so that new rows will hold new values."""
    return bool(column.dtype.kind in "mM" or (~column.duplicated(keep=False)).mean() > 0.5)
