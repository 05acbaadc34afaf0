"""The built-in studies' data: from a stand-in for its public homes, and as published files."""

import gzip
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import ensprune as ep
from ensprune._cli import main
from ensprune._study import datasets, download, summary
from ensprune._study.gathering import gather
from ensprune._study.sources import published
from ensprune._study.spec import built_in, load

STUDY = load("zhang2014")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        home = self.server.home
        url = "https:/" + self.path
        home.asked.append(url)
        if url not in home.files:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Length", str(len(home.files[url]) + home.withheld))
        self.end_headers()
        self.wfile.write(home.files[url])

    def log_message(self, *arguments):
        pass


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every download in this file goes to a server of our own, which serves `files` by address."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.home = SimpleNamespace(files={}, asked=[], withheld=0)
        monkeypatch.setenv("ENSPRUNE_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("ENSPRUNE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "*")
        thread = threading.Thread(target=server.serve_forever, args=(0.005,))
        thread.start()
        yield server.home
        server.shutdown()
        thread.join()


def made_up(name):
    """Rows of the right shape and class counts, with the label last."""
    origin = published()[name]
    rng = np.random.default_rng(0)
    y = rng.permutation(np.repeat(range(len(origin.class_counts)), origin.class_counts))
    X = rng.integers(9, size=(len(y), origin.features)) + y[:, None]
    return pd.DataFrame(X).add_prefix("a").assign(Class=y)


def text(table, **options):
    return table.to_csv(index=False, **{"header": False, **options}).encode()


def keel(table, outputs="@outputs Class\n"):
    kinds = dict.fromkeys(table, "real [0.0, 99.0]") | {"Class": "{0, 1, 2}"}
    attributes = "".join(f"@attribute {name} {kind}\n" for name, kind in kinds.items())
    return f"@relation r\n{attributes}{outputs}@data\n".encode() + text(table)


def zipped(**files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(f"{name}.dat", content)
    return buffer.getvalue()


def folds(table):
    parts = {"2tra": table[100:], "2tst": table[:100], "1tst": table[500:], "1tra": table[:500]}
    return zipped(**{f"a-10-{name}": keel(rows) for name, rows in parts.items()})


def publish(home, name, *contents):
    home.files.update(zip(published()[name].urls, contents, strict=True))


def get(*names, folder=None):
    return gather(STUDY, folder, list(names), progress=False)


def assert_holds(data, table):
    np.testing.assert_array_equal(np.column_stack([data.X, data.y]), table.to_numpy(float))


def test_every_built_in_set_has_a_source():
    assert all(list(load(name).datasets) == list(published()) for name in built_in())
    without = [name for name, origin in published().items() if not origin.urls]
    assert without == ["checker_board", "contours", "laryngeal2"]


def test_the_expected_shapes_are_those_of_the_real_sets(shared_data):
    for path in (shared_data / "uci37").glob("*.csv.gz"):
        table = pd.read_csv(path)
        published()[path.name.partition(".")[0]].check(
            datasets.encode(table.drop(columns="class"), table["class"].to_numpy())
        )


def test_a_study_downloads_once_and_runs_without_what_it_cannot_get(
    home, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(summary.Summary, "write", lambda self, folder: None)  # drawing is slow
    publish(home, "hayes_roth", zipped(any=keel(made_up("hayes_roth"))))
    command = ["study", "zhang2014", "-o", str(tmp_path / "out"), "--runs", "1", "--jobs", "1"]
    command += ["--learner", "tree", "--dataset", "hayes_roth"]
    assert main([*command, "--dataset", "bupa", "--dataset", "laryngeal2"]) == 0
    warnings = " ".join(capsys.readouterr().err.split())
    assert "bupa (KEEL: bupa)" in warnings
    assert "bupa.zip answers with the error 404" in warnings
    assert "laryngeal2 (L. Kuncheva's" in warnings
    assert set(pd.read_csv(tmp_path / "out" / "results.csv")["dataset"]) == {"hayes_roth"}
    for folder in ([], ["--data", str(tmp_path / "cache")]):
        assert main([*command, *folder]) == 0
        assert "of which 0 ran now" in capsys.readouterr().out
    assert len(home.asked) == 2


def test_files_in_the_layouts_of_the_uci_repository(home):
    names = ["wdbc", "ilpd", "yeast", "thyroid", "breast_cancer", "pop_failures"]
    tables = {name: made_up(name) for name in names}
    ids = pd.Series(range(1000, 9200), name="id")

    wdbc = tables["wdbc"]
    letters = wdbc["Class"].map({0: "B", 1: "M"})
    publish(home, "wdbc", text(pd.concat([ids[:569], letters, wdbc.iloc[:, :-1]], axis=1)))

    ilpd = tables["ilpd"]
    ilpd["a9"] = ilpd["a9"].mask(ilpd.index == 9)
    sexes = np.where(ilpd["a1"] > 3, "Male", "Female")
    publish(home, "ilpd", text(ilpd.assign(a1=sexes)))
    ilpd["a1"] = ilpd["a1"] > 3

    yeast = pd.concat([ids[:1484].map("P{}_YEAST".format), tables["yeast"]], axis=1)
    publish(home, "yeast", text(yeast).replace(b",", b"  "))

    halves = (tables["thyroid"][:3772], tables["thyroid"][3772:])
    spaced = (text(half, sep=" ", lineterminator="\n") for half in halves)
    publish(home, "thyroid", *(half.replace(b"\n", b"  \n") for half in spaced))

    cancer = tables["breast_cancer"]
    cancer["a5"] = cancer["a5"].mask(cancer.index == 23)
    publish(home, "breast_cancer", text(pd.concat([ids[:699], cancer], axis=1), na_rep="?"))

    crashes = pd.concat([ids[:540] // 180, ids[:540].rename("Run"), tables["pop_failures"]], axis=1)
    publish(home, "pop_failures", text(crashes, header=True).replace(b",", b"   "))

    found = get(*names)
    assert found.notes == []
    for name, table in tables.items():
        assert_holds(found.tables[name], table)


BUPA = made_up("bupa")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (zipped(a=keel(BUPA[1:])), "344 rows of 6 features.*expects 345 rows"),
        (zipped(a=keel(BUPA.iloc[:, 1:])), "345 rows of 5 features"),
        (zipped(a=keel(BUPA.assign(Class=BUPA.index % 2))), r"classes of \[173, 172\]"),
        (zipped(a=keel(BUPA), b=keel(BUPA)), "holds 2 .dat or .arff files"),
        (zipped(**{"a-5-1tra": keel(BUPA)}), "holds 1 .dat or .arff file"),
        (zipped(a=keel(BUPA))[:-30], "cannot be read as a zip archive"),
        (b"<html>Please log in</html>", "cannot be read as a zip archive"),
    ],
    ids=["rows", "features", "classes", "two sets", "half a fold", "damaged", "page"],
)
def test_a_wrong_download_is_named_and_not_kept(home, tmp_path, content, cause):
    publish(home, "bupa", content)
    with pytest.raises(ep.EnspruneError, match=rf"None of.*bupa \(KEEL: bupa\).*{cause}"):
        get("bupa")
    assert not (tmp_path / "cache").exists()


def test_a_download_that_is_cut_short_or_too_large_is_refused(home, monkeypatch):
    publish(home, "bupa", zipped(a=keel(BUPA)))
    home.withheld = 1
    with pytest.raises(ep.EnspruneError, match="cut short"):
        get("bupa")
    monkeypatch.setattr(download, "MOST_BYTES", 100)
    with pytest.raises(ep.EnspruneError, match="larger than 100 bytes"):
        get("bupa")


def test_a_damaged_cache_is_replaced(home):
    publish(home, "bupa", zipped(a=keel(BUPA)))
    path = get("bupa").files["bupa"]
    path.write_bytes(path.read_bytes()[:500])
    assert_holds(get("bupa").tables["bupa"], BUPA)
    assert len(home.asked) == 2


def test_a_set_without_an_address_can_be_put_in_the_cache(tmp_path):
    (tmp_path / "cache").mkdir()
    board = made_up("banknote").iloc[:, 2:]
    for name in ("checker_board", "laryngeal2"):
        board.to_csv(tmp_path / "cache" / f"{name}.csv", index=False)
    found = get("checker_board", "laryngeal2")
    assert_holds(found.tables["checker_board"], board)
    assert "laryngeal2.csv is refused: it has 1372 rows of 2 features" in found.notes[0]


def test_a_fault_in_an_archive_is_placed_there(home, tmp_path):
    content = zipped(bupa=keel(BUPA) + b"1,2\n")
    publish(home, "bupa", content)
    with pytest.raises(ep.EnspruneError, match=r"https://\S+/bupa.zip.bupa.dat, line 356"):
        get("bupa")
    (tmp_path / "bupa.zip").write_bytes(content)
    with pytest.raises(ep.EnspruneError, match=r"bupa.zip.bupa.dat, line 356"):
        get("bupa", folder=tmp_path)


def test_a_silent_host_is_waited_for_once(monkeypatch):
    waits = []

    def silence(url, timeout):
        waits.append(url)
        raise TimeoutError("timed out")

    monkeypatch.setattr(download, "urlopen", silence)
    with pytest.raises(ep.EnspruneError, match=r"bupa .*, pima .*cannot be reached \(timed out"):
        get("bupa", "pima")
    assert len(waits) == 1


@pytest.mark.parametrize(
    ("file", "pack"),
    [
        ("balance.dat", keel),
        ("balance.zip", lambda table: zipped(balance=keel(table))),
        ("balance-10-fold.zip", folds),
        ("balance_scale.dat", lambda table: keel(table[["Class", "a0", "a1", "a2", "a3"]])),
        ("balance-scale.arff", lambda table: keel(table, "").replace(b" [0.0, 99.0]", b"")),
        ("balance.dat.gz", lambda table: gzip.compress(keel(table))),
    ],
)
def test_a_folder_may_hold_files_as_they_are_published(home, tmp_path, file, pack):
    table = made_up("balance_scale")
    (tmp_path / file).write_bytes(pack(table))
    found = get("balance_scale", "pima", folder=tmp_path)
    assert_holds(found.tables["balance_scale"], table)
    assert found.notes == ["These data sets are missing: pima (KEEL: pima)."]
    assert home.asked == []


@pytest.mark.parametrize("file", ["diabetes.arff", "pima.dat"])
def test_a_file_that_only_shares_a_published_name_is_pointed_out(tmp_path, file):
    (tmp_path / file).write_bytes(keel(BUPA))
    (note,) = get("pima", folder=tmp_path).notes
    assert f"{file} is used as pima, although it has 345 rows" in note
