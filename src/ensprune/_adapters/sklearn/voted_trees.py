"""Read weighted votes of trees, which can be exported but not written back."""

from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier
from sklearn.utils.validation import check_array

from ensprune._adapters.predictor import Encoding, TreeReader
from ensprune._adapters.promises import Promises
from ensprune._adapters.sklearn import FORESTS, cart
from ensprune._adapters.sklearn.bagging import TREES
from ensprune._table import Table
from ensprune._task import Task
from ensprune._trees import Rows
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError


class VotedTrees(TreeReader):
    """AdaBoost over decision trees, or the weighted mean of decision trees and forests."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.task = Task.answering(getattr(model, "classes_", None))
        boosted = isinstance(model, AdaBoostClassifier)
        if getattr(model, "voting", None) == "hard":
            raise UnsupportedError("It counts hard votes. Only voting='soft' converts.")
        members, shares = _weighted_trees(model, boosted)
        values = [member.tree_.value[:, 0] for member in members]
        if boosted:
            # Up to a constant, the softmax is of each class's share times K / (K - 1)².
            self.task = Task(model.classes_, "softmax")
            k = len(model.classes_)
            values = [np.eye(k)[value.argmax(axis=1)] * k / max(k - 1, 1) ** 2 for value in values]
        value = np.concatenate([own * share for own, share in zip(values, shares, strict=True)])
        column = np.zeros(len(members), np.intp)
        base = np.zeros(value.shape[1])
        self.trees = cart.read_trees(
            members, value=value, column=column, base=base, link=self.task.link
        )
        self.n_categories = np.zeros(model.n_features_in_, np.intp)
        self.promises = Promises.unconstrained(model.n_features_in_)

    def encode(self, table: Table) -> Rows:
        self.model.predict(table.data)
        checked = check_array(
            table.data, accept_sparse=True, dtype=np.float32, ensure_all_finite=False
        )
        return cart.as_rows(checked)

    def encoding(self, table: Table) -> Encoding:
        return Encoding(np.float32)


def _weighted_trees(model: Any, boosted: bool) -> tuple[list[Any], Array]:
    given = model.estimator_weights_ if boosted else model._weights_not_none
    weights = np.ones(len(model.estimators_)) if given is None else given
    members: list[Any] = []
    shares: list[float] = []
    # An early stop leaves AdaBoost more weights than members.
    for member, weight in zip(model.estimators_, weights, strict=False):
        trees = member.estimators_ if type(member) in FORESTS and not boosted else [member]
        if type(trees[0]) not in TREES:
            kinds = "decision trees" if boosted else "decision trees and forests"
            raise UnsupportedError(f"It holds a {type(member).__name__}. Only {kinds} convert.")
        members += trees
        shares += [weight / len(trees)] * len(trees)
    return members, np.array(shares) / sum(shares)
