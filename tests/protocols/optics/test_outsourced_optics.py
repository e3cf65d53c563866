from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import OPTICS, cluster_optics_dbscan
from sklearn.metrics import adjusted_rand_score

import actors
import scenarios
from protocols.dataset.fixed_point import Encoding
from protocols.optics import engines, outsourced, reference, silent_triples
from protocols.optics.plan import OpticsPlan
from protocols.sharing.group import AndGateLayout
from protocols.sharing.preprocessing.ot_based import OtPreprocessing

INTEGERS = {"data.decimals": 0}


def generate_grid_points(n, seed):
    return np.random.default_rng(seed).integers(0, 9, (n, 2))


def label_at_secret_cut(values, bound):
    points = np.rint((values + bound) * 10**4).astype(np.int64)
    encoding = Encoding(4, ((Decimal(-bound), Decimal(bound)),) * values.shape[1])
    plan = OpticsPlan(len(points), encoding, 5, np.inf, None, None)
    return reference.extract_dbscan_labels(reference.run_optics(points, plan), plan)


@pytest.mark.parametrize(("name", "min_score"), [("hepta", 1), ("lsun", 0.99), ("wingnut", 1)])
def test_secret_cut_ignores_bounds_and_one_outlier(shared_data, name, min_score):
    frame = pd.read_csv(shared_data / f"{name}.csv")
    values = frame.drop(columns="label").to_numpy()
    labels = label_at_secret_cut(values, 10)
    assert adjusted_rand_score(frame.label, labels) >= min_score
    assert label_at_secret_cut(values, 10_000).tolist() == labels.tolist()
    labels = label_at_secret_cut(np.vstack([values, np.full(values.shape[1], 900)]), 1000)
    assert adjusted_rand_score(frame.label, labels[:-1]) >= min_score
    assert labels[-1] == -1


@pytest.mark.parametrize("optimize", ["auto", "bytes"])
def test_secret_cut_on_shares_matches_scikit_learn(optimize):
    points = np.c_[[0, 1, 3, 40, 42, 43, 4, 41, 900]]
    params = {"min_samples": 3, "optimize": optimize, **INTEGERS}
    result = scenarios.run("outsourced-optics", data=points, **params)
    model = OPTICS(min_samples=3).fit(points)
    expected = cluster_optics_dbscan(
        reachability=model.reachability_,
        core_distances=model.core_distances_,
        ordering=model.ordering_,
        eps=np.sort(model.core_distances_)[-2],
    )
    assert result.correct
    assert (
        result.output == {"labels": expected.tolist()} == {"labels": [0, 0, 0, 1, 1, 1, 0, 1, -1]}
    )
    assert result.params["cut"] is None


@pytest.mark.parametrize("optimize", ["auto", "rounds", "bytes"])
@pytest.mark.parametrize(("n", "min_samples", "eps"), [(2, 2, 20), (16, 16, np.inf), (13, 3, 2)])
def test_every_engine_matches_scikit_learn_in_chunks(monkeypatch, optimize, n, min_samples, eps):
    monkeypatch.setattr(engines, "MAX_GARBLED_ROWS", 1)
    monkeypatch.setattr(engines.GarbledEngine, "min_ripple_instances", 4)
    monkeypatch.setattr(engines.GarbledEngine, "pairs_per_chunk", 100)
    monkeypatch.setattr(engines.GmwEngine, "pairs_per_chunk", 100)
    monkeypatch.setattr(outsourced, "TERMS_PER_CHUNK", 200)
    points = generate_grid_points(n, seed=n)
    params = {"min_samples": min_samples, "eps": eps, "optimize": optimize, **INTEGERS}
    output = scenarios.run("outsourced-optics", data=points, reveal="ordering", **params).output
    model = OPTICS(min_samples=min_samples, max_eps=eps, metric="euclidean").fit(points)
    assert output["ordering"] == model.ordering_.tolist()
    assert output["predecessor"] == model.predecessor_.tolist()
    np.testing.assert_allclose(output["reachability"], model.reachability_)
    np.testing.assert_allclose(output["core_distances"], model.core_distances_)


def test_client_server_form_reduces_its_shares_in_gmw(monkeypatch):
    monkeypatch.setattr(engines, "MAX_GARBLED_ROWS", 1)
    assert scenarios.run("optics", data=generate_grid_points(9, 0), eps=3, **INTEGERS).correct


def test_optimize_trades_rounds_for_bytes():
    def run_optics(n, optimize):
        params = {"owners": 1, "eps": 3, "optimize": optimize, "data.bounds": [0, 9], **INTEGERS}
        return scenarios.run("outsourced-optics", data=generate_grid_points(n, 0), **params)

    garbled, shared = run_optics(24, "rounds"), run_optics(24, "bytes")
    assert shared.bytes < garbled.bytes
    assert garbled.rounds == run_optics(20, "rounds").rounds + 2 * 4 < shared.rounds


async def test_silent_triples_are_products_of_unbiased_bits_across_refills(monkeypatch):
    monkeypatch.setattr(silent_triples, "MAX_REFILL_OTS", 150_000)
    left_wires = np.array([0, 0, 0, 1, 2, 2])
    gates = AndGateLayout(3, left_wires, np.array([0, 1, 2, 0, 0, 1], np.uint8))

    async def generate_triples(me):
        group = silent_triples.SilentTriples(await OtPreprocessing.connect_parties(me, ["A", "B"]))
        return await group.generate_and_triples(me, gates, np.zeros((1, 1400), np.uint64))

    outputs = (await actors.run(dict.fromkeys("AB", generate_triples), seed=1)).outputs
    a, b, c = (first ^ second for first, second in zip(*outputs.values(), strict=True))
    assert (a[left_wires] & b == c).all()
    for words in (a, b, b[0] ^ b[1], *outputs["A"]):
        assert np.bitwise_count(words).mean() == pytest.approx(32, abs=0.5)
