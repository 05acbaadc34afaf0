"""The user's own values reach an export's trees as they reach the model's."""

import pickle

import numpy as np
import pandas as pd
import pytest
from c_tools import needs, run
from optional import optional, table_for_sklearn
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import ensprune as ep

pytestmark = needs("cc")

RNG = np.random.default_rng(0)
N = 400
NOISE = RNG.normal(size=N)
KIND = RNG.integers(4, size=N)


@pytest.fixture(autouse=True)
def quick_builds(monkeypatch):
    monkeypatch.setenv("CC", "cc -U__AVX2__")


def booster():
    return ensemble.HistGradientBoostingRegressor(max_iter=5, min_samples_leaf=2)


def forest():
    return ensemble.RandomForestRegressor(3, max_depth=6, random_state=0)


def encoded(*first):
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    steps = make_column_transformer(
        (make_pipeline(*first, encoder), [0]), remainder=StandardScaler()
    )
    return make_pipeline(steps, forest())


def in_onnx(model, sample, texts):
    session = optional("onnxruntime").InferenceSession(
        ep.to_onnx(model, sample).SerializeToString()
    )
    return session.run(None, {"c": np.array(texts, object)[KIND, None], "x": NOISE[:, None]})[0]


@pytest.mark.parametrize("make", [booster, lambda: make_pipeline(StandardScaler(), forest())])
def test_decimals_that_lie_on_a_threshold_go_the_models_way(make):
    model = make().fit(NOISE.round(1)[:, None], np.sin(9 * NOISE))
    rows = np.arange(-300, 300)[:, None] / 100
    compiled = ep.to_c(model, rows[:1]).load()
    assert compiled.predict(rows.astype(np.float32)) == pytest.approx(model.predict(rows), abs=1e-5)


def test_floats_that_lie_on_a_threshold_are_not_taken_for_decimals():
    model = booster().fit(NOISE.round(1)[:, None], np.sin(9 * NOISE))
    rows = (np.arange(-300, 300)[:, None] / 100).astype(np.float32)
    assert ep.to_c(model, rows).load().predict(rows) == pytest.approx(model.predict(rows), abs=1e-5)


@pytest.mark.parametrize("n_rows", [1, N])
@pytest.mark.parametrize(("start", "step"), [(1.7e9, 1), (40.7, 1e-7), (0, 1e-50)])
def test_thresholds_that_share_a_float_are_refused(start, step, n_rows):
    rows = pd.DataFrame({"when": start + step * np.arange(N)})
    model = booster().fit(rows, np.arange(N) // 20 % 2)
    with pytest.raises(ep.EnspruneError, match="too few digits for column 'when'"):
        ep.to_c(model, rows[:n_rows])


@pytest.mark.parametrize("dtype", [int, float])
def test_timestamps_whose_thresholds_lie_apart_are_exported(dtype):
    hours = (1_700_000_001 + 3600 * np.arange(N)[:, None]).astype(dtype)
    model = booster().fit(hours, np.arange(N) // 20 % 2)
    compiled = ep.to_c(model, hours).load()
    rows = hours[0] + np.arange(0, 3600 * N, 37)[:, None]
    assert compiled.predict(rows) == pytest.approx(model.predict(rows), abs=1e-5)


def test_a_missing_mark_that_is_no_float_is_still_missing():
    rows = np.where(KIND == 0, -999.9, NOISE)[:, None]
    model = make_pipeline(SimpleImputer(missing_values=-999.9), forest()).fit(rows, NOISE)
    assert ep.to_c(model, rows).load().predict(rows) == pytest.approx(model.predict(rows), abs=1e-5)


@pytest.mark.parametrize("flags", [[], ["-march=native"]])
def test_a_threshold_next_to_zero_survives_fast_math(flags, tmp_path):
    rows = np.tile(np.float32([-1, 0, 1]), 50)[:, None]
    model = optional("xgboost").XGBRegressor(n_estimators=2, n_jobs=1).fit(rows, rows[:, 0] >= 0)
    ep.to_c(model, rows).save(tmp_path)
    (tmp_path / "main.c").write_text("""#include <stdio.h>
#include "model.h"
int main(void) {
    float zeros[129] = {0}, out[129];
    model_predict(zeros, 129, out);
    printf("%f %f", out[0], out[128]);
}
""")
    run("cc", "-ffast-math", *flags, "main.c", "model.c", cwd=tmp_path)
    printed = [float(word) for word in run("./a.out", cwd=tmp_path).split()]
    assert printed == pytest.approx([model.predict(rows)[1]] * 2, abs=1e-5)


def table(texts, dtype=object):
    return pd.DataFrame({"c": pd.Series(np.array(texts, object)[KIND], dtype=dtype), "x": NOISE})


@pytest.mark.parametrize("imputes", [False, True])
@pytest.mark.parametrize("nulls", [("c", None), ("c", np.nan), (None, np.nan)], ids=str)
def test_none_and_nan_are_read_as_the_model_reads_them(nulls, imputes):
    rows = table(["a", "b", *nulls])
    first = [SimpleImputer(strategy="constant", fill_value="a")] if imputes else []
    model = encoded(*first).fit(rows, KIND + NOISE / 9)
    fresh = table(["a", "z", None, np.nan])
    for sample in (rows, rows.dropna()):
        compiled = pickle.loads(pickle.dumps(ep.to_c(model, sample, layout="small").load()))
        assert compiled.predict(fresh) == pytest.approx(model.predict(fresh), abs=0.02)
    if nulls[0] is None:
        with pytest.raises(ep.EnspruneError, match="both None and NaN"):
            in_onnx(model, rows, "abcd")
    else:
        values = in_onnx(model, rows.dropna(), ["a", "b", "c", ""])
        assert values == pytest.approx(model.predict(rows), abs=1e-5)


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
@pytest.mark.parametrize("n_rows", [1, N])
def test_polars_and_arrow_keep_their_nulls(library, n_rows):
    columns = {"c": [[*"abc", None][kind] for kind in KIND], "x": NOISE}
    rows = table_for_sklearn(library, columns)
    model = encoded().fit(rows, KIND + NOISE / 9)
    expected = pytest.approx(model.predict(rows), abs=1e-5)
    sample = rows[np.argmin(KIND) :][:n_rows]
    assert ep.to_c(model, sample, layout="fast").load().predict(rows) == expected
    assert in_onnx(model, sample, [*"abc", ""]) == expected


@pytest.mark.parametrize("encodes", [True, False])
def test_intervals_are_categories(encodes):
    bands = list(pd.interval_range(0, 4))
    rows = table(bands, "category")
    model = (encoded() if encodes else booster()).fit(rows, KIND % 3 + NOISE / 9)
    expected = pytest.approx(model.predict(rows), abs=1e-5)
    code = ep.to_c(model, rows)
    assert '0 = "(0, 1]"' in code.header
    assert code.load().predict(rows) == expected
    assert in_onnx(model, rows, list(map(str, bands))) == expected


def test_none_survives_steps_that_onnx_runs_itself():
    optional("skl2onnx")
    rows = table([*"abc", None])
    model = encoded(SimpleImputer(strategy="constant", fill_value="a"))
    model.steps.insert(1, ("pca", PCA(4)))
    expected = model.fit(rows, KIND).predict(rows)
    assert in_onnx(model, rows, [*"abc", ""]) == pytest.approx(expected, abs=1e-5)
