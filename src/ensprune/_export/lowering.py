"""Lower a model to a Program: make each split, or each input of a network, read one input."""

from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ensprune._adapters.predictor import Encoding
from ensprune._adapters.sklearn.steps import transformed, unseen_value, without_steps
from ensprune._export.backend import Backend
from ensprune._export.columns import FoldedColumn, as_read
from ensprune._export.dense_inputs import (
    DenseInput,
    category_input,
    marks_of,
    number_input,
    over_features,
)
from ensprune._export.ending import Ending
from ensprune._export.features import Codes, Feature
from ensprune._export.floats import rounded
from ensprune._export.folding import FoldedSteps
from ensprune._export.inputs import Inputs
from ensprune._export.narrowing import narrowed
from ensprune._export.original import Original
from ensprune._export.program import Program
from ensprune._export.sample import nulls_in
from ensprune._export.step_trials import FURTHEST
from ensprune._network import Network
from ensprune._trees import FlatTrees
from ensprune._trees.assemble import assemble
from ensprune._utils.arrays import Array, Floats
from ensprune._utils.errors import InputError, UnsupportedError, listing


def lower(original: Original, backend: Backend[Any]) -> Program:
    """Fold all the steps or, for a backend that can run the first ones itself, all that can be."""
    steps = original.steps

    def leaving(count: int) -> Program:
        sample = transformed(steps[:count], original.sample)
        lowering = Lowering(FoldedSteps(steps[count:], sample, backend), original.encoding)
        return replace(lowering.program(original.body, original.ending), unfolded=steps[:count])

    most_unfolded = len(steps) if backend.runs_steps else 0
    for count in range(most_unfolded):
        with suppress(UnsupportedError):
            return leaving(count)
    return leaving(most_unfolded)


class _Splits(NamedTuple):
    """Some nodes that test one feature, with a threshold and a side for NaN for each or all."""

    nodes: Array
    feature: Feature
    threshold: Any
    missing_left: Any


class Lowering:
    """Folds some steps and a library's encoding into any body over the encoded columns."""

    def __init__(self, steps: FoldedSteps, encoding: Encoding) -> None:
        self._backend = steps.backend
        self._encoding = encoding
        try:
            columns, self._refusals = steps.with_categories(encoding)
        except UnsupportedError as error:
            raise self._refusal(str(error)) from error
        self._positions = np.arange(len(columns)) if encoding.order is None else encoding.order
        self._columns = [columns[j] for j in self._positions]
        text = steps.text
        keys: list[dict[Any, None]] = [{} for _ in text]
        for j, own in dict.fromkeys((c.input, c.keys) for c in self._columns + self._refusals):
            keys[j].update(dict.fromkeys(own))
        self._keys = [list(own) if text[j] else sorted(own) for j, own in enumerate(keys)]
        self._sample = steps.sample
        categories = {j: own for j, own in enumerate(self._keys) if text[j]}
        self.inputs = Inputs(len(text), self._sample.names, categories, self._backend.precision)
        for j in categories:
            if self._tells_apart(j, None, np.nan):
                self._settle_nulls(j)

    def program(self, body: FlatTrees | Network, ending: Ending) -> Program:
        """Return a Program that answers on the inputs as the body does on the encoded columns."""
        if isinstance(body, FlatTrees):
            return self._of_trees(body, ending)
        features, network = over_features(body, list(map(self._dense_input, self._columns)))
        refusals = list(map(self._flag, self._refusals))
        return Program(self.inputs, features, network, ending, self._numbers(), refusals)

    def _check_known(self, column: FoldedColumn) -> None:
        if column.seems_constant:
            raise self._refusal(
                "it reads an output of a step that no one column changes, and that may depend on "
                f"several. {without_steps()}"
            )

    def _dense_input(self, column: FoldedColumn) -> DenseInput:
        self._check_known(column)
        if column.looked_up:
            codes, cells = self._known_codes(column)
            return category_input(column.input, codes, column.values(cells))
        try:
            if np.isnan(column.ramp.slope):
                raise UnsupportedError(
                    "goes through a step that is not a line, which only trees can take in. "
                    f"{without_steps()}"
                )
            if column.ramp.slope:
                return number_input(column)
            marks = marks_of(column)  # It is a flag, which tells only these and NaN from the rest.
        except UnsupportedError as error:
            raise self._refusal(f"column {self.inputs.title(column.input)} {error}") from error
        codes = Codes(len(marks), tuple(rounded(marks, column.precision).tolist()))
        cells = np.array([*marks, unseen_value(marks, False), np.nan], float)
        return category_input(column.input, codes, column.values(cells))

    def _of_trees(self, trees: FlatTrees, ending: Ending) -> Program:
        trees = _one_score_a_tree(_without_constant_trees(trees))
        nodes = np.flatnonzero(trees.is_split)
        nodes = nodes[np.argsort(trees.feature[nodes], kind="stable")]
        splits: list[_Splits] = []
        for own in np.split(nodes, np.flatnonzero(np.diff(trees.feature[nodes])) + 1):
            j = trees.feature[own[0]]
            column = as_read(self._columns[j], self._encoding, self._positions[j])
            if trees.value.any():  # and so it is not the one split that stands in for none
                self._check_known(column)
            categorical = column.looked_up or (trees.category_set[own] >= 0).any()
            splits += (self._on_categories if categorical else _on_numbers)(column, trees, own)
        features = sorted(dict.fromkeys(split.feature for split in splits), key=Feature.order)
        body = _with_splits(trees, splits, features)
        refusals = list(map(self._flag, self._refusals))
        rough = frozenset(column.input for column in self._columns if column.carried_back)
        program = Program(self.inputs, features, body, ending, self._numbers(), refusals, rough)
        return program if self.inputs.precision is np.float64 else narrowed(program, self._sample)

    def _tells_apart(self, position: int, first: Any, second: Any) -> bool:
        """Whether two values of a text column reach the trees as different numbers."""
        cells = np.array([first, second], object)
        own = (c.values(cells) for c in self._columns + self._refusals if c.input == position)
        return any(not np.array_equal(one, other, equal_nan=True) for one, other in own)

    def _settle_nulls(self, position: int) -> None:
        """Let "missing" be the null that the user's rows hold. A known None beside NaN is text."""
        unseen = unseen_value(self._keys[position], True)
        known = [null for null in (np.nan, None) if self._tells_apart(position, null, unseen)]
        column = self._sample.select([position])
        held = nulls_in(next(column.columns()))
        if not held:
            held = nulls_in(next(column.take(slice(1)).blanked(np.ones((1, 1), bool)).columns()))
            if known and self._sample.dtypes[position] == np.dtype(object) and held != [None]:
                held = known[-1:]  # It could hold either. None is known only from training.
        if self._backend.has_one_null and len(held) > 1:
            raise InputError(
                f"Column {self.inputs.title(position)} holds both None and NaN, which the model "
                f"tells apart, and {self._backend.title} has only one missing text. Use one of "
                "them throughout."
            )
        if not self._backend.has_one_null:
            self._keys[position] += [null for null in known if null is not held[0]]
        self.inputs = replace(self.inputs, blanks=(*self.inputs.blanks, (position, held[0])))

    def _numbers(self) -> dict[int, list[int]]:
        looked_up = {column.input for column in self._columns + self._refusals if column.looked_up}
        numbers: dict[int, list[int]] = {}
        for j, column in enumerate(self._columns):
            if column.input not in looked_up:
                numbers.setdefault(column.input, []).append(j)
        return numbers

    def _flag(self, column: FoldedColumn) -> Feature:
        codes, cells = self._known_codes(column)
        return Feature(column.input, codes=codes, right=(column.values(cells) > 0).tobytes())

    def _on_categories(self, column: FoldedColumn, trees: FlatTrees, nodes: Array) -> list[_Splits]:
        """Try every category at each distinct split, and note which of them go left."""
        codes, cells = self._codes(column, trees)
        values = column.values(cells)
        coded = Feature(column.input, column.gaps, codes)
        ordered = (trees.category_set[nodes] < 0).all() and len(np.unique(values)) > 2
        if ordered and self._backend.looks_up_values:
            feature = replace(coded, values=values.tobytes())
            return [_Splits(nodes, feature, trees.threshold[nodes], trees.missing_left[nodes])]
        kinds = np.c_[trees.threshold[nodes], trees.category_set[nodes], trees.missing_left[nodes]]
        _, first, kind = np.unique(
            np.nan_to_num(kinds), return_index=True, return_inverse=True, axis=0
        )
        splits = []
        for place, left in enumerate(_goes_left(trees, nodes[first], values)):
            own = nodes[kind.ravel() == place]
            n_left = left[:-2].sum()
            if left[:n_left].all() and left[-2] == left[-1]:
                splits.append(_Splits(own, coded, n_left - 0.5, left[-1]))
            else:
                splits.append(_Splits(own, replace(coded, right=(~left).tobytes()), 0.5, True))
        return splits

    def _known_codes(self, column: FoldedColumn) -> tuple[Codes, Array]:
        """Return how a category is found, and the inputs that mean each, any other, and missing."""
        keys = self._keys[column.input]
        if column.input in self.inputs.categories:
            blank = dict(self.inputs.blanks).get(column.input, np.nan)
            return Codes(len(keys)), np.fromiter([*keys, unseen_value(keys, True), blank], object)
        spelt = rounded(keys, column.precision)
        if len(np.unique(spelt)) < len(keys):
            raise self._refusal(
                f"column {self.inputs.title(column.input)} has categories that cannot be told "
                f"apart as {spelt.dtype}: {listing(keys, 4)}. Make them text"
            )
        cells = np.array([*keys, unseen_value(keys, False), np.nan], float)
        return Codes(len(keys), tuple(spelt.tolist())), cells

    def _codes(self, column: FoldedColumn, trees: FlatTrees) -> tuple[Codes, Array]:
        """As `_known_codes`, but also for a number that the trees themselves read as a code."""
        if column.looked_up or column.input in self.inputs.categories:
            return self._known_codes(column)
        title = f"column {self.inputs.title(column.input)}"
        if column.scaled:
            raise self._refusal(
                f"{title} is scaled and then read as categories. Leave it out of the scaler"
            )
        missing = np.array([gap.high for gap in column.gaps] or [np.nan])
        if len(np.unique(column.values(missing))) > 1:
            raise self._refusal(f"two different numbers in {title} are read as missing")
        count = trees.goes_left.shape[1] - 1
        # LightGBM reads a number between -1 and 0 as category 0, and the others as none.
        truncates = column.values(np.array([-0.5]))[0] != -0.5
        return Codes(count, truncates=bool(truncates)), np.append(np.arange(count + 1), missing[0])

    def _refusal(self, reason: str) -> UnsupportedError:
        return UnsupportedError(f"The model cannot be exported to {self._backend.title}: {reason}.")


def _on_numbers(column: FoldedColumn, trees: FlatTrees, nodes: Array) -> list[_Splits]:
    """Carry each threshold back to the input."""
    if column.is_flag:  # Its gaps go the other way as infinities, so the threshold is finite.
        usual = _goes_left(trees, nodes, column.values(np.array([FURTHEST])))[:, 0]
        thresholds = np.where(usual, 1, -1) * float(np.finfo(np.float32).max)
    else:
        thresholds = column.last_input_up_to(trees.threshold[nodes])
    missing = np.array([np.nan, *(gap.high for gap in column.gaps)])
    sides = _goes_left(trees, nodes, column.values(missing))
    missing_left = sides[:, 0]
    if not column.gaps:
        return [_Splits(nodes, Feature(column.input), thresholds, missing_left)]
    # A number that means "missing" is swapped for one that goes the same way at the split.
    stand_ins = np.where(sides == sides[:, :1], "nan", np.where(sides, "-inf", "inf"))[:, 1:]
    splits = []
    for kind in sorted(set(map(tuple, stand_ins.tolist()))):
        own = (stand_ins == kind).all(axis=1)
        gaps = tuple(gap._replace(stand_in=by) for gap, by in zip(column.gaps, kind, strict=True))
        feature = Feature(column.input, gaps)
        splits.append(_Splits(nodes[own], feature, thresholds[own], missing_left[own]))
    return splits


def _with_splits(trees: FlatTrees, splits: list[_Splits], features: list[Feature]) -> FlatTrees:
    """Give trees new tests, over these features."""
    place = {feature: j for j, feature in enumerate(features)}
    body = replace(
        trees,
        feature=np.zeros(trees.n_nodes, np.int32),
        threshold=np.zeros(trees.n_nodes),
        missing_left=np.zeros(trees.n_nodes, bool),
        category_set=np.full(trees.n_nodes, -1, np.int32),
        goes_left=np.zeros((0, 1), bool),
    )
    for split in splits:
        body.feature[split.nodes] = place[split.feature]
        body.threshold[split.nodes] = split.threshold
        body.missing_left[split.nodes] = split.missing_left
    return body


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
    """Move one-leaf trees into the base. One split always remains, for targets that need one."""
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
