"""Trees being fitted to a lesson, and cut as they go.

The objective is the loss, plus a penalty on each node's increment over its parent, plus a price for
each split. It is minimised one tree at a time, which settles redundancy: once one tree gives up a
split, its twin in another tree is worth more, and stays.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp

from ensprune._compress.kernels import refit
from ensprune._compress.lesson import Lesson
from ensprune._trees import routing
from ensprune._trees.flat import FlatTrees
from ensprune._utils.arrays import Array, Floats

_LASSO = 1.5  # times the root of the price: gathers weight on few splits before they are judged
_DAMPING = 0.5  # bounds the Newton step where a row is confidently wrong


class Student:
    """Holds trees, each row's leaf in each of them, and the summed scores."""

    def __init__(self, trees: FlatTrees, lesson: Lesson, seed: int) -> None:
        self._lesson, self._rng = lesson, np.random.default_rng(seed)
        # A constant in a tree's values moves to the base, lest single precision lose their detail.
        value, base = _centred(trees)
        value, base = value / lesson.scale, (base - lesson.centre) / lesson.scale
        self._trees = replace(trees, value=value.astype(np.float32), base=base)
        largest = np.diff(trees.starts).max(initial=1)
        self._leaves = np.empty((trees.n_trees, len(lesson.rows)), np.min_scalar_type(largest))
        for tree, leaves in enumerate(self._leaves):
            leaves[:] = trees.leaves(tree, lesson.rows)
        # A forest's tree adds to every score, a booster's to one: (groups, rows, width).
        self._width = trees.value.shape[1]
        self._targets = self._grouped(lesson.targets)
        self._scores = self._summed_scores()
        self._gains = np.zeros(trees.n_nodes)

    @property
    def n_nodes(self) -> int:
        return self._trees.n_nodes

    def snapshot(self) -> FlatTrees:
        """Copy the trees, on the parent's scale."""
        trees, lesson = self._trees, self._lesson
        value, base = trees.value.astype(float), trees.base * lesson.scale + lesson.centre
        if trees.link == "exp":
            # A fit to logarithms gives geometric means, whose total falls short of the parent's.
            base = base + self._log_total(self._targets) - self._log_total(self._scores)
        elif not trees.n_trees:  # Sweeps move the base only by way of a tree.
            base = _best_constant(lesson)
        return replace(trees, value=value * lesson.scale, base=base)

    def _log_total(self, scores: Array) -> float:
        lesson, real = self._lesson, slice(self._lesson.n_real)
        return float(
            logsumexp(scores[0, real].astype(float) * lesson.scale, b=lesson.weights[real])
        )

    def refit(self, sweeps: int, price: float = 0.0) -> None:
        """Refit every tree, dropping the splits that do not earn the price."""
        for _ in range(sweeps):
            trees, (slopes, curvature) = self._trees, self._quadratic()
            residuals, order = slopes.copy(), self._rng.permutation(trees.n_trees)
            layout = order, trees.starts, trees.right, trees.column // self._width, self._leaves
            splits, self._gains = refit.sweep(
                *layout, residuals, curvature, self._ridges(price), price, trees.value
            )
            self._scores += (slopes - residuals) / curvature
            self._refit_treeless(slopes, curvature)
        if price:
            self._keep(splits)

    def _refit_treeless(self, slopes: Array, curvature: Array) -> None:
        """Move the base of each class whose trees are all gone, which no sweep reaches."""
        trees = self._trees
        bare = np.setdiff1d(np.arange(len(slopes)), trees.column // self._width)
        steps = np.zeros((len(slopes), self._width))
        steps[bare] = slopes[bare].sum(axis=1, dtype=float) / curvature[bare].sum(axis=1)
        self._scores[bare] += steps[bare, None]
        self._trees = replace(trees, base=trees.base + steps.ravel())

    def price_for(self, n_nodes: float) -> float:
        """Find the price at which, by the latest gains, at most `n_nodes` would remain."""
        low, high = np.log(1e-12), np.log(self._gains.sum() + 1e-11)
        for _ in range(18):
            middle = (low + high) / 2
            splits = refit.worth_keeping(self._trees.right, self._gains, np.exp(middle))
            roots = self._trees.starts[:-1]
            size = routing.reachable(roots[splits[roots]], self._trees.right, splits).sum()
            low, high = (middle, high) if size > n_nodes else (low, middle)
        return float(np.exp(high))

    def cut_to(self, n_nodes: float) -> None:
        """Drop the weakest subtrees at once, leaving at most `n_nodes`."""
        self._keep(refit.worth_keeping(self._trees.right, self._gains, self.price_for(n_nodes)))
        self._scores = self._summed_scores()

    def _keep(self, splits: Array) -> None:
        """Drop all other splits. A tree left with none is a constant, and joins the base."""
        trees, roots = self._trees, self._trees.starts[:-1]
        alive = splits[roots]
        base = _base_with(trees, ~alive, trees.value[roots[~alive]])
        # In preorder, a dropped node's new leaf is the last kept node before it.
        kept = routing.reachable(roots[alive], trees.right, splits)
        position = np.cumsum(kept) - 1
        for new, old in enumerate(np.flatnonzero(alive).tolist()):
            numbers = position[trees.nodes(old)] - position[roots[old]]
            refit.renumber(self._leaves[old], numbers, self._leaves[new])
        self._trees = replace(trees.cut(splits, alive), base=base)
        self._leaves, self._gains = self._leaves[: alive.sum()], self._gains[kept]

    def _ridges(self, price: float) -> Floats:
        """A ridge that is inverse to a split's present effect acts as an L1 penalty on it."""
        trees, ridges = self._trees, np.full(self._trees.n_nodes, self._lesson.ridge)
        if price:
            inner = np.flatnonzero(trees.right >= 0)
            effect = np.linalg.norm(
                trees.value[inner + 1] - trees.value[trees.right[inner]], axis=1
            )
            ridges[inner] += _LASSO * np.sqrt(price) / (effect + 0.02)
        return ridges

    def _quadratic(self) -> tuple[Array, Array]:
        """Return minus the loss's slope in each score, and a safe curvature."""
        scores, weights, link = self._scores, self._lesson.weights, self._trees.link
        if link in ("identity", "exp"):
            return (self._targets - scores) * weights, np.ones_like(scores) * (weights + 1e-20)
        if link == "logistic":
            shares = 0.5 + 0.5 * np.tanh(0.5 * scores)
        else:
            shares = np.exp(scores - scores.max(axis=(0, 2), keepdims=True))
            shares /= shares.sum(axis=(0, 2), keepdims=True)
        slopes = self._targets - shares
        # Softmax scores are moved as if each were alone, which would overshoot without the 1.3.
        curvature = shares * (1 - shares) * (1.0 if link == "logistic" else 1.3)
        curvature += _DAMPING * np.abs(slopes) + 1e-4
        return slopes * weights, curvature * (weights + 1e-20)

    def _summed_scores(self) -> Array:
        trees = self._trees
        scores = self._grouped(np.tile(trees.base.astype(np.float32), (len(self._lesson.rows), 1)))
        for tree, leaves in enumerate(self._leaves):
            group = scores[trees.column[tree] // self._width]
            group += trees.value[trees.nodes(tree)].take(leaves, axis=0)
        return scores

    def _grouped(self, table: Array) -> Array:
        return np.ascontiguousarray(table.reshape(len(table), -1, self._width).swapaxes(0, 1))


def _best_constant(lesson: Lesson) -> Floats:
    """Return the scores that predict the mean target."""
    mean = np.average(lesson.targets, axis=0, weights=lesson.weights[:, 0].astype(float))
    if lesson.start.link == "identity":
        return np.asarray(mean * lesson.scale + lesson.centre)
    shares = np.clip(mean, 1e-6, 1 - 1e-6)
    return np.asarray(np.log(shares / (1 - shares) if lesson.start.link == "logistic" else shares))


def _centred(trees: FlatTrees) -> tuple[Floats, Floats]:
    """Return equivalent values and base, in which each tree's last leaf is 0."""
    constants = trees.value[trees.starts[1:] - 1]
    value = trees.value - np.repeat(constants, np.diff(trees.starts), axis=0)
    return value, _base_with(trees, slice(None), constants)


def _base_with(trees: FlatTrees, which: Array | slice, constants: Array) -> Floats:
    """Return the base plus a constant from each of some trees."""
    base, width = trees.base.astype(float), trees.value.shape[1]
    np.add.at(base.reshape(-1, width), trees.column[which] // width, constants)
    return base
