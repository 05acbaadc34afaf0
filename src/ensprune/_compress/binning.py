"""Turn each column into at most 256 bins, and splits on bins back into splits on values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ensprune._adapters.parent import Parent
from ensprune._adapters.probing import group_categories
from ensprune._compress.guide import Guide
from ensprune._compress.settings import Settings
from ensprune._compress.tree import Tree
from ensprune._task import Link
from ensprune._trees import FlatTrees, Rows, dense_columns
from ensprune._trees.assemble import assemble
from ensprune._utils.arrays import Array, Floats, Indices, chunks

_MOST_BINS = 255  # beside bin 0, which holds missing values
_SAMPLE_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Binning:
    """The features that a small model may split on, which are some of the encoded columns."""

    columns: Array  # (features,)
    categorical: Array  # (features,) bool
    # For numbers, the thresholds between bins 1, 2, ...; for categories, the codes that rows hold.
    edges: list[Floats]
    groups: dict[int, Indices]  # for each feature of categories: the bin of each code, less 1
    n_codes: int  # of the column with most categories

    @property
    def n_bins(self) -> Array:
        """The number of bins of each feature, that of missing values included."""
        counts = np.array([len(edges) + 2 for edges in self.edges], np.intp)
        counts[list(self.groups)] = [own.max(initial=-1) + 2 for own in self.groups.values()]
        return counts

    def bins(self, rows: Rows) -> Array:
        """Return (features, rows) bins."""
        bins = np.empty((len(self.columns), len(rows)), np.uint8)
        for part in chunks(len(self.columns), len(rows), 1 << 23):
            for j, values in enumerate(dense_columns(rows, self.columns[part]), part.start):
                if self.categorical[j]:
                    known = (values >= 0) & (values < self.n_codes)
                    bins[j] = self._bin_of_code(j)[np.where(known, values, -1).astype(np.intp)]
                else:
                    bins[j] = (np.searchsorted(self.edges[j], values) + 1) * ~np.isnan(values)
        return bins

    def flatten(self, trees: Sequence[Tree], base: Floats, link: Link) -> FlatTrees:
        """Write trees on bins as flat trees on the encoded columns. Their cover is not counted."""
        like = Tree.leaf(1, 0).resized(0)
        left = np.concatenate([like.left, *(tree.left for tree in trees)])
        feature = np.concatenate([like.feature, *(tree.feature for tree in trees)])
        goes_right = np.concatenate([like.goes_right, *(tree.goes_right for tree in trees)])
        width = min(trees[0].value.shape[1], len(base)) if trees else 1
        value = np.concatenate([np.zeros((0, width)), *(tree.value[:, :width] for tree in trees)])
        threshold = np.zeros(len(left))
        category_set = np.full(len(left), -1)
        sets: list[Array] = []
        for j in np.unique(feature[left >= 0]):
            nodes = np.flatnonzero((feature == j) & (left >= 0))
            if self.categorical[j]:
                category_set[nodes] = len(sets) + np.arange(len(nodes))
                sets.extend(goes_right[nodes][:, self._bin_of_code(j)] == 0)
            else:
                n_left = (goes_right[nodes, 1:] == 0).sum(axis=1)
                threshold[nodes] = np.append(self.edges[j], np.inf).take(n_left - 1, mode="clip")
        return assemble(
            sizes=np.array([len(tree) for tree in trees], np.intp),
            left=left,
            right=left + 1,
            feature=self.columns[feature] * (left >= 0),
            threshold=threshold,
            missing_left=goes_right[:, 0] == 0,
            cover=np.ones(len(left)),
            value=value,
            column=np.array([tree.group for tree in trees], np.intp),
            base=base,
            link=link,
            category_set=category_set,
            goes_left=np.array(sets) if sets else None,
        )

    def _bin_of_code(self, feature: int) -> Array:
        """The last entry is for any other value."""
        bins = np.zeros(self.n_codes + 1, np.intp)
        bins[self.edges[feature].astype(np.intp)] = 1 + self.groups[feature]
        return bins


def choose_bins(
    parent: Parent,
    rows: Rows,
    columns: Array,
    guide: Guide,
    rare: list[Array],
    settings: Settings,
) -> Binning:
    """Place the thresholds of some columns. `rare` lists each rare class's rows."""
    splits = guide.trees
    n_categories = parent.inner.n_categories
    sampled = np.arange(0, len(rows), -(-len(rows) // _SAMPLE_ROWS))
    sampled = np.unique(np.concatenate([sampled, *rare]))
    sample = rows[sampled]
    rare = [np.searchsorted(sampled, members) for members in rare[: settings.max_rare_classes]]
    inner = np.flatnonzero(splits.is_split & np.isfinite(splits.threshold))
    inner = inner[np.argsort(splits.feature[inner], kind="stable")]
    starts = np.searchsorted(splits.feature[inner], np.arange(rows.shape[1] + 1))
    edges = []
    for part in chunks(len(columns), len(sample), 1 << 23):
        for column, values in zip(columns[part], dense_columns(sample, columns[part]), strict=True):
            ends = [end(values[members]) for members in rare for end in (np.min, np.max)]
            # An infinity may stand for a missing value, so it can have a bin of its own.
            values = np.nan_to_num(values[~np.isnan(values)]).astype(float)
            own = inner[starts[column] : starts[column + 1]]
            if n_categories[column]:
                edges.append(_codes_held(rows, column, n_categories[column]))
            else:
                used = splits.threshold[own]
                edges.append(_thresholds(values, used, guide.worth[own], ends, settings))
    categorical = n_categories[columns] > 0
    groups = {
        j: _bins_of_codes(parent, rows, columns[j], edges[j])
        for j in np.flatnonzero(categorical).tolist()
    }
    return Binning(columns, categorical, edges, groups, int(n_categories.max()))


def _codes_held(rows: Rows, column: int, n_codes: int) -> Floats:
    codes = np.unique(dense_columns(rows, np.array([column]))).astype(float)
    return np.asarray(codes[(codes >= 0) & (codes < n_codes)])


def _bins_of_codes(parent: Parent, rows: Rows, column: int, codes: Floats) -> Indices:
    """Where categories outnumber the bins, those that the parent treats alike share one."""
    if len(codes) <= _MOST_BINS:
        return np.arange(len(codes))
    return group_categories(parent.inner.predict, rows, column, codes, _MOST_BINS)


def _thresholds(
    values: Floats, used: Floats, worth: Floats, ends: list[float], settings: Settings
) -> Floats:
    """Return thresholds that each lie midway between two neighbouring values.

    `used` are the parent's thresholds, each with its `worth`. `ends` are the lowest and the highest
    value of each rare class, in turn.
    """
    distinct, counts = np.unique(values, return_counts=True)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > _MOST_BINS:
        gaps = (np.searchsorted(distinct, used, side="right") - 1).clip(0, len(distinct) - 1)
        favoured = np.bincount(gaps, worth, len(distinct))
        even = _spread(counts, settings.n_quantiles)
        chosen = np.append(even, _spread(favoured, settings.n_parent_thresholds))
        around_rare = np.searchsorted(distinct, ends) - np.resize([1, 0], len(ends))
        beside_infinity = below[[0, -1]][np.abs(distinct[[0, -1]]) >= np.finfo(np.float32).max]
        below = np.intersect1d(np.concatenate([chosen, around_rare, beside_infinity]), below)
    low = distinct[below]
    high = distinct[below + 1]
    middle = low / 2 + high / 2
    return np.where(middle < high, middle, low)


def _spread(mass: Array, count: int) -> Array:
    """Return positions with equal mass between them."""
    running = np.cumsum(mass)
    return np.asarray(np.searchsorted(running, (np.arange(count) + 0.5) / count * running[-1]))
