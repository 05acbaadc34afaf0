"""Draw a library, task, objective, columns, container and route; the library is the referee.

ENSPRUNE_DRAWS sets the seeds: a count such as 2000, or a range such as 500:1000.
"""

import os
import pickle
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pytest
from adapters.new_trees import random_trees
from adapters.opened import Opened
from numpy.testing import assert_allclose
from optional import optional
from scipy import sparse
from scipy.special import softmax
from sklearn import ensemble

import ensprune as ep
from ensprune._cli import main
from ensprune._compress.job import open_job
from ensprune._table import Table
from ensprune._utils.errors import UnsupportedError

SEEDS = range(*map(int, os.environ.get("ENSPRUNE_DRAWS", "48").split(":")))
TRAIN, ROWS = 150, 200
OBJECTIVES = {
    "RandomForest": ("criterion", ["squared_error", "poisson"]),
    "ExtraTrees": ("criterion", ["squared_error", "poisson"]),
    "Bagging": ("bootstrap_features", [False, True]),
    "GradientBoosting": ("loss", ["squared_error", "huber", "quantile", "absolute_error"]),
    "HistGradientBoosting": ("loss", ["squared_error", "poisson", "gamma", "absolute_error"]),
    "XGB": ("objective", ["reg:squarederror", "count:poisson", "reg:tweedie", "reg:gamma"]),
    "LGBM": ("objective", ["l2", "l1", "quantile", "poisson", "tweedie", "huber"]),
    "CatBoost": ("objective", ["RMSE", "MAE", "Poisson", "Tweedie:variance_power=1.5"]),
}
COLUMNS = {
    "float": lambda rng: rng.normal(size=ROWS).round(1),
    "float32": lambda rng: rng.normal(size=ROWS).astype(np.float32),
    "zeros": lambda rng: rng.normal(size=ROWS) * (rng.random(ROWS) < 0.5),
    "NaN": lambda rng: np.where(rng.random(ROWS) < 0.25, np.nan, rng.normal(size=ROWS).round(1)),
    "small integer": lambda rng: rng.integers(0, 4, ROWS),
    "large integer": lambda rng: rng.integers(2**24, 2**24 + 300, ROWS),
    "microseconds": lambda rng: 1.7e15 + rng.uniform(0, 3e13, ROWS).round(),
    "nanoseconds": lambda rng: rng.integers(17 * 10**17, 18 * 10**17, ROWS),
    "boolean": lambda rng: rng.random(ROWS) < 0.5,
    "text category": lambda rng: category(rng, ["north", "east", "south west", "7", "B"]),
    "number category": lambda rng: category(rng, [30, 5, 7, 100]),
    "ordered category": lambda rng: category(rng, ["low", "mid", "high"]).as_ordered(),
}
INTEGERS = ["small integer", "large integer", "nanoseconds"]


def category(rng, values):
    return pd.Categorical.from_codes(rng.integers(-1, len(values), ROWS), values)


def pick(rng, options):
    return options[rng.integers(len(options))]


@dataclass
class Draw:
    model: Any
    X: Any  # in the drawn container
    dense: Any  # the same, unless that is sparse
    y: np.ndarray
    library: str
    classifies: bool

    def answer(self, model, X):
        """Ask the library itself, without ensprune."""
        if hasattr(model, "fit"):
            return model.predict_proba(X) if self.classifies else model.predict(X)
        if self.library == "LGBM":
            answer = model.predict(X)
        elif len(np.unique(self.y)) == 3:
            answer = softmax(model.inplace_predict(X, predict_type="margin"), axis=1)
        else:
            answer = model.inplace_predict(X)
        return np.c_[1 - answer, answer] if self.classifies and answer.ndim == 1 else answer

    def assert_close(self, got, expected, in_float32=False):
        tolerance = 2e-5 if in_float32 or self.library == "XGB" else 1e-9
        assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


def draw_table(rng, library, container, task):
    kinds = list(COLUMNS)
    native = "categorical_features" in ensemble.RandomForestRegressor().get_params()
    by_category = library in ("HistGradientBoosting", "XGB", "LGBM") or (
        native and (library == "ExtraTrees" or (library == "RandomForest" and task != "three"))
    )
    if container != "frame" or not by_category:
        kinds = [kind for kind in kinds if "category" not in kind]
    if library == "GradientBoosting" or (container == "sparse" and library not in ("XGB", "LGBM")):
        kinds.remove("NaN")
    if container != "frame" and rng.random() < 0.25:
        kinds = INTEGERS
    chosen = [pick(rng, kinds) for _ in range(rng.integers(2, 6))]
    return pd.DataFrame({f"{kind} {j}": COLUMNS[kind](rng) for j, kind in enumerate(chosen)})


def draw_target(rng, table, task, library):
    numbers = table.apply(lambda c: c.cat.codes % 2 if c.dtype == "category" else c).astype(float)
    ranks = numbers.rank(pct=True).fillna(1).to_numpy()
    signal = 3 * ranks[:, 0] + 2 * (ranks[:, -1] > 0.5) + rng.normal(0, 0.2, ROWS)
    if task == "value":
        return np.exp(signal / 3)
    codes = pd.qcut(signal, 2 if task == "two" else 3, labels=False)
    return codes if library == "XGB" else np.array(pick(rng, [[0, 1, 2], ["b", "c", "a"]]))[codes]


def draw_estimator(rng, library, task, categorical):
    options = {"random_state": 0, "n_estimators": 4, "max_depth": 3}
    module = ensemble
    if library == "XGB":
        module = optional("xgboost")
        options |= {"n_jobs": 1, "enable_categorical": True, "tree_method": "hist"}
        variants = [{"missing": 0.0}, {"max_cat_to_onehot": 1}, {"num_parallel_tree": 2}]
        options |= pick(rng, [{}, {"booster": "dart"}, *variants])
    elif library == "LGBM":
        module = optional("lightgbm")
        options |= {"n_jobs": 1, "verbose": -1, "min_child_samples": 5, "min_data_per_group": 5}
        variants = [{"zero_as_missing": True}, {"use_missing": False}, {"max_cat_to_onehot": 1}]
        options |= pick(rng, [{}, {"boosting_type": "rf", "colsample_bytree": 0.9}, *variants])
    elif library == "CatBoost":
        module = optional("catboost")
        options |= {"thread_count": 1, "verbose": 0, "allow_writing_files": False}
        options["grow_policy"] = pick(rng, ["SymmetricTree", "Depthwise", "Lossguide"])
        options["nan_mode"] = pick(rng, ["Min", "Max"])
    elif library == "HistGradientBoosting":
        options["max_iter"] = options.pop("n_estimators")
    elif library == "Bagging":
        del options["max_depth"]
        options["max_samples"] = 0.2
    if categorical and module is ensemble:
        options["categorical_features"] = "from_dtype"
    if task != "value":
        return getattr(module, f"{library}Classifier")(**options)
    name, values = OBJECTIVES[library]
    return getattr(module, f"{library}Regressor")(**options, **{name: pick(rng, values)})


def draw(rng):
    library = pick(rng, [*OBJECTIVES, "XGB", "LGBM", "LGBM"])
    task = pick(rng, ["two", "three", "value"])
    container = pick(rng, ["frame", "frame", "array", "float32 array", "sparse"])
    if (library, container) == ("HistGradientBoosting", "sparse"):
        container = "frame"
    table = draw_table(rng, library, container, task)
    y = draw_target(rng, table, task, library)
    dense = table
    if container != "frame":
        whole = all(dtype.kind == "i" for dtype in table.dtypes) and container == "array"
        dense = table.to_numpy(np.float32 if "32" in container else int if whole else float)
    X = sparse.csr_matrix(dense) if container == "sparse" else dense
    model = draw_estimator(rng, library, task, "category" in table.dtypes.astype(str).tolist())
    model.fit(X[:TRAIN], y[:TRAIN])
    if library in ("XGB", "LGBM") and y.dtype.kind != "U" and rng.random() < 0.4:
        model = model.get_booster() if library == "XGB" else model.booster_
    return Draw(model, X, dense, y, library, task != "value")


def check_reading_and_rewriting(drawn, rng):
    opened = Opened(drawn.model)
    rows = opened.encode(drawn.X)
    drawn.assert_close(opened.trees.predict(rows), drawn.answer(drawn.model, drawn.X))
    trees = random_trees(opened, rows, rng, n_trees=3)
    built = pickle.loads(pickle.dumps(opened.build(trees)))
    drawn.assert_close(drawn.answer(built, drawn.X), trees.predict(rows))
    return built


def check_compressing(drawn):
    budget = max(Opened(drawn.model).trees.n_nodes * 3 // 4, 6)
    result = ep.compress(drawn.model, drawn.X[:TRAIN], drawn.y[:TRAIN], max_nodes=budget)
    assert result.n_nodes <= budget
    whole, small = (drawn.answer(model, drawn.X) for model in (drawn.model, result.model))
    if budget > 30 and whole.std(axis=0).max() > 0.05:
        whole, small = (np.ravel(answer - answer.mean(axis=0)) for answer in (whole, small))
        assert np.corrcoef(whole, small)[0, 1] > 0.5
    return result.model


def check_converting(drawn, rng):
    """Another library reads the rows as the parent did, or says that it cannot."""
    into = pick(rng, ["lightgbm", "xgboost", "sklearn"])
    optional(into)
    try:
        job = open_job(drawn.model, Table.of(drawn.X), into)
    except UnsupportedError:
        return
    rows = job.writer.encode(Table.of(drawn.X))
    trees = random_trees(job, rows, rng, n_trees=3)
    built = job.writer.build(trees)
    drawn.assert_close(drawn.answer(built, drawn.X), trees.predict(rows), into == "xgboost")


def check_export(drawn, model):
    runtime = optional("onnxruntime")
    X = drawn.dense
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(ep.to_onnx(model, X[:20]).SerializeToString(), options)
    table, inputs = pd.DataFrame(X), session.get_inputs()
    parts = [table] if len(inputs) == 1 else [table[[name]] for name in table]
    feed = {}
    for given, part in zip(inputs, parts, strict=True):
        text = given.type == "tensor(string)"
        cells = np.where(part.isna(), "" if text else np.nan, part.to_numpy(object))
        feed[given.name] = cells.astype(object if text else "f4" if "float" in given.type else "f8")
    drawn.assert_close(session.run(None, feed)[-1], drawn.answer(model, X), in_float32=True)


def check_command_line(drawn, model, rng, folder, capsys):
    # A file holds no float32 column or integer array, so the referee is given doubles too.
    X = drawn.dense
    if isinstance(X, pd.DataFrame):
        X = X.astype(dict.fromkeys(X.select_dtypes(np.float32), float))
    else:
        X = X.astype(float)
    X = X[~pd.DataFrame(X).isna().all(axis=1).to_numpy()]  # A row of empty cells is skipped.
    table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    table = table[table.columns[::-1]] if table is X else table
    data = folder / pick(rng, ["rows.csv", "rows.csv", "rows.parquet"])
    if data.suffix == ".csv":
        table.to_csv(data, index=False)
    else:
        optional("pyarrow")
        table.to_parquet(data)
    path = folder / "model.pkl"
    path.write_bytes(pickle.dumps(model))
    if hasattr(model, "save_model") and np.isnan(getattr(model, "missing", np.nan)):
        names = {"LGBM": ["m.txt"], "XGB": ["m.json", "m.ubj"], "CatBoost": ["m.cbm"]}
        path = folder / pick(rng, names[drawn.library])
        model.save_model(str(path))
    capsys.readouterr()
    flags = ["--proba"] * drawn.classifies
    code = main(["predict", str(path), str(data), "-o", str(folder / "out.csv"), *flags])
    error = capsys.readouterr().err
    if (
        code
        and drawn.library == "XGB"
        and not hasattr(optional("xgboost").Booster, "get_categories")
    ):
        assert "does not record the categories of column" in error
        return
    assert code == 0, error
    written = pd.read_csv(folder / "out.csv")
    got = written.iloc[:, 1:] if drawn.classifies else written.iloc[:, 0]
    drawn.assert_close(got.to_numpy(), drawn.answer(model, X), in_float32=True)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_drawn_model(seed, tmp_path, capsys):
    rng = np.random.default_rng(seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Tiny models are often poor ones.
        drawn = draw(rng)
        models = [drawn.model, check_reading_and_rewriting(drawn, rng)]
        if seed % 3 == 0:
            models.append(check_compressing(drawn))
        else:
            check_converting(drawn, np.random.default_rng(seed))
        check_export(drawn, pick(rng, models))
        if rng.random() < 0.5:
            check_command_line(drawn, pick(rng, models), rng, tmp_path, capsys)
