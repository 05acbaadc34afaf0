"""Choose the rows of a round: those that the student has most to learn from.

Drawing rows by the size of their gradient, and weighing each by the inverse of its chance, keeps
the loss unbiased. A fresh draw each round also keeps the splits from fitting any one sample.
"""

import numpy as np

from ensprune._compress.settings import Settings
from ensprune._compress.student import Student
from ensprune._compress.training_set import TrainingSet
from ensprune._utils.arrays import Array


def sample_by_gradient(
    student: Student, data: TrainingSet, count: int, settings: Settings, rng: np.random.Generator
) -> None:
    """Set a student to work on about `count` rows of the training set."""
    if count >= len(data):
        student.use(data)
        return
    if (n_candidates := settings.candidates_a_row * count) < len(data):
        chance = _chances(data.weights, n_candidates)
        rows = np.flatnonzero(rng.random(len(data)) < chance)
        data = data.take(rows, data.weights[rows] / chance[rows])
    scores = student.scores_on(data.bins)
    chance = _chances(_need(data, scores, settings) * data.weights, count)
    rows = np.flatnonzero(rng.random(len(data)) < chance)
    student.use(data.take(rows, data.weights[rows] / chance[rows]), scores.take(rows, axis=1))


def _need(data: TrainingSet, scores: Array, settings: Settings) -> Array:
    """Return (rows,): the size of each gradient, with something for the rows that have none."""
    answers = data.answers(scores)
    errors = answers - data.targets
    squares = np.einsum("grw,grw->r", errors, errors)
    doubt = squares.mean() if data.squared else np.einsum("grw,grw->r", answers, 1 - answers) ** 2
    need = np.sqrt(squares + settings.boundary_weight * doubt)
    return np.asarray(need + settings.uniform_share * need.mean() + 1e-9)


def _chances(odds: Array, count: int) -> Array:
    """Scale odds to chances that sum to about `count`, none of them above 1."""
    for _ in range(4):
        odds = (odds * (count / odds.sum())).clip(max=1)
    return odds
