"""The report's wording and formats, from findings made by hand."""

import base64
import json
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pytest
from rich.cells import cell_len

from ensprune import EnspruneError
from ensprune._report.findings import (
    Contender,
    Costs,
    Estimate,
    Evidence,
    Findings,
    Member,
    MemberMap,
    Scores,
    SizeCurve,
    Tolerance,
)
from ensprune._report.report import Report

NAMES = ["<script>alert(1)</script>", r"$\frac{$", "{{ 7 * 7 }}", "\x1b[2J\u202e", "猫" * 90, " a"]


def findings(gap=(-0.002, -0.008, 0.004), lead=(0.01, 0.002, 0.018), allowed=None, **evidence):
    recall = dict.fromkeys(NAMES, 0.5)
    pruned = Scores(Estimate(0.9 + gap[0]), Estimate(*gap), Estimate(*lead), recall=recall)
    plain = Scores(Estimate(0.9, 0.88, 0.92), recall=recall)
    about = Evidence("accuracy", True, "test", 2000, class_rows=dict.fromkeys(NAMES, 5))
    return Findings(
        Contender("Whole", "the whole ensemble", Costs(60, 9000, 10**6, 1000, 0.02, 0.004), plain),
        Contender("Pruned", "the pruned ensemble", Costs(6, 900, 10**5, 1000, 0.002, 4e-4), pruned),
        Contender("First 6", "the first 6", Costs(6), plain),
        replace(about, **evidence),
        allowed,
        SizeCurve("accuracy", [1, 6, 60], [0.8, 0.89, 0.9], [0.7] * 3, [0.95] * 3, 0.9, 6),
        tuple(Member(i, name, 1 / 6) for i, name in enumerate(NAMES)),
        MemberMap("accuracy", "disagreement", [0.8] * 59 + [-float("inf")], [0.2] * 60),
    )


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.sources = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({}, "keeps 6 of 60 members, with no clear change in accuracy."),
        ({}, "between 0.0080 worse and 0.0040 better"),
        ({}, "On 2,000 test rows"),
        ({}, "Selection beat the first 6, by 0.0100"),
        ({"gap": (-0.03, -0.04, -0.02)}, "accuracy is worse by 0.0300"),
        ({"gap": (0.03, 0.02, 0.04)}, "accuracy is better by 0.0300"),
        ({"gap": (0.03, 0.02, 0.04), "metric": "mae", "greater_is_better": False}, "MAE is worse"),
        ({"metric": "mae", "greater_is_better": False}, "did worse than the first 6"),
        ({"gap": (0.0, -0.05, 0.05)}, "too few to tell"),
        ({"gap": (0.0, 0.0, 0.0), "rows": 12}, "too few to tell"),
        ({"gap": (0.0,)}, "too few to tell"),
        ({"lead": (0.0, -0.01, 0.01)}, "did no better than the first 6"),
        ({"lead": (-0.002, -0.01, 0.01)}, "did no better than the first 6"),
        ({"lead": (0.002, -0.01, 0.01)}, "may be chance"),
        ({"source": "cross_validation"}, "By cross-validation on 2,000 rows"),
        ({"source": "out_of_bag", "pessimistic": True}, "training rows (a pessimistic estimate)"),
        ({"allowed": Tolerance(0.01, True)}, "The score here is within it."),
        ({"allowed": Tolerance(0.005, True)}, "too few to be sure"),
        ({"allowed": Tolerance(0.001, True)}, "The loss measured here, 0.0020, exceeds it"),
        ({"allowed": Tolerance(0.001, False)}, "tolerance of 0.001 was not met"),
    ],
)
def test_verdict(given, said):
    assert said in Report(findings(**given)).verdict


def test_text_fits_a_terminal_and_cannot_steer_it():
    text = str(Report(findings(metric="m" * 200, rows=10**9)))
    assert max(map(cell_len, text.splitlines())) <= 80
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e]", text)
    assert text.count("猫") == 180
    assert NAMES[0] in text


def test_dictionary_is_strict_json_without_undefined_figures():
    content = Report(findings(gap=(0.0,))).to_dict()
    assert json.loads(json.dumps(content, allow_nan=False)) == content
    assert content["format_version"] == 1
    assert content["pruned"]["minus_whole"] == {"value": 0.0}
    assert content["member_map"]["scores"][-1] is None
    assert "nodes" not in content["baseline"]
    assert [member["name"] for member in content["kept"]] == NAMES


def test_page_stands_alone_and_names_stay_text(tmp_path):
    found, metric = findings(), r"$\frac{$ <b>猫"
    found = replace(found, curve=replace(found.curve, metric=metric), method=NAMES[0])
    with matplotlib.rc_context({"text.usetex": True}):
        html = Report(found).to_html(tmp_path / "report.html")
        assert matplotlib.rcParams["text.usetex"]
    page = Page(html)
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == html
    assert not page.tags & {"script", "link", "iframe", "b"}
    assert {*NAMES[:3], r"\x1b[2J\u202e"} <= set(page.texts)
    assert [source.partition(";")[0] for source in page.sources] == ["data:image/svg+xml"] * 2
    assert metric in ElementTree.fromstring(base64.b64decode(page.sources[0][26:])).itertext()


def test_a_page_that_cannot_be_written_is_a_clear_error(tmp_path):
    with pytest.raises(EnspruneError, match="no folder"):
        Report(replace(findings(), curve=None, member_map=None)).to_html(tmp_path / "no" / "r.html")


def test_notebook_fragment_styles_only_itself():
    html = Report(replace(findings(), curve=None, member_map=None))._repr_html_()
    assert not Page(html).tags & {"html", "head", "body", "meta"}
    css = re.sub(r"/\*.*?\*/|\([^()]*\)", "", re.search("<style>(.*)</style>", html, re.S)[1])
    selectors = [s for rule in re.findall(r"([^{}]+)\{", css) for s in rule.split(",")]
    assert len(selectors) > 10
    assert all(selector.strip().startswith(".ensprune") for selector in selectors)


def test_other_contenders_need_no_members_baseline_or_scores():
    report = Report(
        Findings(
            Contender("Whole", "the whole model", Costs(nodes=50_000)),
            Contender("Compressed", "the compressed model", Costs(nodes=500)),
            curve=SizeCurve("r2", [50, 5000], [0.5, 0.9], [], [], 0.9, 500, "nodes", "Test", True),
            title="Compression report",
            process="compression",
        )
    )
    assert report.verdict.startswith(
        "The compressed model has 500 nodes in place of 50,000. It was not"
    )
    assert report.to_dict()["compressed"] == {"nodes": 500}
    assert not re.search("member|prun|selection", str(report), re.I)
    assert len(Page(report.to_html()).sources) == 1


def test_text_needs_no_matplotlib():
    code = """
import sys
from ensprune._report.findings import Contender, Costs, Findings
from ensprune._report.report import Report
one = Contender("Whole", "it", Costs(nodes=1))
assert "1 node" in str(Report(Findings(one, one)))
assert not {"matplotlib", "jinja2"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
