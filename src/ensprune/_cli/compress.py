"""`ensprune compress`."""

from pathlib import Path
from typing import Annotated

import typer

from ensprune._cli import options
from ensprune._cli.printing import print_json, say
from ensprune._utils.text import counted


def compress(
    model: options.ModelFile,
    data: options.DataFile,
    output: options.SmallerModel = None,
    target: options.Target = None,
    max_nodes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most splits and leaves to keep.")
    ] = None,
    max_bytes: options.MaxBytes = None,
    tolerance: Annotated[
        float | None,
        typer.Option(
            metavar="LOSS",
            help="Keep the fewest nodes that lose at most this much of the metric, such as 0.005.",
        ),
    ] = None,
    validation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Held-out rows that judge --tolerance.")
    ] = None,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Other held-out rows, to score the result.")
    ] = None,
    metric: options.Metric = None,
    weights: options.Weights = None,
    report: options.Page = None,
    seed: options.Seed = 0,
    drop: options.Drop = None,
    trust: options.Trust = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    sheet: options.Sheet = None,
    as_json: options.Json = False,
) -> None:
    """Cut inside the trees of a forest or a booster, and refit them.

    DATA holds the rows that the model was trained on. Give --max-nodes, --max-bytes, or
    --tolerance with --validation.
    """
    from ensprune._cli import inputs, outcome, saving
    from ensprune._cli.boosters import as_estimator
    from ensprune._compress.compress import check_budget, result_of
    from ensprune._compress.rows import read_test_rows
    from ensprune._compress.run import Budget, Run
    from ensprune._io.source import ReadOptions

    budget = Budget(max_nodes, max_bytes, tolerance)
    check_budget(budget, validation is not None)
    inputs.check_outputs(output, report, [model, data, validation, test])
    saving.check_format(output)
    reading = ReadOptions(delimiter, decimal, encoding, header, sheet, drop)
    parent, aside = inputs.load_fitted(model, trust), list(filter(None, [weights]))
    reader = as_estimator(parent)
    rows = inputs.labelled_rows(data, reading, reader, target, aside)
    judging, testing = (
        path and inputs.labelled_rows(path, reading, reader, rows.target, aside).weighed(weights)
        for path in (validation, test)
    )
    X, y, sample_weight = rows.weighed(weights)
    run = Run(
        parent,
        X,
        y,
        validation=judging,
        metric=metric,
        sample_weight=sample_weight,
        seed=seed,
        progress=True,
    )
    if testing:  # Bad test rows must come to light before the work.
        read_test_rows(run.parent, run.used, *testing)
    save = saving.model_saver(output, parent, X)

    result = result_of(run, budget)
    save(result.model)
    evidence = outcome.try_report(lambda: result.report(*testing or ()), report)
    outcome.save_page(evidence, report)

    if as_json:
        print_json(
            {
                "target": rows.target,
                "training_rows": len(y),
                "nodes": result.n_nodes,
                "tolerance_met": result.tolerance_met,
                "report": None if evidence is None else evidence.to_dict(),
                "output": output,
            }
        )
        return
    say(
        f"Kept {counted(result.n_nodes, 'node')}, refitted on {counted(len(y), 'training row')} "
        f"to predict {rows.target!r}."
    )
    say()
    outcome.print_report(evidence)
    outcome.say_saved(output, report if evidence else None)
