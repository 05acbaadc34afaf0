"""Read the fitted steps of a Pipeline as a few operations on columns."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ensprune._adapters.calling import shielded
from ensprune._adapters.copies import without_warnings
from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError
from ensprune._utils.spelling import parameter

ARITHMETIC = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}

_ENCODERS = (pre.OrdinalEncoder, pre.OneHotEncoder, pre.TargetEncoder)
_SCALERS = (pre.StandardScaler, pre.RobustScaler, pre.MinMaxScaler, pre.MaxAbsScaler)
_BY_COLUMN = {  # the attributes that have an entry for each column
    pre.PowerTransformer: ("lambdas_", "_scaler"),
    pre.QuantileTransformer: ("quantiles_",),
    pre.StandardScaler: ("mean_", "scale_", "var_"),
}


class _Typed(Protocol):
    @property
    def is_text(self) -> bool: ...


C = TypeVar("C", bound=_Typed)  # a column, as one visitor describes it
Steps = Sequence[tuple[str, Any]]  # fitted steps with their names


class _StepError(UnsupportedError):
    """Names the innermost step that cannot be converted."""


@dataclass(frozen=True)
class Scaling:
    """A scaler's arithmetic, in its own order and precision."""

    operations: list[tuple[str, Array]]  # a key of ARITHMETIC, and an operand for each column
    dtype: np.dtype[Any]  # of the rows, before and after each operation
    inner: np.dtype[Any]  # of the operation itself
    clip: Array | None = None  # the lowest and highest result


class StepVisitor(ABC, Generic[C]):
    """Follows columns through steps, which it reduces to the operations that a subclass gives."""

    target: str  # what the steps are converted to, for messages

    @abstractmethod
    def scale(self, columns: list[C], scaling: Scaling) -> list[C]:
        """Apply a scaler."""

    @abstractmethod
    def impute(self, column: C, mark: Any, fill: Any, dtype: np.dtype[Any]) -> C:
        """Put `fill` in place of `mark`, which may be NaN. Numbers come out as `dtype`."""

    @abstractmethod
    def flag(self, column: C, mark: Any, dtype: np.dtype[Any]) -> C:
        """Give 1 where the column holds `mark`, and 0 elsewhere."""

    @abstractmethod
    def encode(self, column: C, keys: list[Any], table: Array, one_hot: bool) -> list[C]:
        """Give each key its row of `table`. A further row, if any, is for every other value."""

    @abstractmethod
    def other(self, columns: list[C], step: Any, before: Table, after: Table) -> list[C]:
        """Convert a step of any other class, which turns `before` into `after`, or say why not."""

    def visit(self, columns: list[C], steps: Steps, rows: Table) -> list[C]:
        """Return the columns that leave some steps. `rows` shows names, widths and types."""
        for name, step in _active(steps):
            try:
                after = transformed([(name, step)], rows)
                columns = self._visit_step(columns, step, rows, after)
                rows = after
            except (_StepError, MemoryError):
                raise
            except Exception as error:  # Converters and onnxruntime raise classes of their own.
                reason = str(error).strip().partition("\n")[0].rstrip(".")
                raise _StepError(
                    f"The step {name!r} ({type(step).__name__}) cannot be converted to "
                    f"{self.target}: {reason:.300}. {without_steps()}, or apply the step "
                    "yourself and export what follows it."
                ) from error
        return columns

    def _visit_step(self, columns: list[C], step: Any, before: Table, after: Table) -> list[C]:
        kind = type(step)  # A subclass may transform otherwise.
        if isinstance(step, SelectorMixin):
            return [columns[j] for j in step.get_support(indices=True)]
        if kind is Pipeline:
            return self.visit(columns, step.steps, before)
        if kind is ColumnTransformer:
            return self._by_column(columns, step, before)
        if kind is SimpleImputer:
            return self._imputed(columns, step, precision(after))
        if kind is MissingIndicator:
            dtype = precision(before)
            return [self.flag(columns[j], step.missing_values, dtype) for j in step.features_]
        if kind in _ENCODERS:
            return self._encoded(columns, step, after)
        if kind in _SCALERS:
            return self.scale(columns, _scaling(step, precision(after)))
        if kind is pre.FunctionTransformer and step.func is None:
            return columns
        return self.other(columns, step, before, after)

    def _by_column(self, columns: list[C], step: Any, rows: Table) -> list[C]:
        place = {name: j for j, name in enumerate(rows.names or ())}
        result = []
        for name, part, _ in step.transformers_:
            positions = list(step._transformer_to_input_indices[name])
            if part == "drop" or not positions:
                continue
            if place and hasattr(step, "feature_names_in_"):
                positions = [place[step.feature_names_in_[j]] for j in positions]
            own = [columns[j] for j in positions]
            made = self.visit(own, [(name, part)], rows.select(positions))
            if (weight := (step.transformer_weights or {}).get(name)) is not None:
                double = np.dtype(np.float64)
                weights = np.full(len(made), float(weight))
                made = self.scale(made, Scaling([("Mul", weights)], double, double))
            result += made
        return result

    def _imputed(self, columns: list[C], step: Any, dtype: np.dtype[Any]) -> list[C]:
        mark = step.missing_values
        filled = [
            self.impute(column, mark, fill, dtype)
            for column, fill in zip(columns, step.statistics_, strict=True)
            if not pd.isna(fill) or step.keep_empty_features
        ]
        flagged = step.indicator_.features_ if step.add_indicator else []
        return filled + [self.flag(columns[j], mark, dtype) for j in flagged]

    def _encoded(self, columns: list[C], step: Any, after: Table) -> list[C]:
        """Ask an encoder what each category becomes, which covers its rare and dropped ones too."""
        one_hot = isinstance(step, pre.OneHotEncoder)
        even = [after.shape[1] // len(columns)] * len(columns)
        widths = step._n_features_outs if one_hot else even
        ends = np.cumsum(widths)
        quiet = without_warnings(step)
        closed = getattr(step, "handle_unknown", None) == "error"
        result = []
        for j, (column, width) in enumerate(zip(columns, widths, strict=True)):
            if width == 0:
                continue
            keys = list(step.categories_[j])
            unseen = [] if closed else [unseen_value(keys, column.is_text)]
            table = _answers(quiet, j, keys + unseen, range(ends[j] - width, ends[j]))
            result += self.encode(column, keys, table, one_hot)
        return result


def without_steps() -> str:
    """Advise on a model that cannot be exported for the way in which it reads its columns."""
    return f"Compress the model with {parameter('keep_steps', False)} to learn from the raw columns"


def for_one_column(step: Any, j: int) -> Any:
    """Cut a costly step down to the one that column j meets. Return None for any other step."""
    if type(step) not in _BY_COLUMN:
        return None
    alone = copy.copy(step)
    vars(alone).pop("feature_names_in_", None)
    alone.n_features_in_ = 1
    for name in _BY_COLUMN[type(step)]:
        if (held := getattr(step, name, None)) is not None:
            setattr(alone, name, for_one_column(held, j) or held[..., [j]])
    return alone


def transformed(steps: Steps, rows: Table) -> Table:
    """Take rows through some steps."""
    for _, step in _active(steps):
        rows = Table.of(step.transform(shielded(rows.data)))
    return rows


def _active(steps: Steps) -> Iterator[tuple[str, Any]]:
    """Yield the steps that act when the model predicts, as samplers do not."""
    for name, step in steps:
        while isinstance(step, FrozenEstimator):
            step = step.estimator
        if not isinstance(step, str | None) and not hasattr(step, "fit_resample"):
            yield name, step


def takes_tables(step: Any) -> bool:
    """Tell a step that reads rows and columns from one that reads documents or dicts."""
    return not isinstance(step, BaseEstimator) or get_tags(step).input_tags.two_d_array


def _scaling(step: Any, dtype: np.dtype[Any]) -> Scaling:
    sums: list[tuple[str, Any]]
    match step:
        case pre.StandardScaler():
            sums = [("Sub", step.mean_ if step.with_mean else None), ("Div", step.scale_)]
        case pre.RobustScaler():
            sums = [("Sub", step.center_), ("Div", step.scale_)]
        case pre.MinMaxScaler():
            sums = [("Mul", step.scale_), ("Add", step.min_)]
        case _:
            sums = [("Div", step.scale_)]
    sums = [(operator, operand) for operator, operand in sums if operand is not None]
    inner = np.dtype(np.float32 if dtype == np.float32 and _narrows(step, sums) else np.float64)
    limits = np.array(getattr(step, "feature_range", (-1, 1)), dtype)
    return Scaling(sums, dtype, inner, limits if getattr(step, "clip", False) else None)


def _narrows(step: Any, sums: list[tuple[str, Array]]) -> bool:
    """Tell whether a scaler rounds its constants to suit float32 rows, which varies by version."""
    rows = np.random.default_rng(0).normal(size=(64, step.n_features_in_)).astype(np.float32)
    unclipped = copy.copy(step)
    unclipped.clip = False
    vars(unclipped).pop("feature_names_in_", None)  # It would warn that these rows have none.
    real = Table.of(unclipped.transform(rows.copy())).to_numpy()
    for operator, operand in sums:
        rows = ARITHMETIC[operator](rows, operand.astype(np.float32))
    return np.array_equal(rows, real, equal_nan=True)


def unseen_value(keys: list[Any], is_text: bool) -> Any:
    """Make up a value that is none of the keys."""
    known = [key for key in keys if not pd.isna(key)]
    if is_text or any(isinstance(key, str) for key in known):
        return max(map(str, known), key=len, default="") + "?"
    return 2 * abs(max(known, default=0)) + 1


def _answers(step: Any, j: int, values: list[Any], outputs: range) -> Array:
    """Encode `values` in column j, beside the first category of each other column."""
    cells = np.empty((len(values), len(step.categories_)), object)
    cells[:] = [categories[0] for categories in step.categories_]
    cells[:, j] = values
    probe = pd.DataFrame(cells, columns=getattr(step, "feature_names_in_", None), dtype=object)
    numeric = zip(probe.columns, step.categories_, strict=True)
    probe = probe.astype({name: float for name, known in numeric if known.dtype.kind in "biuf"})
    return Table.of(step.transform(probe)).select(outputs).to_numpy().astype(float)


def precision(rows: Table) -> np.dtype[Any]:
    """Return float32 if every column has that type, and otherwise float64."""
    return np.dtype(np.float32 if set(rows.dtypes) == {np.dtype(np.float32)} else np.float64)
