"""Models fitted to the true labels, which join the parent in labelling rows.

A forest and a booster err in different ways, so their blend usually beats either. Held-out rows say
how to blend ours. The parent has seen those rows, so it takes its share from the model of its kind.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from ensprune._compress.settings import Settings
from ensprune._compress.student import PlannedVisit, Student
from ensprune._compress.training_set import Features, FitLoss, TrainingSet
from ensprune._compress.tree import Tree
from ensprune._compress.visit import VisitRules
from ensprune._utils.arrays import Array, Floats, ratio
from ensprune._utils.threads import LIBRARY_CALLS, Workers

_RIDGE = 1.0  # of the booster
_ROUNDS_AT_ONCE = 10
_MOST_LEAF_CELLS = 500_000  # leaves × classes in a tree of the forest, which bounds its memory

Teacher = Callable[[Array], Array]  # from (features, rows) bins to (rows, outputs)


@dataclass(frozen=True, eq=False)
class Teachers:
    """Our models, each with its share of an answer. The rest is the parent's."""

    models: list[tuple[float, Teacher]]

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
class Lesson:
    """The real rows, with one-hot labels or standardised values, and the parent's answers."""

    features: Features
    loss: FitLoss
    bins: Array
    truth: Array
    parent: Array
    weights: Floats


def fit_teachers(
    real: Lesson,
    forest_parent: bool,
    most: float,
    settings: Settings,
    rng: np.random.Generator,
    workers: Workers,
) -> Teachers:
    """Fit a booster and a forest, and blend them. Together they get a share of at most `most`."""
    held = _hold_out(real, settings.held_out_share, rng)
    seeds = rng.integers(2**31, size=2).tolist()
    n_trees = settings.forest_trees
    trial = workers.submit(
        lambda: _forest(real, ~held, n_trees // 2, settings, seeds[0])(real.bins[:, held])
    )
    booster, boosted = _booster(real, held, settings, rng, workers)
    randomised = trial.result()
    truth = real.truth[held]
    weights = real.weights[held]
    for_booster = _best_share(boosted, randomised, truth, weights)
    ours = for_booster * boosted + (1 - for_booster) * randomised
    shares = np.array([for_booster, 1 - for_booster])
    # Where the parent loses even on rows that it has seen, it is simply the weaker model.
    deserved = _best_share(real.parent[held], ours, truth, weights)
    if forest_parent:
        shares[1] *= 1 - settings.forest_parent_share
    else:
        shares[0] *= 1 - settings.other_parent_share
    shares *= min(max(shares.sum(), 1 - deserved), most) / shares.sum()
    models = [(float(shares[0]), booster)]
    if shares[1] >= settings.min_forest_share:
        models.append((float(shares[1]), _forest(real, held | ~held, n_trees, settings, seeds[1])))
    return Teachers(models)


def _hold_out(real: Lesson, share: float, rng: np.random.Generator) -> Array:
    """Mark a share of each class, or of each part of the range."""
    order = rng.permutation(len(real.truth))
    strata = real.truth[:, 0] if real.loss == "squared" else real.truth.argmax(axis=1)
    order = order[np.argsort(strata[order], kind="stable")]
    held = np.zeros(len(order), bool)
    held[order[2 :: round(1 / share)]] = True
    return held


def _best_share(one: Array, other: Array, truth: Array, weights: Floats) -> float:
    """Return the share of `one` in the blend with the least squared error."""
    gap = one - other
    share = ratio(
        weights @ (gap * (truth - other)).sum(axis=1), weights @ (gap**2).sum(axis=1), 0.5
    )
    return float(share.clip(0, 1))


def _booster(
    real: Lesson, held: Array, settings: Settings, rng: np.random.Generator, workers: Workers
) -> tuple[Teacher, Array]:
    """Boost until the held-out rows gain no more. Also return the answers on them at that point."""
    data = TrainingSet.of(
        real.features, real.loss, real.bins, real.truth, real.weights, vector_leaves=True
    )
    booster = Student(data, _RIDGE, settings, rng, workers)
    rules = VisitRules(
        n_features=int(np.clip(len(real.bins) // 2, 8, 32)),
        ridge=_RIDGE,
        min_gain_to_split=1e-6,
        new_levels=settings.booster_depth,
        new_nodes=2 ** (settings.booster_depth + 1),
        shrinkage=settings.learning_rate,
    )

    def boost(rounds: int, rows: Array) -> None:
        share = min(settings.subsample, settings.max_teacher_rows / len(rows))
        samples = (rows[rng.random(len(rows)) < share] for _ in range(rounds))
        booster.visit(
            (PlannedVisit(Tree.leaf(data.width, 0), rules, some) for some in samples), lag=2
        )

    least_loss = np.inf
    best_rounds = 0
    for rounds in range(_ROUNDS_AT_ONCE, settings.max_rounds + 1, _ROUNDS_AT_ONCE):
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
    kept, total = (int(share * best_rounds) for share in settings.redone_rounds)
    booster.drop(booster.trees[kept:])
    boost(total - kept, np.arange(len(held)))
    return lambda bins: data.ungrouped(data.answers(booster.scores_on(bins))), best_answers


def _losses(loss: FitLoss, answers: Array, truth: Array) -> Array:
    if loss == "squared":
        return np.asarray((answers - truth)[:, 0] ** 2)
    return np.asarray(-np.log((answers * truth).sum(axis=1) + 1e-9))


def _forest(real: Lesson, rows: Array, n_trees: int, settings: Settings, seed: int) -> Teacher:
    """Fit extremely randomised trees to some of the rows."""
    regression = real.loss == "squared"
    n_rows = int(np.count_nonzero(rows))
    most = settings.max_teacher_rows
    forest: Any = (ExtraTreesRegressor if regression else ExtraTreesClassifier)(
        n_trees,
        max_features=int(np.clip(settings.forest_column_share * len(real.bins), 1, 16)),
        min_samples_leaf=2
        if regression
        else -(-min(n_rows, most) * real.truth.shape[1] // _MOST_LEAF_CELLS),
        bootstrap=bool(n_rows > most),
        max_samples=most if n_rows > most else None,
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
