"""The evidence on any two models, against figures worked out directly."""

import json
from datetime import date

import lightgbm as lgb
import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from optional import optional
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeRegressor

import ensprune as ep

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(RNG.normal(size=(3000, 3)), columns=["a", "b", "c"])
TABLE["region"] = RNG.integers(4, size=3000)
VALUE = 10 + TABLE.a * np.where(TABLE.region == 2, -1, 1) + 0.3 * RNG.normal(size=3000)
LABEL = np.where(VALUE > 10, "yes", "no")
TRAIN, X, y = TABLE[:1500], TABLE[1500:], LABEL[1500:]
FOREST = RandomForestClassifier(10, random_state=0).fit(TRAIN, LABEL[:1500])
LINEAR = LogisticRegression().fit(TRAIN, LABEL[:1500])


def figures(*args, **keywords):
    return json.loads(json.dumps(ep.compare(*args, **keywords).to_dict(), allow_nan=False))


@pytest.mark.parametrize("segments", ["region", ["region"], X.region[::-1], X[["region"]]])
def test_the_segment_that_a_model_fails_on_is_named(segments):
    weights = np.arange(1500) % 3
    found = figures(FOREST, LINEAR, X, y, segments=segments, sample_weight=weights)
    assert "worst segment is 'region = 2'" in found["verdict"]
    assert "Allowing for 4 comparisons, that is more than chance" in found["verdict"]
    for region, segment in enumerate(found["segments"]):
        among = (X.region == region).to_numpy()
        before, after = (m.score(X[among], y[among], weights[among]) for m in (FOREST, LINEAR))
        assert (segment["whole"], segment["smaller"]) == pytest.approx((before, after))
        assert segment["difference"]["low"] < after - before < segment["difference"]["high"]
    recalls = metrics.recall_score(y, LINEAR.predict(X), average=None, sample_weight=weights)
    assert [one["smaller"] for one in found["classes"]] == pytest.approx(recalls)


class Noisy(ClassifierMixin, BaseEstimator):
    """Right on four rows in five, wherever they lie."""

    def __init__(self, seed):
        self.seed = seed
        self.classes_ = np.array(["no", "yes"])

    def fit(self, rows, labels):
        return self

    def predict(self, rows):
        right = np.random.default_rng(self.seed).random(len(rows)) < 0.8
        return np.where(right == (LABEL[rows.index] == "yes"), "yes", "no")


def test_many_segments_raise_few_false_alarms():
    verdicts = [
        ep.compare(Noisy(seed), Noisy(seed + 99), X, y, segments=np.arange(1500) % 30).verdict
        for seed in range(20)
    ]
    # Without the allowance, one of thirty segments would seem worse in half of the reports.
    assert sum("30 comparisons, that is more than chance" in one for one in verdicts) <= 2


def test_decisions_at_a_threshold():
    found = figures(FOREST, LINEAR, X, y, threshold=0.3)["decisions"]
    before, after = (model.predict_proba(X)[:, 1] >= 0.3 for model in (FOREST, LINEAR))
    for key, flagged in ("whole", before), ("smaller", after):
        assert found[key] == pytest.approx(
            {
                "precision": metrics.precision_score(y == "yes", flagged),
                "recall": metrics.recall_score(y == "yes", flagged),
                "false_positive_rate": flagged[y == "no"].mean(),
                "flagged": flagged.mean(),
            }
        )
    assert found["flips_to_positive"] == (after & ~before).sum()
    assert found["flips_to_negative"] == (before & ~after).sum()


def test_calibration_bins_average_to_the_whole():
    bins = figures(LINEAR, FOREST, X, y)["small"]["calibration"]
    claimed = np.average(bins["predicted"], weights=bins["rows"])
    assert claimed == pytest.approx(FOREST.predict_proba(X)[:, 1].mean())
    assert np.average(bins["observed"], weights=bins["rows"]) == pytest.approx(np.mean(y == "yes"))


def test_a_regressors_gaps_and_total():
    models = [kind().fit(TRAIN, VALUE[:1500]) for kind in (DecisionTreeRegressor, LinearRegression)]
    found = figures(*models, X, VALUE[1500:])
    before, after = (model.predict(X) for model in models)
    assert [gap["row"] for gap in found["largest_gaps"]] == np.argsort(-abs(after - before))[
        :5
    ].tolist()
    shift = found["totals"]["shift"]
    assert shift["value"] == pytest.approx(after.sum() - before.sum())
    expected = 1.97 * np.std(after - before) * 1500**0.5
    assert shift["high"] - shift["value"] == pytest.approx(expected, rel=0.15)


def test_boosters_lists_and_models_without_probabilities():
    codes = (LABEL[:1500] == "yes").astype(int)
    wrapper = xgb.XGBClassifier(n_estimators=3, n_jobs=1).fit(TRAIN, codes)
    booster = lgb.train({"objective": "binary", "verbose": -1}, lgb.Dataset(TRAIN, codes), 3)
    for model, predicted in (wrapper, wrapper.predict(X)), (booster, booster.predict(X) > 0.5):
        with pytest.warns(ep.EnspruneWarning, match="taken as 'no', 'yes'"):
            found = figures(FOREST, model, X, y)
        assert found["small"]["score"]["value"] == pytest.approx(np.mean(predicted == (y == "yes")))
    margins = LinearSVC().fit(TRAIN, LABEL[:1500])
    found = figures([FOREST, LINEAR], margins, X, y)
    blend = (FOREST.predict_proba(X) + LINEAR.predict_proba(X)).argmax(axis=1)
    assert found["whole"]["score"]["value"] == pytest.approx(np.mean(blend == (y == "yes")))
    with pytest.raises(ep.EnspruneError, match="needs probabilities"):
        ep.compare(FOREST, margins, X, y, threshold=0.5)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"segments": "town"}, "no column 'town'"),
        ({"segments": [1, 2]}, "one value for each of the 1,500 rows"),
        ({"segments": "a"}, "Group a quantity into bands"),
        ({"threshold": 20}, "threshold must"),
        ({"small": LinearRegression().fit(TRAIN, VALUE[:1500])}, "the other a regressor"),
        ({"small": LogisticRegression()}, "not a fitted classifier"),
        ({"small": LogisticRegression().fit(TRAIN, TRAIN.region)}, "has the classes 'no', 'yes'"),
        ({"y": y[1:]}, "y_test has 1499"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(ep.EnspruneError, match=message):
        ep.compare(**{"parent": FOREST, "small": LINEAR, "X": X, "y": y} | changes)


@pytest.mark.parametrize("shrink", ["compress", "prune"])
def test_a_results_report_is_the_comparison(shrink):
    if shrink == "prune":
        result = ep.prune(FOREST, TRAIN, LABEL[:1500], size=3, training_rows=True)
    else:
        result = ep.compress(FOREST, TRAIN, max_nodes=9)
    asked = {"segments": "region", "threshold": 0.4, "sample_weight": np.arange(1500) % 3}
    own = result.report(X, y, **asked).to_dict()
    general = ep.compare(FOREST, result.model, X, y, **asked).to_dict()
    assert own["decisions"] == general["decisions"]
    for ours, theirs in zip(own["segments"], general["segments"], strict=True):
        assert ours["difference"]["value"] == pytest.approx(theirs["difference"]["value"])
    assert own["about"]["budget"] == ({"size": 3} if shrink == "prune" else {"max_nodes": 9})


def test_the_page_names_what_was_compared_and_keeps_text_as_text():
    small = RandomForestClassifier(1, max_depth=2, random_state=0).fit(TRAIN, LABEL[:1500])
    with pytest.warns(ep.EnspruneWarning, match="look like the model's training rows"):
        report = ep.compare(FOREST, small, TRAIN, LABEL[:1500], segments=["<b>"] * 1500)
    page = report.to_html()
    nodes = sum(tree.tree_.node_count for tree in FOREST)
    loss = FOREST.score(TRAIN, LABEL[:1500]) - small.score(TRAIN, LABEL[:1500])
    assert f"{nodes / 7:,.0f} times smaller, {loss:.4f} lower in accuracy" in page
    for text in ("RandomForestClassifier", date.today().isoformat(), "look like", "&lt;b&gt;"):
        assert text in page
    assert f"ensprune {ep.__version__}" in page
    assert "<b>" not in page


@pytest.mark.parametrize("metric", [metrics.matthews_corrcoef, metrics.get_scorer("recall_macro")])
def test_a_metric_of_ones_own_sees_a_models_threshold(metric):
    strict = FixedThresholdClassifier(FrozenEstimator(LINEAR), threshold=0.97).fit(
        TRAIN, LABEL[:1500]
    )
    found = figures(LINEAR, strict, X, y, metric=metric)
    assert found["small"]["minus_whole"]["high"] < -0.1
    assert "given up the class 'yes'" in found["verdict"]


def test_segments_that_cannot_be_scored_are_counted():
    verdict = ep.compare(LINEAR, FOREST, X, y, metric="roc_auc", segments=y).verdict
    assert "2 segments cannot be scored" in verdict
    assert "segment does worse" not in verdict


@pytest.mark.parametrize("container", ["pandas", "polars", "pyarrow"])
def test_each_model_gets_its_columns_in_its_own_order(container):
    rows = X.rename(columns={"a": "a b"})
    backwards = rows.iloc[:, ::-1]
    models = [
        lgb.LGBMRegressor(n_estimators=5, verbose=-1, n_jobs=1).fit(table, VALUE[1500:])
        for table in (backwards, rows)
    ]
    given = nw.from_dict(rows.to_dict("list"), backend=optional(container)).to_native()
    found = figures(*models, given, VALUE[1500:], segments="region")
    assert found["whole"]["score"]["value"] == pytest.approx(
        models[0].score(backwards, VALUE[1500:])
    )
    assert [part["name"] for part in found["segments"]] == [f"region = {n}" for n in range(4)]


@pytest.mark.parametrize("container", ["polars", "pyarrow"])
def test_segments_come_from_polars_and_arrow_with_their_nulls(container):
    table = nw.from_dict({"k": [1, None, 2] * 500}, backend=optional(container)).to_native()
    for segments in (table, {"k": table["k"]}):
        found = figures(FOREST, LINEAR, X, y, segments=segments)["segments"]
        assert [part["name"] for part in found] == ["k = (missing)", "k = 1", "k = 2"]


class Opaque:
    """Has only `predict`, as a model that is served does."""

    def __init__(self, model, spell):
        self.model = model
        self.spell = spell

    def predict(self, rows):
        return pd.DataFrame({"label": self.spell(self.model.predict(rows))})


@pytest.mark.parametrize("spell", [np.array, lambda labels: 1.0 * (labels == "yes")])
def test_a_model_that_only_gives_labels_is_scored_as_a_classifier(spell):
    models = [Opaque(model, spell) for model in (FOREST, LINEAR)]
    found = figures(*models, X, spell(y))
    assert found["evidence"]["metric"] == "accuracy"
    assert found["small"]["score"]["value"] == pytest.approx(LINEAR.score(X, y))
    if spell is np.array:
        assert figures(FOREST, models[1], X, y)["small"]["score"] == found["small"]["score"]
    else:
        assert figures(*models, X, spell(y), metric="mae")["evidence"]["metric"] == "mae"


def test_a_threshold_decides_every_recall():
    found = figures(FOREST, LINEAR, X, y, threshold=0.75)
    expected = metrics.recall_score(y == "yes", FOREST.predict_proba(X)[:, 1] >= 0.75)
    shown = found["decisions"]["whole"]["recall"], found["classes"][1]["whole"]
    assert (*shown, found["whole"]["recall"]["yes"]) == pytest.approx([expected] * 3)


def test_the_worst_segment_loses_most_and_a_clear_loss_is_named_too():
    rows = np.arange(1010.0)[:, None]
    gaps = np.r_[9.0, np.zeros(9), np.full(1000, 0.1)]
    models = [DecisionTreeRegressor().fit(rows, rows[:, 0] + gap) for gap in (0, gaps)]
    segments = np.where(rows[:, 0] < 10, "few", "many")
    verdict = ep.compare(*models, rows, rows[:, 0], metric="mae", segments=segments).verdict
    assert "worst segment is 'few'" in verdict
    assert "more than chance is in segment 'many'" in verdict


@pytest.mark.parametrize(("level", "is_told"), [(0.05, False), (100, True)])
def test_a_total_that_cancels_out_has_no_share(level, is_told):
    models = [kind().fit(TRAIN, VALUE[:1500]) for kind in (LinearRegression, DecisionTreeRegressor)]
    lift = level - models[0].predict(X).mean()
    models = [model.fit(TRAIN, VALUE[:1500] + lift) for model in models]
    verdict = ep.compare(*models, X, VALUE[1500:] + lift).verdict
    assert ("The total of the predictions shifts" in verdict) == is_told
