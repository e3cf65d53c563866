import pytest

from scenarios.data import DataSpec, load_data


@pytest.fixture(scope="session")
def load_text(tmp_path_factory):
    """Save text or bytes as points.csv, and load it with these [data] keys."""
    path = tmp_path_factory.mktemp("data") / "points.csv"

    def load_text(content, n=None, l=None, **keys):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_data(DataSpec(**keys), path, n=n, l=l)

    return load_text


@pytest.fixture(scope="session")
def decode_points():
    """A table's points in the data's units."""
    return lambda table: table.dataset.encoding.decode(table.dataset.points)
