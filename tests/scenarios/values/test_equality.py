import math

import numpy as np
import pytest

from scenarios.values.equality import are_values_equal


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        (1.0, 1.5, True),
        (1.0, 1.51, False),
        ({"a": [1, (2.25,)]}, {"a": np.array([1, 2])}, False),
        ({"a": [[1, 2.25]]}, {"a": np.array([[1, 2]])}, True),
        (np.zeros(3), np.zeros(1), False),
        (np.uint64(2**63), np.uint64(2**63 + 1), False),
        (math.inf, math.inf, True),
        (math.nan, math.nan, False),
        ("1", 1, False),
    ],
)
def test_tolerance_is_absolute(left, right, expected):
    assert are_values_equal(left, right, tolerance=0.5) is expected


def test_tolerance_does_not_wrap_or_apply_to_booleans():
    assert are_values_equal(np.uint8([1]), np.uint8([2]), tolerance=1)
    assert not are_values_equal(np.uint8([0]), np.uint8([255]), tolerance=1)
    assert not are_values_equal(np.array([True]), np.array([False]), tolerance=1)
