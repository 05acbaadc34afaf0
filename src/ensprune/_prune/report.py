"""Gather the evidence on a choice of members, and hand it to a report."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ensprune._adapters.ensemble import Ensemble
from ensprune._pool.pool import Pool, resolve
from ensprune._pool.selection import Selection
from ensprune._prune.scoring import model_predictions, pool_predictions
from ensprune._report.costs import measure_costs
from ensprune._report.estimates import Predicted, Rows, compare, given_up
from ensprune._report.findings import Contender, Costs, Findings, Member, SizeCurve, Tolerance
from ensprune._report.members import member_map
from ensprune._report.report import Report
from ensprune._utils.errors import InputError, recording_warnings
from ensprune.methods._choice import Choice


def selection_report(choice: Choice, test_pool: Pool | None = None) -> Report:
    """Report on predictions alone: on a pool of test rows, or else by cross-validation."""
    subsets = _subsets(choice)
    with recording_warnings() as raised:
        tested = None if test_pool is None else pool_predictions(choice.pool, subsets, test_pool)
    return _report(choice, [Costs(members=len(subset)) for subset in subsets], tested, raised)


def model_report(
    choice: Choice,
    ensemble: Ensemble,
    model: Any,
    X: Any,
    test: tuple[Any, Any] | None = None,
    sample_weight: ArrayLike | None = None,
) -> Report:
    """Report on a pruned model. X holds the selection rows; `sample_weight` weighs test rows."""
    if test is None and sample_weight is not None:
        raise InputError("sample_weight weighs test rows, but none were given. Pass them too.")
    models = [ensemble.whole(), model, *map(ensemble.subset, _subsets(choice)[2:])]
    tested = None
    with recording_warnings() as raised:
        if test is not None:
            tested = model_predictions(ensemble, models, choice.pool, X, test, sample_weight)
    return _report(choice, measure_costs(models, X), tested, raised)


def _subsets(choice: Choice) -> list[Selection]:
    """Everyone, the kept members and, unless all were kept, as many from the start."""
    pool, size = choice.pool, len(choice.selection)
    first = [resolve(pool, range(size))] if size < pool.n_members else []
    return [resolve(pool, None), choice.selection, *first]


def _report(
    choice: Choice,
    costs: list[Costs],
    tested: tuple[Rows, list[Predicted]] | None,
    raised: list[str],
) -> Report:
    selection, size = choice.selection, len(choice.selection)
    first = "the first member" if size == 1 else f"the first {size:,} members"
    names = [
        ("Whole", "the whole ensemble"),
        ("Pruned", "the pruned ensemble"),
        (f"First {size:,}", f"simply keeping {first}"),
    ]
    contenders = [Contender(*name, cost) for name, cost in zip(names, costs, strict=False)]
    evidence = None
    notes = []
    warnings = [*choice.warnings, *raised]
    try:
        rows, predictions = tested or _held_out(choice)
    except InputError as error:
        notes.append(f"There are no scores without test rows. {error}")
    else:
        if choice.metric.from_counts is None and not all(p.graded for p in predictions):
            notes.append("A model here gives labels alone, so it is scored as if certain of each.")
        predictions = _merge_twins(choice, predictions[: len(contenders)], tested is not None)
        evidence, scores = compare(choice.metric, rows, predictions)
        warnings += given_up(rows, *predictions[:2])
        contenders = [replace(c, scores=s) for c, s in zip(contenders, scores, strict=True)]
    kept = zip(selection.indices.tolist(), selection.names, selection.weights.tolist(), strict=True)
    allowed = choice.tolerance
    return Report(
        Findings(
            whole=contenders[0],
            smaller=contenders[1],
            baseline=contenders[2] if len(contenders) > 2 else None,
            evidence=evidence,
            tolerance=None if allowed is None else Tolerance(allowed, choice.tolerance_met),
            curve=_curve(choice),
            kept=tuple(Member(*member) for member in kept),
            member_map=member_map(choice.pool),
            method=str(getattr(choice.method, "name", type(choice.method).__name__)),
            notes=tuple(notes),
            warnings=tuple(dict.fromkeys(warnings)),
        )
    )


def _merge_twins(choice: Choice, predictions: list[Predicted], tested: bool) -> list[Predicted]:
    """Give contenders that are one and the same model a single prediction."""
    everyone, kept, *first = _subsets(choice)
    whole, pruned, *baseline = predictions
    # Folds may have kept fewer members, but the model at hand is the whole one.
    if _same_mix(kept, everyone) and (not tested or _agree(pruned, whole)):
        return [whole, whole]
    if tested and first and _same_mix(kept, first[0]) and _agree(pruned, baseline[0]):
        return [whole, pruned, pruned]
    return predictions


def _same_mix(one: Selection, other: Selection) -> bool:
    ours, theirs = np.argsort(one.indices), np.argsort(other.indices)
    same_members = np.array_equal(one.indices[ours], other.indices[theirs])
    return same_members and np.allclose(one.weights[ours], other.weights[theirs], 1e-12, 0)


def _agree(one: Predicted, other: Predicted) -> bool:
    """Members in another order may break a tie in another way."""
    same_labels = one.output.ndim == 1 or np.array_equal(one.codes(), other.codes())
    return same_labels and np.allclose(one.output, other.output, 1e-9, 1e-12)


def _held_out(choice: Choice) -> tuple[Rows, list[Predicted]]:
    held, pool = choice.held_out(), choice.pool
    weights = None if pool.sample_weight is None else pool.sample_weight[held.rows]
    rows = Rows(
        "out_of_bag" if held.out_of_bag else "cross_validation",
        pool.y[held.rows],
        pool.classes,
        weights,
        held.groups,
    )
    return rows, [Predicted(output) for output in (held.whole, held.pruned, held.baseline)]


def _curve(choice: Choice) -> SizeCurve | None:
    if (curve := choice.curve()) is None:
        return None
    sizes, scores, low, high = (
        np.asarray(part).tolist() for part in (curve.sizes, curve.scores, curve.low, curve.high)
    )
    source = "Cross-validated on the selection rows"
    if choice.pool.bag_counts is not None:
        source = "Cross-validated out of bag, on the training rows"
    whole, chosen = float(curve.whole), len(choice.selection)
    return SizeCurve(choice.metric.name, sizes, scores, low, high, whole, chosen, source=source)
