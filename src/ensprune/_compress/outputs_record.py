"""What a result of several outputs keeps, and the curve and the findings that it gives."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from ensprune._adapters.outputs import outputs_of
from ensprune._compress.budget import Budget
from ensprune._compress.job import Candidate
from ensprune._compress.limits import stored_nodes
from ensprune._compress.outputs import SeveralRuns
from ensprune._compress.report import Review, RunRecord
from ensprune._compress.sizes import as_size_table, candidates_of, has_labels, validation_score
from ensprune._report.findings import Findings
from ensprune._report.outputs import of_all_outputs
from ensprune._report.segments import read_groups
from ensprune._table import Table
from ensprune._utils.errors import EnspruneError

_CURVE_STEPS = 0.5 ** np.arange(10, -1, -1)  # of the result's size


@dataclass(frozen=True, eq=False)
class OutputsRecord:
    """One budget that the runs have served."""

    run: SeveralRuns
    budget: Budget
    records: dict[int, RunRecord]
    model: Any
    warnings: tuple[str, ...] = ()

    @classmethod
    def of(cls, run: SeveralRuns, budget: Budget) -> Self:
        served, model = run.serve(budget)
        records = {output: RunRecord(run.runs[output], *own) for output, own in served.items()}
        return cls(run, budget, records, model)

    @property
    def imitated(self) -> bool:
        return all(record.imitated for record in self.records.values())

    @property
    def tolerance_met(self) -> bool | None:
        met = [record.tolerance_met for record in self.records.values()]
        return None if self.budget.tolerance is None else all(met)

    @property
    def inputs(self) -> list[Any]:
        chosen = {output: record.outcome.chosen for output, record in self.records.items()}
        return self.run.first.inputs.names(self._positions_read(chosen))

    def curve(self) -> pd.DataFrame:
        """Shrink all the outputs in step. A score is the mean of theirs."""
        steps = (
            {output: _shrunk(record, share) for output, record in self.records.items()}
            for share in _CURVE_STEPS
        )
        distinct = {tuple(id(one and one.student) for one in step.values()): step for step in steps}
        against_y = all(map(has_labels, self.run.runs.values()))
        described = [self._described(step, against_y) for step in distinct.values()]
        return as_size_table(self.run.first, described, against_y)

    def findings(self, review: Review) -> Findings:
        """Score each output of the joined model, whose answers may have been sorted."""
        if review.X is None:
            each = [record.findings(review) for record in self.records.values()]
        else:
            each = self._on_test_rows(review)
        names = [self.run.names[output] for output in self.records]
        found = of_all_outputs(each, names, [self.run.outputs.model, self.model], [self.run.sample])
        costs = replace(found.smaller.costs, inputs=tuple(map(str, self.inputs)))
        for limit in self.budget.limits:
            costs = limit.add_costs(costs, self.model, Table.of(self.run.sample))
        assert found.about is not None
        budget: dict[str, float] = {**self.budget.amounts}
        if self.budget.tolerance is not None:
            budget["tolerance"] = self.budget.tolerance
        return replace(
            found,
            smaller=replace(found.smaller, costs=costs),
            tolerance=found.tolerance and replace(found.tolerance, met=self.tolerance_met),
            warnings=(*self.warnings, *found.warnings),
            about=replace(found.about, budget=budget),
        )

    def _on_test_rows(self, review: Review) -> list[Findings]:
        joined = outputs_of(self.model, self.run.sample)
        assert joined is not None
        groups = read_groups(review.groups, review.X, len(Table.of(review.X)))
        return [
            self.records[output].findings(
                review._replace(X=X, y=y, groups=groups),
                values=joined.view(output).predict(review.X) if joined.is_ordered else None,
                given=review.X,
            )
            for output, (X, y, _) in self.run.rows_for_each(review.X, review.y).items()
        ]

    def _positions_read(self, models: dict[int, Candidate | None]) -> list[int]:
        read = (self.run.runs[output].positions_read(one) for output, one in models.items())
        return sorted(set().union(*read))

    def _described(self, models: dict[int, Candidate | None], against_y: bool) -> dict[str, float]:
        runs = self.run.runs
        joined = self.run.parents.joined({
            output: runs[output].built(one) if one else self.records[output].model
            for output, one in models.items()
        })  # fmt: skip
        scores = [validation_score(runs[j], one, against_y) for j, one in models.items()]
        flash = np.nan
        with suppress(EnspruneError):  # Not every model can be exported.
            flash = self.run.used("max_flash", joined, self.budget.device)
        return {
            "nodes": stored_nodes(joined),
            "flash_bytes": flash,
            "inputs": len(self._positions_read(models)),
            "score": float(np.mean(scores)),
        }


def _shrunk(record: RunRecord, share: float) -> Candidate | None:
    """Return the largest model on the way that is within a share of an output's own size."""
    models = candidates_of(record.outcome)
    if share == 1 or not models:
        return record.outcome.chosen
    most = share * stored_nodes(record.model)
    return next((one for one in reversed(models) if one.n_nodes <= most), models[0])
