"""Turn what can go wrong in a command into one message and an exit code."""

import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from typer.core import TyperGroup

from ensprune._utils.errors import EnspruneError, EnspruneWarning, InputError
from ensprune._utils.text import printable

_CLOSED_PIPE = 1
_MISTAKE = 2
_INTERRUPTED = 130


class PrintableUsageErrors(TyperGroup):
    """typer prints a mistyped option itself, and would not spell out all of its characters."""

    def parse_args(self, *arguments: Any) -> Any:
        with _spelling_out():
            return super().parse_args(*arguments)

    def invoke(self, *arguments: Any) -> Any:
        with _spelling_out():
            return super().invoke(*arguments)


@contextmanager
def _spelling_out() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The class of these errors lives in click or in typer, depending on typer's version.
        if hasattr(error, "format_message") and hasattr(error, "message"):
            error.message = "\n".join(map(printable, error.message.split("\n")))
        raise


def run(command: Callable[[], object]) -> int:
    """Call `command` and return its exit code. Only a fault in ensprune leaves a traceback."""
    try:
        with _plain_warnings():
            code = _exit_code(command)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return _INTERRUPTED
    except UserWarning as error:
        if not isinstance(error.__context__, KeyboardInterrupt):
            raise
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes stdout once more as it exits, and would complain of the pipe then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _CLOSED_PIPE
    except (EnspruneError, OSError) as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("Out of memory. Use fewer rows or fewer members, or a machine with more.")
    return code


@contextmanager
def blaming(message: str) -> Iterator[None]:
    """Report an estimator's refusal of the user's rows as a mistake, with `message` first."""
    try:
        with redirect_stdout(sys.stderr):  # A verbose model prints as it predicts.
            yield
    except (EnspruneError, MemoryError, OSError, UserWarning):  # `run` answers for these.
        raise
    except Exception as error:  # A library may raise a class of its own.
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"{message}: {reason}") from error


def _exit_code(command: Callable[[], object]) -> int:
    try:
        command()
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0


def _fail(message: str) -> int:
    print(f"Error: {printable(message)}", file=sys.stderr)
    return _MISTAKE


@contextmanager
def _plain_warnings() -> Iterator[None]:
    """Show each distinct warning once on stderr, without a source line."""
    with warnings.catch_warnings():
        warnings.simplefilter("always", EnspruneWarning)
        # These concern a workbook's styles, which would be lost on saving, and nothing is saved.
        warnings.filterwarnings("ignore", module="openpyxl")
        # A network swallows Ctrl-C and only warns. As an error, that stops `train` at once.
        warnings.filterwarnings("error", "Training interrupted by user")
        stream = sys.stderr
        seen = set()

        def show(message: Warning | str, *_: object, **__: object) -> None:
            if str(message) not in seen:
                seen.add(str(message))
                # On a terminal, first wipe the progress bar that may be on this line.
                wipe = "\r\x1b[K" if stream.isatty() else ""
                print(f"{wipe}Warning: {printable(str(message))}", file=stream)

        warnings.showwarning = show
        yield
