"""`[[fault]]`, `expect.abort`, and how results show faults and aborts."""

import json

import pytest

import scenarios
from actors import BadInput, Protocol
from protocols.lessons import dropouts
from scenarios.analysis import round_stepper

PROTOCOL = """
import os, signal
import actors

async def server(me, _):
    values = await me.gather_available("value", min_count=2, timeout=2)
    if 13 in values.values():
        raise actors.Abort(f"unlucky value among {sorted(values.values())}")
    await me.broadcast("sum", sum(values.values()), mod=2**32, to=values)
    return sum(values.values())

async def client(me, x):
    if x == 999:
        os.kill(os.getpid(), signal.SIGKILL)
    await me.send("server", "value", x, mod=2**32)
    return await me.recv("server", "sum")

protocol = actors.Protocol(
    {"server": server, "client": client},
    name="aggregate",
    ideal=lambda inputs: sum(inputs.values()),
)
with_extra = actors.Protocol({**protocol.roles, "extra": client}, ideal=protocol.ideal)
"""
CRASH = {"party": "client2", "kind": "crash", "label": "value"}


@pytest.fixture
def create_scenario(tmp_path):
    def write_scenario_file(tables="", client_count=3):
        (tmp_path / "aggregate.py").write_text(PROTOCOL)
        inputs = "\n".join(f"client{index} = {100 * index}" for index in range(1, client_count + 1))
        path = tmp_path / "aggregate.toml"
        path.write_text(
            f'protocol = "aggregate.py:protocol"\n[inputs]\nserver = 0\n{inputs}\n{tables}'
        )
        return path

    return write_scenario_file


def test_thirty_dropouts_of_a_hundred_give_the_survivors_sum_and_replay(create_scenario):
    crashed, delayed = ([f"client{i}" for i in range(start, 101, 5)] for start in (1, 2))
    delayed = delayed[:10]
    faults = [
        {"party": crashed, "kind": "crash"},
        {"party": delayed, "kind": "delay", "seconds": 2.5},
    ]
    path = create_scenario(client_count=100)
    first, second = (scenarios.run(path, fault=faults, seed=1) for _ in range(2))
    survivors = [i for i in range(1, 101) if f"client{i}" not in crashed + delayed]
    assert (len(survivors), first.output["server"]) == (70, 100 * sum(survivors))
    assert (first.correct, first.passed, first.undelivered_messages) == (True, True, 10)
    assert (list(first.crashed), list(first.aborted)) == (crashed, delayed)
    assert (first.digest, first.to_dict()["events"]) == (second.digest, second.to_dict()["events"])


def test_slow_link_misses_the_timeout(create_scenario):
    links = [{"between": ["client", "server"], "latency_ms": 2500}]
    result = scenarios.run(create_scenario(), network={"profile": "lan", "links": links})
    assert "only 0 of the required 2" in result.aborted["server"]
    assert result.network_seconds == pytest.approx(2)


@pytest.mark.parametrize(
    ("addend", "expects_abort", "exit_code", "text"),
    [
        (-187, False, 1, "expect.abort is not set"),
        (-187, True, 0, "server aborted: unlucky value"),
        (1, True, 1, "no party aborted"),
        (1, False, 1, "WRONG"),
        (0, False, 1, "had no effect"),
    ],
)
def test_exit_status_follows_expect_abort(
    mpclab, create_scenario, addend, expects_abort, exit_code, text
):
    tables = f'[[fault]]\nparty = "client2"\nkind = "tamper"\nadd = {addend}\n'
    result = mpclab(
        "run", create_scenario(f"{tables}[expect]\nabort = {json.dumps(expects_abort)}")
    )
    assert (result.exit_code, text in result.output) == (exit_code, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"party": "clint2"}, "Did you mean 'client2'"),
        ({"kind": "delay"}, "requires `seconds`"),
        ({"add": 1}, "does not take `add`"),
        ({"kind": "delay", "seconds": -1}, "a delay is 0 to"),
    ],
)
def test_invalid_fault_is_rejected(create_scenario, changes, message):
    with pytest.raises(BadInput, match=message):
        scenarios.run(create_scenario(), fault=[CRASH | changes])


def test_saved_result_keeps_events_and_withholds_reasons_with_outputs(create_scenario, tmp_path):
    faults = [CRASH, {"party": "client1", "kind": "tamper", "add": -87}]
    result = scenarios.run(create_scenario(), fault=faults)
    result.save(tmp_path / "outputs.json", disclose="outputs")
    result.save(tmp_path / "costs.json")
    assert (
        scenarios.load(tmp_path / "outputs.json").to_dict()["events"] == result.to_dict()["events"]
    )
    assert "[13, 300]" in result.aborted["server"]
    assert "[13, 300]" not in (tmp_path / "costs.json").read_text()
    loaded = scenarios.load(tmp_path / "costs.json")
    assert (list(loaded.aborted), loaded.misses) == (list(result.aborted), result.misses)


def test_diagram_stepper_and_report_show_faults(create_scenario, tmp_path):
    faults = [CRASH, {"party": "client4", "kind": "delay", "seconds": 3}]
    path, report = create_scenario(client_count=4), tmp_path / "report.html"
    result = scenarios.run(path, fault=faults, report=report, disclose="everything")
    texts = [text.get_text() for text in result.plot.sequence().axes[0].texts]
    assert "client2 crashed before sending 'value'" in texts
    stepper = round_stepper.build_stepper(result.trace, {})
    server_events = [event.description for party, event in stepper.events if party == 0]
    assert "server timed out on 'value' from client4" in server_events
    assert "value ← client4" not in server_events
    assert "client4 delayed" in report.read_text()


def test_timeout_is_drawn_after_the_messages_of_its_own_wait():
    inputs = {"client1": 12, "client2": 30, "client3": 7, "client4": 25}
    crash = {"party": "client2", "kind": "crash", "label": "masked"}
    result = scenarios.run(dropouts.protocol, inputs=inputs, threshold=3, fault=[crash])
    assert [event["round"] for event in result.to_dict()["events"]] == [3, 3, 5]
    texts = [text.get_text() for text in result.plot.sequence().axes[0].texts]
    assert texts.index("unmasking") < texts.index("server timed out on 'unmasking' from client2")


def test_run_with_only_a_helper_left_is_not_reported_correct():
    async def send_value(me):
        await me.send("b", "value", "x")

    async def receive_value(me):
        return await me.recv("a", "value")

    async def do_nothing(me):
        pass

    roles = {"a": send_value, "b": receive_value, "dealer": do_nothing}
    protocol = Protocol(roles, ideal=lambda inputs: {"b": "x"})
    result = scenarios.run(protocol, fault=[{"party": "a", "kind": "crash"}])
    assert (result.correct, result.passed) == (None, False)
    assert [event["kind"] for event in result.to_dict()["events"]] == ["crash", "abort"]


def test_faults_apply_over_tcp(create_scenario):
    path = create_scenario()
    memory, tcp = (
        scenarios.run(path, fault=[CRASH], seed=1, transport=name) for name in ("memory", "tcp")
    )
    assert (tcp.output, tcp.digest, tcp.crashed) == (memory.output, memory.digest, ("client2",))


def test_killed_process_is_a_dropout_over_tcp(create_scenario):
    path = create_scenario("extra = 999", client_count=2)  # it has a process of its own
    path.write_text(path.read_text().replace(":protocol", ":with_extra"))
    result = scenarios.run(path, transport="tcp")
    assert (result.output["server"], result.crashed, result.correct) == (300, ("extra",), True)
