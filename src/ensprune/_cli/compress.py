"""`ensprune compress`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

import ensprune as ep
from ensprune._cli import options
from ensprune._cli.printing import print_json, say
from ensprune._utils.errors import InputError
from ensprune._utils.progress import waiting
from ensprune._utils.text import counted


def compress(
    model: options.ModelFile,
    data: options.DataFile,
    *,
    output: options.SmallerModel = None,
    exporting: options.Exporting,
    target: options.Target = None,
    max_nodes: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="The most splits and leaves to keep.")
    ] = None,
    max_bytes: options.ByteLimit = None,
    max_flash: Annotated[
        int | None,
        typer.Option(
            metavar="SIZE",
            parser=options.parse_bytes,
            help="The most flash for the model as C, such as 16k. It implies --layout small.",
        ),
    ] = None,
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
    metric: options.MetricName = None,
    weights: options.Weights = None,
    report: options.Page = None,
    imitate: Annotated[
        bool | None,
        typer.Option(
            "--imitate/--no-imitate",
            help="Answer as the model does, with no need of labels; or learn from the labels "
            "even if the model seems not to have.",
            show_default=False,
        ),
    ] = None,
    into: Annotated[
        str | None,
        typer.Option(
            metavar="FORM",
            help="lightgbm, xgboost, sklearn, network, or any for the better of trees and a "
            "network. An output such as .txt implies a library; --max-flash with code implies any.",
        ),
    ] = None,
    steps: Annotated[
        bool,
        typer.Option(
            help="Keep the model's Pipeline, or learn from the raw columns, as any export can."
        ),
    ] = True,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    trust: options.Trust = None,
    reading: options.Reading,
    as_json: options.AsJson = False,
) -> None:
    """Replace a model with a few small trees, or a small network.

    DATA holds the rows that the model was trained on. Give --max-nodes, --max-bytes,
    --max-flash, or --tolerance with --validation.
    """
    with waiting("Reading the files", show=True):  # The imports alone take seconds.
        from ensprune._adapters.files import library_for
        from ensprune._cli import outcome
        from ensprune._compress.budget import Budget
        from ensprune._compress.compress import preview
        from ensprune._export.backends import backend_for
        from ensprune._io.matching import read_rows, read_unlabelled_rows, with_integers
        from ensprune._io.models import load_fitted
        from ensprune._io.output import check_outputs
        from ensprune._io.saving import ModelOutput

        device = exporting.device or "cortex-m4"
        limits = {"max_nodes": max_nodes, "max_bytes": max_bytes, "max_flash": max_flash}
        Budget.of(tolerance, device, **limits).check(validation is not None)
        check_outputs(output, report, [model, data, validation, test])
        exporting = exporting if max_flash is None else _within_flash(exporting, output)
        destination = ModelOutput(output, [model, data, validation, test], **vars(exporting))
        parent = load_fitted(model, trust)
        training: tuple[Any, ...]
        if imitate:
            training = read_unlabelled_rows(data, reading, parent, target, weights)
        else:
            rows = read_rows(data, reading, parent, target, weights)
            training = rows.arrays
            target = rows.target

        def held_out(path: Path) -> tuple[Any, ...]:
            if imitate:
                return read_unlabelled_rows(path, reading, parent, target, weights)
            return read_rows(path, reading, parent, target, weights).arrays

        X, y, sample_weight = training
        X = X if max_flash is None else with_integers(X)  # The flash counts their entry point.
        validation_rows = None if validation is None else held_out(validation)
        test_rows = None if test is None else held_out(test)
        into = library_for(output, parent, into)
        if into is None and max_flash is not None and backend_for(output):
            into = "any"  # Only code is written, so nobody depends on the model's class.
        destination.check(preview(parent, into, steps, training, validation_rows, test_rows), X)

    result = ep.compress(
        parent,
        X,
        y,
        **limits,
        tolerance=tolerance,
        validation=validation_rows,
        metric=metric,
        sample_weight=sample_weight,
        imitate=imitate,
        into=into,
        keep_steps=steps,
        device=device,
        random_state=seed,
        n_jobs=jobs,
        progress=True,
    )
    destination.save(result.model, X)
    evidence = outcome.try_report(lambda: result.report(*test_rows or ()), report)
    outcome.save_page(evidence, report)

    if as_json:
        print_json(
            target=None if imitate else target,
            training_rows=len(X),
            nodes=result.n_nodes,
            tolerance_met=result.tolerance_met,
            report=evidence,
            output=output,
            **destination.summary,
        )
        return
    imitated = result._record is not None and result._record.imitated
    aim = "imitate the model" if imitated else f"predict {target!r}"
    fitted = f"fitted on {counted(len(X), 'training row')}"
    say(f"Kept {counted(result.n_nodes, 'node')}, {fitted} to {aim}.")
    say()
    outcome.print_report(evidence)
    outcome.say_saved(destination, report if evidence else None)


def _within_flash(exporting: options.Exporting, output: Path | None) -> options.Exporting:
    """Write C as --max-flash measures it. With any other output, --device only counts the flash."""
    from ensprune._export.backends import backend_for

    if exporting.layout == "fast":
        raise InputError("--max-flash measures the small layout. Leave out --layout fast.")
    backend = backend_for(output)
    if backend is None or "layout" not in backend.options:
        return replace(exporting, device=None)
    return replace(exporting, layout=exporting.layout or "small")
