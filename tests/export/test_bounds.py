"""An export clips a regressor's values where the model does."""

import numpy as np
import pytest
from c_tools import cortex_m4_bytes, needs
from optional import optional
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import GradientBoostingRegressor

import ensprune as ep
from ensprune._adapters.wrappers import unwrap
from ensprune._export.c.flash import FlashMeter
from ensprune._table import Table
from ensprune._task import Bounds

X = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
Y = np.exp(X[:, 0] / 2).astype(float)
CASES = {
    "both ends": (Bounds(0.7, 1.1), None),  # Their nearest floats lie outside them.
    "one end": (Bounds(-np.inf, 1.1), None),
    "logarithm": (Bounds(0.5, np.inf), (np.log1p, np.expm1)),
    "square root": (Bounds(0.9, 1.1), (np.sqrt, np.square)),
}


def bounded(case):
    bounds, functions = CASES[case]
    model = GradientBoostingRegressor(n_estimators=4, learning_rate=0.6)
    if functions:
        model = TransformedTargetRegressor(model, func=functions[0], inverse_func=functions[1])
    parts = unwrap(model.fit(X, Y)).with_bounds(bounds)
    return parts.wrap(parts.final)


@needs("cc")
@pytest.mark.parametrize("layout", ["fast", "small"])
@pytest.mark.parametrize("case", CASES)
def test_c_stays_within_the_bounds(case, layout, monkeypatch):
    monkeypatch.setenv("CC", "cc -U__AVX2__")
    model = bounded(case)
    expected = model.predict(X)
    values = ep.to_c(model, X, layout=layout).load().predict(X).astype(float)
    assert values == pytest.approx(expected, abs=1e-5 if layout == "fast" else 0.01)
    low, high = CASES[case][0]
    assert np.isinf(low) or values.min() >= expected.min()
    assert np.isinf(high) or values.max() <= expected.max()


@pytest.mark.parametrize("case", CASES)
def test_onnx_stays_within_the_bounds(case):
    model = bounded(case)
    session = optional("onnxruntime").InferenceSession(ep.to_onnx(model, X).SerializeToString())
    assert session.run(None, {"X": X})[0] == pytest.approx(model.predict(X), abs=1e-5)


@needs("cc", "arm-none-eabi-gcc")
@pytest.mark.parametrize("case", CASES)
def test_the_flash_counts_the_clipping(case, tmp_path):
    model = bounded(case)
    code = ep.to_c(model, X[:50], layout="small")  # the rows that the meter rounds on
    assert FlashMeter(model, Table.of(X)).bytes_of(model) == code.flash_bytes
    code.save(tmp_path)
    for floats in ((), ("-mfloat-abi=hard", "-mfpu=fpv4-sp-d16")):
        assert 0 <= code.flash_bytes - cortex_m4_bytes(tmp_path, *floats) < 300
