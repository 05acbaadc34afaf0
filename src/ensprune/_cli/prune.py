"""`ensprune prune`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

import ensprune as ep
from ensprune._cli import options
from ensprune._cli.failures import blaming
from ensprune._cli.printing import print_json, say
from ensprune._utils.text import counted


class VotingRule(StrEnum):
    HARD = "hard"
    SOFT = "soft"


def prune(
    model: options.ModelFile,
    data: options.DataFile,
    choosing: options.Choosing,
    *,
    output: options.SmallerModel = None,
    exporting: options.Exporting,
    target: options.Target = None,
    max_bytes: options.ByteLimit = None,
    test: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Other rows to score on, instead of cross-validating."),
    ] = None,
    voting: Annotated[
        VotingRule | None,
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
    segment: options.Segments = None,
    threshold: options.Threshold = None,
    weights: options.Weights = None,
    report: options.Page = None,
    jobs: options.Jobs = -1,
    trust: options.Trust = None,
    reading: options.Reading,
    as_json: options.AsJson = False,
) -> None:
    """Keep the few members of a model that matter most.

    The rows of DATA choose the members. Use rows that the model was not trained on, or add
    --training-rows.
    """
    from ensprune._adapters import open_ensemble
    from ensprune._adapters.tasks import classes_of
    from ensprune._cli import outcome
    from ensprune._evaluate.overlap import RowHashes, check_apart
    from ensprune._io.matching import read_rows
    from ensprune._io.models import load_fitted
    from ensprune._io.output import check_outputs
    from ensprune._io.saving import ModelOutput
    from ensprune._report.decisions import check_threshold

    inputs = [model, data, test, choosing.costs]
    check_outputs(output, report, inputs)
    destination = ModelOutput(output, inputs, **vars(exporting))
    outcome.check_segments(segment, test)
    keywords = choosing.keywords(reading)
    parent = load_fitted(model, trust)
    open_ensemble(parent)  # A model without members is refused before any table is read.
    check_threshold(threshold, classes_of(parent))
    rows = read_rows(data, reading, parent, target, weights, choosing.groups, aside=segment or ())
    unseen = None
    if test is not None:
        columns = (rows.target, weights, choosing.groups)
        unseen = read_rows(
            test, reading, parent, *columns, needs_groups=False, segments=segment or ()
        )
        check_apart(RowHashes.of("test", *unseen.arrays), RowHashes.of("selection", *rows.arrays))
    destination.check(parent, rows.X)

    result = ep.prune(
        parent,
        rows.X,
        rows.y,
        max_bytes=max_bytes,
        groups=rows.groups,
        sample_weight=rows.weights,
        training_rows=training_rows,
        voting=None if voting is None else voting.value,
        n_jobs=jobs,
        progress=True,
        **keywords,
    )
    if unseen is None:
        evidence = outcome.try_report(lambda: result.report(threshold=threshold), report)
    else:
        with blaming(f"Cannot score the model on {test}"):
            evidence = result.report(
                *unseen.arrays, segments=unseen.segments, threshold=threshold, groups=unseen.groups
            )
    destination.save(result.model, rows.X)
    outcome.save_page(evidence, report)

    kept = result.selection
    if as_json:
        selection = {"indices": kept.indices, "weights": kept.weights, "names": kept.names}
        print_json(
            method=choosing.method,
            target=rows.target,
            selection_rows=len(rows.y),
            selection=selection,
            tolerance_met=result.tolerance_met,
            report=evidence,
            output=output,
            **destination.summary,
        )
        return
    say(
        f"Chose {counted(len(kept), 'member')} by {choosing.method}, on "
        f"{counted(len(rows.y), 'row')}, to predict {rows.target!r}."
    )
    say()
    outcome.show(evidence, kept)
    outcome.say_saved(destination, report if evidence else None)
