import linecache

import pytest

import scenarios
from actors import Protocol
from protocols.lessons import simulated_sum
from scenarios.auditing import whole_view_checks
from scenarios.auditing.budget import BudgetExhausted
from tests.scenarios.auditing.mistakes import MISTAKES

CELL = """async def tell(me, x):
    if me.name == "b":
        await me.send("a", "x", (x + 0 * me.tape.below(4)) % 50, mod=50)
    else:
        await me.recv("b", "x")
"""
JOB = {"inputs": {"a": 1, "b": 2}, "domain": {"b": {"max": 49}}, "seed": 1}


def define_protocol_in_cell(monkeypatch):
    file, namespace = "/cells/293505.py", {}
    monkeypatch.setitem(linecache.cache, file, (len(CELL), None, CELL.splitlines(True), file))
    exec(compile(CELL, file, "exec"), namespace)
    return Protocol(namespace["tell"], ideal=lambda inputs: None)


def test_evidence_and_views_quote_cell_line(monkeypatch):
    protocol = define_protocol_in_cell(monkeypatch)
    (adversary,) = scenarios.audit(protocol, "a", **JOB).adversaries
    assert (
        adversary.evidence.origin.source == f"`{CELL.splitlines()[2].strip()}` (line 3 of a cell)"
    )
    assert "293505" not in repr(scenarios.view(protocol, "a", **JOB))


def test_evidence_defines_derived_value():
    protocol, inputs, _ = MISTAKES["mask_with_a_square"]
    (adversary,) = scenarios.audit(protocol, "bob", inputs=inputs, seed=1).adversaries
    assert "(the non-square flag is 0 if the number is a square" in adversary.evidence.detail


def test_enumeration_stops_at_distance_one(monkeypatch):
    (adversary,) = scenarios.audit(define_protocol_in_cell(monkeypatch), "a", **JOB).adversaries
    assert (adversary.finding.distance, adversary.finding.comparisons) == (1, 1)
    assert adversary.finding.runs < 20


def test_enumeration_is_skipped_if_it_exceeds_requested_runs():
    inputs, audit = {"a": 0, "b": 1, "c": 2}, {"runs": 64, "pairs": 1}
    result = scenarios.audit(simulated_sum.protocol, "a", inputs=inputs, q=4, audit=audit, seed=1)
    assert result.passed
    assert result.adversaries[0].finding.runs < 4 * 64


def test_view_lists_send_after_joined_branches():
    table = scenarios.view("lesson-triples", "alice").table
    steps = list(dict.fromkeys(zip(table["label"], table["kind"], strict=True)))
    assert steps.index(("opened masked", "derived")) < steps.index(("result", "sent"))
    assert list(table["span"]) == sorted(table["span"], key=["deal", "multiply", "output"].index)


def test_nested_protocol_gets_only_parameters_it_names():
    async def double_input(me, x, *, factor=2):
        return factor * x

    inner = Protocol(
        double_input, ideal=lambda xs, *, offset: {p: 2 * x + offset for p, x in xs.items()}
    )

    async def call_inner(me, x):
        return await inner(me, x, offset=0)

    for blocks in ([], ["double_input"]):
        result = scenarios.run(call_inner, inputs={"a": 1, "b": 2}, ideal=blocks)
        assert result.output == {"a": 2, "b": 4}


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_only_a_finished_search_counts_as_exhaustive(monkeypatch, is_interrupted):
    async def send_masked(me, x):
        if me.name == "b":
            await me.send("a", "x", (x + me.tape.bits(64)) % 2**64, mod=2**64)
        else:
            await me.recv("b", "x")

    async def interrupt_search(*_, **__):
        raise BudgetExhausted

    if is_interrupted:
        monkeypatch.setattr(whole_view_checks, "search_invariants", interrupt_search)
    protocol = Protocol(send_masked, ideal=lambda inputs: None)
    settings = {"audit.seconds": 2}
    (adversary,) = scenarios.audit(protocol, "a", settings=settings, **JOB).adversaries
    is_claimed = [
        any(text.startswith("every element") for text in coverage)
        for coverage in (adversary.finding.sampled, adversary.finding.exhaustive)
    ]
    assert is_claimed == [is_interrupted, not is_interrupted]
