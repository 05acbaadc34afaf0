"""The models that SQL and each language are tested on, with rows that their samples lack."""

from functools import cache

import numpy as np
import pandas as pd
from network_cases import mixed_rows, student, with_target
from optional import optional
from sklearn import ensemble, linear_model
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

ODD = [
    "it's",
    'a "b"\\',
    "*/ -- x",
    "line\nbreak",
    "</script>",
    "\\u0022 é 😀",
    "${HOME} %s {0}",
    "",
]
RNG = np.random.default_rng(0)
N = 240
ROWS, VALUES = mixed_rows(N)
ROWS["flag"] = VALUES + RNG.normal(size=N) > 0.5
SAMPLE = slice(40)


def _odd_names():
    X = pd.DataFrame({ODD[1]: ROWS.a, ODD[2]: ROWS.b, ODD[3]: RNG.choice(ODD, N).astype(object)})
    X.loc[::9, ODD[3]] = np.nan
    encoder = (pre.OneHotEncoder(handle_unknown="ignore"), [ODD[3]])
    steps = make_column_transformer(encoder, remainder="passthrough", sparse_threshold=0)
    y = np.array(ODD[:1] + ODD[4:6])[np.digitize(VALUES + X[ODD[3]].isin(ODD[::2]) * 2, [0, 2])]
    forest = ensemble.RandomForestClassifier(4, random_state=0)  # whose votes often tie
    return make_pipeline(steps, forest).fit(X, y), X.replace({ODD[3]: {ODD[0]: "unseen"}})


def _booster():
    X = ROWS.astype({"colour": "category", "town": "category"}).assign(c=ROWS.c.mask(ROWS.flag, 0))
    settings = {"min_data_per_group": 5, "min_child_samples": 5, "zero_as_missing": True}
    model = optional("lightgbm").LGBMClassifier(n_estimators=6, verbose=-1, n_jobs=1, **settings)
    return FixedThresholdClassifier(model, threshold=0.3).fit(X, VALUES > 0.5), X


def _network():
    columns = {"missing": ["a"], "categories": ["colour", "grade"], "effects": ["town"]}
    network = student(ROWS, VALUES, hidden=(5, 4), **columns)
    return with_target(network, ROWS, VALUES, func=np.log1p, inverse_func=np.expm1), ROWS


def _strict():
    X = ROWS.fillna(0)
    steps = make_column_transformer(
        (pre.OneHotEncoder(), ["colour", "town"]), remainder=pre.StandardScaler()
    )
    y = np.digitize(VALUES, [0, 1])
    return make_pipeline(steps, linear_model.LogisticRegression()).fit(X, y), X


def _deep():
    """Each split of these trees takes one row off, so they are as deep as they have rows."""
    X = np.arange(150.0)[:, None]
    y = np.arange(150) % 2 * 1.05 ** np.arange(150)[::-1]
    model = ensemble.GradientBoostingRegressor(n_estimators=1, max_depth=None)
    return model.fit(X, y), X


CASES = {
    "odd names": _odd_names,
    "booster": _booster,
    "network": _network,
    "strict": _strict,
    "deep": _deep,
}


@cache
def fitted(name):
    return CASES[name]()


def expected_of(model, X):
    """Return the model's probabilities or values."""
    return getattr(model, "predict_proba", model.predict)(X)


def records(X):
    """Return rows by name, as a caller would hold them: with None for a missing value."""
    frame = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X).add_prefix("x")
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
