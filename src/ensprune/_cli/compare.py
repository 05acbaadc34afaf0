"""`ensprune compare`."""

from pathlib import Path
from typing import Annotated

import typer

from ensprune._cli import options
from ensprune._cli.printing import print_json, say

LOSS_MAY_EXCEED = 3


def compare(
    model: options.ModelFile,
    small: Annotated[Path, typer.Argument(metavar="SMALL", help="The model to replace it with.")],
    data: options.DataFile,
    *,
    target: options.Target = None,
    metric: options.MetricName = None,
    segment: options.Segments = None,
    threshold: options.Threshold = None,
    groups: options.Groups = None,
    max_loss: Annotated[
        float | None,
        typer.Option(
            metavar="LOSS",
            help=f"Exit with code {LOSS_MAY_EXCEED} if the loss of the metric may exceed this.",
        ),
    ] = None,
    weights: options.Weights = None,
    report: options.Page = None,
    trust: options.Trust = None,
    reading: options.Reading,
    as_json: options.AsJson = False,
) -> None:
    """Gather the evidence for replacing one model with another.

    DATA holds test rows, which neither model was trained or chosen on.
    """
    from ensprune._cli import outcome
    from ensprune._io.output import check_outputs
    from ensprune._report.compare_files import ColumnRoles, compare_files
    from ensprune._report.verdict import check_max_loss, gate

    check_outputs(None, report, [model, small, data])
    check_max_loss(max_loss)
    columns = ColumnRoles(target, weights, segment or [], groups)
    evidence = compare_files((model, small), trust, data, reading, columns, metric, threshold)
    outcome.save_page(evidence, report)
    passed, finding = (None, "") if max_loss is None else gate(evidence._found, max_loss)

    if as_json:
        print_json(report=evidence, max_loss=max_loss, within_max_loss=passed)
    else:
        outcome.print_report(evidence)
        if report is not None:
            say(f"Saved {report}")
        if finding:
            say(finding)
    if passed is False:
        raise typer.Exit(LOSS_MAY_EXCEED)
