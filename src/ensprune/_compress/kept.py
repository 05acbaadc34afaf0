"""Check that a result keeps its parent's promises, and name those that it keeps."""

import numpy as np

from ensprune._adapters.network import FedNetwork
from ensprune._adapters.promises import Promises
from ensprune._compress.inputs import columns_read
from ensprune._compress.job import Job
from ensprune._trees import FlatTrees
from ensprune._utils.errors import InputError
from ensprune._utils.text import counted


def check_promises(student: FlatTrees | FedNetwork, promises: Promises) -> None:
    """Raise unless a student's own structure keeps the promises, and so does on any rows.

    The range is kept by a link or a wrapper, which the check of the built model covers.
    """
    broken = {}
    if isinstance(student, FlatTrees):  # A parent with constraints is never given a network.
        broken = {
            "breaks a monotone constraint": _turns_back(student, promises),
            "breaks an interaction constraint": _mixes_sets(student, promises),
        }
    read = columns_read(student)
    broken["reads a column that the parent does not"] = not promises.columns[read].all()
    for what, happened in broken.items():
        if happened:
            raise InputError(f"The result {what}, so it was not returned. Please report this.")


def describe_promises(job: Job) -> tuple[str, ...]:
    """List what a result keeps, as phrases that follow "it stays"."""
    promises = job.parent.promises
    wrappers = job.writer.wrappers
    said = []
    if n_ignored := int(np.sum(~promises.columns)):
        after = " after its steps" if job.parent.wrappers.steps else ""
        how = "was not seen to read" if job.parent.trees is None else "ignores"
        said.append(f"clear of the {counted(n_ignored, 'column')} that the parent {how}{after}")
    if n_monotone := int(np.count_nonzero(promises.monotone)):
        said.append(f"monotone in {counted(n_monotone, 'column')}")
    if promises.interactions:
        said.append("within the interaction constraints")
    if wrappers.bounds and np.isfinite(wrappers.bounds).all():
        low, high = sorted(wrappers.answer(np.array(wrappers.bounds)))
        said.append(f"between {low:.6g} and {high:.6g}")
    elif wrappers.bounds or job.writer.link == "exp":
        said.append("of the parent's sign")
    if promises.loss:
        said.append(f"aimed at the same loss, {promises.loss.metric}")
    if wrappers.threshold:
        said.append("set to flag the same share of rows")
    return tuple(said)


def _turns_back(trees: FlatTrees, promises: Promises) -> bool:
    """At a constrained split, no leaf on the lower side may lie above one on the higher side."""
    if not promises.monotone.any() or len(trees.base) > 1:
        return False
    low = trees.value[:, 0].copy()
    high = low.copy()
    rounding = 1e-6 * np.abs(low).max(initial=0)
    for splits in reversed(trees.levels()):
        left, right = splits + 1, trees.right[splits]
        sign = promises.monotone[trees.feature[splits]] * ~trees.categorical[splits]
        overlap = np.where(sign > 0, high[left] - low[right], high[right] - low[left])
        if (overlap[sign != 0] > rounding).any():
            return True
        low[splits] = np.minimum(low[left], low[right])
        high[splits] = np.maximum(high[left], high[right])
    return False


def _mixes_sets(trees: FlatTrees, promises: Promises) -> bool:
    if promises.interactions is None:
        return False
    for nodes in map(trees.nodes, range(trees.n_trees)):
        used = set(trees.feature[nodes][trees.is_split[nodes]].tolist())
        if len(used) > 1 and not any(used <= allowed for allowed in promises.interactions):
            return True
    return False
