"""Dynamic selection over a fitted ensemble, as a scikit-learn estimator."""

import copy
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from ensprune._adapters import Ensemble, open_ensemble
from ensprune._adapters.calling import reading_rows
from ensprune._adapters.columns import feature_count, feature_names
from ensprune._adapters.decisions import own_codes
from ensprune._adapters.family import count_rows
from ensprune._adapters.fitting import (
    check_validation_fraction,
    checked_rows,
    held_out_rows,
    take_rows,
)
from ensprune._adapters.wrappers import unwrap, unwrap_unfitted
from ensprune._dynamic.rules import Selector, get_rule
from ensprune._evaluate.overlap import RowHashes
from ensprune._pool.pool import Pool
from ensprune._table import Table
from ensprune._task import Threshold
from ensprune._utils.arrays import Array, Floats, chunks
from ensprune._utils.errors import InputError, UnsupportedError, listing, unknown, warn
from ensprune._utils.parameters import as_seed, check_count
from ensprune._utils.threads import check_jobs

_PREDICTIONS_AT_ONCE = 1 << 24  # members × rows × classes


class DynamicClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """Choose members for each row, by how they did on the validation rows nearest to it.

    Every member still predicts every row, so the model is larger and slower than the ensemble.
    Unlike every other result, it needs ensprune wherever it predicts.

    Parameters
    ----------
    estimator : estimator, list or dict
        An ensemble of classifiers that `prune` takes. A fitted one is neither changed nor copied,
        and stays fitted in a clone. An unfitted one is fitted on part of the rows.
    method : str, default="knora_u"
        "ola", "lca", "rank" or "mcb" pick one member for a row. "knora_e", "knora_u", "des_p",
        "knop" or "meta_des" let several vote.
    k : int, default=7
        The number of nearest validation rows on which the members are judged.
    scale : bool, default=False
        Divide each numeric feature by its standard deviation before measuring distances. The
        features are those that the ensemble receives, after the steps of a Pipeline around it.
    voting : str, optional
        "hard" counts the chosen members' votes, and "soft" averages their probabilities. By
        default, several members vote, and a lone member gives its probabilities. Under a decision
        threshold, which is kept, the default is "soft".
    validation_fraction : float, default=0.25
        The share of rows, or of groups, to hold out from an unfitted ensemble.
    random_state : int, default=0
        Seeds that split. No method draws at random.
    n_jobs : int, optional
        Threads; -1 is one a core. It does not change the result.

    Attributes
    ----------
    estimator_ : estimator, list or dict
        The fitted ensemble.
    classes_ : ndarray
    member_names_ : tuple of str
        The members, in the order of the columns of `member_weights`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from sklearn.ensemble import RandomForestClassifier
    >>> X, y = load_digits(return_X_y=True)
    >>> forest = RandomForestClassifier(10, random_state=0).fit(X[:300], y[:300])
    >>> dynamic = DynamicClassifier(forest, method="knora_e").fit(X[300:600], y[300:600])
    >>> dynamic.member_weights(X[600:603]).shape
    (3, 10)
    """

    _threshold: Threshold | None = None  # until a fit finds one

    def __init__(
        self,
        estimator: Any,
        method: str = "knora_u",
        k: int = 7,
        *,
        scale: bool = False,
        voting: str | None = None,
        validation_fraction: float = 0.25,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.k = k
        self.scale = scale
        self.voting = voting
        self.validation_fraction = validation_fraction
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Record how each member does on the validation rows.

        Parameters
        ----------
        X, y : array-like
            For a fitted ensemble, rows that it was not fitted on, in the form that it takes. For an
            unfitted one, all the rows.
        groups : array-like of shape (rows,), optional
            Rows of one group are never divided between fitting and validation.

        Returns
        -------
        self
        """
        self._check_parameters()
        X, labels, groups = checked_rows(X, y, groups, classes=True)
        if X is None or not len(labels):
            raise InputError("X has no rows. Pass the rows on which the members are to be judged.")
        model = self.estimator
        fitted = _is_fitted(model)
        used_rows = RowHashes.of("validation" if fitted else "training", X, labels)
        if not fitted:
            held = self._held_out(labels, groups)
            model = clone(model).fit(take_rows(X, ~held), labels[~held])
            X = take_rows(X, held)
            labels = labels[held]
        voting = self._pool_voting(_open_classifier(model))
        ensemble = open_ensemble(model, voting)
        pool, features = self._ask(ensemble, X, labels)
        if fitted and ensemble._was_trained_on(X, labels):
            warn(
                "These rows look like the ensemble's training rows, on which every member seems "
                "competent. Pass held-out rows, or an ensemble that is not fitted yet."
            )
        combining = self.voting
        if combining is None and ensemble.wrappers.threshold and not ensemble.family.hard:
            combining = "soft"  # The members of a rare class's model may never vote for it.
        self._selector = Selector(
            self.method,
            pool,
            features,
            self.k,
            scale=self.scale,
            voting=combining,
            all_numbers=ensemble.family.of_trees,  # Trees read the text "1.5" as a number.
        )
        self._threshold = ensemble.wrappers.threshold and _moved_threshold(
            ensemble, X, self._selector.validation_shares(pool, features)
        )
        self._voting = voting
        self._used_rows = used_rows  # so that `compare` can refuse to test on them
        self._members = list(ensemble.family.members)
        self.estimator_ = model
        self.classes_ = ensemble.family.classes
        self.member_names_ = pool.names
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's class: by the ensemble's threshold, or else the most probable.

        A tied vote goes to the first of the tied classes.
        """
        if self._threshold is None:
            codes = self._apply(Selector.labels, X)
        else:
            codes = self._threshold.codes(self.predict_proba(X))
        return np.asarray(self.classes_[codes])

    def predict_proba(self, X: Any) -> Floats:
        """Return the chosen members' vote shares or probabilities, as (rows, classes)."""
        return self._apply(Selector.shares, X)

    def member_weights(self, X: Any) -> Floats:
        """Return the weight of each member in each row's answer, as (rows, members).

        A row sums to 1. `predict_proba` is the members' votes or probabilities, so weighted.
        """
        return self._apply(Selector.member_weights, X)

    @property
    def n_features_in_(self) -> int:
        """The number of columns that the ensemble takes, if it records that."""
        count = feature_count(self.estimator_)
        if count is None:
            raise AttributeError("The ensemble does not record how many columns it takes.")
        return count

    @property
    def feature_names_in_(self) -> Array:
        """The names of those columns, if they had any."""
        names = feature_names(self.estimator_)
        if names is None:
            raise AttributeError("The ensemble does not record the names of its columns.")
        return np.array(names, object)

    def _check_parameters(self) -> None:
        get_rule(self.method)
        check_count("k", self.k, 1)
        check_jobs(self.n_jobs)
        if self.voting not in (None, "hard", "soft"):
            raise unknown("voting", self.voting, ["hard", "soft"])
        if not isinstance(self.scale, bool | np.bool_):
            raise InputError(f"scale must be True or False, not {self.scale!r}.")
        check_validation_fraction(self.validation_fraction)

    def _held_out(self, labels: Array, groups: Any) -> Array:
        """Mark the rows that an unfitted ensemble must not see, as they will judge its members."""
        if len(labels) < 2:
            raise InputError(f"Fitting needs at least 2 rows, but X has {len(labels)} sample.")
        seed = as_seed(self.random_state)
        held = held_out_rows(len(labels), self.validation_fraction, labels, groups, None, seed)
        if len(unlearnt := np.setdiff1d(labels[held], labels[~held])):
            raise InputError(
                "The groups that were held out for validation hold every row of the class "
                f"{listing(unlearnt)}, so the ensemble could not learn it. Try another "
                "random_state, or fit the ensemble yourself on rows of every class."
            )
        return held

    def _pool_voting(self, ensemble: Ensemble) -> str | None:
        """Choose what the members are asked for: "soft" is probabilities, and "hard" is labels."""
        if self.voting == "soft":
            return "soft"
        if ensemble.wrappers.threshold:  # Under one, the members can only be read in their own way.
            return None
        rule = get_rule(self.method)
        if rule.in_outputs or rule.averages(self.voting):
            with suppress(InputError):  # Without probabilities, a vote counts as certain.
                open_ensemble(ensemble.given, "soft")
                return "soft"
        return "hard"

    def _ask(self, ensemble: Ensemble, X: Any, y: Array | None = None) -> tuple[Pool, Any]:
        """Return the members' predictions, and the features that the members received."""
        family = ensemble.family
        with reading_rows():
            features = ensemble.wrappers.transform(X)
            rows = family.prepare(features)
            predictions = family.predictions(rows, self.n_jobs, False)
        if y is None:  # A pool must have labels, but a selector never reads those of new rows.
            y = np.repeat(family.classes[:1], count_rows(rows))
        build = Pool.from_labels if family.hard else Pool.from_probabilities
        return build(predictions, y, classes=family.classes, names=family.names), features

    def _apply(self, question: Callable[[Selector, Pool, Any, int | None], Array], X: Any) -> Array:
        check_is_fitted(self)
        ensemble = open_ensemble(self.estimator_, self._voting)
        if list(map(id, ensemble.family.members)) != list(map(id, self._members)):
            raise InputError(
                "The ensemble's members have changed since this DynamicClassifier was fitted. "
                "Fit it again."
            )
        answers = []
        for batch in _batches(X, len(self._members) * len(self.classes_)):
            pool, features = self._ask(ensemble, batch)
            answers.append(question(self._selector, pool, features, self.n_jobs))
        return np.concatenate(answers)

    def __sklearn_clone__(self) -> Self:
        """Keep a fitted ensemble fitted, or a search over `k` would refit it on validation rows."""
        estimator = self.estimator
        if not _is_fitted(estimator):
            return super().__sklearn_clone__()  # type: ignore[no-any-return]
        if isinstance(estimator, BaseEstimator) and not isinstance(estimator, FrozenEstimator):
            estimator = FrozenEstimator(estimator)  # which also refuses new parameters
        # scikit-learn clones all the rest, requests for metadata included.
        without_ensemble = copy.copy(self)
        without_ensemble.estimator = None
        twin: Self = BaseEstimator.__sklearn_clone__(without_ensemble)
        twin.estimator = estimator
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        if isinstance(self.estimator, BaseEstimator):
            tags.input_tags = get_tags(self.estimator).input_tags
        return tags


def _open_classifier(model: Any) -> Ensemble:
    """Refuse all but an ensemble of classifiers, and warn of any part that will go unused."""
    try:
        ensemble = open_ensemble(model)
    except UnsupportedError as error:
        raise UnsupportedError(
            f"DynamicClassifier takes the same ensembles as prune. {error}"
        ) from error
    if ensemble.regression:
        raise InputError("Dynamic selection is for classifiers, but this is a regressor.")
    if not ensemble.family.blends:
        warn("The stack's final estimator is not used: the chosen members answer by themselves.")
    return ensemble


def _moved_threshold(ensemble: Ensemble, X: Any, shares: Floats) -> Threshold:
    """Move the ensemble's threshold until the chosen members flag as many rows as it does."""
    threshold = ensemble.wrappers.threshold
    assert threshold is not None
    flagged = own_codes(ensemble.given, Table.of(X), ensemble.family.classes) == threshold.positive
    return threshold.flagging(float(flagged.mean()), shares, np.ones(len(shares)))


def _is_fitted(estimator: Any) -> bool:
    """Whatever cannot be fitted here counts as fitted, so that opening it says what is wrong."""
    try:  # A fixed threshold around a fitted ensemble needs no fit of its own.
        final = unwrap(estimator).final
    except InputError:  # A search that has not run yet has nothing inside.
        final = unwrap_unfitted(estimator).final
    if not isinstance(final, BaseEstimator):
        return True
    try:
        check_is_fitted(final)
    except NotFittedError:
        return False
    return True


def _batches(X: Any, cells_a_row: int) -> Iterator[Any]:
    """Cut many rows into batches, so that all members' predictions for one fit in memory."""
    with reading_rows():
        (X,) = indexable(X)
        parts = list(chunks(count_rows(X), cells_a_row, _PREDICTIONS_AT_ONCE))
    if len(parts) <= 1:
        yield X
    else:
        yield from (Table.of(X).take(part).data for part in parts)
