"""Make the training set of the student: real and mixed rows, with the teachers' answers."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ensprune._adapters.network import NetworkInput, read_inputs
from ensprune._adapters.parent import Parent
from ensprune._compress.binning import Binning, choose_bins
from ensprune._compress.guide import Guide
from ensprune._compress.mixing import RowMixer
from ensprune._compress.network.inputs import choose_inputs
from ensprune._compress.network.training import Examples
from ensprune._compress.problem import Form, NetworkProblem, Problem
from ensprune._compress.real_rows import RealRows, blocks, label_real_rows
from ensprune._compress.rows import GivenRows
from ensprune._compress.scale import Odds, Scale
from ensprune._compress.settings import Settings
from ensprune._compress.teachers import Lesson, Teachers, fit_teachers
from ensprune._compress.training_set import Features, TrainingSet
from ensprune._trees import Rows, SparseRows
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.progress import track
from ensprune._utils.threads import Workers


class _Taught(NamedTuple):
    """Rows with the blended answers of the parent and our teachers."""

    bins: Array  # (features, rows)
    answers: Array  # (rows, classes) or (rows, 1)
    weights: Floats  # (rows,)
    inputs: Array  # (rows, inputs) of a network, which has no columns unless one is wanted


def make_problem(
    parent: Parent,
    guide: Guide,
    form: Form,
    training: GivenRows,
    settings: Settings,
    rng: np.random.Generator,
    workers: Workers,
    progress: bool = False,
) -> Problem:
    """Turn the training rows into binned rows with soft targets, which any student is fitted to."""
    real = label_real_rows(parent, form, training, settings, rng, workers)
    columns = _useful_columns(guide, form, settings)
    rare = _rare_classes(real, settings)
    binning = choose_bins(parent, real.rows, columns, guide, rare, settings)
    features = _describe_features(binning, form, guide, settings)
    bins = binning.bins(real.rows)

    ranked = columns[np.argsort(-guide.importance[columns], kind="stable")]
    inputs = choose_inputs(real.rows, real.answers, ranked, form.n_categories, settings)

    teachers = Teachers()
    if _can_teach(real, settings):
        assert real.truth is not None
        lesson = Lesson(
            features=features,
            loss=form.loss,
            rows=real.rows,
            bins=bins,
            inputs=inputs,
            truth=real.truth,
            parent=real.answers,
            weights=real.weights,
            forest_parent=parent.inner.averaged,
            most_share=_share_of_rows_seen(guide, training),
        )
        teachers = fit_teachers(lesson, settings, rng, workers, progress)

    labeller = _Labeller(parent, teachers, real, binning, inputs if form.network else [])
    taught = labeller.label(real.rows, real.weights, real.answers)
    quantities = columns[~binning.categorical]
    mixer = RowMixer(
        real.rows, real.answers, real.weights, guide, quantities, settings, rng, workers
    )
    mixed = _label_mixed_rows(labeller, mixer, _count_mixed(parent, real, settings), progress)
    targets, weights = _weigh(real, taught, mixed, teachers.noise, form, settings)
    problem = _as_problem(real, taught, mixed, targets, weights, features, binning, form, settings)
    problem = replace(problem, network_gain=teachers.network_gain)
    if not form.network:
        return problem
    examples = Examples(np.vstack([taught.inputs, mixed.inputs]), targets, weights)
    return replace(problem, for_network=_for_network(examples, labeller, mixer, form, settings))


class _Labeller(NamedTuple):
    """Asks the parent and the teachers about rows."""

    parent: Parent
    teachers: Teachers
    real: RealRows
    binning: Binning
    inputs: list[NetworkInput]

    def label(self, rows: Rows, weights: Floats, parents: Array | None = None) -> _Taught:
        """`parents` are the parent's targets, if they are known already."""
        if parents is None:
            parents = self.real.scale.targets(self.parent.targets(rows))
        bins = self.binning.bins(rows)
        inputs = read_inputs(self.inputs, rows) if self.inputs else np.empty((len(rows), 0))
        return _Taught(bins, self.teachers.blend(parents, rows, bins), weights, inputs)


def _for_network(
    examples: Examples, labeller: _Labeller, mixer: RowMixer, form: Form, settings: Settings
) -> NetworkProblem:
    """Label some further rows, and put a regressor's targets on a plain scale."""
    first, second, weights = mixer.pairs(settings.unseen_rows)
    rows = mixer.mix(first, second, mixer.rng)
    answers = labeller.label(rows, weights).answers
    if not form.regression:
        return NetworkProblem(labeller.inputs, examples, 0, 1, rows, answers, weights)
    to_values = labeller.real.scale.values
    values = to_values(examples.targets[:, -1])
    plain = Scale.fit(values, examples.weights, Scale().bounds, logs=False)
    return NetworkProblem(
        inputs=labeller.inputs,
        examples=examples._replace(targets=plain.targets(values[:, None])),
        centre=plain.centre,
        spread=plain.spread,
        unseen_rows=rows,
        unseen_answers=to_values(answers[:, -1]),
        unseen_weights=weights,
    )


def _as_problem(
    real: RealRows,
    taught: _Taught,
    mixed: _Taught,
    targets: Array,
    weights: Floats,
    features: Features,
    binning: Binning,
    form: Form,
    settings: Settings,
) -> Problem:
    """Put the real rows and the mixed ones together, on the scale of the student's link."""
    loss = form.loss
    ridge = _ridge(targets, form, settings)
    centre, spread = real.scale.centre, real.scale.spread
    values = real.scale.values(targets[:, 0])
    if form.link == "exp" and not real.scale.logs:
        smooth = real.scale.values(np.append(taught.answers, mixed.answers))
        odds = Odds.of(values, smooth, weights)
        ridge *= odds.weights @ odds.targets.prod(axis=1) / weights.sum()
        loss, targets, weights = "logistic", odds.targets, odds.weights
        centre, spread = np.log(odds.unit), 1.0
    bins = np.hstack([taught.bins, mixed.bins])
    return Problem(
        data=TrainingSet.of(features, loss, bins, targets, weights, form.vector_leaves),
        ridge=ridge,
        binning=binning,
        form=form,
        centre=centre,
        scale=spread,
        total=float(real.weights @ values[: len(real.rows)]),
        real_weights=real.weights,
        settings=settings,
    )


def _can_teach(real: RealRows, settings: Settings) -> bool:
    n_rows, n_columns = real.rows.shape
    suitable = n_rows >= settings.min_taught_rows and n_columns <= settings.max_taught_columns
    return real.truth is not None and suitable


def _share_of_rows_seen(guide: Guide, training: GivenRows) -> float:
    """Return the share of the parent's training rows that we have, as far as its trees tell."""
    n_rows = max(len(training.rows), training.weights.sum())
    return float(min(1.25 * n_rows / max(guide.trees.cover[0], 1), 1))


def _rare_classes(real: RealRows, settings: Settings) -> list[Array]:
    """List the rows that the parent gives to each rare class, the rarest first."""
    labels = real.answers.argmax(axis=1)
    counts = np.bincount(labels, minlength=real.answers.shape[1])
    is_rare = (counts > 0) & (counts < settings.rare_share * counts.mean())
    return [np.flatnonzero(labels == code) for code in np.argsort(counts) if is_rare[code]]


def _useful_columns(guide: Guide, form: Form, settings: Settings) -> Array:
    """Choose the columns that the result may split on. A constant is given one that it ignores."""
    ranked = np.lexsort([-guide.importance, ~form.columns])
    return np.sort(ranked[: np.clip(form.columns.sum(), 1, settings.max_columns)])


def _describe_features(binning: Binning, form: Form, guide: Guide, settings: Settings) -> Features:
    columns = binning.columns
    shares = guide.importance[columns] / (guide.importance.sum() or 1)
    interactions = None
    if form.interactions is not None:
        interactions = np.array([np.isin(columns, list(one)) for one in form.interactions])
        alone = np.eye(len(columns), dtype=bool)[~interactions.any(axis=0)]
        interactions = np.vstack([interactions, alone])
    return Features(
        n_bins=binning.n_bins,
        categorical=binning.categorical,
        monotone=(form.monotone[columns] * ~binning.categorical).astype(np.int8),
        draw_weight=(shares + 0.05 / len(columns)) ** settings.importance_power,
        interactions=interactions,
    )


def _label_mixed_rows(labeller: _Labeller, mixer: RowMixer, count: int, progress: bool) -> _Taught:
    """Mix real rows with their neighbours, and ask the parent and the teachers about them."""
    first, second, weights = mixer.pairs(count)

    def label(block: tuple[slice, np.random.Generator]) -> _Taught:
        part, own_rng = block
        return labeller.label(mixer.mix(first[part], second[part], own_rng), weights[part])

    parts = blocks(count)
    labelled = mixer.workers.imap(label, zip(parts, mixer.rng.spawn(len(parts)), strict=True))
    bins, answers, _, inputs = zip(
        *track(labelled, "Labelling rows", progress, len(parts)), strict=True
    )
    return _Taught(
        np.hstack(bins), np.vstack(answers, dtype=np.float32), weights, np.vstack(inputs)
    )


def _count_mixed(parent: Parent, real: RealRows, settings: Settings) -> int:
    """Make fewer mixed rows where each costs the parent much to label."""
    rows = real.rows
    wanted = np.clip(settings.mixed_per_real * len(rows), *settings.mixed_rows)
    n_trees = 0 if parent.trees is None else parent.trees.n_trees
    cost = rows.shape[1] / (20 if isinstance(rows, SparseRows) else 1) + n_trees
    return int(wanted / np.sqrt(max(cost / 1000, 1)))


def _weigh(
    real: RealRows, taught: _Taught, mixed: _Taught, noise: float, form: Form, settings: Settings
) -> tuple[Array, Floats]:
    """Return the targets and weights of the real rows and then the mixed ones.

    The weights add up to the number of real rows, so that a penalty counts in those.
    """
    n_real = len(real.rows)
    targets = taught.answers
    weights = taught.weights
    if real.truth is not None:
        # The noisier the labels, the sooner a large student would learn them by heart.
        trust = min((1 - noise) / settings.trusted_explained, 1) ** 3
        share = trust * settings.label_share
        targets = share * real.truth + (1 - share) * targets
        weights = max(trust * settings.real_weight * len(mixed.weights) / n_real, 1) * weights
    weights = np.append(weights, mixed.weights)
    if form.loss != "squared":
        emphasis = _emphasis(real.answers.mean(axis=0), n_real, settings)
        weights *= np.vstack([taught.answers, mixed.answers]) @ emphasis
    weights = (weights * n_real / weights.sum()).clip(1e-12)
    return np.vstack([targets, mixed.answers], dtype=np.float32), weights


def _emphasis(shares: Floats, n_rows: int, settings: Settings) -> Floats:
    """Return how much a row counts if the teachers give it wholly to each class.

    The regions of a rare class count for more, or they would never earn a split. A weight that
    depends on the place, and not on the label, leaves the best probabilities as they were.
    """
    enough = min(max(0.1 / len(shares), 30 / n_rows), 0.5 / len(shares))
    return np.asarray((enough / shares.clip(0.5 / n_rows)).clip(1, settings.max_emphasis))


def _ridge(targets: Array, form: Form, settings: Settings) -> float:
    if form.loss == "squared":
        return settings.regression_ridge
    return settings.ridge * max(float(np.mean(targets * (1 - targets))), 0.005)
