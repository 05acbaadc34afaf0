"""Choose the few of the user's columns that tell most together.

A column is added for what it adds to those already chosen, as a quick forest finds on rows that it
was not fitted to. Then columns are exchanged while that helps.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

from ensprune._compress.real_rows import RealRows
from ensprune._compress.settings import Settings
from ensprune._trees import dense_columns
from ensprune._utils.arrays import Array, Floats, ratio
from ensprune._utils.errors import InputError
from ensprune._utils.spelling import parameter
from ensprune._utils.threads import LIBRARY_CALLS, Workers

_MOST_TARGETS = 12  # Many classes are reduced to so many directions.
_SCREEN_BINS = 8


class _Trial(NamedTuple):
    error: float
    inputs: frozenset[int]
    residuals: Floats  # (rows, targets)
    importance: Floats  # of each feature that it could use


class Evidence(NamedTuple):
    """What the inputs of one output are chosen by."""

    real: RealRows  # the same rows for every output
    origins: dict[int, set[int]]  # the inputs of each usable encoded column
    importance: Floats  # to the parent, of every encoded column


class _Feature(NamedTuple):
    needs: frozenset[int]
    ranks: Array
    importance: float


def best_inputs(
    outputs: list[Evidence], count: int, settings: Settings, workers: Workers
) -> frozenset[int]:
    """Return the positions in X of the `count` inputs that serve some outputs best."""
    features = _features(outputs, count)
    if not features:
        raise InputError(
            f"The model's steps make each of their outputs from over {count} columns. Raise "
            f"{parameter('max_inputs')}, or give {parameter('keep_steps', False)}."
        )
    reals = [one.real for one in outputs]
    targets = [_reduced(real.answers if real.truth is None else real.truth) for real in reals]
    search = _Search(
        features=np.array([one.ranks for one in features]),
        targets=np.hstack([one / (np.sqrt(one.var(axis=0).sum()) or 1) for one in targets]),
        weights=reals[0].weights,
        needs=[one.needs for one in features],
        settings=settings,
        workers=workers,
    )
    ranked = search.by_rank(np.array([one.importance for one in features]), count)
    start = min(search.forward(count), ranked, key=lambda one: one.error)
    return search.improved(start, count).inputs


def _features(outputs: list[Evidence], count: int) -> list[_Feature]:
    """List the encoded columns that need few enough inputs. Outputs mostly have the same ones."""
    found: dict[tuple[frozenset[int], bytes], _Feature] = {}
    for real, origins, importance in outputs:
        columns = [column for column, own in origins.items() if 0 < len(own) <= count]
        values = dense_columns(real.rows, np.array(columns, np.intp))
        ranks = rankdata(np.nan_to_num(values, nan=-np.inf), axis=1).astype(np.float32)
        shares = importance[columns] / (importance.sum() or 1)
        for column, own, share in zip(columns, ranks, shares, strict=True):
            needs = frozenset(origins[column])
            key = needs, own.tobytes()
            found[key] = _Feature(
                needs, own, share + (found[key].importance if key in found else 0)
            )
    return list(found.values())


def _reduced(targets: Array) -> Floats:
    centred = targets - targets.mean(axis=0)
    directions = np.linalg.svd(centred[:2000], full_matrices=False)[2]
    return np.asarray(centred @ directions[: np.clip(targets.shape[1] - 1, 1, _MOST_TARGETS)].T)


@dataclass(frozen=True, eq=False)
class _Search:
    features: Array  # (features, rows) ranks
    targets: Floats
    weights: Floats
    needs: list[frozenset[int]]  # the inputs of each feature
    settings: Settings
    workers: Workers
    tried: dict[frozenset[int], _Trial] = field(default_factory=dict)

    def by_rank(self, importance: Floats, count: int) -> _Trial:
        """Take the most important features for as long as their inputs fit."""
        inputs: frozenset[int] = frozenset()
        for j in np.argsort(-importance, kind="stable"):
            inputs = wider if len(wider := inputs | self.needs[j]) <= count else inputs
        return self._best_of([inputs])

    def forward(self, count: int) -> _Trial:
        trial = _Trial(np.inf, frozenset(), self.targets, np.zeros(0))
        while candidates := self._widenings(trial, count):
            trial = self._best_of(candidates)
        return trial

    def improved(self, trial: _Trial, count: int) -> _Trial:
        """Add one input too many, and drop the one that is missed least."""
        for _ in range(self.settings.subset_exchanges):
            if not (wider := self._widenings(trial, count + 1)):
                break
            widened = self._best_of(wider)
            usable = np.flatnonzero([own <= widened.inputs for own in self.needs])
            worth = dict.fromkeys(trial.inputs, 0.0)
            for j, importance in zip(usable, widened.importance, strict=True):
                for one in self.needs[j] & trial.inputs:
                    worth[one] += importance
            weakest = sorted(worth, key=worth.__getitem__)[: self.settings.subset_candidates + 2]
            narrower = [widened.inputs - {one} for one in weakest]
            narrower = [one for one in narrower if any(own <= one for own in self.needs)]
            if not narrower or (other := self._best_of(narrower)).error >= trial.error:
                break
            trial = other
        return trial

    def _widenings(self, trial: _Trial, count: int) -> list[frozenset[int]]:
        """List the few sets that add a feature which seems to explain most of what is left."""
        open_ = [
            j
            for j, own in enumerate(self.needs)
            if len(trial.inputs) < len(trial.inputs | own) <= count
        ]
        cells = self._cells(trial.inputs)
        gains = [self._explained(trial.residuals, cells, j) for j in open_]
        ranked = (trial.inputs | self.needs[open_[at]] for at in np.argsort(gains)[::-1])
        return list(dict.fromkeys(ranked))[: self.settings.subset_candidates]

    def _cells(self, inputs: frozenset[int]) -> Array:
        """Part the rows by the inputs so far, so that a feature is credited for interactions."""
        if not inputs:
            return np.zeros(len(self.targets), np.intp)
        table = self._table(inputs)
        tree = DecisionTreeRegressor(max_leaf_nodes=8, min_samples_leaf=0.03, random_state=0)
        with LIBRARY_CALLS:
            return np.asarray(tree.fit(table, self.targets).apply(table))

    def _explained(self, residuals: Floats, cells: Array, j: int) -> float:
        bins = (self.features[j] * _SCREEN_BINS / (len(cells) + 1)).astype(np.intp)
        groups = cells * _SCREEN_BINS + bins
        sizes = np.bincount(groups, self.weights)
        sums = np.array([np.bincount(groups, self.weights * one) for one in residuals.T])
        by_chance = np.count_nonzero(sizes) * residuals.var(axis=0).sum()
        return float(ratio((sums**2).sum(axis=0), sizes).sum() - by_chance)

    def _table(self, inputs: frozenset[int]) -> Array:
        return np.ascontiguousarray(self.features[[own <= inputs for own in self.needs]].T)

    def _best_of(self, candidates: list[frozenset[int]]) -> _Trial:
        new = [one for one in candidates if one not in self.tried]
        self.tried.update(zip(new, self.workers.map(self._try, new), strict=True))
        return min((self.tried[one] for one in candidates), key=lambda trial: trial.error)

    def _try(self, inputs: frozenset[int]) -> _Trial:
        """Fit each tree to a half of the rows, and let it answer the others."""
        table = self._table(inputs)
        rng = np.random.default_rng(0)
        answers = np.zeros_like(self.targets)
        importance = np.zeros(table.shape[1])
        n_pairs = self.settings.subset_trees // 2
        for seed in range(n_pairs):
            half = rng.permutation(len(table)) % 2 == 0
            for fitted in (half, ~half) if len(table) > 1 else ():
                tree = ExtraTreeRegressor(min_samples_leaf=3, random_state=seed)
                some = table[fitted], self.targets[fitted], self.weights[fitted]
                with LIBRARY_CALLS:
                    tree.fit(*some, check_input=False)
                answers[~fitted] += tree.tree_.predict(table[~fitted]).reshape(-1, answers.shape[1])
                importance += tree.feature_importances_
        residuals = self.targets - answers / n_pairs
        return _Trial(
            float(self.weights @ (residuals**2).sum(axis=1)), inputs, residuals, importance
        )
