"""Each export is run here on rows that it was not verified on, and fed as the manual says."""

import re
import sys
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from adapters.opened import Opened
from optional import optional
from scipy import sparse
from sklearn import ensemble as sk
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline

import ensprune as ep
from ensprune._cli import main
from ensprune._train.train import train

onnx = pytest.importorskip("onnx")
ort = pytest.importorskip("onnxruntime")
xgb = pytest.importorskip("xgboost")
lgb = pytest.importorskip("lightgbm")

FEW = {"n_estimators": 6, "random_state": 0}
LGB = {**FEW, "verbose": -1, "n_jobs": 1, "min_child_samples": 5, "min_data_per_group": 5}
XGB = {**FEW, "n_jobs": 1}


def numbers(seed, classes=3, holes=True):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 4)).round(1)  # Many values then lie on a threshold.
    signal = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(scale=0.3, size=300)
    if holes:
        X[(rng.random(X.shape) < 0.1) | ((signal > 1)[:, None] & (np.arange(4) == 3))] = np.nan
    return X, np.digitize(signal, [0, 1][: classes - 1]) if classes else np.exp(signal / 3)


def table(seed, colours="abcdefgh"):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=300),
            "colour": rng.choice(list(colours), 300),
            "count": rng.choice([3, 10, 20, 70, 80], 300),
            "label": rng.choice(["up", "down"], 300),
        }
    )
    y = 1 * (X["size"] + 2 * X.colour.isin(list("adg")) + X["count"].isin([10, 80]) > 1.2)
    return X.mask((rng.random(X.shape) < 0.1) & [True, True, False, True]), y.to_numpy()


def run(exported, X):
    session = ort.InferenceSession(exported.SerializeToString())
    inputs = session.get_inputs()
    if inputs[0].name == "X":
        single = inputs[0].type == "tensor(float)"
        return session.run(None, {"X": np.asarray(X, "f4" if single else "f8")})
    feed = {
        given.name: X[[name]].astype(object).fillna("").to_numpy()
        if given.type == "tensor(string)"
        else X[[name]].to_numpy(float)
        for given, name in zip(inputs, X, strict=True)
    }
    return session.run(None, feed)


def check(model, sample, X):
    exported = ep.to_onnx(model, sample)
    onnx.checker.check_model(exported, full_check=True)
    got = run(exported, X)
    if not hasattr(model, "predict_proba"):
        np.testing.assert_allclose(got[0], model.predict(X), rtol=1e-5, atol=1e-6)
        return exported
    proba = model.predict_proba(X)
    np.testing.assert_allclose(got[1], proba, atol=2e-6)
    clear = np.diff(np.sort(proba)[:, -2:]).ravel() > 1e-5
    assert got[0][clear].tolist() == model.predict(X)[clear].tolist()
    return exported


def voters(forest):
    return [(f"depth{d}", clone(forest).set_params(max_depth=d)) for d in (1, 3, 5)]


CLASSIFIERS = [
    sk.RandomForestClassifier(**FEW),
    sk.ExtraTreesClassifier(**FEW, min_samples_leaf=3),
    sk.BaggingClassifier(**FEW, max_features=3),
    sk.GradientBoostingClassifier(**FEW),
    sk.HistGradientBoostingClassifier(max_iter=6),
    xgb.XGBClassifier(**XGB),
    xgb.XGBClassifier(**XGB, missing=0.1),
    lgb.LGBMClassifier(**LGB),
    lgb.LGBMClassifier(**LGB, zero_as_missing=True),
]
REGRESSORS = [
    sk.RandomForestRegressor(**FEW),
    sk.GradientBoostingRegressor(**FEW),
    sk.HistGradientBoostingRegressor(max_iter=6, loss="poisson"),
    xgb.XGBRegressor(**XGB, objective="reg:gamma"),
    lgb.LGBMRegressor(**LGB),
]


@pytest.mark.parametrize(
    ("model", "classes"),
    [*((m, k) for m in CLASSIFIERS for k in (2, 3)), *((m, 0) for m in REGRESSORS)],
    ids=lambda value: str(value) if isinstance(value, int) else type(value).__name__,
)
def test_parents_and_cut_models(model, classes):
    holes = not type(model).__name__.startswith("GradientBoosting")
    (X, y), (new, _) = numbers(0, classes, holes), numbers(1, classes, holes)
    check(model.fit(X, y), X[:20], new)
    opened = Opened(model)
    trees, rng = opened.trees, np.random.default_rng(0)
    link = {2: "logistic", 3: "softmax"}[classes] if trees.link == "mean" else trees.link
    width = 1 if link == "logistic" else trees.value.shape[1]
    base = np.full(1 if link == "logistic" else len(trees.base), 0.1)
    trees = replace(trees, link=link, base=base, value=rng.normal(size=(trees.n_nodes, width)) / 4)
    for share in (0.8, 0):
        cut = trees.cut(rng.random(trees.n_nodes) < 0.8, rng.random(trees.n_trees) < share)
        check(opened.build(cut), X[:20], new)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        (sk.AdaBoostClassifier(**FEW), 2),
        (sk.AdaBoostClassifier(**FEW), 3),
        (sk.VotingClassifier(voters(CLASSIFIERS[0]), voting="soft", weights=[1, 2, 4]), 3),
        (sk.VotingRegressor(voters(REGRESSORS[0])), 0),
    ],
)
def test_weighted_votes_and_their_pruned_forms(model, classes):
    (X, y), (new, truth) = numbers(0, classes, False), numbers(1, classes, False)
    check(model.fit(X, y), X[:20], new)
    check(ep.prune(model, new, truth, size=2).model, X[:20], new)


@pytest.mark.skipif(not hasattr(xgb.Booster, "get_categories"), reason="stores no categories")
def test_xgboost_categories_that_cannot_be_matched_are_refused():
    X = pd.DataFrame({"city": pd.Categorical(["Bern", "Zurich"] * 20)})
    model = xgb.XGBClassifier(**XGB, enable_categorical=True)
    with pytest.raises(Exception, match="known_categories"):
        run(ep.to_onnx(model.fit(X, [0, 1] * 20), X), pd.DataFrame({"city": ["Chur"]}))
    X["city"] = X["city"].cat.rename_categories({"Zurich": "Zürich"})
    with pytest.raises(ep.EnspruneError, match="ASCII"):
        ep.to_onnx(model.fit(X, [0, 1] * 20), X)


def test_boosters_without_wrappers():
    X, y = numbers(0, 2)
    booster = xgb.XGBClassifier(**XGB).fit(X, y).get_booster()
    proba = run(ep.to_onnx(booster, X), X)[1]
    np.testing.assert_allclose(proba[:, 1], booster.inplace_predict(X), atol=1e-6)
    booster = lgb.LGBMClassifier(**LGB).fit(X, y).booster_
    np.testing.assert_allclose(run(ep.to_onnx(booster, X), X)[1][:, 1], booster.predict(X), 1e-5)


@pytest.mark.parametrize("text", [True, False])
@pytest.mark.parametrize(
    "model",
    [
        sk.HistGradientBoostingClassifier(max_iter=6),
        xgb.XGBClassifier(**XGB, enable_categorical=True, max_cat_to_onehot=1),
        lgb.LGBMClassifier(**LGB, cat_smooth=1),
    ],
    ids=["histogram", "xgboost", "lightgbm"],
)
def test_categories_come_from_the_model_and_not_the_sample(model, text):
    (X, y), (new, _) = table(0), table(1)
    kinds = dict.fromkeys(["count", "colour", "label"][: 3 if text else 1], "category")
    X, new = X[["size", *kinds]], new[["size", *kinds]]
    model.fit(X.astype(kinds), y)
    assert (Opened(model).trees.category_set >= 0).any()
    stores_them = not isinstance(model, xgb.XGBModel) or hasattr(xgb.Booster, "get_categories")
    check(model, (X[:4] if stores_them else X).astype(kinds), new.astype(kinds))


@pytest.mark.parametrize("labels", [["no", "ja ✓"], [False, True], [-7, 2**40], [1.0, 2.0]])
def test_labels_keep_their_type_and_ties_go_to_the_first(labels):
    X, y = numbers(0, 2)
    model = sk.RandomForestClassifier(6, random_state=0).fit(X, np.array(labels)[y])
    new = numbers(1)[0]
    assert (model.predict_proba(new)[:, 0] == 0.5).any()
    got = run(ep.to_onnx(model, X), new)[0].tolist()
    assert got == model.predict(new).tolist()
    assert type(got[0]) is type(labels[0])


def test_a_target_far_from_zero_keeps_its_detail():
    X, y = numbers(0, 0)
    model = sk.HistGradientBoostingRegressor(max_iter=5).fit(X, y + 1e9)
    np.testing.assert_allclose(run(ep.to_onnx(model, X), X)[0], model.predict(X), 0, 1e-5)


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("base", ["forest", "tree"])
def test_trained_pipelines_with_empty_cells_and_unseen_text(base, regression):
    (X, y), (new, truth) = table(0), table(1, "abcdxyz")
    model = train(X, y, base, regression=regression, members=8)
    exported = check(ep.prune(model, new, truth, size=3).model, X[:30], new)
    names = [given.name for given in exported.graph.input]
    assert names == ["size", "colour", "count", "label_input"]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "step",
    [
        pre.StandardScaler(),
        pre.MinMaxScaler(clip=True),
        pre.RobustScaler(),
        pre.MaxAbsScaler(),
        SelectKBest(k=2),
        PCA(3),
    ],
    ids=lambda step: type(step).__name__,
)
def test_numeric_steps_move_no_row_across_a_threshold(step, dtype):
    (X, y), (new, _) = numbers(0), numbers(1)
    if isinstance(step, PCA):
        optional("skl2onnx")
    last = sk.RandomForestClassifier(**FEW) if isinstance(step, PCA) else xgb.XGBClassifier(**XGB)
    model = make_pipeline(SimpleImputer(add_indicator=True), step, last).fit(X.astype(dtype), y)
    check(model, X[:30].astype(dtype), new.astype(dtype))


@pytest.mark.parametrize(
    "encoder",
    [
        pre.OneHotEncoder(handle_unknown="ignore"),
        pre.OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=4),
        pre.OrdinalEncoder(
            handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
        ),
        pre.TargetEncoder(),
        make_pipeline(
            SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder(handle_unknown="ignore")
        ),
    ],
)
@pytest.mark.parametrize("last", [sk.RandomForestClassifier(**FEW), xgb.XGBClassifier(**XGB)])
def test_encoders(encoder, last):
    (X, y), (new, _) = table(0), table(1, "abcdxyz")
    columns = make_column_transformer(
        (encoder, ["label", "colour"]),
        (pre.OneHotEncoder(drop="first"), ["count"]),
        remainder=SimpleImputer(),
        sparse_threshold=1,
    )
    check(make_pipeline(columns, last).fit(X, y), X[:30], new)


def test_a_category_that_the_model_refuses_is_refused_by_the_export():
    X, y = table(0)
    model = make_pipeline(pre.OrdinalEncoder(), sk.RandomForestClassifier(**FEW)).fit(
        X[["colour"]], y
    )
    exported = check(model, X[["colour"]], table(1)[0][["colour"]])
    with pytest.raises(Exception, match="known_categories"):
        run(exported, pd.DataFrame({"colour": ["z"]}))


def with_python_step():
    steps = [("squash", pre.FunctionTransformer(np.sin)), ("trees", sk.ExtraTreesClassifier(5))]
    return Pipeline(steps)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (with_python_step(), r"'squash' \(FunctionTransformer\)"),
        (make_pipeline(pre.SplineTransformer(), sk.ExtraTreesClassifier(2)), "SplineTransformer"),
        (sk.BaggingClassifier(KNeighborsClassifier(), 2), "KNeighborsClassifier"),
        (sk.AdaBoostRegressor(n_estimators=2), "AdaBoostRegressor cannot be exported"),
        (sk.VotingClassifier([("a", KNeighborsClassifier())], voting="soft"), "holds a KNeighbors"),
        (sk.VotingClassifier([("a", sk.ExtraTreesClassifier(2))]), "VotingClassifier cannot be"),
    ],
)
def test_what_cannot_be_converted_is_named(model, message):
    X, y = numbers(0, holes=False)
    with pytest.raises(ep.EnspruneError, match=message):
        ep.to_onnx(model.fit(X, y), X)


@pytest.mark.parametrize("sample", [np.zeros((0, 4)), np.zeros(4), np.zeros((2, 3)), None])
def test_bad_samples(sample):
    with pytest.raises(ep.EnspruneError, match="X"):
        ep.to_onnx(sk.RandomForestClassifier(2).fit(*numbers(0)), sample)


def test_a_step_that_reads_documents_is_named():
    documents = ["red apple", "green pear"] * 5
    model = make_pipeline(TfidfVectorizer(), sk.ExtraTreesClassifier(2)).fit(documents, [0, 1] * 5)
    for sample in (documents, pd.Series(documents)):
        with pytest.raises(ep.EnspruneError, match=r"'tfidfvectorizer' \(TfidfVectorizer\)"):
            ep.to_onnx(model, sample)


def test_the_advice_on_sparse_rows_holds_for_xgboost():
    X, y = numbers(0, holes=False)
    rows, gaps = sparse.csr_matrix(X.clip(0)), np.where(X > 0, X, np.nan)
    model = xgb.XGBClassifier(**XGB).fit(rows, y)
    with pytest.raises(ep.EnspruneError, match="must be NaN and not 0"):
        ep.to_onnx(model, rows)
    proba = run(ep.to_onnx(model, gaps), gaps)[1]
    np.testing.assert_allclose(proba, model.predict_proba(rows), atol=1e-6)


def test_lost_nan_routing_is_caught_though_the_sample_has_no_nan(monkeypatch):
    from ensprune._export.onnx import trees

    write = trees._attributes
    monkeypatch.setattr(
        trees, "_attributes", lambda flat: write(replace(flat, missing_left=~flat.missing_left))
    )
    model = sk.RandomForestClassifier(**FEW).fit(*numbers(0))
    with pytest.raises(ep.EnspruneError, match=r"differs .* with missing values"):
        ep.to_onnx(model, numbers(1, holes=False)[0])


def test_an_export_that_differs_on_the_sample_is_not_returned(monkeypatch):
    from ensprune._export.onnx import trees

    write = trees._attributes
    monkeypatch.setattr(
        trees, "_attributes", lambda flat: write(replace(flat, value=flat.value * 1.01))
    )
    X, y = numbers(0, classes=0, holes=False)
    with pytest.raises(ep.EnspruneError, match=r"differs .* rows of X_sample, so"):
        ep.to_onnx(sk.GradientBoostingRegressor(**FEW).fit(X, y), X)


def test_a_broken_skl2onnx_costs_only_the_steps_that_need_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx", None)
    X, y = numbers(0, holes=False)
    check(make_pipeline(pre.StandardScaler(), sk.RandomForestClassifier(**FEW)).fit(X, y), X, X)
    with pytest.raises(ep.EnspruneError, match=r"'pca' .* needs skl2onnx"):
        ep.to_onnx(make_pipeline(PCA(2), sk.RandomForestClassifier(**FEW)).fit(X, y), X)


@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.float64])
def test_lightgbm_rounds_an_array_of_large_integers_and_no_other(dtype):
    X = np.random.default_rng(0).integers(2**25, 2**25 + 200, (600, 2)).astype(dtype)
    model = lgb.LGBMRegressor(**LGB).fit(X.astype(float), X[:, 0] % 16)
    assert not np.allclose(model.predict(X.astype(int)), model.predict(X.astype(float)))
    check(model, X[:10], X)
    check(model, pd.DataFrame(X[:10]), pd.DataFrame(X))


@pytest.mark.filterwarnings("error")
def test_probing_with_unseen_text_warns_of_nothing():
    X, y = table(0)
    encoder = pre.OneHotEncoder(handle_unknown="ignore", drop="first")
    steps = make_column_transformer((encoder, ["colour"]), (pre.StandardScaler(), ["count"]))
    check(make_pipeline(steps, sk.RandomForestClassifier(**FEW)).fit(X, y), X, X)


def test_the_command_writes_what_it_would_have_pickled(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (X, y), (new, truth) = table(0), table(1)
    joblib.dump(train(X, y, members=8), "model.joblib")
    new.assign(y=truth).to_csv("rows.csv", index=False)
    for name in ("small.onnx", "small.joblib"):
        assert main(["prune", "model.joblib", "rows.csv", "--size", "3", "-o", name]) == 0
    proba = joblib.load("small.joblib").predict_proba(X)
    np.testing.assert_allclose(run(onnx.load("small.onnx"), X)[1], proba, atol=1e-6)


@pytest.mark.parametrize("message", ["'squash'", "'onnx' extra"])
def test_the_command_fails_before_the_work(message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    X, y = numbers(0)
    joblib.dump(with_python_step().fit(X, y), "model.joblib")
    pd.DataFrame(X, columns=list("abcd")).assign(y=y).to_csv("rows.csv", index=False)
    monkeypatch.setattr("ensprune._prune.prune.prune", lambda *_, **__: pytest.fail("It pruned."))
    if "extra" in message:
        monkeypatch.setitem(sys.modules, "onnxruntime", None)
    command = ["prune", "model.joblib", "rows.csv", "--target", "y", "--size", "3"]
    assert main([*command, "-o", "small.onnx"]) == 2
    assert message in " ".join(capsys.readouterr().err.split())
    assert not Path("small.onnx").exists()


def test_the_example_in_the_manual(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "onnx.md").read_text()
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(re.search(r"```python\n(.*?)```", manual, re.S)[1], names)
    assert names["label"].tolist() == names["model"].predict(names["X"][:2]).tolist()
