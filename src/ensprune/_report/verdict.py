"""Say in plain sentences what the findings show, and what they cannot."""

from dataclasses import replace
from math import inf

from ensprune._report.findings import Estimate, Evidence, Findings, Part, Scores
from ensprune._report.formats import capital, metric_name, number, size, times
from ensprune._utils.errors import listing
from ensprune._utils.parameters import check_number
from ensprune._utils.text import counted

_FEW_ROWS = 100
# An interval that holds zero, and reaches this far from the estimate, settles nothing. It is
# absolute for metrics that are best at 1, and a share of the whole model's score for the others.
_WIDE = 0.02
_WIDE_SHARE = 0.05
_BEST_AT_ONE = {
    *("accuracy", "balanced_accuracy", "f1", "f1_macro", "roc_auc", "average_precision", "r2"),
    *("agreement", "r2_against_whole"),
}


def headline(found: Findings) -> str:
    """Say what was saved and what it cost, in the metric's own unit, as a tolerance is given."""
    said = _factor(found)
    change = found.smaller.scores and found.smaller.scores.minus_whole
    if not change or found.evidence is None:
        return f"{said}, not scored"
    if found.coverage:
        moved = max(abs(one.smaller - one.whole) for one in found.coverage)
        return f"{said}, coverage within {number(moved)} of {found.whole.phrase}'s"
    name = metric_name(found.evidence.metric) + " in the worst output" * bool(found.outputs)
    if change.value == 0:
        return f"{said}, the same {name}"
    direction = "lower" if change.value < 0 else "higher"
    return f"{said}, {number(abs(change.value), found.scale)} {direction} in {name}"


def _factor(found: Findings) -> str:
    for unit in ("nodes", "bytes", "members"):
        before = getattr(found.whole.costs, unit)
        after = getattr(found.smaller.costs, unit)
        if before and after and abs(before / after - 1) >= 0.05:
            factor = times(max(before / after, after / before))
            return f"{factor} times {'smaller' if after < before else 'larger'}"
        if before and after:
            return "About the same size"
    return "Size unknown"


def check_max_loss(max_loss: float | None) -> None:
    """Refuse a limit for `gate` that is no amount of loss."""
    if max_loss is not None:
        check_number("max_loss", max_loss, 0)


def gate(found: Findings, max_loss: float) -> tuple[bool, str]:
    """Decide whether the whole 95% interval of every loss is within a limit, and say why."""
    scores = found.smaller.scores
    overall = scores.minus_whole if scores else None
    differences = [part.difference for part in found.outputs] or [overall]
    gains = [found.evidence and _gain(one, found.evidence) for one in differences]
    gain = min(gains, key=lambda one: -inf if not one or one.low is None else one.low)
    if not gain or gain.low is None:
        return False, "Failed: the rows are too few to put any bound on the loss."
    bound = f"with 95% confidence the loss is at most {number(max(-gain.low, 0), found.scale)}"
    if -gain.low <= max_loss:
        return True, f"Passed: {bound}, which is within {max_loss:g}."
    more_rows = " More test rows would narrow that." if -gain.value <= max_loss else ""
    return False, f"Failed: {bound}, so it may exceed {max_loss:g}.{more_rows}"


def verdict(found: Findings) -> list[str]:
    """Return a headline, and then the statements that qualify it."""
    return [*statements(found), *(f"Warning: {warning}" for warning in found.warnings)]


def statements(found: Findings) -> list[str]:
    """Return the verdict without the warnings."""
    evidence = found.evidence
    whole = found.whole.scores
    smaller = found.smaller.scores
    if evidence is None or whole is None or smaller is None:
        said = [f"{_saving(found)}.", "It was not scored. Give test rows to learn what was lost."]
        return said + _learning(found) + _tolerance(found, None, 1.0)
    scale = found.scale
    gain = _gain(smaller.minus_whole, evidence)
    all_kept = len(found.kept) == found.whole.costs.members
    outcome = "so it is no smaller" if all_kept else _outcome(evidence, gain, scale)
    opening = f"{_saving(found)}, {outcome}."
    if all_kept and gain == Estimate(0.0, 0.0, 0.0):
        opening = "Nothing was pruned: every member was kept, so the model predicts as before."
    if found.coverage or found.outputs:
        opening = f"{_saving(found)}. {_coverage(found)}{_worst_output(found)}".rstrip()
    said = [
        opening,
        _scores(found, evidence, whole, smaller),
        *_rare_positives(found),
        *_learning(found),
        *_tolerance(found, gain, scale),
    ]
    if found.baseline and (lead := _gain(smaller.minus_baseline, evidence)):
        said.append(_against(found.process, found.baseline.phrase, lead, scale))
    if found.best_single and (lead := _gain(smaller.minus_best_single, evidence)):
        said.append(_against("the blend", found.best_single.phrase, lead, scale))
    recall = replace(evidence, metric="recall", greater_is_better=True)
    said += _worst(found.segments, "segment", evidence, scale)
    said += _worst(found.classes, "class", recall, 1.0)
    return said + _in_practice(found)


def _coverage(found: Findings) -> str:
    return "".join(
        f"At the {one.quantile:g} quantile its coverage is {number(one.smaller)}, against "
        f"{number(one.whole)}. "
        for one in found.coverage
    )


def _worst_output(found: Findings) -> str:
    if not found.outputs:
        return ""
    count = counted(len(found.outputs), "output")
    return f"Of its {count}, {found.outputs[0].name!r} fares worst, and is the one scored below."


def _rare_positives(found: Findings) -> list[str]:
    if found.rare_precision is None:
        return []
    before, after = map(number, found.rare_precision)
    return [f"Positives are rare, so note its average precision: {after}, against {before}."]


def _inputs(found: Findings) -> list[str]:
    names = found.smaller.costs.inputs
    if names is None:
        return []
    return [f"It reads {counted(len(names), 'column')}{': ' * bool(names)}{listing(names, 15)}."]


def _learning(found: Findings) -> list[str]:
    if (learning := found.learning) is None:
        return []
    source = "learned from y and from the parent" if learning.from_y else "imitates the parent"
    said = f"It {source}, since {learning.reason}."
    kept = "; ".join(learning.promises) or "within the columns that the parent reads"
    return [f"{said} It stays {kept}.", *filter(None, [learning.remark]), *_inputs(found)]


def _worst(parts: tuple[Part, ...], noun: str, evidence: Evidence, scale: float) -> list[str]:
    """Name the segment or class that loses most and, if that may be chance, any clear loss too."""
    gains = [(part, _gain(part.difference, evidence)) for part in parts]
    losing = [(part, gain) for part, gain in gains if gain and gain.value < 0]
    said = []
    if unscored := sum(gain is None for _, gain in gains):
        name = metric_name(evidence.metric)
        said.append(f"{counted(unscored, noun)} cannot be scored, since {name} is undefined there.")
    if not losing:
        none_worse = f"No {'other ' if unscored else ''}{noun} does worse."
        return [*said, none_worse] if noun == "segment" and unscored < len(parts) else said

    losing.sort(key=lambda pair: pair[1].value)
    clear = [pair for pair in losing if pair[1].high is not None and pair[1].high < 0]

    def loss(part: Part, gain: Estimate) -> str:
        return (
            f"{part.name!r}: on its {counted(part.rows, 'row')}, "
            f"{metric_name(evidence.metric)} is worse by {number(-gain.value, scale)}."
        )

    worst_is_clear = clear[:1] == losing[:1]
    worst = [
        f"The worst {noun} is {loss(*losing[0])} Allowing for {counted(len(parts), 'comparison')}, "
        f"that {'is more than chance' if worst_is_clear else 'may be chance'}."
    ]
    if clear and not worst_is_clear:
        worst.append(f"The largest loss that is more than chance is in {noun} {loss(*clear[0])}")
    return worst + said


def _in_practice(found: Findings) -> list[str]:
    if (flags := found.decisions) and flags.threshold is not None:
        flips = counted(flags.flips_to_positive, "decision")
        return [
            f"At a threshold of {flags.threshold:g}, {flips} would flip to {flags.positive!r}, "
            f"and {flags.flips_to_negative:,} away from it."
        ]
    totals = found.totals
    if (
        totals
        and totals.shift
        and totals.shift.value
        and totals.whole > 0
        and not totals.mixed_signs
    ):
        return [f"The total of the predictions shifts by {totals.shift.value / totals.whole:+.2%}."]
    return []


def notes(found: Findings) -> list[str]:
    """Explain where the figures come from."""
    said = []
    if evidence := found.evidence:
        if found.process == "comparison":
            said.append("The scores are estimates only if neither model has seen the test rows.")
        elif evidence.source == "test":
            said.append(f"Scores come from test rows, which played no part in the {found.process}.")
        else:
            said.append(
                f"The {found.process} was repeated without each fold of the rows, and scored on "
                "that fold. So the scores estimate the procedure, not this very model; test rows "
                "would check the model itself."
            )
        if evidence.pessimistic:
            said.append(
                "Out of bag, a row is scored only by members that were not trained on it, so "
                "the scores tend to be pessimistic."
            )
        unit = "groups" if evidence.groups else "rows"
        said.append(
            f"Intervals are 95%, and treat the {unit} as independent. Differences are paired: "
            "both models are scored on the same rows."
        )
    if found.segments or found.classes:
        said.append(
            "The segments' intervals are widened to hold all at once, as are the classes'."
            if found.segments
            else "The classes' intervals are widened to hold all at once."
        )
    if found.whole.costs.batch_seconds is not None:
        said.append("Times are medians of warm calls to predict, on the machine that made this.")
    if (about := found.about) and about.fingerprints:
        seed = "" if about.seed is None else f"The seed was {about.seed}. "
        hashes = ", ".join(f"{name} {value}" for name, value in about.fingerprints.items())
        said.append(f"{seed}Fingerprints: {hashes}.")
    return [*said, *found.notes]


def _gain(difference: Estimate | None, evidence: Evidence) -> Estimate | None:
    """Turn a difference so that higher is better."""
    if difference is None or evidence.greater_is_better:
        return difference
    if difference.low is None or difference.high is None:
        return Estimate(-difference.value)
    return Estimate(-difference.value, -difference.high, -difference.low)


def _saving(found: Findings) -> str:
    whole = found.whole.costs
    smaller = found.smaller.costs
    subject = capital(found.smaller.phrase)
    if found.kept and smaller.members is not None and whole.members is not None:
        return f"{subject} keeps {smaller.members:,} of {counted(whole.members, 'member')}"
    if smaller.nodes is not None and whole.nodes is not None:
        return f"{subject} has {counted(smaller.nodes, 'node')} in place of {whole.nodes:,}"
    if smaller.bytes is not None and whole.bytes is not None:
        return f"{subject} takes {size(smaller.bytes)} in place of {size(whole.bytes)}"
    return f"{subject} was built"


def _outcome(evidence: Evidence, gain: Estimate | None, scale: float) -> str:
    name = metric_name(evidence.metric)
    unsure = "but the rows are too few to tell what that costs"
    if gain is None or gain.low is None or gain.high is None:
        return unsure
    if gain.high < 0:
        return f"and its {name} is worse by {number(-gain.value, scale)}"
    if gain.low > 0:
        return f"and its {name} is better by {number(gain.value, scale)}"
    wide = _WIDE if evidence.metric in _BEST_AT_ONE else _WIDE_SHARE * abs(scale)
    if evidence.rows < _FEW_ROWS or (gain.high - gain.low) / 2 > wide:
        return unsure
    return f"with no clear change in {name}"


def _scores(found: Findings, evidence: Evidence, whole: Scores, smaller: Scores) -> str:
    where = {
        "test": f"On {counted(evidence.rows, 'test row')}",
        "cross_validation": f"By cross-validation on {counted(evidence.rows, 'row')}",
        "out_of_bag": f"Out of bag on {counted(evidence.rows, 'training row')}",
    }[evidence.source] + (" (a pessimistic estimate)" if evidence.pessimistic else "")
    scale = found.scale
    said = (
        f"{where}, its {metric_name(evidence.metric)} is {number(smaller.score.value, scale)}, "
        f"against {number(whole.score.value, scale)} for {found.whole.phrase}."
    )
    gain = _gain(smaller.minus_whole, evidence)
    if gain is None or gain.low is None or gain.high is None or gain.low == gain.high:
        return said
    worst, best = (
        f"{number(abs(end), scale)} {'worse' if end < 0 else 'better'}"
        for end in (gain.low, gain.high)
    )
    return f"{said} With 95% confidence, it is between {worst} and {best}."


def _tolerance(found: Findings, gain: Estimate | None, scale: float) -> list[str]:
    if found.tolerance is None:
        return []
    allowed = found.tolerance.allowed
    met = found.tolerance.met
    outcome = {True: "was met", False: "was not met", None: "could not be checked"}[met]
    said = f"The tolerance of {allowed:g} {outcome} when the size was chosen."
    if gain is None:
        return [said]
    loss = number(-gain.value, scale)
    if -gain.value > allowed + 1e-12:
        said += f" The loss measured here, {loss}, exceeds it."
        if gain.high is not None and -gain.high <= allowed:
            said += " That may be chance: the rows are too few to show so small a loss."
        return [said]
    if gain.low is None or -gain.low > allowed:
        return [f"{said} The score here is within it, but the rows are too few to be sure."]
    return [f"{said} The score here is within it."]


def _against(process: str, baseline: str, lead: Estimate, scale: float) -> str:
    process = capital(process)
    gap = number(abs(lead.value), scale)
    if abs(lead.value) <= 1e-12 * abs(scale):
        return f"{process} did no better than {baseline}: they score the same."
    if lead.high is not None and lead.high < 0:
        return f"{process} did worse than {baseline}, by {gap}."
    if lead.value < 0:
        return f"{process} did no better than {baseline}: it is behind by {gap}."
    if lead.low is not None and lead.low > 0:
        return f"{process} beat {baseline}, by {gap}."
    return f"{process} was not clearly better than {baseline}: its lead of {gap} may be chance."
