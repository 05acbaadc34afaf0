"""Read weighted votes of trees, which can be pruned and exported but not compressed."""

from typing import Any

import numpy as np
from sklearn import ensemble
from sklearn.utils.validation import check_array, check_is_fitted

from ensprune._adapters.bagging import TREES
from ensprune._adapters.flat import cart
from ensprune._adapters.wrappers import reading_rows
from ensprune._trees.flat import FlatTrees, Link
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError

VOTES = (ensemble.AdaBoostClassifier, ensemble.VotingClassifier, ensemble.VotingRegressor)
_FORESTS = (
    ensemble.RandomForestClassifier,
    ensemble.RandomForestRegressor,
    ensemble.ExtraTreesClassifier,
    ensemble.ExtraTreesRegressor,
)


class VotedTrees(cart.SklearnTrees):
    """AdaBoost over decision trees, or the weighted mean of decision trees and forests."""

    def __init__(self, model: Any) -> None:
        with reading_rows():
            check_is_fitted(model)
        self.model, self.classes = model, getattr(model, "classes_", None)
        boosted = isinstance(model, ensemble.AdaBoostClassifier)
        if getattr(model, "voting", None) == "hard":
            raise UnsupportedError("It counts hard votes. Only voting='soft' converts.")
        members, shares = _weighted_trees(model, boosted)
        values = [member.tree_.value[:, 0] for member in members]
        link: Link = "identity" if self.classes is None else "mean"
        if boosted:
            # Up to a constant, the softmax is of each class's share times K / (K - 1)².
            k, link = len(model.classes_), "softmax"
            values = [np.eye(k)[value.argmax(axis=1)] * k / max(k - 1, 1) ** 2 for value in values]
        value = np.concatenate([own * share for own, share in zip(values, shares, strict=True)])
        column, base = np.zeros(len(members), np.intp), np.zeros(value.shape[1])
        self.trees = cart.read_trees(members, value=value, column=column, base=base, link=link)

    def encode(self, X: Any) -> Array:
        self.model.predict(X)
        return cart.dense(
            check_array(X, accept_sparse=True, dtype=np.float32, ensure_all_finite=False)
        )

    def build(self, trees: FlatTrees) -> Any:
        raise UnsupportedError(f"A {type(self.model).__name__} cannot be compressed. Use prune.")


def _weighted_trees(model: Any, boosted: bool) -> tuple[list[Any], Array]:
    given = model.estimator_weights_ if boosted else model._weights_not_none
    weights = np.ones(len(model.estimators_)) if given is None else given
    members: list[Any] = []
    shares: list[float] = []
    # An early stop leaves AdaBoost more weights than members.
    for member, weight in zip(model.estimators_, weights, strict=False):
        trees = member.estimators_ if type(member) in _FORESTS and not boosted else [member]
        if type(trees[0]) not in TREES:
            kinds = "decision trees" if boosted else "decision trees and forests"
            raise UnsupportedError(f"It holds a {type(member).__name__}. Only {kinds} convert.")
        members += trees
        shares += [weight / len(trees)] * len(trees)
    return members, np.array(shares) / sum(shares)
