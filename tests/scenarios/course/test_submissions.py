"""Find submissions, and load an answer without running the rest of its notebook."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import scenarios
from actors import BadInput
from scenarios.course import submissions
from scenarios.course.assignments import resolve_assignments
from scenarios.course.exercises import LESSONS
from tests.scenarios.course.answers import COURSE

STUB = "def f(): raise NotImplementedError"
FAIL = "raise SystemExit('this statement must not run')"


def write_notebook(directory, *sources, encoding="utf-8"):
    cells = [{"cell_type": "code", "source": source.splitlines(True)} for source in sources]
    document = {"cells": [{"cell_type": "markdown", "source": "Déjà vu"}, *cells]}
    path = directory / "answer.ipynb"
    path.write_text(json.dumps(document, ensure_ascii=False), encoding)
    return path


@pytest.mark.parametrize(
    "cells",
    [
        [FAIL, "import missing_package", "a = 42", "check('my-sum', a)", FAIL],
        ["a = 1\ncheck('my-sum', a)", "a = 42\ncheck('my-sum', a, seed=2)", "a = 3"],
        ["a = 42\ncheck('my-sum', a)", "a = 1\ncheck('other', a)"],
        [
            "def f(): return g()",
            "def g(): return b",
            "b = 42",
            "assert check('my-sum', f()).passed",
        ],
        ["def f(a): return [a for b in [0]][0]", "a = b = 1 / 0", "course.check('my-sum', f(42))"],
        ["a = []\nfor i in range(2):\n    a.append(21)\n    print(i)", "check('my-sum', sum(a))"],
        ["a = {}\na['key'] = 42", "check('my-sum', answer=a['key'])"],
        ["a = []\ndef f(): a.append(42)", "f()", "check('my-sum', a[0])"],
        ["def f():\n    global a\n    a = 42", "f()", "check('my-sum', a)"],
        ["a = 42", "scenarios.audit('x', q=a)\nprint(a / 0)\nb = a / 0", "check('my-sum', a)"],
        ["from math import *", "check('my-sum', isqrt(1764))"],
        ["%matplotlib inline\n!pip install x\nlen?\na = 42", "%%time\ncheck('my-sum', a)"],
        ["a = (142\n% 100)", "not python at all", "nonlocal a", "await f()", "check('my-sum', a)"],
        ["my_sum = 42"],
        ["my_sum.check(42)"],
        ["check(answer=42, name='my-sum')"],
        # An invalid cell that a later one replaces, or that belongs to another exercise.
        ["def f(:\ncheck('my-sum', f())", "def f(): return 42\ncheck('my-sum', f())"],
        ["def f(): return 42\ncheck('my-sum', f())", "def f(:\ncheck('other', f())"],
        # A nested check.
        ["a = 1", "if __name__ == '__main__':\n    a = 42\n    check('my-sum', a)\n    a = 2"],
        ["a = 42", "if 0:\n    a = 1\nelse:\n    print(check('my-sum', a))"],
        ["if 1:\n    check('my-sum', 1)\n    print(check('my-sum', 42))"],
        ["def main():\n    b = a\n    check('my-sum', b)", "a = 42", "main()", "a = 1"],
        ["def test_sum():\n    assert check('my-sum', a).passed", "a = 42"],
        # A check in a loop, or with a computed name.
        ["for name, a in [('my-sum', 42), ('other', 1)]:\n    print(1 / 0)\n    check(name, a)"],
        ["a = {'other': 1}", "a['my-sum'] = 42", "for n in a:\n    b = a[n]\n    check(n, b)"],
        ["a = {'my-sum': 42, 'other': 1}", "grades = [check(n, b) for n, b in a.items()]"],
        ["for a in 1, 42:\n    check('my-sum', a)"],
        ["for a in [0], [40]:\n    for b in a:\n        check(name='my-sum', answer=b + 2)"],
        ["for seed in undefined:\n    check('my-sum', 42, seed=seed)"],
        ["check('my-sum', 42)", "for name in ['other']:\n    check(name, 1 / 0)"],
        ["check('my-sum', 42)", "for name in ['my-sum', 'other'][1:]:\n    check(name, 1)"],
        ["check('my-sum', 1)", "name = 'my-sum'\ncheck(name, 42)"],
        # Cells that the student ran out of order.
        ["def f(): return g()\ncheck('my-sum', f())", "def g(): return 42\ndef f(): return 1"],
        ["check('my-sum', math.isqrt(abs(1764)))", "import math\ndef abs(x): return 1"],
        [f"{STUB}\ncheck('my-sum', f())", "check('other', g)", "def f(): return 42"],
        # IPython's syntax.
        ["a = 42\n%time check('my-sum', a)"],
        ["  a = 42\n  check('my-sum', a)"],
        ["check('my-sum', 42)", "%%script false\ncheck('my-sum', 1)"],
    ],
)
def test_answer_is_loaded_with_only_its_dependencies(cells, tmp_path):
    assert submissions.load_exercise_answer(write_notebook(tmp_path, *cells), "my-sum") == 42


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["a = 1", "x = 0\ndef a(:", "check('sum', a)"], "answer.ipynb, cell 3, line 2"),
        (["def a(:\ncheck('sum', a)"], "answer.ipynb, cell 2, line 1"),
        (["a = 1", "a = (", "check('sum', a)"], "answer.ipynb, cell 3, line 1"),
        (["check('sum', 1)", "check('sum', 2"], "answer.ipynb, cell 3, line 1"),
        (["x = 0\na = 1 / 0", "check('sum', a)"], r"ZeroDivisionError.*cell 2:2\)"),
        (["check('sum', a)", "a = 1"], "NameError"),
        ([f"{STUB}\ncheck('sum', f())", "def f(): pass\ncheck('other', f())"], "NotImplemented"),
        (["check('other', 1)"], 'no call check."sum", answer.'),
    ],
)
def test_load_error_names_cause(cells, message, tmp_path):
    with pytest.raises(BadInput, match=message):
        submissions.load_exercise_answer(write_notebook(tmp_path, *cells), "sum")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_homework_protocol_is_loaded_from_notebook(encoding, tmp_path):
    path = write_notebook(tmp_path, "protocol = 1", FAIL, "protocol = 42", encoding=encoding)
    assert submissions.load_protocol(path, "") == 42


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.text("ab=()[]:%!?\n 1\0", max_size=12), max_size=3), st.integers(0, 300))
def test_damaged_notebook_raises_only_bad_input(tmp_path, sources, length):
    path = write_notebook(tmp_path, *sources, "check('sum', a + undefined)")
    path.write_bytes(path.read_bytes()[: length or None] if length % 2 else path.read_bytes())
    with pytest.raises(BadInput):
        submissions.load_exercise_answer(path, "sum")


@pytest.mark.parametrize("directory", [COURSE, COURSE / "solutions"], ids=["posed", "solved"])
def test_course_notebooks_load_without_demonstrations(directory, monkeypatch):
    for name in ("run", "view", "audit"):
        monkeypatch.setattr(scenarios, name, None)
    for lesson, exercises in LESSONS.items():
        for exercise in exercises:
            assert submissions.load_exercise_answer(directory / f"{lesson}.ipynb", exercise.name)


def test_directories_are_expanded_without_generated_files(tmp_path):
    names = ["ada/mine.py", "bo/mine.py", "bo/work.ipynb"]
    for name in [*names, "bo/.ipynb_checkpoints/work.ipynb", "__MACOSX/mine.py", "ada/notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    listed = submissions.list_submissions([tmp_path, tmp_path / "ada/mine.py"])
    assert listed == [tmp_path / name for name in names]


@pytest.mark.parametrize(
    "source",
    ["1", "01", "01-secure-sum", COURSE / "01-secure-sum.ipynb", "election,collector", ["1", "1"]],
)
def test_lesson_is_resolved_from_any_spelling(source):
    assignments = resolve_assignments(source, {}).assignments
    assert [assignment.name for assignment in assignments] == ["election", "collector"]
