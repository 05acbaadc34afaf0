"""`ensprune diversity`."""

import math

from ensprune._cli import options
from ensprune._cli.printing import print_json, print_table, say
from ensprune._utils.errors import InputError
from ensprune._utils.text import counted


def diversity(
    model: options.ModelFile,
    data: options.DataFile,
    target: options.Target = None,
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
    """Measure how differently a model's members err."""
    from ensprune._cli.inputs import classes_of, labelled_rows, load_members
    from ensprune._io.source import ReadOptions
    from ensprune._pool.diversity import MEASURES
    from ensprune._pool.diversity import diversity as measure
    from ensprune._prune.prune import make_pool

    fitted = load_members(model, trust)
    if classes_of(fitted) is None:
        raise InputError(f"{model} holds a regressor, and these measures need class labels.")
    reading = ReadOptions(delimiter, decimal, encoding, header, sheet, drop)
    X, y, *_ = labelled_rows(data, reading, fitted, target)
    # The measures need only each member's label, which takes far less memory than probabilities.
    pool = make_pool(fitted, X, y, voting="hard", n_jobs=jobs, progress=True)
    values = measure(pool)

    if as_json:
        print_json({"members": len(pool.names), "rows": len(y), "diversity": values})
        return
    rows = [["Measure", "Value", "More diverse if"]]
    for name, value in values.items():
        direction = "higher" if MEASURES[name].sign > 0 else "lower"
        rows.append([name, f"{value:#.4g}" if math.isfinite(value) else "undefined", direction])
    say(f"Diversity of {counted(len(pool.names), 'member')} on {counted(len(y), 'row')}.")
    say()
    print_table(rows)
