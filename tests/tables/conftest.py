import io

import pytest

from schuss.tables import read_typed


@pytest.fixture
def save(tmp_path):
    """Write text or bytes to a file, and return its path."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def typed():
    """Read a table from its text."""
    return lambda text, **options: read_typed(io.StringIO(text), **options)


@pytest.fixture
def one_column(typed):
    """Read these cells as the column `x` of a file."""

    def one_column(cells, separator=",", **options):
        lines = [f'r{row}{separator}"{cell}"' for row, cell in enumerate(cells)]
        return typed("\n".join([f"id{separator}x", *lines]), **options)

    return one_column
