"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ensprune._cli import main
from ensprune._study import runner, spec

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.M | re.S)
COMMAND = re.compile(r"(?:^|&&)[ $]*(?:\S*/|\S*python\S* -m )?ensprune +([^&|>\n]*)", re.M)
ROWS = 120
STUDY = 'runs = 2\nmembers = 10\nsizes = [3]\ndatasets = ["pima"]\nmethods = ["auto", "first"]\n'


def blocks(page, language):
    """Return a page's blocks, padded so that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    found = (match for match in FENCE.finditer(text) if match[1] == language)
    return ["\n" * text.count("\n", 0, match.start(2)) + match[2] for match in found]


def commands(page):
    script = "".join(blocks(page, "sh")).replace("\\\n", " ")
    return [shlex.split(line, comments=True) for line in COMMAND.findall(script)]


def prose(page):
    return FENCE.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def pages_with(examples):
    pages = [page for page in PAGES if examples(page)]
    assert pages, "No page has such an example, so the pattern that finds them is broken."
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def table(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(ROWS, 3)), columns=["a", "b", "c"])
    signal = X["a"] + X["b"] + rng.normal(scale=0.5, size=ROWS)
    return X.assign(**{"class": np.where(signal > 0, "yes", "no")})


def write_predictions(with_ids):
    """Write y.csv, and folders that hold 12 models' probabilities."""
    rng, truth = np.random.default_rng(0), table(0)["class"]
    ids = {"id": np.arange(ROWS)} if with_ids else {}
    pd.DataFrame({**ids, "class": truth}).to_csv("y.csv", index=False)
    for folder in map(Path, ["validation", "test", "predictions"]):
        folder.mkdir(exist_ok=True)
        for member in range(12):
            yes = 0.3 * (truth == "yes") + 0.7 * rng.random(ROWS)
            columns = {**ids, "no": 1 - yes, "yes": yes}
            pd.DataFrame(columns).to_csv(folder / f"model_{member}.csv", index=False)


@pytest.fixture(scope="session")
def stand_ins(tmp_path_factory):
    """Small files under the names that the manual uses. Add any that a new example needs."""
    folder = tmp_path_factory.mktemp("stand_ins")
    (folder / "data").mkdir()
    for seed, name in enumerate(["train", "val", "test", "rows", "data", "pima", "data/pima"]):
        table(seed).to_csv(folder / f"{name}.csv", index=False)
    table(9).drop(columns="class").to_csv(folder / "new.csv", index=False)
    (folder / "study.toml").write_text(STUDY)
    model = str(folder / "model.joblib")
    assert main(["train", str(folder / "train.csv"), "--members", "30", "-o", model]) == 0
    shutil.copy(model, folder / "small.joblib")
    table(2).assign(region=["north", "south"] * (ROWS // 2)).to_csv(
        folder / "regions.csv", index=False
    )
    return folder


@pytest.fixture
def workplace(stand_ins, tmp_path, monkeypatch):
    """Work among the stand-ins, with every study kept small and in this process."""
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    run_study = runner.run_study

    def run_small(name, data=None, output="results", **options):
        options.update(n_jobs=1, scheduler=None)
        if name in spec.built_in():
            study = spec.load(name)
            assert set(options.get("learners") or ()) <= set(study.learners)
            assert set(options.get("datasets") or ()) <= set(study.datasets)
            options.update(runs=1, learners=["tree"], datasets=["pima"])
            # Every page resumes the same folder, so a built-in study is computed once.
            data, output = "data", stand_ins.parent / f"study_{name}"
        return run_study(name, data, output, **options)

    # The package remembers a name once it has loaded it, so it must load the real one first.
    monkeypatch.setattr("ensprune.run_study", run_small)
    monkeypatch.setattr(runner, "run_study", run_small)


@pages_with(lambda page: blocks(page, "python"))
@pytest.mark.usefixtures("workplace")
def test_python_examples_run(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), namespace)


@pages_with(commands)
@pytest.mark.usefixtures("workplace", "quick_compression")
def test_commands_run(page, capsys):
    for arguments in commands(page):
        if arguments[0] == "select":
            write_predictions(with_ids="--id" in arguments)
        code = main(arguments)
        assert code == 0, f"ensprune {shlex.join(arguments)}\n{capsys.readouterr().err}"


@pages_with(lambda page: blocks(page, "toml"))
def test_study_specs_parse(page, tmp_path):
    for block in blocks(page, "toml"):
        (tmp_path / "study.toml").write_text(block, encoding="utf-8")
        assert spec.load(tmp_path / "study.toml").methods


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
