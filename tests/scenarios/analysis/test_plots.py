import io
from itertools import combinations

import nbformat
import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from nbclient import NotebookClient

import scenarios
from actors import BadInput
from scenarios.analysis.party_lanes import assign_party_lanes
from scenarios.analysis.sequence_rows import build_diagram_rows


def build_rows(result, span="", depth=None, max_rows=36):
    return build_diagram_rows(result.trace, assign_party_lanes(result.trace), span, depth, max_rows)


def list_texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


@pytest.fixture(scope="module")
def holders():
    options = {"holders": 16, "triples": "dealer", "init": "random"}
    return scenarios.run("shared-kmeans", n=16, k=2, l=1, iterations=1, **options)


def test_a_small_run_shows_every_message(sum_result):
    rows = build_rows(sum_result)
    assert [[*row.labels] for row in rows] == [["share"]] * 6 + [["partial"]] * 6
    assert [row.arrows for row in rows[:2]] == [{(0, 1)}, {(0, 2)}]


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("sum_result", {"alice", "bob", "carol"}),
        ("kmeans", {"DO × 30", "iteration × 3", "garbled tables"}),
        ("holders", {"H × 16", "dealer"}),
        ("optics", {"step × 19"}),
    ],
)
def test_diagram_text_is_not_overlapped_or_clipped(request, run, expected):
    figure = request.getfixturevalue(run).plot.sequence()
    assert expected <= set(list_texts(figure))
    renderer = FigureCanvasAgg(figure).get_renderer()
    boxes = [text.get_window_extent(renderer) for text in figure.axes[0].texts]
    assert not any(first.overlaps(second) for first, second in combinations(boxes, 2))
    assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


@pytest.mark.parametrize(
    "options", [{}, {"depth": 0}, {"depth": 1}, {"max_rows": 8}, {"max_rows": 999}]
)
def test_merged_rows_count_every_message(kmeans, options):
    rows = build_rows(kmeans, **options)
    assert len(rows) <= options.get("max_rows", 36)
    assert sum(row.messages for row in rows) == kmeans.messages
    assert sum(row.bytes for row in rows) == kmeans.bytes


def test_a_diagram_can_show_one_span(kmeans):
    rows = build_rows(kmeans, "iteration/argmin")
    assert sum(row.bytes for row in rows) == kmeans.spans.bytes["iteration/argmin"]


def test_dealer_messages_are_ordered_by_read_round(holders):
    spans = [row.boxes[0].name for row in build_rows(holders, depth=0)]
    assert spans == [path for path in holders.spans.index if path in spans]


def test_numbered_labels_and_parties_are_merged():
    async def pass_around_ring(me, x):
        position = me.parties.index(me.name)
        for angle in range(50):
            await me.send(me.parties[position - 1], f"token {angle}", x, mod=9)
            await me.recv(me.parties[(position + 1) % len(me.parties)], f"token {angle}")

    result = scenarios.run(pass_around_ring, inputs=dict.fromkeys("abcdefghijkl", 1))
    assert {"token #", "1–50", "600", "others\n× 3"} <= set(list_texts(result.plot.sequence()))


@pytest.mark.parametrize("by", ["span", "phase", "sender", "label"])
def test_the_bars_are_the_bytes_of_each_round(kmeans, by):
    top = kmeans.plot.bytes_by_round(by).axes[0].patches[-1]
    assert top.get_data().values.tolist() == kmeans.by_round.bytes.tolist()


def test_span_bars_match_span_table(kmeans):
    bars = kmeans.plot.spans().axes[1].patches
    assert [bar.get_width() for bar in bars] == [kmeans.bytes, *kmeans.spans.bytes]


def test_timeline_ends_at_modeled_duration(kmeans):
    assert kmeans.plot.timeline().axes[0].get_xlim() == (0, kmeans.predicted_seconds)
    ax = Figure().add_subplot()
    assert kmeans.plot.timeline("mobile", computation=False, ax=ax) is ax.figure
    assert ax.get_xlim() == (0, kmeans.on("mobile").network_seconds)


def test_clusters_are_drawn_in_the_datas_units(private_table_result, private_table):
    columns = list(private_table.columns[::-1])
    *clusters, centers = private_table_result.plot.clusters(columns).axes[0].collections
    rows = private_table[columns].to_numpy().tolist()
    assert [item.get_offsets().tolist() for item in clusters] == [rows[:3], rows[3:]]
    assert centers.get_offsets()[:, ::-1].tolist() == private_table_result.output["centers"]


def test_reachability_is_drawn_in_the_order_of_visits(optics):
    bars = optics.plot.reachability().axes[0].patches
    expected = np.array(optics.output["reachability"])[optics.output["ordering"]]
    assert sum(bar.get_data().values for bar in bars).tolist() == [0, *expected[1:]]


def test_a_run_without_messages_can_be_reported(tmp_path):
    async def do_nothing(me, x):
        return x

    scenarios.run(do_nothing, inputs={"a": 1, "b": 2}, report=tmp_path / "idle.html")
    assert "No messages" in (tmp_path / "idle.html").read_text("utf-8")


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_are_not_parsed_as_mathtext(markup_job, markup_names, private_table_result):
    plot = scenarios.run(**markup_job).plot
    draws = plot.sequence, plot.bytes_by_round, plot.spans, plot.timeline, plot.topology
    for draw in (*draws, private_table_result.plot.clusters):
        draw().savefig(image := io.StringIO(), format="svg")
        assert r"$\bad{$ &amp;" in image.getvalue()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda plot: plot.sequence("iterations"), "Did you mean 'iteration'"),
        (lambda plot: plot.sequence(rows=0), "rows = 0"),
        (lambda plot: plot.bytes_by_round("spam"), "Did you mean 'span'"),
        (lambda plot: plot.reachability(), "outputs no reachability"),
        (lambda plot: plot.clusters(["x0", "z"]), "no column 'z'"),
        (lambda plot: plot.clusters(points=[[1, 2, 3]]), "rows of 2 numbers"),
        (lambda plot: plot.clusters(0), "no column 0"),
        (lambda plot: plot.clusters(points=pd.DataFrame({"z": [1], "x0": [2]})), "no column 'x1'"),
    ],
)
def test_invalid_plot_error_names_cause(kmeans, draw, message):
    with pytest.raises(BadInput, match=message):
        draw(kmeans.plot)


def test_columns_may_be_any_collection(kmeans):
    (ax,) = kmeans.plot.clusters({"x1": 0, "x0": 0}.keys()).axes
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x1", "x0")


def test_point_columns_are_selected_by_name(kmeans):
    frame = pd.DataFrame({"name": ["a"], "x1": [7], "x0": [3]})
    (ax,) = kmeans.plot.clusters(points=frame).axes
    assert ax.collections[0].get_offsets().tolist() == [[3, 7]]


def test_a_notebook_shows_a_result_as_tables_and_a_plot_once():
    cells = [
        "import scenarios; result = scenarios.run('secure-sum'); result",
        "result.plot.sequence()",
        "import matplotlib.pyplot as plt; plt.close(plt.figure()); result.plot.topology()",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    shown, *plots = (cell.outputs for cell in NotebookClient(notebook).execute().cells)
    assert "<table>" in shown[0].data["text/html"]
    assert [["image/png" in item.get("data", ()) for item in plot] for plot in plots] == [
        [True]
    ] * 2
