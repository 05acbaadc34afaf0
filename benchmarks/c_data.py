"""The rows and the models that the benchmarks of C share."""

from pathlib import Path

import lightgbm
import numpy as np
from common import load
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.metrics import accuracy_score, r2_score

REGRESSION = ["california_housing", "cpu_act"]
CLASSIFICATION = ["adult", "magic", "phoneme", "spambase"]
CLASSIFICATION += ["letter", "penbased", "statlog_landsat", "wine_quality"]


class Split:
    """One set, with one of its five fifths held out. They are the fifths of compression.py."""

    def __init__(self, folder, name, fifth=0):
        X, y = load(next(Path(folder).glob(f"*/{name}.csv.gz")))
        self.regression = name in REGRESSION
        y = y.astype(float) if self.regression else np.unique(y, return_inverse=True)[1]
        fifths = np.array_split(np.random.default_rng(0).permutation(len(y)), 5)
        test = fifths.pop(fifth)
        train = np.concatenate(fifths)
        self.X = X[train]
        self.y = y[train]
        self.X_test = X[test]
        self.y_test = y[test]
        self.n_scores = 1 if self.regression or y.max() == 1 else y.max() + 1
        self.score = r2_score if self.regression else accuracy_score

    def forest(self, trees, **settings):
        kind = RandomForestRegressor if self.regression else RandomForestClassifier
        return kind(trees, random_state=0, **settings)

    def lightgbm(self, rounds, **settings):
        kind = lightgbm.LGBMRegressor if self.regression else lightgbm.LGBMClassifier
        return kind(n_estimators=rounds, n_jobs=1, verbose=-1, **settings)

    def points(self, model):
        """Test accuracy, or R², times 100."""
        return 100 * self.score(self.y_test, model.predict(self.X_test))
