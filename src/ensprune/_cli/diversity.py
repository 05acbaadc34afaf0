"""`ensprune diversity`."""

import math

import ensprune as ep
from ensprune._cli import options
from ensprune._cli.printing import print_json, print_table, say
from ensprune._utils.errors import InputError
from ensprune._utils.text import counted


def diversity(
    model: options.ModelFile,
    data: options.DataFile,
    *,
    target: options.Target = None,
    jobs: options.Jobs = -1,
    trust: options.Trust = None,
    reading: options.Reading,
    as_json: options.Json = False,
) -> None:
    """Measure how differently a model's members err."""
    from ensprune._adapters import open_ensemble
    from ensprune._adapters.tasks import classes_of
    from ensprune._io.matching import read_rows
    from ensprune._io.models import load_fitted
    from ensprune._pool.diversity import MEASURES

    fitted = load_fitted(model, trust)
    open_ensemble(fitted)  # A model without members is refused before the table is read.
    if classes_of(fitted) is None:
        raise InputError(f"{model} holds a regressor, and these measures need class labels.")
    labelled = read_rows(data, reading, fitted, target)
    # The measures need only each member's label, which takes far less memory than probabilities.
    pool = ep.make_pool(fitted, labelled.X, labelled.y, voting="hard", n_jobs=jobs, progress=True)
    values = ep.diversity(pool)

    if as_json:
        print_json(members=pool.n_members, rows=pool.n_rows, diversity=values)
        return
    rows = [["Measure", "Value", "More diverse if"]]
    for name, value in values.items():
        direction = "higher" if MEASURES[name].sign > 0 else "lower"
        rows.append([name, f"{value:#.4g}" if math.isfinite(value) else "undefined", direction])
    say(f"Diversity of {counted(pool.n_members, 'member')} on {counted(pool.n_rows, 'row')}.")
    say()
    print_table(rows)
