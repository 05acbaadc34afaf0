import pickle

import pytest
import sklearn
from sklearn.tree import DecisionTreeClassifier

from ensprune._io.models import load_model, save_model
from ensprune._utils.errors import EnspruneWarning, InputError

MODEL = DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])


@pytest.mark.parametrize("name", ["m.joblib", "m.pkl", "m.PICKLE"])
def test_round_trip(tmp_path, name):
    save_model(MODEL, tmp_path / name)
    assert load_model(tmp_path / name).predict([[1]]) == ["b"]


def test_plain_pickle_loads_a_pkl(tmp_path):
    save_model(MODEL, tmp_path / "m.pkl")
    assert pickle.loads((tmp_path / "m.pkl").read_bytes()).predict([[1]]) == ["b"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", pickle.dumps(MODEL), r"\.joblib, \.pkl"),
        ("m.pkl", pickle.dumps(MODEL)[:200], "cut short"),
        ("m.pkl", b"", "cut short"),
        ("m.pkl", b"class,a\n1,2\n", "not a model"),
        ("m.pkl", b"cabsent_package\nModel\n.", "absent_package.*Install"),
        ("m.pkl", b"c__main__\nAbsent\n.", "script that saved it"),
    ],
    ids=["name", "truncated", "empty", "table", "package", "script"],
)
def test_a_bad_file_says_what_to_do(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / name)


def test_another_version(tmp_path, monkeypatch):
    patch = ".".join([*sklearn.__version__.split(".")[:2], "99"])
    for version in ("1.3.2", patch):
        with monkeypatch.context() as context:
            context.setattr("sklearn.base.__version__", version)
            save_model(MODEL, tmp_path / f"{version}.joblib")
    with pytest.raises(InputError, match=r"scikit-learn==1\.3\.2"):
        load_model(tmp_path / "1.3.2.joblib")
    with pytest.warns(EnspruneWarning, match=patch):
        load_model(tmp_path / f"{patch}.joblib")


def test_a_model_that_cannot_be_saved_leaves_no_file(tmp_path):
    with pytest.raises(InputError, match="top level"):
        save_model(lambda: 0, tmp_path / "m.joblib")
    assert not list(tmp_path.iterdir())
