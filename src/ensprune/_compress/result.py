"""What `compress` returns."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd
from numpy.typing import ArrayLike

from ensprune._compress.budget import Budget
from ensprune._compress.limits import stored_nodes
from ensprune._compress.outputs import SeveralRuns
from ensprune._compress.outputs_record import OutputsRecord
from ensprune._compress.report import Review, RunRecord
from ensprune._compress.run import Run
from ensprune._evaluate.budgets import check_report, warn_if_missed, warn_of_percent
from ensprune._report.report import Report
from ensprune._report.summary import summary_html
from ensprune._utils.errors import InputError, listing, recording_warnings
from ensprune._utils.text import counted


@dataclass(frozen=True)
class CompressResult:
    """What `compress` returns.

    For `report`, `curve` and `at`, it keeps the parent, the rows and the work that was done. A
    pickled result has none of those.

    Attributes
    ----------
    model : estimator or Booster
        The smaller model. It loads and predicts without ensprune.
    n_nodes : int
        Its number of nodes, counting both splits and leaves.
    tolerance_met : bool or None
        False if a limit on size prevented the tolerance; None if there was no tolerance.
    """

    model: Any
    n_nodes: int
    tolerance_met: bool | None
    _record: RunRecord | OutputsRecord | None = field(default=None, repr=False, compare=False)

    @cached_property
    def inputs(self) -> list[Any] | None:
        """The columns of X that the model reads: names, or positions. An old pickle has None."""
        return None if self._record is None else self._record.inputs

    def curve(self) -> pd.DataFrame:
        """Describe each size that was built on the way.

        Returns
        -------
        DataFrame
            With `nodes`, `flash_bytes`, `inputs` and `score`. The scores come from the validation
            rows, and are NaN without any. They choose a size, and so are no estimates.
            Several outputs shrink in step, and have the mean of their scores.
        """
        return self._kept().curve()

    def at(
        self,
        *,
        max_nodes: int | None = None,
        max_bytes: int | None = None,
        max_flash: int | None = None,
        max_inputs: int | None = None,
        tolerance: float | None = None,
        device: str | None = None,
    ) -> "CompressResult":
        """Return what `compress` would for another budget, without repeating the work so far.

        The budget replaces the first one whole. Only `device` stays as it was, unless it is given.
        """
        record = self._kept()
        limits = {"max_nodes": max_nodes, "max_bytes": max_bytes, "max_flash": max_flash}
        budget = Budget.of(
            tolerance, device or record.budget.device, max_inputs=max_inputs, **limits
        )
        return result_of(record.run, budget)

    def report(
        self,
        X: Any = None,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        segments: Any = None,
        threshold: float | None = None,
        groups: Any = None,
    ) -> Report:
        """Compare the compressed model with its parent.

        Parameters
        ----------
        X : array_like, optional
            Test rows, which are neither the training nor the validation rows. Without them the
            report gives sizes and speeds, but no estimate of the score.
        y : array_like, optional
            Their labels or values. If `compress` was given none, X alone will do, and the report
            shows how far the two models agree.
        sample_weight : array_like of shape (rows,), optional
            How much each row counts.
        segments : array_like, str, list of str, dict or DataFrame, optional
            Groups of rows in which to compare the models too, as in `compare`. They need test rows.
        threshold : float, optional
            The probability from which a row counts as positive, as in `compare`.
        groups : array_like or str, optional
            Each test row's group, for the intervals, as in `compare`.

        Returns
        -------
        Report
            Both models' scores, sizes and speeds, with a verdict.
        """
        imitated = self._record is not None and self._record.imitated
        record = check_report(self._record, X, y, sample_weight, needs_labels=not imitated)
        review = Review(X, y, sample_weight, segments, threshold, groups)
        return Report(record.findings(review))

    def _kept(self) -> RunRecord | OutputsRecord:
        if self._record is None:
            raise InputError(
                "A result that was pickled no longer has the parent. Compress it again."
            )
        return self._record

    def _repr_html_(self) -> str:
        facts = {"Size": counted(self.n_nodes, "node")}
        if self.inputs is not None:
            facts["Reads"] = f"{counted(len(self.inputs), 'column')}: {listing(self.inputs)}"
        return summary_html("Compressed model", self.model, facts, self.tolerance_met)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "inputs": self.inputs, "_record": None}


def result_of(run: Run | SeveralRuns, budget: Budget) -> CompressResult:
    """Serve one budget from a run."""
    budget = budget.checked(run.is_validated, run.metric)
    with recording_warnings() as raised:
        warn_of_percent(budget.tolerance, run.metric)
        record = (
            OutputsRecord.of(run, budget)
            if isinstance(run, SeveralRuns)
            else RunRecord(run, budget, run.serve(budget))
        )
        if budget.limits:  # Without a limit, the run has said why.
            warn_if_missed(record.tolerance_met, budget.tolerance, run.metric)
    record = replace(record, warnings=(*run.warnings, *raised))
    return CompressResult(record.model, stored_nodes(record.model), record.tolerance_met, record)
