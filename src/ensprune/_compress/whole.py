"""Return the parent itself, as a copy or an exact conversion, where a budget admits it."""

from typing import Any

import numpy as np

from ensprune._adapters.conversion import converting_writer
from ensprune._adapters.copies import faithful_copy
from ensprune._adapters.measure import n_nodes
from ensprune._compress.budget import Budget
from ensprune._compress.job import Candidate, Job
from ensprune._compress.rows import GivenRows
from ensprune._table import Table
from ensprune._trees.assemble import with_one_value_a_leaf
from ensprune._utils.errors import muted_warnings, warn
from ensprune._utils.threads import LIBRARY_CALLS

NO_COPY = (
    "The parent cannot be converted exactly to the kind of model that comes back, so the result is "
    "the best one found, and its answers differ."
)


def whole_within(budget: Budget, job: Job, table: Table, sample: Table, training: GivenRows) -> Any:
    """Return None if the parent is over a limit, or cannot be had in the form asked for."""
    with LIBRARY_CALLS:
        if job.network_only or n_nodes(job.whole) is None or not budget.admits(job.whole):
            return None
        # A parent that is only asked comes back as it is only if nothing else is good enough.
        may_copy = job.may_copy and (job.parent.trees is not None or budget.tolerance is not None)
        with muted_warnings():  # The run's own writer has given them.
            if may_copy and job.into is None:
                whole = faithful_copy(job.whole)
                job.parent.check_reading(whole, sample)
            else:
                converted = _converted(job, table)
                whole = None if converted is None else converted.built(training.covering, table)
        if whole is None and budget.tolerance is None:
            warn(f"The parent is within the limits already. {NO_COPY}")
        return whole if whole is not None and budget.admits(whole) else None


def _converted(job: Job, table: Table) -> Candidate | None:
    """Give the parent's own trees to another library, if that has their link and precision."""
    parent = job.parent
    if parent.trees is None or job.into is None:
        return None
    # The parent's own trees keep its range, and so need no other link.
    writer = converting_writer(parent, job.into, table, parent.task.student_link)
    if parent.task.link != writer.like.task.link:
        return None
    trees = with_one_value_a_leaf(parent.trees)
    as_parent, as_result = (one.encode(table) for one in (parent, writer))
    if not np.array_equal(trees.scores(as_parent), trees.scores(as_result)):
        return None
    return Candidate(trees, writer)
