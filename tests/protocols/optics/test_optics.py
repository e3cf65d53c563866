import csv
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.cluster import OPTICS

import scenarios
from actors import BadInput, RunFailed
from protocols.circuits import Circuit, evaluate_plaintext, integers
from protocols.crypto.bits import to_bits, to_words
from protocols.optics.rebuild import clusters_seen_by

INF = math.inf
FORMS = {"optics": {}, "outsourced-optics": {"reveal": "ordering"}}


def run_optics(form, points, **params):
    table = np.array(points).reshape(len(points), -1)
    result = scenarios.run(form, data=table, **FORMS.get(form, {}) | params)
    assert result.correct
    return result.output


def assert_matches_scikit_learn(output, points, min_samples, eps):
    method = "xi" if eps == INF else "dbscan"
    model = OPTICS(min_samples=min_samples, max_eps=eps, cluster_method=method, metric="euclidean")
    model.fit(np.asarray(points, float))
    assert output["ordering"] == model.ordering_.tolist()
    assert output["predecessor"] == model.predecessor_.tolist()
    np.testing.assert_allclose(output["reachability"], model.reachability_, rtol=1e-12)
    np.testing.assert_allclose(output["core_distances"], model.core_distances_, rtol=1e-12)
    assert output["labels"] == model.labels_.tolist()


@pytest.mark.parametrize("form", [*FORMS, "optics-paper"])
def test_distance_equal_to_eps_duplicates_and_all_noise(form):
    output = run_optics(form, [0, 10, -10, 25], min_samples=3, eps=15)
    assert output["ordering"] == [0, 1, 2, 3]
    assert output["reachability"] == [INF, 10, 10, 15]
    assert output["core_distances"] == [10, 15, INF, INF]
    output = run_optics(form, [0, 0, 0, 5, 5, 5], min_samples=3)
    assert output["reachability"] == [INF, 0, 0, 5, 0, 0]
    assert output["core_distances"] == [0] * 6
    output = run_optics(form, [0, 10, 20], min_samples=2, eps=1)
    assert output["reachability"] == output["core_distances"] == [INF] * 3
    assert output["labels"] == output["predecessor"] == [-1] * 3


@pytest.mark.parametrize("form", [*FORMS, "optics-paper"])
def test_decimal_eps_and_identical_rows(form):
    assert run_optics(form, [0.1, 0.4], min_samples=2, eps=0.3)["labels"] == [0, 0]
    assert run_optics(form, [[3, 3]] * 3, min_samples=3)["core_distances"] == [0] * 3


@st.composite
def generate_cases(draw, max_row_count):
    point = st.lists(st.integers(-3, 3), min_size=2, max_size=2)
    points = draw(st.lists(point, min_size=2, max_size=max_row_count))
    return points, draw(st.integers(2, len(points))), draw(st.sampled_from([1, 1.5, 2, 5, INF]))


@pytest.mark.filterwarnings("ignore:All reachability values are inf", "ignore:divide by zero")
@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=12)
@given(case=generate_cases(14))
def test_grids_with_ties_match_scikit_learn(form, case):
    points, min_samples, eps = case
    output = run_optics(
        form, points, min_samples=min_samples, eps=eps, settings={"data.decimals": 0}
    )
    assert_matches_scikit_learn(output, points, min_samples, eps)


@settings(max_examples=10)
@given(generate_cases(12), st.sampled_from([0.5, 1]))
def test_shared_labels_match_labels_from_ordering(case, fraction):
    points, min_samples, eps = case
    params = {"min_samples": min_samples, "eps": eps, "cut": min(eps, 3) * fraction}
    output = run_optics("outsourced-optics", points, reveal="labels", owners=2, **params)
    assert output == {"labels": run_optics("optics", points, **params)["labels"]}


@settings(max_examples=5)
@given(generate_cases(7), st.booleans(), st.booleans())
def test_paper_form_matches_reference_and_core_distances(case, drop_border, full_sort):
    params = {"min_samples": case[1], "eps": case[2]}
    output = run_optics(
        "optics-paper", case[0], drop_border=drop_border, full_sort=full_sort, **params
    )
    assert output["core_distances"] == run_optics("optics", case[0], **params)["core_distances"]


def test_paper_form_starts_at_core_point_and_honors_drop_border():
    points, params = [0, 2, 3, 4, 50], {"min_samples": 3, "eps": 2}
    kept = run_optics("optics-paper", points, **params)
    assert (kept["ordering"], kept["labels"]) == ([1, 0, 2, 3, 4], [0, 0, 0, 0, -1])
    dropped = run_optics("optics-paper", points, drop_border=True, **params)
    assert (dropped["ordering"], dropped["labels"]) == ([1, 2, 3, 0, 4], [-1, 0, 0, 0, -1])


@pytest.mark.parametrize("form", FORMS)
def test_iris_matches_scikit_learn(form, shared_data):
    frame = pd.read_csv(shared_data / "iris.csv")
    points = (frame.drop(columns="label") * 10).round().astype(int)
    result = scenarios.run(form, data=points.assign(label=frame.label), eps=5, **FORMS[form])
    assert_matches_scikit_learn(result.output, points, 5, 5)
    labels = result.output["labels"]
    assert result.quality["silhouette"] == pytest.approx(metrics.silhouette_score(points, labels))
    assert result.quality["adjusted_rand"] == metrics.adjusted_rand_score(frame.label, labels)


def test_f1_counts_pairs_and_needs_a_label_column():
    frame = pd.DataFrame({"x": [0, 1, 2, 9, 10], "label": list("aabbb")})
    assert scenarios.run("optics", data=frame, eps=1, min_samples=2).quality["f1"] == 0.5
    assert scenarios.run("optics", data=frame[["x"]], min_samples=5).quality == {"silhouette": None}


@pytest.mark.parametrize("form", ["optics", "optics-paper"])
def test_last_tile_with_single_row(form):
    assert run_optics(form, np.arange(91) ** 2, min_samples=2, eps=3)["labels"][:4] == [0, 0, 0, -1]


@pytest.mark.parametrize("form", FORMS)
def test_message_sizes_are_independent_of_data(form):
    def list_messages(points):
        public = {"data.bounds": [0, 99], "data.decimals": 0}
        result = scenarios.run(form, data=np.c_[points], eps=5, settings=public, **FORMS[form])
        return sorted((m.round, m.sender, m.label, m.size) for m in result.trace.messages)

    assert list_messages([0] * 7) == list_messages([0, 1, 2, 3, 4, 60, 99])


def test_revealed_positions_are_random_for_identical_rows():
    def get_first_position(seed):
        view = scenarios.view("optics", "S", data=np.zeros((3, 1)), min_samples=2, seed=seed)
        return view.views["S"].values("next position")[0]

    assert set(map(get_first_position, range(12))) == {0, 1, 2}


def test_paper_form_server_view_determines_clusters():
    params = {"n": 15, "eps": 9, "min_samples": 3}
    view = scenarios.view("optics-paper", "S", **params).views["S"]
    labels = scenarios.run("optics-paper", **params).output["labels"]
    assert clusters_seen_by(view, 3).tolist() == labels
    assert max(labels) >= 1


@pytest.mark.parametrize("form", ["optics", "optics-paper"])
def test_seeded_bfv_run_is_deterministic(form):
    first, second = (scenarios.run(form, n=3, min_samples=2, seed=5).digest for _ in range(2))
    assert first == second


def test_ideal_blocks_give_same_output_in_fewer_rounds():
    real = scenarios.run("optics-paper", n=5, min_samples=2)
    hybrid = scenarios.run(
        "optics-paper", n=5, min_samples=2, ideal=["distance", "compare", "get-order"]
    )
    assert hybrid.output == real.output
    assert hybrid.rounds < real.rounds


@pytest.mark.parametrize(
    ("form", "params", "message"),
    [
        ("optics", {"n": 4}, "min_samples = 5 is more than the 4 rows"),
        ("optics", {"min_samples": 1}, "min_samples"),
        ("optics", {"eps": 0}, "eps"),
        ("optics", {"eps": math.nan}, "eps"),
        ("optics", {"eps": 1, "cut": 2}, "above eps"),
        ("optics", {"xi": 0.1, "cut": 2}, "Remove one"),
        ("optics", {"data.decimals": 7}, "Set data.decimals = 6"),
        ("optics-paper", {"data.decimals": 7}, "Set data.decimals = 6"),
        ("outsourced-optics", {"data.decimals": 7, "l": 5}, "Set data.decimals = 6"),
        ("outsourced-optics", {"xi": 0.1}, "reveal"),
        ("optics", {"n": 2 * 10**6}, "at most 100,000"),
    ],
)
def test_invalid_parameter_error_names_fix(form, params, message):
    with pytest.raises(BadInput, match=message):
        scenarios.run(form, settings=params)


def test_long_run_prints_forecast_warning(capsys):
    with pytest.raises(RunFailed):
        scenarios.run("optics", n=5000, timeout=2)
    assert "may take about" in capsys.readouterr().err


def test_out_writes_labels_by_source_row(tmp_path):
    out = tmp_path / "labels.csv"
    scenarios.run("optics", data=np.c_[[0, 1, 9]], eps=1, min_samples=2, out=out)
    assert [row["label"] for row in csv.DictReader(out.read_text().split())] == ["0", "0", "-1"]


@given(st.integers(1, 40), st.randoms(use_true_random=False))
def test_ordering_circuits_match_numpy(width, random):
    modulus = random.randint(2 ** (width - 1) + 1, 2**width)
    a, b = (np.array([random.randrange(modulus) for _ in range(16)], np.uint64) for _ in "ab")
    b[:4] = a[:4]

    def build_gates(a, b):
        difference = integers.subtract_mod(a, b, modulus)
        return [[integers.less_log_depth(a, b)], difference, integers.count_ones(a)]

    circuit = Circuit.build(build_gates, width, width)
    less, difference, ones = map(
        to_words, evaluate_plaintext(circuit, to_bits(a, width), to_bits(b, width))
    )
    assert (less == (a < b)).all()
    assert (difference == (a + modulus - b) % modulus).all()
    assert (ones == np.bitwise_count(a)).all()


FORM_PARAMS = {"optics": {}, "optics-paper": {}, "outsourced-optics": {"key_bits": 256}}
SCALED_BLOBS = {"data": [[20, 20], [21, 20], [60, 60], [61, 60]], "data.scale": "bounds"}


@pytest.mark.parametrize("name", FORM_PARAMS)
@pytest.mark.parametrize("parameter", ["eps", "cut"])
def test_distance_above_scaled_diameter_is_refused(name, parameter):
    with pytest.raises(BadInput, match=rf"{parameter} = 5 exceeds the scaled diameter 1\.414"):
        scenarios.run(name, min_samples=2, **SCALED_BLOBS, **{parameter: 5})


@pytest.mark.parametrize("name", FORM_PARAMS)
def test_scaled_run_states_its_unit(name):
    result = scenarios.run(name, min_samples=2, eps=0.1, **SCALED_BLOBS, **FORM_PARAMS[name])
    assert result.output["labels"] == [0, 0, 1, 1]
    assert any("scaled units" in note for note in result.notes)


def test_border_row_before_its_core_row_is_noise():
    result = scenarios.run("optics", data=[20, 21, 22], eps=1, min_samples=3)
    assert result.output["labels"] == [-1, 0, 0]
