"""Fetch the built-in studies' data sets from their public homes, and keep them in a cache."""

import os
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.parse import urlsplit
from urllib.request import urlopen

import numpy as np
import pandas as pd

from ensprune._io.options import ReadOptions
from ensprune._io.output import write_table
from ensprune._study.datasets import MOST_BYTES, Data, encode, read, read_rows, scratch_folder
from ensprune._study.sources import Published
from ensprune._study.spec import DatasetSpec
from ensprune._utils.errors import InputError

_TIMEOUT = 30  # seconds of silence
_CACHED = DatasetSpec(None, ReadOptions(delimiter=",", decimal=".", header=True), None, (), {})


def cache_folder() -> Path:
    """Return the folder in which downloaded sets are kept."""
    usual = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "ensprune"
    return Path(os.environ.get("ENSPRUNE_CACHE") or usual).expanduser()


class Downloads:
    """Gives each set from the cache, after downloading it if no sound copy is there."""

    def __init__(self) -> None:
        self._unreachable: dict[str, str] = {}  # by host, so that none is waited for twice

    def get(self, name: str, origin: Published) -> tuple[Path, Data]:
        """Return a set's file and its values, or raise an error that says why there are none."""
        path = cache_folder() / f"{name}.csv"
        if path.is_file():
            try:
                data = read(path, _CACHED)
                origin.check(data)
                return path, data
            except InputError as error:
                if not origin.urls:  # so the user put it there
                    raise InputError(f"{path} is refused: {error}") from error
        if not origin.urls:
            raise InputError("no address to download it from is known")
        data = self._download(origin)
        origin.check(data)
        _store(data, path)
        # Read back, so that this run has exactly the values that later ones will find.
        return path, read(path, _CACHED)

    def _download(self, origin: Published) -> Data:
        reading = ReadOptions(decimal=".", header=origin.header)
        source = DatasetSpec(None, reading, origin.target, tuple(origin.drop), {})
        with scratch_folder(origin.urls[0].rpartition("/")[0]) as folder:
            paths = [folder / url.rpartition("/")[2] for url in origin.urls]
            for path, url in zip(paths, origin.urls, strict=True):
                path.write_bytes(self._fetch(url))
            _, joined, labels = read_rows(paths, source)
        # The published sets' few columns of text have two values, and count as one feature.
        for name in joined.select_dtypes(exclude="number"):
            codes, _ = pd.factorize(joined[name], sort=True)
            joined[name] = np.where(codes < 0, np.nan, codes)
        return encode(joined, labels)

    def _fetch(self, url: str) -> bytes:
        if mirror := os.environ.get("ENSPRUNE_MIRROR"):
            url = f"{mirror.rstrip('/')}/{url.removeprefix('https://')}"
        host = "the host"
        try:
            host = urlsplit(url).netloc
            if host not in self._unreachable:
                return _content(url)
        except HTTPError as error:
            error.close()
            raise InputError(f"{url} answers with the error {error.code}") from error
        except (URLError, TimeoutError) as error:
            self._unreachable[host] = str(getattr(error, "reason", error))
        except (OSError, HTTPException, ValueError) as error:
            raise InputError(f"the download of {url} failed: {error}") from error
        raise InputError(f"{host or url} cannot be reached ({self._unreachable[host]})")


def _content(url: str) -> bytes:
    with urlopen(url, timeout=_TIMEOUT) as response:
        content: bytes = response.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES:
            raise InputError(f"it is larger than {MOST_BYTES:,} bytes")
        if getattr(response, "length", None):  # the bytes that were promised and did not come
            raise InputError("it was cut short")
    return content


def _store(data: Data, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"it cannot be kept in {path.parent} ({error.strerror}); name another folder in "
            "the environment variable ENSPRUNE_CACHE"
        ) from error
    table = pd.DataFrame(data.X).add_prefix("x")
    write_table(table.assign(label=data.y), path)
