"""Quotients, thresholds and epsilons, where rounding must not change NumPy's result."""

import numpy as np
import pytest

from actors import BadInput
from protocols.arrays import Input

COUNTS = np.arange(11), Input(0, 10)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x / 10 >= 1,
        lambda x: (x / 10).astype(int),
        lambda x: np.floor(x / 3),
        lambda x: np.ceil(x / -3),
        lambda x: np.floor(x / 2.5),
        lambda x: np.floor(x[:, None] / np.array([3, 7, -5])),
        lambda x: (x / 10)[:, None] == np.arange(11) / 10,
        lambda x: x / 10 == 2 * x / 20,
        lambda x: x > x.mean(),
        lambda x: x.var() == 10,
    ],
)
def test_quotient_by_public_divisor_equals_numpys(function, run_plain, run_shared):
    expected = function(COUNTS[0])
    np.testing.assert_array_equal(run_plain(function, COUNTS), expected)
    np.testing.assert_array_equal(run_shared("dealer", function, COUNTS).outputs["bob"], expected)


@pytest.mark.parametrize("fraction_bits", [0, 16])
@pytest.mark.parametrize("bound_bits", [1, 8, 13, 20, 24, 30])
@pytest.mark.parametrize("divisor", [3, -7, 10, 2.5, 1000, 2**20, 999_983])
def test_representable_quotient_is_exact(divisor, bound_bits, fraction_bits, run_plain):
    bound = max(1 << bound_bits, 2 * abs(divisor))
    max_half = int(bound // abs(2 * divisor))
    expected = 2 * np.random.default_rng(0).integers(-max_half, max_half, 50, endpoint=True)
    operand = expected * divisor, Input(-bound, bound, fraction_bits)
    np.testing.assert_array_equal(run_plain(lambda x: x / divisor, operand), expected)


@pytest.mark.parametrize("divisor", [1e6, 1e30])
def test_small_quotient_keeps_its_significant_bits(divisor, run_plain):
    actual = run_plain(lambda x: x / divisor, COUNTS)
    np.testing.assert_allclose(actual, COUNTS[0] / divisor, rtol=2**-18)


@pytest.mark.parametrize(
    "function", [lambda x: (3 - x) / (x + 1e-9), lambda x: (x - x.mean()) / (x.std() + 1e-9)]
)
def test_secret_divisor_keeps_an_epsilon(function, run_plain, run_shared):
    actual = run_plain(function, COUNTS)
    np.testing.assert_allclose(actual, function(COUNTS[0]), rtol=2**-18, atol=2**-17)
    np.testing.assert_array_equal(run_shared("dealer", function, COUNTS).outputs["bob"], actual)


@pytest.mark.parametrize("operand", [([7] * 5, Input(0, 10)), ([0.3] * 5, Input(0, 1, 16))])
def test_equal_entries_equal_their_mean(operand, run_plain):
    assert run_plain(lambda x: x == x.mean(), operand).all()


@pytest.mark.parametrize("compare", [np.equal, np.less, np.less_equal, np.greater])
def test_threshold_is_rounded_as_the_input_is(compare, run_plain):
    decimals = np.arange(-100, 101) / 100
    thresholds = np.append(decimals, [1e-9, -1e-9, 1 - 1e-9])
    actual = run_plain(lambda x: compare(x[:, None], thresholds), (decimals, Input(-1, 1, 16)))
    np.testing.assert_array_equal(actual, compare(decimals[:, None], thresholds))


@pytest.mark.parametrize("spec", [Input(0, 10), Input(0, 10_000), Input(0, 10, 16)])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: np.log(x + 1e-9),
        lambda x: np.log(x + 1e-5),
        lambda x: np.log(np.maximum(x, 1e-9)),
        lambda x: np.log(np.clip(x / 10, 1e-9, 1)),
    ],
)
def test_logarithm_keeps_an_epsilon(function, spec, run_plain):
    actual = run_plain(function, (COUNTS[0], spec))
    np.testing.assert_allclose(actual, function(COUNTS[0]), rtol=0, atol=2**-14)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: np.log(x + 1e-30), "1e-30 rounds to 0 at 18 fraction bits"),
        (lambda x: 10**6 / (x + 1e-9)[:, None], "epsilon of 1e-09 does not fit"),
    ],
)
def test_epsilon_that_would_become_zero_is_refused(function, message, run_plain):
    with pytest.raises(BadInput, match=message):
        run_plain(function, COUNTS)
