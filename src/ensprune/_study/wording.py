"""Put a study's comparisons into the sentences and tables that the terminal and the page share."""

from ensprune._report.formats import capital, metric_name, number
from ensprune._report.tables import TextTable
from ensprune._study.comparisons import BETTER, NO_DIFFERENCE, UNDECIDED, WORSE, Comparison, Group
from ensprune._study.statistics import ALPHA
from ensprune._utils.text import counted

METHOD = [
    "Scores come from test rows. Each comparison uses only the runs that both methods have, "
    "averaged for each data set. A method that was given no size, such as the whole pool or a "
    "dynamic rule, stands beside the others at every size.",
    "W/T/L counts the data sets on which the method wins, ties and loses against the reference. "
    "p is from Wilcoxon's two-sided signed-rank test across data sets. It leaves ties out, and "
    "needs 6 untied data sets to fall below 0.05. Effect is the rank-biserial correlation, from -1 "
    "(always worse) to 1 (always better).",
    "Holm's correction covers all the comparisons with the reference for one learner at one size. "
    "Nothing corrects for looking at several learners or sizes. After Holm, = means that no "
    "difference was found, which is no proof of none. ? means that the scores differ on too few "
    "data sets for any outcome to be significant.",
]


def _runs_text(fewest: int, most: int) -> str:
    """Write '20 runs' or '3 to 20 runs'."""
    return ("" if fewest == most else f"{fewest} to ") + counted(most, "run")


def p_text(p: float | None) -> str:
    """Write a p-value, never rounding it up to the threshold."""
    if p is None:
        return "-"
    if p < 0.001:
        return "<0.001"
    return f"{min(p, ALPHA - 0.001) if p < ALPHA else p:.3f}"


def basis(group: Group) -> str:
    """Say what the comparisons of a group rest on."""
    counts: list[Comparison | Group] = [*group.comparisons] or [group]
    fewest = min(c.datasets for c in counts)
    most = max(c.datasets for c in counts)
    if not most:
        return "no run that the methods share"
    runs = _runs_text(min(c.fewest_runs for c in counts), max(c.most_runs for c in counts))
    return f"{'' if fewest == most else f'{fewest} to '}{counted(most, 'data set')}, {runs}"


def ranking_sentence(group: Group) -> str:
    """Give the outcome of Friedman's test."""
    if not (test := group.friedman):
        return "Friedman's test needs 3 methods with shared runs on 2 data sets."
    if test.p < ALPHA:
        finding = "finds a difference"
    elif test.lowest_p < ALPHA:
        finding = "finds no difference"
    else:
        finding = "has too few results to tell"
    return (
        f"Friedman's test on {counted(group.datasets, 'data set')} "
        f"({_runs_text(group.fewest_runs, group.most_runs)} shared by all methods) {finding}: "
        f"chi-squared {test.statistic:.1f}, "
        f"p {p_text(test.p)}. Nemenyi's critical difference is {test.critical_difference:.2f}."
    )


def overview(groups: list[Group]) -> TextTable:
    """Count each group's comparisons by their outcome."""
    outcomes = (BETTER, WORSE, NO_DIFFERENCE, UNDECIDED)
    rows = []
    for group in groups:
        found = [one.outcome_holm for one in group.comparisons]
        counts = [str(found.count(outcome)) if found else "-" for outcome in outcomes]
        test = group.friedman
        rows.append([group.title, basis(group), *counts, p_text(test.p if test else None)])
    header = ["Learner and size", "Based on", "Better", "Worse", "=", "?", "Friedman p"]
    return TextTable("After Holm", header, rows, of_names=True)


def group_table(group: Group, metric: str, *, brief: bool = False) -> TextTable:
    """List the comparisons, best first; or, if there are none, the methods' scores."""
    score = capital(metric_name(metric))
    if not group.comparisons:
        rows = [[s.method, f"{s.members:.1f}", number(s.score, s.score)] for s in group.standings]
        return TextTable(group.title, ["Method", "Members", score], rows, of_names=True)
    header = ["Method", "Runs", "Members", score, "Diff.", "W/T/L", "Effect", "p", "Holm p"]
    header.append("Outcome")
    rows = [_row(one) for one in sorted(group.comparisons, key=lambda one: -one.effect)]
    if brief:
        header, *rows = ([row[0], *row[4:]] for row in [header, *rows])
    return TextTable(group.title, header, rows, of_names=True)


def _row(one: Comparison) -> list[str]:
    return [
        one.method,
        "–".join(map(str, sorted({one.fewest_runs, one.most_runs}))),
        f"{one.members:.1f}",
        number(one.score, one.reference_score),
        number(one.difference, one.reference_score, signed=True),
        f"{one.wins}/{one.ties}/{one.losses}",
        f"{one.effect:+.2f}",
        p_text(one.p),
        p_text(one.p_holm),
        "=" if one.outcome_holm == NO_DIFFERENCE else one.outcome_holm,
    ]


def reference_sentence(group: Group, metric: str) -> str:
    """Give the reference's own score, on as many runs as any comparison has."""
    if not group.comparisons:
        return f"Nothing here can be compared with the reference ({basis(group)})."
    one = max(group.comparisons, key=lambda one: (one.datasets, one.most_runs, one.fewest_runs))
    return (
        f"Compared on {basis(group)}. The reference has {metric_name(metric)} "
        f"{number(one.reference_score, one.reference_score)} with {one.reference_members:.1f} "
        "members."
    )
