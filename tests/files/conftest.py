import pytest

from ensprune._io.options import ReadOptions
from ensprune._io.tables import read_table


@pytest.fixture
def read(tmp_path):
    """Save text or bytes as a file, and read it as a table."""

    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options))

    return read
