import gzip
import json
import sys

import numpy as np
import pytest
from sklearn.metrics import accuracy_score
from studies import SPEC, calls, lay_out, with_witness

import ensprune as ep
from ensprune._dynamic.rules import RULES
from ensprune._evaluate.metrics import get_metric
from ensprune._study import calibration, datasets, learners, splits, summary
from ensprune._study.spec import load
from ensprune._study.store import claim
from ensprune._study.tasks import RunJob, choose, seed_for


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setattr(summary.Summary, "write", lambda self, folder: None)  # drawing is slow
    lay_out(tmp_path)

    def call(text=SPEC, output="out", **options):
        (tmp_path / "spec.toml").write_text(text)
        return ep.run_study(tmp_path / "spec.toml", output=tmp_path / output, n_jobs=1, **options)

    return call


def test_the_whole_bag_can_be_the_reference_of_a_finished_study(run):
    [_, against_forward] = run().summary.groups
    [_, against_whole] = run(f"reference = 'whole'{SPEC}").summary.groups
    [whole] = (one for one in against_forward.comparisons if one.method == "whole")
    forward, _ = against_whole.comparisons
    assert (forward.method, forward.reference) == ("forward", "whole")
    assert (forward.score, forward.reference_score) == (whole.reference_score, whole.score)


def test_scores_are_a_plain_vote_on_the_test_rows(run, tmp_path):
    results = run().results.query("dataset == 'two' and run == 2")
    data = datasets.read(tmp_path / "two.csv", load(tmp_path / "spec.toml").datasets["two"])
    assert data.X.shape == (120, 3)
    seeds = [seed_for(0, "two", "knn", 2, purpose) for purpose in ("split", "members")]
    train, validation, test = splits.split(data.y, 0.5, 0.5 / 3, seeds[0])
    votes = learners.predict(
        "knn", data.X[train], data.y[train], data.X, n_classes=2, members=8, seed=seeds[1]
    )
    pool = ep.Pool.from_labels(votes[:, validation], data.y[validation])
    kept = [np.arange(8), *(ep.select(pool, "forward", size=size).indices for size in (2, 5))]
    expected = [accuracy_score(data.y[test], votes[k][:, test].mean(axis=0) > 0.5) for k in kept]
    assert results["method"].tolist() == ["whole", "forward", "forward", "random", "random"]
    assert results["members"].tolist() == [8, 2, 5, 2, 5]
    assert results["score"][:3].tolist() == pytest.approx(expected)


@pytest.mark.parametrize("voting", ["hard", "soft"])
def test_one_path_gives_what_each_size_would(tmp_path, voting):
    head = f'voting = "{voting}"\nmethods = ["*"]\n' + SPEC.partition("[[")[0]
    study = load(lay_out(tmp_path, head.replace("knn", "tree")))
    source, metric = study.datasets["one"], get_metric("accuracy")
    task = RunJob("one", "tree", 1, source.learners["tree"], study.rules, ())
    pool = task.train(datasets.read(tmp_path / "one.csv", source)).validation
    assert pool.kind == {"hard": "labels", "soft": "probabilities"}[voting]
    for variant in study.methods:
        if hasattr(method := variant.build(), "path"):
            each = [method.select(pool, size=size, random_state=3) for size in (2, 5)]
            assert choose(variant, pool, metric, 3) == each, variant.label


def test_a_dynamic_rule_is_scored_on_the_test_rows_and_has_no_size(run, tmp_path):
    text = SPEC.replace('"random"', '"dynamic"\nlabel = "{name}"\nk = 1').replace("knn", "tree")
    study = run(text, runs=1, datasets=["one"])
    rules = study.results.set_index("method").loc[list(RULES)]
    assert rules["size"].isna().all()
    assert set(rules["members"]) == {8}
    assert set(RULES) <= {one.method for one in study.summary.groups[0].comparisons}

    spec = load(tmp_path / "spec.toml")
    task = RunJob("one", "tree", 1, spec.datasets["one"].learners["tree"], spec.rules, ())
    bag = task.train(datasets.read(tmp_path / "one.csv", spec.datasets["one"]))
    nearest = ((bag.X_test[:, None] - bag.X_validation) ** 2).sum(axis=2).argmin(axis=1)
    voters = (bag.validation.labels == bag.validation.y)[:, nearest]
    voters |= ~voters.any(axis=0)
    vote = np.average(bag.test.labels, axis=0, weights=voters) > 0.5
    assert rules.loc["knora_u", "score"] == pytest.approx(accuracy_score(bag.test.y, vote))


def test_a_method_may_choose_on_the_real_bags(run, tmp_path):
    entry = '"spectral"\ntraining_rows = true\nsizes = ["own"]'
    text = SPEC.replace('"random"', entry).replace("knn", "tree")
    results = run(text, runs=1, datasets=["one"]).results.set_index("method")
    spec = load(tmp_path / "spec.toml")
    task = RunJob("one", "tree", 1, spec.datasets["one"].learners["tree"], spec.rules, spec.methods)
    data = datasets.read(tmp_path / "one.csv", spec.datasets["one"])
    bag = task.train(data)
    kept = ep.select(bag.training, "spectral", random_state=task.seed("methods"))
    assert results.loc["spectral", "members"] == len(kept)
    assert results.loc["spectral", "score"] == bag.test.score(kept)

    # Where no two rows are alike, a fully grown tree is right on just the rows that it drew.
    noise = datasets.Data(np.random.default_rng(0).normal(size=data.X.shape), data.y)
    training = task.train(noise).training
    right = training.labels == training.y
    assert right[training.bag_counts > 0].all()
    assert not right.all()


def test_a_study_done_in_parts_equals_one_done_at_once(run, tmp_path):
    part = run(runs=1, datasets=["two"])
    assert (part.computed, set(part.results["dataset"])) == (1, {"two"})
    assert run().computed == 3
    assert run(SPEC.replace("runs = 2", "runs = 3  # more")).computed == 2
    assert run(runs=3, output="other").computed == 6
    tables = [(tmp_path / name / "results.csv").read_text() for name in ("out", "other")]
    assert tables[0] == tables[1]
    assert tables[0].startswith(
        "dataset,learner,run,method,size,members,score\none,knn,1,whole,,8,"
    )


def test_tasks_go_run_by_run(run, tmp_path):
    run(with_witness(tmp_path))
    order = [seed_for(0, name, "knn", n, "methods") for n in (1, 2) for name in ("one", "two")]
    assert [seed for seed, _ in calls(tmp_path)] == order


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SPEC.replace("members = 8", "members = 9"), "members was 8 and is now 9"),
        (SPEC.replace('"random"', '"top"'), "methods.random was removed; methods.top was added"),
        ("train_share = 0.4" + SPEC, "datasets.one.knn.train_share was 0.5 and is now 0.4"),
    ],
)
def test_a_changed_spec_is_refused(run, tmp_path, text, cause):
    run()
    with pytest.raises(ep.EnspruneError, match=cause):
        run(text)
    (tmp_path / "out" / "study.json").unlink()
    with pytest.raises(ep.EnspruneError, match="comes from another spec"):
        run(text)
    assert run().computed == 0


def test_changed_values_are_refused_but_packing_is_not(run, tmp_path):
    run()
    plain, packed = tmp_path / "one.csv", tmp_path / "one.csv.gz"
    content = plain.read_bytes()
    packed.write_bytes(gzip.compress(content))
    with pytest.raises(ep.EnspruneError, match="could be any of"):
        run()
    plain.unlink()
    assert run().computed == 0
    packed.write_bytes(gzip.compress(content.replace(b"yes", b"no", 1)))
    with pytest.raises(ep.EnspruneError, match="the data set one has other values"):
        run()


@pytest.mark.parametrize(
    "damage", [lambda text: text[:50], lambda text: text.replace('"score": 0.', '"score": 0.0')]
)
def test_a_damaged_task_is_done_again(run, tmp_path, damage):
    first, path = run(), tmp_path / "out/tasks/one/knn/2.json"
    path.write_text(damage(path.read_text()))
    with pytest.warns(ep.EnspruneWarning, match="damaged"):
        again = run()
    assert again.computed == 1
    assert again.results.equals(first.results)


def test_a_newer_format_is_left_alone(run, tmp_path):
    run()
    (tmp_path / "out/tasks/one/knn/2.json").write_text(json.dumps({"version": 2}))
    with pytest.raises(ep.EnspruneError, match="newer ensprune"):
        run()


def test_a_failed_method_loses_no_other_and_is_tried_again(run, tmp_path):
    (tmp_path / "raise-2").touch()
    with pytest.warns(ep.EnspruneWarning, match="two/knn/run 1: The method witness failed"):
        first = run(with_witness(tmp_path))
    assert len(first.results) == 4 * 6 - 1
    assert "RuntimeError: on cue" in first.failures[0]
    again = run(with_witness(tmp_path))
    assert (again.computed, again.failures) == (1, ())
    assert again.results.equals(run(with_witness(tmp_path), output="other").results)


def test_missing_sets_are_named(run, tmp_path):
    (tmp_path / "one.csv").unlink()
    with pytest.warns(ep.EnspruneWarning, match="missing: one"):
        assert run().missing == ("one",)
    with pytest.raises(ep.EnspruneError, match="holds none of the data sets"):
        run(datasets=["one"])


def test_a_method_whose_extra_is_missing_is_skipped(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxpy", None)
    with pytest.warns(ep.EnspruneWarning, match="sdp is skipped"):
        study = run(SPEC.replace("random", "sdp"))
    assert (set(study.results["method"]), study.failures) == ({"whole", "forward"}, ())


def test_the_search_is_made_once_and_its_share_is_used(run, tmp_path, monkeypatch):
    text = 'train_share = "search"' + SPEC
    searched = run(text, datasets=["one"])
    found = json.loads((tmp_path / "out/tasks/one/knn/search.json").read_text())["result"]
    given = run(f"train_share = {found['train_share']}{SPEC}", "other", datasets=["one"])
    assert searched.results.equals(given.results)
    assert searched.summary.searches[0].curves == found["curves"]
    monkeypatch.delattr(calibration, "search")
    assert run(text, datasets=["one"], runs=3).computed == 1


def test_a_users_method_may_lie_beside_the_spec(run, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "my_pruner.py").write_text(
        "from ensprune import Selection\n"
        "class Three:\n"
        "    def select(self, pool, *, size, metric, random_state):\n"
        "        return Selection([0, 1, 2])\n"
    )
    results = run(SPEC.replace('"random"', '"my_pruner:Three"\nsizes = ["own"]')).results
    own = results[results["method"] == "my_pruner:Three"]
    assert (own["members"].tolist(), own["size"].isna().all()) == ([3] * 4, True)


def test_two_studies_cannot_share_a_folder(run, tmp_path):
    with claim(tmp_path / "out"), pytest.raises(ep.EnspruneError, match="another study"):
        run()
    assert run().computed == 4


def test_a_column_of_numbers_is_not_taken_for_the_class(run, tmp_path):
    (tmp_path / "one.csv").write_text("label,id\n" + "".join(f"a,{i}\n" for i in range(9)))
    with pytest.raises(ep.EnspruneError, match="'id' has 9 distinct values"):
        run()
