"""Compress a model of several outputs: a run for each, under one budget."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from ensprune._adapters.measure import first_rows, n_nodes, pickled_size
from ensprune._adapters.nesting import has_several_outputs
from ensprune._adapters.outputs import Outputs
from ensprune._compress.budget import Budget
from ensprune._compress.inputs import MaxInputs
from ensprune._compress.job import Outcome
from ensprune._compress.limits import stored_nodes
from ensprune._compress.rows import as_parts
from ensprune._compress.run import Run, Share, inputs_for
from ensprune._compress.sharing import COST_OF_A_NODE, shares_of
from ensprune._export.c.flash import small_code
from ensprune._table import Table
from ensprune._utils.arrays import Floats
from ensprune._utils.errors import InputError, holding_warnings, listing, muted_warnings, warn

_ATTEMPTS = 6  # to bring the joined model within limits that its parts do not add up to exactly
_FILLED = 0.92  # of a limit, which is near enough
_MARGIN = 0.02  # of a limit, by which the next attempt aims under it

Served = dict[int, tuple[Budget, Outcome]]  # for each output: its own part of a budget, and its end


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
        self.sample = first_rows(X, 200)
        self.names = outputs.names(y)
        rows = parents.wrappers.transform(X)
        into = parents.library(None if into == "any" else into)
        held_out = {} if validation is None else self.rows_for_each(*as_parts(validation))
        # Trees that serve all the outputs at once cannot come back, but none larger should.
        has_members = has_several_outputs(outputs.wrappers.final)
        self._parent_nodes = None if has_members else n_nodes(outputs.model)
        even_part = self._parent_nodes and self._parent_nodes // len(outputs)
        options |= {"into": into, "keep_steps": keep_steps}
        options["share"] = Share(Table.of(X), parents.wrappers, even_part)
        self.runs = {}
        raised = {}
        for output, parent in parents.models.items():
            own_y = outputs.column(y, output)
            with _naming(output), holding_warnings() as raised[self.names[output]]:
                self.runs[output] = Run(
                    parent, rows, own_y, validation=held_out.get(output), **options
                )
        outputs.check_order(X, y)
        _warn_by_output(raised)
        self.first = next(iter(self.runs.values()))
        self.metric = self.first.metric
        self.is_validated = validation is not None
        self.warnings: tuple[str, ...] = ()
        how = {name: options[name] for name in ("n_jobs", "progress")}
        self._best_inputs = cache(partial(inputs_for, list(self.runs.values()), **how))

    def rows_for_each(self, X: Any, y: Any = None, weights: Any = None) -> dict[int, Any]:
        """Return held-out (X, y, weights) as each output's model takes them."""
        rows = self.parents.wrappers.transform(X)
        names = self.outputs.names(y)
        by_name = set(names) == set(self.names)
        return {
            output: (
                rows,
                self.outputs.column(y, names.index(self.names[output]) if by_name else output),
                weights,
            )
            for output in self.parents.models
        }

    def example(self) -> Any:
        """Return a model of the kind that will come back, so that it can be checked beforehand."""
        return self.parents.joined({output: run.example() for output, run in self.runs.items()})

    def read_test_rows(self, X: Any, y: Any, sample_weight: Any) -> None:
        """Refuse test rows that a report would."""
        for output, rows in self.rows_for_each(X, y, sample_weight).items():
            self.runs[output].read_test_rows(*rows)

    def serve(self, budget: Budget) -> tuple[Served, Any]:
        """Return what each output gets of a budget, and the joined model.

        Bytes do not add up exactly, so the totals to share are corrected until the whole fits.
        """
        budget = self._with_inputs(budget)
        if self._parent_nodes and budget.amounts.get("max_nodes", 0) > self._parent_nodes:
            fewest = sum(run.writer.fewest_nodes for run in self.runs.values())
            budget = budget.with_amounts(max_nodes=max(self._parent_nodes, fewest))
        shares = shares_of(list(self.runs.values()), budget)
        limits = {key: budget.amounts[key] for key in COST_OF_A_NODE if key in budget.amounts}
        inexact = limits.keys() - {"max_nodes"}
        totals = {key: float(limit) for key, limit in limits.items()}
        within = None
        for _ in range(_ATTEMPTS):
            served = self._shared(budget, shares, totals)
            model = self.parents.joined({j: outcome.model for j, (_, outcome) in served.items()})
            used = {key: self.used(key, model, budget.device) for key in limits}
            fullest = max((used[key] / limits[key] for key in limits), default=1)
            if fullest <= 1 and (within or fullest > _FILLED or not inexact):
                return served, model
            if within:  # An attempt to fill more of the limits went over them.
                return within
            within = (served, model) if fullest <= 1 else None
            for key in inexact:
                totals[key] += (1 - _MARGIN) * limits[key] - used[key]
        if within is None:
            raise InputError(
                f"No model of {len(self.runs)} outputs is within the limits. Raise them."
            )
        return within

    def used(self, keyword: str, model: Any, device: str) -> int:
        """Measure how much of a limit a joined model uses."""
        if keyword == "max_flash":
            with muted_warnings():
                return small_code(model, self.sample, device).flash_bytes
        return pickled_size(model) if keyword == "max_bytes" else stored_nodes(model)

    def _with_inputs(self, budget: Budget) -> Budget:
        """Choose one set of inputs for all the outputs."""
        count = budget.amounts.get(MaxInputs.keyword)
        if count is None:
            return budget
        own = frozenset().union(*(run.positions_read(None) for run in self.runs.values()))
        return replace(budget, inputs=own if len(own) <= count else self._best_inputs(count))

    def _shared(self, budget: Budget, shares: Floats, totals: dict[str, float]) -> Served:
        """Serve the outputs from the least share up, so that the others get what those leave."""
        runs = list(self.runs.items())
        bare = {
            limit.keyword: [run.least_of(limit) for _, run in runs]
            for limit in budget.limits
            if limit.keyword in totals
        }
        # Each output has a node of its own before any split, but all share one body of code.
        left = {
            key: total - (sum(bare[key]) if key == "max_nodes" else bare[key][0])
            for key, total in totals.items()
        }
        served = {}
        order = np.argsort(shares, kind="stable")
        for done, place in enumerate(order):
            output, run = runs[place]
            part = shares[place] / shares[order[done:]].sum()
            spent = {key: part * room if room > 0 else room for key, room in left.items()}
            own = budget.with_amounts(
                **{key: max(int(bare[key][place] + spent[key] + 1e-6), 1) for key in left}
            )
            with _naming(output):
                outcome = run.serve(own)
            served[output] = own, outcome
            if "max_nodes" in spent:
                spent["max_nodes"] = stored_nodes(outcome.model) - bare["max_nodes"][place]
            left = {key: room - spent[key] for key, room in left.items()}
        return dict(sorted(served.items()))


def _warn_by_output(raised: dict[str, list[str]]) -> None:
    """Give each warning once, and name the outputs that it is for unless it is for all."""
    for message in dict.fromkeys(one for own in raised.values() for one in own):
        names = [name for name, own in raised.items() if message in own]
        warn(message if len(names) == len(raised) else f"Output {listing(names)}: {message}")


@contextmanager
def _naming(output: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In output {output}, which gets a share of any limit: {error}") from error
