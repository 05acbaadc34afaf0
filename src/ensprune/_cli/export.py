"""`ensprune export`."""

from pathlib import Path
from typing import Annotated

from ensprune._cli import options
from ensprune._cli.printing import print_json
from ensprune._utils.errors import InputError


def export(
    model: options.ModelFile,
    data: options.DataFile,
    *,
    output: Annotated[Path, options.output_option(f"Where to write it: {options.EXPORTS}.")],
    exporting: options.Exporting,
    target: options.FeaturesOnly = None,
    trust: options.Trust = None,
    reading: options.Reading,
    as_json: options.AsJson = False,
) -> None:
    """Write a tree model, a network or a linear model as C, ONNX, SQL or other code.

    DATA holds sample rows, on which the export is compared with the model. It may hold the target.
    """
    from ensprune._cli import outcome
    from ensprune._export.backends import backend_for, suffixes
    from ensprune._io.matching import features_for
    from ensprune._io.models import load_fitted
    from ensprune._io.saving import ModelOutput
    from ensprune._io.tables import read_table
    from ensprune._utils.atomic import check_output

    if backend_for(output) is None:
        raise InputError(f"Cannot export to {output}. End the name in {suffixes()}.")
    check_output(output, [model, data])
    destination = ModelOutput(output, [model, data], **vars(exporting))
    loaded = load_fitted(model, trust)
    table = read_table(data, reading)
    X = features_for(table, loaded, exclude=[] if target is None else [table.find(target)])
    destination.save(loaded, X)

    if as_json:
        print_json(sample_rows=len(X), output=output, **destination.summary)
        return
    outcome.say_saved(destination, None)
