"""joblib and pickle files. Loading one runs the code in it."""

import bz2
import lzma
import pickle
import zlib
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any, BinaryIO

import joblib

from ensprune._io.model_faults import restoring
from ensprune._utils import limits
from ensprune._utils.errors import InputError

_CHUNK = 2**14


def load(file: BinaryIO, path: Path) -> Any:
    """Load what joblib or pickle saved, compressed or not."""
    with restoring(path):
        if file.seekable():
            if any(size > limits.memory() for size in accumulate(map(len, _unpacked(file)))):
                raise InputError(
                    f"{path} unpacks to more than all the memory here. Check where it came from, "
                    "or move to a machine with more."
                )
            file.seek(0)
        return joblib.load(file)


def dump(model: Any, file: BinaryIO, path: Path) -> None:
    """Save with joblib or, under a pickle's name, so that plain pickle can load it."""
    save = joblib.dump if path.suffix.lower() == ".joblib" else pickle.dump
    try:
        save(model, file, protocol=5)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(
            f"Cannot save the model to {path}: {error}. Define its functions and classes at "
            "the top level of a module."
        ) from error


def _unpacked(file: BinaryIO) -> Iterator[bytes]:
    """Yield a compressed file's content piece by piece, as the only way to learn its size."""
    start = file.read(6)
    file.seek(0)
    if start.startswith((b"\x1f\x8b", b"\x78")):
        stream = zlib.decompressobj(zlib.MAX_WBITS | 32)  # takes a gzip or a zlib header
        while not stream.eof and (packed := file.read(_CHUNK)):
            yield stream.decompress(packed)
    elif start.startswith((b"BZh", b"\xfd7zXZ", b"\x5d\x00")):
        with bz2.BZ2File(file) if start.startswith(b"BZh") else lzma.LZMAFile(file) as reader:
            while piece := reader.read(64 * _CHUNK):
                yield piece
