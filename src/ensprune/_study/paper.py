"""Set our results beside Tables 4 and 1 of Ahmed et al. (2018)."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, product

import pandas as pd

from ensprune._report.tables import TextTable
from ensprune._study.comparisons import BETTER, NO_DIFFERENCE, UNDECIDED, WORSE, Comparison, Group

NAME = "ahmed2018"
REFERENCE = "forward"
SIZES = (5, 15, 25, 35)
WEIGHTS = (0.2, 0.5, 0.7)

_LEARNERS = {"tree": "DT", "chi2_tree": "DT", "knn": "KNN", "mlp": "NN"}
# Our label: the paper's row, our measure, and the sign of its weight.
_ROWS = {
    "DF": ("DF", "double_fault", 1),
    "Theta": ("Theta", "difficulty", 1),
    "Theta eq. 4": ("Theta", "disagreement_variance", 1),
    "Dis": ("Dis", "disagreement", 1),
    "GD": ("GD", "generalized_diversity", 1),
    "DF, literal": ("DF", "double_fault", -1),
    "Theta, literal": ("Theta", "difficulty", -1),
    "Theta eq. 4, literal": ("Theta", "disagreement_variance", -1),
}
# Table 4 as published, by size and then weight. Its other eight rows are D throughout.
_PUBLISHED = {
    ("DT", "DF"): "DDD DDD DDD AAD",
    ("DT", "Theta"): "DDD DDD DDD AAD",
    ("NN", "Dis"): "DAA DDA DDA DDD",
    ("NN", "GD"): "DAA DDD DDD DDD",
}

TABLE_4 = "Table 4 of Ahmed et al. (2018), as published/ours"
TABLE_4_KEY = [
    "A: accuracy alone is better. D: accuracy + λ × diversity is better. =: no difference "
    "found. ?: too few results to tell, since the scores differ on fewer than 6 data sets. As in "
    "the paper, a letter needs raw p < 0.05; * marks those that survive Holm's correction.",
    "Lower DF and Theta mean more diverse, so we subtract them. The literal rows add them, as the "
    "paper's text reads. Theta is the usual difficulty; eq. 4 is the paper's own formula, the "
    "variance of pairwise disagreement.",
]


@dataclass(frozen=True)
class Cell:
    """A cell of Table 4. `ours` is A, D, "no difference", or None if results are too few."""

    learner: str
    row: str
    size: int
    weight: float
    published: str
    ours: str | None
    survives_holm: bool

    @property
    def mark(self) -> str:
        """Write the published letter, then ours."""
        ours = "=" if self.ours == NO_DIFFERENCE else self.ours or "?"
        return f"{self.published}/{ours}{'*' * self.survives_holm}"


def table_4(groups: list[Group]) -> list[Cell]:
    """Return every cell for the paper's learners that the results hold."""
    found = {
        (group.learner, group.size, *_setting(one.method)): one
        for group in groups
        for one in group.comparisons
        if one.reference == REFERENCE
    }
    learners = [name for name in _LEARNERS if any(group.learner == name for group in groups)]
    cells = []
    for learner, (row, (published_row, measure, sign)) in product(learners, _ROWS.items()):
        letters = _PUBLISHED.get((_LEARNERS[learner], published_row), "D" * 12).replace(" ", "")
        for (size, weight), letter in zip(product(SIZES, WEIGHTS), letters, strict=True):
            ours = _outcome(found.get((learner, size, measure, str(sign * weight))))
            cells.append(Cell(learner, row, size, weight, letter, *ours))
    return cells


def _setting(label: str) -> tuple[str, str]:
    """Read the measure and weight from the label of a forward search that sets nothing else."""
    match = re.fullmatch(r"forward\(diversity=(\w+), diversity_weight=(-?[\d.]+)\)", label)
    return (match[1], match[2]) if match else ("", "")


def _outcome(one: Comparison | None) -> tuple[str | None, bool]:
    if one is None or one.outcome == UNDECIDED:
        return None, False
    letter = {BETTER: "D", WORSE: "A", NO_DIFFERENCE: NO_DIFFERENCE}[one.outcome]
    return letter, one.outcome_holm in (BETTER, WORSE)


def agreement(cells: Iterable[Cell]) -> dict[str, int]:
    """Count the cells by how our outcome stands to the published one."""
    counts = Counter(
        "agree"
        if cell.ours == cell.published
        else {None: "untested", NO_DIFFERENCE: "no_difference"}.get(cell.ours, "opposite")
        for cell in cells
    )
    return {kind: counts[kind] for kind in ("agree", "opposite", "no_difference", "untested")}


def agreement_sentences(cells: list[Cell]) -> list[str]:
    """Sum Table 4 up for each reading of the sign."""
    sentences = []
    for sign, reading in [(1, "Rewarding diversity"), (-1, "With the literal sign")]:
        part = [cell for cell in cells if _ROWS[cell.row][2] == sign]
        agree, opposite, same, untested = agreement(part).values()
        firm = agreement(cell for cell in part if cell.survives_holm)
        sentences.append(
            f"{reading}, of {len(part)} cells: {agree} agree with the paper ({firm['agree']} after "
            f"Holm), {opposite} say the opposite ({firm['opposite']} after Holm), {same} show no "
            f"difference{f', {untested} have too few results' if untested else ''}."
        )
    return sentences


def table_4_blocks(cells: list[Cell]) -> dict[str, list[tuple[str, list[Cell], str]]]:
    """For each learner's heading, return rows of a label, 12 cells and a count of agreement."""
    blocks: dict[str, list[tuple[str, list[Cell], str]]] = {}
    for (learner, label), part in groupby(cells, lambda cell: (cell.learner, cell.row)):
        row = list(part)
        counts = agreement(row)
        count = f"{counts['agree']} of {len(row) - counts['untested']}"
        blocks.setdefault(f"{learner} (paper: {_LEARNERS[learner]})", []).append(
            (label, row, count)
        )
    return blocks


def table_4_text(cells: list[Cell]) -> str:
    """Align Table 4 within 100 columns."""

    def line(label: str, marks: list[str], last: str = "") -> str:
        sizes = ("".join(f"{mark:<5}" for mark in marks[i : i + 3]) for i in range(0, 12, 3))
        return f"{label:<24}{' '.join(sizes)} {last:>8}".rstrip()

    lines = [
        TABLE_4,
        line("", [text for size in SIZES for text in (f"L={size}", "", "")]),
        line("λ", [str(weight) for weight in WEIGHTS] * len(SIZES), "Agree"),
    ]
    for heading, rows in table_4_blocks(cells).items():
        lines.append(heading)
        lines += [line(f"  {label}", [c.mark for c in row], count) for label, row, count in rows]
    return "\n".join(lines)


_MEASURES = {
    "q": "Q",
    "correlation": "ρ",
    "disagreement": "Dis",
    "double_fault": "DF",
    "kohavi_wolpert": "KW",
    "interrater_kappa": "κ",
    "entropy": "E",
    "difficulty": "θ",
    "generalized_diversity": "GD",
    "coincident_failure": "CFD",
}
# Table 1 as published: each measure with those that follow it.
_CORRELATIONS = [
    [0.9945, -0.9840, 0.5578, -0.9840, -0.9840, 0.9943, 0.9352, -0.8210, -0.8396],
    [-0.9710, 0.5491, -0.9710, -0.9710, 0.9998, 0.9546, -0.8256, -0.8463],
    [-0.5648, 1.0000, 1.0000, -0.9713, -0.8619, 0.7978, 0.8258],
    [-0.5648, -0.5648, 0.5490, 0.4922, -0.8879, -0.8951],
    [1.0000, -0.9713, -0.8619, 0.7978, 0.8258],
    [-0.9713, -0.8619, 0.7978, 0.8258],
    [0.9548, -0.8257, -0.8462],
    [-0.7970, -0.8002],
    [0.9927],
]

TABLE_1_KEY = (
    "Correlations between the diversity measures, for two classifiers that guess at random. "
    "They rest on 20 draws, so the weaker ones move with the seed. The paper seems to swap "
    "κ and E: for two classifiers E equals Dis, and κ falls as Dis rises."
)


def table_1(ours: pd.DataFrame) -> TextTable:
    """Lay each row of our correlations out above the published one."""
    names = list(_MEASURES)
    rows = []
    for i, published in enumerate(_CORRELATIONS):
        for label, values in [
            (_MEASURES[names[i]], ours.loc[names[i], names[i + 1 :]]),
            (" published", published),
        ]:
            rows.append([label, *[""] * i, *(f"{value:.4f}" for value in values)])
    header = ["", *list(_MEASURES.values())[1:]]
    return TextTable("Table 1 of Ahmed et al. (2018), ours above the published", header, rows)
