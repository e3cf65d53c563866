import subprocess
import sys
from dataclasses import replace

import msgspec
import networkx as nx
import pytest

import scenarios
from actors import BadInput

TABLES = ["parties", "operations", "links", "spans", "phases", "by_round", "by_message"]


@pytest.mark.parametrize("name", ["links", "phases", "by_round", "by_message"])
def test_each_table_adds_up_to_the_run(kmeans, name):
    table = getattr(kmeans, name)
    assert table["bytes"].sum() == kmeans.bytes
    assert table["payload"].sum() == kmeans.payload
    assert (table["messages"].sum() if "messages" in table else len(table)) == kmeans.messages


def test_tables_match_known_counts(sum_result, kmeans):
    assert sum_result.by_round[["messages", "payload"]].to_dict("index") == {
        1: {"messages": 6, "payload": 12},
        2: {"messages": 6, "payload": 12},
    }
    assert sum_result.links.messages["alice", "bob"] == 2
    assert sum_result.by_message.label.tolist() == ["share"] * 6 + ["partial"] * 6
    assert kmeans.links.messages["DO", "AS"] == kmeans.parties["count"]["DO"] == 30
    assert kmeans.operations["C"]["base OT"] == 128
    assert all(type(item) is int for item in (kmeans.rounds, kmeans.bytes, kmeans.messages))


@pytest.mark.parametrize("name", TABLES)
def test_table_cells_are_scalars(sum_result, kmeans, name):
    table = getattr(kmeans, name)
    assert {type(cell) for _, column in table.items() for cell in column} <= {int, float, str}
    assert table.to_latex(escape=True).count(r"\\") > len(table)
    assert "tabular" in getattr(sum_result, name).to_latex()


def test_any_network_applies_to_a_finished_run(sum_result, kmeans):
    assert sum_result.network_seconds is None
    assert sum_result.on(latency_ms=100).network_seconds == pytest.approx(0.2)
    assert sum_result.on("wan", rtt_ms=20, bandwidth_mbps=1e9).network_seconds == pytest.approx(
        0.02
    )
    stated = scenarios.run("secure-sum", network="mobile", expect={"trials": 0})
    assert sum_result.on("mobile").network_seconds == stated.network_seconds
    slow = {"links": [{"between": ["DO", "AS"], "latency_ms": 1000, "one_way": True}]}
    assert kmeans.on(slow).network_seconds == pytest.approx(1)
    assert kmeans.on("lan").network_seconds < kmeans.network_seconds


@pytest.mark.parametrize(
    ("network", "message"),
    [
        ("dialup", '"lan" or "mobile" or "wan"'),
        ({"latency": 3}, "latency_ms"),
        ({"latency_ms": -1}, "network.latency_ms"),
        ({"links": [{"between": ["alice", "bobb"]}]}, "Did you mean 'bob'"),
        (40, "network = 40"),
    ],
)
def test_invalid_network_error_names_cause(sum_result, network, message):
    with pytest.raises(BadInput, match=message):
        sum_result.on(network)


def test_topology_groups_families_by_default(kmeans):
    family_graph, whole = kmeans.topology(), kmeans.topology(families=False)
    assert set(family_graph.edges) == {("C", "AS"), ("AS", "C"), ("C", "DO"), ("DO", "AS")}
    assert (family_graph.nodes["DO"]["count"], len(whole)) == (30, 32)
    assert family_graph.size("bytes") == whole.size("bytes") == kmeans.bytes


@pytest.mark.parametrize("network", [None, "mobile"])
def test_the_critical_path_is_the_longest_that_networkx_finds(kmeans, network):
    graph = kmeans.causal_graph(network)
    length = kmeans.on(network).network_seconds if network else kmeans.rounds
    assert nx.dag_longest_path_length(graph) == pytest.approx(length)
    assert nx.path_weight(graph, graph.graph["critical_path"], "weight") == pytest.approx(length)


def test_the_critical_messages_explain_rounds_and_time(kmeans):
    assert kmeans.critical_path()["round"].tolist() == list(range(1, kmeans.rounds + 1))
    assert kmeans.critical_path("wan").arrived.iloc[-1] == kmeans.network_seconds
    delays = list(kmeans.get_timing(computation=True).iter_critical_segments())
    assert sum(item.end - item.start for item in delays) == pytest.approx(kmeans.predicted_seconds)


def test_one_partys_trace_has_tables_but_no_modelled_time(sum_result, tmp_path):
    steps = []
    for step in (step for step in sum_result.trace.steps if step.party == "bob"):
        after = (len(steps) - 1,) if steps else ()
        if step.send_step is not None:
            steps.append(
                msgspec.structs.replace(sum_result.trace.steps[step.send_step], predecessors=())
            )
        receives = None if step.send_step is None else len(steps) - 1
        steps.append(msgspec.structs.replace(step, predecessors=after, send_step=receives))
    replace(sum_result, trace=replace(sum_result.trace, steps=steps)).save(tmp_path / "bob.json")
    own = scenarios.load(tmp_path / "bob.json").on("lan")
    assert (own.messages, own.parties.sent["bob"]) == (8, sum_result.parties.sent["bob"])
    assert own.network_seconds is None
    with pytest.raises(BadInput, match="lacks some parties' steps"):
        own.critical_path()
    own.report(tmp_path / "bob.html")
    assert "Not drawn: this trace lacks" in (tmp_path / "bob.html").read_text("utf-8")


def test_run_imports_no_large_library():
    code = "import sys, scenarios; scenarios.run('secure-sum')._repr_html_(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "networkx", "jinja2", "pandas"} & set(loaded)
