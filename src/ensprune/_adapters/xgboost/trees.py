"""An XGBoost model as flat trees."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import xgboost

from ensprune._adapters.boosters import Json, copy_with, monotone_signs
from ensprune._adapters.calling import reading_rows
from ensprune._adapters.predictor import Encoding, TreeBuilder, TreeReader
from ensprune._adapters.promises import Loss, Promises
from ensprune._adapters.xgboost import XGBoost, booster_of, files, format
from ensprune._table import Table
from ensprune._task import Link, Task, apply_link
from ensprune._trees import FlatTrees, Rows, SparseRows, as_dense
from ensprune._trees.assemble import in_rounds, with_base_in_first_round
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError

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
    "reg:logistic": ("sigmoid", True),
    "rank:ndcg": ("identity", False),
    "rank:map": ("identity", False),
    "rank:pairwise": ("identity", False),
}

# Wrapper parameters that describe the parent's training. set_params would push some of them
# into the new Booster, and so change its predictions.
_STALE = ("base_score", "num_parallel_tree", "early_stopping_rounds", "callbacks", "booster")
_CONSTRAINTS = ("monotone_constraints", "interaction_constraints")
_UNRECORDED_CODES = 32  # assumed at least, for a column whose categories the model does not list

_refusal = XGBoost().refusal


class XGBoostTrees(TreeReader):
    """An XGBoost model, as far as it predicts: only a wrapper stops at its best iteration."""

    rounding = 1e-7

    def __init__(self, model: Any) -> None:
        self.model = model
        self._wrapper = None if isinstance(model, xgboost.Booster) else model
        if self._wrapper is not None and not model.__sklearn_is_fitted__():
            raise InputError(f"The {type(model).__name__} is not fitted. Call fit first.")
        self._booster = booster = booster_of(model)
        if not _has_rounds(booster):
            raise InputError("The XGBoost model has no trees. Train it first.")
        document = json.loads(booster.save_raw("json"))
        objective = document["learner"]["objective"]
        link, fits_mean = _check(self._wrapper, document)
        weight = objective.get("reg_loss_param", {}).get("scale_pos_weight", 1)

        self._n_features = int(booster.num_features())
        self._n_scores = max(int(document["learner"]["learner_model_param"]["num_class"]), 1)
        self._template = format.with_trees(document, [], self._n_scores)
        best = None if self._wrapper is None else booster.attr("best_iteration")
        n_rounds = None if best is None else int(best) + 1
        no_trees = format.read_trees(self._template, None, np.zeros(self._n_scores), link)
        self._constant = self.write(in_rounds(no_trees))  # With no tree at all, it has no link.
        self.trees = format.read_trees(document, n_rounds, self._intercept(), link)
        in_parallel = self.trees.n_trees > self._n_scores
        self.averaged = in_parallel and booster.num_boosted_rounds() == 1
        n_classes = {"logistic": 2, "softmax": self._n_scores}.get(link)
        self.task = Task(None if n_classes is None else np.arange(n_classes), link)

        self._stored = files.tree_model(document).get("cats", {}).get("enc") or []
        self.n_categories = self._count_categories()
        self.constraints = _constraints(booster)
        self.promises = Promises(
            monotone=monotone_signs(
                self.constraints.get("monotone_constraints", ""), self._n_features
            ),
            interactions=self._interactions(),
            loss=_objective_loss(objective),
            fits_mean=fits_mean and float(weight) == 1,
            ranks=objective["name"].startswith("rank:"),
        )

    def encode(self, table: Table) -> Rows:
        with reading_rows("The XGBoost model"):
            # A copy without splits checks X as the parent would, at little cost.
            self.output(self.wrap(self._constant), table.data)
            options: dict[str, Any] = {"missing": self._missing}
            if self._stored and table.names is not None:
                options["feature_types"] = self._booster.get_categories()
            present = xgboost.DMatrix(table.data, enable_categorical=True, **options).get_data()
        present.resize(present.shape[0], self._n_features)
        rows = SparseRows(present, np.full(self._n_features, np.nan))
        return rows if table.is_sparse else as_dense(rows)

    def encoding(self, table: Table) -> Encoding:
        given = table.categories()
        columnar = table.names is not None and not table.is_pandas  # lists no categories itself
        stored = files.stored_categories(self._booster) if given or columnar else {}
        given = stored if columnar else given
        marks = [self._missing, 0.0] if table.is_sparse else [self._missing]
        return Encoding(
            np.float32,
            categories={j: stored.get(j, own) for j, own in given.items()},
            # XGBoost refuses some unseen categories and reads others as known ones.
            closed=frozenset(stored),
            checks_unseen=not given,
            missing_marks=tuple(np.full(self._n_features, m) for m in marks if not np.isnan(m)),
        )

    def builder(self) -> TreeBuilder:
        return XGBoostBuilder(self)

    def output(self, model: Any, X: Any) -> Array:
        if not isinstance(model, xgboost.Booster):
            return super().output(model, X)
        margin = model.inplace_predict(X, predict_type="margin")
        return apply_link(self.trees.link, np.asarray(margin, float).reshape(len(margin), -1))

    def likely_misreading(self, table: Table) -> str:
        if table.is_sparse:
            return (
                "XGBoost reads a cell that a sparse matrix leaves out as missing, not as 0. If the "
                "model was trained on dense rows, pass X.toarray()."
            )
        if table.categories() and not self._stored:
            return (
                "This XGBoost model knows categories only by their codes, so each category column "
                "must list its categories in the same order as in training."
            )
        return (
            "XGBoost reads a cell that a sparse matrix leaves out as missing, but a dense 0 as 0. "
            "If the model was trained on a sparse matrix, pass one, or put NaN in place of 0."
        )

    @property
    def _missing(self) -> float:
        missing = getattr(self._wrapper, "missing", None)
        return np.nan if missing is None else float(missing)

    def _interactions(self) -> list[set[int]] | None:
        groups = json.loads(self.constraints.get("interaction_constraints", "[]"))
        # A column that is in no group may still be split on, alone.
        alone = set(range(self._n_features)).difference(*groups)
        return [*map(set, groups), *({j} for j in sorted(alone))] if groups else None

    def _count_categories(self) -> Array:
        counts = np.zeros(self._n_features, np.intp)
        for j, kind in enumerate(self._booster.feature_types or ()):
            if kind == "c":
                counts[j] = max(self.trees.goes_left.shape[1] - 1, _UNRECORDED_CODES)
        for j, stored in enumerate(self._stored):
            offsets = stored.get("offsets")
            counts[j] = (len(offsets) - 1 if offsets else len(stored["values"])) or counts[j]
        return counts

    def _intercept(self) -> Floats:
        """Ask XGBoost which scores its base_score stands for."""
        row = np.full((1, self._n_features), np.nan)
        margin = self._constant.inplace_predict(row, predict_type="margin", validate_features=False)
        return np.array(margin, float).ravel()

    def write(self, trees: FlatTrees) -> Any:
        """Return a Booster of this model's settings, with other trees."""
        written = format.write_trees(trees, self._n_features)
        document = format.with_trees(self._template, written, self._n_scores)
        return xgboost.Booster(model_file=bytearray(files.to_bytes(document)))

    def wrap(self, booster: Any) -> Any:
        """Put a Booster in a copy of the model's scikit-learn wrapper, if it has one."""
        if self._wrapper is None:
            return booster
        own = {"_Booster": booster, "n_estimators": booster.num_boosted_rounds()}
        model = copy_with(self._wrapper, **dict.fromkeys(_STALE), **own)
        vars(model).pop("evals_result_", None)
        if model.n_jobs is not None:
            booster.set_param("nthread", model.n_jobs)
        return model


@dataclass
class XGBoostBuilder(TreeBuilder):
    """Writes a JSON document, and has XGBoost load it."""

    like: XGBoostTrees

    def build(self, trees: FlatTrees) -> Any:
        like = self.like
        # base_score stays the parent's, since a base_margin given to predict takes its place.
        booster = like.write(with_base_in_first_round(in_rounds(trees), like.trees.base))
        booster.set_param(like.constraints)
        return like.wrap(booster)


def _has_rounds(booster: Any) -> bool:
    try:
        return bool(booster.num_boosted_rounds())
    except xgboost.core.XGBoostError:  # A Booster that has seen no data answers nothing.
        return False


def _constraints(booster: Any) -> dict[str, str]:
    """Return the constraints that are set. A pickle keeps them, but XGBoost's own files do not."""
    settings = json.loads(booster.save_config())["learner"]["gradient_booster"]
    training = settings.get("gbtree", settings).get("tree_train_param", {})
    return {name: training[name] for name in _CONSTRAINTS if training.get(name, "").strip("()")}


def _objective_loss(objective: Json) -> Loss | None:
    match objective["name"]:
        case "reg:quantileerror":
            quantile = objective["quantile_loss_param"]["quantile_alpha"]
            return Loss("pinball", round(float(re.sub(r"[][(), ]", "", quantile)), 7))
        case "reg:tweedie":
            power = objective["tweedie_regression_param"]["tweedie_variance_power"]
            return Loss("tweedie", round(float(power), 6))  # Both were stored as float32.
        case "reg:absoluteerror":
            return Loss("mae")
        case "count:poisson":
            return Loss("poisson")
        case "reg:gamma":
            return Loss("gamma")
    return None


def _check(wrapper: Any, document: Json) -> tuple[Link, bool]:
    """Refuse what flat trees cannot reproduce, and look the objective up."""
    learner = document["learner"]
    name = learner["objective"]["name"]
    supported = f"Train with one of {', '.join(_OBJECTIVES)}."
    if learner["gradient_booster"]["name"] == "gblinear":
        raise _refusal("booster='gblinear'", "They have no trees to cut.")
    if callable(getattr(wrapper, "objective", None)):
        raise _refusal("a custom objective", supported)
    if int(learner["learner_model_param"].get("num_target", 1)) > 1:
        advice = "`compress` takes them, but no file of XGBoost's holds its result: use .joblib."
        raise _refusal("multi-output targets", advice)
    if name not in _OBJECTIVES:
        raise _refusal(f"the objective {name!r}", supported)
    trees = files.tree_model(document)["trees"]
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in trees):
        raise _refusal("vector leaves", "Train with multi_strategy='one_output_per_tree'.")
    link, fits_mean = _OBJECTIVES[name]
    if wrapper is not None:
        classifies = isinstance(wrapper, xgboost.XGBClassifier)
        if classifies and link == "sigmoid":
            link = "logistic"
        # With logitraw, a wrapper passes raw scores off as probabilities.
        if classifies != (link in ("logistic", "softmax")) or name == "binary:logitraw":
            what = f"the objective {name!r} in an {type(wrapper).__name__}"
            raise _refusal(what, "Pass model.get_booster() instead.")
    return link, fits_mean
