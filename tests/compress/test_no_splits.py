import numpy as np
import pytest
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)

import ensprune as ep


@pytest.mark.parametrize("family", [RandomForestClassifier, GradientBoostingClassifier])
@pytest.mark.parametrize("cuts", [[1.3], [0, 1.3]])
def test_a_model_without_splits_gives_the_class_shares(family, cuts):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = np.digitize(X[:, 0], cuts)
    parent = family(n_estimators=20, random_state=0).fit(X, y)
    small = ep.compress(parent, X, y, max_nodes=1 if len(cuts) == 1 else 3, imitate=False)
    assert small.model.predict_proba(X).mean(axis=0) == pytest.approx(
        np.bincount(y) / 300, abs=0.025
    )


@pytest.mark.parametrize("max_nodes", [7, 9])
def test_classes_left_without_trees_keep_their_shares(max_nodes):
    X = np.random.default_rng(0).normal(size=(600, 4))
    y = np.select((X > [0.3, 0.5, 0.8, -0.8]).T, range(4), 4)
    parent = HistGradientBoostingClassifier(max_iter=10, learning_rate=0.4, max_leaf_nodes=6)
    small = ep.compress(parent.fit(X, y), X, y, max_nodes=max_nodes).model
    assert small.predict_proba(X).mean(axis=0) == pytest.approx(np.bincount(y) / 600, abs=0.015)
