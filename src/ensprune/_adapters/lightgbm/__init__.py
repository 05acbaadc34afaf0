"""LightGBM's wrappers and Boosters."""

import re
import sys
from functools import partial
from importlib import import_module
from types import SimpleNamespace
from typing import Any, ClassVar

import numpy as np

from ensprune._adapters.base import BOOSTED, Adapter, Kind, Stub
from ensprune._adapters.boosters import Classifier, Regressor
from ensprune._adapters.lightgbm import categories
from ensprune._adapters.lightgbm.files import ModelText, whole_text
from ensprune._adapters.predictor import TreeReader
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError

QUIET: dict[str, Any] = {"verbosity": -1}  # LightGBM prints its warnings on stdout.


class LightGBM(Adapter):
    package = "lightgbm"
    title = "LightGBM"
    extra = "boosters"
    compressible = ("LightGBM",)
    suffixes = (".txt",)
    dumps_for_reading: ClassVar = {"JSON dump": rb'"tree_structure"\s*:'}
    trusted: ClassVar = {
        "lightgbm.basic": "Booster",
        "lightgbm.sklearn": "LGBMClassifier LGBMRegressor LGBMRanker",
    }

    def estimator(self, model: Any) -> Any:
        boosters = _folds(model)
        if not boosters:
            return model
        text = ModelText(boosters[0].model_to_string(1))
        answer = partial(_mean_prediction, boosters)
        if text.objective in ("binary", "multiclass", "multiclassova"):
            return Classifier(answer, np.arange(max(text.n_scores, 2)))
        return Regressor(answer)

    def classes(self, model: Any) -> Array | None:
        return None if _folds(model) else super().classes(model)

    def column_names(self, model: Any) -> list[str] | None:
        names = list(booster_of(model).feature_name())
        made_up = names == [f"Column_{i}" for i in range(len(names))]  # for an array
        return None if made_up else names

    def stored_name(self, name: str) -> str:
        return name.replace(" ", "_")

    def column_count(self, model: Any) -> int | None:
        return int(booster_of(model).num_feature())

    def column_kinds(self, model: Any, n_columns: int) -> dict[int, Kind]:
        return categories.column_kinds(booster_of(model))

    def category_columns(self, model: Any, cells: dict[int, Array]) -> dict[int, list[Any]]:
        return categories.category_columns(booster_of(model), cells)

    def why_not_prunable(self, model: Any) -> str:
        return BOOSTED

    def trees(self, model: Any) -> TreeReader | None:
        from ensprune._adapters.lightgbm.trees import LightGBMTrees

        if "boosters" in vars(model):  # A CVBooster is a list of models.
            return None
        return LightGBMTrees(model) if self.defines(model) and hasattr(model, "predict") else None

    def stub(self, wanted: Stub) -> Any:
        lightgbm = import_module("lightgbm")
        if wanted.missing != 0 and not np.isnan(wanted.missing):
            raise UnsupportedError(f"it cannot read {wanted.missing:g} as a missing value")
        options = {
            "objective": {"exp": "poisson", "sigmoid": "cross_entropy"}.get(wanted.link),
            "zero_as_missing": wanted.missing == 0 or None,
            "monotone_constraints": wanted.monotone,
            "interaction_constraints": wanted.interactions,
        }
        given = {name: value for name, value in options.items() if value is not None}
        classifies = wanted.link in ("logistic", "softmax")
        kind = lightgbm.LGBMClassifier if classifies else lightgbm.LGBMRegressor
        model = kind(n_estimators=1, verbose=-1, **given)
        return model.fit(wanted.X, wanted.y, categorical_feature=wanted.categorical or "auto")

    def tree_sizes(self, model: Any) -> list[int] | None:
        boosters = _folds(model) or [model.booster_]
        text = "".join(booster.model_to_string(num_iteration=-1) for booster in boosters)
        return [2 * int(leaves) - 1 for leaves in re.findall(r"\nnum_leaves=(\d+)", text)]

    def load(self, data: bytes, suffix: str) -> Any:
        return import_module("lightgbm").Booster(model_str=whole_text(data))

    def dumps(self, model: Any, suffix: str) -> bytes:
        return str(booster_of(model).model_to_string()).encode()

    def log_to_stderr(self) -> None:
        if lightgbm := sys.modules.get("lightgbm"):
            lightgbm.register_logger(SimpleNamespace(info=_to_stderr, warning=_to_stderr))


def _to_stderr(message: str) -> None:
    print(message, file=sys.stderr)


def booster_of(model: Any) -> Any:
    """Return a wrapper's Booster, a CVBooster's first, or the Booster itself."""
    return (_folds(model) or [model.booster_])[0]


def _folds(model: Any) -> list[Any]:
    """List a CVBooster's Boosters, or a Booster alone. A CVBooster claims every attribute."""
    if "boosters" in vars(model):
        return list(model.boosters)
    return [model] if hasattr(model, "model_to_string") else []


def _mean_prediction(boosters: list[Any], X: Any) -> Array:
    return np.asarray(np.mean([booster.predict(X, **QUIET) for booster in boosters], axis=0))
