"""LightGBM's wrappers and Boosters."""

from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from scipy import sparse

from ensprune._adapters.flat import lgbm_text, rounds
from ensprune._adapters.flat.adapter import TreeAdapter
from ensprune._adapters.wrappers import check_column_order
from ensprune._trees.assemble import in_rounds, nodes_in_rounds
from ensprune._trees.flat import FlatTrees, Link
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError
from ensprune._utils.limits import check_dense

# Each objective's link, and whether it estimates a mean.
_OBJECTIVES: dict[str, tuple[Link, bool]] = {
    "binary": ("logistic", True),
    "multiclass": ("softmax", True),
    "regression": ("identity", True),
    "regression_l1": ("identity", False),
    "huber": ("identity", False),
    "fair": ("identity", False),
    "quantile": ("identity", False),
    "mape": ("identity", False),
    "poisson": ("exp", True),
    "gamma": ("exp", True),
    "tweedie": ("exp", True),
}

_ZERO = float(np.float32(1e-35))  # LightGBM reads anything this small as zero


class LightGBMTrees(TreeAdapter):
    """A LightGBM model, up to its best iteration if it has one."""

    def __init__(self, model: Any) -> None:
        self._wrapper = None if isinstance(model, lightgbm.Booster) else model
        if self._wrapper is not None and not model.__sklearn_is_fitted__():
            raise InputError(f"The {type(model).__name__} is not fitted. Call fit first.")
        self._booster = model if self._wrapper is None else model.booster_
        if not self._booster.num_trees():
            raise InputError("The LightGBM Booster has no trees. Train it first.")
        self._file = file = lgbm_text.ModelFile(self._booster.model_to_string())
        link, fits_mean = _check(self._wrapper, file.header.get("objective", "custom"))
        self.fits_mean = fits_mean and not _favours_a_class(self._wrapper, file, link)
        self.trees = file.read(link)
        n_classes = {"logistic": 2, "softmax": file.n_scores}.get(link)
        self.classes = (
            None if n_classes is None else np.array(getattr(model, "classes_", range(n_classes)))
        )
        if self.classes is not None and len(self.classes) != n_classes:
            what = f"{n_classes} outputs for {len(self.classes)} classes"
            raise rounds.refusal("LightGBM", what, "Train on rows of every class.")

    def encode(self, X: Any) -> Array:
        check_column_order(self._booster, X)
        with rounds.reading_rows("LightGBM"):
            # The parent's first round checks X as well as all of them would.
            parent = self._booster if self._wrapper is None else self._wrapper
            parent.predict(X, raw_score=True, num_iteration=1)
            rows = np.array(self._numbers(X), order="C")
        for j, column in enumerate(rows.T):
            if j in self._file.categorical:
                np.trunc(column, out=column)
            else:
                column[np.abs(column) <= _ZERO] = np.nan if j in self._file.zero_missing else 0
        return rows

    def build(self, trees: FlatTrees) -> Any:
        if "1" in self._file.parameter("monotone_constraints"):
            rounds.warn_of_constraints()
        booster = lightgbm.Booster(model_str=self._file.write(in_rounds(trees)))
        if self._wrapper is None:
            return booster
        return rounds.copy_with(
            self._wrapper,
            _Booster=booster,
            _evals_result={},
            _best_score={},
            _best_iteration=0,
            n_estimators=booster.current_iteration(),
            boosting_type="gbdt",
        )

    def count_nodes(self, trees: FlatTrees) -> int:
        return nodes_in_rounds(trees)

    def output(self, model: Any, X: Any) -> Array:
        if self.classes is not None and not isinstance(model, lightgbm.Booster):
            return np.asarray(model.predict_proba(X))
        output = np.asarray(model.predict(X))
        return np.column_stack([1 - output, output]) if self.trees.link == "logistic" else output

    def _numbers(self, X: Any) -> Array:
        """Convert X at the precision that LightGBM would, which decides ties with thresholds."""
        if isinstance(X, pd.DataFrame):
            categories = self._booster.pandas_categorical
            return np.asarray(lightgbm.basic._data_from_pandas(X, "auto", "auto", categories)[0])
        if sparse.issparse(X):
            check_dense(X.shape[0], X.shape[1], 2 * X.dtype.itemsize)  # `encode` copies it
            X = X.toarray()
        elif not isinstance(X, np.ndarray | list | tuple):
            return np.asarray(X, float)
        rows = np.asarray(X)
        wide = rows.dtype == float or (rows.dtype == object and self._wrapper is not None)
        return rows.astype(float if wide else np.float32, copy=False)


def _check(wrapper: Any, objective: str) -> tuple[Link, bool]:
    """Refuse what flat trees cannot reproduce, and look the objective up."""
    name, *options = objective.split()
    supported = f"Train with one of {', '.join(_OBJECTIVES)}."
    if name not in _OBJECTIVES:
        what = "a custom objective" if name == "custom" else f"the objective {name!r}"
        raise rounds.refusal("LightGBM", what, supported)
    if "sqrt" in options:
        raise rounds.refusal("LightGBM", "reg_sqrt", "Train without it, on the target's root.")
    link, fits_mean = _OBJECTIVES[name]
    classifies = isinstance(wrapper, lightgbm.LGBMClassifier)
    if wrapper is not None and classifies != (link in ("logistic", "softmax")):
        what = f"the objective {name!r} in an {type(wrapper).__name__}"
        raise rounds.refusal("LightGBM", what, "Pass model.booster_ instead.")
    return link, fits_mean


def _favours_a_class(wrapper: Any, file: lgbm_text.ModelFile, link: Link) -> bool:
    """Tell whether training weighted the classes, which a refit to y would undo."""
    if getattr(wrapper, "class_weight", None) is not None:
        return True
    return link == "logistic" and (
        file.parameter("is_unbalance") == "1"
        or file.parameter("scale_pos_weight") not in ("", "1")
        or file.parameter("pos_bagging_fraction") != file.parameter("neg_bagging_fraction")
    )
