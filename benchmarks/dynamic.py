"""Dynamic selection: its agreement with DESlib, its speed, and its accuracy.

Usage: python benchmarks/dynamic.py agreement DATA | speed | accuracy DATA

The first two need DESlib 0.3.7, which is best installed in an environment of its own.
"""

import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from common import best_times, load, mean_interval, show_machine
from scipy.spatial.distance import cdist
from sklearn.datasets import make_classification
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Perceptron
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import validate_data
from threadpoolctl import threadpool_limits

import ensprune as ep
from ensprune._dynamic.rules import RULES

K = 7
COMPARED_SETS = ("banknote", "phoneme", "ring", "segment", "vehicle", "wdbc", "yeast")
MOST_ROWS = 2000


class OrderedNeighbours:
    """A search for DESlib that orders equally near rows as ensprune does."""

    def __init__(self, n_neighbors):
        pass

    def fit(self, X, y):
        self.references = X

    def kneighbors(self, X, n_neighbors, return_distance):
        distances = cdist(X, self.references)
        # META-DES takes a validation row's nearest neighbour to be the row itself.
        if np.array_equal(X, self.references):
            np.fill_diagonal(distances, -1)
        nearest = np.argsort(distances, axis=1, kind="stable")[:, :n_neighbors]
        return np.take_along_axis(distances, nearest, axis=1), nearest


def reference(rule, ensemble, search="knn"):
    """Return DESlib's version of a rule. Its MCB is told to take the first best member."""
    from deslib import base, dcs, des

    # scikit-learn 1.7 turned this method into a function.
    base.BaseDS._validate_data = validate_data
    classes = {
        "ola": dcs.OLA,
        "lca": dcs.LCA,
        "rank": dcs.Rank,
        "mcb": partial(dcs.MCB, selection_method="best"),
        "knora_e": des.KNORAE,
        "knora_u": des.KNORAU,
        "des_p": des.DESP,
        "knop": des.KNOP,
        "meta_des": des.METADES,
    }
    return classes[rule](ensemble, k=K, n_jobs=1, knn_classifier=search)


def split(path, seed=0):
    """Return training, validation and test rows: a half and two quarters."""
    X, y = load(path)
    X = SimpleImputer().fit_transform(X).astype(float)
    codes = np.unique(y, return_inverse=True)[1]
    rows = np.random.default_rng(seed).permutation(len(y))[:MOST_ROWS]
    parts = np.split(rows, [len(rows) // 2, 3 * len(rows) // 4])
    return [(X[part], codes[part]) for part in parts]


def agreement(data):
    """Compare labels with DESlib's, as it is and with its ties in our order."""
    searches = {"Ties in the same order": OrderedNeighbours, "DESlib's own search": "knn"}
    same = {(rule, title): [] for rule in RULES for title in searches}
    for name in COMPARED_SETS:
        train, validation, (X, _) = split(Path(data) / "uci37" / f"{name}.csv.gz")
        for leaf_size in (1, 5):  # certain members, and members with real probabilities
            forest = RandomForestClassifier(25, min_samples_leaf=leaf_size, random_state=0)
            forest.fit(*train)
            for rule in RULES:
                ours = ep.DynamicClassifier(forest, rule, K).fit(*validation).predict(X)
                for title, search in searches.items():
                    theirs = reference(rule, forest, search).fit(*validation).predict(X)
                    same[rule, title].extend(ours == theirs)
    print(f"| Rule | {' | '.join(searches)} |\n|---|---|---|")
    for rule in RULES:
        print(f"| `{rule}` | {' | '.join(f'{np.mean(same[rule, t]):.2%}' for t in searches)} |")
    print(f"\n{len(same[rule, title]):,} rows")


def speed():
    """Time 100 trees on 10,000 rows, with 1,000 validation rows."""
    for n_features, n_classes in [(40, 2), (10, 5)]:
        X, y = make_classification(
            13_000, n_features, n_informative=n_features // 2, n_classes=n_classes, random_state=0
        )
        forest = RandomForestClassifier(100, random_state=0).fit(X[:2000], y[:2000])
        validation = X[2000:3000], y[2000:3000]
        rows = X[3000:]
        ours = [ep.DynamicClassifier(forest, rule, K).fit(*validation) for rule in RULES]
        calls = (partial(model.predict_proba, rows) for model in (forest, *ours))
        own, *times = best_times(*calls, repeats=3)
        print(f"\n{n_features} features, {n_classes} classes; the forest takes {1e3 * own:.0f} ms")
        print("| Rule | ms | Times the forest | Share of DESlib's time |\n|---|---|---|---|")
        for rule, seconds in zip(RULES, times, strict=True):
            theirs = reference(rule, forest).fit(*validation)
            start = time.perf_counter()
            theirs.predict(rows)
            share = seconds / (time.perf_counter() - start)
            print(f"| `{rule}` | {1e3 * seconds:.0f} | {seconds / own:.2f} | {share:.2f} |")


def accuracy(data):
    """Points of test accuracy over the ensemble itself, for strong members and for weak ones."""
    ensembles = {
        "Forest": RandomForestClassifier(50, random_state=0),
        "Bagged perceptrons": BaggingClassifier(Perceptron(), 20, random_state=0),
    }
    gains = {(rule, name): [] for rule in RULES for name in ensembles}
    for path in sorted((Path(data) / "uci37").glob("*.csv.gz")):
        train, validation, test = split(path)
        known = np.isin(validation[1], train[1])
        validation = [part[known] for part in validation]
        for name, ensemble in ensembles.items():
            model = make_pipeline(StandardScaler(), ensemble).fit(*train)
            own = model.score(*test)
            for rule in RULES:
                score = ep.DynamicClassifier(model, rule, K).fit(*validation).score(*test)
                gains[rule, name].append(100 * (score - own))
    print(f"| Rule | {' | '.join(ensembles)} |\n|---|---|---|")
    for rule in RULES:
        print(f"| `{rule}` | {' | '.join(mean_interval(gains[rule, n]) for n in ensembles)} |")


if __name__ == "__main__":
    show_machine()
    warnings.simplefilter("ignore")
    part, *arguments = sys.argv[1:]
    with threadpool_limits(1):
        {"agreement": agreement, "speed": speed, "accuracy": accuracy}[part](*arguments)
