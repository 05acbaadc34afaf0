"""Choose the rows of a round: those that the student has most to learn from.

Drawing rows by the size of their gradient, and weighing each by the inverse of its chance, keeps
the loss unbiased. A fresh draw each round also keeps the splits from fitting any one sample.
"""

import numpy as np

from ensprune._compress.student import Student
from ensprune._compress.training_set import TrainingSet
from ensprune._utils.arrays import Array

_CANDIDATES = 4  # rows scored for each that is drawn
_DOUBT = 0.3  # A row that is fitted well but lies near a boundary is still worth having.
_FLOOR = 0.1  # of the mean chance, since moving a split can spoil any row


def use_telling_rows(
    student: Student, data: TrainingSet, count: int, rng: np.random.Generator
) -> None:
    """Set a student to work on about `count` rows of the training set."""
    if count >= len(data):
        if student.data is not data:
            student.use(data)
        return
    share = _CANDIDATES * count / len(data)
    if share < 1:
        chance = _chances(data.weights, _CANDIDATES * count)
        rows = np.flatnonzero(rng.random(len(data)) < chance)
        data = data.take(rows, data.weights[rows] / chance[rows])
    scores = student.scores_on(data.bins)
    chance = _chances(_need(data, scores) * data.weights, count)
    rows = np.flatnonzero(rng.random(len(data)) < chance)
    student.use(data.take(rows, data.weights[rows] / chance[rows]), scores.take(rows, axis=1))


def _need(data: TrainingSet, scores: Array) -> Array:
    answers = data.answers(scores)
    errors = answers - data.targets
    squares = np.einsum("grw,grw->r", errors, errors)
    doubt = squares.mean() if data.squared else np.einsum("grw,grw->r", answers, 1 - answers) ** 2
    need = np.sqrt(squares + _DOUBT * doubt)
    return np.asarray(need + _FLOOR * need.mean() + 1e-9)


def _chances(odds: Array, count: int) -> Array:
    """Scale odds to chances that sum to about `count`, none of them above 1."""
    for _ in range(4):
        odds = (odds * (count / odds.sum())).clip(max=1)
    return odds
