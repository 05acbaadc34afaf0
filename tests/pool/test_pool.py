import pickle

import numpy as np
import pandas as pd
import plain
import pytest

import ensprune as ep

Y = np.array([0, 1, 2, 1])
LABELS = np.array([[0, 1, 2, 2], [0, 0, 2, 1], [1, 1, 1, 1]])
PROBA = np.eye(3)[LABELS]


@pytest.mark.parametrize(
    "classes",
    [
        [0, 1, 2],
        [1, 2, 3],
        [-7, 0, 900],
        [-(10**12), 0, 10**15],
        [0.0, 1.0, 5.0],
        ["NA", "None", "nan"],
        np.array(["hId", "hid", "é"], dtype=object),
        np.array([3, 4, 200], dtype=np.uint8),
    ],
)
def test_any_labels_become_the_same_codes(classes):
    classes = np.asarray(classes)
    pool = ep.Pool.from_labels(classes[LABELS], classes[Y])
    assert pool.predictions.tolist() == LABELS.tolist()
    assert pool.y.tolist() == Y.tolist()
    assert pool.classes.tolist() == classes.tolist()


def test_more_classes_than_a_byte_holds():
    y = np.arange(300)
    pool = ep.Pool.from_labels([y, y[::-1]], y)
    assert pool.predictions.tolist() == [y.tolist(), y[::-1].tolist()]


def test_floats_bools_and_categories_match_equal_labels():
    assert ep.Pool.from_labels(LABELS.astype(float), Y).predictions.tolist() == LABELS.tolist()
    assert ep.Pool.from_labels([[True, False]], [1, 0]).score() == 1
    assert ep.Pool.from_labels([["a", "b"]], pd.Series(["a", "b"], dtype="category")).score() == 1


@pytest.mark.parametrize("stranger", [-1, 1, 5, 256, 2**40])
def test_a_class_that_the_rows_lack_is_kept(stranger):
    pool = ep.Pool.from_labels([[0, 2, stranger]], [0, 2, 2])
    assert pool.classes.tolist() == sorted([0, 2, stranger])
    assert pool.classes[pool.predictions].tolist() == [[0, 2, stranger]]


def test_codes_given_for_labels_are_noticed():
    with pytest.warns(ep.EnspruneWarning, match="No member predicts 3.*never holds 0"):
        ep.Pool.from_labels(LABELS, Y + 1)


def test_a_mapping_or_a_table_names_the_members():
    columns = dict(zip("cab", LABELS, strict=True))
    for given in (columns, pd.DataFrame(columns)):
        pool = ep.Pool.from_labels(given, Y)
        assert pool.names == ("c", "a", "b")
        assert pool.predictions.tolist() == LABELS.tolist()


def test_probability_columns_follow_the_given_classes():
    pool = ep.Pool.from_probabilities([[[0.7, 0.1, 0.2]]], ["c"], classes=["c", "a", "b"])
    assert pool.predictions.tolist() == [[[0.1, 0.2, 0.7]]]
    assert pool.score() == 1


@pytest.mark.parametrize(("classes", "expected"), [(["n", "y"], 0.75), (["y", "n"], 0.25)])
def test_one_column_is_the_second_given_class(classes, expected):
    pool = ep.Pool.from_probabilities([[0.75]], ["y"], classes=classes)
    assert pool.predictions.tolist() == [[[1 - expected, expected]]]


def test_the_mean_decides_probabilities_and_the_vote_decides_labels():
    pool = ep.Pool.from_probabilities([[0.9], [0.4], [0.4]], [1], classes=[0, 1])
    assert pool.score() == 1
    assert ep.Pool.from_labels(pool.labels, [1], classes=[0, 1]).score() == 0


def test_a_tied_vote_goes_to_the_first_class_whatever_the_rounding():
    pool = ep.Pool.from_labels([["b"], ["b"], ["a"]], ["a"], member_weights=[0.1, 0.2, 0.3])
    assert pool.score() == 1


@pytest.mark.parametrize("kind", ["labels", "probabilities", "values"])
def test_subsets_of_rows_and_members_match_the_plain_mean(kind):
    pool = plain.random_pool(0, kind, weighted=True, member_weights=np.arange(1, 8))
    rows = np.array([5, 3, 60, 8, 9])
    part = pool.take(rows).take([4, 0, 2])
    assert part.combine([4, 1]) == pytest.approx(plain.joint(pool, [4, 1])[[9, 5, 60]])
    assert part.sample_weight.tolist() == pool.sample_weight[[9, 5, 60]].tolist()


def test_a_pool_is_read_only_and_leaves_the_input_writable():
    proba = PROBA.copy()
    pool = ep.Pool.from_probabilities(proba, Y, sample_weight=np.ones(4))
    for array in (pool.predictions, pool.y, pool.classes, pool.sample_weight, pool.labels):
        assert not array.flags.writeable
    with pytest.raises(AttributeError):
        pool.y = Y
    assert proba.flags.writeable
    assert pickle.loads(pickle.dumps(pool)).score() == pool.score()


def spoil(array, value):
    array = array.astype(object if value is None else float)
    array[1, 2] = value
    return dict(zip("abc", array, strict=True))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ep.Pool.from_labels(LABELS.T, Y), "first axis must be the members.*swap"),
        (lambda: ep.Pool.from_labels(LABELS.T.tolist(), Y), "first axis must be the members"),
        (lambda: ep.Pool.from_probabilities(PROBA.transpose(1, 0, 2), Y), "first axis"),
        (lambda: ep.Pool.from_labels({"a": Y, "b": Y[:3]}, Y), "'b' has 3 rows, but y has 4"),
        (lambda: ep.Pool.from_labels(spoil(LABELS, np.nan), Y), "'b' has a missing label.*row 2"),
        (lambda: ep.Pool.from_labels(spoil(LABELS, None), Y), "'b' has a missing label"),
        (lambda: ep.Pool.from_labels([["a", np.nan]], ["a", "b"]), "missing label"),
        (lambda: ep.Pool.from_probabilities(spoil(PROBA, np.nan), Y), "'b' holds nan.*row 2"),
        (lambda: ep.Pool.from_probabilities(spoil(PROBA, 0.9), Y), "'b'.*sum to 1"),
        (lambda: ep.Pool.from_probabilities([[0.5, 2.5]], [0, 1]), "'0' holds 2.5"),
        (lambda: ep.Pool.from_values(spoil(LABELS, np.inf), Y), "'b' holds inf at row 2"),
        (lambda: ep.Pool.from_labels(LABELS, Y.astype(str)), "label 0, 1, 2.*'0', '1', '2'"),
        (lambda: ep.Pool.from_labels({"a": Y, "b": Y.astype(str)}, Y), "'b'.*never match"),
        (lambda: ep.Pool.from_labels(LABELS, [0, 1, 7, 1], classes=[0, 1, 2]), "label 7.*0, 1, 2"),
        (lambda: ep.Pool.from_labels(LABELS, [0, "1", 2, 1]), "mixes labels"),
        (lambda: ep.Pool.from_labels(LABELS, [0, 1, np.nan, 1]), "y has a missing label"),
        (lambda: ep.Pool.from_labels(LABELS / 3, Y), "continuous.*from_probabilities"),
        (lambda: ep.Pool.from_labels(LABELS, Y / 3), "y holds continuous"),
        (lambda: ep.Pool.from_labels(PROBA, Y), "from_probabilities"),
        (lambda: ep.Pool.from_probabilities(PROBA, [0, 1, 1, 1]), "3 classes.*Pass classes"),
        (lambda: ep.Pool.from_probabilities(PROBA, Y, classes=[0, 1, 1]), "each label once"),
        (lambda: ep.Pool.from_labels(LABELS, PROBA[0]), "Multi-output"),
        (lambda: ep.Pool.from_labels([], Y), "at least one member"),
        (lambda: ep.Pool.from_labels(LABELS, Y, names="aab"), "'a' is repeated"),
        (lambda: ep.Pool.from_labels(LABELS, Y, names=["a"]), "1 names for 3"),
        (lambda: ep.Pool.from_labels(LABELS, Y, sample_weight=[1, -1, 1, 1]), "not negative"),
        (lambda: ep.Pool.from_labels(LABELS, Y, member_weights=[1, 1]), "3 members"),
        (lambda: ep.Pool.from_labels(LABELS, Y, bag_counts=LABELS.T), "bag_counts"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(ep.EnspruneError, match=message) as caught:
        build()
    assert isinstance(caught.value, ValueError)


def test_picks_become_weights():
    selection = ep.Selection.from_picks([2, 2, 0, 2])
    assert selection.indices.tolist() == [2, 0]
    assert selection.weights.tolist() == [0.75, 0.25]


@pytest.mark.parametrize("indices", [[], [1, 1], [-1], [0.5], [True, False], [[1]]])
def test_a_selection_needs_distinct_positions(indices):
    with pytest.raises(ep.EnspruneError):
        ep.Selection(indices)


def test_probability_tables_are_matched_to_classes_by_name():
    table = pd.DataFrame({"dog": [0.9, 0.1], "cat": [0.1, 0.9]})
    pool = ep.Pool.from_probabilities({"a": table, "b": table[["cat", "dog"]]}, ["dog", "cat"])
    assert pool.score(["a"]) == pool.score(["b"]) == 1
    with pytest.raises(ep.EnspruneError, match="'a' has the columns 'p', 'q'"):
        ep.Pool.from_probabilities({"a": table.set_axis(["p", "q"], axis=1)}, ["dog", "cat"])


def test_a_lone_column_named_for_the_first_class_is_not_read_as_the_second():
    members, y = {"a": pd.DataFrame({"cat": [0.9, 0.2, 0.3]})}, ["cat", "dog", "dog"]
    with pytest.raises(ep.EnspruneError, match=r"'a' has just.*classes=\['dog', 'cat'\]"):
        ep.Pool.from_probabilities(members, y)
    assert ep.Pool.from_probabilities(members, y, classes=["dog", "cat"]).score() == 1


@pytest.mark.parametrize("labelled", [dict, pd.Series])
def test_labelled_member_weights_go_by_name(labelled):
    members = {"a": [1, 1, 1], "b": [0, 0, 0]}
    pool = ep.Pool.from_values(members, [1, 2, 3], member_weights=labelled({"b": 3, "a": 1}))
    assert pool.member_weights.tolist() == [1, 3]
    with pytest.raises(ep.EnspruneError, match="names 'b', 'c', but the members are 'a', 'b'"):
        ep.Pool.from_values(members, [1, 2, 3], member_weights=labelled({"b": 3, "c": 1}))


def test_a_selection_follows_its_names_into_a_pool_in_another_order():
    members, y = {"a": [1, 1, 1], "b": [-3, -3, -3], "c": [9, 0, 9]}, [0, 0, 0]
    chosen = ep.select(ep.Pool.from_values(members, y), "caruana", metric="rmse")
    assert (chosen.names, chosen.weights.tolist()) == (("a", "b"), [0.75, 0.25])
    for other in (dict(reversed(members.items())), list(members.values())):
        assert ep.Pool.from_values(other, y).combine(chosen).tolist() == y
    with pytest.raises(ep.EnspruneError, match="No member is named 'a'"):
        ep.Pool.from_values({"c": y, "b": y}, y).combine(chosen)


@pytest.mark.parametrize("argument", ["labels", "y", "sample_weight"])
def test_masked_entries_are_refused(argument):
    given = {"labels": LABELS, "y": Y, "sample_weight": Y + 1}
    given[argument] = np.ma.masked_equal(given[argument], 1)
    with pytest.raises(ep.EnspruneError, match="masked entries"):
        ep.Pool.from_labels(**given)


def test_series_in_another_order_are_refused():
    with pytest.raises(ep.EnspruneError, match=r"'a'.*another order"):
        ep.Pool.from_labels({"a": pd.Series(Y)[::-1]}, pd.Series(Y))


def test_training_rows_are_scored_out_of_bag():
    # Each member is right on the rows that it saw; the last row is in both bags.
    labels, bags = [[0, 0, 1, 1], [1, 1, 1, 1]], [[1, 0, 0, 2], [0, 1, 1, 1]]
    pool = ep.Pool.from_labels(labels, [0, 1, 1, 1], bag_counts=bags)
    assert pool.score() == pytest.approx(1 / 3)
    with pytest.warns(ep.EnspruneWarning, match="training rows"):
        ep.diversity(pool)


@pytest.mark.parametrize("rows", [[3, 0], [-1, 1], [True, False, False, True]])
def test_a_block_is_the_same_part_of_the_predictions(rows):
    values = np.arange(12.0).reshape(3, 4)
    block = ep.Pool.from_values(values, np.zeros(4)).block(np.array([2, 0]), np.array(rows))
    assert block.tolist() == values[[2, 0]][:, rows].tolist()


@pytest.mark.parametrize("bad", [[0.5, 0.6], [np.nan, 1], [-0.1, 1.1]])
def test_bad_probabilities_are_found_in_any_row(bad):
    for row in range(7):
        proba = np.full((1, 7, 2), 0.5)
        proba[0, row] = bad
        with pytest.raises(ep.EnspruneError, match=f"at row {row}"):
            ep.Pool.from_probabilities(proba, np.arange(7) % 2)
