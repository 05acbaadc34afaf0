"""A CatBoost model as flat trees."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import catboost
import numpy as np
from scipy import sparse

from ensprune._adapters.boosters import Json
from ensprune._adapters.catboost import CatBoost, from_bytes, loss_of, to_file_bytes
from ensprune._adapters.catboost.format import Layout, to_bytes
from ensprune._adapters.predictor import Encoding, TreeBuilder, TreeReader
from ensprune._adapters.promises import Loss, Promises
from ensprune._adapters.wrappers import reading_rows
from ensprune._table import Table
from ensprune._task import Link, Task
from ensprune._trees import FlatTrees, Rows, SparseRows
from ensprune._trees.assemble import in_rounds
from ensprune._utils.arrays import Array, chunks
from ensprune._utils.errors import InputError, UnsupportedError
from ensprune._utils.spelling import parameter

_NOT_MEANS = ("MAE", "MAPE", "Quantile", "Expectile", "Huber", "Lq", "LogCosh")
# Each loss's link, and whether it estimates a mean.
_LOSSES: dict[str, tuple[Link, bool]] = {
    "Logloss": ("logistic", True),
    "CrossEntropy": ("logistic", True),
    "MultiClass": ("softmax", True),
    "RMSE": ("identity", True),
    "Poisson": ("exp", True),
    "Tweedie": ("exp", True),
    **dict.fromkeys(_NOT_MEANS, ("identity", False)),
}
_PROBED_CELLS = 1 << 24

_library = CatBoost()


class CatBoostTrees(TreeReader):
    """A CatBoost model. All of a feature's NaN go one way, so they are encoded as infinity."""

    def __init__(self, model: Any) -> None:
        if not model.is_fitted():
            raise InputError(f"The {type(model).__name__} is not fitted. Call fit first.")
        self.model = model
        link, fits_mean = _check(model)
        for kind in ("text", "embedding"):
            if positions := getattr(model, f"get_{kind}_feature_indices")():
                what = f"the {kind} feature {model.feature_names_[positions[0]]!r}"
                raise _library.refusal(what, "Turn it into numbers in a step of a Pipeline.")
        document = json.loads(to_file_bytes(model, "json"))
        self.layout = layout = Layout(document)
        self.trees = layout.read(document, link)
        self.task = Task(_library.classes(model), link)
        if self.task.n_classes not in (0, max(len(self.trees.base), 2)):
            raise _library.refusal("classes that no training row had", "Leave out classes_count.")
        self.n_categories = np.zeros(layout.n_columns, np.intp)
        parameters = model.get_all_params()
        signs = parameters.get("monotone_constraints") or {}
        self.promises = Promises(
            monotone=np.array([signs.get(str(j), 0) for j in self.positions], np.int8),
            loss=_objective_loss(model),
            # A table was counted on the training rows, so on those it gives their labels away.
            fits_mean=fits_mean and not layout.has_tables and not _favours_a_class(parameters),
            ranks=isinstance(model, catboost.CatBoostRanker),
        )

    @property
    def positions(self) -> Array:
        own = [one["flat_feature_index"] for one in self.layout.floats]
        return np.array(own + [-1] * (self.layout.n_columns - len(own)))

    def encode(self, table: Table) -> Rows:
        layout = self.layout
        names = _library.column_names(self.model)
        given = {name: position for position, name in enumerate(table.names or ())}
        if names and set(names) <= set(given):  # CatBoost finds its columns by name.
            table = table.select([given[name] for name in names])
        with reading_rows("The CatBoost model"):
            pool = catboost.Pool(table.data, cat_features=self.model.get_cat_feature_indices())
            self.model.predict(pool, ntree_end=1)
        if pool.num_col() != (needed := len(self.model.feature_names_)):
            raise InputError(f"X has {pool.num_col()} columns, but the model takes {needed}.")
        if table.is_sparse and not layout.categorical:
            matrix = sparse.csr_matrix(table.data, dtype=np.float32, copy=True)
            np.copyto(matrix.data, layout.missing_as[matrix.indices], where=np.isnan(matrix.data))
            return SparseRows(matrix, np.zeros(layout.n_columns))
        rows = np.zeros((pool.num_row(), layout.n_columns), np.float32)
        cells = list(table.columns())
        for column, position in enumerate(self.positions[: len(layout.floats)]):
            rows[:, column] = cells[position].to_numpy(np.float32, na_value=np.nan)
        self._count_borders(pool, rows[:, len(layout.floats) :])
        np.copyto(rows, layout.missing_as, where=np.isnan(rows))
        return rows

    def encoding(self, table: Table) -> Encoding:
        if categorical := self.layout.categorical:
            name = self.model.feature_names_[categorical[0]["flat_feature_index"]]
            raise UnsupportedError(
                f"CatBoost keeps only hashes of the categories in column {name!r}. Compress it "
                f"with {parameter('into', 'lightgbm')}, which numbers them in a step, and export "
                "that."
            )
        return Encoding(np.float32, missing_as=self.layout.missing_as)

    def builder(self) -> TreeBuilder:
        return CatBoostBuilder(self)

    def output(self, model: Any, X: Any) -> Array:
        return super().output(_library.estimator(model), X)

    def _count_borders(self, pool: Any, out: Array) -> None:
        """Ask CatBoost on which side of each split on categories the rows lie."""
        columns = self.layout.split_column - len(self.layout.floats)
        columns = columns[columns >= 0]
        if not len(columns):
            return
        firsts = np.searchsorted(columns, np.arange(out.shape[1]))
        for part in chunks(len(out), len(columns), _PROBED_CELLS):
            sides = self._probe.calc_leaf_indexes(pool.slice(np.arange(len(out))[part]))
            out[part] = np.add.reduceat(sides, firsts, axis=1)

    @cached_property
    def _probe(self) -> Any:
        return _load(self.layout.probe(), catboost.CatBoost)


@dataclass
class CatBoostBuilder(TreeBuilder):
    """Writes a JSON document, and has CatBoost load it."""

    like: CatBoostTrees

    def build(self, trees: FlatTrees) -> Any:
        return _load(self.like.layout.write(in_rounds(trees)), type(self.like.model))

    def splittable(self) -> set[int] | None:
        layout = self.like.layout
        return layout.affordable_columns(self.like.trees) if layout.has_tables else None


def _load(document: Json, kind: type) -> Any:
    return from_bytes(to_bytes(document), "json", kind)


def _check(model: Any) -> tuple[Link, bool]:
    """Refuse a loss whose link is unknown, and look any other up."""
    if isinstance(model, catboost.CatBoostRanker):
        return "identity", False
    name = loss_of(model).partition(":")[0]
    if name not in _LOSSES:
        what = "a custom loss" if name.startswith("Python") or not name else f"the loss {name!r}"
        raise _library.refusal(what, f"Train with one of {', '.join(_LOSSES)}.")
    return _LOSSES[name]


def _favours_a_class(parameters: Json) -> bool:
    return len(set(parameters.get("class_weights") or ())) > 1


def _objective_loss(model: Any) -> Loss | None:
    name, _, options = loss_of(model).partition(":")
    given = dict(option.split("=") for option in options.split(";") if option)
    return {
        "Quantile": Loss("pinball", float(given.get("alpha", 0.5))),
        "Tweedie": Loss("tweedie", float(given.get("variance_power", 1.5))),
        "MAE": Loss("mae"),
        "Poisson": Loss("poisson"),
    }.get(name)
