"""XGBoost's wrappers and Boosters."""

import json
from functools import partial
from importlib import import_module
from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, softmax

from ensprune._adapters.base import BOOSTED, Adapter, Kind, Stub
from ensprune._adapters.boosters import FROM_PYTHON, Classifier, Labeller, Regressor, SeveralValues
from ensprune._adapters.predictor import TreeReader
from ensprune._adapters.xgboost import files
from ensprune._utils.arrays import Array
from ensprune._utils.errors import UnsupportedError

# The wrapper for each kind of estimator that a file may say it was saved from.
_WRAPPERS = {"classifier": "XGBClassifier", "ranker": "XGBRanker", "regressor": "XGBRegressor"}


class XGBoost(Adapter):
    package = "xgboost"
    title = "XGBoost"
    extra = "boosters"
    compressible = ("XGBoost",)
    suffixes = (".json", ".ubj")
    dumps_for_reading: ClassVar = {
        "JSON dump": rb'\A\s*\[?\s*\{\s*"nodeid"',
        "text dump": rb"\Abooster\[0\]:",
    }
    trusted: ClassVar = {
        "xgboost.core": "Booster",
        "xgboost.sklearn": "XGBClassifier XGBRegressor XGBRFClassifier XGBRFRegressor XGBRanker",
    }

    def estimator(self, model: Any) -> Any:
        if not hasattr(model, "inplace_predict"):
            return model
        learner = json.loads(model.save_config())["learner"]
        objective = learner["objective"]["name"]
        answer = partial(_predict, model, objective, learner["gradient_booster"]["name"])
        if int(learner["learner_model_param"].get("num_target", 1)) > 1:
            return Labeller(answer) if objective.startswith("binary:") else SeveralValues(answer)
        if objective.startswith(("binary:", "multi:")):
            n_classes = max(int(learner["learner_model_param"]["num_class"]), 2)
            return Classifier(answer, np.arange(n_classes))
        return Regressor(answer)

    def column_names(self, model: Any) -> list[str] | None:
        return list(booster_of(model).feature_names or ()) or None

    def column_count(self, model: Any) -> int | None:
        return int(booster_of(model).num_features())

    def column_kinds(self, model: Any, n_columns: int) -> dict[int, Kind]:
        booster = booster_of(model)
        types = booster.feature_types or ["float"] * n_columns
        kinds: dict[int, Kind] = {j: None for j, kind in enumerate(types) if kind != "c"}
        if "c" in types:
            stored = files.stored_categories(booster)
            kinds |= {j: known for j, known in stored.items() if isinstance(known[0], str)}
        return kinds

    def category_columns(self, model: Any, cells: dict[int, Array]) -> dict[int, list[Any]]:
        booster = booster_of(model)
        types = booster.feature_types or ()
        given = [j for j, kind in enumerate(types) if kind == "c" and j in cells]
        if not given:
            return {}
        known = files.stored_categories(booster)
        if not known and booster.feature_names:
            name = booster.feature_names[given[0]]
            raise UnsupportedError(
                f"This XGBoost model does not record the categories of column {name!r}, as those "
                f"from XGBoost 3.1 on do. {FROM_PYTHON}"
            )
        return known

    def quantiles(self, model: Any) -> list[float] | None:
        objective = json.loads(booster_of(model).save_config())["learner"]["objective"]
        levels = objective.get("quantile_loss_param", {}).get("quantile_alpha", "")
        return [
            round(float(one), 6) for one in levels.strip("()[]").split(",") if one.strip()
        ] or None

    def why_not_prunable(self, model: Any) -> str:
        return BOOSTED

    def trees(self, model: Any) -> TreeReader | None:
        from ensprune._adapters.xgboost.trees import XGBoostTrees

        return XGBoostTrees(model) if self.defines(model) and hasattr(model, "predict") else None

    def stub(self, wanted: Stub) -> Any:
        xgboost = import_module("xgboost")
        options: dict[str, Any] = {"n_estimators": 1, "missing": wanted.missing}
        if wanted.categorical:
            if wanted.missing == 0:
                raise UnsupportedError("it cannot read 0 as missing beside a category's code 0")
            types = ["c" if j in wanted.categorical else "q" for j in range(wanted.X.shape[1])]
            options.update(enable_categorical=True, feature_types=types)
        if wanted.monotone:
            options["monotone_constraints"] = tuple(wanted.monotone)
        if wanted.interactions:
            options["interaction_constraints"] = json.dumps(wanted.interactions)
        if wanted.link in ("logistic", "softmax"):
            codes = np.unique(wanted.y, return_inverse=True)[1]
            return xgboost.XGBClassifier(**options).fit(wanted.X, codes)
        objectives = {"exp": "count:poisson", "sigmoid": "reg:logistic"}
        objective = objectives.get(wanted.link, "reg:squarederror")
        return xgboost.XGBRegressor(objective=objective, **options).fit(wanted.X, wanted.y)

    def tree_sizes(self, model: Any) -> list[int] | None:
        trees = files.tree_model(json.loads(booster_of(model).save_raw("json"))).get("trees")
        if trees is None:
            return None
        counts = (tree["tree_param"] for tree in trees)
        return [int(count["num_nodes"]) - int(count.get("num_deleted", 0)) for count in counts]

    def load(self, data: bytes, suffix: str) -> Any:
        xgboost = import_module("xgboost")
        whole = bytearray(files.whole_ubjson(data) if suffix == ".ubj" else files.whole_json(data))
        booster = xgboost.Booster(model_file=whole)
        kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
        if kind not in _WRAPPERS:
            return booster
        # A wrapper's file goes back to a wrapper, which alone stops at the best iteration.
        wrapper = getattr(xgboost, _WRAPPERS[kind])
        model = wrapper(enable_categorical="c" in (booster.feature_types or ()))
        model.load_model(whole)
        return model

    def dumps(self, model: Any, suffix: str) -> bytes:
        booster = booster_of(model).copy()
        booster.set_attr(scikit_learn=None)
        if hasattr(model, "get_booster"):
            bases = {base.__name__ for base in type(model).__mro__}
            kind = next((kind for kind in _WRAPPERS if _WRAPPERS[kind] in bases), "regressor")
            booster.set_attr(scikit_learn=json.dumps({"_estimator_type": kind}))
        return bytes(booster.save_raw(suffix[1:]))

    def lost_in_file(self, model: Any) -> str | None:
        missing = getattr(model, "missing", None)
        if missing is None or np.isnan(missing):
            return None
        return f"that {missing} stands for a missing value"


def booster_of(model: Any) -> Any:
    """Return a wrapper's Booster, or the Booster itself."""
    return model.get_booster() if hasattr(model, "get_booster") else model


def _predict(booster: Any, objective: str, learner: str, X: Any) -> Array:
    """Ask a Booster for probabilities or values, where its own answer may be a label or a score."""
    link = {"multi:softmax": partial(softmax, axis=1), "binary:logitraw": expit}.get(objective)
    if learner == "gblinear":
        rows = import_module("xgboost").DMatrix(X)
        answer = booster.predict(rows, output_margin=link is not None)
    else:
        answer = booster.inplace_predict(X, predict_type="value" if link is None else "margin")
    return np.asarray(answer if link is None else link(answer))
