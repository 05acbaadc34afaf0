"""Sum a study up for the terminal, a page, a spreadsheet and a program."""

import base64
import re
import textwrap
from collections.abc import Container, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd

from ensprune._io.output import write_table
from ensprune._report.formats import metric_name
from ensprune._report.page import render
from ensprune._report.svg import Chart
from ensprune._report.text import WIDTH, table_text
from ensprune._study import paper, wording
from ensprune._study.comparisons import (
    BETTER,
    UNDECIDED,
    WORSE,
    Comparison,
    Group,
    compare,
    scored,
)
from ensprune._study.curves import Searched, figure
from ensprune._study.diagram import diagram
from ensprune._study.simulation import measure_correlations
from ensprune._utils.atomic import write_text
from ensprune._utils.errors import InputError, listing
from ensprune._utils.text import counted, printable

_VERSION = 1
# Past this many comparisons, the terminal gets only the counts.
_MAX_LISTED = 60
_DIAGRAM = re.compile(r"ranks-[a-z0-9_]*-(\d+|own)(-\d+)?\.svg|search-[\w.-]+\+[\w.-]+\.svg")


@dataclass(frozen=True, repr=False)
class Summary:
    """What a study found. Print it, or call `to_dict` or `write`."""

    name: str
    metric: str
    greater_is_better: bool
    reference: str | None
    groups: list[Group]
    table_4: list[paper.Cell]
    notes: list[str]
    searches: list[Searched] = field(default_factory=list)

    def __str__(self) -> str:
        """Return the findings as plain text."""
        blocks = []
        if self.table_4:
            blocks += [paper.table_4_text(self.table_4), _paragraphs(paper.TABLE_4_KEY)]
        blocks.append(_paragraphs(self._verdict()))
        if self.table_4 or sum(len(group.comparisons) for group in self.groups) > _MAX_LISTED:
            blocks.append(table_text(wording.overview(self.groups)))
            blocks.append(_paragraphs([wording.METHOD[-1], "The page lists every comparison."]))
        elif self.groups:
            blocks += [*map(self._group_text, self.groups), _paragraphs(wording.METHOD)]
        return "\n\n".join(filter(None, [*blocks, _paragraphs(self.notes)]))

    __repr__ = __str__

    def to_dict(self) -> dict[str, Any]:
        """Return everything as strict JSON values, with None where there is no figure."""
        agreement = paper.agreement(self.table_4) if self.table_4 else None
        return {"version": _VERSION, **asdict(self), "table_4_agreement": agreement}

    def write(self, folder: str | Path) -> None:
        """Write report.html, comparisons.csv and an SVG of each diagram and each search."""
        folder = Path(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot make the folder {folder}: {error.strerror}. Choose another place."
            ) from error
        write_table(self._comparisons(), folder / "comparisons.csv")
        charts = [self._chart(group) for group in self.groups]
        named = zip(_file_names(self.groups), charts, strict=True)
        diagrams = {name: chart for name, chart in named if chart}
        figures = {found.file_name: figure(found) for found in self.searches}
        diagrams.update(figures)
        for name, chart in diagrams.items():
            write_text(base64.b64decode(chart.source.partition(",")[2]).decode(), folder / name)
        write_text(self._page(charts, list(figures.values())), folder / "report.html")
        _remove_diagrams(folder, keep=diagrams)

    def _verdict(self) -> list[str]:
        if not self.groups:
            return [f"Study {self.name} has no results to compare."]
        better = "higher" if self.greater_is_better else "lower"
        return [
            f"Study {self.name}: {metric_name(self.metric)} on test rows ({better} is better), "
            f"against {self.reference}.",
            *(paper.agreement_sentences(self.table_4) if self.table_4 else []),
            self._outcome(),
        ]

    def _outcome(self) -> str:
        tested = [c for group in self.groups for c in group.comparisons if c.p is not None]
        found = [one.outcome_holm for one in tested]
        undecided = found.count(UNDECIDED)
        if not tested:
            return "Nothing was tested: that needs the reference and another method on 2 data sets."
        if undecided == len(found):
            return (
                "There are too few results to tell: the scores differ on too few data sets for "
                "any comparison to be significant after Holm's correction. Add data sets, or add "
                "runs to break ties."
            )
        rest = f" For {undecided} of them, the results are too few to tell." if undecided else ""
        return (
            f"Of {counted(len(found), 'comparison')} with the reference, Holm's correction leaves "
            f"{found.count(BETTER)} significantly better and {found.count(WORSE)} worse.{rest}"
        )

    def _group_text(self, group: Group) -> str:
        table = wording.group_table(group, self.metric, brief=True)
        sentences = [wording.reference_sentence(group, self.metric)]
        if group.friedman:
            sentences.append(wording.ranking_sentence(group))
        return f"{table_text(table)}\n{_paragraphs(sentences)}"

    def _comparisons(self) -> pd.DataFrame:
        rows = [
            {"learner": group.learner, "size": group.size, "metric": self.metric, **asdict(one)}
            for group in self.groups
            for one in group.comparisons
        ]
        columns = ["learner", "size", "metric", *(field.name for field in fields(Comparison))]
        types = {"size": "Int64", "p": float, "p_holm": float}
        return pd.DataFrame(rows, columns=columns).astype(types)

    def _chart(self, group: Group) -> Chart | None:
        if not group.friedman:
            return None
        caption = (
            f"{wording.ranking_sentence(group)} Each upright bar spans methods that Nemenyi's test "
            "cannot tell apart at 0.05; read gaps only if Friedman's test finds a difference. "
            "The reference is orange."
        )
        return diagram(group, group.friedman, self.reference, caption)

    def _page(self, charts: list[Chart | None], figures: list[Chart]) -> str:
        return render(
            "study.html",
            f"ensprune study: {self.name}",
            summary=self,
            verdict=self._verdict(),
            sections=list(zip(self.groups, charts, strict=True)),
            figures=figures,
            table_1=paper.table_1(measure_correlations(seed=0)) if self.table_4 else None,
            paper=paper,
            wording=wording,
        )


def summarise(
    results: pd.DataFrame,
    *,
    name: str,
    metric: str,
    greater_is_better: bool,
    reference: str | None,
    notes: Sequence[str] = (),
    searches: Sequence[Searched] = (),
) -> Summary:
    """Compare each method with the reference (by default the first), for each learner and size.

    `results` has the columns dataset, learner, run, method, size, members and score. Any rows
    may be missing: methods are compared only on the runs that they share.
    """
    rows = scored(results)
    notes = list(notes)
    if unscored := len(results) - len(rows):
        notes.append(f"Left out for want of a finite score: {counted(unscored, 'result')}.")
    if reference is None and len(rows):
        reference = str(rows["method"].iloc[0])
    if len(rows) and not (rows["method"] == reference).any():
        notes.append(f"The reference, {reference}, has no results.")
    if scant := [f"{one.dataset}/{one.learner}" for one in searches if one.is_scant]:
        notes.append(
            f"For {listing(scant, 5)}, the search chose under 10% of the rows for training, which "
            "is less than Ahmed et al. use for any set. Those members may be trained, and chosen, "
            "on a handful of rows."
        )
    groups = compare(rows, reference, 1 if greater_is_better else -1)
    cells = paper.table_4(groups) if (name, reference) == (paper.NAME, paper.REFERENCE) else []
    higher = bool(greater_is_better)
    return Summary(name, metric, higher, reference, groups, cells, notes, list(searches))


def remove_summary(folder: Path) -> None:
    """Remove what `Summary.write` wrote, once it describes other results than the folder's."""
    for name in ("comparisons.csv", "report.html"):
        (folder / name).unlink(missing_ok=True)
    _remove_diagrams(folder)


def _remove_diagrams(folder: Path, keep: Container[str] = ()) -> None:
    for path in folder.glob("*.svg"):
        if _DIAGRAM.fullmatch(path.name) and path.name not in keep:
            path.unlink()


def _file_names(groups: list[Group]) -> list[str]:
    """Name each group's diagram, safely and distinctly on any file system."""
    names: list[str] = []
    for group in groups:
        learner = re.sub("[^a-z0-9]+", "_", group.learner.lower())[:40]
        stem = f"ranks-{learner}-{group.size or 'own'}"
        names.append(f"{stem}-{len(names)}.svg" if f"{stem}.svg" in names else f"{stem}.svg")
    return names


def _paragraphs(texts: Sequence[str]) -> str:
    return "\n".join(textwrap.fill(printable(text), WIDTH) for text in texts)
