"""Models fitted to the true labels, which join the parent in labelling rows.

A forest and a booster err in different ways, so their blend usually beats either. Held-out rows say
how to blend ours. The parent has seen those rows, so it takes its share from the model of its kind.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from ensprune._compress.student import Student, Task
from ensprune._compress.training_set import Features, Loss, TrainingSet
from ensprune._compress.tree import Tree
from ensprune._compress.visit import Rules
from ensprune._utils.arrays import Array, Floats, ratio
from ensprune._utils.threads import LIBRARY_CALLS, Workers

_HELD_OUT = 0.2
_DOUBT = 100  # held-out rows, as many as which an even blend is believed beforehand
_LEAST_SHARE = 0.05  # a model with less is not worth its time
_PARENTS_PART = {True: 0.6, False: 0.5}  # of its kind's share, by whether it is a forest

_LEARNING_RATE = 0.12
_DEPTH = 6
_MOST_ROUNDS = 300
_ROUNDS_AT_ONCE = 10
_ROW_SHARE = 0.7  # of the rows, in each round
_MOST_LEAF_CELLS = 500_000  # leaves × classes in a tree of the forest, which bounds its memory
_MOST_ROWS = 40_000  # in each round, or in a tree of the forest

Predictor = Callable[[Array], Array]  # from (features, rows) bins to (rows, outputs)


@dataclass(frozen=True, eq=False)
class Teachers:
    """Our models, each with its share of an answer. The rest is the parent's."""

    models: list[tuple[float, Predictor]]

    @property
    def parents_share(self) -> float:
        return 1 - sum(share for share, _ in self.models)

    def blend(self, parent: Array, bins: Array) -> Array:
        """Mix our answers on some rows with the parent's."""
        blend = self.parents_share * parent
        for share, predict in self.models:
            blend += share * predict(bins)
        return blend


@dataclass(frozen=True, eq=False)
class Labelled:
    """The real rows, with one-hot labels or standardised values, and the parent's answers."""

    features: Features
    loss: Loss
    bins: Array
    truth: Array
    parent: Array
    weights: Floats


def fit_teachers(
    real: Labelled, forest_parent: bool, most: float, rng: np.random.Generator, workers: Workers
) -> Teachers:
    """Fit a booster and a forest, and blend them. Together they get a share of at most `most`."""
    held = _hold_out(real, rng)
    seeds = rng.integers(2**31, size=2).tolist()
    trial = workers.submit(lambda: _forest(real, ~held, 30, seeds[0])(real.bins[:, held]))
    booster, boosted = _booster(real, held, rng, workers)
    randomised = trial.result()
    truth = real.truth[held]
    weights = real.weights[held]
    for_booster = _best_share(boosted, randomised, truth, weights)
    for_booster = (for_booster * len(truth) + _DOUBT / 2) / (len(truth) + _DOUBT)
    ours = for_booster * boosted + (1 - for_booster) * randomised
    shares = np.array([for_booster, 1 - for_booster])
    # Where the parent loses even on rows that it has seen, it is simply the weaker model.
    deserved = _best_share(real.parent[held], ours, truth, weights)
    shares[int(forest_parent)] *= 1 - _PARENTS_PART[forest_parent]
    shares *= min(max(shares.sum(), 1 - deserved), most) / shares.sum()
    models = [(float(shares[0]), booster)]
    if shares[1] >= _LEAST_SHARE:
        models.append((float(shares[1]), _forest(real, held | ~held, 60, seeds[1])))
    return Teachers(models)


def _hold_out(real: Labelled, rng: np.random.Generator) -> Array:
    """Mark a share of each class, or of each part of the range."""
    order = rng.permutation(len(real.truth))
    strata = real.truth[:, 0] if real.loss == "squared" else real.truth.argmax(axis=1)
    order = order[np.argsort(strata[order], kind="stable")]
    held = np.zeros(len(order), bool)
    held[order[2 :: round(1 / _HELD_OUT)]] = True
    return held


def _best_share(one: Array, other: Array, truth: Array, weights: Floats) -> float:
    """Return the share of `one` in the blend with the least squared error."""
    gap = one - other
    share = ratio(
        weights @ (gap * (truth - other)).sum(axis=1), weights @ (gap**2).sum(axis=1), 0.5
    )
    return float(share.clip(0, 1))


def _booster(
    real: Labelled, held: Array, rng: np.random.Generator, workers: Workers
) -> tuple[Predictor, Array]:
    """Boost until the held-out rows gain no more. Also return the answers on them at that point."""
    data = TrainingSet.of(real.features, real.loss, real.bins, real.truth, real.weights, True)
    booster = Student(data, 1.0, rng, workers)
    n_features = int(np.clip(len(real.bins) // 2, 8, 32))
    rules = Rules(n_features, 1.0, np.inf, 1e-6, _DEPTH, 2 ** (_DEPTH + 1), _LEARNING_RATE)

    def boost(rounds: int, rows: Array) -> None:
        share = min(_ROW_SHARE, _MOST_ROWS / len(rows))
        samples = (rows[rng.random(len(rows)) < share] for _ in range(rounds))
        booster.visit((Task(Tree.leaf(data.width, 0), rules, some) for some in samples), lag=2)

    least_loss = np.inf
    best_rounds = 0
    for rounds in range(_ROUNDS_AT_ONCE, _MOST_ROUNDS + 1, _ROUNDS_AT_ONCE):
        boost(_ROUNDS_AT_ONCE, np.flatnonzero(~held))
        answers = data.ungrouped(data.answers(booster.scores[:, held]))
        loss = float(real.weights[held] @ _losses(real.loss, answers, real.truth[held]))
        if loss < 0.998 * least_loss:
            least_loss = loss
            best_rounds = rounds
            best_answers = answers
        elif rounds >= best_rounds + 2 * _ROUNDS_AT_ONCE:
            break
    # The last rounds are done again with every row, so that the held-out ones count too.
    kept = int(0.7 * best_rounds)
    booster.drop(booster.trees[kept:])
    boost(int(1.15 * best_rounds) - kept, np.arange(len(held)))
    return lambda bins: data.ungrouped(data.answers(booster.scores_on(bins))), best_answers


def _losses(loss: Loss, answers: Array, truth: Array) -> Array:
    if loss == "squared":
        return np.asarray((answers - truth)[:, 0] ** 2)
    return np.asarray(-np.log((answers * truth).sum(axis=1) + 1e-9))


def _forest(real: Labelled, rows: Array, n_trees: int, seed: int) -> Predictor:
    """Fit extremely randomised trees to some of the rows."""
    regression = real.loss == "squared"
    n_rows = int(np.count_nonzero(rows))
    forest: Any = (ExtraTreesRegressor if regression else ExtraTreesClassifier)(
        n_trees,
        max_features=int(np.clip(0.4 * len(real.bins), 1, 16)),
        min_samples_leaf=2
        if regression
        else -(-min(n_rows, _MOST_ROWS) * real.truth.shape[1] // _MOST_LEAF_CELLS),
        bootstrap=bool(n_rows > _MOST_ROWS),
        max_samples=_MOST_ROWS if n_rows > _MOST_ROWS else None,
        random_state=seed,
    )
    y = real.truth[rows, 0] if regression else real.truth[rows].argmax(axis=1)
    with LIBRARY_CALLS:
        forest.fit(real.bins[:, rows].T.astype(np.float32), y, real.weights[rows])
    known = [0] if regression else forest.classes_
    values = [member.tree_.value[:, 0].astype(np.float32) for member in forest]

    def predict(bins: Array) -> Array:
        table = np.ascontiguousarray(bins.T, np.float32)
        summed = np.zeros((len(table), len(known)), np.float32)
        for member, value in zip(forest, values, strict=True):
            summed += value.take(member.tree_.apply(table), axis=0)
        answers = np.zeros((len(table), real.truth.shape[1]), np.float32)
        answers[:, known] = summed / n_trees
        return answers

    return predict
