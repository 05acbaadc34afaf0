"""From stored tasks to tidy tables, and what `run_study` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from ensprune._study.store import Key
from ensprune._study.tasks import JobResult
from ensprune._utils.text import counted, printable

if TYPE_CHECKING:
    from ensprune._study.summary import Summary

_TASK = ["dataset", "learner", "run"]


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The outcome of `run_study`. Print it for the comparisons.

    Attributes
    ----------
    results : DataFrame
        A row for each data set, learner, run, method and size, scored on the test rows.
    timings : DataFrame
        A row for each task: its seconds of training, of selection and in total.
    summary : Summary or None
        The comparisons; None if the reference method has no score.
    failures : tuple of str
        What failed, and why. The next call tries those tasks again.
    missing : tuple of str
        The data sets that the data folder lacks, or that could not be downloaded.
    computed : int
        How many tasks this call ran. The others were in the folder already.
    folder : Path
    """

    results: pd.DataFrame
    timings: pd.DataFrame
    summary: "Summary | None"
    failures: tuple[str, ...]
    missing: tuple[str, ...]
    computed: int
    folder: Path

    @property
    def selection_share(self) -> float:
        """The share of the tasks' time that went to choosing members."""
        return float(self.timings["selection"].sum() / (self.timings["total"].sum() or 1))

    def to_dict(self) -> dict[str, Any]:
        """Return everything but the two tables, as plain values."""
        return {
            "folder": str(self.folder),
            "tasks": len(self.timings),
            "computed": self.computed,
            "failures": list(self.failures),
            "missing": list(self.missing),
            "selection_share": self.selection_share,
            "summary": None if self.summary is None else self.summary.to_dict(),
        }

    def __str__(self) -> str:
        if self.summary is None:
            return "There is nothing to compare: no task has a score for the reference method."
        return (
            f"{str(self.summary).rstrip()}\n\n{counted(len(self.timings), 'task')}, of which "
            f"{self.computed:,} ran now, took {self.timings['total'].sum():,.1f} s; selection was "
            f"{self.selection_share:.1%} of that.\nThe results are in {printable(self.folder)}."
        )

    __repr__ = __str__


def scores_table(records: Mapping[Key, JobResult], labels: Sequence[str]) -> pd.DataFrame:
    """Lay out the scores by task, then in the order of `labels`, then by size."""
    rows = [
        (*key, label, row["size"], row["members"], row["score"])
        for key in sorted(records)
        for label in labels
        for row in records[key]["scores"].get(label, ())
    ]
    frame = pd.DataFrame(rows, columns=[*_TASK, "method", "size", "members", "score"])
    return frame.astype({"size": "Int64"})


def timings_table(records: Mapping[Key, JobResult]) -> pd.DataFrame:
    """Lay out each task's seconds."""
    spent = ((key, records[key]["seconds"]) for key in sorted(records))
    rows = [(*key, s["training"], sum(s["selection"].values()), s["total"]) for key, s in spent]
    return pd.DataFrame(rows, columns=[*_TASK, "training", "selection", "total"]).round(5)
