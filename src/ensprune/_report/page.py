"""Fill a template, and put the result in a page that needs no script and no network."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from ensprune._utils.text import printable


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("ensprune._report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(value),
    )


def render(template: str, title: str, *, standalone: bool = True, **values: Any) -> str:
    """Fill a template that extends shell.html: as a page, or as a fragment for a notebook."""
    return _templates().get_template(template).render(title=title, standalone=standalone, **values)
