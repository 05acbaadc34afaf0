import gzip
import random
import warnings
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from ensprune._io.tables import read_table
from ensprune._utils import source
from ensprune._utils.errors import EnspruneWarning, InputError

CLEAN = "size,weight,city,class\n1,2.5,Köln,a\n2,,Oslo,b\n3,1200.25,Köln,a\n4,-0.5,Oslo,b\n"
HEAD, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
INDEXED = "".join(f"{i},{line}\n" for i, line in enumerate(BODY.splitlines(), 1))
FEATURES = {
    "size": pd.Series([1.0, 2, 3, 4]),
    "weight": pd.Series([2.5, np.nan, 1200.25, -0.5]),
    "city": pd.Series(["Köln", "Oslo"] * 2, dtype=object),
}
SAVED = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode()),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",,", ",?,").replace(",", "   "),
    "decimal commas": GERMAN,
    "grouped with points": GERMAN.replace("1200", "1.200"),
    "grouped with commas": CLEAN.replace("1200.25", '"1,200.25"'),
    "excel hint": "sep=;\r\n" + GERMAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-32")},
    "utf-16-be": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n"),
    "title": "Survey\nMade in May, by us\n\n" + CLEAN,
    "padded title": "Survey,,,\nYear,2024,,\n,,,\n" + CLEAN,
    "markdown fence": f"```csv\n{CLEAN}```\n",
    "comment": "# a, b, c, d, e\n" + CLEAN,
    "padded cells": CLEAN.replace(",", " , "),
    "trailing delimiters": CLEAN.replace("\n", ",\n"),
    "trailing delimiters below the header": HEAD + "\n" + BODY.replace("\n", ",\n"),
    "trailing delimiter in the header": HEAD + ",\n" + BODY,
    "pandas index": f",{HEAD}\n{INDEXED}",
    "pandas index saved again": f"Unnamed: 0,{HEAD}\n{INDEXED}",
    "row names from R": f"{HEAD}\n{INDEXED}",
    "repeated header": CLEAN.replace("3,", HEAD + "\n3,"),
    "negative in brackets": CLEAN.replace("-0.5", "(0.5)"),
    "trailing minus": GERMAN.replace("-0,5", "0,5-"),
    "full-width digits": CLEAN.replace("2.5", "\uff12\uff0e\uff15"),
    "minus sign": CLEAN.replace("-", "−"),
    **{gap: CLEAN.replace(",,", f",{gap},") for gap in ("?", "NA", "#N/A", "null", "-")},
}


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, name):
    table = read(SAVED[name])
    assert table.columns == HEAD.split(",")
    pd.testing.assert_frame_equal(table.features(["class"]), pd.DataFrame(FEATURES))
    assert table.labels("class").tolist() == list("abab")


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        (BODY, 4),
        (GERMAN.split("\n", 1)[1], 4),
        ("1.5,2,x\n", 1),
        ("a,x\nb,y\na,y\nb,x\n", 4),
        ("0\n1\n0\n", 3),
        ("cat\ndog\ncat\n", 3),
        ("label\ncat\ndog\ncat\n", 3),
        ("0,1,class\n0.5,1.5,a\n2.5,3.5,a\n", 2),
        ("colour,class\nred,a\nblue,b\n", 2),
        ('p\n0.5\n""\n0.25\n', 3),
    ],
)
def test_no_row_is_lost_or_gained(read, text, rows):
    assert len(read(text)) == rows


@pytest.mark.parametrize(
    ("content", "message", "option", "first"),
    [
        ("a;b\n1.234;x\n2.500;y\n", "line 2.*--decimal", {"decimal": ","}, [1234, 2500]),
        ('a,b\n"1,234",x\n"2,500",y\n', "line 2.*--decimal", {"decimal": "."}, [1234, 2500]),
        ("2019,2020\n1.5,2.5\n3.5,4.5\n", "--no-header", {"header": True}, [1.5, 3.5]),
        ("1.5,x\n2.5,3\n", "--header", {"header": True}, [2.5]),
        ("a;b,c\n1;x,y\n2;x,y\n", "--delimiter", {"delimiter": ";"}, [1, 2]),
        ("a,b\n7,1\n".encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}, [7]),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(read, content, message, option, first):
    with pytest.raises(InputError, match=message):
        read(content).features()
    assert read(content, **option).features().iloc[:, 0].tolist() == first


def test_an_encoding_that_is_not_unicode_is_named(read):
    with pytest.warns(EnspruneWarning, match="read as windows-1252.*--encoding"):
        table = read(CLEAN.encode("cp1252"))
    pd.testing.assert_frame_equal(table.features(["class"]), pd.DataFrame(FEATURES))
    assert read("a,b\nЖилищ,1\n".encode("cp1251"), encoding="cp1251").texts("a") == ["Жилищ"]


@pytest.mark.parametrize("encoding", ["utf-8", "klingon", "hex"])
def test_an_encoding_that_was_given_is_never_swapped_for_another(read, encoding):
    with pytest.raises(InputError, match=f"{encoding}.*--encoding"):
        read(CLEAN.encode("cp1252"), encoding=encoding)


def test_other_columns_settle_the_decimal_mark(read):
    assert read("a;b\n1.234;0,5\n").numbers("a") == [1234]
    assert read("a;b\n1.234;0.5\n").numbers("a") == [1.234]
    assert read("a,b\n1.234,x\n").numbers("a") == [1.234]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        (HEAD, "no rows"),
        (CLEAN + "\n5,1\n", "line 7: 2 cells, but line 1 has 4"),
        (CLEAN + "5,1,5,Oslo,\n", "line 6: 5 cells"),
        ("1,2\n" + BODY, "line 2"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "line 2: 3 cells"),
        (CLEAN + '5,1,"Oslo,a\n6,1,Oslo,b\n', "line 6.*quotation"),
        (CLEAN + "5,heavy,Oslo,a\n", "line 6, column 'weight': 'heavy'"),
        (CLEAN + "5,1e999,Oslo,a\n", "line 6.*finite"),
        (CLEAN + '5,"1,5",Oslo,a\n', "one decimal mark"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (b"PK\x03\x04", "workbook"),
        (b"% notes\n@relation r\n", "no rows"),
        (b"abc,d\n1,\x00\x01\n", "binary"),
    ],
)
def test_a_bad_file_says_what_and_where(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content).features()


def test_a_path_that_is_no_file(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="folder"):
        read_table(tmp_path)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_CELLS", "MAX_COLUMNS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(source, limit, 3)
    with pytest.raises(InputError, match=r"(over|limit is) 3\b"):
        read(gzip.compress(CLEAN.encode()))


def test_amounts_do_not_become_categories_silently(read):
    with pytest.warns(EnspruneWarning, match="'12%'.*categories"):
        read("a,b\n12%,1\n15%,2\n").features()


def test_find(read):
    table = read("a,a,Big Name,2\n1,2,3,4\n")
    assert table.columns == ["a", "a.1", "Big Name", "2"]
    assert [table.find(key) for key in (" big  NAME", "2", "1")] == ["Big Name", "2", "a"]
    with pytest.raises(InputError, match="several columns"):
        table.find("a")
    with pytest.raises(InputError, match=r"no column '5'.*'Big Name'"):
        table.find("5")
    with pytest.raises(InputError, match="row index"):
        read(SAVED["pandas index"]).find("2")


@pytest.mark.parametrize(
    ("cells", "classes", "expected"),
    [
        ("NA None hid hId", None, ["NA", "None", "hid", "hId"]),
        ("1 1.0 -2", None, [1, 1, -2]),
        ("01 1 01", None, ["01", "1", "01"]),
        ("True FALSE", None, [True, False]),
        ("9007199254740993 9007199254740992", None, [2**53 + 1, 2**53]),
        ('1 1.0 "1" 2', [1, 2], [1, 1, 1, 2]),
        ("1 2", [1.0, 2.0], [1.0, 2.0]),
        ("1.0 x", ["1", "x"], ["1", "x"]),
        ("TRUE false", [False, True], [True, False]),
        ("a b", [" a", " b"], [" a", " b"]),
    ],
)
def test_labels_keep_their_meaning(read, cells, classes, expected):
    table = read("x,y\n" + "".join(f"0,{cell}\n" for cell in cells.split()))
    assert repr(table.labels("y", classes).tolist()) == repr(expected)


@pytest.mark.parametrize(
    ("cells", "classes", "message"),
    [
        (["hid", "hId"], ["hid", "had"], "line 3.*'hId'.*'hid', 'had'"),
        (["1.0"], ["1", "01"], "line 2.*'1.0'"),
        (["a", ""], None, "line 3.*missing label"),
        (["a", ""], ["a"], "line 3.*missing label"),
        (["0.5", "1.7", "2.2"], None, "continuous"),
        (range(50), None, "continuous"),
    ],
)
def test_bad_labels(read, cells, classes, message):
    table = read("x,y\n" + "".join(f"0,{cell}\n" for cell in cells))
    with pytest.raises(InputError, match=message):
        table.labels("y", classes)


def test_text_that_looks_the_same_is_the_same(read):
    usual, odd = "Köln Süd", ["Ko\u0308ln Su\u0308d", "Köln\u00a0Süd"]
    table = read("x,y\n" + "".join(f"{text},{text}\n" for text in [usual, *odd]), header=True)
    assert table.features()["x"].tolist() == table.labels("y").tolist() == [usual] * 3
    for known in (usual, *odd):
        assert table.labels("y", [known, "Oslo"]).tolist() == [known] * 3


def test_a_lone_misspelt_label_stays_a_class_with_a_warning(read):
    with pytest.warns(EnspruneWarning, match=r"line 7.*'Good'.*'good'"):
        assert read("x,y\n" + "0,good\n" * 5 + "0,Good\n").labels("y")[-1] == "Good"


def test_numbers_may_not_be_missing(read):
    with pytest.raises(InputError, match=r"line 3.*empty cell"):
        read(CLEAN).numbers("weight")


def test_damaged_files_raise_only_input_errors(read):
    rng = random.Random(0)
    files = [text.encode() if isinstance(text, str) else text for text in SAVED.values()]
    pieces = [b"", b"1e9999", b"\xff", b"\0", *(c.encode() for c in "\",;\t\n\r .-'#9é²\u00a0")]
    accepted = 0
    for _ in range(1500):
        data = bytearray(rng.choice(files))
        for _ in range(rng.randint(1, 5)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.choice([0, 1, 3, 60])] = rng.choice(pieces)
        with suppress(InputError), warnings.catch_warnings():
            warnings.simplefilter("ignore", EnspruneWarning)
            table = read(bytes(data), header=rng.choice([None, None, True, False]))
            assert len(table.features()) == len(table.labels(table.columns[-1])) == len(table)
            accepted += 1
    assert accepted > 100


def test_public_sets_read_as_pandas_reads_them(shared_data):
    for path in [shared_data / "large/nursery.csv.gz", *shared_data.glob("uci37/b*.gz")]:
        plain = pd.read_csv(path)
        table = read_table(path)
        assert table.labels("class").tolist() == plain.pop("class").tolist()
        pd.testing.assert_frame_equal(
            table.features(["class"]), plain, check_dtype=False, rtol=1e-12
        )


@pytest.mark.parametrize("units", ["-,,-,,kg", "cm,cm,,,", "-,-,-,-,"])
def test_a_row_of_units_is_refused(read, units):
    with pytest.raises(InputError, match=r"line 2: .* units"):
        read(f"a,b,c,d,y\n{units}\n" + "1.5,2,3,4,x\n2.5,3,4,5,z\n" * 3)


def test_a_first_row_of_gaps_is_data(read):
    assert len(read("a,b,y\n?,,x\n" + "1.5,2,x\n2.5,3,z\n" * 3)) == 7


def test_parquet_reads_back_exactly(read):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"a": [1.234, np.nan, 1 / 3], "b": ["1,5", "x", "NA"]}, index=[7, 3, 4])
    table = read(frame.to_parquet(), decimal=",")
    np.testing.assert_array_equal(table.features()["a"], frame["a"])
    assert (table.columns, list(table.labels("b"))) == (["a", "b"], ["1,5", "x", "NA"])
    with pytest.raises(InputError, match="damaged"):
        read(frame.to_parquet()[:-20])


def test_one_column_with_a_delimiter_after_each_cell(read):
    table = read("label,\nyes,\nno,\nyes,\nno,\n")
    assert table.columns == ["label"]
    assert table.labels("label").tolist() == ["yes", "no", "yes", "no"]
