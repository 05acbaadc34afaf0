"""What `compress` and `train` share: from a parent and its rows to the output and the report."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from ensprune._adapters.files import library_for
from ensprune._adapters.tasks import classes_of
from ensprune._cli import outcome
from ensprune._cli.options import Compressing, Exporting
from ensprune._cli.printing import say
from ensprune._compress.budget import Budget
from ensprune._compress.compress import open_run
from ensprune._compress.result import CompressResult, result_of
from ensprune._export.backends import backend_for
from ensprune._export.c.devices import DEFAULT
from ensprune._io.matching import LabelledRows, with_integers
from ensprune._io.output import check_outputs
from ensprune._io.saving import ModelOutput
from ensprune._report.contestants import opened, with_classes
from ensprune._report.decisions import check_threshold
from ensprune._report.report import Report
from ensprune._utils.errors import InputError, muted_warnings
from ensprune._utils.text import counted


class Split(NamedTuple):
    """The rows of each role."""

    training: LabelledRows
    validation: LabelledRows | None
    test: LabelledRows | None

    @property
    def held_out_counts(self) -> dict[str, int]:
        roles = {"validation_rows": self.validation, "test_rows": self.test}
        return {role: 0 if rows is None else len(rows.X) for role, rows in roles.items()}


class Shrinking:
    """Checks its options and paths at once, before any file is read."""

    def __init__(
        self,
        compressing: Compressing,
        exporting: Exporting,
        output: Path | None,
        page: Path | None,
        inputs: list[Path | None],
        validated: bool,
    ) -> None:
        self._options = compressing
        self._output = output
        self._page = page
        self._budget = Budget.of(device=exporting.device or DEFAULT.name, **compressing.budget)
        self._budget.checked(validated)
        check_outputs(output, page, inputs)
        exporting = exporting if compressing.max_flash is None else _within_flash(exporting, output)
        self.destination = ModelOutput(output, inputs, **vars(exporting))

    def run(
        self,
        parent: Any,
        rows: Split,
        threshold: float | None,
        keep_steps: bool = True,
        **options: Any,
    ) -> "Shrunk":
        """Compress, and write the output and the page. `options` are for `compress`."""
        X, y, weights = rows.training.arrays
        if self._options.max_flash is not None:
            X = with_integers(X)  # The flash counts their entry point.
        validation, test = (None if one is None else one.arrays for one in rows[1:])
        parent = opened(parent, X, y, self._options.metric)
        (known,) = with_classes([parent], [X], y, self._options.metric)
        if threshold is not None:
            check_threshold(threshold, classes_of(known))
        into = library_for(self._output, known, self._options.into)
        if into is None and self._options.max_flash is not None and backend_for(self._output):
            into = "any"  # Only code is written, so nobody depends on the model's class.
        run = open_run(
            parent,
            X,
            y,
            validation=validation,
            metric=self._options.metric,
            sample_weight=weights,
            into=into,
            keep_steps=keep_steps,
            progress=True,
            **options,
        )
        # What would fail after the work fails now.
        if test is not None:
            with muted_warnings():  # The report gives them.
                run.read_test_rows(*test)
        self.destination.check(run.example(), X)
        result = result_of(run, self._budget)
        self.destination.save(result.model, X)
        report = outcome.try_report(lambda: _report(result, rows.test, threshold), self._page)
        outcome.save_page(report, self._page)
        return Shrunk(result, report, self.destination, self._page, rows.training)


@dataclass(frozen=True)
class Shrunk:
    """What a command has to say of a compression."""

    result: CompressResult
    report: Report | None
    destination: ModelOutput
    page: Path | None
    training: LabelledRows

    def summary(self) -> dict[str, Any]:
        """Return the keys of its JSON."""
        return {
            "training_rows": len(self.training.X),
            "nodes": self.result.n_nodes,
            "inputs": self.result.inputs,
            "tolerance_met": self.result.tolerance_met,
            "report": self.report,
            **self.destination.summary,
        }

    def show(self) -> None:
        record = self.result._record
        aim = (
            "imitate the model"
            if record and record.imitated
            else f"predict {self.training.target!r}"
        )
        fitted = f"fitted on {counted(len(self.training.X), 'training row')}"
        say(f"Kept {counted(self.result.n_nodes, 'node')}, {fitted} to {aim}.")
        say()
        outcome.print_report(self.report)
        outcome.say_saved(self.destination, self.page if self.report else None)


def _report(result: CompressResult, test: LabelledRows | None, threshold: float | None) -> Report:
    if test is None:
        return result.report()
    return result.report(
        *test.arrays, segments=test.segments, threshold=threshold, groups=test.groups
    )


def _within_flash(exporting: Exporting, output: Path | None) -> Exporting:
    """Write C as --max-flash measures it. With any other output, --device only counts the flash."""
    if exporting.layout == "fast":
        raise InputError("--max-flash measures the small layout. Leave out --layout fast.")
    backend = backend_for(output)
    if backend is None or "layout" not in backend.options:
        return replace(exporting, device=None)
    return replace(exporting, layout=exporting.layout or "small")
