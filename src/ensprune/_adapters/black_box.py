"""Any fitted predictor as a parent: it is asked about rows, and never read."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.preprocessing import OrdinalEncoder

from ensprune._adapters.base import Encoding, TreeAdapter
from ensprune._adapters.columns import check_column_order, column_kinds, free_text_columns
from ensprune._adapters.conversion import MOST_CATEGORIES
from ensprune._adapters.measure import first_rows, joint_output
from ensprune._adapters.registry import adapter_for, as_estimator
from ensprune._adapters.sklearn import cart
from ensprune._adapters.tree_model import TreeModel, readable_trees
from ensprune._adapters.wrappers import (
    Unwrapped,
    reading_rows,
    side_by_side,
    unwrap,
    without_warnings,
)
from ensprune._trees import FlatTrees, Rows, SparseRows
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError, UnsupportedError, warn
from ensprune._utils.threads import LIBRARY_CALLS

_SKETCHED_ROWS = 10_000
_PROBED_ROWS = 200
_LARGEST = 1e30  # scikit-learn's trees add values up in float32 to check that they are finite
_SHARE_STEPS = (
    "Fit one vectorizer as a step of a Pipeline, with the whole ensemble after it: such a step is "
    "kept."
)


def open_black_box(wrappers: Unwrapped, X: Any) -> TreeModel:
    """Prepare to learn from the final estimator, with a step that numbers any categories."""
    model = wrappers.final
    X = wrappers.transform(X)
    check_column_order(model, X)
    with reading_rows():
        box = BlackBox(model, X)
    if box.encoder is not None:
        wrappers = wrappers.with_step("encode", box.encoder)
    return TreeModel(wrappers, box)


class BlackBox(TreeAdapter):
    """Encodes the rows that come out of `encoder`, if there is one. Categories come first."""

    own_trees = False

    def __init__(self, model: Any, X: Any) -> None:
        self._model = without_warnings(as_estimator(model))
        classes = adapter_for(self._model).classes(self._model)
        self.classes = None if classes is None else np.sort(classes)  # as every stub will
        # Labels alone may follow any rule, which y would overturn.
        self.fits_mean = classes is None or hasattr(self._model, "predict_proba")
        self._X = X = _as_table(X)
        self.encoder = None
        self._categorical: list[int] = []
        self._numeric = list(range(X.shape[1]))
        if not sparse.issparse(X):
            self._make_encoder(model, pd.DataFrame(X).infer_objects())
        rows = self.encode(X if self.encoder is None else self.encoder.transform(X))
        self.n_categories = np.zeros(rows.shape[1], np.intp)
        self.monotone = np.zeros(rows.shape[1], np.int8)
        self._examples = []
        if isinstance(rows, np.ndarray):
            self._range = (np.fmin.reduce(rows), np.fmax.reduce(rows))
            for column in range(len(self._categorical)):
                codes = np.nan_to_num(rows[:, column], nan=-1)
                self._examples.append(np.unique(codes, return_index=True))
                self.n_categories[column] = max(codes.max() + 1, 1)
        self.trees = self._sketch(rows)
        self._keep_constraints(model)

    def encode(self, X: Any) -> Rows:
        if self.encoder is None:
            check_column_order(self._model, X)
        if sparse.issparse(X):
            rows = cart.as_rows(X.astype(float))
        else:
            rows = cart.as_rows(pd.DataFrame(_as_table(X)).to_numpy(float, na_value=np.nan))
        if rows.shape[1] != (needed := len(self._categorical) + len(self._numeric)):
            raise InputError(f"X has {rows.shape[1]} columns, but the model takes {needed}.")
        return rows

    def encoding(self, X: Any) -> Encoding:
        return Encoding(np.float64)

    def build(self, trees: FlatTrees) -> Any:
        raise NotImplementedError  # A stub of some library receives the trees.

    def predict(self, rows: Rows) -> Array:
        X = self._decode(rows)
        with LIBRARY_CALLS:
            return self.output(self._model, X)

    def output(self, model: Any, X: Any) -> Array:
        model = as_estimator(model)
        with reading_rows():
            if self.classes is None and np.size(model.predict(first_rows(X, 1))) != 1:
                raise UnsupportedError(
                    f"This {type(model).__name__} predicts several values for each row. Fit one "
                    "model for each output, as MultiOutputRegressor does."
                )
            answer = joint_output(model, X, self.classes)
        if self.classes is not None and ((answer < 0).any() or (answer.sum(axis=1) <= 0).any()):
            raise UnsupportedError(
                f"The predict_proba of this {type(model).__name__} does not give probabilities."
            )
        if not np.isfinite(answer).all():
            raise InputError(
                f"The {type(model).__name__} predicts NaN or infinity for some rows of X, or for "
                "rows that lie between them, so it cannot be imitated."
            )
        return answer

    def _make_encoder(self, model: Any, table: pd.DataFrame) -> None:
        kinds = column_kinds(model, table.shape[1])
        text = free_text_columns(model, table.shape[1])
        self._numeric = []
        for j, (name, column) in enumerate(table.items()):
            if column.dtype.kind in "biuf" and kinds.get(j) is None:
                self._numeric.append(j)
            elif j in text or (_mostly_unique(column) and self._depends_on(j)):
                raise UnsupportedError(
                    f"The model reads column {name!r}, which holds free text, dates or identifiers "
                    f"that trees cannot split on. {_SHARE_STEPS}"
                )
            elif not _mostly_unique(column):
                self._categorical.append(j)
        if len(self._numeric) == table.shape[1]:
            return
        codes = OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=np.nan, max_categories=MOST_CATEGORIES
        )
        parts = [
            ("categories", codes, self._categorical),
            ("numbers", "passthrough", self._numeric),
        ]
        named = isinstance(self._X, pd.DataFrame) and table.columns.inferred_type == "string"
        encoder = ColumnTransformer(parts, verbose_feature_names_out=False)
        self.encoder = encoder.set_output(transform="pandas" if named else "default").fit(self._X)

    def _keep_constraints(self, model: Any) -> None:
        """Take on the constraints that all the trees under a calibrator or a vote obey."""
        if hasattr(model, "final_estimator_") or hasattr(model, "label_binarizer_"):
            return  # These may turn any member's answer round, so they promise nothing.
        parts = [unwrap(one) for one in side_by_side(model) or [model]]
        try:
            members = [member for one in parts if (member := readable_trees(one))]
        except UnsupportedError:
            return
        if len(members) < len(parts):
            return
        if any(one.steps or one.transformers for one in parts):
            if all(m.adapter.monotone.any() or m.adapter.interactions for m in members):
                warn(
                    "The members have monotone or interaction constraints, but each has steps of "
                    "its own around it, so the result cannot keep them. Put the steps in one "
                    "Pipeline around the whole model, or compress one member."
                )
            return
        positions = [*self._categorical, *self._numeric]
        found = [member.adapter.constraints(positions) for member in members]
        signs = np.array([monotone for monotone, _ in found])
        self.monotone = signs[0] * (signs == signs[0]).all(axis=0)
        if all(groups == found[0][1] for _, groups in found):
            self.interactions = found[0][1]

    def _depends_on(self, position: int) -> bool:
        """Whether the answers change when one column is turned upside down."""
        rows = first_rows(self._X, _PROBED_ROWS)
        turned = pd.DataFrame(rows).copy()
        turned.isetitem(position, turned.iloc[::-1, position].array)
        changed = turned if isinstance(rows, pd.DataFrame) else turned.to_numpy()
        return not np.allclose(self.output(self._model, rows), self.output(self._model, changed))

    def _decode(self, rows: Rows) -> Any:
        """Return rows in the container and types of X, with no number beyond X's range."""
        X = self._X
        if sparse.issparse(X):
            return type(X)(rows.matrix if isinstance(rows, SparseRows) else rows, dtype=X.dtype)
        assert isinstance(rows, np.ndarray)
        rows = rows.clip(*self._range)
        if self.encoder is None and isinstance(X, np.ndarray):
            return (rows.round() if X.dtype.kind in "biu" else rows).astype(X.dtype)
        table = pd.DataFrame(X)
        # A column that the model ignores keeps the first row's value.
        columns = [column.array.take(np.zeros(len(rows), int)) for _, column in table.items()]
        for values, j, (codes, examples) in zip(
            rows.T, self._categorical, self._examples, strict=False
        ):
            found = np.searchsorted(codes, np.nan_to_num(values, nan=-1))
            columns[j] = table.iloc[:, j].array.take(examples[found])
        for values, j in zip(rows.T[len(self._categorical) :], self._numeric, strict=True):
            dtype = table.dtypes.iloc[j]
            columns[j] = pd.Series(values.round() if dtype.kind in "biu" else values).astype(dtype)
        made = pd.DataFrame(dict(enumerate(columns))).set_axis(table.columns, axis=1)
        made = made.astype(table.dtypes)
        return made if isinstance(X, pd.DataFrame) else made.to_numpy(X.dtype)

    def _sketch(self, rows: Rows) -> FlatTrees:
        """Fit a few quick trees to the answers, to show which columns and thresholds count."""
        some = rows[:: -(-len(rows) // _SKETCHED_ROWS)]
        answers = self.output(self._model, self._decode(some))
        table = some.matrix if isinstance(some, SparseRows) else some.clip(-_LARGEST, _LARGEST)
        forest = RandomForestRegressor(12, max_features=0.3, max_leaf_nodes=256, random_state=0)
        members = forest.fit(table, answers).estimators_
        zeros: Floats = np.zeros(sum(member.tree_.node_count for member in members))
        column = np.zeros(len(members), np.intp)
        return cart.read_trees(members, value=zeros, column=column, base=[0], link="identity")


def _as_table(X: Any) -> Any:
    if sparse.issparse(X):
        return X.tocsr()
    if hasattr(X, "to_pandas"):
        return X.to_pandas()
    table = X if isinstance(X, pd.DataFrame) else np.asarray(X)
    if table.ndim != 2:
        raise UnsupportedError(
            "X is not a table of rows and columns, which trees need. Does it hold free text? "
            f"{_SHARE_STEPS}"
        )
    return table


def _mostly_unique(column: pd.Series) -> bool:
    """Whether most rows hold a value that no other does, so that new rows will hold new values."""
    return bool(column.dtype.kind in "mM" or (~column.duplicated(keep=False)).mean() > 0.5)
