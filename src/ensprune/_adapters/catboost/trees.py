"""A CatBoost model as flat trees."""

import json
import struct
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import catboost
import numpy as np
from scipy import sparse

from ensprune._adapters.boosters import Json
from ensprune._adapters.calling import reading_rows
from ensprune._adapters.catboost import (
    CatBoost,
    from_bytes,
    has_log_link,
    loss_of,
    ranks,
    to_file_bytes,
    training_runs,
)
from ensprune._adapters.catboost.format import Layout, to_bytes
from ensprune._adapters.predictor import Encoding, TreeBuilder, TreeReader
from ensprune._adapters.promises import Loss, Promises
from ensprune._table import Table
from ensprune._task import Link, Task
from ensprune._trees import FlatTrees, Rows, SparseRows
from ensprune._trees.assemble import in_rounds
from ensprune._utils.arrays import Array, chunks
from ensprune._utils.errors import InputError, UnsupportedError
from ensprune._utils.spelling import parameter

# The losses that estimate a mean, or the probabilities of classes.
_MEANS = (
    "Logloss",
    "CrossEntropy",
    "MultiClass",
    "MultiClassOneVsAll",
    "RMSE",
    "Poisson",
    "Tweedie",
)
_PROBED_ROWS = 200
_PROBED_CELLS = 1 << 24

_library = CatBoost()


class CatBoostTrees(TreeReader):
    """A CatBoost model. All of a feature's NaN go one way, so they are encoded as infinity."""

    def __init__(self, model: Any) -> None:
        if not model.is_fitted():
            raise InputError(f"The {type(model).__name__} is not fitted. Call fit first.")
        self.model = model
        for kind in ("text", "embedding"):
            if positions := getattr(model, f"get_{kind}_feature_indices")():
                what = f"the {kind} feature {model.feature_names_[positions[0]]!r}"
                raise _library.refusal(what, "Turn it into numbers in a step of a Pipeline.")
        document = _document_of(model)
        link = _link(model, np.size(document["scale_and_bias"][1]))
        self.layout = layout = Layout(document)
        self.trees = layout.read(document, link)
        self.task = Task(_library.classes(model), link)
        if self.task.n_classes not in (0, max(len(self.trees.base), 2)):
            raise _library.refusal("classes that no training row had", "Leave out classes_count.")
        self.n_categories = np.zeros(layout.n_columns, np.intp)
        runs = training_runs(model)
        signs = _shared_signs(runs, self.positions)
        is_sum = not model.get_metadata().get("params")
        fits_mean = loss_of(model).partition(":")[0] in _MEANS and not ranks(model)
        self.promises = Promises(
            monotone=_upheld(signs, self.trees, layout) if is_sum and signs.any() else signs,
            loss=_objective_loss(model),
            # A table was counted on the training rows, so on those it gives their labels away.
            fits_mean=fits_mean and not layout.has_tables and not any(map(_favours_a_class, runs)),
            ranks=ranks(model),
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
                f"with {parameter('keep_steps', False)}, or with {parameter('into', 'lightgbm')}, "
                "and export the result."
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


def _document_of(model: Any) -> Json:
    """Return the model's JSON, which CatBoost cannot write while a border is infinite.

    In a copy of its binary file, the extreme float32 stands in for such a border.
    """
    borders = [np.array(own, "<f4") for _, own in sorted(model.get_borders().items())]
    if all(np.isfinite(own).all() for own in borders):
        return dict(json.loads(to_file_bytes(model, "json")))
    data = to_file_bytes(model, "cbm")
    for feature, own in enumerate(borders):
        # The list follows its length, and a border in a combination follows its feature.
        places = [(len(own), own), *((feature, one) for one in own[np.isinf(own), None])]
        for number, values in places:
            start = struct.pack("<i", number)
            data = data.replace(start + values.tobytes(), start + np.nan_to_num(values).tobytes())
    document = dict(json.loads(to_file_bytes(from_bytes(data, "cbm", catboost.CatBoost), "json")))
    for one, own in zip(document["features_info"]["float_features"], borders, strict=True):
        if np.inf in own:  # No value lies above it, not even infinity.
            one["borders"][-1] = np.inf
    return document


def _load(document: Json, kind: type) -> Any:
    return from_bytes(to_bytes(document), "json", kind)


def _link(model: Any, n_scores: int) -> Link:
    """Say how the model's own class turns its scores into answers, whatever its loss."""
    name = loss_of(model).partition(":")[0]
    classifies = _library.classes(model) is not None
    if n_scores == 1:
        return "logistic" if classifies else "exp" if has_log_link(model) else "identity"
    if classifies and (name in ("MultiClass", "") or name.startswith("Python")):
        return "softmax"
    if classifies and name == "MultiClassOneVsAll":
        return "sigmoid"
    remedy = "Train with MultiClass, or with a loss that gives one value for each row."
    raise _library.refusal(f"the loss {name!r}", remedy)


def _favours_a_class(run: Json) -> bool:
    return len(set(run.get("data_processing_options", {}).get("class_weights") or ())) > 1


def _shared_signs(runs: list[Json], positions: Array) -> Array:
    """Return the monotone constraints that every run of training had."""
    signs = np.zeros((max(len(runs), 1), len(positions)), np.int8)
    for own, run in zip(signs, runs, strict=False):
        given = run.get("tree_learner_options", {}).get("monotone_constraints") or {}
        pairs = given.items() if isinstance(given, dict) else enumerate(given)
        for position, sign in pairs:
            own[positions == int(position)] = sign
    return np.asarray(signs[0] * (signs == signs[0]).all(axis=0))


def _upheld(signs: Array, trees: FlatTrees, layout: Layout) -> Array:
    """Drop the constraints that a sum breaks. Its weights may be negative, and are not kept."""
    rng = np.random.default_rng(0)
    columns = range(layout.n_columns)
    cells = [np.append(layout.split_threshold[layout.split_column == j], np.inf) for j in columns]
    rows = np.column_stack([rng.choice(own, _PROBED_ROWS) for own in cells]).astype(np.float32)
    before = trees.scores(rows)
    upheld = signs.copy()
    for column in np.flatnonzero(signs):
        moved = rows.copy()
        moved[:, column] = rng.permutation(rows[:, column])
        direction = np.where(moved[:, column] > rows[:, column], signs[column], -signs[column])
        if (direction[:, None] * (trees.scores(moved) - before) < -1e-9).any():
            upheld[column] = 0
    return upheld


def _objective_loss(model: Any) -> Loss | None:
    name, _, options = loss_of(model).partition(":")
    given = dict(option.split("=") for option in options.split(";") if option)
    return {
        "Quantile": Loss("pinball", float(given.get("alpha", 0.5))),
        "Tweedie": Loss("tweedie", float(given.get("variance_power", 1.5))),
        "MAE": Loss("mae"),
        "Poisson": Loss("poisson"),
    }.get(name)
