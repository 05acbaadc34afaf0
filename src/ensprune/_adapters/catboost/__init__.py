"""CatBoost's classifiers, regressors and rankers."""

import json
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar

import numpy as np

from ensprune._adapters.base import BOOSTED, Adapter, Kind
from ensprune._adapters.boosters import Classifier, Json, Regressor
from ensprune._adapters.predictor import TreeReader
from ensprune._utils.arrays import Array

THRESHOLD = "binclass_probability_threshold"


class CatBoost(Adapter):
    package = "catboost"
    title = "CatBoost"
    extra = "boosters"
    compressible = ("CatBoost",)
    suffixes = (".cbm",)
    file_holds_labels = True
    dumps_for_reading: ClassVar = {"JSON dump": rb'"features_info"\s*:'}
    trusted: ClassVar = {
        "catboost.core": "CatBoost CatBoostClassifier CatBoostRanker CatBoostRegressor"
    }

    def estimator(self, model: Any) -> Any:
        if type(model).__name__ != "CatBoost" or not model.is_fitted():
            return model
        # What `catboost.train` returns predicts raw scores.
        if (classes := self.classes(model)) is not None:
            answer = partial(model.predict, prediction_type="Probability")
            return Classifier(answer, classes, self.threshold(model))
        kind = "Exponent" if has_log_link(model) else "RawFormulaVal"
        return Regressor(partial(model.predict, prediction_type=kind))

    def classes(self, model: Any) -> Array | None:
        if not model.is_fitted() or ranks(model):
            return None
        if (classes := super().classes(model)) is not None:
            return classes
        loss = loss_of(model)
        classifies = model._is_classification_objective(loss) if loss else False
        # One that was trained on probabilities names no classes.
        return np.arange(2) if classifies or hasattr(model, "predict_proba") else None

    def threshold(self, model: Any) -> float | None:
        if not self._takes_threshold(model) or THRESHOLD not in model.get_metadata():
            return None
        return float(model.get_metadata()[THRESHOLD])

    def with_threshold(self, model: Any, level: float) -> Any:
        if not self._takes_threshold(model):
            return None
        twin = model.copy()
        twin.get_metadata()[THRESHOLD] = repr(level)
        twin._n_features_in = len(twin.feature_names_)
        return twin

    def _takes_threshold(self, model: Any) -> bool:
        """Whether it has one score for two classes, and no `predict` of a subclass's own."""
        if not (self.defines(model) and hasattr(model, "get_metadata")):
            return False
        classes = self.classes(model)
        return classes is not None and len(classes) == 2 and not self.predicts_column(model)

    def is_regressor(self, model: Any) -> bool:
        return bool(model.is_fitted()) and self.classes(model) is None

    def predicts_column(self, model: Any) -> bool:
        classes = self.classes(model)
        return classes is not None and (len(classes) > 2 or loss_of(model).startswith("Multi"))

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

    def quantiles(self, model: Any) -> list[float] | None:
        name, _, settings = str(model.get_all_params().get("loss_function")).partition(":alpha=")
        levels = settings.partition(";")[0].split(",")
        return list(map(float, levels)) if name == "MultiQuantile" else None

    def why_not_prunable(self, model: Any) -> str:
        return BOOSTED

    def trees(self, model: Any) -> TreeReader | None:
        from ensprune._adapters.catboost.trees import CatBoostTrees

        return CatBoostTrees(model) if self.defines(model) and hasattr(model, "predict") else None

    def tree_sizes(self, model: Any) -> list[int] | None:
        return [2 * int(leaves) - 1 for leaves in model.get_tree_leaf_counts()]

    def load(self, data: bytes, suffix: str) -> Any:
        catboost = import_module("catboost")
        bare = from_bytes(data, "cbm", catboost.CatBoost)
        if self.classes(bare) is not None:
            return from_bytes(data, "cbm", catboost.CatBoostClassifier)
        kind = catboost.CatBoostRanker if ranks(bare) else catboost.CatBoostRegressor
        return from_bytes(data, "cbm", kind)

    def dumps(self, model: Any, suffix: str) -> bytes:
        return to_file_bytes(model, "cbm")


def loss_of(model: Any) -> str:
    """Return the loss with its options, as in "Quantile:alpha=0.9", or nothing if none is kept."""
    metadata = model.get_metadata()
    loss = {}
    if metadata.get("params"):  # `get_all_params` fails on a model from an older release.
        loss = json.loads(metadata["params"]).get("loss_function", {})
    elif metadata.get("loss_function"):  # a sum of models that share their loss
        loss = json.loads(metadata["loss_function"])
    given = loss.get("params", {})
    options = ";".join(f"{name}={given[name]}" for name in given if not name.startswith("__"))
    return f"{loss.get('type', '')}:{options}".rstrip(":")


def training_runs(model: Any) -> list[Json]:
    """Return the parameters of the model's training or, for a sum of models, of each one's."""
    metadata = model.get_metadata()
    names = [name for name in metadata if name.rpartition(":")[2] == "params"]
    return [json.loads(metadata[name]) for name in names if metadata[name]]


def ranks(model: Any) -> bool:
    """Whether only the order of the model's answers means anything."""
    loss = loss_of(model)
    return type(model).__name__ == "CatBoostRanker" or bool(
        loss and model._is_ranking_objective(loss)
    )


def has_log_link(model: Any) -> bool:
    """Whether a regressor's value is the exponential of its score."""
    if type(model).__name__ == "CatBoostRegressor":  # It goes by its own parameter.
        return bool(model._get_default_prediction_type() == "Exponent")
    return loss_of(model).startswith(("Poisson", "Tweedie"))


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
