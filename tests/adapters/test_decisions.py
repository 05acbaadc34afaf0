"""A result gives the labels that its parent's own `predict` does, in any order of classes."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from optional import optional
from sklearn import ensemble, metrics
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import ensprune as ep
from ensprune._adapters.wrappers import unwrap
from ensprune._cli import main
from ensprune._io.models import load_model, save_model
from ensprune._task import Bounds

RNG = np.random.default_rng(0)
X, NEW = RNG.normal(size=(2, 600, 3)).astype(np.float32)
SCORE, NEW_SCORE = (rows[:, 0] + rows[:, 1] / 2 + RNG.normal(size=600) / 2 for rows in (X, NEW))
Y, NEW_Y = ((score > 0).astype(int) for score in (SCORE, NEW_SCORE))


def catboost_model(y=Y, level=None, **options):
    quiet = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    model = optional("catboost").CatBoostClassifier(30, 0.2, 3, **quiet, **options).fit(X, y)
    model.set_probability_threshold(level)
    return model


def agreement(one, other):
    return np.mean(one.predict(NEW).ravel() == other.predict(NEW).ravel())


@pytest.mark.parametrize("into", [None, "sklearn"])
@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
@pytest.mark.parametrize("wrap", [FrozenEstimator, lambda model: model], ids=["frozen", "bare"])
def test_catboosts_threshold_is_kept(into, order, wrap):
    inner = catboost_model(level=0.12, class_names=order)
    parent = wrap(inner)
    result = ep.compress(parent, X, max_nodes=60, into=into, metric="f1")
    assert agreement(parent, pickle.loads(pickle.dumps(result.model))) > 0.93
    assert into or type(result.model) is type(parent)
    assert inner.get_probability_threshold() == 0.12
    figures = result.report(NEW, NEW_Y).to_dict()
    f1 = metrics.f1_score(NEW_Y, parent.predict(NEW))
    assert figures["whole"]["score"]["value"] == pytest.approx(f1)
    assert figures["decisions"]["positive"] == "1"


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_catboosts_threshold_is_exported(order):
    runtime = optional("onnxruntime")
    model = catboost_model(level=0.12, class_names=order)
    session = runtime.InferenceSession(ep.to_onnx(model, X[:50]).SerializeToString())
    labels, proba = session.run(None, {session.get_inputs()[0].name: NEW})
    assert_array_equal(labels, model.predict(NEW))
    assert_allclose(proba, model.predict_proba(NEW), atol=1e-5)


def test_a_threshold_that_the_parent_ignores_is_not_handed_on():
    parent = catboost_model(level=0.12, loss_function="MultiClass")
    assert agreement(parent, ep.compress(parent, X, max_nodes=60).model) > 0.93


def test_a_cbm_file_keeps_its_threshold(tmp_path):
    big, rows, small = (str(tmp_path / name) for name in ("big.cbm", "rows.csv", "small.cbm"))
    model = catboost_model(level=0.12)
    model.save_model(big)
    np.savetxt(rows, X, delimiter=",")
    assert main(["compress", big, rows, "--imitate", "--max-nodes", "60", "-o", small]) == 0
    assert agreement(model, load_model(small)) > 0.93


def test_a_threshold_names_its_class_when_the_result_sorts_them():
    inner = catboost_model(np.array(["a", "b"])[Y], class_names=["b", "a"])
    parent = FixedThresholdClassifier(inner, threshold=0.85)
    assert agreement(parent, ep.compress(parent, X, max_nodes=60, into="sklearn").model) > 0.93


def test_a_threshold_follows_labels_that_become_codes():
    optional("xgboost")
    parent = catboost_model(np.array(["a", "b"])[Y], level=0.12)
    with pytest.warns(ep.EnspruneWarning, match="1 for 'b'"):
        small = ep.compress(parent, X, max_nodes=60, into="xgboost").model
    assert np.mean(small.predict(NEW) == (parent.predict(NEW) == "b")) > 0.93


class Cautious(ensemble.RandomForestClassifier):
    def predict(self, X):
        return self.classes_[(self.predict_proba(X)[:, 1] > 0.8).astype(int)]


class Costed(LogisticRegression):
    def predict(self, X):
        return self.classes_[(self.predict_proba(X) * [1, 8, 1]).argmax(axis=1)]


def test_a_threshold_inside_predict_is_found():
    parent = Cautious(20, min_samples_leaf=10, random_state=0).fit(X, Y)
    small = ep.compress(parent, X, max_nodes=100).model
    assert agreement(parent, small) > 0.94
    assert np.abs(small.predict_proba(NEW) - parent.predict_proba(NEW)).mean() < 0.05


def test_under_any_other_rule_the_labels_are_imitated():
    y, new_y = (np.digitize(score, [-0.5, 0.5]) for score in (SCORE, NEW_SCORE))
    parent = Costed().fit(X, y)
    result = ep.compress(parent, X, y, max_nodes=200)
    assert agreement(parent, result.model) > 0.9
    reported = result.report(NEW, new_y).to_dict()["whole"]["score"]["value"]
    assert reported == pytest.approx(parent.score(NEW, new_y))


def test_a_rule_around_trees_that_are_read_is_refused():
    class Contrary(Pipeline):
        def predict(self, X):
            return 1 - super().predict(X)

    parent = Contrary([("trees", ensemble.RandomForestClassifier(3, random_state=0))]).fit(X, Y)
    for call in (lambda: ep.compress(parent, X, max_nodes=20), lambda: ep.to_c(parent, X)):
        with pytest.raises(ep.EnspruneError, match="does not give its most probable class"):
            call()
    with pytest.raises(ep.EnspruneError, match="differs"):
        ep.prune(parent, NEW, NEW_Y, size=1)


def test_a_list_follows_its_members_thresholds():
    models = [catboost_model(level=0.12, random_seed=seed) for seed in range(3)]
    result = ep.prune(models, NEW, NEW_Y, size=1)
    assert agreement(models[result.selection.indices[0]], result.model) == 1
    assert agreement(models[0], ep.compress(models, X, max_nodes=60).model) > 0.92


@pytest.mark.parametrize("voting", ["soft", "hard"])
def test_members_may_list_their_classes_in_any_order(voting):
    y, new_y = (np.digitize(score, [-0.7, 0, 0.7]) for score in (SCORE, NEW_SCORE))
    model = catboost_model(y, class_names=[0, 2, 1, 3])
    assert agreement(model, ep.prune([model], NEW, new_y, size=1, voting=voting).model) == 1


def test_scores_do_not_depend_on_the_order_of_classes():
    y, new_y = (np.digitize(score, [-0.7, 0, 0.7]) for score in (SCORE, NEW_SCORE))
    model = catboost_model(y, class_names=[0, 3, 1, 2])
    result = ep.compress(model, X, y, max_nodes=60, metric="log_loss")
    assert result.model.classes_.tolist() == [0, 3, 1, 2]
    expected = metrics.log_loss(new_y, model.predict_proba(NEW)[:, np.argsort(model.classes_)])
    assert result.report(NEW, new_y).to_dict()["whole"]["score"]["value"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "parent",
    [ensemble.RandomForestRegressor, ensemble.BaggingRegressor, ensemble.ExtraTreesClassifier],
)
def test_a_compressed_forest_cannot_be_pruned(parent):
    small = ep.compress(parent(n_estimators=5, random_state=0).fit(X, Y), X, max_nodes=40).model
    for call in (ep.make_pool, lambda *given: ep.prune(*given, size=1)):
        with pytest.raises(ep.EnspruneError, match="which compress made"):
            call(small, NEW, NEW_Y)
    assert len(ep.prune([small, small], NEW, NEW_Y, size=1).selection) == 1


def test_a_pipeline_that_gains_a_wrapper_scores_under_metadata_routing(tmp_path):
    optional("skops")
    trees = ensemble.RandomForestClassifier(5, random_state=0)
    classifier = make_pipeline(StandardScaler(), trees).fit(X, Y)
    regressor = make_pipeline(StandardScaler(), ensemble.RandomForestRegressor(5)).fit(X, Y)
    bounded = unwrap(regressor).with_bounds(Bounds(0, np.inf)).wrap(regressor[-1])
    with sklearn.config_context(enable_metadata_routing=True):
        small = ep.compress(classifier, X, max_nodes=40).model
        assert small.score(NEW, NEW_Y, sample_weight=NEW_Y) != small.score(NEW, NEW_Y)
    for model in (small, bounded):
        expected = model.score(NEW, NEW_Y)
        save_model(model, tmp_path / "model.skops")
        for copy in (pickle.loads(pickle.dumps(model)), load_model(tmp_path / "model.skops")):
            with sklearn.config_context(enable_metadata_routing=True):
                assert copy.score(NEW, NEW_Y) == expected


def test_a_tuned_threshold_and_a_temperature_load_from_skops(tmp_path):
    from sklearn.calibration import CalibratedClassifierCV

    optional("skops")
    trees = ensemble.RandomForestClassifier(2, max_depth=2, random_state=0)
    models = [TunedThresholdClassifierCV(trees, cv=2, scoring="f1")]
    if "temperature" in CalibratedClassifierCV.__doc__:
        models.append(CalibratedClassifierCV(trees, cv=2, method="temperature"))
    for model in models:
        save_model(model.fit(X, Y), tmp_path / "model.skops")
        assert agreement(model, load_model(tmp_path / "model.skops")) == 1
