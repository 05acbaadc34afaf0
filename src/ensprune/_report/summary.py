"""The few lines that a result shows in a notebook."""

from html import escape
from typing import Any

from ensprune._report.review import model_name


def summary_html(title: str, model: Any, facts: dict[str, str], tolerance_met: bool | None) -> str:
    """Describe a result without timing or scoring anything."""
    facts = {"Model": model_name(model)} | facts
    if tolerance_met is not None:
        facts["Tolerance"] = "met" if tolerance_met else "not met"
    rows = "".join(
        f'<tr><th>{name}</th><td style="text-align:left">{escape(text)}</td></tr>'
        for name, text in facts.items()
    )
    advice = "<p><code>report(X_test, y_test)</code> shows what it cost.</p>"
    return f"<p><b>{title}</b></p><table>{rows}</table>{advice}"
