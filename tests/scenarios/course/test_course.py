"""How the grader treats wrong answers. test_notebooks.py runs the solutions."""

import re
from dataclasses import replace

import numpy as np
import pytest

from actors import BadInput, Protocol, note
from protocols.lessons import bgw, secure_sum
from scenarios import course
from scenarios.course.exercises import LESSONS
from scenarios.workers import process_pool
from tests.scenarios.course.answers import (
    COURSE,
    QUICK,
    add_leak,
    assert_leaks_to,
    grade_against,
    grade_solution,
    load_solution,
    read_exercise_cells,
)

EXERCISES_1_TO_8 = {exercise.name for stem in LESSONS if stem < "09" for exercise in LESSONS[stem]}


@pytest.fixture(autouse=True)
def disable_worker_processes(monkeypatch):
    monkeypatch.setattr(process_pool, "MIN_SECONDS_FOR_PROCESSES", float("inf"))


def test_every_exercise_is_posed_and_has_solution():
    posed, solved = read_exercise_cells(COURSE), read_exercise_cells(COURSE / "solutions")
    assert list(posed) == list(solved) == list(course.EXERCISES)


def test_lessons_are_keyed_by_notebook_stem():
    assert list(LESSONS) == sorted(path.stem for path in COURSE.glob("*.ipynb"))


TWO_WAYS = [("bob", "alice"), ("alice", "bob")]
CYCLE = [("bob", "alice"), ("carol", "bob"), ("alice", "carol")]
# (sender, receiver), for every receiver whose role is part of the answer. The other parties run
# the teacher's code, which receives no further message.
LEAK_ROUTES = {
    "election": [("carol", "alice"), ("dave", "bob"), ("bob", "carol"), ("alice", "dave")],
    "referee": [*TWO_WAYS, ("alice", "carol")],
    **dict.fromkeys(["collector", "pair-products", "equal-shares"], CYCLE),
    **dict.fromkeys(["squared-distance", "product-tree", "matchmaking", "basket"], TWO_WAYS),
    **dict.fromkeys(["sale", "lookup", "product-shares"], TWO_WAYS),
}


@pytest.mark.parametrize(
    ("name", "sender", "receiver"),
    [(name, *route) for name, routes in LEAK_ROUTES.items() for route in routes],
)
def test_input_sent_to_any_party_is_leaky(name, sender, receiver, tmp_path):
    answer = add_leak(load_solution(name, {}, tmp_path), sender, receiver)
    assert_leaks_to(grade_against(receiver, name, answer), receiver)


@pytest.mark.parametrize("receiver", ["alice", "bob", "dealer"])
@pytest.mark.parametrize("name", ["cluster-sizes", "inertia"])
def test_points_opened_to_any_party_are_leaky(name, receiver, tmp_path):
    solution = load_solution(name, {}, tmp_path)

    async def open_points(me, group, points, centers):
        if receiver != "dealer":
            await group.reveal(me, points, to=receiver)
        elif me.name == "dealer":
            first, second = await me.gather("points")
            note("opened", (first + second) % np.uint64(2**24))
        else:
            await me.send("dealer", "points", points)
        return await solution(me, group, points, centers)

    assert_leaks_to(grade_against(receiver, name, open_points), receiver)


@pytest.mark.parametrize("word", ["a[:1]", "[agree[0] & agree[1]]"])
def test_circuit_with_further_output_is_leaky(word, tmp_path):
    answer = load_solution("same-number", {"[[result]]": f"[[result], {word}]"}, tmp_path)
    assert_leaks_to(grade_against("bob", "same-number", answer), "bob")


def test_every_exercise_of_lessons_1_to_8_has_leak_tests():
    tested_separately = {"cluster-sizes", "inertia", "same-number", "ring-simulator"}
    assert {*LEAK_ROUTES, *tested_separately} == EXERCISES_1_TO_8


@pytest.mark.parametrize("opened_count", [1, 3])
def test_opened_pair_products_are_leaky(opened_count):
    async def open_products(me, own, *, t, p):
        async def open_term(me, term):
            return await bgw.reveal(me, await bgw.reduce_degree(me, term, t=t, p=p), p=p)

        x, y, z = await bgw.deal(me, own, t=t, p=p)
        terms = [x * y, y * z, z * x] if opened_count == 3 else [x * y, y * z + z * x]
        return sum(await me.stream(open_term, terms)) % p

    assert course.check("pair-products", open_products, **QUICK).status == "leaky"


def test_broadcast_factor_is_leaky():
    async def broadcast_z(me, own, *, t, p):
        if me.name == "carol":
            await me.broadcast("z", own, mod=p)
        x, y, _ = await bgw.deal(me, own, t=t, p=p)
        z = own if me.name == "carol" else await me.recv("carol", "z")
        return await bgw.reveal(me, await bgw.reduce_degree(me, x * y + (x + y) * z, t=t, p=p), p=p)

    assert course.check("pair-products", broadcast_z, **QUICK).status == "leaky"


def test_simulator_with_constant_total_fails(tmp_path):
    grade = grade_solution("ring-simulator", {'known.outputs["bob"]': "3"}, tmp_path)
    assert_leaks_to(grade, "bob")


def test_third_party_added_by_answer_is_audited():
    async def ask_helper(me, bit):
        await me.send("helper", "bit", bit, mod=2)
        return await me.recv("helper", "match")

    async def run_helper(me):
        await me.broadcast("match", match := min(await me.gather("bit")), mod=2)
        return match

    answer = {"alice": ask_helper, "bob": ask_helper, "helper": run_helper}
    assert_leaks_to(course.check("matchmaking", answer, **QUICK), "helper")


def test_only_trusted_parties_are_exempt(tmp_path):
    answer = add_leak(load_solution("referee", {}, tmp_path), "alice", "carol")
    assert replace(course.EXERCISES["referee"], trusted=["carol"]).check(answer, **QUICK).passed


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (lambda a, b: [a[0] ^ b[0]], "[[bit]]"),
        (lambda a, b: a[0] ^ b[0], "[[bit]]"),
        (lambda a, b: None, "[[bit]]"),
        (lambda a, b: [], "[[bit]]"),
        (lambda a, b: [[a == b]], "~(x ^ y)"),
        (lambda a, b: [[a[0] == b[0]]], "~(x ^ y)"),
        (lambda a, b: [[a ^ b]], "TypeError"),
        (secure_sum.secure_sum, "plain function"),
    ],
)
def test_malformed_circuit_is_broken_with_fix(answer, advice):
    grade = course.check("same-number", answer)
    assert grade.status == "broken"
    assert advice in grade.details[0]


async def return_array(me, own, *others, **public):
    return np.zeros((2, 3))


async def return_ragged_list(me, own):
    return [np.zeros(2), [1, {}], object()]


async def take_no_argument():
    pass


def exit_process(*arguments):
    raise SystemExit(0)


@pytest.mark.parametrize("name", course.EXERCISES)
def test_malformed_answer_neither_raises_nor_passes(name):
    roles = [return_array, return_ragged_list, take_no_argument, exit_process, print]
    mappings = [{}, {1: 2}, {"alice": None}, {"alice": return_ragged_list}]
    for answer in [None, 0, 7, "text", [return_array], np.zeros(2), int, *roles, *mappings]:
        assert course.check(name, answer, **QUICK).status in ("broken", "wrong"), answer


SUM_AFTER_OPENING = "\n    return None if x is None else x.sum(axis=-1)"
LEAKY_EDITS = {
    "election": {
        "[me.tape.below(q) for _ in range(3)]": "[me.tape.below(q)] * 3",  # one mask for 3 entries
    },
    "collector": {
        'if me.name == "alice":': "await me.broadcast('partial', partial, mod=q)\n    if True:",
        'return (partial + sum(await me.gather("partial"))) % q': (
            "total = (partial + sum(await me.gather('partial'))) % q\n"
            "        return total if me.name == 'alice' else None"
        ),
    },
    "ring-simulator": {"me.tape.below(q)": "me.tape.below(q - 1)"},
    "referee": {"1 + me.tape.below(p - 1)": "1"},
    "pair-products": {
        "await bgw.reduce_degree(me, ": "(",
        ", t=t, p=p)\n    return": ")\n    return",
    },
    "equal-shares": {
        "await bgw.reduce_degree(me, square**2, t=t, p=p)": "await bgw.reveal(me, square, p=p) ** 2"
    },
    "squared-distance": {"[sum(terms)]": "terms"},
    "product-tree": {
        "z[3], second, q=q": "z[3], first, q=q, allow_reuse=True",
        "z[1], first, q=q": "z[1], first, q=q, allow_reuse=True",
    },
    "matchmaking": {
        '"match", match, mod=2': '"match", [match, y], mod=2',
        'recv("bob", "match")': 'recv("bob", "match"))[0]',
        "return await": "return (await",
    },
    "basket": {"me.tape.below(q) for": "0 for"},
    "sale": {"[bit & is_sold for bit in price]": "price"},
    "lookup": {'"entry", entry)': '"entry", entry.without_rerandomization())'},
    "product-shares": {
        'scoring.give_share(me, "bob", y * x, 16)': ('me.send("bob", "masked", y * x) or 0')
    },
    "cluster-sizes": {
        "return await": "x = await",
        "members.sum(axis=1))": "members)" + SUM_AFTER_OPENING,
    },
    "inertia": {
        "return await": "x = await",
        "minimums.sum(axis=0))": "minimums)" + SUM_AFTER_OPENING,
    },
}


@pytest.mark.parametrize("name", LEAKY_EDITS)
def test_leaky_grade_names_message_and_line(name, tmp_path):
    grade = grade_solution(name, LEAKY_EDITS[name], tmp_path)
    assert (grade.status, grade.passed) == ("leaky", False), grade
    assert re.search(r"FAILED, leaky.*Message: '.*Sent by: .*await.*Found by", repr(grade), re.S)


@pytest.mark.parametrize(
    ("name", "old", "new", "status", "message"),
    [
        ("election", "-share for", "share for", "wrong", "but the ideal functionality gives"),
        ("election", "vote == candidate", "vote != candidate", "wrong", "The inputs were {"),
        ("referee", "1 + me.tape.below(p - 1)", "me.tape.below(p)", "wrong", "carol output True"),
        ("same-number", "agree[1:]", "agree[1:-1]", "wrong", "with inputs"),
        ("sale", "~integers.less(bid, ask)", "integers.less(bid, ask)", "wrong", "gives it 80"),
        ("collector", 'await me.send("alice"', 'me.send("alice"', "broken", "never awaited"),
        ("matchmaking", 'recv("bob", "match")', 'recv("bob", "mach")', "broken", "'mach'"),
        ("inertia", "minimums.sum", "minimum.sum", "broken", "NameError"),
    ],
)
def test_failed_grade_gives_reason(name, old, new, status, message, tmp_path):
    grade = grade_solution(name, {old: new}, tmp_path)
    assert (grade.status, grade.passed) == (status, False), grade
    assert message in " ".join(grade.details)


WRONG_EDITS = {
    "election": {"range(3)]\n    for": "(1, 2, 3)]\n    for"},
    "collector": {"x -= share": "x += share"},
    "referee": {"(a * y + r)": "(y + r)"},
    "pair-products": {"x * y + y * z + z * x": "x * y * z"},
    "equal-shares": {"1 - fourth": "1 - square"},
    "squared-distance": {'(d * d if me.name == "alice" else 0)': "d * d"},
    "product-tree": {"[-y for y in vector]": "vector"},
    "matchmaking": {"[(0, x)]": "[(x, 0)]"},
    "basket": {"-sum(masks) % q": "me.tape.below(q)"},
    "same-number": {"~(x ^ y)": "x ^ y"},
    "sale": {"integers.add(ask, bid)[1:]": "integers.add(ask, bid)[1:8]"},  # drops the carry
    "lookup": {"position == index": "position <= index"},
    "product-shares": {"y * x, 16": "y * x, 8", "key, 16": "key, 8"},
    "cluster-sizes": {"members.sum(axis=1)": "members.sum(axis=0)"},
    "inertia": {"members, squares))": "squares, squares))"},
}


@pytest.mark.parametrize("name", WRONG_EDITS)
def test_typical_error_is_wrong(name, tmp_path):
    grade = grade_solution(name, WRONG_EDITS[name], tmp_path)
    assert (grade.status, grade.correct) == ("wrong", False), grade


EXTRA_ROUND = 'await me.broadcast("ready", None)\n    await me.gather("ready")\n    '
COSTLY_EDITS = {
    "election": {"    own_shares = [int": f"    {EXTRA_ROUND}own_shares = [int"},
    "collector": {"for peer in": f"{EXTRA_ROUND}for peer in"},
    "pair-products": {"+ z * x,": "+ await bgw.reduce_degree(me, z * x, t=t, p=p),"},
    "equal-shares": {
        "square**2": "await bgw.reduce_degree(me, square * (x - y), t=t, p=p) * (x - y)"
    },
    "squared-distance": {
        'await triples.reveal(me, "masked", masked, q=q)': (
            '[(await triples.reveal(me, "masked", [d], q=q))[0] for d in masked]'
        )
    },
    "product-tree": {"lambda me: triples": "await triples", "await me.parallel(": "("},
    "basket": {
        'await transfer.send(me, "bob", pairs)': (
            'for pair in pairs:\n        await transfer.send(me, "bob", [pair])'
        ),
        'await transfer.receive(me, "alice", picks)': (
            '[(await transfer.receive(me, "alice", [pick]))[0] for pick in picks]'
        ),
    },
    "same-number": {"[[result]]": "[[result & agree[3]]]"},
    "lookup": {
        "entry = (": f"{EXTRA_ROUND}entry = (",
        "query = [": f"{EXTRA_ROUND}query = [",
    },
}


@pytest.mark.parametrize("name", COSTLY_EDITS)
def test_correct_answer_over_limit_is_too_costly(name, tmp_path):
    exercise, answer = course.EXERCISES[name], load_solution(name, COSTLY_EDITS[name], tmp_path)
    parties = list(exercise.build_plan(answer, {}).job.instance.inputs)
    grade = replace(exercise, trusted=parties, adversaries=()).check(answer)  # skips the audit
    assert (grade.status, grade.correct) == ("too costly", True), grade
    assert "expect.max_" in grade.details[0]


def test_every_exercise_of_lessons_1_to_8_has_failing_answers():
    assert set(LEAKY_EDITS) == EXERCISES_1_TO_8 - {"same-number"}  # it has a leak test of its own
    assert set(WRONG_EDITS) == EXERCISES_1_TO_8 - {"ring-simulator"}  # a simulator has no output
    assert set(COSTLY_EDITS) == {name for name in EXERCISES_1_TO_8 if course.EXERCISES[name].limits}


def test_swapped_arguments_raise_bad_input():
    with pytest.raises(BadInput, match="name comes first"):
        course.check(print, "election")


def test_plain_function_as_role_is_broken():
    grade = course.check("election", lambda me, vote, *, q: [0, 0, 0])
    assert (grade.status, "async def" in grade.details[0]) == ("broken", True)


def test_exercise_without_domain_is_untested():
    exercise = course.Exercise(
        "sum",
        lambda answer: Protocol(answer, ideal=secure_sum.total),
        inputs={"a": 1, "b": 2, "c": 3},
    )
    assert exercise.check(secure_sum.secure_sum).status == "untested"


def test_unknown_exercise_error_suggests_name():
    with pytest.raises(BadInput, match="Did you mean 'election'"):
        course.check("elections", None)
