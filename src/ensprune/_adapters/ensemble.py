"""Open a user's model: find its family, make its pool, and build and verify a subset."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ensprune._adapters.calling import reading_rows, shielded
from ensprune._adapters.decisions import check_decisions
from ensprune._adapters.family import Family, count_rows
from ensprune._adapters.registry import ADAPTERS, adapter_for
from ensprune._adapters.sklearn.adaboost import AdaBoost
from ensprune._adapters.sklearn.bagging import Bagging
from ensprune._adapters.sklearn.bags import bag_counts, check_training_rows
from ensprune._adapters.sklearn.cart import is_compressed
from ensprune._adapters.sklearn.forest import Forest
from ensprune._adapters.sklearn.leaks import were_trained_on
from ensprune._adapters.sklearn.voting import Collection, Mixture
from ensprune._adapters.tree_model import why_not_compressible
from ensprune._adapters.wrappers import Unwrapped, unwrap
from ensprune._pool import validation
from ensprune._pool.labels import as_labels, encode
from ensprune._pool.pool import Pool
from ensprune._pool.selection import Selection
from ensprune._table import Table
from ensprune._utils.errors import InputError, UnsupportedError, unknown, warn
from ensprune._utils.limits import check_classes, check_members
from ensprune._utils.spelling import parameter
from ensprune._utils.threads import check_jobs

_SUPPORTED = (
    "Supported: a fitted, single-output "
    f"{', '.join(name for adapter in ADAPTERS for name in adapter.prunable)}, bare or in a "
    "Pipeline, a search object or a FrozenEstimator; or a list or dict of fitted models."
)

# Sums in another order, or in single precision, differ by less than this.
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Ensemble:
    """A fitted ensemble inside its wrappers. No method changes the user's model."""

    given: Any
    wrappers: Unwrapped
    family: Family
    held_out: tuple[Any, Any, Any] | None = (
        None  # X, y and weights, to fit what follows the members
    )

    @property
    def stand_in(self) -> str | None:
        """Say what the pool's scores describe, if not the model that comes back."""
        if not self.family.blends:
            return "a blend of the members, without the final estimator"
        if self.wrappers.threshold:
            return "the most probable class, without the threshold"
        return "the transformed target" if self.wrappers.transformers else None

    @property
    def regression(self) -> bool:
        """Whether the members predict values, not classes."""
        return self.family.regression

    @property
    def n_members(self) -> int:
        """The number of members, known before any of them predicts."""
        return len(self.family.members)

    def pool(
        self,
        X: Any,
        y: ArrayLike,
        *,
        sample_weight: ArrayLike | None = None,
        training_rows: bool = False,
        n_jobs: int | None = None,
        progress: bool = False,
    ) -> Pool:
        """Collect every member's predictions on X, transforming and checking X once."""
        family = self.family
        check_jobs(n_jobs)
        check_members(self.n_members)
        check_classes(len(family.classes))
        rows, n_rows = self._read(X, y)
        if training_rows and self.wrappers.threshold:
            raise InputError("A threshold is set again on these rows, so they must be held out.")
        y = self.target(y)
        counts = bag_counts(family, self.wrappers, n_rows) if training_rows else None
        with reading_rows():
            predictions = family.predictions(rows, n_jobs, progress)
        known: dict[str, Any] = {
            "names": family.names,
            "sample_weight": sample_weight,
            "member_weights": family.weights,
            "bag_counts": counts,
        }
        if family.regression:
            pool = Pool.from_values(predictions, y, **known)
        else:
            build = Pool.from_labels if family.hard else Pool.from_probabilities
            pool = build(predictions, y, classes=family.classes, **known)
        if training_rows:
            check_training_rows(family, self.wrappers, rows, pool)
        elif _seen(family, rows, pool.y):
            out_of_bag = parameter("training_rows", True)
            bagged = f", or prune on all the training rows, in their order, with {out_of_bag}"
            warn(
                "These rows look like the model's training rows, on which every member seems "
                "better than it is. Pass held-out rows"
                f"{bagged if family.n_training_rows else f': {out_of_bag} cannot work here'}."
            )
        return replace(pool, _equal_weights=True) if family.equal_weights else pool

    def target(self, y: Any) -> Any:
        """Return y as the members were given it."""
        if not self.wrappers.transformers:
            return y
        values = validation.numbers(validation.target(y), "y").astype(float)
        validation.finite(values, "y")
        return self.wrappers.target(values)

    def warn_if_trained_on(self, X: Any, y: ArrayLike) -> None:
        """Warn if rows that are meant to test the model seem to be its training rows."""
        if self._was_trained_on(X, self.target(y)):
            warn(
                "The test rows look like the model's training rows, so the scores on them are too "
                "good. Test on rows that were used neither to fit the model nor to prune it."
            )

    def whole(self) -> Any:
        """Return the model to compare a pruned one with: every member, under the same rule."""
        if self.family.own_rule:
            return self.given
        return self.subset(Selection(np.arange(self.n_members)))

    def subset(self, selection: Selection) -> Any:
        """Build the model that holds only the selected members. It is not yet verified."""
        small = self.family.subset(selection)
        wrappers = self.wrappers
        if self.held_out is None or self.stand_in is None:
            return wrappers.wrap(small)
        X, y, weights = self.held_out
        rows = wrappers.transform(X)
        self.family.refit(small, rows, self.target(y), weights)
        if (threshold := wrappers.threshold) is not None:
            weights = np.ones(count_rows(rows)) if weights is None else weights
            proba = small.predict_proba(shielded(rows))
            wrappers = wrappers.with_threshold(
                threshold.flagging(self._flagged_share(self.given), proba, weights)
            )
        return wrappers.wrap(small)

    def warn_if_operating_point_moved(self, model: Any) -> None:
        """A few trees give few distinct probabilities, so no threshold may flag the right share."""
        if self.held_out is None or self.wrappers.threshold is None:
            return
        before, after = map(self._flagged_share, (self.given, model))
        if abs(after - before) > max(before / 20, 1 / count_rows(self.held_out[0])):
            warn(
                f"The pruned model flags {after:.1%} of these rows, and the whole one "
                f"{before:.1%}: its probabilities take too few values to come nearer. Keep more "
                "members, or use compress."
            )

    def _flagged_share(self, model: Any) -> float:
        assert self.held_out is not None
        assert self.wrappers.threshold is not None
        X, _, weights = self.held_out
        positive = self.family.classes[self.wrappers.threshold.positive]
        return float(np.average(model.predict(shielded(X)) == positive, weights=weights))

    def verify(self, model: Any, X: Any, pool: Pool, selection: Selection) -> None:
        """Raise unless `model`, wrappers and all, predicts on X what the selection does."""
        expected = pool.combine(selection)
        wrapped = model, X
        if self.stand_in is not None:
            parts = unwrap(model)
            X = parts.transform(X)
            model = parts.final
        with reading_rows("The pruned model"):
            if not self.family.blends:  # Its members are plain copies, and the rest is a new fit.
                model.predict(shielded(X))
                return
            if self.regression:
                largest = max(np.abs(pool.block(slice(m, m + 1))).max() for m in selection.indices)
                wrong = _other_values(model.predict(shielded(X)), expected, largest)
            else:
                wrong = self._other_classes(model, X, expected)
        if wrong.any():
            raise InputError(
                f"The pruned model differs from its selected members on {wrong.sum()} of "
                f"{len(wrong)} rows, first at row {wrong.argmax()}, so it was not returned. If a "
                "step or a member predicts at random, seed it; if it writes into X, set its "
                "copy=True; otherwise please report this."
            )
        if self.wrappers.threshold is not None:
            check_decisions(wrapped[0], Table.of(wrapped[1]), expected, self.family.classes)

    def _other_classes(self, model: Any, X: Any, expected: NDArray[Any]) -> Any:
        classes = self.family.classes
        if not np.array_equal(model.classes_, classes):
            return np.ones(len(expected), dtype=bool)
        # Rounding may break an exact tie either way, so any class in the lead is right.
        leads = expected >= expected.max(axis=1, keepdims=True) - _ROUNDING
        right = (leads & (model.predict(shielded(X))[:, None] == classes)).any(axis=1)
        if (shares := self.family.shares(model, shielded(X))) is not None:
            right &= (np.abs(shares - expected) <= _ROUNDING).all(axis=1)
        return ~right

    def _read(self, X: Any, y: ArrayLike) -> tuple[Any, int]:
        """Return X as the members take it, and its length, which must be that of y."""
        with reading_rows():
            rows = self.family.prepare(self.wrappers.transform(X))
            n_rows = count_rows(rows)
        if (shape := as_labels(y).shape)[:1] != (n_rows,):
            raise InputError(f"X has {n_rows} rows, but y has shape {shape}. Give one a row.")
        return rows, n_rows

    def _was_trained_on(self, X: Any, y: ArrayLike) -> bool:
        (rows, _) = self._read(X, y)
        target = validation.target(y)
        if self.regression:
            return _seen(self.family, rows, validation.numbers(target, "y").astype(float))
        codes = encode(target[None], self.family.classes)
        return codes is not None and _seen(self.family, rows, codes[0].astype(np.intp))


def _other_values(predicted: Any, expected: NDArray[Any], largest: float) -> Any:
    """Mark differences beyond rounding, in whatever unit and precision the target has."""
    predicted = np.asarray(predicted).reshape(expected.shape)
    relative = 1e-5 if predicted.dtype == np.float32 else 1e-11
    return ~(np.abs(predicted - expected) <= relative * largest + _ROUNDING * np.ptp(expected))


def _seen(family: Family, rows: Any, y: NDArray[Any]) -> bool:
    """Look for traces of training. In a mix of models, the first few ensembles bear them."""
    if not isinstance(family, Mixture):
        return were_trained_on(family, rows, y)
    finals = (unwrap(member).final for member in family.members)
    kinds = (None if is_compressed(final) else adapter_for(final).family(final) for final in finals)
    telling = (i for i, kind in enumerate(kinds) if kind in (Forest, Bagging, AdaBoost))
    return any(
        open_ensemble(family.members[i])._was_trained_on(
            rows, y if family.regression else family.labels[i][y]
        )
        for i in islice(telling, 3)
    )


def is_bagged(estimator: Any) -> bool:
    """Whether this is one of scikit-learn's forests or baggers, whose bags can be drawn again."""
    return adapter_for(estimator).family(estimator) in (Forest, Bagging)


def open_ensemble(model: Any, voting: str | None = None) -> Ensemble:
    """Find the adapter for a fitted model, or say why there is none."""
    if voting not in (None, "hard", "soft"):
        raise unknown("voting", voting, ["hard", "soft"])
    wrappers = unwrap(model)
    if wrappers.threshold and voting == "hard":
        raise InputError(
            f"A threshold needs probabilities, so {parameter('voting', 'hard')} cannot work."
        )
    family = _family_of(wrappers.final)(wrappers.final, voting)
    if family.regression and voting is not None:
        raise InputError(
            f"{parameter('voting', voting)} is for classifiers. Leave it out for a regressor."
        )
    return Ensemble(model, wrappers, family)


def joined(models: Any) -> Any:
    """Make one model of a list or a dict, with equal weights.

    Where members have thresholds, their mean probability is held against their mean threshold.
    """
    ensemble = open_ensemble(models)
    family = ensemble.family
    if not isinstance(family, Collection) or (threshold := family.mean_threshold()) is None:
        return ensemble.whole()
    vote = open_ensemble(models, "soft").whole()
    return unwrap(vote).with_threshold(threshold).wrap(vote)


def _family_of(final: Any) -> type[Family]:
    """Return the class that reads a fitted model's members, or say why there is none."""
    if isinstance(final, list | tuple | Mapping):
        return Collection
    name = type(final).__name__
    adapter = adapter_for(final)
    family = adapter.family(final)
    if family is None:
        reason = adapter.why_not_prunable(final)
        advice = "Use compress, which learns small trees from it. "
        if refusal := why_not_compressible(final):
            advice = f"Nor can it be compressed: {refusal} " if adapter.compressible else ""
        raise UnsupportedError(f"Cannot prune {name}: {reason}. {advice}{_SUPPORTED}")
    if not getattr(final, "estimators_", None):
        raise InputError(f"This {name} is not fitted. Call fit first. {_SUPPORTED}")
    if is_compressed(final):
        raise UnsupportedError(
            f"Cannot prune this {name}, which compress made: its trees were fitted as one sum, so "
            "none means anything alone. Compress the original model again, to a smaller size."
        )
    if any(getattr(m, "n_outputs_", 1) != 1 for m in (final, final.estimators_[0]) if _of_trees(m)):
        raise UnsupportedError(f"This {name} is multi-output. {_SUPPORTED}")
    return family


def _of_trees(model: Any) -> bool:
    return hasattr(model, "criterion")  # A neural network's n_outputs_ counts its classes.
