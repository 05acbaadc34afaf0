"""Let a bare XGBoost or LightGBM Booster be read for and asked like an estimator."""

from typing import Any

import numpy as np

from ensprune._utils.arrays import Array


def as_estimator(model: Any) -> Any:
    """Wrap a Booster; return any other model as it is."""
    library = type(model).__module__.partition(".")[0]
    if type(model).__name__ != "Booster" or library not in ("xgboost", "lightgbm"):
        return model
    from ensprune._adapters.flat.registry import open_trees

    opened = open_trees(model)
    return (_Regressor if opened.classes is None else _Classifier)(model, opened)


class _Regressor:
    def __init__(self, booster: Any, opened: Any) -> None:
        self.booster_, self._opened = booster, opened
        if hasattr(booster, "feature_name"):
            names, self.n_features_in_ = booster.feature_name(), booster.num_feature()
        else:
            names, self.n_features_in_ = booster.feature_names, booster.num_features()
        if names:
            self.feature_names_in_ = names

    def predict(self, X: Any) -> Array:
        return np.asarray(self._opened.output(self.booster_, X))


class _Classifier(_Regressor):
    @property
    def classes_(self) -> Array:
        return np.asarray(self._opened.classes)

    def predict_proba(self, X: Any) -> Array:
        return super().predict(X)

    def predict(self, X: Any) -> Array:
        return np.asarray(self.classes_[self.predict_proba(X).argmax(axis=1)])
