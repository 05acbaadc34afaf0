"""A file's bytes and text, and the limits on a table's size."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import BinaryIO, TextIO

import charset_normalizer

from ensprune._utils.errors import InputError

MAX_BYTES = 2**30
MAX_CELLS = 200_000_000
MAX_COLUMNS = 200_000

# How unlike prose the text may look. The library's default refuses a column of French labels.
_MAX_MESS = 0.55
_NAME_THE_ENCODING = (
    "Save it as UTF-8 CSV, or name its encoding with --encoding, such as cp1252, cp1251 or "
    "shift_jis."
)


class Source:
    """A file that can be read several times. Only a pipe or a gzipped file is held in memory."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self._named_encoding = encoding
        self._content: bytes | None = None
        try:
            with path.open("rb") as file:
                if file.peek(2).startswith(b"\x1f\x8b"):
                    self._content = gzip.GzipFile(fileobj=file).read(MAX_BYTES + 1)
                elif not path.is_file():
                    self._content = file.read(MAX_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path} is damaged or cut short ({error}). Copy it again.") from error
        except OSError as error:
            raise unreadable(path, error) from error
        self.size = path.stat().st_size if self._content is None else len(self._content)
        check_size(path, self.size)

    def open(self) -> BinaryIO:
        """Open the unpacked bytes."""
        return self.path.open("rb") if self._content is None else io.BytesIO(self._content)

    def blocks(self, size: int = 2**16) -> Iterator[bytes]:
        """Yield the bytes piece by piece."""
        with self.open() as stream:
            yield from iter(lambda: stream.read(size), b"")

    @contextmanager
    def open_text(self) -> Iterator[TextIO]:
        """Open the text, without its byte order mark and with every line ending in a line feed."""
        try:
            stream = io.TextIOWrapper(self.open(), self._encoding)
        except LookupError as error:
            raise InputError(
                f"Unknown --encoding {self._encoding!r}. Use a name such as utf-8 or cp1252."
            ) from error
        try:
            with stream:
                if stream.read(1) != "\ufeff":
                    stream.seek(0)
                yield stream
        except UnicodeError as error:
            raise InputError(
                f"{self.path} is not {self._encoding} text. {_NAME_THE_ENCODING}"
            ) from error

    @property
    def is_utf8_on_disk(self) -> bool:
        """Whether another program could read the text straight from the path."""
        return self._content is None and self._encoding in ("utf_8", "utf-8")

    @cached_property
    def _encoding(self) -> str:
        if self._named_encoding:
            return self._named_encoding
        # Plain ASCII says nothing of the encoding, so a large file of numbers is never held whole.
        telling = b"".join(block for block in self.blocks() if not block.isascii())
        sample = telling or next(self.blocks(), b"")
        found = charset_normalizer.from_bytes(
            sample,
            threshold=_MAX_MESS,
            cp_isolation=_possible_encodings(sample),
            preemptive_behaviour=False,
        ).best()
        if found is None:
            raise InputError(
                f"{self.path} is not text in an encoding that can be recognised. "
                f"{_NAME_THE_ENCODING}"
            )
        return found.encoding


def _possible_encodings(sample: bytes) -> list[str]:
    """The library judges prose. Left to itself, it takes a UTF-8 column of "Åre" for cp1252."""
    if b"\0" in sample:
        return ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32"]
    return ["utf_8", "cp1252"] if sample.decode("utf-8", "ignore").isascii() else ["utf_8"]


def unreadable(path: Path, error: OSError) -> InputError:
    """Build the error for a file that cannot be opened."""
    if isinstance(error, FileNotFoundError):
        return InputError(f"{path} does not exist. Check the path.")
    if path.is_dir():
        return InputError(f"{path} is a folder. Name a file.")
    return InputError(f"Cannot read {path}: {error.strerror or error}.")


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
