"""`ensprune compress`."""

from pathlib import Path
from typing import Annotated

import typer

from ensprune._cli import options
from ensprune._cli.printing import print_json
from ensprune._utils.errors import InputError
from ensprune._utils.progress import waiting


def compress(
    model: options.ModelFile,
    data: options.DataFile,
    *,
    output: options.SmallerModel = None,
    compressing: options.Compressing,
    target: options.Target = None,
    validation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Held-out rows that judge --tolerance.")
    ] = None,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Other held-out rows, to score the result.")
    ] = None,
    segment: options.Segments = None,
    threshold: options.Threshold = None,
    groups: options.Groups = None,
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
    steps: Annotated[
        bool,
        typer.Option(
            help="Keep the model's Pipeline, or learn from the raw columns, as any export can."
        ),
    ] = True,
    exporting: options.Exporting,
    seed: options.Seed = 0,
    jobs: options.Jobs = -1,
    trust: options.Trust = None,
    reading: options.Reading,
    as_json: options.AsJson = False,
) -> None:
    """Replace a model with a few small trees, or a small network.

    DATA holds the rows that the model was trained on. Give --max-nodes, --max-bytes, --max-flash
    or --max-inputs; or --validation, for a --tolerance that is 0.005 by default.
    """
    with waiting("Reading the files", show=True):  # The imports alone take seconds.
        from ensprune._cli.shrinking import Shrinking, Split
        from ensprune._io.matching import LabelledRows, read_rows, read_unlabelled_rows
        from ensprune._io.models import load_fitted

        inputs = [model, data, validation, test]
        shrinking = Shrinking(
            compressing, exporting, output, report, inputs, validation is not None
        )
        if test is None and (segment or groups or threshold is not None):
            raise InputError("--segment, --groups and --threshold are for test rows. Give --test.")
        parent = load_fitted(model, trust)

        def read(path: Path, target: str | None, is_test: bool = False) -> LabelledRows:
            own_groups = groups if is_test else None
            segments = (segment or []) * is_test
            if imitate:
                return read_unlabelled_rows(
                    path, reading, parent, target, weights, own_groups, segments=segments
                )
            aside = [*filter(None, [groups]), *(segment or ())]
            return read_rows(
                path, reading, parent, target, weights, own_groups, segments=segments, aside=aside
            )

        training = read(data, target)
        target = target if imitate else training.target
        rows = Split(
            training,
            validation=None if validation is None else read(validation, target),
            test=None if test is None else read(test, target, is_test=True),
        )

    shrunk = shrinking.run(
        parent, rows, threshold, steps, imitate=imitate, random_state=seed, n_jobs=jobs
    )
    if as_json:
        print_json(target=None if imitate else target, output=output, **shrunk.summary())
    else:
        shrunk.show()
