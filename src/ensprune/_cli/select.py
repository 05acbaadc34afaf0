"""`ensprune select`."""

import sys
from contextlib import nullcontext, redirect_stdout
from dataclasses import fields, replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from ensprune._cli import options
from ensprune._cli.printing import json_text, print_json, say
from ensprune._utils.errors import InputError
from ensprune._utils.text import counted, printable

if TYPE_CHECKING:
    from ensprune._io.folders import PredictionFiles
    from ensprune._pool.saved import SavedSelection
    from ensprune._report import Report
    from ensprune.methods._choice import Choice

_CHOOSING = ["kind", "classes", "report", *(field.name for field in fields(options.Choosing))]


class PredictionKind(StrEnum):
    LABELS = "labels"
    PROBABILITIES = "probabilities"
    VALUES = "values"


def select(
    context: typer.Context,
    predictions: Annotated[
        Path,
        typer.Argument(
            metavar="PREDICTIONS",
            help="A folder with a .npy file or a table (CSV, xlsx...) for each model, or one table "
            "with a column for each.",
        ),
    ],
    *,
    truth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The true labels or values of those rows.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="The column of --truth, if it has several.")
    ] = None,
    key: Annotated[
        str | None,
        typer.Option("--id", metavar="COLUMN", help="Match rows by this column, not by position."),
    ] = None,
    kind: Annotated[
        PredictionKind | None, typer.Option(help="What the predictions are. Detected by default.")
    ] = None,
    classes: Annotated[
        str | None,
        typer.Option(metavar="A,B,C", help="Every class, sorted, if --truth lacks some."),
    ] = None,
    apply: Annotated[
        Path | None,
        typer.Option(
            metavar="PATH",
            help="A saved selection, to apply to PREDICTIONS; or other predictions, to which the "
            "new selection is applied.",
        ),
    ] = None,
    output: Annotated[
        Path | None,
        options.output_option("Save the selection as .json or, with --apply, the predictions."),
    ] = None,
    proba: options.Proba = False,
    choosing: options.Choosing,
    weights: options.Weights = None,
    report: options.Page = None,
    jobs: options.Jobs = -1,
    reading: options.Reading,
    as_json: options.AsJson = False,
) -> None:
    """Choose among models from their predictions alone.

    Give predictions on rows that the models were not trained on, and --truth. Save the choice
    with -o selection.json, and use it with 'ensprune select TEST --apply selection.json'.
    """
    from ensprune._io.folders import PredictionFiles, check_select_outputs
    from ensprune._pool.saved import is_selection, is_selection_name, read_selection

    # The saved selection and the predictions may be given either way round.
    if apply is not None and is_selection(predictions):
        predictions, apply = apply, predictions
    stored = apply if apply is not None and is_selection(apply) else None
    saves_json = output is not None and is_selection_name(output)
    _check_mode(context, stored is not None, saves_json)
    check_select_outputs(output, report, [predictions, truth, apply, choosing.costs])
    # --drop applies to whichever tables have the column, so the reader of one must not insist.
    columns = (target, key, weights, choosing.groups, reading.drop or ())
    files = PredictionFiles(predictions, truth, replace(reading, drop=None), *columns)
    if stored is not None:
        summary = _apply(read_selection(stored), files, proba, output, as_json)
        if as_json:
            print_json(**summary)
        return

    chosen = _choose(files, choosing, reading, kind, classes, jobs, report)
    # -o takes either the selection or the table of predictions, according to its name.
    selection_file = output if saves_json else None
    table = None if saves_json else output
    _save(chosen, selection_file, report)
    if not as_json:
        # Predictions that go to stdout must be alone there.
        with redirect_stdout(sys.stderr) if apply and table is None else nullcontext():
            _show(chosen, selection_file, report)
            if output is None:
                say("The selection was not saved. Add -o selection.json.")
    summary = chosen.summary()
    if apply is not None:
        unlabelled = replace(files, source=apply, truth=None)
        summary["applied"] = _apply(chosen.saved, unlabelled, proba, table, as_json)
    if as_json:
        print_json(**summary)


class _Chosen(NamedTuple):
    """A new choice of members, its stored form, and its report if the rows allowed one."""

    choice: "Choice"
    saved: "SavedSelection"
    report: "Report | None"

    def summary(self) -> dict[str, Any]:
        """Return what the selection's file, and --json, say of it."""
        met = self.choice.tolerance_met
        return {**self.saved.to_dict(), "tolerance_met": met, "report": self.report}


def _choose(
    files: "PredictionFiles",
    choosing: options.Choosing,
    reading: options.Reading,
    kind: PredictionKind | None,
    classes: str | None,
    jobs: int,
    page: Path | None,
) -> _Chosen:
    """Read the predictions, choose among them, and estimate the result's score."""
    from ensprune._cli.outcome import try_report
    from ensprune._pool.saved import SavedSelection
    from ensprune._prune.report import selection_report
    from ensprune._prune.select import choose

    keywords = choosing.keywords(reading)
    pool, groups, column = files.read_pool(kind and kind.value, classes)
    choice = choose(pool, groups=groups, n_jobs=jobs, progress=True, **keywords)
    saved = SavedSelection.of(pool, choice.selection, choosing.method, choice.metric.name, column)
    return _Chosen(choice, saved, try_report(lambda: selection_report(choice), page))


def _save(chosen: _Chosen, selection_file: Path | None, page: Path | None) -> None:
    from ensprune._cli.outcome import save_page
    from ensprune._utils.atomic import write_text

    if selection_file is not None:
        write_text(json_text(chosen.summary()), selection_file)
    save_page(chosen.report, page)


def _show(chosen: _Chosen, selection_file: Path | None, page: Path | None) -> None:
    """Print what was chosen, its report, and the files that were written."""
    from ensprune._cli.outcome import show

    pool = chosen.choice.pool
    say(
        f"Chose {len(chosen.saved.names):,} of {counted(pool.n_members, 'member')} by "
        f"{chosen.saved.method}, from their {pool.kind} on {counted(pool.n_rows, 'row')}."
    )
    say()
    show(chosen.report, chosen.choice.selection)
    if selection_file is not None:
        say(f"Saved {selection_file}")
    if chosen.report is not None and page is not None:
        say(f"Saved {page}")


def _apply(
    saved: "SavedSelection",
    files: "PredictionFiles",
    proba: bool,
    output: Path | None,
    as_json: bool,
) -> dict[str, Any]:
    """Save or print a selection's predictions and score, and return what JSON says of them."""
    from ensprune._cli.outcome import deliver

    predicted, score = files.apply(saved, proba)
    summary = deliver(predicted, output, as_json) | {"metric": saved.metric, "score": score}
    if output is None:
        summary |= {"ids": predicted.ids, "probabilities": predicted.probabilities}
    if score is not None and not as_json:
        n_rows = len(predicted.predictions)
        line = f"{printable(saved.metric)}: {score:.4f} on {counted(n_rows, 'row')}"
        print(line, file=sys.stderr if output is None else sys.stdout)
    return summary


def _check_mode(context: typer.Context, stored: bool, saves_json: bool) -> None:
    """Refuse options that would have no effect."""
    given = {
        option.name: option.opts[0]
        for option in context.command.params
        if context.params[option.name or ""] not in (option.default, ())
    }
    if stored:
        if idle := [given[name] for name in _CHOOSING if name in given]:
            raise InputError(f"A saved selection is applied as it is. Leave out {', '.join(idle)}.")
        if saves_json:
            raise InputError("With a saved selection, -o takes the predictions. Name a .csv file.")
        if "truth" not in given and {"target", "weights"} & set(given):
            raise InputError("--target and --weights name columns of --truth. Give that too.")
    elif "truth" not in given:
        raise InputError(
            "Give --truth FILE to choose members, or --apply selection.json. A table that holds "
            "the labels too can be its own --truth."
        )
    elif "apply" not in given and "proba" in given:
        raise InputError("--proba adds to the predictions of --apply. Give that too.")
    elif "apply" not in given and "output" in given and not saves_json:
        raise InputError("Without --apply, -o takes the selection. End its name in .json.")
