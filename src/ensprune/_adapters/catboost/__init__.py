"""CatBoost's classifiers, regressors and rankers."""

from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np

from ensprune._adapters.base import BOOSTED, Adapter, Kind
from ensprune._adapters.boosters import Classifier, Regressor
from ensprune._adapters.predictor import TreeReader
from ensprune._utils.arrays import Array

_CLASSIFYING = ("Logloss", "CrossEntropy", "MultiClass")
_RANKING = ("Yeti", "Pair", "Query", "Lambda", "Stochastic", "Group")


class CatBoost(Adapter):
    package = "catboost"
    title = "CatBoost"
    extra = "boosters"
    compressible = ("CatBoost",)
    suffixes = (".cbm",)
    file_holds_labels = True
    trusted: ClassVar = {"catboost.core": "CatBoostClassifier CatBoostRegressor"}

    def estimator(self, model: Any) -> Any:
        if type(model).__name__ != "CatBoost" or not model.is_fitted():
            return model
        # What `catboost.train` returns predicts raw scores.
        if (classes := self.classes(model)) is not None:
            return Classifier(partial(model.predict, prediction_type="Probability"), classes)
        logarithm = loss_of(model).startswith(("Poisson", "Tweedie"))
        kind = "Exponent" if logarithm else "RawFormulaVal"
        return Regressor(partial(model.predict, prediction_type=kind))

    def classes(self, model: Any) -> Array | None:
        classes = super().classes(model)
        if classes is None and model.is_fitted() and loss_of(model).startswith(_CLASSIFYING):
            return np.arange(2)  # It was trained on probabilities.
        return classes

    def is_regressor(self, model: Any) -> bool:
        return bool(model.is_fitted()) and self.classes(model) is None

    def predicts_column(self, model: Any) -> bool:
        return loss_of(model).startswith("MultiClass")

    def column_names(self, model: Any) -> list[str] | None:
        names = list(model.feature_names_ or ())
        made_up = names == list(map(str, range(len(names))))  # for an array
        return None if made_up else names

    def column_count(self, model: Any) -> int | None:
        return len(model.feature_names_ or ())  # n_features_in_ is 0 after load_model

    def column_kinds(self, model: Any, n_columns: int) -> dict[int, Kind]:
        # It keeps only the hashes of its categories, and hashes a whole number as its digits.
        text = {*model.get_cat_feature_indices(), *model.get_text_feature_indices()}
        return {j: [] if j in text else None for j in range(n_columns)}

    def why_not_prunable(self, model: Any) -> str:
        return BOOSTED

    def trees(self, model: Any) -> TreeReader | None:
        from ensprune._adapters.catboost.trees import CatBoostTrees

        return CatBoostTrees(model) if self.defines(model) and hasattr(model, "predict") else None

    def tree_sizes(self, model: Any) -> list[int] | None:
        return [2 * int(leaves) - 1 for leaves in model.get_tree_leaf_counts()]

    def load(self, data: bytes, suffix: str) -> Any:
        catboost = import_module("catboost")
        loss = loss_of(from_bytes(data, "cbm", catboost.CatBoost))
        kind = catboost.CatBoostRanker if loss.startswith(_RANKING) else catboost.CatBoostRegressor
        return from_bytes(
            data, "cbm", catboost.CatBoostClassifier if loss.startswith(_CLASSIFYING) else kind
        )

    def dumps(self, model: Any, suffix: str) -> bytes:
        return to_file_bytes(model, "cbm")


def loss_of(model: Any) -> str:
    """Return the loss with its options, as in "Quantile:alpha=0.9", or nothing if none is kept."""
    if "params" not in dict(model.get_metadata()):
        return ""
    return str(model.get_all_params().get("loss_function", ""))


def to_file_bytes(model: Any, kind: str) -> bytes:
    """Return the model's "cbm" or "json" file. CatBoost writes only to a path."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "model")
        model.save_model(str(path), format=kind)
        return path.read_bytes()


def from_bytes(data: bytes, kind: str, model_class: type) -> Any:
    """Undo `to_file_bytes`."""
    with TemporaryDirectory() as folder:
        path = Path(folder, "model")
        path.write_bytes(data)
        model = model_class().load_model(str(path), format=kind)
    model._n_features_in = len(model.feature_names_)  # Loading leaves n_features_in_ at 0.
    return model
