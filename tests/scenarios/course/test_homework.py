"""The tutorial's homework recipe, as it is printed, checks the privacy of a submission."""

import re
from pathlib import Path

import pytest

import scenarios
from actors import Protocol
from protocols.lessons import ring_sum, secure_sum

TUTORIAL = Path(__file__).parents[3] / "docs" / "tutorial.md"
QUICK = ["--set", "seed=1", "--set", "audit.runs=64", "--set", "audit.pairs=1"]
BROADCAST = """
from actors import Protocol

async def role(me, x, *, q):
    await me.broadcast("input", x, mod=q)
    return (x + sum(await me.gather("input"))) % q

protocol = Protocol(role, {fields})
"""
ONE_LEAK = """
from protocols.lessons.secure_sum import secure_sum

async def protocol(me, x, *, q):
    if me.name == "{sender}":
        await me.send("{receiver}", "input", x, mod=q)
    total = await secure_sum(me, x, q=q)
    if me.name == "{receiver}":
        await me.recv("{sender}", "input")
    return total
"""


@pytest.fixture
def grade_submission(tmp_path, monkeypatch, mpclab):
    monkeypatch.chdir(tmp_path)
    pattern = r"^```\w+\n# (answers\.py|homework\.toml)\n(.*?)^```"
    for name, text in re.findall(pattern, TUTORIAL.read_text("utf-8"), re.M | re.S):
        Path(name).write_text(text, "utf-8")

    def run_recipe(code, *arguments):
        Path("mine.py").write_text(code, "utf-8")
        done = mpclab("run", "homework.toml", "--timeout", "60", *arguments)
        return done.exit_code, " ".join(done.output.split())

    return run_recipe


def test_broadcast_input_fails_with_default_settings(grade_submission):
    status, text = grade_submission(BROADCAST.format(fields=""))
    assert status == 1
    assert "The view of alice fails the audit. Message: 'input'" in text


@pytest.mark.parametrize(
    "fields",
    [
        "leakage=lambda inputs, corrupt: dict(inputs)",
        "domain=lambda: [0]",
        "worlds=lambda inputs, corrupt: []",
    ],
)
def test_submission_cannot_weaken_audit(fields, grade_submission):
    status, text = grade_submission(BROADCAST.format(fields=fields), *QUICK)
    assert (status, "fails the audit" in text) == (1, True)


@pytest.mark.parametrize(
    ("sender", "receiver"), [("carol", "alice"), ("alice", "bob"), ("bob", "carol")]
)
def test_leak_to_any_party_fails(sender, receiver, grade_submission):
    status, text = grade_submission(ONE_LEAK.format(sender=sender, receiver=receiver), *QUICK)
    assert (status, f"The view of {receiver} fails" in text) == (1, True)


def test_secure_submission_passes(grade_submission):
    status, text = grade_submission(Path(secure_sum.__file__).read_text("utf-8"), *QUICK)
    assert (status, "no leak to alice, or to bob, or to carol" in text) == (0, True)


def test_run_without_audit_says_so(grade_submission):
    status, text = grade_submission(BROADCAST.format(fields=""), "--set", "expect.private=false")
    assert (status, "did not check privacy" in text) == (0, True)


def test_run_of_leaky_twin_names_leak():
    assert "with no mask" in " ".join(scenarios.run("leaky-no-mask").notes)


def run_with_audit(protocol, parties="abcd", **options):
    job = {"expect": {"private": True}, "audit": {"runs": 64, "pairs": 2}, "seed": 1, "q": 1000}
    return scenarios.run(protocol, inputs=dict.fromkeys(parties, 1), **job, **options)


def test_listed_coalition_is_audited():
    assert run_with_audit(ring_sum.protocol).passed
    (miss,) = run_with_audit(ring_sum.protocol, adversary=[{"corrupts": ["a", "c"]}]).misses
    assert "The view of a and c fails" in miss


def test_untested_party_fails_unless_output_determines_inputs():
    assert run_with_audit(secure_sum.protocol, "ab").passed
    (miss,) = run_with_audit(Protocol(secure_sum.secure_sum, ideal=secure_sum.total)).misses
    assert "could not be audited" in miss
