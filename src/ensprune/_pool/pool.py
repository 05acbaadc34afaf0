"""The predictions of an ensemble's members on labelled rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from ensprune._evaluate.metrics import MetricLike, get_metric, winners
from ensprune._pool import validation
from ensprune._pool.kernels.bits import Words, pack_equal
from ensprune._pool.labels import encode_vector
from ensprune._pool.members import Members, member_indices
from ensprune._pool.storage import Coded, Dense, Span, Storage
from ensprune._utils.arrays import Array, Floats, Indices, chunks, read_only
from ensprune._utils.errors import InputError
from ensprune._utils.limits import check_classes, check_pool

PoolKind = Literal["labels", "probabilities", "values"]
_ALL = slice(None)


@dataclass(frozen=True, eq=False, repr=False)
class Pool:
    """What every member predicts on the same labelled rows. Members are the first axis.

    Build one with `from_labels`, `from_probabilities`, `from_values` or `ensprune.make_pool`. A
    pool is read-only.

    Attributes
    ----------
    kind : str
        What the predictions are: "labels", "probabilities" or "values".
    y : ndarray of shape (rows,)
        Each row's true label as a position in `classes`, or the regression target.
    classes : ndarray or None
        The sorted labels; None for regression.
    names : tuple of str
        The members' names.
    sample_weight : ndarray of shape (rows,) or None
        How much each row counts.
    member_weights : ndarray of shape (members,) or None
        The ensemble's own weights. A subset keeps them, renormalised.
    bag_counts : ndarray of shape (members, rows) or None
        How often each member was trained on each row, if these are the training rows.

    Examples
    --------
    >>> pool = Pool.from_labels({"a": ["x", "y"], "b": ["y", "y"]}, ["x", "y"])
    >>> pool.predictions.tolist(), pool.classes.tolist(), pool.score(["b"])
    ([[0, 1], [1, 1]], ['x', 'y'], 0.5)
    """

    kind: PoolKind
    _storage: Storage
    y: Array
    classes: Array | None
    names: tuple[str, ...]
    sample_weight: Floats | None = None
    member_weights: Floats | None = None
    bag_counts: Array | None = None
    _equal_weights: bool = False  # the model can only average its members, as a forest does

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                object.__setattr__(self, name, read_only(value))

    @classmethod
    def from_labels(
        cls,
        labels: Any,
        y: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        sample_weight: ArrayLike | None = None,
        member_weights: ArrayLike | None = None,
        bag_counts: ArrayLike | None = None,
    ) -> Self:
        """Make a pool of predicted labels, which combine by plurality vote.

        Parameters
        ----------
        labels : array_like of shape (members, rows), or dict
            Each member's predictions. A dict maps each member's name to its own.
        y : array_like of shape (rows,)
            The true labels.
        classes : array_like, optional
            All the labels. By default, every label in `y` or in the predictions.
        names : sequence of str, optional
            The members' names, if the predictions are an array.
        sample_weight : array_like of shape (rows,), optional
            How much each row counts.
        member_weights : array_like of shape (members,) or mapping, optional
            The weight that the ensemble gives each member. By default they are equal.
        bag_counts : array_like of shape (members, rows), optional
            If these are the training rows, how often each member was trained on each of them.

        Returns
        -------
        Pool
            A read-only pool of these predictions.
        """
        labels = validation.aligned(labels, y, classes)
        y = validation.target(y)
        labels, names = validation.members(labels, names, len(y))
        if isinstance(labels, Coded):
            codes = labels.codes
            known, _ = validation.given_classes(classes)
        else:
            codes, known = validation.label_codes(labels, y, classes, names)
        storage = Coded(np.ascontiguousarray(codes, np.min_scalar_type(len(known))))
        pool = cls("labels", storage, encode_vector(y, known, "y"), known, names)
        return pool._with_weights(sample_weight, member_weights, bag_counts)

    @classmethod
    def from_probabilities(
        cls,
        proba: Any,
        y: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        sample_weight: ArrayLike | None = None,
        member_weights: ArrayLike | None = None,
        bag_counts: ArrayLike | None = None,
    ) -> Self:
        """Make a pool of predicted probabilities, which combine by their mean.

        Parameters
        ----------
        proba : array_like of shape (members, rows, classes), or dict
            Each member's probabilities. A dict maps each member's name to its own. With two
            classes, the shape may be (members, rows), for the probability of the second. A float
            array is not copied, so it may be memory-mapped, and must not change while the pool is
            in use.
        y : array_like of shape (rows,)
            The true labels.
        classes : array_like, optional
            The label of each column. By default, the sorted labels of `y`.
        names : sequence of str, optional
            The members' names, if the predictions are an array.
        sample_weight : array_like of shape (rows,), optional
            How much each row counts.
        member_weights : array_like of shape (members,) or mapping, optional
            The weight that the ensemble gives each member. By default they are equal.
        bag_counts : array_like of shape (members, rows), optional
            If these are the training rows, how often each member was trained on each of them.

        Returns
        -------
        Pool
            A read-only pool of these predictions.
        """
        validation.refuse_first_class(proba, y, classes)
        proba = validation.aligned(proba, y, classes)
        y = validation.target(y)
        proba, names = validation.members(proba, names, len(y))
        storage, known = validation.probabilities(proba, y, classes, names)
        pool = cls("probabilities", storage, encode_vector(y, known, "y"), known, names)
        return pool._with_weights(sample_weight, member_weights, bag_counts)

    @classmethod
    def from_values(
        cls,
        values: Any,
        y: ArrayLike,
        *,
        names: Sequence[str] | None = None,
        sample_weight: ArrayLike | None = None,
        member_weights: ArrayLike | None = None,
        bag_counts: ArrayLike | None = None,
    ) -> Self:
        """Make a pool of regression predictions, which combine by their mean.

        Parameters
        ----------
        values : array_like of shape (members, rows), or dict
            Each member's predictions. A dict maps each member's name to its own.
        y : array_like of shape (rows,)
            The true values.
        names : sequence of str, optional
            The members' names, if the predictions are an array.
        sample_weight : array_like of shape (rows,), optional
            How much each row counts.
        member_weights : array_like of shape (members,) or mapping, optional
            The weight that the ensemble gives each member. By default they are equal.
        bag_counts : array_like of shape (members, rows), optional
            If these are the training rows, how often each member was trained on each of them.

        Returns
        -------
        Pool
            A read-only pool of these predictions.
        """
        values = validation.aligned(values, y)
        y = validation.numbers(validation.target(y), "y").astype(float)
        validation.finite(y, "y")
        values, names = validation.members(values, names, len(y))
        if len(values.shape) != 2:
            raise InputError(f"Values must have shape (members, rows), not {values.shape}.")
        if not isinstance(values, Coded):
            values = Dense(validation.numbers(values, "Predictions"))
            for name, member in zip(names, values.array, strict=True):
                validation.finite(member, f"Member {name!r}")
        pool = cls("values", values, y, None, names)
        return pool._with_weights(sample_weight, member_weights, bag_counts)

    def _with_weights(self, sample_weight: Any, member_weights: Any, bag_counts: Any) -> Self:
        check_classes(n_outputs(self))
        shape = (self.n_members, self.n_rows)
        bags = None if bag_counts is None else np.asarray(bag_counts)
        if bags is not None and (
            bags.shape != shape or bags.dtype.kind not in "biu" or bags.min() < 0
        ):
            raise InputError(f"bag_counts must be whole numbers from 0 up, of shape {shape}.")
        return replace(
            self,
            sample_weight=validation.weights(sample_weight, self.n_rows, "sample_weight", "rows"),
            member_weights=validation.member_weights(member_weights, self.names),
            bag_counts=bags,
        )

    @property
    def n_members(self) -> int:
        """The number of members."""
        return len(self.names)

    @property
    def n_rows(self) -> int:
        """The number of rows."""
        return len(self.y)

    @cached_property
    def predictions(self) -> Array:
        """Every member's predictions, with the members on the first axis.

        Labels, given as positions in `classes`, and regression values have the shape
        (members, rows). Probabilities have the shape (members, rows, classes).
        """
        if isinstance(self._storage, Coded) and self._storage.table is not None:
            check_pool(self.n_members, self.n_rows, 8 * n_outputs(self))
        return read_only(self.block())

    @cached_property
    def labels(self) -> Array:
        """Each member's predicted class, as a position in `classes`, of shape (members, rows)."""
        if self.classes is None:
            raise InputError("This needs class labels, but the pool holds regression values.")
        if self.kind == "labels":
            return self.predictions
        dtype = np.min_scalar_type(len(self.classes))
        storage = self._storage
        if isinstance(storage, Coded) and storage.table is not None:
            return read_only(winners(storage.table).astype(dtype)[storage.codes])
        labels = np.empty((self.n_members, self.n_rows), dtype)
        for part in chunks(self.n_members, self.n_rows * len(self.classes)):
            labels[part] = winners(self.block(part))
        return read_only(labels)

    @cached_property
    def _right_bits(self) -> Words:
        """Where each member is right, 64 rows to a word."""
        bits = np.empty((self.n_members, -(-self.n_rows // 64)), np.uint64)
        pack_equal(self.labels, self.y.astype(self.labels.dtype), bits)
        return bits

    def _certain_rows(self) -> Array:
        """Mark rows where every member is known to give one class all its weight."""
        storage = self._storage
        if isinstance(storage, Coded) and storage.table is not None and self.classes is not None:
            return np.asarray((storage.table.max(axis=1) == 1)[storage.codes].all(axis=0))
        return np.full(self.n_rows, self.kind == "labels")

    def block(self, members: Span = _ALL, rows: Span = _ALL) -> Array:
        """Return part of `predictions`, without expanding or reading the rest. Do not change it."""
        return self._storage.block(members, rows)

    def take(self, rows: ArrayLike) -> Self:
        """Return the pool on some of its rows, given as positions or as a mask."""
        try:
            kept: Indices = np.arange(self.n_rows)[np.asarray(rows)]
        except IndexError as error:
            raise InputError(
                f"Cannot take those of the pool's {self.n_rows} rows: {error}."
            ) from None
        if kept.ndim != 1 or not len(kept):
            raise InputError("A pool needs a flat list of at least one row.")
        return replace(
            self,
            _storage=self._storage.take(kept),
            y=self.y[kept],
            sample_weight=None if self.sample_weight is None else self.sample_weight[kept],
            bag_counts=None if self.bag_counts is None else self.bag_counts.take(kept, axis=1),
        )

    def combine(self, members: Any = None) -> Floats:
        """Return the joint prediction of some members.

        Parameters
        ----------
        members : Selection, or list of positions or names, optional
            By default, all of them.

        Returns
        -------
        ndarray
            Vote shares or mean probabilities, of shape (rows, classes), or mean values, of shape
            (rows,).
        """
        selection = weighted_members(self, members)
        total = np.zeros(output_shape(self))
        for member, weight in zip(selection.indices, selection.weights, strict=True):
            add_member(total, self, member, weight)
        return total

    def score(self, members: Any = None, metric: MetricLike = None) -> float:
        """Score the joint prediction of some members on the pool's rows.

        If these rows chose the members, the score is too optimistic. On training rows, each row is
        predicted by just those members that never saw it.

        Parameters
        ----------
        members : Selection, or list of positions or names, optional
            By default, all of them.
        metric : str or callable, optional
            As in `select`.

        Returns
        -------
        float
            The metric's value. A loss is a positive number.
        """
        scorer = get_metric(metric, self.classes is None, self.classes, self.y)
        if self.bag_counts is None:
            return scorer(self.y, self.combine(members), self.sample_weight)
        selection = weighted_members(self, members)
        total = np.zeros(output_shape(self))
        total_weight = np.zeros(self.n_rows)
        for member, weight in zip(selection.indices, selection.weights, strict=True):
            unseen = weight * (self.bag_counts[member] == 0)
            add_member(total, self, member, unseen)
            total_weight += unseen
        rows = total_weight > 0
        if not rows.any():
            raise InputError("These members were trained on every row, so none can score them.")
        return scorer(self.y[rows], (total[rows].T / total_weight[rows]).T, row_weights(self)[rows])

    def __repr__(self) -> str:
        classes = "" if self.classes is None else f", {len(self.classes)} classes"
        return f"Pool({self.kind}, {self.n_members} members, {self.n_rows} rows{classes})"


def output_shape(pool: Pool) -> tuple[int, ...]:
    """The shape of a joint prediction."""
    return (pool.n_rows,) if pool.classes is None else (pool.n_rows, len(pool.classes))


def n_outputs(pool: Pool) -> int:
    """The number of classes, or 1 for regression."""
    return 1 if pool.classes is None else len(pool.classes)


def row_weights(pool: Pool) -> Floats:
    """The sample weights, or ones."""
    return np.ones(pool.n_rows) if pool.sample_weight is None else pool.sample_weight


def row_shares(pool: Pool) -> Floats:
    """The sample weights, summing to 1."""
    weights = row_weights(pool)
    return np.asarray(weights / weights.sum())


def own_weights(pool: Pool) -> Floats:
    """The ensemble's own member weights, or ones."""
    return np.ones(pool.n_members) if pool.member_weights is None else pool.member_weights


def add_member(total: Floats, pool: Pool, member: int | Indices, weight: Any) -> None:
    """Add a prediction to a running total. The member and the weight may each vary by row."""
    if isinstance(member, np.ndarray):
        prediction = pool._storage.one_member_per_row(member)
    else:
        prediction = pool.block(slice(member, member + 1))[0]
    if pool.kind == "labels":
        total[np.arange(pool.n_rows), prediction] += weight
    elif np.isscalar(weight) and weight == 1:
        total += prediction
    else:
        total += np.multiply(prediction.T, weight, dtype=float).T


def only(pool: Pool, members: Indices) -> Pool:
    """The pool of just some members."""
    weights = None if pool.member_weights is None else pool.member_weights[members]
    return replace(
        pool,
        _storage=pool._storage.only(members),
        names=tuple(pool.names[member] for member in members),
        member_weights=weights if weights is not None and weights.any() else None,
        bag_counts=None if pool.bag_counts is None else pool.bag_counts[members],
    )


def weighted_members(pool: Pool, members: Any) -> Members:
    """Check a Selection, positions, names or None (all members), and give them weights.

    Those are the ensemble's own, unless a Selection's method chose them. They sum to 1.
    """
    indices = member_indices(members, pool.names)
    weighted = isinstance(members, Members) and members.weighted
    weights = members.weights if weighted else own_weights(pool)[indices]
    if not weights.any():
        weights = np.ones(len(indices))
    names = tuple(pool.names[i] for i in indices)
    return Members(read_only(indices), read_only(weights / weights.sum()), names, weighted)
