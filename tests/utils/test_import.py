import subprocess
import sys

import pytest

import ensprune as ep


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, ensprune; print({'numba', 'sklearn', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_loads_and_no_other():
    assert all(getattr(ep, name) is not None for name in ep.__all__)
    with pytest.raises(AttributeError):
        _ = ep.prun
