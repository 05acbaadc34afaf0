"""One model with several outputs, from compression to reports and exports."""

from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
from c_tools import needs
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import ensprune as ep
from ensprune._adapters.measure import n_nodes
from ensprune._cli import main
from ensprune._compress.outputs import SeveralRuns

LEVELS = [0.1, 0.5, 0.9]


def table(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
    Y = pd.DataFrame({"step": 100.0 * (X.a > 0), "slope": X.b + X.c})
    return X, Y, (X.a + rng.normal(size=400)).to_numpy()


X, Y, NOISY = table(0)
X_TEST, Y_TEST, NOISY_TEST = table(1)


def targets(case, Y, noisy):
    if "quantiles" in case:
        return noisy
    return (Y > 0).astype(int) if "labels" in case else Y


def unfitted(case):
    if case.startswith("forest"):
        kind = RandomForestClassifier if "labels" in case else RandomForestRegressor
        return kind(10, random_state=0)
    if case.startswith("xgboost"):
        xgboost = pytest.importorskip("xgboost")
        quantiles = {"objective": "reg:quantileerror", "quantile_alpha": LEVELS}
        kind = xgboost.XGBClassifier if "labels" in case else xgboost.XGBRegressor
        return kind(n_estimators=20, max_depth=3, **(quantiles if "quantiles" in case else {}))
    catboost = pytest.importorskip("catboost")
    quiet = {"iterations": 30, "depth": 4, "verbose": 0, "allow_writing_files": False}
    if "labels" in case:
        return catboost.CatBoostClassifier(loss_function="MultiLogloss", **quiet)
    loss = "MultiQuantile:alpha=0.1,0.5,0.9" if "quantiles" in case else "MultiRMSE"
    return catboost.CatBoostRegressor(loss_function=loss, learning_rate=0.3, **quiet)


@cache
def compressed(case):
    parent = unfitted(case).fit(X, targets(case, Y, NOISY))
    return parent, ep.compress(parent, X, targets(case, Y, NOISY), max_nodes=120)


@pytest.mark.parametrize("library", ["forest", "xgboost", "catboost"])
def test_values_share_the_budget_where_it_gains_most(library):
    parent, result = compressed(library)
    assert result.n_nodes <= 120
    assert r2_score(Y_TEST, result.model.predict(X_TEST), multioutput="raw_values").min() > 0.85
    step, slope = map(n_nodes, result.model.estimators_)
    assert step < slope
    for report in result.report(X_TEST, Y_TEST), ep.compare(parent, result.model, X_TEST, Y_TEST):
        assert {one["name"] for one in report.to_dict()["outputs"]} == {"step", "slope"}


@pytest.mark.parametrize("library", ["forest", "xgboost", "catboost"])
def test_labels_stay_labels(library):
    answers = compressed(f"{library} labels")[1].model.predict(X_TEST)
    assert (answers == (Y_TEST > 0).to_numpy()).mean() > 0.9


@pytest.mark.parametrize("library", ["xgboost", "catboost"])
def test_quantiles_keep_their_coverage_and_never_cross(library):
    parent, result = compressed(f"{library} quantiles")
    assert (np.diff(result.model.predict(pd.concat([X_TEST, 5 * X_TEST]))) >= 0).all()
    covered = [(NOISY_TEST[:, None] <= m.predict(X_TEST)).mean(0) for m in (parent, result.model)]
    assert covered[1] == pytest.approx(covered[0], abs=0.06)
    reported = result.report(X_TEST, NOISY_TEST).to_dict()["coverage"]
    by_level = {one["quantile"]: one["smaller"] for one in reported}
    assert [by_level[level] for level in LEVELS] == pytest.approx(covered[1])


@pytest.mark.parametrize("case", ["forest", "forest labels", "xgboost quantiles"])
@pytest.mark.parametrize(
    "target",
    [
        "python",
        "sqlite",
        "onnx",
        pytest.param("small", marks=needs("cc")),
        pytest.param("fast", marks=needs("cc")),
        pytest.param("javascript", marks=needs("node")),
        pytest.param("java", marks=needs("javac", "java")),
        pytest.param("go", marks=needs("go")),
    ],
)
def test_every_export_is_run_against_the_model(case, target):
    model = compressed(case)[1].model
    if target == "onnx":
        pytest.importorskip("onnxruntime")
        assert ep.to_onnx(model, X).graph.output
    elif target in ("small", "fast"):
        assert ep.to_c(model, X, layout=target).verified
    elif target == "sqlite":
        assert ep.to_sql(model, X, dialect=target).verified
    else:
        assert ep.to_code(model, X, target).verified


def test_flash_is_shared_too():
    result = compressed("forest")[1].at(max_flash=1500)
    assert 1000 < ep.to_c(result.model, X, layout="small").flash_bytes <= 1500


@needs("cc")
def test_compiled_labels_are_the_models():
    model = compressed("forest labels")[1].model
    assert np.array_equal(ep.to_c(model, X).load().predict(X_TEST), model.predict(X_TEST))


def test_the_columns_of_y_are_matched_by_name():
    result = compressed("forest")[1]
    usual, swapped = (result.report(X_TEST, y).to_dict() for y in (Y_TEST, Y_TEST.iloc[:, ::-1]))
    assert usual["outputs"] == swapped["outputs"]


def test_quantiles_take_y_as_a_table_of_one_column():
    report = compressed("xgboost quantiles")[1].report(X_TEST, pd.DataFrame({"y": NOISY_TEST}))
    assert len(report.to_dict()["coverage"]) == len(LEVELS)


def test_a_bare_booster_of_several_labels_is_its_classifier():
    parent, result = compressed("xgboost labels")
    labels = targets("labels", Y, NOISY)
    small = ep.compress(parent.get_booster(), X, labels, max_nodes=120).model
    assert (small.predict(X_TEST) == result.model.predict(X_TEST)).mean() > 0.97


def test_the_outputs_share_their_inputs():
    result = compressed("xgboost")[1].at(max_inputs=2, max_nodes=60)
    assert len(result.inputs) == 2
    (unread,) = set(X) - set(result.inputs)
    shuffled = X_TEST.assign(**{unread: X_TEST[unread].to_numpy()[::-1]})
    assert np.array_equal(result.model.predict(shuffled), result.model.predict(X_TEST))
    assert r2_score(Y_TEST, result.model.predict(X_TEST)) > 0.65


def test_an_output_that_reads_none_of_the_inputs_is_a_constant():
    stump = RandomForestRegressor(1, max_depth=1, random_state=0)
    members = MultiOutputRegressor(stump).fit(X, Y)
    result = ep.compress(members, X, Y, max_inputs=1)
    assert result.inputs == ["a"]
    step, slope = result.model.predict(X_TEST).T
    assert r2_score(Y_TEST.step, step) > 0.9
    assert np.ptp(slope) == 0
    backwards = X[["c", "b", "a"]]
    result = ep.compress(members.fit(backwards, Y), backwards, Y, max_inputs=1)
    module = {}
    exec(ep.to_code(result.model, backwards, "python").source, module)
    assert module["predict"]({"a": 1}) == pytest.approx(result.model.predict(backwards * 0 + 1)[0])


def test_inputs_are_traced_through_the_steps_that_outputs_share():
    wide = X.assign(kind=np.resize(list("uvw"), len(X)))[["kind", "c", "a", "b"]]
    steps = make_column_transformer((OneHotEncoder(), ["kind"]), remainder="passthrough")
    parent = make_pipeline(steps, RandomForestRegressor(5, random_state=0)).fit(wide, Y)
    assert ep.compress(parent, wide, Y, max_inputs=3, max_nodes=60).inputs == ["c", "a", "b"]


def test_the_curve_ends_at_the_result():
    parent = compressed("forest")[0]
    result = ep.compress(parent, X, Y, max_nodes=120, validation=(X_TEST, Y_TEST))
    curve = result.curve()
    assert len(curve) > 3
    assert curve.nodes.is_monotonic_increasing
    last = curve.iloc[-1]
    assert (last.nodes, last.inputs) == (result.n_nodes, len(result.inputs))
    assert last.score == pytest.approx(r2_score(Y_TEST, result.model.predict(X_TEST)))
    assert last.flash_bytes == ep.to_c(result.model, X, layout="small").flash_bytes


def test_an_output_of_pure_noise_gets_few_nodes():
    targets = pd.DataFrame({"slope": Y.slope, "noise": NOISY_TEST})
    parent = RandomForestRegressor(10, random_state=0).fit(X, targets)
    slope, noise = map(n_nodes, ep.compress(parent, X, targets, max_nodes=300).model.estimators_)
    assert noise < slope / 10


def test_an_impossible_export_is_refused_before_the_work(tmp_path, monkeypatch, capsys):
    labels = pd.DataFrame({"three": np.digitize(X.a, [-0.5, 0.5]), "two": (X.b > 0).astype(int)})
    joblib.dump(RandomForestClassifier(3, random_state=0).fit(X, labels), tmp_path / "m.joblib")
    X.join(labels).to_csv(tmp_path / "rows.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(SeveralRuns, "serve", lambda *_: pytest.fail("The work began."))
    assert main(["compress", "m.joblib", "rows.csv", "--max-nodes", "50", "-o", "m.py"]) != 0
    assert "a value or two classes" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize("case", ["forest", "forest labels"])
@pytest.mark.filterwarnings("ignore::ensprune.EnspruneWarning")
def test_targets_in_another_order_are_refused(case):
    parent = compressed(case)[0]
    swapped = targets(case, Y, NOISY)[["slope", "step"]]
    with pytest.raises(ep.EnspruneError, match="follow 'step', 'slope'"):
        ep.compress(parent, X, swapped, max_nodes=50)
    with pytest.raises(ep.EnspruneError, match="follow 'step', 'slope'"):
        ep.compare(parent, parent, X, swapped)


def test_a_bad_cell_is_named_where_several_targets_are_inferred(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    joblib.dump(compressed("forest")[0], "m.joblib")
    X.join(Y).assign(a=["#DIV/0!", *X.a[1:]]).to_csv("rows.csv", index=False)
    assert main(["compress", "m.joblib", "rows.csv", "--max-nodes", "50"]) != 0
    assert "#DIV/0!" in capsys.readouterr().err


@pytest.mark.parametrize("budget", [{"max_inputs": 3}, {"max_nodes": 50_000}])
def test_the_result_is_no_larger_than_its_parent(budget):
    parent, result = compressed("xgboost")
    assert result.at(**budget).n_nodes <= n_nodes(parent)


def test_a_bare_booster_of_several_quantiles_is_compared():
    parent, result = compressed("xgboost quantiles")
    bare, wrapped = (
        ep.compare(one, result.model, X_TEST, NOISY_TEST).to_dict()["coverage"]
        for one in (parent.get_booster(), parent)
    )
    assert bare == wrapped


def test_an_onnx_file_of_several_labels_is_read_back():
    pytest.importorskip("onnxruntime")
    words = pd.DataFrame({"p": np.where(X.a > 0, "up", "down"), "q": np.where(X.b > 0, "l", "r")})
    model = MultiOutputClassifier(RandomForestClassifier(3, random_state=0)).fit(X, words)
    outputs = ep.compare(model, ep.to_onnx(model, X), X, words).to_dict()["outputs"]
    assert [one["whole"] for one in outputs] == [one["smaller"] for one in outputs]


def test_a_label_that_never_varied_has_no_nodes():
    labels = (Y > 0).astype(int).assign(never=0)
    with pytest.warns(UserWarning, match="present in all"):
        parent = OneVsRestClassifier(RandomForestClassifier(5, random_state=0)).fit(X, labels)
    assert 0 < ep.compress(parent, X, labels, max_nodes=30).n_nodes <= 30


def test_an_output_that_y_cannot_judge_is_named_and_the_curve_says_so():
    parent = compressed("forest")[0]
    training, held = (one.assign(slope=one.slope + 5) for one in (Y, Y_TEST))
    with pytest.warns(ep.EnspruneWarning, match="Output 'slope': The model is imitated"):
        result = ep.compress(parent, X, training, max_nodes=60, validation=(X_TEST, held))
    curve = result.curve()
    assert "against the parent" in curve.attrs["score"]
    expected = r2_score(parent.predict(X_TEST), result.model.predict(X_TEST))
    assert curve.score.iloc[-1] == pytest.approx(expected)
