"""`ensprune select`."""

import sys
from contextlib import nullcontext, redirect_stdout
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ensprune._cli import options
from ensprune._cli.printing import json_text, print_json, say
from ensprune._utils.errors import InputError
from ensprune._utils.text import counted

_CHOOSING = (
    *("kind", "size", "tolerance", "method", "diversity", "diversity_weight", "settings", "metric"),
    *("cv", "groups", "time_ordered", "report", "seed", "classes"),
)


class Kind(StrEnum):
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
        Kind | None, typer.Option(help="What the predictions are. Detected by default.")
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
    size: options.Size = None,
    tolerance: options.Tolerance = None,
    method: options.Method = "auto",
    diversity: options.Diversity = None,
    diversity_weight: options.DiversityWeight = None,
    settings: options.Settings = None,
    metric: options.Metric = None,
    cv: options.Folds = None,
    groups: options.Groups = None,
    time_ordered: options.TimeOrdered = False,
    weights: options.Weights = None,
    report: options.Page = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    drop: Annotated[
        list[str] | None,
        typer.Option(
            metavar="COLUMN",
            help="A column that holds no predictions, such as a fold. Repeat it for several.",
        ),
    ] = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    as_json: options.Json = False,
) -> None:
    """Choose among models from their predictions alone.

    Give predictions on rows that the models were not trained on, and --truth. Save the choice
    with -o selection.json, and use it with 'ensprune select TEST --apply selection.json'.
    """
    from ensprune._cli import folders, inputs, outcome
    from ensprune._io.output import write_text
    from ensprune._io.selections import read_selection
    from ensprune._io.source import ReadOptions
    from ensprune._prune.report import selection_report
    from ensprune._prune.select import choose

    if apply is not None and folders.is_selection(predictions):
        predictions, apply = apply, predictions
    stored = apply if apply is not None and folders.is_selection(apply) else None
    saves_json = output is not None and folders.is_selection_name(output)
    _check_mode(context, stored is not None, saves_json)
    folders.check_outputs(output, report, [predictions, truth, apply])
    request = folders.Request(
        ReadOptions(delimiter, decimal, encoding, header, sheet),
        truth,
        target,
        key,
        weights,
        groups,
        drop or (),
    )
    if stored is not None:
        applied = folders.apply(read_selection(stored), predictions, request, proba)
        applied.deliver(output, as_json)
        return

    chooser = inputs.build_method(
        method, settings, diversity=diversity, diversity_weight=diversity_weight
    )
    splitter = inputs.splitter(cv, groups, time_ordered)
    pool, row_groups, column = folders.read_pool(predictions, request, kind and kind.value, classes)
    choice = choose(
        pool,
        chooser,
        size=size,
        tolerance=tolerance,
        metric=metric,
        cv=splitter,
        groups=row_groups,
        random_state=seed,
        n_jobs=jobs,
        progress=True,
    )
    saved = folders.to_saved(pool, choice.selection, method, metric, column)
    later = None if apply is None else folders.apply(saved, apply, request.unlabelled(), proba)
    evidence = outcome.try_report(lambda: selection_report(choice), report)
    result = {
        **saved.to_dict(),
        "tolerance_met": choice.tolerance_met,
        "report": None if evidence is None else evidence.to_dict(),
    }
    if output is not None and saves_json:
        write_text(json_text(result), output)
    outcome.save_page(evidence, report)

    table = None if saves_json else output
    if as_json:
        print_json(result if later is None else {**result, "applied": later.save(table)})
        return
    # Predictions that go to stdout must be alone there.
    with redirect_stdout(sys.stderr) if later and table is None else nullcontext():
        say(
            f"Chose {len(saved.names):,} of {counted(pool.n_members, 'member')} by {method}, from "
            f"their {pool.kind} on {counted(pool.n_rows, 'row')}."
        )
        say()
        outcome.show(evidence, choice.selection)
        for path in filter(None, [saves_json and output, evidence and report]):
            say(f"Saved {path}")
        if output is None:
            say("The selection was not saved. Add -o selection.json.")
    if later is not None:
        later.deliver(table, as_json=False)


def _check_mode(context: typer.Context, stored: bool, saves_json: bool) -> None:
    """Refuse options that would have no effect."""
    given = {
        p.name: p.opts[0]
        for p in context.command.params
        if context.params[p.name or ""] not in (p.default, ())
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
