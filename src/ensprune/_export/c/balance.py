"""Rescale a ReLU network, without changing its answers, so that 8-bit weights lose least.

A layer's weights share one step, so they should all be of about one size. A unit's incoming
weights can be multiplied by what its outgoing ones are divided by, and likewise for an input.
"""

from dataclasses import replace

import numpy as np

from ensprune._export.features import Feature, Line, read_features
from ensprune._export.floats import shortened
from ensprune._network import Dense, Network
from ensprune._utils.arrays import Array, Floats

# An input that the model does not clip is held to this many times the largest in the sample, where
# each is measured by its effect on the first layer.
HEADROOM = 1000
_SWEEPS = 10
_BIAS_SHARE = 1 / 16  # A bias has 8 more bits than a weight, and is allowed half of them.
_LEAST_SHARE = 1e-6  # Weights that are smaller than this share of the largest are not scaled up.


def grid_step(weights: Floats) -> float | None:
    """Return the step that all the weights are whole multiples of, from -127 to 127, if any."""
    largest = float(np.abs(weights).max()) or 1.0
    some = weights.ravel()[:64]  # These rule out most steps quickly.
    noise = 5e-7 * largest  # They may have been float32.
    for step in largest / np.arange(127, 0, -1):  # Folding the steps may have removed the largest.
        if _distance(some, step) < noise and _distance(weights, step) < noise:
            return float(step)
    return None


def _distance(weights: Floats, step: float) -> float:
    return float(np.abs(weights - np.rint(weights / step) * step).max())


def balanced(
    features: list[Feature], network: Network, rows: Array
) -> tuple[list[Feature], Network]:
    """Return features that all have limits, and the same network over those. `rows` is a sample.

    A number that the model clips keeps its line, which would otherwise need longer tables.
    """
    free = np.array([f.values is not None or np.isinf(f.largest) for f in features])
    values = np.nan_to_num(read_features(features, rows, np.float64))
    spreads = np.where(free & (values.std(axis=0) > 0), values.std(axis=0), 1)
    centred = [_centred(*own) for own in zip(features, values.T, strict=True)]
    features = [feature for feature, _ in centred]
    shifts = np.array([shift for _, shift in centred])

    (weights, biases), *rest = network.layers
    layers = [Dense(weights * spreads[:, None], biases + shifts @ weights), *rest]
    if network.link == "softmax":
        layers[-1] = _about_zero(layers[-1])
    (weights, biases), *rest = _equalised(layers)

    sizes = np.abs(weights).max(axis=1)
    top = sizes.max() or 1
    wanted = np.where(free, (sizes / top).clip(_LEAST_SHARE) / spreads, 1)
    gains = np.array([_storable(*own) for own in zip(features, wanted, strict=True)])
    seen = max(np.abs((values - shifts) * gains).max(), np.abs(biases).max() / top, 1)
    limit = 2 ** np.ceil(np.log2(HEADROOM * seen))
    features = [_scaled(f, gain, limit) for f, gain in zip(features, gains, strict=True)]
    first = Dense(weights / (spreads * gains)[:, None], biases)
    return features, replace(network, layers=(first, *rest))


def _centred(feature: Feature, values: Floats) -> tuple[Feature, float]:
    """Take its usual value from a feature, which would otherwise multiply a weight's rounding."""
    usual = float(np.median(values))
    if feature.values is not None:
        return replace(feature, values=(np.frombuffer(feature.values) - usual).tobytes()), usual
    if feature.line is None or np.isfinite(feature.line.limit):
        return feature, 0
    centre, scale, limit, missing = feature.line
    moved = float(np.float32(centre + usual / scale))
    if abs(shortened(moved) - moved) * scale <= values.std() / 2:
        moved = shortened(moved)
    shift = (moved - centre) * scale
    line = Line(moved, scale, limit, None if missing is None else missing - shift)
    return replace(feature, line=line), shift


def _about_zero(layer: Dense) -> Dense:
    """Adding the same to all the scores of a softmax changes nothing."""
    weights, biases = layer
    middles = (weights.max(axis=1) + weights.min(axis=1)) / 2
    return Dense(weights - middles[:, None], biases - biases.mean())


def _equalised(layers: list[Dense]) -> list[Dense]:
    """Make each hidden unit's largest weight in as large, for its layer, as its largest out."""
    layers = list(layers)
    for depth in list(range(len(layers) - 1)) * _SWEEPS:
        (weights, biases), following = layers[depth : depth + 2]
        incoming = np.maximum(np.abs(weights).max(axis=0), _BIAS_SHARE * np.abs(biases))
        gains = np.sqrt(_shares(np.abs(following.weights).max(axis=1)) / _shares(incoming))
        layers[depth] = Dense(weights * gains, biases * gains)
        layers[depth + 1] = following._replace(weights=following.weights / gains[:, None])
    return layers


def _shares(sizes: Floats) -> Floats:
    return np.asarray((sizes / (sizes.max() or 1)).clip(_LEAST_SHARE))


def _storable(feature: Feature, gain: float) -> float:
    """Adjust a gain so that it leaves a free line with a scale of 16 bits."""
    if feature.line is None or np.isfinite(feature.line.limit):
        return gain
    return shortened(feature.line.scale * gain) / feature.line.scale


def _scaled(feature: Feature, gain: float, limit: float) -> Feature:
    if feature.values is not None:
        return replace(feature, values=(np.frombuffer(feature.values) * gain).tobytes())
    if feature.line is None or np.isfinite(feature.line.limit):
        return feature
    centre, scale, _, missing = feature.line
    return replace(feature, line=Line(centre, scale * gain, limit, missing and missing * gain))
