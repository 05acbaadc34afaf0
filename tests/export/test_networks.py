"""Networks and linear models, in both layouts of C and in ONNX."""

import joblib
import numpy as np
import pytest
from c_tools import cortex_m4_bytes, needs, run
from network_cases import NUMBERS, fit_quietly, labels, mixed_rows, student, with_target
from sklearn import linear_model as linear
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

import ensprune as ep
from ensprune._adapters.wrappers import unwrap
from ensprune._cli import main
from ensprune._export.c.balance import HEADROOM, balanced
from ensprune._export.c.compiled import CompiledRegressor
from ensprune._export.c.flash import network_flash
from ensprune._export.c.integers import in_integers
from ensprune._export.export import check_exportable
from ensprune._export.features import read_features
from ensprune._export.lowering import lower
from ensprune._export.original import open_original
from ensprune._export.to_c import CBackend
from ensprune._table import Table
from ensprune._task import Bounds

X, Y = mixed_rows()
FULL = X[NUMBERS].fillna(X[NUMBERS].median())
EVERY_PART = {"missing": NUMBERS, "categories": ["colour", "grade"], "effects": ["town"]}


def mlp(kind, *hidden, **options):
    options = {"max_iter": 40, "learning_rate_init": 0.03, "random_state": 0} | options
    return kind(hidden_layer_sizes=hidden, **options)


def scaled(final, y):
    return fit_quietly(make_pipeline(pre.StandardScaler(), final), FULL, y), FULL


def behind_steps(final, y, rows=X, **parts):
    steps = make_column_transformer(*parts.values())
    return fit_quietly(make_pipeline(steps, final), rows, y), rows


def coded_first():
    """As for a parent that is only asked: text becomes codes, and an unseen one NaN."""
    coder = pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    encode = make_column_transformer(("passthrough", NUMBERS), (coder, ["colour", "town"]))
    encode.set_output(transform="pandas").set_params(verbose_feature_names_out=False)
    codes = encode.fit_transform(X)
    codes.iloc[:9, -2:] = np.nan
    inner = student(codes, Y, 2, categories=["colour"], effects=["town"])
    return make_pipeline(encode, inner), X


def bounded():
    model = with_target(student(X, Y, hidden=(9, 1)), X, Y, func=np.log, inverse_func=np.exp)
    return unwrap(model).with_bounds(Bounds(-0.5, 0.5)).wrap(unwrap(model).final), X


CASES = {
    "regressor": lambda: (student(X, Y), X),
    "every part": lambda: (student(X, Y, 3, (12, 5), **EVERY_PART), X),
    "no numbers": lambda: (student(X, Y, 2, (), [], categories=["town"], effects=["grade"]), X),
    "coded first": coded_first,
    "bounded": bounded,
    "own MLP": lambda: scaled(mlp(MLPClassifier, 20, 9), labels(Y, 4)),
    "identity": lambda: scaled(mlp(MLPRegressor, 5, 3, activation="identity"), Y),
    "bare": lambda: (linear.Ridge().fit(FULL.to_numpy(), Y.to_frame()), FULL.to_numpy()),
    "float32": lambda: (linear.Lasso(0.01).fit(FULL.astype("f4"), Y), FULL.astype("f4")),
    "poisson": lambda: scaled(linear.PoissonRegressor(), np.abs(Y)),
    "threshold": lambda: scaled(
        FixedThresholdClassifier(linear.LogisticRegression(), threshold=0.8), labels(Y, 2)
    ),
    "marks and rare categories": lambda: behind_steps(
        linear.LogisticRegression(),
        labels(Y, 3),
        X.fillna(-999),
        numbers=(
            make_pipeline(
                SimpleImputer(missing_values=-999, add_indicator=True), pre.RobustScaler()
            ),
            NUMBERS[:3],
        ),
        clipped=(pre.MinMaxScaler(clip=True), ["grade"]),
        text=(pre.OneHotEncoder(max_categories=3, drop="first"), ["town", "colour"]),
    ),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    return CASES[request.param]()


def answers(model, rows):
    return getattr(model, "predict_proba", model.predict)(rows).squeeze()


def lowered(model, rows):
    return lower(open_original(model, rows, "C"), CBackend())


def onnx_answers(model, rows):
    pytest.importorskip("onnxruntime")
    from ensprune._export.onnx.runtime import replies, start

    session = start(ep.to_onnx(model, rows[:50]).SerializeToString())
    return next(replies(session, Table.of(rows))).answers


@needs("cc")
def test_the_fast_layout_answers_as_the_model_does_on_new_rows(case):
    model, rows = case
    code = ep.to_c(model, rows[:50])
    assert code.comparisons == 0
    assert "weights and biases" in code.header
    np.testing.assert_allclose(answers(code.load(), rows), answers(model, rows), atol=2e-5)


def test_onnx_answers_as_the_model_does_on_new_rows(case):
    np.testing.assert_allclose(onnx_answers(*case), answers(*case), atol=2e-5)


@needs("cc")
def test_the_small_layout_stays_close_and_says_how_close(case):
    model, rows = case
    code = ep.to_c(model, rows, layout="small")
    expected = answers(model, rows)
    largest = np.abs(answers(code.load(), rows) - expected).max()
    assert code.change.largest == pytest.approx(largest, abs=1e-4)
    assert largest < (1e-4 if code.change.exact else 0.05 * np.ptp(expected))
    assert network_flash(model, Table.of(rows)) == code.flash_bytes


@needs("arm-none-eabi-gcc")
@pytest.mark.parametrize("layout", ["small", "fast"])
def test_flash_bytes_is_a_close_bound(case, layout, tmp_path):
    model, rows = case
    program = lowered(model, rows)
    code = CBackend(layout=layout).render(program, Table.of(rows)).code
    strict = ("-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-fstack-usage")
    code.save(tmp_path)
    sizes = []
    for floats in (["-mfloat-abi=soft"], ["-mfloat-abi=hard", "-mfpu=fpv4-sp-d16"]):
        sizes.append(cortex_m4_bytes(tmp_path, *floats, *strict))
        frames = (tmp_path / "m4.su").read_text().splitlines()
        assert sum(int(f.split()[1]) for f in frames if "classify" not in f) <= code.stack_bytes
    # Results of `compress` compete for every byte. A compiler folds much of a linear model away.
    slack = 100 if code.change and code.change.exact and not program.ending.curve else 160
    assert 0 <= code.flash_bytes - max(sizes) <= (slack if layout == "small" else 800)
    needed = run("arm-none-eabi-nm", "-u", "-j", "m4.o", cwd=tmp_path).split()
    assert set(needed) <= (set() if layout == "small" else {"memcpy", "memset"})


@needs("cc")
@pytest.mark.parametrize("name", ["every part", "bounded", "own MLP", "marks and rare categories"])
def test_the_sums_are_those_of_the_twin_however_wild_the_rows(name):
    model, sample = CASES[name]()
    program = lowered(model, sample)
    rows = program.inputs.rows(sample)
    network = in_integers(program, program.body, rows)
    rng = np.random.default_rng(0)
    wild = rng.choice([np.inf, -np.inf, 3e38, -3e38, np.nan, -0.0, -1], rows.shape)
    if name == "own MLP":
        wild[np.isnan(wild)] = 0  # It refuses NaN.
    rows = np.vstack([rows, wild, np.where(rng.random(rows.shape) < 0.3, wild, rows)], dtype="f4")
    expected = network.sums(rows)  # These have 64 bits, so they show any overflow.
    source = ep.to_c(model, sample, layout="small").source + (
        "void sums_predict(const float *row, size_t n_rows, float *out) {"
        "    for (sum_t all[N_INPUTS + N_UNITS]; n_rows--; row += N_COLUMNS, out += N_SCORES) {"
        "        sum_row(row, all);"
        "        __builtin_memcpy(out, all + N_INPUTS + N_UNITS - N_SCORES, 4 * N_SCORES);"
        "}}"
    )
    compiled = CompiledRegressor(source, "sums", program.inputs, expected.shape[1])
    np.testing.assert_array_equal(compiled.outputs(rows).view(np.int32), expected)


def test_weights_on_a_grid_are_stored_exactly_and_others_in_as_many_bytes():
    model = student(X, Y, 3, (12, 5), **EVERY_PART)
    program = lowered(model, X)
    network = in_integers(program, program.body, program.inputs.rows(X))
    assert network.exact
    for stored, real in zip(network.layers[1:], model[-1].coefs_[1:], strict=True):
        np.testing.assert_allclose(stored.weights * np.abs(real).max() / 127, real)
    before = network_flash(model, Table.of(X))
    for weights in model[-1].coefs_:
        weights += np.random.default_rng(0).normal(size=weights.shape)
    assert network_flash(model, Table.of(X)) == before


def test_a_scaled_number_costs_four_bytes_beside_its_weights():
    rows = np.random.default_rng(0).normal(size=(50, 24)) * 2.0 ** np.arange(24) + np.arange(24)
    frame = X.iloc[:50, :0].assign(**{f"x{j}": rows[:, j] for j in range(24)})

    def flash(count):
        model = student(frame, Y[:50], numbers=list(frame)[:count])
        imputer, scaler = model[0].named_transformers_["numbers"]
        imputer.statistics_ = np.arange(count, dtype=float)
        scaler.min_ = -imputer.statistics_ * scaler.scale_
        return network_flash(model, Table.of(frame))

    assert flash(24) - flash(12) == 12 * (4 + 6)


def test_balancing_keeps_the_answers_and_saves_units_of_unlike_sizes():
    model, rows = scaled(mlp(MLPRegressor, 8), Y)
    gains = 10.0 ** np.arange(-4, 4)
    final = model[-1]
    final.coefs_ = [final.coefs_[0] * gains, final.coefs_[1] / gains[:, None]]
    final.intercepts_[0] *= gains
    program = lowered(model, rows)
    inputs = program.inputs.rows(rows)
    features, network = balanced(program.features, program.body, inputs)
    expected = model.predict(rows)
    rescaled = network.predict(read_features(features, inputs, float))
    np.testing.assert_allclose(rescaled, expected, atol=1e-4)
    rounded = in_integers(program, program.body, inputs).predict(inputs)
    assert np.abs(rounded - expected).max() < 0.05 * expected.std()


@needs("cc")
@pytest.mark.parametrize("n_rows", [1, 200])
def test_the_small_layout_follows_an_input_far_beyond_the_sample(n_rows):
    model, rows = scaled(mlp(MLPRegressor, 16, 16), Y)
    compiled = ep.to_c(model, rows[:n_rows], layout="small").load()
    for reach in (1, HEADROOM / 10):
        far = rows.mean() + reach * (rows - rows.mean())
        expected = model.predict(far)
        assert np.abs(compiled.predict(far) - expected).max() < 0.05 * expected.std()


@needs("cc")
def test_a_large_change_is_warned_of():
    model, rows = scaled(mlp(MLPRegressor, 2), Y)
    first = np.array([[1000, 1000], [1, 0], [0, 1], [0, 0]], float)  # Only their difference counts.
    model[-1].coefs_ = [first, np.array([[1.0], [-1.0]])]
    model[-1].intercepts_[0][:] = 5000
    model[-1].coefs_[0][1:3] += 700
    with pytest.warns(UserWarning, match="8-bit weights"):
        ep.to_c(model, rows, layout="small")


@needs("cc")
@pytest.mark.parametrize("activation", ["tanh", "logistic"])
def test_smooth_units_convert_except_to_the_small_layout(activation):
    model, rows = scaled(mlp(MLPClassifier, 9, 3, activation=activation), labels(Y, 2))
    expected = model.predict_proba(rows)
    np.testing.assert_allclose(ep.to_c(model, rows).load().predict_proba(rows), expected, atol=2e-5)
    with pytest.raises(ep.EnspruneError, match="takes only ReLU networks"):
        check_exportable(CBackend(layout="small"), model, rows)
    np.testing.assert_allclose(onnx_answers(model, rows), expected, atol=1e-9)


def test_onnx_runs_a_step_that_does_not_fold():
    pytest.importorskip("skl2onnx", exc_type=ImportError)
    model = make_pipeline(PCA(3), linear.LinearRegression()).fit(FULL, Y)
    np.testing.assert_allclose(onnx_answers(model, FULL), model.predict(FULL), atol=1e-6)


@pytest.mark.parametrize(
    ("final", "y", "reason"),
    [
        (linear.Ridge(), np.c_[Y, Y], "several outputs"),
        (mlp(MLPClassifier, 3), np.c_[Y > 0, Y > 1], "several outputs"),
        (linear.SGDClassifier(), labels(Y, 2), "loss='log_loss'"),
        (linear.RidgeClassifier(), labels(Y, 2), "values or probabilities"),
    ],
)
def test_other_linear_models_are_refused_with_the_reason(final, y, reason):
    with pytest.raises(ep.EnspruneError, match=reason):
        ep.to_c(*scaled(final, y))


@needs("cc")
def test_a_column_with_too_many_digits_for_float32_is_refused():
    rows = FULL.assign(a=FULL["a"] * 100 + 1.7e9)
    model = make_pipeline(pre.StandardScaler(), linear.Ridge()).fit(rows, Y)
    with pytest.raises(ep.EnspruneError, match="too few digits"):
        ep.to_c(model, rows)


@needs("cc")
def test_the_command_exports_a_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    joblib.dump(student(X, Y, 3, **EVERY_PART), "model.joblib")
    X.to_csv("rows.csv", index=False)
    words = "export model.joblib rows.csv -o net.c --layout small"
    assert main(words.split()) == 0
    assert "net_classify" in (tmp_path / "net.h").read_text()
