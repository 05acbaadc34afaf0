"""Steps of any package are folded into an export, or are left out by `keep_steps=False`."""

import numpy as np
import pandas as pd
import pytest
from c_tools import needs
from optional import optional
from sklearn import ensemble, linear_model
from sklearn import preprocessing as pre
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

import ensprune as ep
from ensprune._cli import main

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:feature_engine")

RNG = np.random.default_rng(0)
N = 400
X = pd.DataFrame(
    {
        "income": RNG.lognormal(3, 1, N).round(2),
        "age": RNG.integers(18, 70, N),
        "town": RNG.choice(list("abcdefgh"), N, p=[0.3, 0.2, 0.2, 0.1, 0.1, 0.05, 0.03, 0.02]),
        "zone": RNG.choice([7, 12, 30, 41, 55], N),
    }
).astype({"town": object})
VALUES = np.log(X.income) + X.age / 30 + X.town.isin(list("bdg")) * 2 + (X.zone % 2)
Y = (VALUES + RNG.normal(scale=0.3, size=N) > VALUES.median()).astype(int)
NUMBERS = ["income", "age"]
RANKS = {"a": 3, "b": 9, "c": 1, "d": 8, "e": 2, "f": 4, "g": 7, "h": 0}


def on(columns, step):
    return make_column_transformer((step, columns))


def encoder(name, **options):
    return lambda: getattr(optional("category_encoders"), name)(cols=["town", "zone"], **options)


def engine(*steps):
    def make(module, name, options):
        return getattr(optional(f"feature_engine.{module}"), name)(**options)

    return lambda: make_pipeline(*(make(*step) for step in steps))


def ranked(rows):
    return rows.assign(town=rows.town.map(RANKS))


class Ranking(TransformerMixin, BaseEstimator):
    _RANKS = RANKS

    def fit(self, rows, y=None):
        self.fitted_ = True
        return self

    def transform(self, rows):
        return rows.town.map(self._RANKS).to_frame()


class Inheriting(Ranking):
    pass


BY_MEAN = ("encoding", "MeanEncoder", {"unseen": "encode"})
STEPS = {
    "log1p": lambda: on(NUMBERS, pre.FunctionTransformer(np.log1p)),
    "log, then imputed and scaled": lambda: on(
        NUMBERS,
        make_pipeline(pre.FunctionTransformer(np.log), SimpleImputer(), pre.StandardScaler()),
    ),
    "Yeo-Johnson": lambda: on(NUMBERS, pre.PowerTransformer()),
    "Box-Cox": lambda: on(NUMBERS, pre.PowerTransformer("box-cox")),
    "quantiles": lambda: on(
        NUMBERS, pre.QuantileTransformer(n_quantiles=50, output_distribution="normal")
    ),
    "ordinal bins": lambda: on(NUMBERS, pre.KBinsDiscretizer(encode="ordinal", strategy="uniform")),
    "one-hot bins": lambda: on(NUMBERS, pre.KBinsDiscretizer(strategy="kmeans")),
    "a narrow band": lambda: on(
        ["income"], pre.FunctionTransformer(lambda rows: (rows >= 30) & (rows <= 32))
    ),
    "a sentinel": lambda: on(
        NUMBERS, pre.FunctionTransformer(lambda rows: rows.replace(40, np.nan))
    ),
    "whole numbers": lambda: on(NUMBERS, pre.FunctionTransformer(lambda rows: rows.astype(int))),
    "a user's class": lambda: on(["town"], Inheriting()),
    "a user's mapping": lambda: pre.FunctionTransformer(ranked),
    "target": encoder("TargetEncoder"),
    "binary": encoder("BinaryEncoder"),
    "strict": encoder("OrdinalEncoder", handle_unknown="error"),
    "encoded, then a power": lambda: make_pipeline(
        encoder("CountEncoder")(), pre.PowerTransformer()
    ),
    "imputed, rare and mean": engine(
        ("imputation", "MeanMedianImputer", {}),
        ("imputation", "CategoricalImputer", {}),
        ("encoding", "RareLabelEncoder", {"n_categories": 3}),
        BY_MEAN,
    ),
    "clipped": engine(("outliers", "Winsorizer", {"tail": "both", "fold": 1.5}), BY_MEAN),
}


def forest():
    return ensemble.RandomForestClassifier(4, max_depth=6, random_state=0)


def in_python(code):
    module = {}
    exec(code.source, module)
    return lambda rows: np.array(list(map(module["predict_proba"], rows.to_dict("records"))))


@pytest.mark.parametrize("name", STEPS)
def test_a_step_is_folded_for_rows_that_the_sample_does_not_show(name):
    model = make_pipeline(STEPS[name](), forest()).fit(X, Y)
    exported = in_python(ep.to_code(model, X[:4], "python"))
    assert exported(X) == pytest.approx(model.predict_proba(X), abs=1e-12)


@needs("cc")
@pytest.mark.parametrize("name", ["log1p", "one-hot bins", "binary"])
def test_the_other_targets_take_them_too(name):
    model = make_pipeline(STEPS[name](), forest()).fit(X, Y)
    compiled = ep.to_c(model, X).load()
    assert compiled.predict_proba(X) == pytest.approx(model.predict_proba(X), abs=1e-6)
    assert ep.to_sql(model, X, dialect="sqlite").verified
    optional("onnxruntime")
    assert len(ep.to_onnx(model, X).graph.input) == X.shape[1]


def test_a_number_outside_a_function_s_domain_is_missing_as_in_the_model():
    model = make_pipeline(STEPS["log, then imputed and scaled"](), forest()).fit(X, Y)
    rows = X.assign(income=-X.income)
    with np.errstate(invalid="ignore"):
        expected = model.predict_proba(rows)
    assert in_python(ep.to_code(model, X, "python"))(rows) == pytest.approx(expected)


def test_a_linear_model_takes_encoders_but_no_curve():
    model = make_pipeline(STEPS["target"](), linear_model.LogisticRegression(max_iter=500))
    exported = in_python(ep.to_code(model.fit(X, Y), X[:4], "python"))
    assert exported(X) == pytest.approx(model.predict_proba(X), abs=1e-9)
    curved = make_pipeline(STEPS["log1p"](), linear_model.LogisticRegression()).fit(X, Y)
    with pytest.raises(ep.EnspruneError, match=r"'income' goes through a step.*keep_steps=False"):
        ep.to_sql(curved, X)


@pytest.mark.parametrize(
    ("columns", "step", "reason"),
    [
        (["age"], pre.FunctionTransformer(lambda rows: (rows % 7).isin([5, 6])), "order"),
        (
            ["town"],
            pre.FunctionTransformer(lambda rows: rows.town.str.contains("g|h").to_frame()),
            "letters",
        ),
        (NUMBERS, PCA(), "from several columns"),
        (NUMBERS, pre.FunctionTransformer(np.square), "does not keep the order"),
        (
            ["age"],
            pre.FunctionTransformer(lambda rows: rows + (len(rows) == N)),
            "other columns or rows",
        ),
        (["town"], pre.FunctionTransformer(lambda rows: rows.map(len, "ignore")), "letters"),
    ],
)
def test_any_other_step_is_refused_with_the_way_out(columns, step, reason):
    model = make_pipeline(on(columns, step), forest()).fit(X, Y)
    with pytest.raises(ep.EnspruneError, match=f"({reason}).*keep_steps=False"):
        ep.to_code(model, X, "python")


def test_a_flag_of_two_columns_is_refused_though_the_sample_never_sets_it():
    both = pre.FunctionTransformer(lambda rows: ((rows.income > 60) & (rows.age > 60)).to_frame())
    flagged = both.transform(X)[0]
    model = make_pipeline(both, forest()).fit(X, flagged)
    with pytest.raises(ep.EnspruneError, match="no one column changes"):
        ep.to_code(model, X[(X.income < 60) & (X.age < 60)], "python")


def mixing():
    steps = make_column_transformer((PCA(), NUMBERS), (pre.OneHotEncoder(), ["town"]))
    return make_pipeline(steps, forest())


def catboost():
    settings = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return optional("catboost").CatBoostClassifier(20, cat_features=["town"], **settings)


@pytest.mark.parametrize(
    "make", [mixing, lambda: FixedThresholdClassifier(mixing(), threshold=0.8), catboost]
)
def test_without_its_steps_a_model_reaches_every_target(make):
    parent = make().fit(X, Y)
    with pytest.raises(ep.EnspruneError, match="keep_steps=False"):
        ep.to_sql(parent, X)
    small = ep.compress(parent, X, max_nodes=150, keep_steps=False).model
    assert np.mean(small.predict(X) == parent.predict(X)) > 0.9
    assert in_python(ep.to_code(small, X, "python"))(X) == pytest.approx(small.predict_proba(X))


def test_the_command_names_its_own_flag(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    optional("joblib").dump(mixing().fit(X, Y), "model.joblib")
    X.assign(y=Y).to_csv("rows.csv", index=False)
    command = "compress model.joblib rows.csv --max-nodes 40 -o small.sql --dialect sqlite"
    assert main(command.split()) != 0
    assert "--no-steps" in capsys.readouterr().err
    assert main([*command.split(), "--no-steps"]) == 0
    assert '"town"' in (tmp_path / "small.sql").read_text()
