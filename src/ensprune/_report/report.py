"""The public report."""

import math
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ensprune._report.findings import Contender, Findings
from ensprune._report.text import as_text
from ensprune._report.verdict import headline, notes, verdict
from ensprune._utils.atomic import write_text
from ensprune._utils.text import printable

_FORMAT_VERSION = 1
_SMALLER_KEYS = {"selection": "pruned", "compression": "compressed", "comparison": "small"}


class Report:
    """What making a model smaller saved, and what it cost.

    Get one from `compare`, or a result's `report`. Print it, or leave it as the last line of a
    notebook cell. It holds figures only: no model, and none of the rows' features.
    """

    def __init__(self, findings: Findings) -> None:
        self._found = findings

    @property
    def verdict(self) -> str:
        """The conclusion, in a few plain sentences."""
        return printable(" ".join(verdict(self._found)))

    def to_dict(self) -> dict[str, Any]:
        """Return every figure, in types that strict JSON takes.

        Returns
        -------
        dict
            Its layout is that of its `format_version`. A figure that is unknown or undefined has
            no key; within a list, it is None.
        """
        found = self._found
        content = {
            "format": "ensprune-report",
            "format_version": _FORMAT_VERSION,
            "headline": printable(headline(found)),
            "verdict": self.verdict,
            "about": found.about and asdict(found.about),
            "method": found.method,
            "learning": found.learning and asdict(found.learning),
            "evidence": found.evidence and asdict(found.evidence),
            "tolerance": found.tolerance and asdict(found.tolerance),
            "whole": _figures(found.whole),
            _SMALLER_KEYS[found.process]: _figures(found.smaller),
            "baseline": found.baseline and _figures(found.baseline),
            "best_single": found.best_single and _figures(found.best_single),
            "segments": [asdict(part) for part in found.segments],
            "classes": [asdict(part) for part in found.classes],
            "coverage": [asdict(one) for one in found.coverage],
            "outputs": [asdict(part) for part in found.outputs],
            "decisions": found.decisions and asdict(found.decisions),
            "largest_gaps": [asdict(gap) for gap in found.largest_gaps],
            "totals": found.totals and asdict(found.totals),
            "cost_curve": found.cost_curve and asdict(found.cost_curve),
            "kept": [asdict(member) for member in found.kept],
            "curve": found.curve and asdict(found.curve),
            "member_map": found.member_map and asdict(found.member_map),
            "notes": notes(found),
            "warnings": list(found.warnings),
        }
        return dict(_defined(content))

    def to_html(self, path: str | Path | None = None) -> str:
        """Return the report as one page, which needs no script and no network.

        Parameters
        ----------
        path : str or Path, optional
            Also write the page to this file. If that fails, no partial file is left.

        Returns
        -------
        str
            The HTML.
        """
        page = self._html(standalone=True)
        if path is not None:
            write_text(page, path)
        return page

    def _repr_html_(self) -> str:
        return self._html(standalone=False)

    def _html(self, standalone: bool) -> str:
        from ensprune._report.html import as_html  # matplotlib is slow to import

        return as_html(self._found, standalone=standalone)

    def __repr__(self) -> str:
        return as_text(self._found)


def _figures(contender: Contender) -> dict[str, Any]:
    scores = asdict(contender.scores) if contender.scores else {}
    calibration = contender.calibration and asdict(contender.calibration)
    return {**scores, **asdict(contender.costs), "calibration": calibration}


def _defined(value: Any) -> Any:
    if isinstance(value, dict):
        items = ((key, _defined(item)) for key, item in value.items())
        return {key: item for key, item in items if item not in (None, {}, [])}
    if isinstance(value, list | tuple):
        return [_defined(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value
