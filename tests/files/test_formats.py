import datetime
import gzip
import io
import random
import warnings
import zipfile
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from ensprune._io import column
from ensprune._io.tables import read_table
from ensprune._utils import source
from ensprune._utils.errors import EnspruneWarning, InputError

ROWS = [
    ["size", "weight", "city", "class"],
    [1, 2.5, "Köln", "NA"],
    [2, None, "Oslo", "None"],
    [0, 1.234, "Köln", "NA"],
    [4, -0.5, "Oslo", "None"],
]
CSV = pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_csv(index=False)
HEAD = """% It's a survey
@RELATION 'a survey'
@attribute size integer
@attribute 'weight' REAL % in kg
@attribute city {Köln, 'Oslo'}
@attribute class {NA,None}
@data
"""
ARFF = HEAD + "1,2.5,Köln,NA\n%\n2,?,'Oslo',None % odd\n\n0, 1.234, \"Köln\", NA\n4,-.5,Oslo,None\n"
KEEL = """@relation survey
@attribute size integer[0,4]
@attribute weight real [-0.5, 2.5]
@attribute city{Köln, Oslo}
@attribute class {NA, None}
@inputs size, weight, city
@outputs class
@data
""" + CSV.split("\n", 1)[1].replace(",,", ",<null>,").replace(",", ", ")
TEXTS = {
    "arff": ARFF,
    "sparse": HEAD + "{0 1, 1 2.5}\n{0 2,1 ?,2 'Oslo',3 None}\n{1 1.234}\n4 -0.5\t'Oslo' None\n",
    "keel": KEEL,
}


def workbook(*sheets, hidden=()):
    book = pytest.importorskip("openpyxl").Workbook()
    book.remove(book.active)
    for number, rows in enumerate(sheets, 1):
        sheet = book.create_sheet(f"Part {number}")
        sheet.sheet_state = "hidden" if number in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def edited(data, change):
    """The workbook with `change` applied to the XML of its first sheet."""
    stream, before = io.BytesIO(), zipfile.ZipFile(io.BytesIO(data))
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as after:
        for name in before.namelist():
            part = before.read(name)
            after.writestr(name, change(part) if name.endswith("sheet1.xml") else part)
    return stream.getvalue()


def parquet():
    pytest.importorskip("pyarrow")
    return pd.DataFrame(ROWS[1:], columns=ROWS[0]).to_parquet()


@pytest.fixture
def same(read):
    def check(table):
        assert (table.columns, table.target()) == (ROWS[0], "class")
        pd.testing.assert_frame_equal(table.features(["class"]), read(CSV).features(["class"]))
        assert table.labels("class").tolist() == ["NA", "None"] * 2

    return check


@pytest.mark.parametrize("name", TEXTS)
def test_arff_and_keel_read_like_the_csv(read, same, name):
    text = TEXTS[name]
    same(read(gzip.compress(text.encode())))
    for encoding, end in [("utf-8-sig", "\r\n"), ("utf-16", "\n"), ("utf-8", "\r")]:
        same(read(text.replace("\n", end).encode(encoding)))
    with pytest.warns(EnspruneWarning, match="windows-1252"):
        same(read(text.encode("cp1252")))


def test_arff_gives_back_any_quoted_text(read):
    rng = random.Random(0)
    words = ["a" + "".join(rng.choices("a ,%'\"\\{}?@", k=6)) + "z" for _ in range(300)]
    quoted = ["'" + word.replace("\\", "\\\\").replace("'", "\\'") + "'" for word in words]
    forms = ["{0},1 % {0}\n", "{{0 {0}, 1 1}}\n"]
    rows = "".join(rng.choice(forms).format(word) for word in quoted)
    table = read("@relation r\n@attribute 'a b' string\n@attribute n real\n@data\n" + rows)
    assert table.texts("a b").tolist() == words


def test_keel_says_which_columns_are_the_target_and_the_features(read):
    table = read(KEEL.replace("size, weight, city", "weight, class").replace("s class", "s city"))
    assert (table.target(), table.target("4")) == ("city", "class")
    assert list(table.features([table.target()])) == ["weight", "class"]
    with pytest.raises(InputError, match=r"several outputs.*--target"):
        read(KEEL.replace("@outputs class", "@outputs class, city")).target()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD, "no rows"),
        (HEAD + "1,2,Oslo\n", "line 8: 3 values, but 4"),
        (HEAD + "1,2,Oslo,No\n", "line 8, column 'class': 'No' is not among"),
        (HEAD + "1,big,Oslo,NA\n", "line 8, column 'weight': 'big' is not a number"),
        (HEAD + "1,2,'Oslo,NA\n", "line 8.*quotation"),
        (HEAD + "1,2,Oslo,NA,{3}\n", "line 8.*weight"),
        (HEAD + "{0 1}, {3}\n", "line 8.*weight"),
        (HEAD + "{4 1}\n", "line 8.*0 to 3"),
        (HEAD + "{0 1, 0 2}\n", "line 8.*once"),
        (ARFF.replace("REAL", "relational"), "line 4"),
        (ARFF.replace("@data\n", ""), "line 7.*@data"),
        (KEEL.replace("@outputs class", "@outputs kind"), "line 7.*'kind'"),
    ],
)
def test_bad_arff_says_what_and_where(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("A11 x A34 6 good\nA12 y A32 48 bad\nA11 x A32 12 good\n", "A11 x A34 6 good"),
        (' 18.0  8  ?\t"a b"\n 15.5  6  3\t"a b"\n', "18.0 8 ? a b"),
        ("1.5 a\n2.5 a\n", "1.5 a"),
        ("1.5, low, a\n2.5, low, a\n\n", "1.5 low a"),
    ],
)
def test_uci_data(tmp_path, text, first):
    (tmp_path / "set.data").write_text(text)
    table = read_table(tmp_path / "set.data")
    cells = [table.texts(name)[0] for name in table.columns]
    assert (" ".join(cells), table.has_header) == (first, False)
    assert len(cells) == len(first.replace("a b", "name").split())


def test_workbooks_read_like_the_csv(read, same):
    same(read(gzip.compress(workbook(ROWS))))
    same(read(workbook(ROWS), decimal=","))
    same(read(workbook([], ROWS, [["a", "b"], [1, 2]], hidden=[3])))
    same(read(workbook([["Survey"], ["Year", 2024], [], *ROWS[:3], [], *ROWS[3:]])))
    same(read(workbook([[], ["Survey"], *([None, *row] for row in ROWS)])))
    same(read(workbook([[None, *ROWS[0]], *([i, *row] for i, row in enumerate(ROWS[1:]))])))
    same(read(workbook([[None if v is None else str(v) for v in row] for row in ROWS])))
    same(read(edited(workbook(ROWS), lambda xml: xml.replace(b"A1:D5", b"A1:B2"))))


def test_several_sheets(read, same):
    two = workbook([["a", "b"], [1, 2]], ROWS)
    with pytest.raises(InputError, match=r"'Part 1', 'Part 2'.*--sheet"):
        read(two)
    with pytest.raises(InputError, match="no single sheet '3'"):
        read(two, sheet="3")
    same(read(two, sheet="part 2"))
    same(read(two, sheet="2"))
    with pytest.warns(EnspruneWarning, match="'Part 2' is read"):
        same(read(workbook([["Read me"], ["Made in May"]], ROWS)))


def test_typed_cells(read):
    day = datetime.date(2024, 2, 1)
    table = read(workbook([["n", "flag", "day", "y"], [1e-7, True, day, 1], [2, False, day, "1"]]))
    assert table.numbers("n").tolist() == [1e-7, 2]
    assert table.labels("flag").tolist() == [True, False]
    assert (table.texts("day")[0], table.labels("y").tolist()) == ("2024-02-01", [1, 1])
    typed = workbook([["n", "y"], [1.5, "a"], ["1,250", "b"]])
    with pytest.raises(InputError, match=r"A3.*--decimal"):
        read(typed)
    assert read(typed, decimal=",").numbers("n").tolist() == [1.5, 1.25]


def test_formulas_give_their_stored_results(read):
    data = workbook([["n", "y"], [1, "a"], ["=A2+1", "b"]])
    with pytest.raises(InputError, match=r"A3.*no stored result"):
        read(data)

    def stored(value, kind=b"n"):
        def change(xml):
            before, rest = xml.split(b'<c r="A3"')
            cell = b'<c r="A3" t="%s"><f>A2+1</f><v>%s</v>' % (kind, value)
            return before + cell + rest[rest.index(b"</c>") :]

        return read(edited(data, change)).features()["n"]

    assert stored(b"2").tolist() == [1, 2]
    assert np.isnan(stored(b"", b"str")[1])
    with pytest.warns(EnspruneWarning, match="every formula gives 0"):
        stored(b"0")


def test_a_workbook_that_unpacks_too_far_is_never_parsed(read, monkeypatch):
    data = edited(workbook(ROWS), lambda _: b"<" * 10**6)
    monkeypatch.setattr(source, "MAX_BYTES", 10**5)
    assert len(data) < 10**5
    with pytest.raises(InputError, match="over 100,000 bytes"):
        read(data)


def test_parquet_that_unpacks_too_far(read, monkeypatch):
    pytest.importorskip("pyarrow")
    data = pd.DataFrame({"a": ["x" * 10**6]}).to_parquet(compression="gzip")
    monkeypatch.setattr(source, "MAX_BYTES", 10**5)
    assert len(data) < 10**5
    with pytest.raises(InputError, match="over 100,000 bytes"):
        read(data)


@pytest.mark.parametrize("make", [lambda: CSV, lambda: ARFF, lambda: workbook(ROWS), parquet])
@pytest.mark.parametrize("limit", ["cells", "columns", "classes"])
def test_limits_hold_in_every_format(read, same, monkeypatch, make, limit):
    same(read(make()))
    monkeypatch.setattr(column if limit == "classes" else source, f"MAX_{limit.upper()}", 1)
    with pytest.raises(InputError, match=f"over 1 {limit}|2 {limit}, and the limit is 1"):
        read(make()).labels("class")


def test_damaged_arff_and_workbooks_raise_only_input_errors(read):
    rng = random.Random(0)
    pieces = [b"", b"9999999", b"@data", b"\xff", *(c.encode() for c in "\"'\\,{}%?@<>\t\n 0²")]

    def damage(data):
        data = bytearray(data)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.choice([0, 1, 3, 30])] = rng.choice(pieces)
        return bytes(data)

    book, accepted = workbook(ROWS), 0
    files = [damage(text.encode()) for text in TEXTS.values() for _ in range(300)]
    files += [edited(book, damage) for _ in range(30)] + [damage(book) for _ in range(30)]
    for data in files:
        with suppress(InputError), warnings.catch_warnings():
            warnings.simplefilter("ignore", EnspruneWarning)
            table = read(data)
            assert len(table.features()) == len(table.labels(table.target())) == len(table)
            accepted += 1
    assert accepted > 50
