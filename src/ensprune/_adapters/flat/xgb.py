"""XGBoost's wrappers and Boosters."""

import json
import re
from typing import Any

import numpy as np
import xgboost

from ensprune._adapters.flat import rounds, xgb_json
from ensprune._adapters.flat.adapter import TreeAdapter
from ensprune._trees.flat import FlatTrees, Link, apply_link
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError
from ensprune._utils.limits import check_dense

# Each objective's link, and whether it estimates a mean.
_OBJECTIVES: dict[str, tuple[Link, bool]] = {
    "binary:logistic": ("logistic", True),
    "binary:logitraw": ("logistic", True),
    "multi:softprob": ("softmax", True),
    "multi:softmax": ("softmax", True),
    "reg:squarederror": ("identity", True),
    "reg:squaredlogerror": ("identity", False),
    "reg:absoluteerror": ("identity", False),
    "reg:pseudohubererror": ("identity", False),
    "reg:quantileerror": ("identity", False),
    "count:poisson": ("exp", True),
    "reg:gamma": ("exp", True),
    "reg:tweedie": ("exp", True),
}

# Wrapper parameters that describe the parent's training. set_params would push some of them
# into the new Booster, and so change its predictions.
_STALE = ("base_score", "num_parallel_tree", "early_stopping_rounds", "callbacks", "booster")


class XGBoostTrees(TreeAdapter):
    """An XGBoost model, as far as it predicts: only a wrapper stops at its best iteration."""

    def __init__(self, model: Any) -> None:
        self._wrapper = None if isinstance(model, xgboost.Booster) else model
        if self._wrapper is not None and not model.__sklearn_is_fitted__():
            raise InputError(f"The {type(model).__name__} is not fitted. Call fit first.")
        self._booster = booster = model if self._wrapper is None else model.get_booster()
        if not _has_rounds(booster):
            raise InputError("The XGBoost model has no trees. Train it first.")
        document = json.loads(booster.save_raw("json"))
        learner = document["learner"]
        self._objective = learner["objective"]["name"]
        self._link, fits_mean = _check(self._wrapper, learner)
        weight = learner["objective"].get("reg_loss_param", {}).get("scale_pos_weight", 1)
        self.fits_mean = fits_mean and float(weight) == 1
        self._monotone = bool(re.search(r'"monotone_constraints":"[^"]*1', booster.save_config()))

        best = None if self._wrapper is None else booster.attr("best_iteration")
        self._file = xgb_json.ModelFile(document, None if best is None else int(best) + 1)
        self.trees = self._file.read(self._intercept(), self._link)
        n_classes = {"logistic": 2, "softmax": self._file.n_scores}.get(self._link)
        self.classes = None if n_classes is None else np.arange(n_classes)

    def encode(self, X: Any) -> Array:
        with rounds.reading_rows("XGBoost"):
            # A copy without splits checks X as the parent would, at little cost.
            self.output(self._wrap(self._constant(), 1), X)
            options: dict[str, Any] = {"missing": getattr(self._wrapper, "missing", np.nan)}
            if self._file.names_categories and hasattr(X, "columns"):
                options["feature_types"] = self._booster.get_categories()
            present = xgboost.DMatrix(X, enable_categorical=True, **options).get_data().tocoo()
        check_dense(present.shape[0], self._file.n_features, 4)
        rows = np.full((present.shape[0], self._file.n_features), np.nan, np.float32)
        rows[present.row, present.col] = present.data
        return rows

    def build(self, trees: FlatTrees) -> Any:
        if self._monotone:
            rounds.warn_of_constraints()
        # base_score stays the parent's, since a base_margin given to predict takes its place.
        # The rest of the base goes into each score's first tree.
        rest = trees.base - self.trees.base
        written = [
            own or [self._file.leaf(shift)]
            for own, shift in zip(self._file.by_score(trees, rest), rest, strict=True)
        ]
        return self._wrap(_load(self._file.write(written)), max(map(len, written)))

    def count_nodes(self, trees: FlatTrees) -> int:
        return trees.n_nodes + len(trees.base) - len(np.unique(trees.column))

    def output(self, model: Any, X: Any) -> Array:
        if isinstance(model, xgboost.Booster):
            margin = model.inplace_predict(X, predict_type="margin")
            return apply_link(self._link, np.asarray(margin, float).reshape(len(margin), -1))
        return np.asarray((model.predict if self.classes is None else model.predict_proba)(X))

    def _intercept(self) -> Floats:
        """Ask XGBoost which scores its base_score stands for."""
        row = np.full((1, self._file.n_features), np.nan)
        constant = self._constant()
        margin = constant.inplace_predict(row, predict_type="margin", validate_features=False)
        return np.array(margin, float).ravel()

    def _constant(self) -> Any:
        """Make a Booster of one zero leaf. With no tree at all, XGBoost would skip the link."""
        return _load(self._file.write([[self._file.leaf(0.0)]]))

    def _wrap(self, booster: Any, n_rounds: int) -> Any:
        if self._wrapper is None:
            return booster
        changes = dict.fromkeys(_STALE) | {"_Booster": booster, "n_estimators": n_rounds}
        model = rounds.copy_with(self._wrapper, **changes)
        vars(model).pop("evals_result_", None)
        if model.n_jobs is not None:
            booster.set_param("nthread", model.n_jobs)
        return model


def _has_rounds(booster: Any) -> bool:
    try:
        return bool(booster.num_boosted_rounds())
    except xgboost.core.XGBoostError:  # A Booster that has seen no data answers nothing.
        return False


def _load(document: dict[str, Any]) -> Any:
    text = json.dumps(document, ensure_ascii=False, separators=(",", ":"))
    return xgboost.Booster(model_file=bytearray(text.encode()))


def _check(wrapper: Any, learner: dict[str, Any]) -> tuple[Link, bool]:
    """Refuse what flat trees cannot reproduce, and look the objective up."""
    name = learner["objective"]["name"]
    supported = f"Train with one of {', '.join(_OBJECTIVES)}."
    if learner["gradient_booster"]["name"] == "gblinear":
        raise rounds.refusal("XGBoost", "booster='gblinear'", "They have no trees to cut.")
    if callable(getattr(wrapper, "objective", None)):
        raise rounds.refusal("XGBoost", "a custom objective", supported)
    if int(learner["learner_model_param"].get("num_target", 1)) > 1:
        raise rounds.refusal("XGBoost", "multi-output targets", "Train one model for each.")
    if name not in _OBJECTIVES:
        raise rounds.refusal("XGBoost", f"the objective {name!r}", supported)
    link, fits_mean = _OBJECTIVES[name]
    if wrapper is not None:
        classifies = isinstance(wrapper, xgboost.XGBClassifier)
        # With logitraw, a wrapper passes raw scores off as probabilities.
        if classifies != (link in ("logistic", "softmax")) or name == "binary:logitraw":
            what = f"the objective {name!r} in an {type(wrapper).__name__}"
            raise rounds.refusal("XGBoost", what, "Pass model.get_booster() instead.")
    return link, fits_mean
