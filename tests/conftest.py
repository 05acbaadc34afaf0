import gc
import os
from functools import partial
from pathlib import Path

import pytest

# The tests are small and run in several processes; thread pools would only fight over the cores.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(variable, "1")


# Far less work for tests of how `compress` is reached, and not of what it scores.
QUICK = {
    "mixed_per_real": 4,
    "mixed_rows": (600, 5000),
    "max_rounds": 30,
    "forest_trees": 6,
    "teacher_steps": (100, 200),
    "trial_steps": 50,
    "student_steps": 600,
    "unseen_rows": 600,
    "growth": 2,
    "extra_rounds_under": (),
}


def pytest_collection_finish():
    """The libraries that are now imported never die, so the collector need not visit them."""
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_sessionfinish():
    gc.unfreeze()  # or a model would be freed after its library
    gc.collect()


@pytest.fixture(scope="session", autouse=True)
def quick_timings():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ensprune._report.costs.ROUNDS", 1)
        yield


@pytest.fixture
def quick_compression(monkeypatch):
    from ensprune._compress.settings import Settings

    monkeypatch.setattr("ensprune._compress.run.Settings", partial(Settings, **QUICK))


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public data sets, which is not part of the repository."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "data"
    folder = Path(os.environ.get("ENSPRUNE_DATA", beside))
    if not folder.is_dir():
        pytest.skip("the public data sets are absent; set ENSPRUNE_DATA to their folder")
    return folder
