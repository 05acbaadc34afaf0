import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier as Tree

from ensprune._io.matching import features_for
from ensprune._utils.errors import EnspruneWarning, InputError

X = pd.DataFrame(
    {"n": [1.5, 2, 3, 4] * 2, "code": pd.Series(["01", "2", "x", "NA"] * 2, dtype="O")}
)
Y = [0, 1] * 4


def encoding(columns):
    text = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())
    return make_pipeline(make_column_transformer((text, columns), remainder="passthrough"), Tree())


MODELS = {
    "names": encoding(["code"]),
    "positions": encoding([1]),
    "mask": encoding([False, True]),
    "slice": encoding(slice("code", "code")),
    "selector": encoding(make_column_selector(dtype_exclude="number")),
    "search": GridSearchCV(encoding(["code"]), {}, cv=2, scoring=lambda *_: 0),
    "voting": VotingClassifier([("a", encoding(["code"]))]),
    "two stages": make_pipeline(
        make_column_transformer(("passthrough", ["code"]), (StandardScaler(), ["n"])), encoding([0])
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_columns_are_typed_as_the_model_saw_them(read, name):
    model = MODELS[name].fit(X, Y)
    got = features_for(read("extra,CODE,n\nq,01,1.5\nq,2,2\n"), model)
    pd.testing.assert_frame_equal(got, X[:2])
    assert features_for(read("n,code\n1,\n"), model).dtypes.tolist() == [float, object]
    assert features_for(read("n,code\n1,NA\n2,2.0\n"), model)["code"].tolist() == ["NA", "2"]
    with pytest.raises(InputError, match="line 3, column 'n': 'many'"):
        features_for(read("n,code\n1,x\nmany,x\n"), model)


@pytest.mark.parametrize(
    ("text", "exclude", "message"),
    [
        ("n,other\n1,2\n", [], "lacks.*'code'"),
        ("n,code\n1,2\n", ["n"], "takes 'n' as a feature"),
        ("n,code,n\n1,2,3\n", [], "several columns named 'n'"),
        ("1,2,3\n", [], "takes 2 columns"),
    ],
)
def test_columns_that_do_not_fit(read, text, exclude, message):
    with pytest.raises(InputError, match=message):
        features_for(read(text), encoding(["code"]).fit(X, Y), exclude)


def test_a_named_model_warns_of_a_file_without_names(read):
    with pytest.warns(EnspruneWarning, match="no header"):
        got = features_for(read("1.5,01\n2,2\n"), encoding(["code"]).fit(X, Y))
    pd.testing.assert_frame_equal(got, X[:2])


def test_a_model_without_names_takes_columns_by_position(read):
    model = Tree().fit(np.eye(2), [0, 1])
    table = read("a,y,b\n1,x,TRUE\n")
    with pytest.warns(EnspruneWarning, match="in their order there: 'a', 'b'"):
        assert features_for(table, model, ["y"]).tolist() == [[1.0, 1.0]]
    assert features_for(read("1.5,2\n"), model).tolist() == [[1.5, 2.0]]
    with pytest.raises(InputError, match=r"takes 2 columns.*offers 3"):
        features_for(table, model)


def test_a_model_trained_without_a_header_predicts_without_the_label(read):
    model = Tree().fit(read("0,1.5,7\n1,2.5,8\n").features(["1"]), [0, 1])
    assert features_for(read("2.5,8\n"), model).to_numpy().tolist() == [[2.5, 8]]
    with pytest.warns(EnspruneWarning, match="in their order"):
        assert features_for(read("a,b\n2.5,8\n"), model).to_numpy().tolist() == [[2.5, 8]]
    with pytest.warns(UserWarning, match="'column_1' is skipped"):
        assert features_for(read("1,2.5,8\n"), model).to_numpy().tolist() == [[2.5, 8]]


def test_a_model_trained_on_an_index_column_still_gets_it(read):
    table = read(",a\n0,5\n1,6\n")
    frame = pd.read_csv(table.path)
    assert features_for(table, Tree().fit(frame, [0, 1])).equals(frame.astype(float))


class Custom(TransformerMixin, BaseEstimator):
    """A step as people write them: it records nothing of its columns."""

    def __init__(self, change):
        self.change = change

    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return self.change(X)


PAIRS = pd.DataFrame({"a": [0.5, 1.5], "b": [1.5, 0.5]})
SWAPPED = "b,a\n1.5,0.5\n0.5,1.5\n"


@pytest.mark.parametrize("first", ["passthrough", Custom(lambda X: X[["a"]].to_numpy())])
def test_names_count_behind_a_step_that_records_none(read, first):
    model = make_pipeline(first, Tree()).fit(PAIRS, [0, 1])
    assert model.predict(features_for(read(SWAPPED), model)).tolist() == [0, 1]


def test_a_custom_step_that_hands_names_on_never_gets_an_array(read):
    model = make_pipeline(Custom(lambda X: X), Tree()).fit(PAIRS, [0, 1])
    assert list(features_for(read(SWAPPED), model).columns) == ["b", "a"]


def test_a_custom_step_that_was_fitted_on_arrays_gets_one(read):
    model = make_pipeline(Custom(lambda X: X[:, :1]), Tree()).fit(PAIRS.to_numpy(), [0, 1])
    assert model.predict(features_for(read("0.5,1.5\n1.5,0.5\n"), model)).tolist() == [0, 1]


def test_the_names_that_lightgbm_makes_up_are_no_names(read):
    model = pytest.importorskip("lightgbm").LGBMRegressor(n_estimators=1, n_jobs=1, verbose=-1)
    with pytest.warns(EnspruneWarning, match="knows no column names"):
        got = features_for(read(SWAPPED), model.fit(np.eye(2), [0, 1]))
    assert got.tolist() == [[1.5, 0.5], [0.5, 1.5]]


def test_new_categories_get_a_warning_if_they_are_many_or_near_misses(read):
    model = encoding(["code"]).fit(X, Y)
    assert features_for(read("n,code\n1,x\n2,x\n3,y\n"), model)["code"].tolist() == ["x", "x", "y"]
    with pytest.warns(EnspruneWarning, match="line 3, column 'code': 'y' is new.*67%"):
        features_for(read("n,code\n1,x\n2,y\n3,z\n"), model)
    with pytest.warns(EnspruneWarning, match="'X' is new.*slip for 'x'"):
        features_for(read("n,code\n1,x\n2,x\n3,X\n"), model)


@pytest.mark.parametrize("kinds", [["z", "x", "y"], [30, 5, 7]])
@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_categories_reach_a_booster_behind_other_steps(read, library, kinds):
    module, codes = pytest.importorskip(library), np.arange(90) % 3
    rows = pd.DataFrame({"kind": pd.Categorical.from_codes(codes, kinds), "n": np.arange(90.0)})
    steps = make_column_transformer((StandardScaler(), ["n"]), remainder="passthrough")
    booster = (
        module.LGBMRegressor(n_estimators=3, verbose=-1, min_data_per_group=5)
        if library == "lightgbm"
        else module.XGBRegressor(n_estimators=3, enable_categorical=True)
    )
    model = make_pipeline(steps.set_output(transform="pandas"), booster).fit(rows, codes)
    table = read(rows.to_csv(index=False))
    if library == "xgboost" and not hasattr(module.Booster, "get_categories"):
        with pytest.raises(TypeError, match="does not record the categories of column"):
            features_for(table, model)
        return
    given = features_for(table, model)
    assert np.array_equal(model.predict(given), model.predict(rows))
