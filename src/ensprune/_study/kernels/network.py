"""Full-batch training of a small network, in single precision.

Activations are (units, rows), so every inner loop runs along rows and vectorises. A layer is
(units, inputs + 1), with the bias last. Counts of units and inputs are multiples of `TILE`.
"""

from typing import Any

import numpy as np

from ensprune._utils.arrays import Array
from ensprune._utils.jit import summing_kernel

TILE = 4

# A plain literal would turn the arithmetic around it into double precision.
_ZERO, _HALF, _ONE, _TWO, _LIMIT = np.array([0, 0.5, 1, 2, 30], np.float32)
_LN2 = np.float32(np.log(2))
_LOG2E = np.float32(1 / np.log(2))
_EXP2 = tuple(np.cumprod(np.log(2) / np.arange(1, 7)).astype(np.float32))  # Taylor's, for 2 ** x
_ATANH = tuple((2 / np.arange(1, 12, 2)).astype(np.float32))


@summing_kernel
def descend(
    first: Array,
    second: Array,
    inputs: Array,
    targets: Array,
    classes: int,
    rate: float,
    momentum: float,
    epochs: int,
    tol: float,
    patience: int,
) -> Array:
    """Lower the cross-entropy by changing the layers in place, and return each epoch's loss.

    `inputs` and `targets` are (blocks, columns, rows). A row's target is its share of the weight,
    in the column of its class. Training stops once more than `patience` epochs in a row have not
    beaten the best loss by `tol`, as scikit-learn's does.
    """
    units = len(first)
    rows = inputs.shape[2]
    hidden = np.zeros((units, rows), np.float32)
    hidden_errors = np.zeros((units, rows), np.float32)
    output = np.zeros((len(second), rows), np.float32)
    scratch = np.zeros((3, rows), np.float32)
    backward = np.zeros((units, len(second) + 1), np.float32)
    first_gradient = np.zeros_like(first)
    second_gradient = np.zeros_like(second)
    losses = np.zeros(epochs)
    best = np.inf
    stalled = 0
    for epoch in range(epochs):
        for unit in range(units):
            for c in range(classes):
                backward[unit, c] = second[c, unit]
        for block in range(len(inputs)):
            _apply(first, inputs[block], hidden, units)
            _tanh(hidden)
            _apply(second, hidden, output, classes)
            losses[epoch] += _softmax_errors(output, targets[block], classes, scratch)
            _add_gradient(second_gradient, hidden, output, classes)
            _apply(backward, output, hidden_errors, units)
            _through_tanh(hidden_errors, hidden)
            _add_gradient(first_gradient, inputs[block], hidden_errors, units)
        _step(first, first_gradient, rate, momentum)
        _step(second, second_gradient, rate, momentum)
        stalled = stalled + 1 if losses[epoch] > best - tol else 0
        best = min(best, losses[epoch])
        if stalled > patience:
            return losses[: epoch + 1]
    return losses


@summing_kernel
def _step(layer: Array, gradient: Array, rate: float, momentum: float) -> None:
    """Move down the gradient, and keep a share of it for the next gradient to add to."""
    for unit in range(layer.shape[0]):
        for i in range(layer.shape[1]):
            layer[unit, i] -= np.float32(rate) * gradient[unit, i]
            gradient[unit, i] *= np.float32(momentum)


@summing_kernel
def _apply(layer: Array, x: Array, out: Array, units: int) -> None:
    """Set `out` to weights @ x + bias. Two units share each load of four inputs."""
    for u in range(0, units, 2):
        v = u + 1
        u_bias = layer[u, -1]
        v_bias = layer[v, -1]
        for r in range(x.shape[1]):
            out[u, r] = u_bias
            out[v, r] = v_bias
        for i in range(0, len(x), TILE):
            u0 = layer[u, i]
            u1 = layer[u, i + 1]
            u2 = layer[u, i + 2]
            u3 = layer[u, i + 3]
            v0 = layer[v, i]
            v1 = layer[v, i + 1]
            v2 = layer[v, i + 2]
            v3 = layer[v, i + 3]
            for r in range(x.shape[1]):
                x0 = x[i, r]
                x1 = x[i + 1, r]
                x2 = x[i + 2, r]
                x3 = x[i + 3, r]
                out[u, r] = out[u, r] + u0 * x0 + u1 * x1 + u2 * x2 + u3 * x3
                out[v, r] = out[v, r] + v0 * x0 + v1 * x1 + v2 * x2 + v3 * x3


@summing_kernel
def _add_gradient(gradient: Array, x: Array, errors: Array, units: int) -> None:
    """Add errors @ x.T to the weights' gradient, and the summed errors to the bias's."""
    for u in range(0, units, 2):
        v = u + 1
        u_bias = v_bias = _ZERO
        for r in range(x.shape[1]):
            u_bias = u_bias + errors[u, r]
            v_bias = v_bias + errors[v, r]
        gradient[u, -1] += u_bias
        gradient[v, -1] += v_bias
        for i in range(0, len(x), TILE):
            u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = _ZERO
            for r in range(x.shape[1]):
                x0 = x[i, r]
                x1 = x[i + 1, r]
                x2 = x[i + 2, r]
                x3 = x[i + 3, r]
                a = errors[u, r]
                b = errors[v, r]
                u0 = u0 + a * x0
                u1 = u1 + a * x1
                u2 = u2 + a * x2
                u3 = u3 + a * x3
                v0 = v0 + b * x0
                v1 = v1 + b * x1
                v2 = v2 + b * x2
                v3 = v3 + b * x3
            for j in range(TILE):
                gradient[u, i + j] += (u0, u1, u2, u3)[j]
                gradient[v, i + j] += (v0, v1, v2, v3)[j]


@summing_kernel
def _tanh(values: Array) -> None:
    for unit in range(values.shape[0]):
        for r in range(values.shape[1]):
            values[unit, r] = _ONE - _TWO / (_exp(_TWO * values[unit, r]) + _ONE)


@summing_kernel
def _through_tanh(hidden_errors: Array, hidden: Array) -> None:
    for unit in range(hidden_errors.shape[0]):
        for r in range(hidden_errors.shape[1]):
            hidden_errors[unit, r] *= _ONE - hidden[unit, r] * hidden[unit, r]


@summing_kernel
def _softmax_errors(scores: Array, targets: Array, classes: int, scratch: Array) -> Any:
    """Return the weighted cross-entropy, and replace the scores by its gradient."""
    top = scratch[0]
    total = scratch[1]
    weight = scratch[2]
    rows = scores.shape[1]
    loss = _ZERO
    for r in range(rows):
        top[r] = scores[0, r]
        total[r] = _ZERO
        weight[r] = _ZERO
    for c in range(classes):
        for r in range(rows):
            top[r] = scores[c, r] if scores[c, r] > top[r] else top[r]
            weight[r] += targets[c, r]
    for c in range(classes):
        for r in range(rows):
            gap = scores[c, r] - top[r]
            loss -= targets[c, r] * gap
            scores[c, r] = _exp(gap)
            total[r] += scores[c, r]
    for r in range(rows):
        loss += weight[r] * _log(total[r])
        weight[r] /= total[r]
    for c in range(classes):
        for r in range(rows):
            scores[c, r] = scores[c, r] * weight[r] - targets[c, r]
    return loss


# A call to the maths library would stop a loop from vectorising. These two work on a float's
# exponent bits and use a series for the rest.


@summing_kernel
def _exp(x: Any) -> Any:
    x = x if x < _LIMIT else _LIMIT
    x = (x if x > -_LIMIT else -_LIMIT) * _LOG2E
    whole = np.floor(x + _HALF)
    f = x - whole
    c = _EXP2
    series = _ONE + f * (c[0] + f * (c[1] + f * (c[2] + f * (c[3] + f * (c[4] + f * c[5])))))
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@summing_kernel
def _log(x: Any) -> Any:
    bits = np.float32(x).view(np.int32)
    mantissa = np.int32((bits & 0x7FFFFF) | 0x3F800000).view(np.float32)
    u = (mantissa - _ONE) / (mantissa + _ONE)
    s = u * u
    c = _ATANH
    series = c[0] + s * (c[1] + s * (c[2] + s * (c[3] + s * (c[4] + s * c[5]))))
    return np.float32(np.int32((bits >> 23) - 127)) * _LN2 + u * series
