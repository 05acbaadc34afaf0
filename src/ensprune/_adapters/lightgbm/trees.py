"""A LightGBM model as flat trees."""

import json
import re
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from scipy import sparse

from ensprune._adapters.base import Encoding, Loss, TreeAdapter
from ensprune._adapters.boosters import copy_with, frame_categories, monotone_signs
from ensprune._adapters.columns import check_column_order
from ensprune._adapters.lightgbm import QUIET, LightGBM, booster_of, format
from ensprune._adapters.lightgbm.files import ModelText
from ensprune._adapters.wrappers import reading_rows
from ensprune._task import Link
from ensprune._trees import FlatTrees, Rows, SparseRows
from ensprune._trees.assemble import in_rounds, with_base_in_first_round
from ensprune._utils.arrays import Array
from ensprune._utils.errors import InputError

_RANKING = ("lambdarank", "rank_xendcg")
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
    "cross_entropy": ("sigmoid", True),
    "multiclassova": ("sigmoid", True),
    **dict.fromkeys(_RANKING, ("identity", False)),
}

_ZERO = float(np.float32(1e-35))  # LightGBM reads anything this small as zero

_refusal = LightGBM().refusal


class LightGBMTrees(TreeAdapter):
    """A LightGBM model, up to its best iteration if it has one."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._wrapper = None if isinstance(model, lightgbm.Booster) else model
        if self._wrapper is not None and not model.__sklearn_is_fitted__():
            raise InputError(f"The {type(model).__name__} is not fitted. Call fit first.")
        self._booster = booster_of(model)
        if not self._booster.num_trees():
            raise InputError("The LightGBM Booster has no trees. Train it first.")
        self._text = text = ModelText(self._booster.model_to_string())
        link, fits_mean = _check(self._wrapper, text)
        self.fits_mean = fits_mean and not _favours_a_class(self._wrapper, text, link)
        self.objective_loss = _objective_loss(text)
        nodes = format.Nodes(text)
        if nodes.linear:
            raise _refusal("linear_tree", "Train with constant leaves.")
        self.trees = nodes.flat(link)
        self.classes = _classes(model, 2 if link == "logistic" else text.n_scores)
        self.ranks = text.objective in _RANKING

        self.n_categories = np.array(text.n_categories(), np.intp)
        self._zero_missing = _zero_missing(text, nodes) & (self.n_categories == 0)
        signs = text.header.get("monotone_constraints", "").replace(" ", ",")
        self.monotone = monotone_signs(signs, text.n_features)
        groups = json.loads(f"[{text.parameter('interaction_constraints')}]")
        self.interactions = list(map(set, groups)) or None
        text.footer = _known_parameters(text.footer)

    def encode(self, X: Any) -> Rows:
        check_column_order(self._model, X)
        with reading_rows("The LightGBM model"):
            # The parent's first round checks X as well as all of them would.
            self._model.predict(X, raw_score=True, num_iteration=1, **QUIET)
            numbers = self._numbers(X)
        if sparse.issparse(numbers):
            matrix = sparse.csr_matrix(numbers, copy=True)
            self._read_in_place(matrix.data, matrix.indices)
            return SparseRows(matrix, np.where(self._zero_missing, np.nan, 0))
        rows = np.array(numbers, order="C")
        self._read_in_place(rows, slice(None))
        return rows

    def encoding(self, X: Any) -> Encoding:
        given = frame_categories(X)
        known = self._booster.pandas_categorical or given.values()
        return Encoding(
            self._numbers(X).dtype.type,
            categories={j: list(own) for j, own in zip(given, known, strict=bool(given))},
            # Tiny numbers count as zero, and so do codes that truncate to it.
            zero_within=np.where(self.n_categories, np.nextafter(1, 0), _ZERO),
            missing_marks=(np.where(self._zero_missing, 0, np.nan),)
            * int(self._zero_missing.any()),
        )

    def build(self, trees: FlatTrees) -> Any:
        trees = with_base_in_first_round(in_rounds(trees), np.zeros(len(trees.base)))
        like = self._text
        changes = {}
        if trees.link == "softmax" and like.objective == "multiclassova":
            like = like.with_objective("multiclass", f"num_class:{like.n_scores}")
            changes = {"objective": "multiclass", "_objective": "multiclass"}
        text = format.write_model(like, trees, self._zero_missing, self.n_categories)
        booster = lightgbm.Booster(model_str=text)
        # SHAP looks the objective up here, and LightGBM 4.3 does not fill it in from the text.
        booster.params.setdefault("objective", like.objective)
        if self._wrapper is None:
            return booster
        return copy_with(
            self._wrapper,
            _Booster=booster,
            _evals_result={},
            _best_score={},
            _best_iteration=0,
            n_estimators=booster.current_iteration(),
            boosting_type="gbdt",
            **changes,
        )

    def output(self, model: Any, X: Any) -> Array:
        if isinstance(model, lightgbm.Booster):
            return super().output(LightGBM().estimator(model), X)
        predict = model.predict if self.classes is None else model.predict_proba
        return np.asarray(predict(X, **QUIET))

    def likely_misreading(self, X: Any) -> str | None:
        if self._booster.pandas_categorical and not isinstance(X, pd.DataFrame):
            return (
                "This LightGBM model was trained on a DataFrame with category columns, and reads "
                "the numbers in an array as their codes. Pass a DataFrame of the same types."
            )
        return "LightGBM reads columns by position, whatever their names."

    def _numbers(self, X: Any) -> Any:
        """Convert X at the precision that LightGBM would, which decides ties with thresholds."""
        if isinstance(X, pd.DataFrame):
            categories = self._booster.pandas_categorical
            return np.asarray(lightgbm.basic._data_from_pandas(X, "auto", "auto", categories)[0])
        if not (sparse.issparse(X) or isinstance(X, np.ndarray | list | tuple)):
            return np.asarray(X, float)
        rows = X if sparse.issparse(X) else np.asarray(X)
        wide = rows.dtype == float or (rows.dtype == object and self._wrapper is not None)
        return rows.astype(float if wide else np.float32, copy=False)

    def _read_in_place(self, values: Array, columns: Array | slice) -> None:
        """Truncate codes, and make tiny numbers zero, or missing where zero is."""
        np.trunc(values, out=values, where=self.n_categories[columns] > 0)
        zero = np.where(self._zero_missing[columns], np.nan, 0)
        np.copyto(values, zero, where=(values >= -_ZERO) & (values <= _ZERO))


def _check(wrapper: Any, text: ModelText) -> tuple[Link, bool]:
    """Refuse what flat trees cannot reproduce, and look the objective up."""
    name = text.objective
    if name not in _OBJECTIVES:
        what = "a custom objective" if name == "custom" else f"the objective {name!r}"
        raise _refusal(what, f"Train with one of {', '.join(_OBJECTIVES)}.")
    if "sqrt" in text.objective_options:
        raise _refusal("reg_sqrt", "Train without it, on the target's root.")
    link, fits_mean = _OBJECTIVES[name]
    if wrapper is None:
        return link, fits_mean
    classifies = isinstance(wrapper, lightgbm.LGBMClassifier)
    if classifies and name == "cross_entropy":
        link = "logistic"
    if classifies != (link == "logistic" or text.n_scores > 1):
        what = f"the objective {name!r} in an {type(wrapper).__name__}"
        raise _refusal(what, "Pass model.booster_ instead.")
    if classifies and wrapper.get_params().get("pred_early_stop"):
        remedy = "It skips trees for some rows. Call set_params(pred_early_stop=False) first."
        raise _refusal("pred_early_stop", remedy)
    return link, fits_mean


def _classes(model: Any, n_classes: int) -> Array | None:
    if n_classes == 1:
        return None
    classes = np.array(getattr(model, "classes_", range(n_classes)))
    if len(classes) != n_classes:
        what = f"{n_classes} outputs for {len(classes)} classes"
        raise _refusal(what, "Train on rows of every class.")
    return classes


def _zero_missing(text: ModelText, nodes: format.Nodes) -> Array:
    """Mark the columns in which 0 is missing, those that no tree splits on included."""
    by_zero, by_nan = nodes.missing_columns()
    if (by_zero & by_nan).any():
        remedy = "Keep zero_as_missing and categorical_feature the same throughout training."
        raise _refusal("a feature that is read in two ways", remedy)
    return np.asarray(~by_nan if text.parameter("zero_as_missing") == "1" else by_zero)


def _known_parameters(footer: str) -> str:
    """Drop the parameters of other releases, of which LightGBM would complain on stdout."""
    known = lightgbm.basic._ConfigAliases._get_all_param_aliases()
    return re.sub(r"(?m)^\[(\w+): .*\]\n", lambda line: line[0] * (line[1] in known), footer)


def _objective_loss(text: ModelText) -> Loss | None:
    return {
        "quantile": Loss("pinball", float(text.parameter("alpha") or 0.9)),
        "tweedie": Loss("tweedie", float(text.parameter("tweedie_variance_power") or 1.5)),
        "regression_l1": Loss("mae"),
        "poisson": Loss("poisson"),
        "gamma": Loss("gamma"),
    }.get(text.objective)


def _favours_a_class(wrapper: Any, text: ModelText, link: Link) -> bool:
    """Tell whether training weighted the classes, which a refit to y would undo."""
    if getattr(wrapper, "class_weight", None) is not None:
        return True
    return link == "logistic" and (
        text.parameter("is_unbalance") == "1"
        or text.parameter("scale_pos_weight") not in ("", "1")
        or text.parameter("pos_bagging_fraction") != text.parameter("neg_bagging_fraction")
    )
