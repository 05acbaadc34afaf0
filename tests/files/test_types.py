"""Values keep their meaning: in formats that declare types, and far down a long file."""

import csv
import io
import random

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from ensprune._io import delimited
from ensprune._io.matching import features_for
from ensprune._io.output import table_text
from ensprune._utils.errors import EnspruneWarning, InputError

CODES = ["007", "7", "NA", " 7", "7.0", "?"]


def parquet(frame):
    pytest.importorskip("pyarrow")
    return frame.to_parquet()


def workbook(frame):
    pytest.importorskip("openpyxl")
    frame.to_excel(stream := io.BytesIO(), index=False)
    return stream.getvalue()


def arff(frame):
    values = ",".join(map(repr, frame.code.dropna().unique()))
    rows = "".join(f"{'?' if pd.isna(code) else repr(code)},1\n" for code in frame.code)
    return f"@relation r\n@attribute code {{{values}}}\n@attribute n real\n@data\n{rows}"


@pytest.mark.parametrize("save", [parquet, arff, workbook])
def test_declared_text_stays_distinct_and_present(read, save):
    frame = pd.DataFrame({"code": pd.Series([*CODES, None], dtype=object), "n": 1.5})
    features = read(save(frame)).features()
    assert features.code[:-1].tolist() == CODES
    assert pd.isna(features.code.iloc[-1])
    assert read(save(frame[:-1])).labels("code").tolist() == CODES


@pytest.mark.parametrize("save", [parquet, arff])
def test_declared_text_that_loses_nothing_as_numbers_is_numeric(read, save):
    assert read(save(pd.DataFrame({"code": ["1", "2", "10"]}))).features().code.sum() == 13
    assert read(save(pd.DataFrame({"code": ["1", "1.0"]}))).labels("code").tolist() == ["1", "1.0"]


def test_declared_text_is_not_taken_for_a_similar_category(read):
    known = pd.DataFrame({"code": ["007", "x"]})
    model = make_pipeline(OneHotEncoder(), DecisionTreeClassifier()).fit(known, [0, 1])
    given = ["007", "x", "007", "7", "NA"]
    assert features_for(read(parquet(pd.DataFrame({"code": given}))), model).code.tolist() == given


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["p", "q", "p"], name="site"),
        pd.RangeIndex(5, 8, name="site"),
        pd.MultiIndex.from_arrays([["p", "q", "p"], [0.5, 1.5, 2.5]], names=["site", None]),
    ],
)
def test_a_parquet_index_is_neither_target_nor_feature(read, index):
    table = read(parquet(pd.DataFrame({"x": [1.5, 2, 3], "y": list("aba")}, index)))
    assert (table.target(), list(table.features(["y"]))) == ("y", ["x"])
    assert table.texts("site").tolist() == list(map(str, index.get_level_values("site")))


def test_large_integers_in_parquet_keep_every_digit(read):
    ids = pd.array([2**53 + 1, None], "Int64")
    assert read(parquet(pd.DataFrame({"id": ids}))).texts("id").tolist() == [str(2**53 + 1), ""]


@pytest.mark.parametrize("row", ["5%,b% note, more", "5%,b %", "5%,'b'%x", "{0 5%,1 b}% x"])
def test_an_arff_comment_may_touch_the_last_value(read, row):
    table = read(f"@relation r\n@attribute s string\n@attribute y {{a,b}}% c\n@data% c\n{row}\n")
    assert [*table.texts("s"), *table.texts("y")] == ["5%", "b"]


SALES = "shop,units,price,y\n" + "".join(f"s{i % 3},{i},{i}.25,{'ab'[i % 2]}\n" for i in range(8))


@pytest.mark.parametrize(
    "last", ["Total,28,30,", ",28,30,", "Summe,28,,", "TOTAL:,28,30,a", "Average,3.5,3.75,"]
)
def test_a_row_of_totals_is_skipped(read, last):
    with pytest.warns(EnspruneWarning, match="line 10: the last row holds totals"):
        table = read(SALES + last)
    pd.testing.assert_frame_equal(table.features(), read(SALES).features())


@pytest.mark.parametrize("save", [parquet, workbook, lambda frame: frame.to_csv()])
def test_totals_as_pandas_adds_them(read, save):
    frame = pd.DataFrame(np.arange(60).reshape(30, 2) + 0.5, columns=["a", "b"]).rename(str)
    frame.loc["Total"] = frame.sum()
    with pytest.warns(EnspruneWarning, match="totals"):
        table = read(save(frame))
    assert (len(table), table.columns) == (30, ["a", "b"])


@pytest.mark.parametrize("last", ["Total,4,1.25,a", "s1,28,1.25,a", "s1,,,a", "All,2,9.5,b"])
def test_a_row_that_only_resembles_totals_is_kept(read, last):
    assert len(read(SALES + last)) == 9


@pytest.mark.parametrize("save", [parquet, workbook, lambda frame: frame.to_csv(index=False)])
def test_a_cell_too_large_for_float32(read, save):
    table = read(save(pd.DataFrame({"a": [0.5, -1e39, 1.5], "b": [0.5, 3.4e38, 1]})))
    with pytest.raises(InputError, match=r"line [23], column 'a': '-1e\+39' is too large"):
        table.features()
    assert table.features(["a"]).b[1] == 3.4e38


@pytest.fixture
def long_file(monkeypatch):
    """Lines of a file that spans several blocks, and the table that they spell."""
    monkeypatch.setattr(delimited, "_FEW_ROWS", 25)
    monkeypatch.setattr(delimited, "_MANY_ROWS", 30)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 200)
    rng = np.random.default_rng(0)
    ids = [f"{i:04}" for i in range(100)]
    frame = pd.DataFrame({"id": ids, "x": rng.normal(size=100), "y": rng.choice(["a", "b"], 100)})
    return frame.to_csv(index=False).splitlines(), frame


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_plain_file_is_not_copied(read, long_file, monkeypatch, end):
    lines, frame = long_file
    monkeypatch.setattr(delimited, "_joined", None)
    table = read(end.join([*lines, ""]))
    assert table.numbers("x").tolist() == frame.x.tolist()
    assert table.texts("id").tolist() == frame.id.tolist()
    assert table.texts("y").tolist() == frame.y.tolist()
    with pytest.raises(InputError, match=r"line 102.*finite"):
        read(end.join([*lines, "1,inf,a", ""])).features()


@pytest.mark.parametrize("extra", ["", ",,", " , ,", "id,x,y"])
def test_a_late_irregular_line_changes_nothing(read, long_file, extra):
    lines, frame = long_file
    table = read("\n".join([*lines[:70], extra, *lines[70:], extra, ""]))
    assert table.numbers("x").tolist() == frame.x.tolist()
    assert table.texts("id").tolist() == frame.id.tolist()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2", "2 cells"),
        ("1,2,a,", "4 cells"),
        ('1,2,"a', "quotation"),
        ("1,2\0,a", "binary"),
        ("1,True,a", "not a number"),
        ("1,inf,a", "finite"),
    ],
)
def test_a_late_fault_is_named_wherever_it_falls_in_a_block(read, long_file, row, message):
    lines, _ = long_file
    for line in range(64, 68):
        with pytest.raises(InputError, match=f"line {line + 2}.*{message}"):
            read("\n".join([*lines[:line], "", row, *lines[line:]])).features()


def test_the_first_accent_may_come_late(read):
    text = "x,y\n" + "1.5,plain\n" * 20_000 + "2.5,Köln\n"
    assert read(text).texts("y")[-1] == "Köln"
    with pytest.warns(EnspruneWarning, match="windows-1252"):
        assert read(text.encode("cp1252")).texts("y")[-1] == "Köln"


def test_printed_tables_spell_out_direction_overrides():
    assert table_text(pd.DataFrame({"é\u202e": ["a\u2066"]})) == "é\\u202e\na\\u2066\n"


@pytest.mark.parametrize("word", ["Åre", "°C", "ñu", "a\u202eb"])
@pytest.mark.parametrize("rows", [3, 60])
def test_utf_8_is_never_taken_for_another_encoding(read, word, rows):
    words = [f"{word}{i}" for i in range(rows)]
    assert read("\n".join(["y", *words]), header=True).texts("y").tolist() == words


@pytest.mark.parametrize("seed", range(40))
def test_cells_and_lines_are_those_that_the_csv_module_finds(read, monkeypatch, seed):
    rng = random.Random(seed)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", rng.choice([1, 30, 10_000]))
    letters = rng.choice(["aé€ ", 'a,;"€', 'a,"\n😀'])
    words = ["w" + "".join(rng.choices(letters, k=4)) + "z" for _ in range(60)]
    rows = [
        [word, repr(rng.random()), other] for word, other in zip(words, words[::-1], strict=True)
    ]
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator=rng.choice(["\n", "\r\n"]))
    writer.writerow(["a", "x", "b"])
    lines = []
    for row in rows:
        stream.write("\n" * (seed % 2) * rng.randrange(2))
        lines.append(stream.getvalue().count("\n") + 1)
        writer.writerow(row)
    table = read(stream.getvalue())
    assert np.column_stack([table.texts(name) for name in "axb"]).tolist() == rows
    assert table.numbers("x").tolist() == [float(row[1]) for row in rows]
    assert table.column("x").lines.tolist() == lines


@pytest.mark.parametrize("names", ["abc", "ab", "ba", "bc"])
def test_a_model_that_works_in_place_cannot_change_the_table(read, names):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 3)), columns=list("abc"))
    wanted = frame[list(names)]
    model = make_pipeline(StandardScaler(copy=False), DecisionTreeClassifier())
    X = features_for(read(frame.to_csv(index=False)), model.fit(wanted.copy(), frame.a > 0))
    model.predict(X)
    pd.testing.assert_frame_equal(X, wanted, check_exact=True)
