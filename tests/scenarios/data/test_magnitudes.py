"""Real magnitudes, from a file through a secure protocol to results in the data's units."""

import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import scenarios
from actors import BadInput

# Two pairs of points. Each pair's mean is on the grid, and its distance is a short decimal.
TABLES = {
    "epoch seconds": (["1700000000", "1700000060", "1700086400", "1700086460"], 60),
    "epoch milliseconds": ([f"170000{offset:07}" for offset in (1, 3, 9000001, 9000003)], 2),
    "near 1e-9": (["1.1e-9", "1.3e-9", "8.1e-9", "8.3e-9"], 2e-10),
    "0 and 1": (["0,0,0,0", "0,0,0,1", "1,1,1,0", "1,1,1,1"], 1),
    "1,000 columns": ([",".join([a] * 999 + [b]) for a, b in ("00", "02", "70", "72")], 2),
}
KMEANS = {"k": 2, "init": [0, 2], "iterations": 1}
SHARED = {"triples": "dealer", "holders": 2}


@pytest.fixture
def run_table(tmp_path):
    def run_table(protocol, rows, keys=(), **params):
        header = ",".join(f"c{index}" for index in range(rows[0].count(",") + 1))
        (tmp_path / "points.csv").write_text("\n".join([header, *rows]))
        settings = {f"data.{key}": value for key, value in dict(keys).items()}
        result = scenarios.run(protocol, data=tmp_path / "points.csv", settings=settings, **params)
        assert result.correct
        return result

    return run_table


def compute_means(rows):
    exact = pd.DataFrame([row.split(",") for row in rows]).map(Fraction).to_numpy()
    return ((exact[::2] + exact[1::2]) / 2).astype(float).tolist()


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize(
    ("protocol", "params"), [("shared-kmeans", SHARED), ("outsourced-kmeans", {"key_bits": 512})]
)
def test_centers_are_exact(run_table, name, protocol, params):
    rows, _ = TABLES[name]
    assert np.asarray(
        run_table(protocol, rows, **KMEANS, **params).output["centers"]
    ).tolist() == compute_means(rows)


@pytest.mark.parametrize("name", TABLES)
def test_core_distances_are_exact(run_table, name):
    rows, distance = TABLES[name]
    # BFV takes a ciphertext for each column, so a wide table goes to the form on shares.
    on_shares = {"key_bits": 512, "reveal": "ordering"} if name == "1,000 columns" else {}
    output = run_table(
        "outsourced-optics" if on_shares else "optics", rows, min_samples=2, **on_shares
    ).output
    assert list(output["core_distances"]) == [distance] * 4


def test_stated_decimals_keep_every_second_of_ten_years(run_table):
    rows = ["1400000001", "1400000003", "1700000005", "1700000007"]
    result = run_table("shared-kmeans", rows, {"decimals": 0}, **KMEANS, **SHARED)
    assert np.asarray(result.output["centers"]).tolist() == compute_means(rows)


UNLIKE = ["1700000000,1e-9", "1700086400,3e-9", "1700000000,9e-9", "1700086400,7e-9"]


def test_scaling_weighs_unlike_columns_alike_and_keeps_their_units(run_table):
    keys = {"scale": "bounds", "bounds": [[1700000000, 1700864000], [0, 1e-8]]}
    result = run_table("shared-kmeans", UNLIKE, keys, **KMEANS, **SHARED)
    assert np.asarray(result.output["centers"]).tolist() == compute_means(UNLIKE)
    distances = run_table("optics", UNLIKE, keys, min_samples=2).output["core_distances"]
    assert list(distances) == pytest.approx([0.05**0.5] * 4)


@pytest.mark.parametrize(
    ("protocol", "params"), [("shared-kmeans", KMEANS | SHARED), ("optics", {"min_samples": 2})]
)
@pytest.mark.parametrize("decimals", [9, 12])
def test_overflow_error_suggests_valid_decimals(run_table, protocol, params, decimals):
    rows = [",".join([cell] * 8) for cell in ("0", "0.5", "1.5", "2")]
    with pytest.raises(BadInput, match=r"decimals = \d+") as error:
        run_table(protocol, rows, {"decimals": decimals}, **params)
    named = int(re.findall(r"decimals = (\d+)", str(error.value))[-1])
    assert named < decimals
    run_table(protocol, rows, {"decimals": named}, **params)
