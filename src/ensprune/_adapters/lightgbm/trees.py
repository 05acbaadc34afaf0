"""A LightGBM model as flat trees."""

import json
import re
from dataclasses import dataclass
from typing import Any

import lightgbm
import numpy as np
from scipy import sparse

from ensprune._adapters.boosters import copy_with, monotone_signs
from ensprune._adapters.calling import reading_rows
from ensprune._adapters.columns import check_column_order
from ensprune._adapters.lightgbm import QUIET, LightGBM, booster_of, format
from ensprune._adapters.lightgbm.files import ModelText
from ensprune._adapters.predictor import Encoding, TreeBuilder, TreeReader
from ensprune._adapters.promises import Loss, Promises
from ensprune._table import Table
from ensprune._task import Link, Task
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


class LightGBMTrees(TreeReader):
    """A LightGBM model, up to its best iteration if it has one."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.wrapper = None if isinstance(model, lightgbm.Booster) else model
        if self.wrapper is not None and not model.__sklearn_is_fitted__():
            raise InputError(f"The {type(model).__name__} is not fitted. Call fit first.")
        self._booster = booster_of(model)
        if not self._booster.num_trees():
            raise InputError("The LightGBM Booster has no trees. Train it first.")
        self.text = text = ModelText(self._booster.model_to_string())
        link, fits_mean = _check(self.wrapper, text)
        nodes = format.Nodes(text)
        if nodes.linear:
            raise _refusal("linear_tree", "Train with constant leaves.")
        self.trees = nodes.flat(link)
        self.averaged = "average_output" in text.head.split("\n")
        self.task = Task(_classes(model, 2 if link == "logistic" else text.n_scores), link)

        self.n_categories = np.array(text.n_categories(), np.intp)
        self.zero_missing = _zero_missing(text, nodes) & (self.n_categories == 0)
        signs = text.header.get("monotone_constraints", "").replace(" ", ",")
        groups = json.loads(f"[{text.parameter('interaction_constraints')}]")
        self.promises = Promises(
            monotone=monotone_signs(signs, text.n_features),
            interactions=list(map(set, groups)) or None,
            loss=_objective_loss(text),
            fits_mean=fits_mean and not _favours_a_class(self.wrapper, text, link),
            ranks=text.objective in _RANKING,
        )
        text.footer = _known_parameters(text.footer)

    def encode(self, table: Table) -> Rows:
        check_column_order(self.model, table)
        with reading_rows("The LightGBM model"):
            # The parent's first round checks X as well as all of them would.
            self.model.predict(table.data, raw_score=True, num_iteration=1, **QUIET)
            numbers = self._numbers(table)
        if table.is_sparse:
            matrix = sparse.csr_matrix(numbers, copy=True)
            self._read_in_place(matrix.data, matrix.indices)
            return SparseRows(matrix, np.where(self.zero_missing, np.nan, 0))
        rows = np.array(numbers, order="C")
        self._read_in_place(rows, slice(None))
        return rows

    def encoding(self, table: Table) -> Encoding:
        given = table.categories()
        known = self._booster.pandas_categorical or given.values()
        return Encoding(
            self._numbers(table).dtype.type,
            categories={j: list(own) for j, own in zip(given, known, strict=bool(given))},
            # Tiny numbers count as zero, and so do codes that truncate to it.
            zero_within=np.where(self.n_categories, np.nextafter(1, 0), _ZERO),
            missing_marks=(np.where(self.zero_missing, 0, np.nan),) * int(self.zero_missing.any()),
        )

    def builder(self) -> TreeBuilder:
        return LightGBMBuilder(self)

    def output(self, model: Any, X: Any) -> Array:
        if isinstance(model, lightgbm.Booster):
            return super().output(LightGBM().estimator(model), X)
        predict = model.predict if self.task.regression else model.predict_proba
        return np.asarray(predict(X, **QUIET))

    def likely_misreading(self, table: Table) -> str | None:
        if self._booster.pandas_categorical and not table.is_pandas:
            return (
                "This LightGBM model was trained on a DataFrame with category columns, and reads "
                "the numbers in an array as their codes. Pass a DataFrame of the same types."
            )
        return "LightGBM reads columns by position, whatever their names."

    def _numbers(self, table: Table) -> Any:
        """Convert rows at the precision that LightGBM would, which decides ties with thresholds."""
        X = table.data
        if table.is_pandas:
            categories = self._booster.pandas_categorical
            return np.asarray(lightgbm.basic._data_from_pandas(X, "auto", "auto", categories)[0])
        if table.names is not None:
            return np.asarray(X, float)
        rows = X if table.is_sparse else np.asarray(X)
        wide = rows.dtype == float or (rows.dtype == object and self.wrapper is not None)
        return rows.astype(float if wide else np.float32, copy=False)

    def _read_in_place(self, values: Array, columns: Array | slice) -> None:
        """Truncate codes, and make tiny numbers zero, or missing where zero is."""
        np.trunc(values, out=values, where=self.n_categories[columns] > 0)
        zero = np.where(self.zero_missing[columns], np.nan, 0)
        np.copyto(values, zero, where=(values >= -_ZERO) & (values <= _ZERO))


@dataclass
class LightGBMBuilder(TreeBuilder):
    """Writes a model file, and has LightGBM load it."""

    like: LightGBMTrees

    def build(self, trees: FlatTrees) -> Any:
        trees = with_base_in_first_round(in_rounds(trees), np.zeros(len(trees.base)))
        like = self.like
        text = like.text
        changes = {}
        if trees.link == "softmax" and text.objective == "multiclassova":
            text = text.with_objective("multiclass", f"num_class:{text.n_scores}")
            changes = {"objective": "multiclass", "_objective": "multiclass"}
        written = format.write_model(text, trees, like.zero_missing, like.n_categories)
        booster = lightgbm.Booster(model_str=written)
        # SHAP looks the objective up here, and LightGBM 4.3 does not fill it in from the text.
        booster.params.setdefault("objective", text.objective)
        if like.wrapper is None:
            return booster
        return copy_with(
            like.wrapper,
            _Booster=booster,
            _evals_result={},
            _best_score={},
            _best_iteration=0,
            n_estimators=booster.current_iteration(),
            boosting_type="gbdt",
            **changes,
        )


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
