import pickle
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from actors.errors import BadInput
from protocols.dataset.fixed_point import BadValue, Encoding
from protocols.dataset.precision import derive_bounds, derive_decimals


def make_encoding(decimals, *bounds, scaled=False):
    pairs = tuple((Decimal(str(low)), Decimal(str(high))) for low, high in bounds)
    return Encoding(decimals, pairs, "bounds" if scaled else "none")


def derive_encoding(*columns, scaled=False):
    columns = [np.array(column) for column in columns]
    bounds = derive_bounds(columns)
    scale = "bounds" if scaled else "none"
    return Encoding(derive_decimals(columns, bounds, scale), bounds, scale)


def encode_values(code, values, dtype=None):
    return code.encode_points(np.array(values, dtype)[:, None])[:, 0].tolist()


@pytest.mark.parametrize("dtype", [np.float64, np.float32, object])
def test_ties_go_to_even_by_decimal_spelling(dtype):
    values = [1.015, 1.025, 1.005, 0.285, 2.675, 0.5, 0.1]
    assert encode_values(make_encoding(2, (0, 3)), values, dtype) == [
        102,
        102,
        100,
        28,
        268,
        50,
        10,
    ]


def test_rounding_comes_before_the_lower_bound_is_subtracted():
    assert encode_values(make_encoding(0, (-3, 3)), [-2.5, -1.5, -0.5, 0.5, 1.5]) == [1, 1, 3, 3, 5]


def test_floats_adjacent_to_tie_round_to_nearest():
    values = [np.nextafter(1.025, 0), np.nextafter(1.025, 2)]
    assert encode_values(make_encoding(2, (0, 2)), values) == [102, 103]


def test_numpy_scalars_in_a_list_keep_their_spelling():
    code = make_encoding(9, (0, 1), (-8, -7))
    assert code.encode_points([[np.float32(0.1), np.int64(-7)]]).tolist() == [[10**8, 10**9]]


def test_nanosecond_timestamps_stay_exact_even_beside_floats():
    start = 1_700_000_000_000_000_000
    assert encode_values(make_encoding(0, (start, start + 9)), [start + 1, start + 3]) == [1, 3]
    assert make_encoding(0, (start, start + 9), (0, 9)).encode_points(
        [[start + 1, 2.5]]
    ).tolist() == [[1, 2]]


def test_scaling_maps_bounds_to_the_unit_interval_and_back():
    code = make_encoding(2, (10, 20), (-1, 1), (5, 5), scaled=True)
    assert code.ranges == (100, 100, 0)
    assert code.encode_points([[12.5, 0, 5]]).tolist() == [[25, 50, 0]]
    assert code.decode([[25, 50, 0]]) == [[12.5, 0, 5]]


def test_ranges_are_exact_for_any_decimals():
    code = make_encoding(0, (-1, 2.5), (3, 3))
    assert replace(code, decimals=300).ranges == (35 * 10**299, 0)
    assert replace(code, decimals=-300).ranges == (0, 0)


@pytest.mark.parametrize("value", [10.001, -1, float("nan"), float("inf"), "abc", None])
def test_invalid_value_error_has_row_and_column(value):
    with pytest.raises(BadValue, match="Row 1, column 0") as caught:
        make_encoding(1, (0, 10)).encode_points([[10], [value]])
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.parametrize("value", [10.001, -1, np.nan, np.inf])
def test_bad_value_in_an_array_is_refused(value):
    with pytest.raises(BadValue):
        encode_values(make_encoding(1, (0, 10)), [10, value])


def test_bound_may_be_finer_than_a_float():
    with pytest.raises(BadValue):
        encode_values(make_encoding(1, ("0.10000000000000000001", 1)), [0.1])


@pytest.mark.parametrize("points", [[1, 2], [[1]], [[1, 2], [3]]])
def test_points_of_the_wrong_shape_are_refused(points):
    with pytest.raises(BadInput, match="each of length 2"):
        make_encoding(1, (0, 9), (0, 9)).encode_points(points)


@pytest.mark.parametrize("bounds", [(2, 1), (0, "inf"), ("nan", 1), (0, "1e301")])
def test_bad_bounds_are_refused(bounds):
    with pytest.raises(BadInput, match="bounds"):
        make_encoding(0, bounds)


def test_long_column_is_encoded_and_checked_to_its_end():
    column = np.arange(100_001) / 10
    code = make_encoding(1, (0, 10**4))
    assert code.encode_columns([column])[:, 0].tolist() == list(range(100_001))
    assert not code.requires_rounding([column])
    assert code.requires_rounding([np.append(column, 0.05)])


def test_too_many_steps_name_the_decimals_that_fit():
    assert encode_values(make_encoding(0, (0, 2**31)), [2**31]) == [2**31]
    with pytest.raises(BadInput, match=r"Use data\.decimals = 7,"):
        make_encoding(300, (0, 10)).encode_points([[1]])


@pytest.mark.parametrize(
    ("column", "bounds", "decimals"),
    [
        ([4.3, 7.9], (4, 8), 5),  # 2^16 steps need more decimals than the data has
        ([4.312345, 7.9], (4, 8), 6),  # every digit is kept
        ([4.3123456, 7.9], (4, 8), 6),  # but not beyond 2^24 steps
        ([0, 1], (0, 1), 5),
        ([19835, 970756], (0, 10**6), 0),
        ([1_600_000_123, 1_730_000_456], (16 * 10**8, 18 * 10**8), -2),
        ([1.5e-9, 3.25e-9], ("1e-9", "4e-9"), 14),
        ([-12.5, -0.5], (-20, 0), 4),
        ([3.14159265358, 3.14159265358], ("3.14159265358", "3.14159265358"), 11),
    ],
)
def test_derived_bounds_and_decimals(column, bounds, decimals):
    assert derive_encoding(column) == make_encoding(decimals, bounds)


def test_constant_column_does_not_lower_decimals():
    code = derive_encoding([1_700_000_123] * 2, [0.25, 1.5])
    points = [[1_700_000_123, 0.25], [1_700_000_123, 1.5]]
    assert code.decode(code.encode_points(points)) == points


@st.composite
def draw_column(draw):
    """Numbers of one magnitude, with few enough digits that ties are common."""
    offset = draw(st.sampled_from([0, 10**6, -(10**13), 17 * 10**17]))
    integers = [offset + step for step in draw(st.lists(st.integers(-9999, 9999), min_size=1))]
    if draw(st.booleans()):
        return np.array(integers)
    exponent = draw(st.integers(-12, 3) | st.integers(-200, 200))
    return np.array([float(f"{integer}e{exponent}") for integer in integers])


any_floats = st.lists(st.floats(-1e299, 1e299), min_size=1, max_size=8).map(np.array)


@given(draw_column() | any_floats, st.booleans(), st.integers(-6, 1))
def test_encoding_agrees_with_rational_arithmetic(column, scaled, shift):
    code = derive_encoding(column, scaled=scaled)
    code = replace(code, decimals=code.decimals + shift)
    low, high = map(Fraction, code.bounds[0])
    scale = Fraction(10) ** code.decimals
    exact = [Fraction(repr(value)) for value in column.tolist()]
    if scaled:
        expected = [round((value - low) / (high - low or 1) * scale) for value in exact]
        back = [low + integer / scale * (high - low) for integer in expected]
    else:
        expected = [round(value * scale) - round(low * scale) for value in exact]
        back = [round(value * scale) / scale for value in exact]

    assert encode_values(code, column) == expected
    assert 0 <= min(expected) <= max(expected) <= code.ranges[0]
    assert code.decode([[integer] for integer in expected]) == [[float(value)] for value in back]
    assert code.requires_rounding([column]) == (back != exact)


@given(draw_column())
def test_derived_decimals_follow_the_rule(column):
    code = derive_encoding(column)
    finer = replace(code, decimals=code.decimals + 1)
    assert code.ranges[0] <= 2**24
    assert code.ranges[0] >= 2**16 or column.min() == column.max()
    assert not code.requires_rounding([column]) or finer.ranges[0] > 2**24
