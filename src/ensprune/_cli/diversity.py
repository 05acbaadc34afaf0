"""`ensprune diversity`."""

from pathlib import Path
from typing import Annotated

import typer

from ensprune._cli import options
from ensprune._cli.printing import print_json, print_table, say
from ensprune._utils.errors import recording_warnings


def diversity(
    model: options.ModelFile,
    data: options.DataFile,
    *,
    target: options.Target = None,
    kept: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A model pruned from MODEL, or a selection's JSON: measure its members too.",
        ),
    ] = None,
    report: options.Page = None,
    jobs: options.Jobs = -1,
    trust: options.Trust = None,
    reading: options.Reading,
    as_json: options.AsJson = False,
) -> None:
    """Measure how differently a model's members err."""
    from ensprune._adapters import open_ensemble
    from ensprune._diagnose.diversity import side_by_side
    from ensprune._diagnose.kept import kept_by_model, kept_by_selection
    from ensprune._diagnose.models import distinct_members_pool, members_pool
    from ensprune._diagnose.tables import notes, subject, tables
    from ensprune._io.matching import read_rows
    from ensprune._io.models import load_fitted
    from ensprune._io.output import check_outputs
    from ensprune._pool.saved import is_selection_name

    check_outputs(None, report, [model, data, kept])
    fitted = load_fitted(model, trust)
    open_ensemble(fitted)  # A model without members is refused before the table is read.
    labelled = read_rows(data, reading, fitted, target)

    with recording_warnings() as warnings:
        pool = members_pool(fitted, labelled.X, labelled.y, jobs)
    members = None
    if kept is not None and is_selection_name(kept):
        members = kept_by_selection(pool, kept)
    elif kept is not None:
        pruned = distinct_members_pool(load_fitted(kept, trust), labelled.X, labelled.y, jobs)
        members = kept_by_model(pool, pruned, kept)
    columns = side_by_side(pool, members)
    if report is not None:
        from ensprune._diagnose.page import save_page

        save_page(report, pool, members, columns, warnings)

    if as_json:
        whole, *subset = columns.values()
        of_kept = None if members is None else {"indices": members, "diversity": subset[0]}
        print_json(members=pool.n_members, rows=pool.n_rows, diversity=whole, kept=of_kept)
        return
    say(f"{subject(pool)}.")
    for table in tables(columns):
        say()
        print_table([table.header, *table.rows])
    for note in notes(pool, members):
        say()
        say(note)
    if report is not None:
        say(f"Saved {report}")
