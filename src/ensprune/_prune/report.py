"""Gather the evidence on a choice of members, and hand it to a report."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ensprune._adapters.ensemble import Ensemble
from ensprune._evaluate.overlap import RowHashes
from ensprune._evaluate.uncertainty import Jackknife
from ensprune._io.suspects import warn_if_far_worse_than_chance
from ensprune._pool.pool import Pool
from ensprune._pool.selection import Selection, resolve
from ensprune._prune.costs import under_cost
from ensprune._prune.scoring import model_predictions, pool_predictions
from ensprune._report.costs import measure_costs
from ensprune._report.decisions import check_threshold
from ensprune._report.estimates import Predicted, ScoringRows
from ensprune._report.findings import Contender, Costs, Findings, Member, SizeCurve, Tolerance
from ensprune._report.members import member_map
from ensprune._report.report import Report
from ensprune._report.review import about, with_evidence, with_note_on_labels
from ensprune._report.segments import read_groups, read_segments
from ensprune._utils.arrays import Array, Indices, best
from ensprune._utils.errors import InputError, recording_warnings
from ensprune._utils.spelling import parameter
from ensprune.methods._base import pool_on_rows
from ensprune.methods._choice import Choice
from ensprune.methods._ranking import member_scores

_COST_STEPS = 7


def selection_report(choice: Choice, test_pool: Pool | None = None) -> Report:
    """Report on predictions alone: on a pool of test rows, or else by cross-validation."""
    subsets = _subsets(choice)
    tested = None
    with recording_warnings() as raised:
        warn_if_far_worse_than_chance(choice.pool.combine(choice.selection), choice.pool)
        if test_pool is not None:
            tested = pool_predictions(choice.pool, [*subsets.values()], test_pool)
    costs = [Costs(members=len(subset)) for subset in subsets.values()]
    found = _findings(choice, subsets, costs, [], raised)
    return Report(_with_scores(found, choice, subsets, tested, {}, None))


def model_report(
    choice: Choice,
    ensemble: Ensemble,
    model: Any,
    X: Any,
    test: tuple[Any, Any] | None = None,
    sample_weight: ArrayLike | None = None,
    segments: Any = None,
    threshold: float | None = None,
    groups: Any = None,
) -> Report:
    """Report on a pruned model. X holds the selection rows; the rest is about the test rows."""
    if test is None and any(one is not None for one in (sample_weight, segments, groups)):
        raise InputError(
            f"{parameter('sample_weight')}, {parameter('segments')} and {parameter('groups')} are "
            "for test rows, but none were given."
        )
    check_threshold(threshold, choice.pool.classes)
    subsets = _subsets(choice)
    _, _, *rivals = subsets.values()
    models = [ensemble.whole(), model, *map(ensemble.subset, rivals)]
    tested = None
    masks = {}
    hashes = [RowHashes.of("selection", X, choice.pool.y)]
    with recording_warnings() as raised:
        if test is not None:
            tested = model_predictions(ensemble, models, choice.pool, X, test, sample_weight)
            masks = read_segments(segments, test[0], len(tested[0].y))
            codes = read_groups(groups, test[0], len(tested[0].y))
            tested = replace(tested[0], groups=codes), tested[1]
            hashes.append(RowHashes.of("test", test[0], tested[0].y))
    found = _findings(choice, subsets, measure_costs(models, X), models[:2], raised, hashes)
    if ensemble.stand_in:
        found = replace(found, curve=None, cost_curve=None, tolerance=None)
    if ensemble.stand_in and tested is None:
        note = f"There are no scores without test rows. The choice was made on {ensemble.stand_in}."
        return Report(replace(found, notes=(note,)))
    return Report(_with_scores(found, choice, subsets, tested, masks, threshold))


def _subsets(choice: Choice) -> dict[str, Selection]:
    """The contenders' members, by their role in the findings."""
    pool = choice.pool
    subsets = {"whole": resolve(pool, None), "smaller": choice.selection}
    if len(choice.selection) < pool.n_members:
        subsets["baseline"] = resolve(pool, range(len(choice.selection)))
    # One tree of a forest is no rival, but one model of a blend is.
    if pool.n_members > 1 and not pool._equal_weights and pool.bag_counts is None:
        subsets["best_single"] = _best_single(choice, None)
    return subsets


def _best_single(choice: Choice, rows: Indices | None) -> Selection:
    scores = member_scores(pool_on_rows(choice.pool, rows), choice.metric)
    return resolve(choice.pool, [best(scores)])


def _contender_names(choice: Choice, best_single: Selection | None) -> dict[str, tuple[str, str]]:
    """For each role, the label of its column, and the phrase that names it in a sentence."""
    size = len(choice.selection)
    first = "the first member" if size == 1 else f"the first {size:,} members"
    names = {
        "whole": ("Whole", "the whole ensemble"),
        "smaller": ("Pruned", "the pruned ensemble"),
        "baseline": (f"First {size:,}", f"simply keeping {first}"),
    }
    if best_single is not None:
        phrase = f"the best single model, {best_single.names[0]!r}"
        excluded = choice.eligible is not None and best_single.indices[0] not in choice.eligible
        if choice.unlimited and excluded:
            phrase += ", which is over the limit"
        names["best_single"] = "Best single", phrase
    return names


def _findings(
    choice: Choice,
    subsets: dict[str, Selection],
    costs: list[Costs],
    models: list[Any],
    raised: list[str],
    hashes: Sequence[RowHashes] = (),
) -> Findings:
    """Gather all that a report shows, except for the scores."""
    names = _contender_names(choice, subsets.get("best_single"))
    contenders: dict[str, Any] = {}
    for (role, subset), measured in zip(subsets.items(), costs, strict=True):
        cost = None if choice.costs is None else float(choice.costs[subset.indices].sum())
        contenders[role] = Contender(*names[role], replace(measured, cost=cost))
    selection = choice.selection
    kept = zip(selection.indices.tolist(), selection.names, selection.weights.tolist(), strict=True)
    allowed = choice.tolerance
    return Findings(
        **contenders,
        tolerance=None if allowed is None else Tolerance(allowed, choice.tolerance_met),
        curve=None if choice.unlimited else _curve(choice),
        cost_curve=_cost_curve(choice),
        kept=tuple(Member(*member) for member in kept),
        member_map=member_map(choice.pool),
        method=choice.method_name,
        warnings=(*choice.warnings, *raised),
        about=about(models, hashes, choice.seed, **choice.budget),
    )


def _with_scores(
    found: Findings,
    choice: Choice,
    subsets: dict[str, Selection],
    tested: tuple[ScoringRows, list[Predicted]] | None,
    segments: dict[str, Array],
    threshold: float | None,
) -> Findings:
    try:
        rows, predictions = tested or _held_out(choice, subsets)
    except InputError as error:
        return replace(found, notes=(f"There are no scores without test rows. {error}",))
    found = with_note_on_labels(found, choice.metric, predictions)
    predictions = _merge_identical([*subsets.values()], predictions, tested is not None)
    return with_evidence(found, choice.metric, rows, predictions, segments, threshold)


def _merge_identical(
    subsets: list[Selection], predictions: list[Predicted], tested: bool
) -> list[Predicted]:
    """Give contenders that are one and the same model a single prediction."""
    everyone, kept, *rivals = subsets
    whole, pruned, *others = predictions
    # Folds may have kept fewer members, but the model at hand is the whole one.
    if _same_blend(kept, everyone) and (not tested or _agree(pruned, whole)):
        pruned = whole
    merged = [
        pruned if tested and _same_blend(kept, rival) and _agree(pruned, other) else other
        for rival, other in zip(rivals, others, strict=True)
    ]
    return [whole, pruned, *merged]


def _same_blend(one: Selection, other: Selection) -> bool:
    ours = np.argsort(one.indices)
    theirs = np.argsort(other.indices)
    same_members = np.array_equal(one.indices[ours], other.indices[theirs])
    return same_members and np.allclose(one.weights[ours], other.weights[theirs], 1e-12, 0)


def _agree(one: Predicted, other: Predicted) -> bool:
    """Whether two predictions match. Reordering the same members can change how a tie breaks."""
    same_labels = one.output.ndim == 1 or np.array_equal(one.codes(), other.codes())
    return same_labels and np.allclose(one.output, other.output, 1e-9, 1e-12)


def _held_out(choice: Choice, roles: Collection[str]) -> tuple[ScoringRows, list[Predicted]]:
    held = choice.held_out()
    pool = choice.pool
    weights = None if pool.sample_weight is None else pool.sample_weight[held.rows]
    rows = ScoringRows(
        "out_of_bag" if held.out_of_bag else "cross_validation",
        pool.y[held.rows],
        pool.classes,
        weights,
        held.groups,
    )
    outputs = {"whole": held.whole, "smaller": held.pruned, "baseline": held.baseline}
    if "best_single" in roles:  # It too is chosen anew in each fold.
        splits = choice.folds.splits
        parts = [pool.take(test).combine(_best_single(choice, train)) for train, test in splits]
        outputs["best_single"] = np.concatenate(parts)
    return rows, [Predicted(outputs[role]) for role in roles]


def _cost_curve(choice: Choice) -> SizeCurve | None:
    """Cross-validate the choice under some limits on cost, and place each at the cost it uses."""
    costs = choice.costs
    if costs is None or not choice.folds.splits or not costs.any():
        return None
    chosen = float(costs[choice.selection.indices].sum())
    cheapest = costs[slice(None) if choice.eligible is None else choice.eligible].min()
    most = min(costs.sum(), 2 * max(chosen, choice.budget["max_cost"] or 0))
    free = replace(choice.unlimited or choice, tolerance=None)
    limits = np.unique(np.linspace(cheapest**0.5, most**0.5, _COST_STEPS) ** 2)
    choices = [*(under_cost(free, max(limit, cheapest)) for limit in limits), choice]
    by_cost = {float(costs[one.selection.indices].sum()): one for one in choices}
    points = []
    for cost in sorted(by_cost):
        rows, (whole, pruned) = _held_out(by_cost[cost], ["whole", "smaller"])
        jackknife = Jackknife(choice.metric, rows.y, rows.weights, rows.groups)
        points.append(jackknife.score(jackknife.replicates(pruned.output)))
    return SizeCurve(
        metric=choice.metric.name,
        sizes=sorted(by_cost),
        scores=[point.value for point in points],
        low=[point.low for point in points],
        high=[point.high for point in points],
        whole=choice.metric(rows.y, whole.output, rows.weights),
        chosen=chosen,
        unit="cost",
        may_have_chosen=False,
    )


def _curve(choice: Choice) -> SizeCurve | None:
    if (curve := choice.curve()) is None:
        return None
    source = "Cross-validated on the selection rows"
    if choice.pool.bag_counts is not None:
        source = "Cross-validated out of bag, on the training rows"
    return SizeCurve(
        metric=choice.metric.name,
        sizes=curve.sizes.tolist(),
        scores=curve.scores.tolist(),
        low=curve.low.tolist(),
        high=curve.high.tolist(),
        whole=float(curve.whole),
        chosen=len(choice.selection),
        source=source,
    )
