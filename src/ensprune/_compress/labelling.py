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
from ensprune._compress.scale import Scale
from ensprune._compress.settings import Settings
from ensprune._compress.teachers import Lesson, Teachers, fit_teachers
from ensprune._compress.training_set import Features
from ensprune._compress.weighing import Taught, as_problem, weigh
from ensprune._trees import Rows, SparseRows
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.progress import track
from ensprune._utils.threads import Workers


def make_problem(
    parent: Parent,
    guide: Guide,
    form: Form,
    training: GivenRows,
    settings: Settings,
    rng: np.random.Generator,
    workers: Workers,
    progress: bool = False,
    is_narrow: bool = False,
) -> Problem:
    """Turn the training rows into binned rows with soft targets, which any student is fitted to.

    `is_narrow` says that the form has only a few of the columns that the parent reads.
    """
    real = label_real_rows(parent, form, training, settings, rng, workers, progress)
    columns = _useful_columns(guide, form, settings)
    rare = _rare_classes(real, settings)
    binning = choose_bins(parent, real.rows, columns, guide, rare, settings)
    features = _describe_features(binning, form, guide, settings)
    # What the parent makes of the other columns is noise to a student of few. So teachers that have
    # only those few learn it, if there are no labels, and then stand in for the parent.
    if is_narrow and real.truth is None:
        real = replace(real, truth=real.answers)
    has_teachers = _can_teach(real, len(columns) if is_narrow else real.rows.shape[1], settings)
    inputs = []
    if has_teachers or form.network:
        ranked = columns[np.argsort(-guide.importance[columns], kind="stable")]
        inputs = choose_inputs(real.rows, real.answers, ranked, form.n_categories, settings)

    teachers = Teachers()
    if has_teachers:
        assert real.truth is not None
        lesson = Lesson(
            features=features,
            loss=form.loss,
            rows=real.rows,
            bins=binning.bins(real.rows),
            inputs=inputs,
            truth=real.truth,
            parent=real.answers,
            weights=real.weights,
            forest_parent=parent.inner.averaged,
            most_share=None if is_narrow else _share_of_rows_seen(guide, training),
        )
        teachers = fit_teachers(lesson, settings, rng, workers, progress)

    labeller = _Labeller(parent, teachers, real, binning, inputs if form.network else [])
    taught = labeller.label(real.rows, real.weights, real.answers)
    quantities = columns[~binning.categorical]
    mixer = RowMixer(
        real.rows, real.answers, real.weights, guide, quantities, settings, rng, workers
    )
    mixed = _label_mixed_rows(labeller, mixer, _count_mixed(parent, real, settings), progress)
    weighed = weigh(real, taught, mixed, teachers.trust, form, settings)
    problem = as_problem(real, weighed, features, binning, form, settings)
    worth = _worth(real, taught.answers, teachers.explained, form)
    problem = replace(problem, network_gain=teachers.network_gain, worth=worth)
    if teachers.trust < settings.noisy_trust:
        problem = replace(problem, min_split_gain=settings.noisy_split_gain)
    if not form.network:
        return problem
    examples = Examples(weighed.inputs, weighed.targets, weighed.weights)
    return replace(problem, for_network=_for_network(examples, labeller, mixer, form, settings))


class _Labeller(NamedTuple):
    """Asks the parent and the teachers about rows."""

    parent: Parent
    teachers: Teachers
    real: RealRows
    binning: Binning
    inputs: list[NetworkInput]

    def label(self, rows: Rows, weights: Floats, parents: Array | None = None) -> Taught:
        """`parents` are the parent's targets, if they are known already."""
        if parents is None:
            parents = self.real.scale.targets(self.parent.targets(rows))
        bins = self.binning.bins(rows)
        inputs = read_inputs(self.inputs, rows) if self.inputs else np.empty((len(rows), 0))
        return Taught(bins, self.teachers.blend(parents, rows, bins), weights, inputs)


def _for_network(
    examples: Examples, labeller: _Labeller, mixer: RowMixer, form: Form, settings: Settings
) -> NetworkProblem:
    """Label some further rows, and put a regressor's targets on a plain scale."""
    first, second, weights = mixer.pairs(settings.unseen_rows)
    rows = mixer.mix(first, second, mixer.rng)
    answers = labeller.label(rows, weights).answers
    if not form.regression:
        return NetworkProblem(labeller.inputs, examples, 0, 1, False, rows, answers, weights)
    to_values = labeller.real.scale.values
    values = to_values(examples.targets[:, -1])
    logs = form.link == "exp"
    if logs and not labeller.real.scale.logs:  # Labels may be 0.
        values = values.clip(np.average(values, weights=examples.weights) / 100)
    plain = Scale.fit(values, examples.weights, Scale().bounds, logs)
    return NetworkProblem(
        inputs=labeller.inputs,
        examples=examples._replace(targets=plain.targets(values[:, None])),
        centre=plain.centre,
        spread=plain.spread,
        logs=logs,
        unseen_rows=rows,
        unseen_answers=to_values(answers[:, -1]),
        unseen_weights=weights,
    )


def _worth(real: RealRows, answers: Array, explained: float | None, form: Form) -> float:
    """Discount the teachers' noise, which a student gains by copying, and scale values as y is."""
    if real.truth is None:
        return 1.0
    of_truth, of_answers = (float(one.var(axis=0).sum()) or 1.0 for one in (real.truth, answers))
    real_share = 1.0 if explained is None else min(explained * of_truth / of_answers, 1)
    return real_share / of_truth if form.loss == "squared" else real_share


def _can_teach(real: RealRows, n_columns: int, settings: Settings) -> bool:
    n_rows = len(real.rows)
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


def _label_mixed_rows(labeller: _Labeller, mixer: RowMixer, count: int, progress: bool) -> Taught:
    """Mix real rows with their neighbours, and ask the parent and the teachers about them."""
    first, second, weights = mixer.pairs(count)

    def label(block: tuple[slice, np.random.Generator]) -> Taught:
        part, own_rng = block
        return labeller.label(mixer.mix(first[part], second[part], own_rng), weights[part])

    parts = blocks(count)
    labelled = mixer.workers.imap(label, zip(parts, mixer.rng.spawn(len(parts)), strict=True))
    bins, answers, _, inputs = zip(
        *track(labelled, "Labelling rows", progress, len(parts)), strict=True
    )
    return Taught(np.hstack(bins), np.vstack(answers, dtype=np.float32), weights, np.vstack(inputs))


def _count_mixed(parent: Parent, real: RealRows, settings: Settings) -> int:
    """Make fewer mixed rows where each costs the parent much to label."""
    rows = real.rows
    wanted = np.clip(settings.mixed_per_real * len(rows), *settings.mixed_rows)
    n_trees = 0 if parent.trees is None else parent.trees.n_trees
    cost = rows.shape[1] / (20 if isinstance(rows, SparseRows) else 1) + n_trees
    return int(wanted / np.sqrt(max(cost / 1000, 1)))
