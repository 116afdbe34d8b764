import pandas as pd
import pytest

from timberguard.readers import read_table


@pytest.fixture
def clean():
    """Thirty rows of text with a column of each kind."""
    rows = range(30)
    return pd.DataFrame(
        {
            "customer_id": [f"{7 * row:05}" for row in rows],
            "joined": [f"2024-{row % 12 + 1:02}-{row % 28 + 1:02}" for row in rows],
            "balance": ["" if row == 4 else f"{431.25 * row - 900:.2f}" for row in rows],
            "city": [["Zürich", "São Paulo", "Köln"][row % 3] for row in rows],
            "member": [["true", "false"][row % 2] for row in rows],
            "outcome": ["fraud" if row % 4 == 0 else "fine" for row in rows],
        }
    )


@pytest.fixture
def read(tmp_path):
    """Read text, bytes or a frame as if it were a file."""

    def save_and_read(content, label=None, name="data.csv", **options):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, label, **options)

    return save_and_read


@pytest.fixture
def read_column(read):
    """Read these cells as the one feature, x, of a file."""

    def save_and_read(cells, separator=",", **options):
        frame = pd.DataFrame({"x": cells, "y": [row % 2 for row in range(len(cells))]})
        return read(frame.to_csv(index=False, sep=separator), "y", **options).X["x"]

    return save_and_read


@pytest.fixture
def assert_as_clean(read, clean):
    def check(table):
        expected = read(clean, name="clean.csv")
        pd.testing.assert_frame_equal(table.X, expected.X)
        pd.testing.assert_series_equal(table.y, expected.y)
        pd.testing.assert_frame_equal(table.ids, expected.ids)

    return check
