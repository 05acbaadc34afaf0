"""What a model costs and what it predicts, whatever its family."""

import pickle
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensprune._adapters.calling import reading_rows, shielded
from ensprune._adapters.nesting import is_dynamic, models_in, side_by_side
from ensprune._adapters.registry import adapter_for
from ensprune._adapters.wrappers import unwrap
from ensprune._pool.labels import as_labels, encode_known
from ensprune._table import Table
from ensprune._utils.errors import InputError


class _Counter:
    """A file that keeps only its length."""

    size = 0

    def write(self, data: Any) -> None:
        self.size += memoryview(data).nbytes


def pickled_size(model: Any) -> int:
    """Return the bytes of the model's pickle: the greater of protocols 4 and 5."""
    sizes = []
    for protocol in (4, 5):
        counter = _Counter()
        try:
            pickle.dump(model, counter, protocol)
        except (pickle.PicklingError, AttributeError, TypeError, ValueError) as error:
            raise InputError(
                f"The model cannot be pickled, so its size is unknown: {error}. Replace any lambda "
                "or local class in it with one defined at the top of a module."
            ) from error
        sizes.append(counter.size)
    return max(sizes)


def n_members(model: Any) -> int:
    """Count the distinct members: for a booster, its trees. Any other model counts as one."""
    final = unwrap(model).final
    if is_dynamic(final):
        return n_members(final.estimator_)
    members = _members(final)
    if len(members) == 1 and hasattr(final, "stack_method_"):  # A compressed forest classifier.
        return n_members(members[0])
    return len(members or _tree_sizes(final) or ()) or 1


def n_nodes(model: Any) -> int | None:
    """Count the nodes of the distinct trees; None unless trees are all there is."""
    learners = {id(learner): learner for learner in _learners(model)}.values()
    total = 0
    for learner in learners:
        if (sizes := _tree_sizes(learner)) is None:
            return None
        total += sum(sizes)
    return total


def joint_output(model: Any, X: Any, classes: NDArray[Any] | None) -> NDArray[np.float64]:
    """Return probabilities with a column for each of `classes`, or values if that is None.

    A model without probabilities gives 1 to the label that it predicts.
    """
    soft = classes is not None and hasattr(model, "predict_proba")
    with reading_rows():
        answer = np.asarray((model.predict_proba if soft else model.predict)(shielded(X)))
    if classes is None:
        return answer.astype(float).reshape(len(answer))
    output = np.zeros((len(answer), len(classes)))
    labels = as_labels(model.classes_) if soft else answer.reshape(len(answer))
    codes = encode_known(labels[None], as_labels(classes), ["The model"])[0]
    if soft:
        output[:, codes] = answer
    else:
        output[np.arange(len(answer)), codes] = 1
    return output


def first_rows(X: Any, count: int) -> Any:
    """Return the first rows, in the kind of container that X is."""
    return Table.of(X).take(slice(count)).data


def _members(final: Any) -> list[Any]:
    if isinstance(final, list | tuple | Mapping):
        members = models_in(final)
    else:
        stored = getattr(final, "__dict__", {}).get("estimators_", [])
        members = list(stored.ravel() if isinstance(stored, np.ndarray) else stored)
        members = members or side_by_side(final)
    return list({id(member): member for member in members}.values())


def _learners(model: Any) -> Iterator[Any]:
    parts = unwrap(model)
    # A voter that only translates a member's labels holds that member in its first step.
    first = parts.steps[0][1] if parts.steps else None
    final = first if hasattr(first, "named_estimators_") else parts.final
    if not (members := _members(final)):
        yield final
    for member in members:
        yield from _learners(member)


def _tree_sizes(learner: Any) -> list[int] | None:
    return adapter_for(learner).tree_sizes(learner)
