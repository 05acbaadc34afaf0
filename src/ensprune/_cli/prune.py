"""`ensprune prune`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from ensprune._cli import options
from ensprune._cli.failures import blaming
from ensprune._cli.printing import print_json, say
from ensprune._utils.text import counted


class Voting(StrEnum):
    HARD = "hard"
    SOFT = "soft"


def prune(
    model: options.ModelFile,
    data: options.DataFile,
    output: options.SmallerModel = None,
    target: options.Target = None,
    size: options.Size = None,
    tolerance: options.Tolerance = None,
    max_bytes: options.MaxBytes = None,
    test: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Other rows to score on, instead of cross-validating."),
    ] = None,
    method: options.Method = "auto",
    diversity: options.Diversity = None,
    diversity_weight: options.DiversityWeight = None,
    settings: options.Settings = None,
    metric: options.Metric = None,
    voting: Annotated[
        Voting | None,
        typer.Option(help="Count votes, or average probabilities. By default, as the model does."),
    ] = None,
    training_rows: Annotated[
        bool,
        typer.Option(
            "--training-rows",
            help="DATA is the table that the model was trained on, in the same order. Each member "
            "is judged on the rows that it never saw.",
        ),
    ] = False,
    cv: options.Folds = None,
    groups: options.Groups = None,
    time_ordered: options.TimeOrdered = False,
    weights: options.Weights = None,
    report: options.Page = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    drop: options.Drop = None,
    trust: options.Trust = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    as_json: options.Json = False,
) -> None:
    """Keep the few members of a model that matter most.

    The rows of DATA choose the members. Use rows that the model was not trained on, or add
    --training-rows.
    """
    from ensprune._cli import inputs, outcome, saving
    from ensprune._io.source import ReadOptions
    from ensprune._prune.prune import prune as prune_model
    from ensprune._report.report import Report

    inputs.check_outputs(output, report, [model, data, test])
    saving.check_format(output)
    chooser = inputs.build_method(
        method, settings, diversity=diversity, diversity_weight=diversity_weight
    )
    splitter = inputs.splitter(cv, groups, time_ordered)
    reading = ReadOptions(delimiter, decimal, encoding, header, sheet, drop)
    parent, aside = inputs.load_members(model, trust), list(filter(None, [groups, weights]))
    rows = inputs.labelled_rows(data, reading, parent, target, aside)
    held_out = None
    if test is not None:
        unseen = inputs.labelled_rows(test, reading, parent, rows.target, aside)
        inputs.check_apart(rows, unseen)
        held_out = unseen.weighed(weights)
    save = saving.model_saver(output, parent, rows.X)

    result = prune_model(
        parent,
        rows.X,
        rows.y,
        chooser,
        size=size,
        tolerance=tolerance,
        max_bytes=max_bytes,
        metric=metric,
        cv=splitter,
        groups=inputs.row_groups(rows.table, groups),
        sample_weight=inputs.sample_weights(rows.table, weights),
        training_rows=training_rows,
        voting=None if voting is None else voting.value,
        random_state=seed,
        n_jobs=jobs,
        progress=True,
    )
    if held_out is not None:
        X_test, y_test, test_weights = held_out
        with blaming(f"Cannot score the model on {test}"):
            evidence: Report | None = result.report(X_test, y_test, sample_weight=test_weights)
    else:
        evidence = outcome.try_report(result.report, report)
    save(result.model)
    outcome.save_page(evidence, report)

    kept, n_rows = result.selection, len(rows.y)
    if as_json:
        print_json(
            {
                "method": method,
                "target": rows.target,
                "selection_rows": n_rows,
                "selection": {
                    "indices": kept.indices,
                    "weights": kept.weights,
                    "names": kept.names,
                },
                "tolerance_met": result.tolerance_met,
                "report": None if evidence is None else evidence.to_dict(),
                "output": output,
            }
        )
        return
    say(
        f"Chose {counted(len(kept), 'member')} by {method}, on {counted(n_rows, 'row')}, to "
        f"predict {rows.target!r}."
    )
    say()
    outcome.show(evidence, kept)
    outcome.say_saved(output, report if evidence else None)
