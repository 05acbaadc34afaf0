import errno
import random

import numpy as np
import pandas as pd
import pytest

from ensprune._io import output
from ensprune._io.options import ReadOptions
from ensprune._io.output import table_text, write_table
from ensprune._io.tables import read_table
from ensprune._utils.atomic import atomic, check_output, write_text
from ensprune._utils.errors import InputError


def test_an_input_is_never_an_output(tmp_path):
    data, soft, hard = (tmp_path / name for name in ("data", "soft", "hard"))
    data.write_text("x")
    soft.symlink_to(data)
    hard.hardlink_to(data)
    for path in (data, soft, hard):
        with pytest.raises(InputError, match="overwrite"):
            check_output(path, [data])
    check_output(tmp_path / "new", [data, None])
    assert set(tmp_path.iterdir()) == {data, soft, hard}


@pytest.mark.parametrize(("name", "message"), [("", "is a folder"), ("a/b", "no folder")])
def test_a_place_that_cannot_be_written(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        check_output(tmp_path / name)


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(OSError(errno.ENOSPC, "No space"), InputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_the_old_file_alone(tmp_path, failure, seen):
    path = tmp_path / "out"
    path.write_text("old")

    def fail():
        with atomic(path) as temporary:
            temporary.write_text("half")
            raise failure

    with pytest.raises(seen):
        fail()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_permissions_and_links_are_as_with_a_plain_write(tmp_path):
    plain, ours, link = (tmp_path / name for name in ("plain", "ours", "link"))
    plain.touch()
    write_text("a", ours)
    assert ours.stat().st_mode == plain.stat().st_mode
    ours.chmod(0o600)
    link.symlink_to(ours)
    write_text("b", link)
    assert (ours.read_text(), ours.stat().st_mode & 0o777) == ("b", 0o600)


def test_only_formulas_are_escaped():
    plain, formulas = ["<=50K", "-1", "+", "--", "+1.5"], ["=1+1", "@SUM(A1)", "-2+3", "+cmd|x"]
    text = table_text(pd.DataFrame({"=h": plain + formulas})).replace('"', "")
    assert text.split() == ["'=h", *plain, *(f"'{formula}" for formula in formulas)]
    assert table_text(pd.DataFrame({"a": [-1], "b": ["\x1b[2J"]})) == "a,b\n-1,\\x1b[2J\n"


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz"])
def test_floats_and_labels_come_back_exactly(tmp_path, name):
    rng, floats = random.Random(0), np.random.default_rng(0)
    for _ in range(60):
        words = ["".join(rng.choices("=+-@'\",;|\t\n aé1", k=rng.randint(0, 5))) for _ in range(5)]
        labels = [(word + "z").strip() for word in words]
        values = floats.normal(size=5) * 10.0 ** floats.integers(-300, 300, 5)
        write_table(pd.DataFrame({"=y": labels, "p": values}), tmp_path / name)
        table = read_table(tmp_path / name)
        assert table.labels("=y").tolist() == labels
        assert table.numbers("p").tolist() == values.tolist()
        write_table(pd.DataFrame({"y": labels}), tmp_path / name)
        assert read_table(tmp_path / name, ReadOptions(header=True)).labels("y").tolist() == labels


@pytest.mark.parametrize("names", ["l", "d", "bi", "ldsbi"])
def test_a_table_is_written_as_pandas_writes_it(monkeypatch, names):
    monkeypatch.setattr(output, "_CHUNK_ROWS", 7)
    rng = np.random.default_rng(0)
    columns = {
        "l": rng.choice(["a", 'say "b"', "c,d", "e\nf", None], 30),
        "d": np.where(rng.random(30) < 0.2, np.nan, rng.normal(size=30) * 1e17),
        "s": rng.random(30, np.float32),
        "b": rng.random(30) < 0.5,
        "i": rng.integers(-5, 5, 30),
    }
    frame = pd.DataFrame(columns)[list(names)]
    assert table_text(frame) == frame.to_csv(index=False, lineterminator="\n")


def test_csv_is_not_written_under_another_formats_name(tmp_path):
    with pytest.raises(InputError, match=r"Use \.csv"):
        write_table(pd.DataFrame({"a": [1]}), tmp_path / "a.xlsx")
