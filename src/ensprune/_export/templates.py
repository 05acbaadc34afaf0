"""The templates that code is written from."""

import jinja2


def templates_of(package: str) -> jinja2.Environment:
    """Open a package's folder of templates. A name that a template lacks is an error."""
    return jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
