"""Join the findings on each output of two models into one report."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ensprune._report.costs import measure_costs
from ensprune._report.findings import Findings, Part
from ensprune._report.review import about


def of_all_outputs(
    each: list[Findings], names: list[str], models: list[Any], tables: Sequence[Any]
) -> Findings:
    """Show every output's score, the details of the one that fares worst, and the whole models."""
    ranked = sorted(zip(names, each, strict=True), key=lambda pair: _gain(pair[1]))
    worst = ranked[0][1]
    whole, smaller = measure_costs(models, *tables)
    assert worst.about is not None
    both = about(models)
    fingerprints = (worst.about.fingerprints or {}) | (both.fingerprints or {})
    warnings = (f"Output {name!r}: {one}" for name, own in ranked for one in own.warnings)
    return replace(
        worst,
        whole=replace(worst.whole, costs=whole),
        smaller=replace(worst.smaller, costs=smaller),
        curve=None,
        learning=worst.learning and replace(worst.learning, remark=None),  # No form is chosen.
        coverage=tuple(one for found in each for one in found.coverage),
        outputs=tuple(part for pair in ranked if (part := _part(*pair))),
        warnings=tuple(warnings),
        about=replace(worst.about, models=both.models, fingerprints=fingerprints),
    )


def _gain(found: Findings) -> float:
    scores = found.smaller.scores
    if found.evidence is None or scores is None or scores.minus_whole is None:
        return 0
    return scores.minus_whole.value * (1 if found.evidence.greater_is_better else -1)


def _part(name: str, found: Findings) -> Part | None:
    before, after = found.whole.scores, found.smaller.scores
    if found.evidence is None or before is None or after is None:
        return None
    return Part(name, found.evidence.rows, before.score.value, after.score.value, after.minus_whole)
