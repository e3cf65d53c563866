"""Greedy k-means++, `n_init`, `until_converged`, and k-means on each sharing scheme."""

import itertools

import numpy as np
import pytest
from sklearn.cluster import KMeans

import scenarios
from actors import BadInput
from protocols.dataset.dataset import TableSchema
from protocols.dataset.partitioning import Partition
from protocols.kmeans import lloyd, reference
from protocols.kmeans.plan import make_plan

FORMS = {
    "outsourced": ("outsourced-kmeans", {"key_bits": 256, "owners": 1}),
    "dealer": ("shared-kmeans", {"triples": "dealer", "labels": True}),
    "replicated": ("shared-kmeans", {"scheme": "replicated", "labels": True}),
}
SEED_COUNT = 200


def run_form(form, data, **params):
    name, defaults = FORMS[form]
    return scenarios.run(name, data=data, **defaults | params)


def generate_grid(side):
    """Return `side`² blobs of 10 points each, 1,000 apart."""
    positions = 1000 * np.array(list(itertools.product(range(1, side + 1), repeat=2)))
    return np.random.default_rng(side).normal(positions.repeat(10, axis=0), 80).astype(int)


def compute_inertia_ratio(values, k):
    """Return the reference's mean inertia over `SEED_COUNT` seeds, over scikit-learn's."""
    dataset = run_form("dealer", values, k=1, iterations=1).table.dataset
    points, inertias = dataset.points, []
    schema = TableSchema(dataset.encoding, Partition(("H1",), points.shape))
    for seed in range(SEED_COUNT):
        (centers,) = make_plan(schema, k, 8, "k-means++", seed).list_initial_centers(points)
        inertias.append(reference.compute_inertia(points, reference.run_lloyd(points, centers, 8)))
    fits = (KMeans(k, n_init=1, random_state=seed).fit(points) for seed in range(SEED_COUNT))
    return np.mean(inertias, dtype=float) / np.mean([fit.inertia_ for fit in fits])


@pytest.mark.parametrize("side", [3, 4, 5])
def test_mean_inertia_on_grids_is_within_3_percent_of_scikit_learn(side):
    assert compute_inertia_ratio(generate_grid(side), side**2) < 1.03


def test_mean_inertia_on_s1_is_within_3_percent_of_scikit_learn(shared_data):
    assert compute_inertia_ratio(shared_data / "s1.csv", 15) < 1.03


def test_default_seed_finds_every_blob_of_small_grid(shared_data):
    result = run_form("dealer", shared_data / "cases" / "grid.csv", k=9, iterations=2, inertia=True)
    assert (result.output["inertia"], result.correct) == (72, True)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("block_scores", [1 << 21, 24])
def test_n_init_opens_the_start_with_least_inertia(monkeypatch, form, block_scores):
    monkeypatch.setattr(lloyd, "MAX_BLOCK_SCORES", block_scores)
    values = np.array([0, 2, 50, 52, 100, 102, 104, 900])
    job = {"k": 2, "iterations": 1, "init": "random", "n_init": 3, "data.decimals": 0}
    result = run_form(form, values, sizes=True, inertia=True, moved=True, **job)
    dataset = result.table.dataset
    schema = TableSchema(dataset.encoding, Partition(("H1",), dataset.points.shape))
    inertias = []
    for start in make_plan(schema, 2, 1, "random", 0, start_count=3).starts:
        labels = np.abs(values[:, None] - values[start.rows]).argmin(axis=1)
        means = np.array([values[labels == j].sum() // (labels == j).sum() for j in range(2)])
        inertias.append(np.square(values[:, None] - means).min(axis=1).sum())
    assert len(set(inertias)) > 1
    assert (result.output["inertia"], result.correct) == (min(inertias), True)
    assert sum(result.output["sizes"]) == len(values)


def test_starts_share_their_rounds():
    def count_rounds(n_init):
        result = run_form("outsourced", None, n=12, k=3, iterations=1, n_init=n_init)
        assert result.correct
        return result.spans.rounds["init"], result.spans.rounds["iteration"]

    assert count_rounds(1) == count_rounds(3)


def test_n_init_with_listed_centers_is_refused():
    with pytest.raises(BadInput, match="Remove n_init"):
        run_form("dealer", [0, 1, 9], k=2, init=[0, 2], n_init=2)


@pytest.mark.parametrize("form", FORMS)
def test_until_converged_stops_after_first_iteration_without_movement(form):
    job = {"k": 2, "init": [0, 1], "iterations": 50, "until_converged": True}
    result = run_form(form, [0, 1, 2, 3, 50, 51], **job)
    assert result.correct
    assert (result.output["centers"], result.output["iteration_count"]) == ([[1.5], [50.5]], 3)
    assert result.spans.calls["iteration"] == 3
    assert any("until_converged" in note for note in result.notes)


@pytest.mark.parametrize(("holders", "further_parties"), [(2, ["helper"]), (3, [])])
def test_replicated_scheme_adds_helper_to_two_holders(holders, further_parties):
    result = run_form("replicated", None, n=20, k=3, iterations=1, holders=holders)
    assert result.correct
    senders = {message.sender for message in result.trace.messages}
    assert [name for name in senders if not name.startswith("H")] == further_parties
