"""The exercises of lesson 12: private set intersection."""

from collections.abc import Sequence

from actors import Tape
from scenarios.course.exercises.builders import Inputs, create_ideal_for_bob, create_role_builder
from scenarios.course.exercises.record_decryption import VALUE_BOUND, decrypt_other_records
from scenarios.course.grading import Attack, Exercise

ID_COUNT = 5  # so few that random sets often intersect


def _draw_ids(tape: Tape) -> list[int]:
    return tape.sample(ID_COUNT, 2)


def _draw_records(tape: Tape) -> list[list[int]]:
    return [[item, tape.below(VALUE_BOUND)] for item in _draw_ids(tape)]


def _look_up_values(records: Sequence[tuple[int, int]], ids: Sequence[int]) -> list[int | None]:
    values = dict(records)
    return [values.get(item) for item in ids]


def _compute_intersection_sum(inputs: Inputs) -> Inputs:
    values = [value for item, value in inputs["bob"] if item in inputs["alice"]]
    return {"alice": len(values), "bob": sum(values)}


def _pair_inputs(party: str, first: object, second: object) -> tuple[Inputs, Inputs]:
    return {party: first}, {party: second}


def list_exercises() -> list[Exercise]:
    lookup_worlds = [
        _pair_inputs("alice", [[1, 70], [2, 0]], [[4, 999], [1, 70]]),
        _pair_inputs("alice", [[1, 70], [2, 70]], [[1, 70], [2, 999]]),
        _pair_inputs("bob", [3, 1], [4, 2]),
    ]
    sum_worlds = [
        _pair_inputs("bob", [[1, 70], [3, 0]], [[4, 999], [2, 5]]),  # the index of the match
        _pair_inputs("bob", [[1, 70], [3, 0]], [[2, 70], [3, 0]]),  # which id matches
        _pair_inputs("alice", [1, 2], [3, 1]),  # one match or two, with equal sums
        _pair_inputs("alice", [1, 2], [4, 1]),
    ]
    return [
        Exercise(
            "labeled-lookup",
            create_role_builder(
                create_ideal_for_bob(_look_up_values),
                {"alice": _draw_records, "bob": _draw_ids},
                lookup_worlds,
            ),
            inputs={"alice": [[1, 70], [2, 45]], "bob": [3, 1]},
            attacks=[Attack("leaky", decrypt_other_records)],
            limits={"max_rounds": 2, "max_bytes": 450},
        ),
        Exercise(
            "intersection-sum",
            create_role_builder(
                _compute_intersection_sum, {"alice": _draw_ids, "bob": _draw_records}, sum_worlds
            ),
            inputs={"alice": [1, 2], "bob": [[1, 70], [3, 0]]},
            params={"key_bits": 256},
            limits={"max_rounds": 3},
        ),
    ]
