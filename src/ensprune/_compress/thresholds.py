"""Narrow a problem to the few thresholds that are worth their bytes of flash."""

from dataclasses import replace

import numpy as np

from ensprune._compress.problem import Problem
from ensprune._compress.settings import Settings
from ensprune._trees import FlatTrees, Rows, dense_columns
from ensprune._trees.assemble import statistics
from ensprune._utils.arrays import Array, Floats

_FARTHEST = 0.25  # in shares of the rows: a threshold further off than this is of no use to a split


def with_fewer_thresholds(problem: Problem, guide: FlatTrees, count: int) -> Problem:
    """Keep the `count` thresholds that best stand in for all those of the `guide`'s splits."""
    binning = problem.binning
    data = problem.data
    gains = statistics(guide).gain
    numeric = np.flatnonzero(~binning.categorical)
    rankings = []
    for j in numeric:
        edges = binning.edges[j]
        own = guide.is_split & (guide.feature == binning.columns[j])
        own &= np.isfinite(guide.threshold) & (len(edges) > 0)
        places = np.searchsorted(edges, guide.threshold[own]).clip(max=len(edges) - 1)
        worth = np.bincount(places, gains[own] ** 0.75, len(edges)).astype(float)
        rows_below = np.cumsum(np.bincount(data.bins[j], minlength=len(edges) + 1)[1:])
        rankings.append(_ranked(worth, rows_below[: len(edges)] / len(data)))
    savings = np.sort(np.concatenate([np.zeros(count), *rankings]))
    least = max(savings[-count], np.finfo(float).tiny)

    all_edges = list(binning.edges)
    bins = data.bins.copy()
    for j, saving in zip(numeric, rankings, strict=True):
        kept = saving >= least
        all_edges[j] = binning.edges[j][kept]
        merged = np.concatenate([[0, 1], 1 + np.cumsum(kept)]).astype(np.uint8)
        bins[j] = merged[bins[j]]
    binning = replace(binning, edges=all_edges)
    # A feature without thresholds can still tell missing values from the rest.
    draw_weight = data.features.draw_weight * np.where(binning.n_bins > 2, 1, 0.01)
    features = replace(data.features, n_bins=binning.n_bins, draw_weight=draw_weight)
    return replace(problem, binning=binning, data=replace(data, features=features, bins=bins))


def _ranked(worth: Floats, position: Floats) -> Floats:
    """Choose thresholds one by one, and return what each saved when it was chosen.

    A split loses its worth times its distance from the nearest chosen threshold.
    """
    wanted = np.flatnonzero(worth)
    distances = np.abs(position[:, None] - position[wanted])
    nearest = np.full(len(wanted), _FARTHEST)
    savings = np.zeros(len(worth))
    for _ in wanted:
        saved = (nearest - distances).clip(0) @ worth[wanted]
        best = saved.argmax()
        if saved[best] == 0:
            break
        savings[best] = saved[best]
        nearest = np.minimum(nearest, distances[best])
    return savings


def with_short_thresholds(problem: Problem, rows: Rows) -> Problem:
    """Move thresholds to floats whose lower 16 bits are zero, where that moves next to no rows."""
    binning = problem.binning
    all_edges = list(binning.edges)
    for j in np.flatnonzero(~binning.categorical):
        values = np.sort(dense_columns(rows, binning.columns[j : j + 1])[0].astype(float))
        all_edges[j] = _shortened(binning.edges[j], values[~np.isnan(values)], problem.settings)
    return replace(problem, binning=replace(binning, edges=all_edges))


def _shortened(edges: Floats, values: Floats, settings: Settings) -> Floats:
    with np.errstate(over="ignore"):
        bits: Array = edges.astype(np.float32).view(np.uint32)
    short = ((bits + 0x8000) & 0xFFFF0000).view(np.float32).astype(float)
    before = np.searchsorted(values, edges, side="right")
    moved = np.abs(np.searchsorted(values, short, side="right") - before)
    # In a tail, a few rows may be all that the threshold is there for.
    smaller_side = np.minimum(before, len(values) - before)
    harmless = moved <= np.minimum(settings.max_moved_share * len(values), smaller_side / 50)
    # Staying nearer to its own place than to a neighbour's keeps the thresholds in order.
    spaces = np.diff(edges, prepend=-np.inf, append=np.inf)
    near = np.abs(short - edges) < np.minimum(spaces[:-1], spaces[1:]) / 2
    return np.where(harmless & near, short, edges)
