"""Tables as plain text."""

import io
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ensprune._utils.text import printable

# Dashes under the header, and no other line.
_RULED = box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)


def aligned(rows: Sequence[Sequence[str]], width: int) -> str:
    """Lay out a header and its rows. A cell that is too long carries on below."""
    # As Text, a user's [brackets] and :colons: are never read as markup.
    header, *body = ([Text(printable(cell)) for cell in row] for row in rows)
    table = Table(box=_RULED, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    for position, title in enumerate(header):
        table.add_column(title, justify="right" if position else "left", overflow="fold")
    for row in body:
        table.add_row(*row)
    page = io.StringIO()
    console = Console(
        file=page,
        width=width,
        height=25,
        color_system=None,
        force_jupyter=False,
        legacy_windows=False,
    )
    console.print(table)
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())
