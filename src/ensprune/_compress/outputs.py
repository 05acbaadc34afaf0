"""Share one budget among a model's outputs, so that it is spent where it gains most."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ensprune._adapters.measure import first_rows, pickled_size
from ensprune._adapters.outputs import Outputs, outputs_of
from ensprune._compress.budget import Budget
from ensprune._compress.limits import stored_nodes
from ensprune._compress.path import Round
from ensprune._compress.report import Review, RunRecord, compression_findings
from ensprune._compress.rows import as_parts
from ensprune._compress.run import Run
from ensprune._export.to_c import to_c
from ensprune._report.findings import Findings
from ensprune._report.outputs import of_all_outputs
from ensprune._report.segments import read_groups
from ensprune._table import Table
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import InputError, UnsupportedError, muted_warnings
from ensprune._utils.spelling import parameter

_LOOKAHEAD = 2.5  # times an even share: the most that one output may get
_ATTEMPTS = 6  # to bring the joined model within limits that its parts do not add up to exactly
_FILLED = 0.92  # of a limit, which is near enough
_BYTES_A_NODE = {"max_nodes": 1, "max_flash": 3, "max_bytes": 60}  # roughly


class SeveralRuns:
    """A run for each output."""

    def __init__(
        self,
        outputs: Outputs,
        X: Any,
        y: Any,
        validation: Any,
        into: str | None,
        keep_steps: bool,
        **options: Any,
    ) -> None:
        self.outputs = outputs
        self.parents = parents = outputs.parents(keep_steps)
        self.X = X
        self.names = outputs.names(y)
        rows = parents.wrappers.transform(X)
        into = parents.library(None if into == "any" else into)
        self.runs = {}
        for output, parent in parents.models.items():
            held_out = None if validation is None else self.rows_for(output, *as_parts(validation))
            with _naming(output):
                self.runs[output] = Run(
                    parent,
                    rows,
                    outputs.column(y, output),
                    validation=held_out,
                    into=into,
                    keep_steps=keep_steps,
                    **options,
                )

        self.metric = next(iter(self.runs.values())).metric
        self.is_validated = validation is not None
        self.warnings: tuple[str, ...] = ()

    def rows_for(self, output: int, X: Any, y: Any = None, weights: Any = None) -> tuple[Any, ...]:
        """Return held-out rows as one output's model takes them."""
        names = self.outputs.names(y)
        place = names.index(self.names[output]) if set(names) == set(self.names) else output
        return self.parents.wrappers.transform(X), self.outputs.column(y, place), weights

    def serve(self, budget: Budget) -> "SeveralRecords":
        """Return the joined model that a budget asks for."""
        amounts = budget.amounts
        if "max_inputs" in amounts:
            raise UnsupportedError(f"{parameter('max_inputs')} needs a model of one output.")
        shares = self._shares(budget)
        totals = {keyword: float(amount) for keyword, amount in amounts.items()}
        fixed = {keyword: self._fixed_part(keyword, budget) for keyword in amounts}
        best = None
        for _ in range(_ATTEMPTS):
            served = self._with_totals(budget, shares, totals, fixed)
            used = {keyword: self._used(keyword, served.model, budget) for keyword in amounts}
            fullest = max((used[keyword] / amounts[keyword] for keyword in amounts), default=1)
            if fullest <= 1 and (
                best is not None or fullest > _FILLED or amounts.keys() <= {"max_nodes"}
            ):
                return served
            best = served if fullest <= 1 else best
            if fullest > 1 and best is not None:
                return best
            for keyword in amounts.keys() - {"max_nodes"}:
                totals[keyword] += (amounts[keyword] - used[keyword]) - 0.02 * amounts[keyword]
        if best is None:
            raise InputError(
                f"No model of {len(self.runs)} outputs is within the limits. Raise them."
            )
        return best

    def _with_totals(
        self, budget: Budget, shares: Floats, totals: dict[str, float], fixed: dict[str, Floats]
    ) -> "SeveralRecords":
        """Give each output its share of what is left, those with the least share first."""
        outputs = list(self.runs)
        left = {keyword: total - fixed[keyword][0] for keyword, total in totals.items()}
        if "max_nodes" in left:
            left["max_nodes"] = totals["max_nodes"] - fixed["max_nodes"].sum()
        records = {}
        order = np.argsort(shares, kind="stable")
        for done, place in enumerate(order):
            part = shares[place] / shares[order[done:]].sum()
            given = {
                key: fixed[key][place] + max(part * room, min(room, 0))
                for key, room in left.items()
            }
            own = budget.with_amounts(
                **{key: max(int(one + 1e-6), 1) for key, one in given.items()}
            )
            run = self.runs[outputs[place]]
            with _naming(outputs[place]):
                records[outputs[place]] = record = RunRecord(run, own, run.serve(own))
            if "max_nodes" in given:
                given["max_nodes"] = stored_nodes(record.outcome.model)
            left = {key: room - (given[key] - fixed[key][place]) for key, room in left.items()}
        model = self.parents.joined({j: one.outcome.model for j, one in records.items()})
        return SeveralRecords(self, budget, dict(sorted(records.items())), model)

    def _fixed_part(self, keyword: str, budget: Budget) -> Floats:
        """Return what each output's model takes of a limit before it has any splits."""
        (limit,) = (one for one in budget.limits if one.keyword == keyword)
        return np.array([run.least_of(limit) for run in self.runs.values()], float)

    def _used(self, keyword: str, model: Any, budget: Budget) -> int:
        if keyword == "max_flash":
            with muted_warnings():
                return to_c(model, self.sample, layout="small", device=budget.device).flash_bytes
        return pickled_size(model) if keyword == "max_bytes" else stored_nodes(model)

    @property
    def sample(self) -> Any:
        return first_rows(self.X, 200)

    def _shares(self, budget: Budget) -> Floats:
        """Find the sizes at which one more split would gain every output the same."""
        even = np.full(len(self.runs), 1 / len(self.runs))
        sizes = [amount / _BYTES_A_NODE[keyword] for keyword, amount in budget.amounts.items()]
        runs = list(self.runs.values())
        if not sizes or len(runs) == 1 or runs[0].job.network_only:
            return even
        total = min(sizes)
        most = int(min(_LOOKAHEAD * total / len(runs), total))
        curves = [_sizes_by_gain(run.rounds_up_to(most), most) for run in runs]
        gains = np.geomspace(1e5, 1e-5, 400)
        wanted = np.array([np.exp(np.interp(-np.log(gains), *curve)) for curve in curves])
        at = min(int(np.searchsorted(wanted.sum(axis=0), total)), len(gains) - 1)
        return np.asarray(wanted[:, at] / wanted[:, at].sum())


def _sizes_by_gain(rounds: list[Round], most: int) -> tuple[Floats, Floats]:
    """Return -log of what the weakest split gains, and log of the size, both ascending."""
    points = [(one.split_penalty, one.goal) for one in rounds if one.was_cut and one.goal <= most]
    gains, sizes = np.log(np.array(points or [(1, 1)]).clip(1e-12)).T
    smooth = (np.maximum.accumulate(-gains) + np.minimum.accumulate(-gains[::-1])[::-1]) / 2
    return smooth, sizes


@contextmanager
def _naming(output: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In output {output}, which gets a share of any limit: {error}") from error


@dataclass(frozen=True, eq=False)
class SeveralRecords:
    """One budget that the runs have served."""

    run: SeveralRuns
    budget: Budget
    records: dict[int, RunRecord]
    model: Any
    warnings: tuple[str, ...] = ()

    @property
    def imitated(self) -> bool:
        return all(record.imitated for record in self.records.values())

    @property
    def tolerance_met(self) -> bool | None:
        met = [record.outcome.tolerance_met for record in self.records.values()]
        return None if self.budget.tolerance is None else all(met)

    @property
    def inputs(self) -> list[Any]:
        """Steps that the outputs share may need any of the columns."""
        table = Table.of(self.run.X)
        every = table.names or list(range(table.shape[1] if table.shape[1:] else 1))
        if self.run.parents.wrappers.steps:
            return every
        read = {name for record in self.records.values() for name in record.inputs}
        return [name for name in every if name in read]

    def findings(self, review: Review) -> Findings:
        """Score each output of the joined model, whose answers may have been sorted."""
        joined = outputs_of(self.model, self.run.sample)
        assert joined is not None
        each = []
        for output, record in self.records.items():
            own = review
            answers = None
            if review.X is not None:
                X, y, _ = self.run.rows_for(output, review.X, review.y)
                groups = read_groups(review.groups, review.X, len(Table.of(review.X)))
                own = review._replace(X=X, y=y, groups=groups)
                answers = joined.view(output).predict(review.X) if joined.is_ordered else None
            each.append(compression_findings(record, own, answers, review.X))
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
