"""Call a compiled export from Python."""

import ctypes
import timeit
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ensprune._export.backend import Replies
from ensprune._export.c.compiler import build, find_compiler
from ensprune._export.ending import Output
from ensprune._export.inputs import Inputs
from ensprune._export.narrowing import SidedRounding
from ensprune._table import Table
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError

_SINGLE = np.dtype(np.float32)
_MOST_SINGLE_ROWS = 1000

# Windows hides a library's functions unless it is told of them.
_EXPORTS = """#ifdef _WIN32
#include <stddef.h>
__declspec(dllexport) void {name}_predict(const float *, size_t, float *);
#include <stdint.h>
__declspec(dllexport) int32_t {name}_predict_int(const int32_t *);
__declspec(dllexport) int {name}_classify_int(const int32_t *);
#endif
"""

# Python's call for each row would cost more than the row itself.
_CLASSIFY_ROWS = """
#ifdef _WIN32
__declspec(dllexport)
#endif
void ensprune_classify_rows(const float *rows, size_t n_rows, int *out)
{{
    for (size_t r = 0; r < n_rows; r++)
        out[r] = {name}_classify(rows + r * {count});
}}
"""


class CompiledRegressor:
    """An export, compiled and loaded. It takes rows as the model does."""

    def __init__(self, source: str, name: str, inputs: Inputs, n_outputs: int = 1) -> None:
        self.n_features_in_ = inputs.count
        self._source = source
        self._name = name
        self._inputs = inputs
        self._round = SidedRounding(inputs)
        self._n_outputs = n_outputs
        self._numbers_only = not inputs.categories
        self._library = build(find_compiler(), _EXPORTS.format(name=name) + self._complete_source())
        self._predict = self._function(f"{name}_predict")

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledRegressor, (self._source, self._name, self._inputs, self._n_outputs)

    def predict(self, X: Any) -> Array:
        """Return a value for each row, or one for each of several outputs."""
        values = self.outputs(self._rows(X))
        return values[:, 0] if self._n_outputs == 1 else values

    def outputs(self, rows: Array) -> Array:
        """Call NAME_predict on rows as C takes them."""
        return self._call(self._predict, rows, np.empty((len(rows), self._n_outputs), _SINGLE))

    def seconds_a_row(self, X: Any) -> float:
        """Time the C code alone on some rows."""
        return min(timeit.repeat(partial(self.outputs, self._rows(X)), number=1, repeat=3)) / len(X)

    def _complete_source(self) -> str:
        return self._source

    def _function(self, name: str) -> Any:
        function = self._library[name]
        function.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p]
        function.restype = None
        return function

    def _rows(self, X: Any) -> Array:
        ready = type(X) is np.ndarray and X.dtype == _SINGLE and self._numbers_only
        return X if ready and X.ndim == 2 else self._round(X)

    def _call(self, function: Any, rows: Array, out: Array) -> Array:
        if rows.shape[1] != self.n_features_in_ or rows.dtype != _SINGLE:
            raise InputError(
                f"X has {rows.shape[1]} columns of {rows.dtype}, and the compiled model takes "
                f"{self.n_features_in_} of float32."
            )
        if len(rows) == 1:  # Copying one row is quicker than asking NumPy for its address.
            function(rows.tobytes(), 1, ctypes.addressof(ctypes.c_char.from_buffer(out.data)))
        else:
            rows = np.require(rows, requirements=["C", "A"])
            function(rows.ctypes.data, len(rows), out.ctypes.data)
        return out


class CompiledClassifier(CompiledRegressor):
    """The same for a classifier."""

    def __init__(self, source: str, name: str, inputs: Inputs, classes: Array) -> None:
        super().__init__(source, name, inputs, len(classes))
        self.classes_ = classes
        self._classify = self._function("ensprune_classify_rows")

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledClassifier, (self._source, self._name, self._inputs, self.classes_)

    def predict(self, X: Any) -> Array:
        """Return a label for each row."""
        return np.asarray(self.classes_[self.indices(self._rows(X))])

    def predict_proba(self, X: Any) -> Array:
        """Return (rows, classes) probabilities."""
        return self.outputs(self._rows(X))

    def indices(self, rows: Array) -> Array:
        """Call NAME_classify on each of some rows as C takes them."""
        return self._call(self._classify, rows, np.empty(len(rows), np.intc))

    def _complete_source(self) -> str:
        return self._source + _CLASSIFY_ROWS.format(name=self._name, count=self._inputs.count)


class CompiledLabels(CompiledRegressor):
    """The same for several outputs of two classes each."""

    def __init__(self, source: str, name: str, inputs: Inputs, each: tuple[Output, ...]) -> None:
        super().__init__(source, name, inputs, len(each))
        self.classes_ = [np.array(output.classes) for output in each]
        self._each = each

    def __reduce__(self) -> tuple[Any, ...]:
        return CompiledLabels, (self._source, self._name, self._inputs, self._each)

    def predict(self, X: Any) -> Array:
        """Return (rows, outputs) labels."""
        second = self.outputs(self._rows(X)) > [output.level for output in self._each]
        pairs = zip(self.classes_, second.T.astype(np.intp), strict=True)
        return np.column_stack([classes[codes] for classes, codes in pairs])

    def predict_proba(self, X: Any) -> list[Array]:
        """Return (rows, 2) probabilities for each output."""
        return [np.column_stack([1 - own, own]) for own in self.outputs(self._rows(X)).T]


def replies(
    compiled: CompiledRegressor, integer_scale: float | None, table: Table
) -> Iterator[Replies]:
    """Run a batch, single rows, and rows of integers: each takes its own way through the code."""
    rows = compiled._inputs.rows(table)  # as a caller in C would round them
    labels = None
    if isinstance(compiled, CompiledClassifier):
        labels = compiled.classes_[compiled.indices(rows)]
    yield Replies(slice(None), compiled.outputs(rows), labels)
    some = np.arange(len(rows))[:: -(-len(rows) // _MOST_SINGLE_ROWS)]
    yield Replies(some, np.vstack([compiled.outputs(rows[i : i + 1]) for i in some]))
    whole = some[((rows[some] == np.rint(rows[some])) & (np.abs(rows[some]) < 2**31)).all(axis=1)]
    if integer_scale is not None and len(whole):
        yield Replies(whole, *_on_integers(compiled, integer_scale, rows[whole]))


def _on_integers(compiled: CompiledRegressor, scale: float, rows: Array) -> tuple[Array, ...]:
    """Return the answers of the entry point for integers, and any labels."""
    answers = compiled.outputs(rows)
    classifies = isinstance(compiled, CompiledClassifier)
    function = compiled._library[f"{compiled._name}_{'classify' if classifies else 'predict'}_int"]
    returned = np.array([function(row.tobytes()) for row in rows.astype(np.int32)])
    if isinstance(compiled, CompiledClassifier):
        return answers, compiled.classes_[returned]
    # A value is held only to a step of its scale, and to the range of 32 bits.
    nearest = (answers[:, 0].astype(float) * scale).clip(-(2**31), 2**31)
    is_nearest = np.isclose(returned, nearest, rtol=1e-6, atol=1)
    return (np.where(is_nearest, answers[:, 0], returned / scale),)
