"""What the commands do with a result and its report."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ensprune._cli.printing import print_table, say
from ensprune._io.output import PredictedRows, table_text, write_table
from ensprune._utils.errors import InputError, warn
from ensprune._utils.text import counted, printable

if TYPE_CHECKING:
    from ensprune._io.saving import ModelOutput
    from ensprune._pool.selection import Selection
    from ensprune._report.report import Report


def try_report(build: Callable[[], "Report"], page: Path | None) -> "Report | None":
    """Build the report. Rows too few for one must not cost the user the result."""
    try:
        return build()
    except InputError as error:
        warn(f"There is no report{'' if page is None else f', so {page} is not written'}: {error}")
        return None


def check_segments(segments: list[str] | None, test: Path | None) -> None:
    """Refuse segments without rows to find them in."""
    if segments and test is None:
        raise InputError("--segment names a column of the test rows. Give those with --test.")


def save_page(report: "Report | None", page: Path | None) -> None:
    """Write the report's page, if there are both."""
    if report is not None and page is not None:
        report.to_html(page)


def say_saved(model: "ModelOutput", page: Path | None) -> None:
    """Name the files that were written, and say so if the model is not among them."""
    if model.remark:
        say(model.remark)
    for path in filter(None, [*model.paths, page]):
        say(f"Saved {path}")
    if not model.paths:
        say("The model was not saved. Add -o FILE.")


def print_report(report: "Report | None") -> None:
    """Print the report, if there is one."""
    if report is not None:
        print(*map(printable, str(report).split("\n")), sep="\n", end="\n\n")


def show(report: "Report | None", kept: "Selection") -> None:
    """Print the report, and the kept members unless it lists them all."""
    from ensprune._report.text import MAX_ROWS

    print_report(report)
    if report is None or (len(kept) > MAX_ROWS and kept.names != tuple(map(str, kept.indices))):
        weights = (f"{weight:.4f}" for weight in kept.weights)
        print_table([("Member", "Weight"), *zip(kept.names, weights, strict=True)])
        print()


def deliver(predicted: PredictedRows, output: Path | None, as_json: bool) -> dict[str, Any]:
    """Save or print predictions. Return what JSON says of them: all, if they were not saved."""
    n_rows = len(predicted.predictions)
    summary = {"rows": n_rows, "classes": predicted.classes, "output": output}
    if output is not None:
        write_table(predicted.table(), output)
        if not as_json:
            say(f"Saved {counted(n_rows, 'prediction')} to {output}")
        return summary
    if not as_json:
        sys.stdout.write(table_text(predicted.table()))
    summary["predictions"] = predicted.predictions
    if predicted.probabilities is not None:
        summary["probabilities"] = predicted.probabilities
    return summary
