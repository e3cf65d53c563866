"""The whole-view checks, on mistakes that sampling alone does not find."""

import linecache
import math
import time

import numpy as np
import pytest

import scenarios
from actors import Protocol
from tests.scenarios.auditing.mistakes import MISTAKES, P, hash_to_integer


def audit_bob(protocol, runs=256, pairs=4, **options):
    settings = {"audit": {"runs": runs, "pairs": pairs}, "seed": 1, **options}
    (adversary,) = scenarios.audit(protocol, "bob", **settings).adversaries
    return adversary.finding


def build_sender(build_message, domain=range(256)):
    async def run_alice(me, x):
        value, mod = build_message(x, me.tape)
        await me.send("bob", "masked", value, mod=mod)

    async def run_bob(me):
        await me.recv("alice", "masked")

    return Protocol(
        {"alice": run_alice, "bob": run_bob}, ideal=lambda _: None, domain=lambda: {"alice": domain}
    )


@pytest.mark.parametrize("name", MISTAKES)
def test_mistake_is_detected_and_repair_passes(name):
    protocol, inputs, labels = MISTAKES[name]
    finding = audit_bob(protocol, inputs=inputs)
    assert finding.verdict == "leak"
    assert finding.evidence.origin.label in labels.split()
    repaired = audit_bob(protocol, runs=64, pairs=2, inputs=inputs, fixed=True)
    assert repaired.verdict == "no leak found", repaired.evidence


@pytest.mark.parametrize("slack", [8, 16, 24, 40])
def test_estimated_distance_matches_mask_slack(slack):
    def add_mask(x, tape):
        mask = tape.bits(8 + slack)
        return x + mask, 2**64

    finding = audit_bob(build_sender(add_mask), runs=100, pairs=2, inputs={"alice": 5})
    assert finding.verdict == ("no leak found" if slack == 40 else "leak")
    assert abs(math.log2(finding.estimated_distance) + slack) <= 1
    if finding.evidence:
        file, _, line = finding.evidence.mask_source.rpartition(":")
        assert "mask = tape.bits" in linecache.getline(file, int(line))


def reject_large_draws(x, tape):
    while (mask := tape.bits(31)) >= 2**31 - 1:
        pass
    return (x + mask) % (2**31 - 1), 2**31 - 1


def reject_revealing_sums(x, tape):
    while not 256 <= (masked := x + tape.bits(24)) < 2**24:
        pass
    return masked, 2**32


def disclose_half_of_a_key(x, tape):
    salt, key = tape.bytes(16), tape.bytes(16)
    return ((x + tape.bits(16) + hash_to_integer(salt, key)) % 2**64, salt), 2**64


@pytest.mark.parametrize(
    "build_message",
    [
        lambda x, tape: ((x + tape.below(2**24)) % 2**24, 2**64),
        lambda x, tape: ((x + tape.bits(16) + (tape.bits(8) << 16)) % 2**24, 2**64),
        lambda x, tape: (x + tape.bits(16) + tape.bits(48), 2**64),
        lambda x, tape: (x + int(tape.flips(48) @ 2 ** np.arange(48)), 2**64),
        lambda x, tape: ((x + 1) * (1 + tape.below(2**31 - 2)) % (2**31 - 1), 2**31 - 1),
        lambda x, tape: (x ^ tape.bits(20), 2**64),
        reject_large_draws,
        reject_revealing_sums,
        disclose_half_of_a_key,
    ],
    ids=[
        *("wider message", "mask in two parts", "short and long mask", "mask from bits"),
        *("non-zero factor", "xor", "rejected draws", "rejected sums", "secret key"),
    ],
)
def test_secure_mask_that_looks_short_passes(build_message):
    finding = audit_bob(build_sender(build_message), runs=64, pairs=8, inputs={"alice": 5})
    assert finding.verdict == "no leak found", finding.evidence
    assert "coin solver" in finding.checks


def test_relation_has_normalized_coefficients():
    def share_on_a_line(x, tape):
        slope = tape.below(P)
        return [(x + slope * point) % P for point in (2, 3)], P

    evidence = audit_bob(build_sender(share_on_a_line, range(2, 99)), inputs={"alice": 5}).evidence
    name = "of message 'masked' from alice to bob"
    assert evidence.detail.startswith(f"3·item [0] {name} − 2·item [1] {name} = ")


def test_verdict_states_coverage():
    protocol = build_sender(lambda x, tape: (tape.words(500) + np.uint64(x), None))
    result = scenarios.audit(protocol, "bob", inputs={"alice": 5}, audit={"runs": 64}, seed=1)
    finding = result.adversaries[0].finding
    assert finding.estimated_distance == 0
    assert any(text.startswith("500 of 500 received values") for text in finding.exhaustive)
    assert "Covered exhaustively" in repr(result)
    assert "Only sampled: the inputs;" in repr(result)


@pytest.mark.parametrize(
    ("domain", "sampled"), [(range(4), []), (lambda tape: tape.below(4), ["the inputs"])]
)
def test_exact_verdict_states_whether_inputs_were_enumerated(domain, sampled):
    protocol = build_sender(lambda x, tape: ((x + tape.below(4)) % 4, 4), domain)
    finding = audit_bob(protocol, inputs={"alice": 1})
    assert (finding.distance, finding.sampled) == (0, sampled)
    assert ("every honest input of the domain" in finding.exhaustive) == (not sampled)


def test_seconds_bounds_the_search_for_pairs(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def compute_slowly(inputs):
        now[0] += 0.01
        return {"bob": inputs["alice"]}

    async def run_role(me, x):
        if me.name == "bob":
            return await me.recv("alice", "x")
        return await me.send("bob", "x", x, mod=2**16)

    protocol = Protocol(run_role, ideal=compute_slowly, domain=lambda: range(2**16))
    result = scenarios.audit(protocol, "bob", inputs={"alice": 1, "bob": 2}, audit={"seconds": 2})
    assert 1 < now[0] <= 2
    assert result.adversaries[0].verdict == "untested"
    assert "time ran out" in repr(result)


@pytest.mark.parametrize("active", [False, True])
def test_seconds_cancels_a_run_that_never_ends(active):
    async def exchange_forever(me, x):
        while True:
            await me.broadcast("ping", 0, mod=2)
            await me.gather("ping")

    protocol = Protocol(exchange_forever, ideal=lambda _: None, domain=lambda: range(4))
    job = {"inputs": {"alice": 1, "bob": 2}, "audit": {"seconds": 0.1}, "active": active}
    result = scenarios.audit(protocol, "bob", **job)
    assert result.adversaries[0].verdict == "untested"
    assert "time ran out" in repr(result)


def test_search_continues_until_the_first_pair(monkeypatch):
    monkeypatch.setattr("scenarios.auditing.world_search.SEARCH_BUDGET_FRACTION", 0)
    protocol = build_sender(lambda x, tape: (x, 2**32), range(2**32))
    assert audit_bob(protocol, inputs={"alice": 5}).verdict == "leak"
