"""`ensprune compress`."""

from pathlib import Path
from typing import Annotated

import typer

import ensprune as ep
from ensprune._cli import options
from ensprune._cli.printing import print_json, say
from ensprune._utils.text import counted


def compress(
    model: options.ModelFile,
    data: options.DataFile,
    *,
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
    trust: options.Trust = None,
    reading: options.Reading,
    as_json: options.Json = False,
) -> None:
    """Cut inside the trees of a forest or a booster, and refit them.

    DATA holds the rows that the model was trained on. Give --max-nodes, --max-bytes, or
    --tolerance with --validation.
    """
    from ensprune._cli import outcome
    from ensprune._compress.compress import check_budget, check_test_rows
    from ensprune._compress.run import Budget
    from ensprune._io.matching import read_rows
    from ensprune._io.models import load_fitted
    from ensprune._io.output import check_outputs
    from ensprune._io.saving import ModelOutput

    check_budget(Budget(max_nodes, max_bytes, tolerance), validation is not None)
    check_outputs(output, report, [model, data, validation, test])
    destination = ModelOutput(output)
    parent = load_fitted(model, trust)
    rows = read_rows(data, reading, parent, target, weights)
    validation_rows, test_rows = (
        None if path is None else read_rows(path, reading, parent, rows.target, weights).arrays
        for path in (validation, test)
    )
    if test_rows is not None:
        check_test_rows(parent, rows.arrays, validation_rows, test_rows)
    destination.check(parent, rows.X)

    result = ep.compress(
        parent,
        rows.X,
        rows.y,
        max_nodes=max_nodes,
        max_bytes=max_bytes,
        tolerance=tolerance,
        validation=validation_rows,
        metric=metric,
        sample_weight=rows.weights,
        random_state=seed,
        progress=True,
    )
    destination.save(result.model, rows.X)
    evidence = outcome.try_report(lambda: result.report(*test_rows or ()), report)
    outcome.save_page(evidence, report)

    if as_json:
        print_json(
            target=rows.target,
            training_rows=len(rows.y),
            nodes=result.n_nodes,
            tolerance_met=result.tolerance_met,
            report=evidence,
            output=output,
        )
        return
    say(
        f"Kept {counted(result.n_nodes, 'node')}, refitted on "
        f"{counted(len(rows.y), 'training row')} to predict {rows.target!r}."
    )
    say()
    outcome.print_report(evidence)
    outcome.say_saved(output, report if evidence else None)
