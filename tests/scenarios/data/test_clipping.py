from decimal import Decimal

import numpy as np
import pytest

import scenarios
from actors import BadInput
from scenarios.data import DataSpec, load_data


@pytest.mark.parametrize(
    ("values", "bounds", "expected"),
    [
        ([-3.5, 2.5, 1e300], (0, 10), [0, 25, 100]),
        ([-3, 2, 2**62], (0.5, 9.5), [0, 15, 90]),
        ([0, 2**60 + 3, 2**62], (2**60 + 1, 2**60 + 5), [0, 20, 40]),
        ([Decimal("-0.1"), Decimal("0.7"), Decimal(3)], (0, 1), [0, 7, 10]),
    ],
)
def test_clipped_values_encode_as_the_bounds(values, bounds, expected):
    table = load_data(DataSpec(bounds=bounds, decimals=1, outside_bounds="clip"), values)
    assert table.dataset.points[:, 0].tolist() == expected
    assert table.notes[0] == "Clipped 2 cells to data.bounds: 2 in 'x0'."


def test_clipping_is_off_by_default_and_hides_no_invalid_cell():
    with pytest.raises(BadInput, match=r'outside the bounds.*data.outside_bounds = "clip"'):
        load_data(DataSpec(bounds=(0, 1)), [0, 2])
    with pytest.raises(BadInput, match="finite"):
        load_data(DataSpec(bounds=(0, 1), outside_bounds="clip"), [0, np.inf])


def test_clipped_count_stays_out_of_saved_results(tmp_path):
    settings = {"data.bounds": [0, 10], "data.outside_bounds": "clip"}
    job = {"data": [1, 2, 9, 500], "k": 2, "init": [0, 2], "triples": "dealer", "iterations": 1}
    result = scenarios.run("shared-kmeans", settings=settings, save=tmp_path / "r.json", **job)
    assert result.output["centers"] == [[1.5], [9.5]]
    assert any(note.startswith("Clipped 1 cell") for note in result.notes)
    assert "Clipped" not in (tmp_path / "r.json").read_text()
