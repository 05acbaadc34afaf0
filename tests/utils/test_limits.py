from math import inf

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble as en
from sklearn.naive_bayes import GaussianNB

import ensprune as ep
from ensprune._io.models import load_model, save_model
from ensprune._train import train as training
from ensprune._utils import limits

X = np.random.default_rng(0).normal(size=(200, 3))
y = (X[:, 0] > 0).astype(int)


@pytest.fixture
def memory(monkeypatch):
    def pretend(size):
        for module in (limits, training):
            monkeypatch.setattr(module, "memory", lambda: size)

    return pretend


def test_too_many_members_or_classes():
    with pytest.raises(ep.EnspruneError, match="100,001 members are over"):
        ep.Pool.from_values(np.zeros((100_001, 2)), [0, 1])
    with pytest.raises(ep.EnspruneError, match="10,001 classes are over"):
        ep.Pool.from_labels([[0, 1]], [0, 1], classes=range(10_001))
    with pytest.raises(ep.EnspruneError, match="members are over"):
        training.train(pd.DataFrame(X), y, members=10**9)
    with pytest.raises(ep.EnspruneError, match="classes are over"):
        training.check_table(pd.DataFrame({"a": np.zeros(20_002)}), np.arange(20_002) // 2, False)


@pytest.mark.parametrize(
    "model",
    [
        en.RandomForestClassifier(5),
        en.RandomForestRegressor(5),
        en.BaggingClassifier(GaussianNB(), 5),
    ],
)
def test_a_pool(memory, model):
    memory(3000)
    with pytest.raises(ep.EnspruneError, match=r"5 members on 200 rows would take .* 0\.003 MB"):
        ep.make_pool(model.fit(X, y), X, y)


def test_pairs_of_members_and_the_advice(memory):
    pool = ep.Pool.from_labels(np.random.default_rng(0).integers(2, size=(30, 200)), y)
    memory(10_000)
    with pytest.raises(ep.EnspruneError, match=r"every pair of 30 members.*'forward'"):
        ep.select(pool, size=3)
    assert len(ep.select(pool, "forward", size=3)) == 3


def test_training_goes_by_the_size_of_a_real_member(memory):
    table = pd.DataFrame(X, columns=list("abc"))
    unchecked = training.train(table, y, members=5)
    memory(100_000)
    with pytest.raises(ep.EnspruneError, match="Training 50,000 members"):
        training.train(table, y, members=50_000)
    checked = training.train(table, y, members=5)
    assert np.array_equal(checked.predict_proba(table), unchecked.predict_proba(table))


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("sklearn.ensemble", "RandomForestClassifier"),
        ("xgboost", "XGBClassifier"),
        ("lightgbm", "LGBMClassifier"),
    ],
)
def test_sparse_rows_for_compress(memory, module, name):
    rows = sparse.hstack([sparse.csr_matrix(X), sparse.csr_matrix((200, 297))], "csr")
    model = getattr(pytest.importorskip(module), name)(n_estimators=2, n_jobs=1).fit(rows, y)
    memory(150_000)
    with pytest.raises(ep.EnspruneError, match="dense copy of 200 rows of 300 columns"):
        ep.compress(model, rows, y, max_nodes=3, imitate=False)


@pytest.mark.parametrize("packing", ["zlib", "gzip", "bz2", "xz", "lzma", "skops"])
def test_a_small_file_that_unpacks_to_too_much(memory, tmp_path, packing):
    path, zeros = tmp_path / ("m.skops" if packing == "skops" else "m.joblib"), np.zeros(50_000)
    if packing == "skops":
        save_model(zeros, path)
    else:
        joblib.dump(zeros, path, compress=(packing, 1))
    assert np.array_equal(load_model(path), zeros)
    memory(100_000)
    with pytest.raises(ep.EnspruneError, match=r"[Uu]npack.*memory"):
        load_model(path)


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("0::/a/b\n", {"a/b/memory.max": "max\n", "a/memory.max": "500\n"}, 500),
        ("4:memory:/a\n1:cpu:/\n", {"memory/memory.limit_in_bytes": "700\n"}, 700),
        ("0::/\n", {"memory.max": "max\n"}, inf),
    ],
)
def test_a_containers_memory(tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert limits._container_memory(tmp_path) == expected
