import pytest

import actors
import scenarios
from actors import BadInput, Protocol
from protocols.arrays import Input, program

SETTINGS = {"seed": 1, "audit": {"runs": 170, "pairs": 1}}
INPUTS = {"alice": 6, "bob": 3}
multiply_inputs = program(alice=Input(0, 7), bob=Input(0, 7))(lambda alice, bob: alice * bob)


def audit_actively(protocol, party="bob", **settings):
    adversary = [{"corrupts": [party], "active": True}]
    return scenarios.audit(protocol, adversary=adversary, **SETTINGS | settings).adversaries[0]


@pytest.mark.parametrize("parameters", [{"triples": "dealer"}, {"scheme": "replicated"}])
def test_passive_scheme_has_an_attack(parameters):
    result = audit_actively(multiply_inputs, inputs=INPUTS, **parameters)
    assert (result.verdict, result.passed) == ("attack", False)
    assert result.evidence.distinguisher == "unexplained output"
    assert result.evidence.origin.sender == "bob"


def test_spdz2k_has_no_attack_in_any_message():
    result = audit_actively(multiply_inputs, inputs=INPUTS, scheme="spdz2k")
    assert (result.verdict, result.passed) == ("no attack found", True)
    assert "deviations" in result.finding.exhaustive[0]


@pytest.mark.parametrize(
    ("name", "means"),
    [("commitment", "waiting for"), ("upper-bits", ""), ("output-check", "")],
)
def test_spdz2k_twin_is_caught(name, means):
    result = scenarios.audit(f"spdz2k-no-{name}", seed=1, audit={"runs": 600, "pairs": 1})
    assert result.passed
    assert means in result.adversaries[0].evidence.detail


async def add_inputs(me, x, *, q=2**40):
    if me.name == "bob":
        await me.send("alice", "x", x, mod=q)
        return None
    return (x + await me.recv("bob", "x")) % q


@pytest.mark.parametrize("q", [16, 2**40])
def test_changing_only_the_own_input_is_no_attack(q):
    protocol = Protocol(
        add_inputs,
        ideal=lambda inputs, *, q: {"alice": sum(inputs.values()) % q},
        domain=lambda *, q: range(q),
    )
    assert audit_actively(protocol, inputs=INPUTS, q=q).verdict == "no attack found"


async def check_chosen_copy(me, choice):
    """alice checks only the copy that her secret bit selects."""
    if me.name == "bob":
        await me.send("alice", "copies", [5, 5], mod=256)
    elif (await me.recv("bob", "copies"))[choice] != 5:
        raise actors.Abort("wrong copy")


def test_selective_abort_is_an_attack():
    protocol = Protocol(check_chosen_copy, ideal=lambda inputs: None, domain=lambda: [0, 1])
    evidence = audit_actively(protocol, inputs={"alice": 0, "bob": 0}).evidence
    assert (evidence.distinguisher, evidence.origin.label) == ("input-dependent abort", "copies")
    assert evidence.p_value < 1e-6


def test_expecting_an_attack_needs_an_active_adversary():
    with pytest.raises(BadInput, match="active = true"):
        scenarios.audit("secure-sum", adversary=[{"corrupts": ["alice"], "expect": "attack"}])
