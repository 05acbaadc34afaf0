import pandas as pd
import pytest

from ensprune import EnspruneError
from ensprune._dynamic.rules import RULES
from ensprune._study import datasets
from ensprune._study.spec import Training, load
from ensprune.methods import available

LEAST = {"datasets": '["a"]', "methods": '["forward"]'}


@pytest.fixture
def spec(tmp_path):
    def parse(**keys):
        path = tmp_path / "mine.toml"
        path.write_text("".join(f"{key} = {value}\n" for key, value in (LEAST | keys).items()))
        return load(path)

    return parse


def test_lists_expand_to_a_labelled_grid(spec):
    study = spec(
        methods="""[
            "forward",
            {name = "forward", diversity = ["q", "disagreement"], diversity_weight = [0.5, -1]},
            {name = "forward", diversity = ["q"], label = "with {diversity}", sizes = ["own", 3]},
        ]"""
    )
    assert [variant.label for variant in study.methods] == [
        "forward",
        "forward(diversity=q, diversity_weight=0.5)",
        "forward(diversity=q, diversity_weight=-1)",
        "forward(diversity=disagreement, diversity_weight=0.5)",
        "forward(diversity=disagreement, diversity_weight=-1)",
        "with q",
    ]
    assert study.methods[2].build().diversity_weight == -1
    assert (study.methods[0].sizes, study.methods[-1].sizes) == ((5, 15), (3, None))
    assert (study.name, study.reference) == ("mine", "forward")


def test_a_method_without_a_rule_has_no_size_of_its_own(spec):
    study = spec(methods='["forward", "first"]', sizes='[3, "own"]')
    assert [variant.sizes for variant in study.methods] == [(3, None), (3,)]


def test_the_data_set_overrides_the_learner_which_overrides_the_study(spec):
    study = spec(
        train_share=0.4,
        learners='{tree = {}, net = {kind = "mlp", train_share = 0.3, hidden_units = 2}}',
        datasets='{a = {}, b = {hidden_units = 7, train_share = {tree = "search"}}}',
    )
    assert study.datasets["a"].learners == {
        "tree": Training("tree", 0.4, {}),
        "net": Training("mlp", 0.3, {"hidden_units": 2}),
    }
    assert study.datasets["b"].learners == {
        "tree": Training("tree", "search", {}),
        "net": Training("mlp", 0.3, {"hidden_units": 7}),
    }


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"run": 3}, "Did you mean 'runs'"),
        ({"runs": "true"}, "runs must be a whole number"),
        ({"runs": "= 3"}, "not valid TOML"),
        ({"version": 2}, "version 1 only"),
        ({"sizes": [101]}, "from 1 to the 100 members"),
        ({"voting": '"loud"'}, "Unknown voting"),
        ({"metric": '"r2"'}, "does not suit classification"),
        ({"reference": '"auto"'}, "Unknown reference"),
        ({"train_share": 0.75}, "no rows to test on"),
        ({"train_share": 50}, "between 0 and 1"),
        ({"learners": '["svm"]'}, "Unknown learner"),
        ({"datasets": '["../a"]'}, "letters, digits"),
        ({"datasets": '["a", "A"]'}, "only in case"),
        ({"datasets": "{a = {train_share = {knn = 0.5}}}"}, "data set a: Unknown learner"),
        ({"methods": "[]"}, "List the methods"),
        ({"methods": '["foward"]'}, "Did you mean 'forward'"),
        ({"methods": '["top", "top"]'}, "'top' is taken"),
        ({"methods": '[{name = "top", label = "whole"}]'}, "'whole' is taken"),
        ({"methods": '[{name = "forward", diversity = []}]'}, "empty list"),
        ({"methods": '[{name = "first", sizes = ["own"]}]'}, "no rule for its own size"),
        ({"methods": '["knora"]'}, "Did you mean 'knora_"),
        ({"methods": '[{name = "ola", sizes = [3]}]'}, "has no `sizes`"),
        ({"methods": '[{name = "ola", k = 0}]'}, "k must be"),
        ({"methods": '[{name = "dynamic", scale = 1}]'}, "true or false"),
        ({"methods": '[{name = "ola", depth = 1}]'}, "Unknown parameter of ola"),
        ({"methods": '[{name = "top", training_rows = 1}]'}, "true or false"),
        ({"methods": '[{name = "epic", training_rows = true}]'}, "cannot work out of bag"),
        ({"methods": '["nowhere:Method"]'}, "No module named 'nowhere'"),
    ],
)
def test_a_mistake_is_named(spec, keys, message):
    with pytest.raises(EnspruneError, match=message) as caught:
        spec(**keys)
    assert "mine.toml" in str(caught.value)


def test_the_survey_holds_every_method():
    survey = load("survey")
    assert [variant.label for variant in survey.methods] == [*available(), *RULES]
    assert list(survey.datasets) == list(load("ahmed2018").datasets)


def test_the_spectral_study_uses_the_real_bags_and_its_own_size():
    study = load("zhang2014")
    spectral = [variant for variant in study.methods if variant.name == "spectral"]
    assert [(v.training_rows, v.sizes) for v in spectral] == [(True, (None,))] * 2
    assert list(study.datasets) == list(load("survey").datasets)


def test_a_users_label_outranks_a_newer_built_in_method(spec):
    study = spec(methods='["*", {name = "top", label = "ballot"}]')
    assert [variant.name for variant in study.methods if variant.label == "ballot"] == ["top"]


def test_ahmed2018_follows_the_paper(shared_data):
    study = load("ahmed2018")
    assert len(study.methods) == 1 + 2 * 3 + 3 * 6
    assert study.rules.validation(0.6) == pytest.approx(0.2)
    index = pd.read_csv(shared_data / "uci37" / "index.csv")
    assert list(study.datasets) == index["name"].tolist()
    for row in index.itertuples():
        assert study.datasets[row.name].learners == {
            "tree": Training("tree", row.train_dt, {}),
            "chi2_tree": Training("chi2_tree", row.train_dt, {}),
            "knn": Training("knn", row.train_knn, {}),
            "mlp": Training("mlp", row.train_nn, {"hidden_units": row.hidden_units}),
        }


@pytest.mark.parametrize("sheet", ["'second'", "2"])
def test_a_data_set_may_name_its_sheet(spec, tmp_path, sheet):
    pytest.importorskip("openpyxl")
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        for name, x in {"first": 1.5, "second": 2.5}.items():
            pd.DataFrame({"x": x, "y": list("pqpq")}).to_excel(book, sheet_name=name, index=False)
    source = spec(datasets=f"{{a = {{sheet = {sheet}}}}}").datasets["a"]
    assert datasets.read(tmp_path / "a.xlsx", source).X.tolist() == [[2.5]] * 4


def test_a_data_set_takes_the_option_that_an_error_names(tmp_path):
    (tmp_path / "one.csv").write_text("x;y\n" + "1.250;a\n2.500;b\n" * 3)
    spec = tmp_path / "spec.toml"
    spec.write_text('methods = ["top"]\n[datasets.one]\n')
    with pytest.raises(EnspruneError, match=r"--decimal.*key of the data set"):
        datasets.read(tmp_path / "one.csv", load(spec).datasets["one"])
    spec.write_text(spec.read_text() + 'decimal = ","\n')
    assert datasets.read(tmp_path / "one.csv", load(spec).datasets["one"]).X.max() == 2500
