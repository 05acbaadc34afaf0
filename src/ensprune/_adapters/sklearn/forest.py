"""Random forests and extra trees, for classes or values."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ensprune._adapters.family import Family, copy_with, picks
from ensprune._adapters.sklearn.leaves import harden, tree_predictions
from ensprune._pool.selection import Selection
from ensprune._pool.storage import Coded


class Forest(Family):
    """The mean of trees that all read every column."""

    equal_weights = True

    def prepare(self, X: Any) -> Any:
        return self.model._validate_X_predict(X)

    def predictions(self, rows: Any, n_jobs: int | None, progress: bool) -> Coded:
        return tree_predictions(self, rows, n_jobs, progress)

    def subset(self, selection: Selection) -> Any:
        small = copy_with(self.model, [self.members[member] for member in picks(selection)])
        if self.hard:
            harden(small.estimators_)
        return small

    @property
    def n_training_rows(self) -> int | None:
        return getattr(self.model, "_n_samples", None)

    def bags(self) -> Iterator[NDArray[Any]]:
        # `estimators_samples_` is this as a list, which would hold every bag at once.
        yield from self.model._get_estimators_indices()

    @property
    def of_trees(self) -> bool:
        return True

    def leaves(self, member: int, rows: Any) -> NDArray[np.intp]:
        leaves: NDArray[np.intp] = self.members[member].tree_.apply(rows)
        return leaves
