import itertools
import re
from collections import Counter
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.cluster import KMeans

import scenarios
from actors import BadInput
from actors.metrics import costs
from protocols.kmeans import lloyd, reference
from protocols.sharing.schemes import two_party_products

SETTINGS = list(itertools.product([2, 3, 5], ["rows", "columns", "cells"], ["ot", "dealer"]))
FILES = {"hepta": 7, "iris": 3, "lsun": 3, "tetra": 4, "wine": 3, "wingnut": 2}
INTEGER_GRID = {"data.decimals": 0}


def run_kmeans(data, name="shared-kmeans", **params):
    defaults = {"triples": "dealer", "iterations": 2}
    if name == "shared-kmeans":
        defaults["min_cluster_size"] = 0
    return scenarios.run(name, data=data, **defaults | params)


def find_nearest_centers(points, centers):
    return [
        min(
            range(len(centers)),
            key=lambda j: sum((a - b) ** 2 for a, b in zip(point, centers[j], strict=True)),
        )
        for point in points
    ]


@pytest.mark.parametrize(
    ("setting", "name"),
    [*zip(SETTINGS, itertools.cycle(FILES)), ((3, "cells", "dealer"), "s1")],
    ids=str,
)
def test_public_data_sets(shared_data, textbook_lloyd, setting, name):
    holders, partition, triples = setting
    k, path = FILES.get(name, 15), shared_data / f"{name}.csv"
    rows = list(range(0, 140, 9))[:k]
    result = run_kmeans(
        path, k=k, init=rows, holders=holders, partition=partition, triples=triples, labels=True
    )
    points = result.table.dataset.points.tolist()
    expected = textbook_lloyd(points, [points[row] for row in rows], 2)
    assert result.correct
    assert result.output == {
        "centers": result.table.dataset.encoding.decode(expected),
        "labels": find_nearest_centers(points, expected),
    }


@pytest.mark.parametrize(("holders", "triples"), [(2, "ot"), (3, "ot"), (5, "dealer")])
@pytest.mark.parametrize(
    ("points", "init", "centers", "labels"),
    [
        ([[3, 3]] * 666, [0], [[3, 3]], [0] * 666),
        ([0, 0, 5, 5], [[0], [5], [5]], [[0], [5], [5]], [0, 0, 1, 1]),
        ([0, 1, 10, 11], [[0], [10], [100]], [[0.5], [10.5], [100]], [0, 0, 1, 1]),
        ([0, 2, 3, 10], [[0], [3]], [[0], [5]], [0, 0, 1, 1]),
        ([1, 2, 6], [2, 0, 1], [[6], [1], [2]], [1, 2, 0]),
        ([[4, -1.5]], [0], [[4, -1.5]], [0]),
        ([[1, 9], [2, 9], [8, 9]], [0, 2], [[1.5, 9], [8, 9]], [0, 0, 1]),
    ],
)
def test_edge_cases(holders, triples, points, init, centers, labels):
    result = run_kmeans(
        points, k=len(init), init=init, iterations=1, labels=True, holders=holders, triples=triples
    )
    assert result.output == {"centers": centers, "labels": labels}


@st.composite
def draw_table(draw):
    l, bound = draw(st.integers(1, 3)), draw(st.sampled_from([1, 3, 1000, 2**29]))
    point = st.lists(
        st.integers(-bound, bound) | st.sampled_from([-bound, bound]), min_size=l, max_size=l
    )
    points = draw(st.lists(point, min_size=1, max_size=12))
    return points, bound, draw(st.integers(1, len(points))), draw(st.integers(0, 99))


@settings(max_examples=40)
@given(draw_table(), st.sampled_from([(2, "dealer"), (4, "dealer"), (3, "dealer"), (2, "ot")]))
def test_kmeans_pp_equals_reference_across_blocks(job, group):
    points, bound, k, seed = job
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lloyd, "MAX_BLOCK_SCORES", 5 * k)
        options = {
            "holders": group[0],
            "triples": group[1],
            "data.bounds": [-bound, bound],
            **INTEGER_GRID,
        }
        assert run_kmeans(points, k=k, init_seed=seed, iterations=1, labels=True, **options).correct


def test_reference_draws_rows_by_squared_distance():
    points = np.array([[0], [1000], [2000], [0], [3000]])
    draws = Counter(
        reference.select_kmeans_pp_rows(points, 0, np.array([[step << 6]]))[1]
        for step in range(1024)
    )
    assert {row: round(14 * count / 1024) for row, count in draws.items()} == {1: 1, 2: 4, 4: 9}


def test_default_forms_have_equal_initial_centers():
    job = {"n": 60, "k": 5, "iterations": 1, "init_seed": 3, "min_cluster_size": 5}
    outsourced = scenarios.run("outsourced-kmeans", key_bits=256, owners=2, **job)
    assert outsourced.params["init"] == "k-means++"
    assert outsourced.output == run_kmeans(None, **job).output


@pytest.mark.parametrize(("holders", "triples"), [(2, "ot"), (3, "ot"), (3, "dealer")])
def test_opt_in_outputs_agree_with_scikit_learn(holders, triples):
    points = np.array([[0, 0], [0, 2], [1, 1], [9, 9], [9, 7], [-20, 5.5]])
    options = {
        "sizes": True,
        "inertia": True,
        "moved": True,
        "holders": holders,
        "triples": triples,
    }
    job = {"k": 3, "init": [0, 3, 5], "partition": "cells", **options}
    first, second = (
        run_kmeans(points, iterations=1, **job),
        run_kmeans(points, min_cluster_size=2, **job),
    )
    fitted = KMeans(3, init=points[[0, 3, 5]], n_init=1).fit(points)
    assert (first.correct, second.correct) == (True, True)
    assert (first.output["sizes"], first.output["moved"], second.output["moved"]) == (
        [3, 2, 1],
        True,
        False,
    )
    assert first.output["inertia"] == pytest.approx(fitted.inertia_, abs=1e-4)
    assert second.output["centers"] == [*first.output["centers"][:2], None]
    assert "withheld" in repr(second)


def test_holder_gets_only_its_own_labels():
    views = scenarios.view(
        "shared-kmeans",
        "H2",
        data=[0, 1, 9, 0, 9, 9],
        k=2,
        init=[0, 2],
        labels=True,
        triples="dealer",
    )
    assert views["H2"].output["labels"].tolist() == [1, 0]


def test_traffic_does_not_depend_on_data():
    public = {"k": 3, "init": [[0], [10], [100]], "data.bounds": [0, 100], **INTEGER_GRID}
    traces = [
        run_kmeans(data, **public).trace for data in ([0, 1, 10, 11], [0, 9, 99, 100], [0] * 40_000)
    ]
    traffic = [Counter((m.sender, m.receiver, m.label, m.size) for m in t.messages) for t in traces]
    assert traffic[0] == traffic[1]
    rounds = [costs.compute_span_costs(trace)["iteration"].rounds for trace in traces]
    assert rounds[2] <= 2 * rounds[0]  # 10,000 times the rows


@pytest.mark.parametrize("triples", ["ot", "dealer"])
@pytest.mark.parametrize(
    ("counts", "correction"), [("open", "add"), ("shared", "add"), ("open", "ratio")]
)
def test_paper_form_divides_by_corrected_count(counts, correction, triples):
    job = {
        "k": 3,
        "init": [[100], [800], [1000]],
        "iterations": 1,
        "data.bounds": [0, 1000],
        **INTEGER_GRID,
    }
    options = {"counts": counts, "correction": correction, "epsilon": 0.25, "triples": triples}
    result = run_kmeans([100, 201, 700, 800, 750], "shared-kmeans-paper", **job, **options)
    expected = [
        total / (count + Fraction(1, 4)) * (1 - count if correction == "ratio" else 1) // 1
        for total, count in ((301, 2), (2250, 3), (0, 0))
    ]
    assert result.correct
    assert result.output["centers"] == [[value] for value in expected]
    assert any("Leak" in note for note in result.notes) == (counts == "open")


@pytest.mark.parametrize(("counts", "correction"), [("shared", "add"), ("open", "ratio")])
def test_paper_form_equals_reference_over_several_iterations(counts, correction):
    options = {"counts": counts, "correction": correction, "labels": True, "inertia": True}
    assert run_kmeans(None, "shared-kmeans-paper", n=40, iterations=4, **options).correct


def test_ratio_correction_pole_is_reported():
    with pytest.raises(BadInput, match=r"cluster 1 has one member.*pole"):
        run_kmeans([0, 1, 9], "shared-kmeans-paper", k=2, init=[0, 2], correction="ratio")


def test_tuning_selects_minimum_inertia():
    tuned = run_kmeans(None, "shared-kmeans-tuning", n=40).output
    alone = [
        run_kmeans(None, "shared-kmeans-tuning", n=40, epsilon=e, inertia=True).output
        for e in (10, tuned["epsilon"])
    ]
    assert (
        tuned["inertias"][0] == alone[0]["inertia"] > alone[1]["inertia"] == min(tuned["inertias"])
    )
    assert tuned["centers"] == alone[1]["centers"]


def test_audit_finds_only_declared_leaks():
    def run_audit(name, corrupt=(), **params):
        small = {"runs": 64, "pairs": 1, "params": {"n": 6, "k": 2, "iterations": 1}}
        return scenarios.audit(name, corrupt, seed=1, audit=small, **params).adversaries

    assert [item.verdict for item in run_audit("shared-kmeans-dealer")] == ["no leak found", "leak"]
    (paper,) = run_audit("shared-kmeans-paper")
    assert (paper.evidence.origin.label, paper.granted.verdict) == ("output share", "no leak found")
    (opted,) = run_audit("shared-kmeans-dealer", "H1", sizes=True, labels=True, init="random")
    assert (opted.declared, opted.passed) == (("sizes",), True)


@pytest.fixture
def run_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_job(partition, *texts, **params):
        names = [f"{number}.csv" for number in range(len(texts))]
        for name, text in zip(names, texts, strict=True):
            Path(name).write_text(text.replace(" ", "\n"))
        job = {"k": 2, "init": [0, 3], "labels": True, "out": "out.csv", "data.files": names}
        return run_kmeans(None, partition=partition, **job | params)

    return run_job


@pytest.mark.parametrize(
    ("partition", "texts", "written"),
    [
        (
            "rows",
            ["x,y 0,1 1,2", "Y;X 8,5;9 9,5;10"],
            "file,row,label 0.csv,0,0 0.csv,1,0 1.csv,0,1 1.csv,1,1",
        ),
        (
            "columns",
            ["id,x a,0 =b,1 c,9 d,10", "y,ID 1,a 2,=b 8.5,c 9.5,d"],
            "row,id,label 0,a,0 1,'=b,0 2,c,1 3,d,1",
        ),
        (
            "cells",
            ["id,x,y 1,0, 2,,2 3,9,8.5 4,,", "id,x,y 1,,1 2,1, 3,, 4,10,9.5"],
            "row,id,label 0,1,0 1,2,0 2,3,1 3,4,1",
        ),
    ],
)
def test_holder_files_are_joined(run_files, partition, texts, written):
    result = run_files(partition, *texts)
    assert (result.output["centers"], result.correct) == ([[0.5, 1.5], [9.5, 9]], True)
    assert Path("out.csv").read_text().split() == written.split()


@pytest.mark.parametrize(
    ("partition", "texts", "params", "message"),
    [
        (
            "columns",
            ["key,x a,0 b,1 c,9 d,9", "key,y a,1 c,2 b,8 e,9"],
            {"data.id": "key"},
            "rows do not match",
        ),
        (
            "columns",
            ["id,x a,0 b,1 c,9 d,9", "id,y a,1 c,2 b,8 e,9"],
            {"triples": "ot"},
            "rows do not match",
        ),
        ("columns", ["x 0 1 9 9", "y 1 2 8"], {}, "0.csv has 4, 1.csv has 3"),
        ("rows", ["x,y 0,1 1,2", "x,z 9,8 9,9"], {}, "1.csv has the columns x, z"),
        ("rows", ["x,y 0,1 1,2", "x,y 9,8 9,?"], {}, "1.csv, line 3, column 'y'"),
        (
            "rows",
            ["x,y 0,1 1,2", "x,y 9,8 9,99"],
            {"data.bounds": [0, 10]},
            "line 3 of 1.csv, column 'y'",
        ),
        (
            "cells",
            ["id,x a,0 b,1 c,9 d,", "id,x a, b, c,9 d,9"],
            {},
            "1.csv, line 4.*has this cell too",
        ),
        ("cells", ["id,x a,0 b,1 c, d,", "id,x a, b, c, d,9"], {}, "line 4.*missing"),
        ("rows", ["x 0 1", "x 9 9"], {"labels": False}, "Set labels = true"),
        ("rows", ["x 0 1", "x 9 9"], {"out": "1.csv"}, "this run's data"),
    ],
)
def test_inconsistent_holder_files_are_refused(run_files, partition, texts, params, message):
    with pytest.raises(BadInput, match=message):
        run_files(partition, *texts, **params)
    assert not Path("out.csv").exists()


def test_labels_stay_tied_to_source_rows_when_rows_are_dropped(tmp_path):
    (tmp_path / "in.csv").write_text("x,y\n0,0\nNA,1\n9,9\n")
    run_kmeans(
        tmp_path / "in.csv",
        k=2,
        init=[0, 1],
        labels=True,
        out=tmp_path / "out.csv",
        **{"data.missing": "drop"},
    )
    assert (tmp_path / "out.csv").read_text().split() == ["row,label", "0,0", "2,1"]


def test_inertia_may_use_all_64_bits():
    top, n = 2**30 - 1, 15
    job = {"k": 1, "iterations": 1, "epsilon": 1000, "data.bounds": [0, top], **INTEGER_GRID}
    result = run_kmeans([top] * n, "shared-kmeans-paper", inertia=True, **job)
    inertia = n * (top - n * top // (n + 1000)) ** 2
    assert inertia > 2**63
    assert (result.output["inertia"], result.correct) == (float(inertia), True)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("shared-kmeans", {"inertia": True}),
        ("shared-kmeans-paper", {"counts": "shared", "epsilon": 1e-9}),
    ],
)
def test_advised_decimals_are_the_greatest_that_fit(name, options):
    job = {"data": [[0] * 8, [2] * 8] * 150, "k": 1, "iterations": 1, **options}
    with pytest.raises(BadInput, match=r"Set data\.decimals") as error:
        run_kmeans(name=name, **job, **{"data.decimals": 9})
    advised = int(re.findall(r"Set data\.decimals = (-?\d+)", str(error.value))[0])
    assert run_kmeans(name=name, **job, **{"data.decimals": advised}).correct
    with pytest.raises(BadInput, match="needs a ring"):
        run_kmeans(name=name, **job, **{"data.decimals": advised + 1})


@pytest.mark.parametrize("bounds", [[0, 9], [-9, 9]])
def test_no_decimals_are_advised_if_none_fit(bounds):
    job = {"k": 1, "counts": "shared", "epsilon": 1e-9, "data.bounds": bounds}
    with pytest.raises(BadInput, match=r"No data\.decimals would fit.*epsilon.*fewer rows"):
        run_kmeans(np.arange(200_000) % 10, "shared-kmeans-paper", **job)


@pytest.mark.parametrize("partition", ["rows", "columns", "cells"])
def test_optimize_bytes_reduces_argmin_bytes(monkeypatch, partition):
    job = {"n": 45, "k": 5, "l": 3, "iterations": 2, "triples": "ot", "partition": partition}
    monkeypatch.setattr(two_party_products, "MAX_TILE_LENGTH", 16)
    garbled = run_kmeans(None, holders=2, labels=True, sizes=True, **job)
    lookup = run_kmeans(None, holders=2, optimize="bytes", labels=True, sizes=True, **job)
    assert (garbled.correct, lookup.correct) == (True, True)
    assert lookup.spans.bytes["iteration/argmin"] < garbled.spans.bytes["iteration/argmin"]


def test_documented_round_counts_and_phases():
    def run_job(**params):
        return run_kmeans(None, n=40, iterations=1, **{"k": 3, "init": "random", **params})

    def count_rounds(span, **params):
        return costs.compute_span_costs(run_job(**params).trace)[span].rounds

    assert count_rounds("iteration", holders=2) == count_rounds("iteration", holders=5)
    two, three = (count_rounds("iteration", holders=count, triples="ot") for count in (2, 3))
    assert two == 9 < three
    assert count_rounds("iteration/divide", k=30, l=64) > count_rounds("iteration/divide", k=2, l=2)
    assert "offline" not in run_job(holders=2, triples="ot", labels=True, sizes=True).phases.index
    assert "offline" in run_job(holders=3, triples="ot").phases.index
