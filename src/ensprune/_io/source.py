"""What every table format shares: the options, the bytes that go in, the grid that comes out."""

import codecs
import gzip
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ensprune._utils.errors import InputError

MAX_BYTES = 2**30
MAX_CELLS = 200_000_000
MAX_COLUMNS = 200_000

Cells = NDArray[np.object_]

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is None is worked out from the file."""

    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    sheet: str | None = None
    drop: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")


@dataclass(frozen=True)
class Grid:
    """A file's cells as text, (rows, columns), with the line on which each row starts."""

    header: list[str] | None
    cells: Cells
    lines: list[int]
    # Whether the format makes 1.234 a fraction, unless other numbers in the file disagree.
    point_is_usual: bool = True
    # The decimal mark, if the format fixes it.
    decimal: str | None = None
    # The columns that the file itself says are to be predicted, and are not features.
    targets: Sequence[str] = ()
    unused: Sequence[str] = ()


def check_size(path: Path, size: int) -> None:
    """Refuse a file that unpacks to more bytes than the limit."""
    if size > MAX_BYTES:
        raise InputError(f"{path} holds over {MAX_BYTES:,} bytes. Use a sample of its rows.")


def check_shape(path: Path, rows: int, columns: int) -> None:
    """Refuse a table with more columns or cells than the limits."""
    if columns > MAX_COLUMNS:
        raise InputError(
            f"{path} has over {MAX_COLUMNS:,} columns. Keep fewer, and check that each row is on "
            "a line of its own."
        )
    if rows * columns > MAX_CELLS:
        raise InputError(f"{path} has over {MAX_CELLS:,} cells. Use a sample of its rows.")


def read_bytes(path: Path) -> bytes:
    """Read a file or a pipe, unpacking it if it is gzipped."""
    try:
        with path.open("rb") as file:
            packed = file.peek(2).startswith(b"\x1f\x8b")
            stream = gzip.GzipFile(fileobj=file) if packed else file
            chunks, size = [], 0
            while size <= MAX_BYTES and (chunk := stream.read(2**22)):
                chunks.append(chunk)
                size += len(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from error
    except OSError as error:
        raise unreadable(path, error) from error
    check_size(path, size)
    return b"".join(chunks)


def unreadable(path: Path, error: OSError) -> InputError:
    """Build the error for a file that cannot be opened."""
    if isinstance(error, FileNotFoundError):
        return InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        return InputError(f"{path} is a folder. Name a file.")
    return InputError(f"Cannot read {path}: {error.strerror or error}.")


def decode(data: bytes, encoding: str | None, path: Path) -> str:
    """Turn bytes into text."""
    encoding = encoding or _detect_encoding(data)
    try:
        text = data.decode(encoding)
    except LookupError as error:
        raise InputError(
            f"Unknown --encoding {encoding!r}. Use a name such as utf-8, utf-16 or cp1252."
        ) from error
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{path}, line {line}: this is not {encoding} text. Save the file as UTF-8 CSV, or "
            "name its encoding with --encoding, such as cp1252, cp1251 or shift_jis."
        ) from error
    if "\0" in text:
        raise InputError(
            f"{path} holds binary data. Save it as CSV or, if it is text, give its --encoding."
        )
    return text.lstrip("\ufeff").removesuffix("\x1a")


def _detect_encoding(data: bytes) -> str:
    for mark, name in _MARKS.items():
        if data.startswith(mark):
            return name
    start = data[:4096]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if abs(even - odd) > len(start) / 4:
        return "utf-16-be" if even > odd else "utf-16-le"
    # Western text has lone accented letters. Runs of them mean another script, and a valid UTF-8
    # sequence means UTF-8, perhaps damaged; neither may be passed off as Windows-1252.
    if data.isascii() or not data.decode("utf-8", "ignore").isascii():
        return "utf-8"
    return "utf-8" if re.search(rb"[\x80-\xff]{4}", data) else "cp1252"
