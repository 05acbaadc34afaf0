"""The kernels' cache never runs old code, and never fails a call."""

import errno

import numba
import pytest
from numba.core.caching import IndexDataCacheFile

from ensprune._utils import jit


def double(x):
    return 2 * x


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def was_cached():
    compiled = jit.kernel(double)
    assert compiled(2) == 4
    return bool(compiled.stats.cache_hits)


def test_a_change_to_any_kernel_outdates_the_cache(monkeypatch):
    assert [was_cached(), was_cached()] == [False, True]
    monkeypatch.setattr(jit, "_digest_of_kernels", lambda: "another")
    assert not was_cached()


def test_a_full_disk_costs_only_time(monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    was_cached()
    monkeypatch.setattr(jit, "_digest_of_kernels", lambda: "another")
    monkeypatch.setattr(IndexDataCacheFile, "_save_data", fail)
    assert [was_cached(), was_cached()] == [False, False]
