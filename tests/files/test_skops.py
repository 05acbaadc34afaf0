import zipfile

import numpy as np
import pytest
import sklearn
from adapters import test_members as common
from adapters import tree_cases
from adapters.opened import Opened
from sklearn import ensemble as en
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import ensprune as ep
from ensprune._adapters import open_ensemble
from ensprune._io.models import check_savable, load_model, save_model
from ensprune._train.train import train
from ensprune._utils.errors import EnspruneWarning, InputError

TREE = DecisionTreeClassifier().fit([[0], [1]], ["a", "b"])
WEIGHTED = ep.Selection([1, 0], [0.75, 0.25])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.skops"


def assert_survive(models, X, path):
    """A type that is not trusted would warn on saving, which these tests take for an error."""
    save_model(models, path)
    for model, loaded in zip(models, load_model(path), strict=True):
        assert type(loaded) is type(model)
        ask = "predict_proba" if hasattr(model, "predict_proba") else "predict"
        np.testing.assert_array_equal(getattr(loaded, ask)(X), getattr(model, ask)(X))


@pytest.mark.parametrize("name", tree_cases.CASES)
def test_every_tree_model_and_what_is_built_from_it(name, path):
    model, X = tree_cases.fitted(name)
    opened = Opened(model)
    models = [model, opened.build(opened.trees)]
    # Some releases of scikit-learn leave such a model holding itself, which skops cannot follow.
    if "_raw_predict" in vars(model):
        with pytest.raises(InputError, match=r"Save it as \.joblib"):
            check_savable(models.pop(0), path)
    check_savable(models[0], path)
    assert_survive(models, X, path)


def test_a_compressed_forest(path):
    model, X = tree_cases.fitted("forest")
    y, rows = tree_cases.data("gaps", "three")[1], slice(tree_cases.TRAIN)
    small = ep.compress(model, X[rows], y[rows], max_nodes=60).model
    assert isinstance(small, en.StackingClassifier)
    assert_survive([small], X, path)


@pytest.mark.parametrize("name", [*common.MODELS, "frozen"])
def test_every_ensemble_and_its_weighted_subsets(name, path):
    model = common.fitted(name)
    subsets = [open_ensemble(model, voting).subset(WEIGHTED) for voting in (None, "hard")]
    assert_survive([model, *subsets], common.X, path)


def test_votes_and_lists(path):
    X, y = common.X, common.y
    voters = [("a", LogisticRegression()), ("b", RidgeClassifier())]
    models = [
        en.VotingClassifier(voters).fit(X, y),
        en.AdaBoostClassifier(n_estimators=3).fit(X, y),
    ]
    mixed = [LogisticRegression().fit(X, y), DecisionTreeClassifier().fit(X[y != "b"], y[y != "b"])]
    subsets = [open_ensemble(model).subset(WEIGHTED) for model in (*models, mixed)]
    assert_survive([*models, *subsets, open_ensemble(mixed, "hard").subset(WEIGHTED)], X, path)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("base", ["forest", "tree", "knn", "mlp"])
def test_what_train_makes(base, path):
    X, y = common.X[:20].assign(text=common.y[:20]), common.y[:20]
    regressor = train(X, X.a.to_numpy(), base, regression=True, members=1)
    assert_survive([train(X, y, base, members=1), regressor], X, path)
    with zipfile.ZipFile(path) as archive:
        assert path.stat().st_size < sum(entry.file_size for entry in archive.infolist())


def test_another_type_needs_trust(path):
    model = make_pipeline(FunctionTransformer(np.nan_to_num), TREE)
    with pytest.warns(EnspruneWarning, match=r"--trust numpy\S*nan_to_num") as caught:
        save_model(model, path)
    name = str(caught[0].message).split()[-1]
    with pytest.raises(InputError, match=f"add: --trust {name}$"):
        load_model(path, ["numpy.other"])
    assert load_model(path, [name])[-1].predict([[1]]) == ["b"]


def test_what_skops_cannot_read_back_is_refused_early(path):
    with pytest.raises(InputError, match=r"Save it as \.joblib"):
        check_savable(make_pipeline(FunctionTransformer(lambda X: X), TREE), path)


def test_another_version(path, monkeypatch):
    def save_as(version):
        with monkeypatch.context() as context:
            context.setattr("sklearn.base.__version__", version)
            save_model(TREE, path)

    save_as("1.3.2")
    with pytest.raises(InputError, match=r"scikit-learn==1\.3\.2"):
        load_model(path)
    save_as(patch := ".".join([*sklearn.__version__.split(".")[:2], "99"]))
    with pytest.warns(EnspruneWarning, match=patch):
        load_model(path)


def test_a_cut_file_and_a_pickle_by_this_name(path):
    save_model(TREE, path)
    save_model(TREE, path.with_suffix(".pkl"))
    for content in (path.read_bytes()[:-30], b"", path.with_suffix(".pkl").read_bytes()):
        path.write_bytes(content)
        with pytest.raises(InputError, match="cut short"):
            load_model(path)
