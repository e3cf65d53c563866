"""The stated error bounds of sqrt, exp, log and sigmoid, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy.special import expit

from actors import BadInput
from protocols.arrays import Input, sigmoid
from protocols.arrays.session import make_input_node

PRECISIONS = [0, 8, 18, 26]


def create_grid(low, high, fraction_bits):
    """Return evenly spaced values, and values that approach 0 geometrically."""
    small = np.geomspace(2.0**-fraction_bits, max(high, -low), 500)
    values = np.concatenate([np.linspace(low, high, 2001), small, -small]).clip(low, high)
    units = np.rint(np.ldexp(values, fraction_bits))
    exact = np.ldexp(units, -fraction_bits) if fraction_bits else units.astype(int)
    return exact, Input(low, high, fraction_bits)


@pytest.mark.parametrize("fraction_bits", [*PRECISIONS, 17])
@pytest.mark.parametrize("high", [1, 1000, 10**9])
@pytest.mark.parametrize("stride", [1, 5])
def test_sqrt_is_rounded_down_to_the_precision(run_plain, fraction_bits, high, stride):
    values, spec = create_grid(-1, high, fraction_bits)
    values = values[::stride]
    errors = np.sqrt(values.clip(0).astype(np.longdouble)) - run_plain(np.sqrt, (values, spec))
    assert 0 <= errors.min() <= errors.max() < 2.0 ** -(fraction_bits or 18)


@pytest.mark.parametrize("fraction_bits", PRECISIONS)
@pytest.mark.parametrize(("low", "high"), [(-1000, 0), (-30, 15), (3, 5), (-9, -8)])
def test_exp_is_within_its_error_bound(run_plain, fraction_bits, low, high):
    values, spec = create_grid(low, high, fraction_bits)
    errors = np.abs(run_plain(np.exp, (values, spec)) - np.exp(values))
    assert (errors < 2.0 ** -(fraction_bits or 18) * np.maximum(1, np.exp(values))).all()


@pytest.mark.parametrize("fraction_bits", PRECISIONS)
@pytest.mark.parametrize("high", [1, 7, 10**9])
def test_log_is_within_its_error_bound(run_plain, fraction_bits, high):
    values, spec = create_grid(-1, high, fraction_bits)
    expected = np.log(values.clip(2.0**-fraction_bits))
    assert np.abs(run_plain(np.log, (values, spec)) - expected).max() < 2.0 ** -(
        fraction_bits or 18
    )


@pytest.mark.parametrize("fraction_bits", PRECISIONS)
@pytest.mark.parametrize(("low", "high"), [(-1, 1), (-25, 25), (-(10**6), 10**6), (2, 4)])
def test_sigmoid_is_within_its_error_bound(run_plain, fraction_bits, low, high):
    values, spec = create_grid(low, high, fraction_bits)
    errors = np.abs(run_plain(sigmoid, (values, spec)) - expit(values))
    assert errors.max() < 2.0 ** -(fraction_bits or 18)
    assert np.allclose(sigmoid(values), expit(values))


def test_exp_of_a_wide_range_is_refused_with_the_fix():
    with pytest.raises(BadInput, match=r"test_nonlinear.py:\d+: .*np\.clip"):
        np.exp(Input(0, 100).wrap_node(make_input_node("alice", None, (), Input(0, 100))))


@pytest.mark.parametrize("scheme", ["dealer", "replicated", "ot"])
def test_shares_equal_the_plaintext_evaluation(run_plain, run_shared, scheme):
    def apply_functions(x):
        return np.stack([np.sqrt(x), np.exp(x), np.log(x), sigmoid(x)])

    operand = np.array([-8, -0.3, 0, 1e-4, 1, 7.77, 8]), Input(-8, 8, 18)
    actual = run_shared(scheme, apply_functions, operand).outputs["alice"]
    assert np.array_equal(actual, run_plain(apply_functions, operand))
