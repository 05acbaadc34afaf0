"""Models fitted to the true labels, which join the parent in labelling rows.

A forest, a booster and a network err in different ways, so their blend usually beats each. Held-out
rows say how to blend ours. The parent has seen those rows, so it takes its share from the model of
its kind.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import nnls
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from ensprune._adapters.network import NetworkInput, read_inputs
from ensprune._compress.network.training import BATCH_ROWS, Examples, Schedule, new_network, train
from ensprune._compress.settings import Settings
from ensprune._compress.student import PlannedVisit, Student
from ensprune._compress.training_set import Features, FitLoss, TrainingSet
from ensprune._compress.tree import Tree
from ensprune._compress.visit import VisitRules
from ensprune._network import Network
from ensprune._trees import Rows
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.progress import track
from ensprune._utils.threads import LIBRARY_CALLS, Workers

_RIDGE = 1.0  # of the booster
_ROUNDS_AT_ONCE = 10
_MOST_LEAF_CELLS = 500_000  # leaves × classes in a tree of the forest, which bounds its memory

TreeTeacher = Callable[[Array], Array]  # from (features, rows) bins to (rows, outputs)


@dataclass(frozen=True, eq=False)
class Teachers:
    """Our models, each with its share of an answer. The rest is the parent's."""

    trees: tuple[tuple[float, TreeTeacher], ...] = ()
    networks: tuple[tuple[float, Network], ...] = ()
    inputs: tuple[NetworkInput, ...] = ()  # of the networks
    trust: float = 1.0  # from 0 to 1: how far a student may follow the label of a single row
    explained: float | None = None  # the share of the variance of y, on held-out rows
    network_gain: float = 0.0  # the share of our trees' squared error that a network removes

    def blend(self, parent: Array, rows: Rows, bins: Array) -> Array:
        """Mix our answers on some rows with the parent's."""
        blend = (1 - sum(share for share, _ in (*self.trees, *self.networks))) * parent
        for share, predict in self.trees:
            blend += share * predict(bins)
        if self.networks:
            inputs = read_inputs(list(self.inputs), rows)
            for share, network in self.networks:
                blend += share * network.predict(inputs).reshape(parent.shape)
        return blend


@dataclass(frozen=True, eq=False)
class Lesson:
    """The real rows, with one-hot labels or standardised values, and the parent's answers."""

    features: Features
    loss: FitLoss
    rows: Rows
    bins: Array
    inputs: list[NetworkInput]
    truth: Array
    parent: Array
    weights: Floats
    forest_parent: bool
    # What our models may have together, as the parent may have seen more rows. None leaves it out.
    most_share: float | None


class _HeldOut(NamedTuple):
    """The rows that set the blend."""

    marked: Array
    truth: Array
    weights: Floats

    def error(self, answers: Array) -> float:
        return float(self.weights @ ((answers - self.truth) ** 2).sum(axis=1))

    def best_shares(self, *answers: Array) -> Floats:
        """Return the shares, which add up to 1, of the blend with the least squared error.

        A ridge of one standard error evens out the shares of models that these rows cannot tell
        apart.
        """
        roots = np.sqrt(self.weights)[:, None]
        errors = np.stack([(one - self.truth) * roots for one in answers], axis=-1)
        losses = (errors**2).sum(axis=1)
        noise = (losses - losses.mean(axis=1)[:, None]).std(axis=0).mean() * np.sqrt(len(losses))
        terms = np.vstack([errors.reshape(-1, len(answers)), np.sqrt(noise) * np.eye(len(answers))])
        terms /= np.sqrt(losses.sum(axis=0).min()) or 1
        # Whatever the sum of the shares, this finds their best proportions.
        shares = nnls(np.vstack([terms, np.ones(len(answers))]), np.append(0 * terms[:, 0], 1))[0]
        return np.asarray(shares / shares.sum())

    def blend(self, *answers: Array) -> Array:
        return np.tensordot(self.best_shares(*answers), answers, 1)


def fit_teachers(
    real: Lesson, settings: Settings, rng: np.random.Generator, workers: Workers, progress: bool
) -> Teachers:
    """Fit a booster, a forest and a network, and blend them."""
    marked = _hold_out(real, settings.held_out_share, rng)
    held = _HeldOut(marked, real.truth[marked], real.weights[marked])
    seeds = rng.integers(2**31, size=2).tolist()
    networks = _Networks(real, marked, settings, seeds[0])
    n_trees = settings.forest_trees
    enough = len(marked) >= settings.min_network_rows and real.inputs
    network_trial = workers.submit(networks.trial) if enough else None
    forest_trial = workers.submit(
        lambda: _forest(real, ~marked, n_trees // 2, settings, seeds[1])(real.bins[:, marked])
    )
    booster, boosted = _booster(real, marked, settings, rng, workers, progress)
    answers = [boosted, forest_trial.result(), network_trial.result() if network_trial else boosted]
    shares = (
        held.best_shares(*answers)
        if network_trial
        else np.append(held.best_shares(*answers[:2]), 0)
    )
    forest = None
    if shares[1] >= settings.min_teacher_share:
        forest = workers.submit(lambda: _forest(real, marked | True, n_trees, settings, seeds[1]))
    fitted: list[Network] = []
    if shares[2] >= settings.min_teacher_share:
        fitted, answers[2] = networks.in_full(shares[2], workers)
        shares = held.best_shares(*answers)
    shares *= [1, forest is not None, bool(fitted)]
    shares /= shares.sum()
    ours = np.tensordot(shares, answers, 1)
    constant = np.average(real.truth, axis=0, weights=real.weights)
    explained = 1 - min(held.error(ours) / (held.error(constant) or 1), 1)
    # A large student would learn noisy labels by heart. But the forest does just that, so where it
    # earns a large share, as when rows recur, that pays.
    trust = min(max((explained / settings.trusted_explained) ** 3, 2 * shares[1] - 0.5), 1)
    shares = _beside_parent(shares, held.best_shares(real.parent[marked], ours)[0], real, settings)
    trees = [
        (float(shares[0]), booster),
        *([(float(shares[1]), forest.result())] if forest else []),
    ]
    return Teachers(
        trees=tuple(trees),
        networks=tuple((float(shares[2]) / len(fitted), network) for network in fitted),
        inputs=tuple(real.inputs),
        trust=float(trust),
        explained=explained,
        network_gain=1 - held.error(answers[2]) / (held.error(held.blend(*answers[:2])) or 1),
    )


def _beside_parent(shares: Floats, deserved: float, real: Lesson, settings: Settings) -> Floats:
    """Give the parent part of the share of our model of its kind.

    It gets no more than it has `deserved`: where it loses even on rows that it has seen, it is
    simply the weaker model.
    """
    if real.most_share is None:
        return shares
    left = shares.copy()
    if real.forest_parent:
        left[1] *= 1 - settings.forest_parent_share
    else:
        left[0] *= 1 - settings.other_parent_share
    return np.asarray(left * min(max(left.sum(), 1 - deserved), real.most_share) / left.sum())


class _Networks:
    """Trains the network briefly, and in full only if that earns a share."""

    def __init__(self, real: Lesson, held: Array, settings: Settings, seed: int) -> None:
        self._all = Examples(read_inputs(real.inputs, real.rows), real.truth, real.weights)
        self._held = held
        self._settings = settings
        self._seed = seed
        steps = settings.teacher_epochs * len(held) / BATCH_ROWS
        self._steps = int(np.clip(steps, *settings.teacher_steps))

    def trial(self) -> Array:
        """Return a quick network's answers on the held-out rows."""
        return self._answers(
            self._fit(~self._held, self._steps // 5, self._settings.trial_width, 0)
        )

    def in_full(self, share: float, workers: Workers) -> tuple[list[Network], Array]:
        """Return some networks, and the first one's answers on the rows held out from it."""
        width = self._settings.teacher_width
        second = share >= self._settings.second_network_share
        rows = [~self._held, self._held | True][: 1 + second]
        networks = workers.map(
            lambda k: self._fit(rows[k], self._steps, width, k + 1), range(len(rows))
        )
        return networks, self._answers(networks[0])

    def _fit(self, rows: Array, steps: int, width: int, number: int) -> Network:
        rng = np.random.default_rng([self._seed, number])
        examples = self._all.take(rows)
        # The decay that suits a run is the one under which weights are forgotten in so many epochs.
        batches = len(examples.inputs) / BATCH_ROWS
        rate = self._settings.network_rate
        decay = 1 / (rate * batches * self._settings.teacher_memory)
        start = new_network(examples, [width, width], rng)
        return train(start, examples, Schedule(steps, rate, decay), rng)

    def _answers(self, network: Network) -> Array:
        inputs = self._all.inputs[self._held]
        return network.predict(inputs).reshape(len(inputs), -1)


def _hold_out(real: Lesson, share: float, rng: np.random.Generator) -> Array:
    """Mark a share of each class, or of each part of the range."""
    order = rng.permutation(len(real.truth))
    strata = real.truth[:, 0] if real.loss == "squared" else real.truth.argmax(axis=1)
    order = order[np.argsort(strata[order], kind="stable")]
    held = np.zeros(len(order), bool)
    held[order[2 :: round(1 / share)]] = True
    return held


def _booster(
    real: Lesson,
    held: Array,
    settings: Settings,
    rng: np.random.Generator,
    workers: Workers,
    progress: bool,
) -> tuple[TreeTeacher, Array]:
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
    stages = range(_ROUNDS_AT_ONCE, settings.max_rounds + 1, _ROUNDS_AT_ONCE)
    for rounds in track(stages, "Training teachers", progress):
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


def _forest(real: Lesson, rows: Array, n_trees: int, settings: Settings, seed: int) -> TreeTeacher:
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
