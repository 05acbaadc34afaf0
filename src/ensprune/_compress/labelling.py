"""Make the training set of the small model: real and mixed rows, with the teachers' answers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ensprune._compress import teachers
from ensprune._compress.binning import Binning, choose_bins
from ensprune._compress.mixing import Mixer, neighbour_pairs
from ensprune._compress.problem import Form, Problem
from ensprune._compress.training_set import Features, TrainingSet
from ensprune._trees import FlatTrees, Rows, SparseRows, as_dense
from ensprune._utils.arrays import Array, Floats, Indices, chunks
from ensprune._utils.errors import warn
from ensprune._utils.progress import track
from ensprune._utils.threads import Workers

_MOST_REAL_ROWS = 250_000  # more are sampled, since a small model learns nothing further from them
_MIXED_PER_REAL = 8
_FEWEST_MIXED = 3000
_MOST_MIXED = 100_000
_REAL_SHARE = 0.4  # of the mixed rows' weight: labels are noisy, but they are the only truth
_MOST_FEATURES = 1500
_MOST_TAUGHT_FEATURES = 300  # beyond this, our quick teachers are no match for the parent
_FEWEST_TAUGHT_ROWS = 100
_GUIDING_NODES = 300_000  # so much of the parent says which columns and thresholds matter
_RIDGE = 20.0  # in rows of average curvature
_REGRESSION_RIDGE = 0.3


@dataclass(frozen=True, eq=False)
class Parent:
    """What compression asks of the model that it replaces."""

    # From encoded rows to (rows, classes) probabilities, or (rows, 1) scores before the link.
    answer: Callable[[Rows], Floats]
    trees: FlatTrees  # its own, or any that show which columns and thresholds matter to it
    averaged: bool  # a forest, not a booster


def make_problem(
    parent: Parent,
    form: Form,
    rows: Rows,
    y: Array | None,
    weights: Floats,
    rng: np.random.Generator,
    workers: Workers,
    progress: bool = False,
) -> Problem:
    """Label real and mixed rows. Without `y`, which holds codes or values, imitate the parent."""
    seen = _rows_seen(parent.trees, len(rows), weights)
    rows, y, weights = _sample_real_rows(rows, y, weights, rng)
    if rows.shape[1] <= _MOST_TAUGHT_FEATURES:
        rows = as_dense(rows)
    answers = np.vstack(workers.map(lambda part: parent.answer(rows[part]), _blocks(len(rows))))
    if y is not None and not _estimates_the_mean(answers, y, weights):
        y = None
    guide = parent.trees.first(int(np.searchsorted(parent.trees.starts[:-1], _GUIDING_NODES)))
    worth = np.where(guide.is_split, guide.cover, 0)
    importance = np.bincount(guide.feature, worth, rows.shape[1]).astype(float)
    taught = y is not None and _can_teach(rows, parent.trees)
    columns = _useful_columns(parent.trees, importance, form, keep_unused=taught)
    binning = choose_bins(rows, columns, form.n_categories, guide, worth, _rare_classes(answers))
    features = _features(binning, form, importance)
    bins = binning.bins(rows)

    centre, scale = _standardisation(answers, weights) if form.loss == "squared" else (0.0, 1.0)
    answers = (answers - centre) / scale
    ours = teachers.Teachers([])
    blended = targets = answers
    if y is not None:
        one_column = form.loss == "squared"
        truth = (y[:, None] - centre) / scale if one_column else _one_hot(y, answers.shape[1])
        if taught:
            real = teachers.Labelled(features, form.loss, bins, truth, answers, weights)
            ours = teachers.fit_teachers(real, parent.averaged, seen, rng, workers)
        blended = ours.blend(answers, bins)
        targets = (truth + blended) / 2

    first, mixed_weights = _draw_sources(answers, weights, _n_mixed(rows, parent.trees), rng)
    second = neighbour_pairs(guide, rows, importance, first, rng, workers)
    mixer = Mixer(rows, columns, binning.categorical.tolist())

    def label(block: tuple[slice, np.random.Generator]) -> tuple[Array, Array]:
        part, own_rng = block
        mixed = mixer.mix(first[part], second[part], own_rng)
        mixed_bins = binning.bins(mixed)
        return mixed_bins, ours.blend((parent.answer(mixed) - centre) / scale, mixed_bins)

    parts = _blocks(len(first))
    labelled = workers.imap(label, zip(parts, rng.spawn(len(parts)), strict=True))
    done = list(track(labelled, "Labelling rows", progress, len(parts)))
    bins = np.hstack([bins, *(part for part, _ in done)])
    targets = np.vstack([targets, *(part for _, part in done)], dtype=np.float32)
    real_weight = max(_REAL_SHARE * len(first) / len(rows), 1) if y is not None else 1
    weights = np.append(real_weight * weights, mixed_weights)
    if form.loss != "squared":
        taught_answers = np.vstack([blended, targets[len(rows) :]])
        weights *= taught_answers @ _emphasis(answers.mean(axis=0), len(rows))
    weights = (weights * len(rows) / weights.sum()).clip(1e-12)
    data = TrainingSet.of(features, form.loss, bins, targets, weights, form.vector_leaves)
    curvature = max(float(np.mean(targets * (1 - targets))), 0.005)
    ridge = _REGRESSION_RIDGE if data.squared else _RIDGE * curvature
    return Problem(data, len(rows), ridge, binning, form, centre, scale)


def _blocks(n_rows: int) -> list[slice]:
    return list(chunks(n_rows, 1, 1 << 13))


def _rows_seen(trees: FlatTrees, n_rows: int, weights: Floats) -> float:
    """Return the share of the parent's training rows that we have, as far as its trees tell."""
    return float(min(1.25 * max(n_rows, weights.sum()) / max(trees.cover[0], 1), 1))


def _sample_real_rows(
    rows: Rows, y: Array | None, weights: Floats, rng: np.random.Generator
) -> tuple[Rows, Array | None, Floats]:
    """Keep a bounded sample, with all the rows of a rare class. Its weights average 1."""
    if len(rows) > _MOST_REAL_ROWS:
        odds: Array = np.ones(len(rows))
        if y is not None and y.dtype.kind == "i":
            odds = np.bincount(y)[y] ** -0.5
        chance = (odds * _MOST_REAL_ROWS / odds.sum()).clip(max=1)
        kept = np.flatnonzero(rng.random(len(rows)) < chance)
        rows = rows[kept]
        y = None if y is None else y[kept]
        weights = (weights / chance)[kept]
    return rows, y, weights / weights.mean()


def _estimates_the_mean(answers: Floats, y: Array, weights: Floats) -> bool:
    """On its training rows a model is right on average, unless it answers another question than y.

    A blend of the two would then answer neither.
    """
    regression = answers.shape[1] == 1
    errors = (y[:, None] if regression else _one_hot(y, answers.shape[1])) - answers
    shares = weights / weights.sum()
    level = shares @ answers
    gap = shares @ errors
    noise = 3 * np.linalg.norm(shares[:, None] * (errors - gap), axis=0) + 1e-5 * np.abs(level)
    if not regression:  # Sample weights in training may have favoured a class on purpose.
        return not (np.abs(gap) > np.maximum(noise + 2 / len(y), 0.2 * (level + gap))).any()
    if abs(gap[0]) <= max(noise[0], np.sqrt(shares @ (answers - level)[:, 0] ** 2) / 4):
        return True
    warn(
        f"The model predicts {level[0]:.6g} on average, but y averages {level[0] + gap[0]:.6g}, so "
        "the model is imitated and y plays no part. Was it trained with an offset or weights, or "
        "on a transformed y? Scores compare its predictions with y as given."
    )
    return False


def _rare_classes(answers: Floats) -> list[Array]:
    """List the rows of each class that has under a fifth of an even share, the rarest first."""
    labels = answers.argmax(axis=1)
    counts = np.bincount(labels, minlength=answers.shape[1])
    rare = [code for code in np.argsort(counts) if 0 < counts[code] < 0.2 * counts.mean()]
    return [np.flatnonzero(labels == code) for code in rare]


def _can_teach(rows: Rows, trees: FlatTrees) -> bool:
    return len(rows) >= _FEWEST_TAUGHT_ROWS and rows.shape[1] <= _MOST_TAUGHT_FEATURES


def _useful_columns(trees: FlatTrees, importance: Floats, form: Form, keep_unused: bool) -> Array:
    """Choose the columns that the result may split on: one at least."""
    useful = np.full(len(importance), keep_unused)
    useful[trees.feature[trees.is_split]] = True
    if form.interactions is not None:
        useful &= np.isin(np.arange(len(useful)), list(set().union(*form.interactions)))
    ranked = np.lexsort([-importance, ~useful])
    return np.sort(ranked[: np.clip(useful.sum(), 1, _MOST_FEATURES)])


def _features(binning: Binning, form: Form, importance: Floats) -> Features:
    columns = binning.columns
    shares = importance[columns] / (importance.sum() or 1)
    interactions = None
    if form.interactions is not None:
        interactions = np.array([np.isin(columns, list(one)) for one in form.interactions])
        alone = np.eye(len(columns), dtype=bool)[~interactions.any(axis=0)]
        interactions = np.vstack([interactions, alone])
    return Features(
        n_bins=binning.n_bins,
        categorical=binning.categorical,
        monotone=(form.monotone[columns] * ~binning.categorical).astype(np.int8),
        promise=np.sqrt(shares + 0.05 / len(columns)),
        interactions=interactions,
    )


def _standardisation(scores: Floats, weights: Floats) -> tuple[float, float]:
    centre = float(np.average(scores[:, 0], weights=weights))
    spread = float(np.sqrt(np.average((scores[:, 0] - centre) ** 2, weights=weights)))
    return centre, spread if spread > 1e-12 * abs(centre) else 1.0


def _one_hot(codes: Array, n_classes: int) -> Array:
    return np.asarray(codes[:, None] == np.arange(n_classes), np.float32)


def _emphasis(shares: Floats, n_rows: int) -> Floats:
    """Return how much a row counts if the teachers give it wholly to each class.

    The regions of a rare class count for more, or they would never earn a split. A weight that
    depends on the place, and not on the label, leaves the best probabilities as they were.
    """
    enough = min(max(0.1 / len(shares), 30 / n_rows), 0.5 / len(shares))
    return np.asarray((enough / shares.clip(0.5 / n_rows)).clip(1, 30))


def _n_mixed(rows: Rows, trees: FlatTrees) -> int:
    """Make fewer mixed rows where each costs the parent much to label."""
    wanted = np.clip(_MIXED_PER_REAL * len(rows), _FEWEST_MIXED, _MOST_MIXED)
    per_row = rows.shape[1] / (20 if isinstance(rows, SparseRows) else 1) + trees.n_trees
    return int(wanted / np.sqrt(max(per_row / 1000, 1)))


def _draw_sources(
    answers: Array, weights: Floats, count: int, rng: np.random.Generator
) -> tuple[Indices, Floats]:
    """Choose the real row that each mixed row starts from, and weigh the mixed rows.

    A rare class gets more than its share of the rows, and each of those counts for less.
    """
    labels = answers.argmax(axis=1)
    odds = np.bincount(labels)[labels] ** -0.5
    order = rng.permutation(len(odds))
    running = np.cumsum(odds[order])
    first = order[np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1])]
    return first, (weights / odds * odds.mean())[first]
