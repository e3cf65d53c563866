import numpy as np
import pytest
from sklearn.cluster import OPTICS, KMeans
from sklearn.preprocessing import StandardScaler

import scenarios
from actors import BadInput
from protocols.dataset.dataset import TableSchema
from protocols.dataset.fixed_point import Encoding, to_decimal
from protocols.dataset.partitioning import Partition
from protocols.kmeans import lloyd
from protocols.standardization import decode_moments, plan_standardizer

STANDARD = {"data.scale": "standard"}


def make_table(row_count=24):
    """Only the narrow first column separates two groups. The last column is constant."""
    generator = np.random.default_rng(1)
    groups = np.arange(row_count) % 2
    return np.column_stack(
        [
            (groups + generator.normal(0, 0.05, row_count)).round(3),
            generator.normal(5000, 900, row_count).round(),
            groups,
            np.full(row_count, 7.5),
        ]
    )


@pytest.mark.parametrize("seed", range(12))
def test_reference_agrees_with_scikit_learn_under_loose_bounds(seed):
    generator = np.random.default_rng(seed)
    row_count, spreads = int(generator.integers(2, 3000)), 10.0 ** generator.integers(0, 9, 4)
    table = (generator.random((row_count, 4)) ** [1, 9, 99, 0] * spreads).round(3)
    table[0, :3] = spreads[:3]
    bounds = tuple((to_decimal(-40 * spread), to_decimal(60 * spread)) for spread in spreads)
    encoding = Encoding(3, bounds, "standard")
    standardizer = plan_standardizer(TableSchema(encoding, Partition(["P"], table.shape)), bool)
    points = encoding.encode_points(table)
    moments = standardizer.compute_moments(points)
    actual = standardizer.encoding.decode(standardizer.standardize_points(points, moments))
    scaler = StandardScaler().fit(table)
    assert np.allclose(actual, scaler.transform(table), rtol=1e-4, atol=3e-4)
    decoded = decode_moments(moments, encoding)
    assert np.allclose(decoded["means"], scaler.mean_, atol=0, rtol=1e-3)
    assert np.allclose(decoded["variances"], scaler.var_, atol=1e-12, rtol=1e-4)


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("shared-kmeans", {"triples": "dealer", "holders": 3, "partition": "columns"}),
        ("shared-kmeans", {"scheme": "replicated", "partition": "cells"}),
        ("outsourced-kmeans", {"owners": 3}),
    ],
)
def test_kmeans_agrees_with_scikit_learn_from_points_in_the_units_of_the_data(name, params):
    table, init = make_table(), [[0.1, 5000, 0, 7.5], [0.8, 5000, 1, 7.5]]
    settings = STANDARD | {"data.decimals": 3}
    settings["data.bounds"] = [[-100, 100], [-500_000, 500_000], [0, 100], [0, 1000]]
    result = scenarios.run(
        name, data=table, k=2, init=init, iterations=2, inertia=True, settings=settings, **params
    )
    scaler = StandardScaler().fit(table)
    expected = KMeans(2, init=scaler.transform(init), n_init=1).fit(scaler.transform(table))
    centers = scaler.inverse_transform(expected.cluster_centers_)
    assert result.correct
    assert (abs(result.output["centers"] - centers) < 7e-4 * scaler.scale_).all()
    assert [center[3] for center in result.output["centers"]] == [7.5, 7.5]
    assert result.output["inertia"] == pytest.approx(expected.inertia_, rel=1e-3)
    assert result.output["means"] == pytest.approx(scaler.mean_, rel=1e-5)
    assert result.output["variances"] == pytest.approx(scaler.var_, rel=1e-5)


@pytest.mark.parametrize(("high_count", "min_cluster_size"), [(1, 0), (18, 5)])
def test_values_at_the_bounds_do_not_wrap(high_count, min_cluster_size, monkeypatch):
    monkeypatch.setattr(lloyd, "MAX_BLOCK_SCORES", 30)
    column = np.where(np.arange(37) < high_count, 999_999_999, 0)
    result = scenarios.run(
        "shared-kmeans",
        data=np.column_stack([column, 999_999_999 - column]),
        k=2,
        init=[[0, 999_999_999], [999_999_999, 0]],
        iterations=1,
        triples="dealer",
        sizes=True,
        min_cluster_size=min_cluster_size,
        settings=STANDARD | {"data.bounds": [0, 999_999_999], "data.decimals": 0},
    )
    assert result.correct
    assert result.output["sizes"] == [37 - high_count, high_count]
    assert result.output["variances"] == pytest.approx([column.var()] * 2)


def test_derived_decimals_resolve_columns_of_very_different_magnitudes():
    table = make_table()[:, :2] * [1e-9, 1e12]
    result = scenarios.run("shared-kmeans", data=table, k=2, triples="dealer", settings=STANDARD)
    assert result.correct
    assert result.output["variances"] == pytest.approx(table.var(axis=0), rel=1e-5, abs=0)


@pytest.mark.parametrize("name", ["shared-kmeans-paper", "outsourced-kmeans-paper", "optics-paper"])
def test_published_forms_refuse_standardization(name):
    with pytest.raises(BadInput, match=f"{name} does not compute the means and variances"):
        scenarios.run(name, settings=STANDARD)


@pytest.mark.parametrize(
    ("name", "params"), [("optics", {}), ("outsourced-optics", {"reveal": "ordering", "owners": 2})]
)
def test_optics_measures_in_standard_deviations(name, params):
    table, job = make_table(12), {"eps": 2.5, "min_samples": 3}
    result = scenarios.run(name, data=table, settings=STANDARD, **job, **params)
    scaled = StandardScaler().fit_transform(table)
    expected = OPTICS(min_samples=3, max_eps=2.5, cluster_method="dbscan").fit(scaled)
    assert result.correct
    assert result.output["labels"] == expected.labels_.tolist() == [0, 1] * 6
    assert result.output["core_distances"] == pytest.approx(expected.core_distances_, abs=3e-4)
    assert result.output["variances"] == pytest.approx(table.var(axis=0), rel=1e-5)


def test_table_with_only_constant_columns_is_one_cluster():
    result = scenarios.run("outsourced-optics", data=[[3, 4]] * 6, settings=STANDARD, owners=2)
    assert result.correct
    assert result.output == {"labels": [0] * 6, "means": [3, 4], "variances": [0, 0]}


def test_moments_cover_only_present_owners_and_only_the_calculator_gets_them(tmp_path):
    table, path = make_table(12)[:, :2], tmp_path / "result.json"
    job = {"k": 2, "init": [0, 1], "iterations": 1, "owners": 3, "min_owners": 2}
    result = scenarios.run(
        "outsourced-kmeans",
        data=table,
        fault=[{"party": "DO3", "kind": "crash"}],
        settings=STANDARD,
        **{"save": path, "disclose": "outputs", **job},
    )
    assert result.correct  # in the ideal functionality, AS gets only `absent_owners`
    assert result.output["means"] == pytest.approx(table[:8].mean(axis=0), rel=1e-5)
    assert scenarios.load(path).output == result.output
