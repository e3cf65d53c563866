from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans

import actors
import scenarios
from actors.metrics import costs
from protocols.kmeans import lloyd
from protocols.sharing.schemes import two_party_products
from scenarios.config.scenario import load_scenario
from scenarios.execution.job import prepare_job


def run_kmeans(data, **params):
    defaults = {"min_cluster_size": 0}
    return scenarios.run("outsourced-kmeans", data=data, **defaults | params)


def count_messages(result):
    return Counter((m.sender, m.receiver, m.branch, m.label, m.size) for m in result.trace.messages)


@pytest.mark.parametrize(
    ("name", "k"),
    [("hepta", 7), ("iris", 3), ("lsun", 3), ("s1", 15), ("tetra", 4), ("wine", 3), ("wingnut", 2)],
)
def test_public_data_sets(shared_data, textbook_lloyd, name, k):
    path = shared_data / f"{name}.csv"
    values = np.loadtxt(path, delimiter=",", skiprows=1)[:, :-1]
    rows = list(range(0, len(values), len(values) // k))[:k]
    result = run_kmeans(path, k=k, init=rows, iterations=3, owners=7)
    dataset = result.table.dataset
    expected = textbook_lloyd(dataset.points.tolist(), dataset.points[rows].tolist(), 3)
    assert result.correct
    assert result.output["centers"] == dataset.encoding.decode(expected)
    fitted = KMeans(k, init=values[rows], n_init=1, max_iter=3, tol=0).fit(values)
    step = 10.0**-dataset.encoding.decimals
    np.testing.assert_allclose(result.output["centers"], fitted.cluster_centers_, 0, 1.5 * step)


@st.composite
def draw_job(draw):
    l, bound = draw(st.integers(1, 3)), draw(st.sampled_from([1, 3, 1000, 2**29]))
    point = st.lists(
        st.integers(-bound, bound) | st.sampled_from([-bound, bound]), min_size=l, max_size=l
    )
    points = draw(st.lists(point, min_size=1, max_size=12))
    centers = draw(st.lists(point | st.sampled_from(points), min_size=1, max_size=len(points)))
    return points, centers, bound, draw(st.integers(1, len(points)))


@settings(max_examples=25)
@given(draw_job())
def test_centers_equal_integer_lloyd(textbook_lloyd, job):
    points, centers, bound, owners = job
    encoding = {"data.decimals": 0, "data.bounds": [-bound, bound]}
    result = run_kmeans(
        points, k=len(centers), init=centers, iterations=2, owners=owners, **encoding
    )
    assert result.output["centers"] == textbook_lloyd(points, centers, 2)


@pytest.mark.parametrize(
    ("points", "init", "expected"),
    [
        ([[3, 3]] * 666, [0], [[3, 3]]),
        ([0, 0, 5, 5], [[0], [5], [5]], [[0], [5], [5]]),
        ([0, 1, 10, 11], [[0], [10], [100]], [[0.5], [10.5], [100]]),
        ([0, 2, 3, 10], [[0], [3]], [[0], [5]]),
        ([1, 2, 6], [2], [[3]]),
        ([1, 2, 6], [2, 0, 1], [[6], [1], [2]]),
        ([[4, -1.5]], [0], [[4, -1.5]]),
        ([7, 7, 7], [0, 1], [[7], [7]]),
        ([[1, 9], [2, 9], [8, 9]], [0, 2], [[1.5, 9], [8, 9]]),
    ],
)
def test_edge_cases(points, init, expected):
    result = run_kmeans(points, k=len(init), init=init, iterations=1, owners=1)
    assert result.output["centers"] == expected


def test_traffic_does_not_depend_on_data():
    public = {"k": 3, "init": [[0], [10], [100]], "data.bounds": [0, 100], "data.decimals": 1}
    with_empty_cluster, without = (
        run_kmeans([0, 1, 10, 11], **public),
        run_kmeans([0, 9, 99, 100], **public),
    )
    assert count_messages(with_empty_cluster) == count_messages(without)


@pytest.mark.parametrize(("n", "k", "l"), [(2, 2, 1), (40, 9, 2), (300, 2, 7), (300, 5, 3)])
def test_iteration_takes_nine_rounds_across_tiles_and_blocks(monkeypatch, n, k, l):
    monkeypatch.setattr(lloyd, "MAX_BLOCK_SCORES", 640)
    monkeypatch.setattr(two_party_products, "MAX_TILE_LENGTH", 64)
    result = run_kmeans(None, n=n, k=k, l=l, iterations=2, owners=2)
    assert result.correct
    assert costs.compute_span_costs(result.trace)["iteration"].rounds == 2 * 9


def test_initial_centers_depend_on_init_seed_only():
    def compute_centers(**seeds):
        return run_kmeans(None, n=30, k=4, iterations=1, **seeds).output["centers"]

    assert (
        compute_centers(seed=1) == compute_centers(seed=2) != compute_centers(seed=1, init_seed=1)
    )


async def test_unseeded_runs_have_fresh_keys_and_labels():
    job = prepare_job(
        load_scenario("outsourced-kmeans", {"n": 4, "k": 2, "iterations": 1, "key_bits": 256})
    )
    roles = job.bind_roles(job.instance)
    first, second = [(await actors.run(roles, watch=["AS"])).views["AS"] for _ in range(2)]
    pairs = [pair for pair in zip(first.entries, second.entries, strict=True) if pair[0].frame]
    assert {"public key", "label seed", "garbled tables"} <= {one.label for one, _ in pairs}
    assert all(one.frame != other.frame for one, other in pairs if len(one.frame.payload) >= 16)


def test_bundled_scenario_takes_at_most_140_rounds():
    result = scenarios.run("outsourced-kmeans", owners=2)
    assert (result.correct, result.params["init"]) == (True, "k-means++")
    assert result.rounds <= 140
    assert "iteration/weights" not in result.spans.index
