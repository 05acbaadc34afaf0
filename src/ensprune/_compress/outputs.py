"""Share one budget among the models of a MultiOutput or a multilabel OneVsRest."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ensprune._adapters.measure import n_nodes, pickled_size
from ensprune._adapters.sklearn.meta import OneForEach
from ensprune._adapters.wrappers import Unwrapped
from ensprune._compress.budget import Budget
from ensprune._compress.limits import stored_nodes
from ensprune._compress.report import RunRecord, compression_report
from ensprune._compress.rows import read_test_rows
from ensprune._report.report import Report
from ensprune._table import Table
from ensprune._utils.errors import InputError, UnsupportedError, muted_warnings
from ensprune._utils.spelling import parameter

_JOINING = 1.02  # In a longer pickle, each reference back to an object takes more bytes.


class Outputs:
    """Hands each output its rows and its share, and puts the smaller models together."""

    def __init__(self, wrappers: Unwrapped) -> None:
        self.model = OneForEach(wrappers)

    def column(self, y: Any, output: int) -> Any:
        """Return one output's labels or values, if there are any."""
        if y is None:
            return None
        table = Table.of(y)
        if table.shape[1:] != (n_outputs := len(self.model.members),):
            raise InputError(
                f"The model has {n_outputs} outputs, but y has shape {table.shape}. Give a column "
                "for each."
            )
        return next(table.select([output]).columns())

    def rows_for(self, output: int, X: Any, y: Any = None, weights: Any = None) -> tuple[Any, ...]:
        """Return held-out rows as one output's model takes them."""
        return self.model.wrappers.prepare(Table.of(X)), self.column(y, output), weights

    def compress_each(
        self, budget: Budget, serve: Callable[[Any, int, Budget], Any]
    ) -> dict[int, Any]:
        """Serve each output an even share of what is left, the smallest models first."""
        model = self.model
        amounts = budget.amounts
        nodes = amounts.pop("max_nodes", None)
        room: float | None = amounts.pop("max_bytes", None)
        for keyword in amounts:
            raise UnsupportedError(
                f"{parameter(keyword)} cannot be shared among several outputs. Compress the "
                "model's `estimators_` one at a time."
            )
        if room is not None:
            room = (room - pickled_size(model.with_members({}))) / _JOINING
        varying = sorted(model.varying, key=lambda j: n_nodes(model.members[j]) or np.inf)
        results = {}
        for n_done, output in enumerate(varying):
            n_left = len(varying) - n_done
            parent = model.parent(output)
            around = pickled_size(parent) - pickled_size(model.members[output]) if room else 0
            share = budget.with_amounts(
                max_nodes=None if nodes is None else nodes // n_left,
                max_bytes=None if room is None else int(room / n_left) + around,
            )
            try:
                results[output] = serve(parent, output, share)
            except InputError as error:
                raise InputError(
                    f"In output {output}, which gets 1/{len(varying)} of any limit: {error}"
                ) from error
            small = model.member(results[output].model)
            nodes = None if nodes is None else nodes - stored_nodes(small)
            room = None if room is None else room - pickled_size(small)
        return results

    def joined(self, results: dict[int, Any]) -> Any:
        """Put the smaller models inside copies of the wrappers."""
        members = {j: self.model.member(result.model) for j, result in results.items()}
        return self.model.with_members(members)


@dataclass(frozen=True)
class SeveralRecords:
    """What a report needs of each output's run."""

    outputs: Outputs
    records: dict[int, RunRecord]

    @property
    def imitated(self) -> bool:
        return all(record.imitated for record in self.records.values())

    def report(
        self, X: Any, y: Any, weights: Any, segments: Any, threshold: float | None
    ) -> Report:
        """Report on the output that lost most, and list them all in a note."""
        n_before = n_nodes(self.outputs.model.wrappers.final)
        n_after = sum(stored_nodes(record.outcome.model) for record in self.records.values())
        sizes = f"{n_after:,} nodes" + (f" in place of {n_before:,}" if n_before else "")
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
            note = f"The figures are those of output {shown}, which fared worst. By output, {each}."
        record = replace(self.records[shown], notes=(f"{note} All outputs together have {sizes}.",))
        return compression_report(record, test[0], test[1], test[2], segments, threshold)


def _scores(record: RunRecord, test: tuple[Any, ...]) -> list[float]:
    """Return the parent's score, and the result's."""
    with muted_warnings():  # The report gives them.
        rows = read_test_rows(record.job, record.used, *test)
    after = record.job.ask_result(record.outcome, test[0], rows.positions)
    metric = record.metric
    return [metric(rows.truth, one.seen_by(metric), rows.weights) for one in (rows.parent, after)]
