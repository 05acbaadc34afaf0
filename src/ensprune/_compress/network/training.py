"""Fit a network by a reconstruction of AdamW, with a rate that falls along a cosine."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ensprune._network import Dense, Network
from ensprune._task import Link
from ensprune._utils.arrays import Array, Floats

BATCH_ROWS = 256
_LARGEST_WEIGHT = 127  # in steps, once weights are rounded to 8 bits
_MOMENTUM = 0.9
_SQUARES_MOMENTUM = 0.99
_WARM_SHARE = 0.05  # of the steps, over which the rate rises at first
_ROUNDED_SHARE = 0.2  # of the steps, at the end, that see rounded weights


class Examples(NamedTuple):
    """What a network is fitted to."""

    inputs: Array  # (rows, inputs) float32
    targets: Array  # (rows, classes) probabilities, or (rows, 1) standardised values
    weights: Floats  # (rows,)

    @property
    def link(self) -> Link:
        n_outputs = self.targets.shape[1]
        return "identity" if n_outputs == 1 else "logistic" if n_outputs == 2 else "softmax"

    @property
    def n_scores(self) -> int:
        return int(self.targets.shape[1]) if self.link == "softmax" else 1

    def take(self, rows: Array) -> "Examples":
        return Examples(self.inputs[rows], self.targets[rows], self.weights[rows])


class Schedule(NamedTuple):
    """How long and how fast to train."""

    steps: int
    rate: float
    decay: float  # of the weights, for each unit of the rate
    rounded: bool = False  # to 8 bits, with one step a layer


def new_network(examples: Examples, hidden: Sequence[int], rng: np.random.Generator) -> Network:
    """Draw small weights. The last layer starts near the best constant."""
    sizes = [examples.inputs.shape[1], *hidden, examples.n_scores]
    layers = [
        Dense(rng.normal(0, n_inputs**-0.5, (n_inputs, units)), np.full(units, 0.1))
        for n_inputs, units in pairwise(sizes)
    ]
    mean = np.average(examples.targets, axis=0, weights=examples.weights)
    logs = np.log(mean.clip(1e-6))
    constant = {"identity": mean, "logistic": logs[1:] - logs[:1]}.get(examples.link, logs)
    return Network((*layers[:-1], Dense(layers[-1].weights / 4, constant)), examples.link)


def train(
    start: Network, examples: Examples, schedule: Schedule, rng: np.random.Generator
) -> Network:
    """Return a network of the same shape as `start`, in single precision."""
    # All the numbers lie in one vector, weights first, so that a step is a few long operations.
    parts = [one.weights for one in start.layers] + [one.biases for one in start.layers]
    values = np.concatenate([part.ravel() for part in parts], dtype=np.float32)
    n_weights = sum(one.weights.size for one in start.layers)
    gradient, mean, squares = np.zeros((3, len(values)), np.float32)
    layers, gradients = (_views(vector, start) for vector in (values, gradient))
    targets = np.ascontiguousarray(examples.targets[:, -examples.n_scores :], np.float32)
    batches = _batches(examples.weights, schedule.steps, rng)
    for step, rate in enumerate(_rates(schedule)):
        rows = batches[step % len(batches)]
        rounding = schedule.rounded and step >= (1 - _ROUNDED_SHARE) * schedule.steps
        seen = list(map(rounded, layers)) if rounding else layers
        batch = examples.inputs.take(rows, axis=0), targets.take(rows, axis=0)
        backpropagate(seen, start.link, *batch, out=gradients)
        mean += (1 - _MOMENTUM) * (gradient - mean)
        squares += (1 - _SQUARES_MOMENTUM) * (gradient * gradient - squares)
        values -= rate * mean / (np.sqrt(squares) + 1e-5)
        values[:n_weights] *= 1 - rate * schedule.decay
        if step % 100 == 0:  # Arithmetic on subnormal numbers, as of dead units, is very slow.
            for vector in (values, mean, squares):
                vector[np.abs(vector) < 1e-15] = 0
    return Network(tuple(map(rounded, layers) if schedule.rounded else layers), start.link)


def backpropagate(
    layers: list[Dense], link: Link, inputs: Array, targets: Array, out: list[Dense]
) -> None:
    """Write the gradient of the batch's summed loss: half the squared error, or the log loss."""
    activations = [inputs]
    for weights, biases in layers:
        scores = activations[-1] @ weights
        scores += biases
        if len(activations) < len(layers):
            activations.append(np.maximum(scores, 0, out=scores))
    errors = _answers(scores, link) - targets
    ones = np.ones(len(inputs), inputs.dtype)
    for depth in reversed(range(len(layers))):
        np.matmul(activations[depth].T, errors, out=out[depth].weights)
        np.matmul(ones, errors, out=out[depth].biases)
        if depth:
            errors = np.dot(errors, layers[depth].weights.T)
            errors *= activations[depth] > 0


def rounded(layer: Dense) -> Dense:
    """Put a layer's weights on a grid of 8 bits."""
    step = np.abs(layer.weights).max() / _LARGEST_WEIGHT or 1
    return layer._replace(weights=np.rint(layer.weights / step) * step)


def _answers(scores: Array, link: Link) -> Array:
    if link == "identity":
        return scores
    if link == "logistic":
        return np.asarray(0.5 + 0.5 * np.tanh(0.5 * scores))
    by_class = np.ascontiguousarray(scores.T)  # NumPy reduces along short rows very slowly.
    odds = np.exp(np.maximum(by_class - by_class.max(axis=0), -25))
    return np.asarray((odds / odds.sum(axis=0)).T)


def _views(vector: Array, like: Network) -> list[Dense]:
    shapes = [one.weights.shape for one in like.layers] + [one.biases.shape for one in like.layers]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    parts = [
        part.reshape(shape) for part, shape in zip(np.split(vector, ends[:-1]), shapes, strict=True)
    ]
    return list(map(Dense, parts[: len(like.layers)], parts[len(like.layers) :]))


def _batches(weights: Floats, steps: int, rng: np.random.Generator) -> Array:
    """Return (batches, rows) in which each row is as common as its weight asks. They may repeat."""
    count = min(steps, 2048) * BATCH_ROWS
    running = np.cumsum(weights)
    rows = np.searchsorted(running, (np.arange(count) + rng.random()) / count * running[-1])
    return rng.permutation(rows.clip(max=len(weights) - 1)).reshape(-1, BATCH_ROWS)


def _rates(schedule: Schedule) -> list[float]:
    done = (np.arange(schedule.steps) + 0.5) / schedule.steps
    shares = np.minimum(done / _WARM_SHARE, 1) * (1 + np.cos(np.pi * done)) / 2
    return list((schedule.rate * shares).tolist())
