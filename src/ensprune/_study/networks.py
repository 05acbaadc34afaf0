"""Bagged networks with one tanh layer and a softmax output."""

from collections.abc import Iterator

import numpy as np
from scipy.special import softmax

from ensprune._study.bags import Bags
from ensprune._study.kernels import network
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError

_BLOCK_ROWS = 256  # few enough that a block's activations stay in the fastest cache
_LANES = 32  # a multiple of the rows that one pass of a vectorised loop takes


def rescale(train: Floats, other: Floats) -> tuple[Floats, Floats]:
    """Map each feature's range on the training rows to [-1, 1], and a constant feature to 0."""
    low = train.min(axis=0)
    high = train.max(axis=0)
    middle = (low + high) / 2
    reach = np.where(high > low, (high - low) / 2, np.inf)
    return (train - middle) / reach, (other - middle) / reach


def train(bags: Bags, other: Floats, hidden_units: int, **descent: float) -> Iterator[Array]:
    """Yield each network's probabilities for the rows of `other`."""
    X, other = rescale(bags.X, other)
    for counts, seed in zip(bags.counts, bags.seeds, strict=True):
        start = initial_layers((X.shape[1], hidden_units, bags.n_classes), seed)
        (first, second), _ = fit(start, X, bags.y, counts, **descent)
        # einsum, because the rounding of BLAS may depend on its threads.
        hidden = np.tanh(np.einsum("rf,uf->ru", other, first[:, :-1]) + first[:, -1])
        scores = np.einsum("ru,cu->rc", hidden, second[:, :-1]) + second[:, -1]
        yield softmax(scores, axis=1).astype(np.float32)


def initial_layers(sizes: tuple[int, int, int], seed: int) -> list[Floats]:
    """Draw weights as Glorot and Bengio (2010) do. A layer is (units, inputs + 1), bias last."""
    rng = np.random.default_rng(seed)
    return [
        rng.uniform(-1, 1, (units, inputs + 1)) * np.sqrt(6 / (inputs + units))
        for inputs, units in (sizes[:2], sizes[1:])
    ]


def fit(
    layers: list[Floats],
    X: Floats,
    y: Array,
    counts: Array,
    *,
    learning_rate: float,
    momentum: float,
    max_epochs: float,
    tol: float,
    n_iter_no_change: float,
) -> tuple[list[Floats], Floats]:
    """Train from `layers` on the rows, each `counts` times. Return the layers and the losses."""
    drawn = np.flatnonzero(counts)
    classes = len(layers[1])
    shares = counts[drawn, None] / counts.sum()
    inputs = _blocks(X[drawn])
    targets = _blocks(np.eye(classes)[y[drawn]] * shares)
    first, second = (_padded(layer) for layer in layers)
    rate = float(learning_rate)
    momentum = float(momentum)
    stop = int(max_epochs), float(tol), int(n_iter_no_change)
    losses = network.descend(first, second, inputs, targets, classes, rate, momentum, *stop)
    trained = [
        np.hstack([padded[: len(layer), : layer.shape[1] - 1], padded[: len(layer), -1:]])
        for padded, layer in zip((first, second), layers, strict=True)
    ]
    if not all(np.isfinite(values).all() for values in (losses, *trained)):
        raise InputError(f"A network diverged. Lower learning_rate, which is {learning_rate:g}.")
    return [layer.astype(float) for layer in trained], losses


def _round_up(count: int, step: int = network.TILE) -> int:
    return -(-count // step) * step


def _padded(layer: Floats) -> Array:
    """Add units and inputs of zero weight, which get no gradient, to fill the kernel's tiles."""
    units = len(layer)
    inputs = layer.shape[1] - 1
    padded = np.zeros((_round_up(units), _round_up(inputs) + 1), np.float32)
    padded[:units, :inputs] = layer[:, :-1]
    padded[:units, -1] = layer[:, -1]
    return padded


def _blocks(table: Floats) -> Array:
    """Lay (rows, columns) out as (blocks, columns, rows of a block), padded with zeros."""
    rows, columns = table.shape
    blocks = -(-rows // _BLOCK_ROWS)
    width = _round_up(-(-rows // blocks), _LANES)
    padded = np.zeros((blocks * width, _round_up(columns)), np.float32)
    padded[:rows, :columns] = table
    return np.ascontiguousarray(padded.reshape(blocks, width, -1).transpose(0, 2, 1))
