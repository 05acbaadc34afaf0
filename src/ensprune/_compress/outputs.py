"""Share one budget among the models of a MultiOutput or a multilabel OneVsRest."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.compose import TransformedTargetRegressor

from ensprune._adapters.measure import n_nodes, pickled_size
from ensprune._adapters.wrappers import Unwrapped
from ensprune._compress.budget import Budget, stored_nodes
from ensprune._compress.report import Record, compression_report
from ensprune._compress.rows import read_test_rows
from ensprune._report.report import Report
from ensprune._utils.errors import InputError, UnsupportedError, muted_warnings

_JOINING = 1.02  # In a longer pickle, each reference back to an object takes more bytes.


@dataclass(frozen=True)
class _OneColumn:
    """Shows a transform of all the targets as a transform of one of them."""

    transformers: list[Any]
    n_outputs: int
    column: int

    def transform(self, y: Any) -> Any:
        return self._apply([one.transform for one in self.transformers], y)

    def inverse_transform(self, y: Any) -> Any:
        return self._apply([one.inverse_transform for one in reversed(self.transformers)], y)

    def _apply(self, functions: list[Any], y: Any) -> Any:
        table = np.tile(y, self.n_outputs)
        for function in functions:
            table = np.asarray(function(table))
        return table[:, [self.column]]


class Outputs:
    """Takes a model of several outputs apart, and puts the smaller parts together."""

    def __init__(self, wrappers: Unwrapped) -> None:
        self.wrappers = wrappers
        self.members = list(wrappers.final.estimators_)
        if _is_constant(self.members[0]):
            raise UnsupportedError(
                "The first label of this OneVsRestClassifier never varied in training, which makes "
                "scikit-learn misread the scores of the others. Fit it without that label."
            )

    def library(self, into: str | None) -> str | None:
        """OneVsRest asks all its models as it asks the first, so they must be of one kind."""
        forests = any(hasattr(member, "bootstrap") for member in self.members)
        return into or ("sklearn" if forests and self._is_multilabel else None)

    def column(self, y: Any, output: int) -> Any:
        """Return one output's labels or values, if there are any."""
        if y is None:
            return None
        table = y.toarray() if sparse.issparse(y) else y
        if np.shape(table)[1:] != (len(self.members),):
            raise InputError(
                f"The model has {len(self.members)} outputs, but y has shape {np.shape(table)}. "
                "Give a column for each."
            )
        return table.iloc[:, output] if hasattr(table, "iloc") else np.asarray(table)[:, output]

    def rows_for(self, output: int, X: Any, y: Any = None, weights: Any = None) -> tuple[Any, ...]:
        """Return held-out rows as one output's model takes them."""
        return self.wrappers.transform(X), self.column(y, output), weights

    def compress_each(
        self, budget: Budget, serve: Callable[[Any, int, Budget], Any]
    ) -> dict[int, Any]:
        """Serve each output an even share of what is left, the smallest models first."""
        if budget.max_flash is not None:
            raise UnsupportedError(
                "max_flash is for a model that can be exported to C, which one of several outputs "
                "cannot. Compress its `estimators_` one at a time."
            )
        varying = [j for j, one in enumerate(self.members) if not _is_constant(one)]
        varying.sort(key=lambda j: n_nodes(self.members[j]) or np.inf)
        nodes = budget.max_nodes
        room = None
        if budget.max_bytes is not None:
            constants = [one if _is_constant(one) else None for one in self.members]
            room = (budget.max_bytes - pickled_size(self._with_members(constants))) / _JOINING
        results = {}
        for n_done, output in enumerate(varying):
            n_left = len(varying) - n_done
            parent = self._parent(output)
            around = pickled_size(parent) - pickled_size(self.members[output]) if room else 0
            share = replace(
                budget,
                max_nodes=None if nodes is None else nodes // n_left,
                max_bytes=None if room is None else int(room / n_left) + around,
            )
            try:
                results[output] = serve(parent, output, share)
            except InputError as error:
                raise InputError(
                    f"In output {output}, which gets 1/{len(varying)} of any limit: {error}"
                ) from error
            small = self._bare(results[output].model)
            nodes = None if nodes is None else nodes - stored_nodes(small)
            room = None if room is None else room - pickled_size(small)
        return results

    def joined(self, results: dict[int, Any]) -> Any:
        """Put the smaller models inside copies of the wrappers."""
        members = [
            self._bare(results[j].model) if j in results else copy.deepcopy(member)
            for j, member in enumerate(self.members)
        ]
        return self._with_members(members)

    @property
    def _is_multilabel(self) -> bool:
        return hasattr(self.wrappers.final, "label_binarizer_")

    def _parent(self, output: int) -> Any:
        """Return one output's model, which answers in the user's units."""
        if not self.wrappers.transformers:
            return self.members[output]
        parent = TransformedTargetRegressor()
        parent.regressor_ = self.members[output]
        parent.transformer_ = _OneColumn(self.wrappers.transformers, len(self.members), output)
        parent._training_dim = 1
        return parent

    def _bare(self, model: Any) -> Any:
        return model.regressor_ if self.wrappers.transformers else model

    def _with_members(self, members: list[Any]) -> Any:
        final = self.wrappers.final
        small = copy.deepcopy(final, {id(final.estimators_): members})
        if isinstance(getattr(final, "classes_", None), list) and members[0] is not None:
            small.classes_ = [member.classes_ for member in members]
        return self.wrappers.wrap(small)


@dataclass(frozen=True)
class SeveralRecords:
    """What a report needs of each output's run."""

    outputs: Outputs
    records: dict[int, Record]

    @property
    def imitated(self) -> bool:
        return all(record.imitated for record in self.records.values())

    def report(
        self, X: Any, y: Any, weights: Any, segments: Any, threshold: float | None
    ) -> Report:
        """Report on the output that lost most, and list them all in a note."""
        n_before = n_nodes(self.outputs.wrappers.final)
        n_after = sum(stored_nodes(record.outcome.model) for record in self.records.values())
        sizes = f"{n_after:,} nodes" + (f" of {n_before:,}" if n_before else "")
        shown = min(self.records)
        test: tuple[Any, ...] = (None, None, None)
        note = f"The figures are those of output {shown} alone."
        if X is not None:
            tests = {j: self.outputs.rows_for(j, X, y, weights) for j in sorted(self.records)}
            scores = {j: _scores(self.records[j], rows) for j, rows in tests.items()}
            sign = self.records[shown].metric.sign
            shown = max(scores, key=lambda j: sign * (scores[j][0] - scores[j][1]))
            test = tests[shown]
            each = "; ".join(f"{j}: {old:.4g} to {new:.4g}" for j, (old, new) in scores.items())
            note = f"The figures are those of output {shown}, which lost most. By output, {each}."
        record = replace(self.records[shown], notes=(f"{note} All outputs together keep {sizes}.",))
        return compression_report(record, test[0], test[1], test[2], segments, threshold)


def _scores(record: Record, test: tuple[Any, ...]) -> list[float]:
    """Return the parent's score, and the result's."""
    with muted_warnings():  # The report gives them.
        rows = read_test_rows(record.job, record.used, *test)
    after = record.job.ask_result(record.outcome.model, test[0], rows.positions)
    metric = record.metric
    return [metric(rows.truth, one.seen_by(metric), rows.weights) for one in (rows.parent, after)]


def _is_constant(member: Any) -> bool:
    """OneVsRest keeps a constant for a label that never varied."""
    return type(member).__name__ == "_ConstantPredictor"
