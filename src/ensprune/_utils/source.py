"""A file's bytes and text, and the limits on a table's size."""

import gzip
import io
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from bs4.dammit import UnicodeDammit

from ensprune._utils.errors import InputError, warn

MAX_BYTES = 2**30
MAX_CELLS = 200_000_000
MAX_COLUMNS = 200_000

NAME_THE_ENCODING = "Save it as UTF-8, or give its --encoding, such as cp1251 or utf-16-le."
_LINE = re.compile(r"^.*\n", re.MULTILINE)


class Source:
    """A file that can be read several times. Only a pipe or a gzipped file is held in memory."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self.path = path
        self._encoding = encoding
        self._content: bytes | None = None
        # Whether another program would find the same lines at the path. `text` finds that out.
        self.is_utf8_on_disk = False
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
        check_size(path, path.stat().st_size if self._content is None else len(self._content))

    def open(self) -> BinaryIO:
        """Open the unpacked bytes."""
        return self.path.open("rb") if self._content is None else io.BytesIO(self._content)

    def text(self) -> str:
        """Read the text, without its byte order mark and with every line ending in a line feed."""
        text, encoding = self._decode()
        text = text.removeprefix("\ufeff")
        self.is_utf8_on_disk = self._content is None and encoding == "utf-8"
        if "\r" in text:
            text = text.replace("\r\n", "\n")
            self.is_utf8_on_disk &= "\r" not in text
            text = text.replace("\r", "\n")
        return text if text.endswith("\n") else text + "\n"

    def _decode(self) -> tuple[str, str]:
        with self.open() as stream:
            data = stream.read()
        if self._encoding or not data:
            encoding = self._encoding or "utf-8"
            try:
                return data.decode(encoding), encoding
            except (LookupError, UnicodeError) as error:
                raise InputError(
                    f"Cannot read {self.path}: {error}. {NAME_THE_ENCODING}"
                ) from error
        found = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
        if found.unicode_markup is None or found.contains_replacement_characters:
            raise InputError(f"{self.path} is not text in a known encoding. {NAME_THE_ENCODING}")
        encoding = str(found.original_encoding)
        if not encoding.startswith("utf"):
            warn(
                f"{self.path} is not Unicode, so it is read as {encoding}. If it is in another "
                "encoding, give --encoding."
            )
        return found.unicode_markup, encoding


def lines_of(text: str, start: int = 0) -> Iterator[str]:
    """Yield the lines of a source's text from an offset on, without copying the rest."""
    return (found[0] for found in _LINE.finditer(text, start))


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
