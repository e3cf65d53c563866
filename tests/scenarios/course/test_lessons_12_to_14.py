"""Typical wrong answers to the exercises on set intersection, MACs and dropouts."""

from dataclasses import replace

import pytest

from scenarios import course
from scenarios.workers import process_pool
from tests.scenarios.course.answers import assert_leaks_to, load_solution

AUDIT_SETTINGS = {"runs": 320, "pairs": 2}  # what a student gets, even under MPCLAB_QUICK


@pytest.fixture(autouse=True)
def disable_worker_processes(monkeypatch):
    monkeypatch.setattr(process_pool, "MIN_SECONDS_FOR_PROCESSES", float("inf"))


def grade_edited(name, edits, tmp_path, *, passive=(), active=()):
    """Grade the edited solution, with only the listed parties audited, to save time."""
    exercise, answer = course.EXERCISES[name], load_solution(name, edits, tmp_path)
    parties = exercise.build_plan(answer, {}).job.instance.inputs
    assert not set(passive) & set(exercise.trusted)
    assert set(active) <= set(exercise.active_adversaries)
    trusted = [party for party in parties if party not in passive]
    exercise = replace(exercise, trusted=trusted, adversaries=(), active_adversaries=active)
    return exercise.check(answer, audit=AUDIT_SETTINGS)


BIT_TEST = "if x_test or y_test:"
SUM_OF_SHARES = "sum(held[client] for client in survivors) % p"
WRONG_ANSWERS = {
    "reply is not unblinded": ("labeled-lookup", {"SCALARS.invert(b)": "1"}),
    "ids are shuffled without values": (
        "intersection-sum",
        {"key.encrypt(values,": "key.encrypt([value for _, value in records],"},
    ),
    "mask is not removed": ("private-output", {"masked - masks[0]": "masked"}),
    "bits are not tested": ("checked-bits", {BIT_TEST: "if False:"}),
    "only own input is tested": ("checked-bits", {BIT_TEST: "if bit > 1:"}),
    "only one bit is tested": ("checked-bits", {BIT_TEST: "if y_test:"}),
    "only the result is tested": ("checked-bits", {BIT_TEST: "if result > 1:"}),
    "late mask is included": ("single-mask", {"for client in survivors": "for client in held"}),
    "server needs every reply": ("single-mask", {"min_count=threshold": "min_count=4"}),
    "servers add different clients": ("three-servers", {"in included)": "in shares)"}),
    "timeouts are too short": ("three-servers", {"timeout=20": "timeout=5"}),
    "analyst needs every server": ("three-servers", {"min_count=2": "min_count=3"}),
}


@pytest.mark.parametrize(("name", "edits"), WRONG_ANSWERS.values(), ids=WRONG_ANSWERS)
def test_answer_is_wrong(name, edits, tmp_path):
    grade = grade_edited(name, edits, tmp_path)
    assert grade.status == "wrong", grade


COSTLY_ANSWERS = {
    "rows are too wide": ("labeled-lookup", {"mod=BLOCK": "mod=BLOCK**4"}),
    "alice waits for the key": (
        "intersection-sum",
        {
            '    key = await keys.receive(me, "bob")\n': "",
            "ids):\n    a =": 'ids):\n    key = await keys.receive(me, "bob")\n    a =',
        },
    ),
    "inputs are checked separately": (
        "private-output",
        {"    product =": "    await holder.check_macs()\n    product ="},
    ),
    "tests are revealed first": (
        "checked-bits",
        {
            "result, x_test, y_test = await holder.reveal_outputs(products)": (
                "x_test, y_test = await holder.reveal_outputs(products[1:])"
            ),
            "return result": "return (await holder.reveal_outputs(products[:1]))[0]",
        },
    ),
    "server sends a receipt": (
        "single-mask",
        {
            "    mask_sum =": '    await me.broadcast("ack", None)\n    mask_sum =',
            f"{SUM_OF_SHARES}, mod=p)": (
                f'{SUM_OF_SHARES}, mod=p)\n    await me.recv("server", "ack")'
            ),
        },
    ),
    "analyst sends a receipt": (
        "three-servers",
        {
            "    return Prime": '    await me.broadcast("ack", None, to=lists)\n    return Prime',
            "included) % p, mod=p)": 'included) % p, mod=p)\n    await me.recv("analyst", "ack")',
        },
    ),
}


@pytest.mark.parametrize(("name", "edits"), COSTLY_ANSWERS.values(), ids=COSTLY_ANSWERS)
def test_answer_is_too_costly(name, edits, tmp_path):
    grade = grade_edited(name, edits, tmp_path)
    assert grade.status == "too costly", grade


LEAKY_ANSWERS = {
    "tag is the pad": ("labeled-lookup", "bob", {"pad(1,": "pad(0,"}),
    "rows are in order": ("labeled-lookup", "bob", {"shuffle_list(rows, me.tape)": "rows"}),
    "queries are not blinded": (
        "labeled-lookup",
        "alice",
        {"b = SCALARS.draw_nonzero(me.tape)": "b = 1"},
    ),
    "replies are in order": (
        "intersection-sum",
        "alice",
        {"shuffle_list(replies, me.tape)": "replies"},
    ),
    "records are in order": (
        "intersection-sum",
        "alice",
        {"shuffle_list(records, me.tape)": "records"},
    ),
    "sum is not re-randomized": (
        "intersection-sum",
        "bob",
        {".sum())": ".sum().without_rerandomization())"},
    ),
    "output is not masked": (
        "private-output",
        "bob",
        {"product + mask_share": "product", "masked - masks[0]": "masked"},
    ),
    "inputs are revealed for the test": (
        "checked-bits",
        "bob",
        {
            "outputs(products)": "outputs([products[0], x, y])",
            BIT_TEST: "if max(x_test, y_test) > 1:",
        },
    ),
    "late mask is revealed": (
        "single-mask",
        "server",
        {
            SUM_OF_SHARES: f"[{SUM_OF_SHARES}, held['client4']]",
            "share for name, share in replies": "share for name, (share, _) in replies",
        },
    ),
    "every share is the input": ("three-servers", "server3", {"shares[index], mod": "x, mod"}),
}


@pytest.mark.parametrize(("name", "party", "edits"), LEAKY_ANSWERS.values(), ids=LEAKY_ANSWERS)
def test_answer_is_leaky(name, party, edits, tmp_path):
    assert_leaks_to(grade_edited(name, edits, tmp_path, passive=[party]), party)


VULNERABLE_ANSWERS = {
    "output is not checked": (
        "private-output",
        {
            "(masked,) = await holder.reveal_outputs(": (
                "await holder.check_macs()\n    (masked,) = await holder.open_unchecked('result', "
            )
        },
    ),
    "nothing is checked": ("checked-bits", {"reveal_outputs(": "open_unchecked('result', "}),
}


@pytest.mark.parametrize(("name", "edits"), VULNERABLE_ANSWERS.values(), ids=VULNERABLE_ANSWERS)
def test_answer_is_vulnerable(name, edits, tmp_path):
    grade = grade_edited(name, edits, tmp_path, active=["bob"])
    assert grade.status == "vulnerable", grade


KEY_AS_TAG = {"pad(0, point.encoded)": "point.encoded"}
SHORT_PADS = {"pad(1, point.encoded)": "(pad(point.encoded, 7) % 1024)", "mod=BLOCK": "mod=1024"}
CHECK_ONLY_AFTER_OPENING = {
    "await holder.reveal_outputs(": "await reveal_early(holder, ",
    "\ncheck(": """
async def reveal_early(holder, shares):
    outputs = await holder.open_unchecked("opened", shares)
    await holder.check_macs()
    return outputs
\ncheck(""",
}


@pytest.mark.parametrize(
    ("name", "edits", "status", "detail"),
    [
        ("labeled-lookup", KEY_AS_TAG, "leaky", "Message: 'rows'"),
        ("labeled-lookup", KEY_AS_TAG | SHORT_PADS, "leaky", "Message: 'rows'"),
        ("labeled-lookup", SHORT_PADS | {"mod=BLOCK": "mod=BLOCK"}, "passed", "Right on"),
        ("private-output", CHECK_ONLY_AFTER_OPENING, "vulnerable", "before an output is opened"),
        ("checked-bits", CHECK_ONLY_AFTER_OPENING, "vulnerable", "before an output is opened"),
    ],
)
def test_attack_finds_flaw_that_audit_misses(name, edits, status, detail, tmp_path):
    grade = grade_edited(name, edits, tmp_path)
    assert (grade.status, detail in " ".join(grade.details)) == (status, True), grade
