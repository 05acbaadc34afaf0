"""A model as C runs it: trees whose splits test float32 inputs, with no steps before them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ensprune._adapters.tree_model import TreeModel
from ensprune._export.c.columns import Column, FoldedSteps, with_encoding
from ensprune._export.c.features import Codes, Feature, Split, read_features
from ensprune._export.c.floats import as_single
from ensprune._export.c.inputs import Inputs
from ensprune._export.ending import Curve, exported_threshold, target_curve
from ensprune._export.sample import holds_text
from ensprune._export.steps import unseen_value
from ensprune._table import Table
from ensprune._task import Threshold, apply_link
from ensprune._trees import FlatTrees
from ensprune._trees.assemble import assemble
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import UnsupportedError, listing


@dataclass(frozen=True, eq=False)
class Program:
    """Trees over features, which have at least one split each, and thresholds only."""

    inputs: Inputs
    features: list[Feature]  # the plain ones first, and the categorical ones last
    trees: FlatTrees
    classes: Array | None
    # That of the trees, or "vote": two classes' mean probabilities, stored as their difference.
    link: str
    curve: Curve | None = None
    threshold: Threshold | None = None

    @property
    def n_outputs(self) -> int:
        return 1 if self.classes is None else len(self.classes)

    def predict(self, rows: Array) -> Floats:
        """Work out in NumPy what the C code should give for float32 rows."""
        return self.answers(self.trees.scores(read_features(self.features, rows)))

    def answers(self, scores: Floats) -> Floats:
        """Turn summed scores into probabilities or values, as templates/answers.c does."""
        if self.link == "vote":
            return np.asarray(np.hstack([1 - scores, 1 + scores]).clip(0, 2) / 2)
        if self.link == "mean":
            shares = scores.clip(0)
            return np.asarray(shares / shares.sum(axis=1, keepdims=True).clip(1e-30))
        answers = apply_link(self.trees.link, scores)
        return answers if self.curve is None else self.curve(answers)

    def codes(self, proba: Floats) -> Array:
        """Return the position of the class that each row is given."""
        return proba.argmax(axis=1) if self.threshold is None else self.threshold.codes(proba)

    @property
    def exponentiates(self) -> bool:
        curved = self.curve is not None and self.curve.shape == "exp"
        return curved or self.link in ("exp", "sigmoid", "logistic", "softmax")


def fold_steps(opened: TreeModel, X: Any) -> list[Column]:
    """Describe each column that leaves the Pipeline."""
    columns = [Column(j, holds_text(one)) for j, (_, one) in enumerate(pd.DataFrame(X).items())]
    return FoldedSteps().add_steps(columns, opened.wrappers.steps, X)


class Folder:
    """Folds a model's Pipeline and encoding into any trees over its encoded columns."""

    def __init__(self, opened: TreeModel, X: Any, columns: list[Column] | None = None) -> None:
        text = [holds_text(column) for _, column in pd.DataFrame(X).items()]
        columns = columns or fold_steps(opened, X)
        encoding = opened.encoding(Table.of(X))
        try:
            self.columns = with_encoding(columns, encoding)
        except UnsupportedError as error:
            title = type(opened.wrappers.final).__name__
            raise UnsupportedError(f"This {title} cannot be exported to C: {error}.") from error
        self._classes = opened.task.classes
        self._ending = (target_curve(opened, X), exported_threshold(opened))
        keys: dict[int, dict[Any, None]] = {j: {} for j in range(len(text))}
        for column in self.columns:
            keys[column.input].update(dict.fromkeys(column.keys))
        self.keys = {j: list(own) if text[j] else sorted(own) for j, own in keys.items()}
        names = list(X.columns) if isinstance(X, pd.DataFrame) else None
        categories = {j: self.keys[j] for j, is_text in enumerate(text) if is_text}
        self.inputs = Inputs(len(text), names, categories)

    def fold(self, trees: FlatTrees) -> Program:
        """Rewrite each split as a test of one input."""
        trees = _one_score_a_tree(_without_constant_trees(trees))
        nodes = np.flatnonzero(trees.is_split)
        nodes = nodes[np.argsort(trees.feature[nodes], kind="stable")]
        splits: list[Split] = []
        for own in np.split(nodes, np.flatnonzero(np.diff(trees.feature[nodes])) + 1):
            column = self.columns[trees.feature[own[0]]]
            categorical = column.looked_up or (trees.category_set[own] >= 0).any()
            splits += (self._on_categories if categorical else _on_numbers)(column, trees, own)
        splits = [split for split in splits if len(split.nodes)]
        features = sorted(dict.fromkeys(split.feature for split in splits), key=Feature.order)
        place = {feature: j for j, feature in enumerate(features)}
        folded = replace(
            trees,
            feature=np.zeros(trees.n_nodes, np.int32),
            threshold=np.zeros(trees.n_nodes),
            missing_left=np.zeros(trees.n_nodes, bool),
            category_set=np.full(trees.n_nodes, -1, np.int32),
            goes_left=np.zeros((0, 1), bool),
        )
        for split in splits:
            folded.feature[split.nodes] = place[split.feature]
            folded.threshold[split.nodes] = split.threshold
            folded.missing_left[split.nodes] = split.missing_left
        if trees.link == "mean" and trees.value.shape[1] == 2:
            margins = replace(folded, value=np.diff(trees.value), base=np.diff(trees.base))
            return Program(self.inputs, features, margins, self._classes, "vote", *self._ending)
        return Program(self.inputs, features, folded, self._classes, trees.link, *self._ending)

    def _on_categories(self, column: Column, trees: FlatTrees, nodes: Array) -> list[Split]:
        """Try every category at each distinct split, and note which of them go left."""
        codes, cells = self._codes(column, trees)
        kinds = np.c_[trees.threshold[nodes], trees.category_set[nodes], trees.missing_left[nodes]]
        _, first, kind = np.unique(
            np.nan_to_num(kinds), return_index=True, return_inverse=True, axis=0
        )
        sides = _goes_left(trees, nodes[first], column.values(cells))
        splits = []
        for place, left in enumerate(sides):
            own = nodes[kind.ravel() == place]
            n_left = left[:-2].sum()
            if left[:n_left].all() and left[-2] == left[-1]:
                feature = Feature(column.input, column.gap, codes=codes)
                splits.append(Split(own, feature, n_left - 0.5, left[-1]))
            else:
                feature = Feature(column.input, column.gap, codes=codes, right=(~left).tobytes())
                splits.append(Split(own, feature, 0.5, True))
        return splits

    def _codes(self, column: Column, trees: FlatTrees) -> tuple[Codes, Array]:
        """Return how C finds a category, and the inputs that mean each, any other, and missing."""
        keys = self.keys[column.input]
        if column.input in self.inputs.categories:
            return Codes(len(keys)), np.array([*keys, unseen_value(keys, True), np.nan], object)
        if column.looked_up:
            rounded = as_single(np.array(keys))
            if len(np.unique(rounded)) < len(keys):
                raise UnsupportedError(
                    f"Column {self.inputs.title(column.input)} has categories that cannot be told "
                    f"apart as float32, which C takes: {listing(keys, 4)}. Make them text."
                )
            cells = np.array([*keys, unseen_value(keys, False), np.nan], float)
            return Codes(len(keys), tuple(rounded.tolist())), cells
        if column.scaled:
            raise UnsupportedError(
                f"Column {self.inputs.title(column.input)} is scaled and then read as categories, "
                "which cannot be exported to C. Leave it out of the scaler."
            )
        count = trees.goes_left.shape[1] - 1
        missing = column.gap[0] if column.gap else np.nan
        # LightGBM reads a number between -1 and 0 as category 0, and the others as none.
        truncates = column.values(np.array([-0.5]))[0] != -0.5
        return Codes(count, truncates=bool(truncates)), np.append(np.arange(count + 1), missing)


def _on_numbers(column: Column, trees: FlatTrees, nodes: Array) -> list[Split]:
    thresholds = column.last_input_up_to(trees.threshold[nodes])
    missing_left = _goes_left(trees, nodes, column.values(np.array([np.nan])))[:, 0]
    if column.gap is None:
        return [Split(nodes, Feature(column.input), thresholds, missing_left)]
    # A number that means "missing" is swapped for one that goes the same way at the split.
    gap_left = _goes_left(trees, nodes, column.values(np.array(column.gap[:1])))[:, 0]
    stand_ins = np.where(gap_left == missing_left, "nan", np.where(gap_left, "-inf", "inf"))
    splits = []
    for stand_in in np.unique(stand_ins):
        own = stand_ins == stand_in
        feature = Feature(column.input, column.gap, str(stand_in))
        splits.append(Split(nodes[own], feature, thresholds[own], missing_left[own]))
    return splits


def _goes_left(trees: FlatTrees, nodes: Array, values: Floats) -> Array:
    """Return (nodes, values): the side that each split gives each encoded value."""
    left = values <= trees.threshold[nodes, None]
    other = trees.goes_left.shape[1] - 1
    codes = np.where((values >= 0) & (values < other), values, other).astype(np.intp)
    sets = trees.category_set[nodes]
    left[sets >= 0] = trees.goes_left[np.ix_(sets[sets >= 0], codes)]
    return np.where(np.isnan(values), trees.missing_left[nodes, None], left)


def _one_score_a_tree(trees: FlatTrees) -> FlatTrees:
    """Store one value a leaf if, under a softmax, each tree moves only one class from the rest."""
    if trees.link != "softmax" or trees.value.shape[1] < 3:
        return trees
    values = trees.value - np.median(trees.value, axis=1, keepdims=True)
    sizes = np.maximum.reduceat(np.abs(values) * (trees.right[:, None] < 0), trees.starts[:-1])
    if np.sort(sizes, axis=1)[:, -2].max() > 1e-10:
        return trees
    column = np.where(sizes.max(axis=1) > 1e-10, sizes.argmax(axis=1), 0)
    own = values[np.arange(trees.n_nodes), np.repeat(column, np.diff(trees.starts))]
    return replace(trees, value=own[:, None], column=column)


def _without_constant_trees(trees: FlatTrees) -> FlatTrees:
    """Move one-leaf trees into the base. C has no empty arrays, so one split always remains."""
    roots = trees.starts[:-1]
    constant = trees.right[roots] < 0
    base = trees.base.astype(float)
    for root, column in zip(roots[constant], trees.column[constant], strict=True):
        base[column : column + trees.value.shape[1]] += trees.value[root]
    if not constant.all():
        return replace(trees.cut(trees.is_split, ~constant), base=base)
    zeros = np.zeros(3)
    return assemble(
        sizes=[3],
        left=np.array([1, -1, -1]),
        right=np.array([2, -1, -1]),
        feature=zeros,
        threshold=zeros,
        missing_left=zeros,
        cover=zeros + 1,
        value=np.zeros((3, trees.value.shape[1])),
        column=zeros[:1],
        base=base,
        link=trees.link,
    )
