"""Square root, exponential, logarithm and sigmoid, from the exact integer operations.

p is the operand's precision, 18 for integers, and at most `MAX_PRECISION`. Coefficients come from
exactly rounded arithmetic, so every machine derives the same constants.
"""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from protocols.arrays import linear
from protocols.arrays.fixed_point import (
    DEFAULT_PRECISION,
    drop_extra_bits,
    rescale,
    set_scale,
    to_number,
    to_secret,
)
from protocols.arrays.intervals import Interval
from protocols.arrays.secret_array import SecretArray, register_handler
from protocols.arrays.tracing import check_fits, find_source, raise_overflow

MAX_PRECISION = 26
_GUARD_BITS = 4  # intermediate values have p + 4 fraction bits, and a product of two fits a share
_LN_2 = float(Decimal(2).ln())


def _get_precision(x: SecretArray) -> int:
    return min(x.precision or DEFAULT_PRECISION, MAX_PRECISION)


def _narrow_bounds(x: SecretArray, low: float, high: float) -> Any:
    return x.with_node(
        linear.narrow_interval(x.node, Interval.from_bounds(low, high, x.fraction_bits))
    )


def _set_precision(x: SecretArray, precision: int) -> Any:
    return SecretArray(to_number(x).node, x.fraction_bits, precision)


@register_handler(np.sqrt)
def compute_square_root(x: SecretArray) -> SecretArray:
    """Return the root rounded down to p fraction bits, digit by digit. Negatives give 0."""
    precision = x.precision or DEFAULT_PRECISION
    x = set_scale(x, min(x.fraction_bits + x.fraction_bits % 2, 2 * precision))
    check_fits(x.node)
    remainder, root = np.maximum(SecretArray(x.node), 0), to_secret(np.zeros(x.shape, int))
    scale = 2 * precision - x.fraction_bits  # the true remainder is remainder * 2^scale
    max_root = math.isqrt(max(x.node.interval.high, 0) << scale)
    max_digit_bits = 4 if x.size <= 1 << 10 else 2 if x.size <= 1 << 14 else 1
    for position in reversed(range(0, max_root.bit_length(), max_digit_bits)):
        digit_bits = min(max_digit_bits, max_root.bit_length() - position)
        if 2 * position < scale:
            remainder, scale = remainder << scale - 2 * position, 2 * position
        root = root << digit_bits
        digits = np.arange(1, 1 << digit_bits).reshape(-1, *[1] * x.ndim)
        steps = 2 * root + (2 * digits - 1) << 2 * position - scale  # from (root + digit - 1)^2
        fits = remainder >= 2 * root * digits + digits**2 << 2 * position - scale
        root = _narrow_bounds(root + fits.sum(axis=0), 0, max_root >> position)
        max_remainder = (2 * (max_root >> position) + 1 << 2 * position - scale) - 1
        remainder = _narrow_bounds(remainder - (fits * steps).sum(axis=0), 0, max_remainder)
    return SecretArray(root.node, precision, precision)


def _split_unit(x: Any, bits: int) -> tuple[Any, Any]:
    """Return floor(x), and x - floor(x) - 1/2 with precision `bits`."""
    x = drop_extra_bits(_set_precision(x, bits))
    index = rescale(x, 0)
    return index, _narrow_bounds(x - index, 0, 1) - 0.5


def _sum_powers(offset: Any, coefficients: Sequence[Any]) -> Any:
    """Return the sum of coefficients[j] * offset^j, in logarithmic depth."""
    powers = {1: offset}
    for degree in range(2, len(coefficients)):
        powers[degree] = drop_extra_bits(powers[degree // 2] * powers[degree - degree // 2])
    return sum((coefficients[j] * power for j, power in powers.items()), coefficients[0])


def _evaluate_piecewise(x: Any, table: Sequence[Sequence[float]], bits: int) -> Any:
    """Evaluate at `x` the series `table[i]` around i + 1/2, where i = floor(x)."""
    index, offset = _split_unit(x, bits)
    term_bounds = np.abs(table).max(axis=0) * 0.5 ** np.arange(len(table[0]))
    term_count = 1 + np.flatnonzero(term_bounds > 0.5**bits).max()
    coefficients = to_secret(np.array(table)[:, :term_count], bits)[index]
    return _sum_powers(offset, [coefficients[..., j] for j in range(term_count)])


@register_handler(np.exp)
def compute_exponential(x: Any) -> SecretArray:
    """Return e^x as 2^i * 2^f, with an error below 2^-p * max(1, e^x)."""
    precision = _get_precision(x)
    bits, min_exponent = precision + _GUARD_BITS, -precision - 2
    if (max_bits := math.ceil(x.bounds[1] / _LN_2) + bits) > 61:
        raise_overflow(Interval(0, 1 << min(max_bits + 2, 1000)), find_source())
    x = np.maximum(drop_extra_bits(_set_precision(x, bits)), math.floor(min_exponent * _LN_2))
    index, offset = _split_unit(x * (1 / _LN_2), bits)
    series = [math.sqrt(2)]
    while series[-1] * 0.5 ** (len(series) - 1) > 0.5 ** (bits - 3):
        series.append(series[-1] * _LN_2 / len(series))
    mantissa = drop_extra_bits(_narrow_bounds(_sum_powers(offset, series), 0.5, 2.5))
    low, high = index.bounds
    exponents = np.arange(low, high + 1)
    powers = to_secret(1 << np.stack([np.minimum(exponents, 0) - min(low, 0), exponents.clip(0)]))
    small, large = powers[:, index - low]
    small = _narrow_bounds(SecretArray(small.node, -min(low, 0), bits), 0, 1)
    result = drop_extra_bits(mantissa * small) * _narrow_bounds(large, 1, 1 << max(high, 0))
    return SecretArray(result.node, result.fraction_bits, precision)


@register_handler(np.log)
def compute_logarithm(x: Any) -> SecretArray:
    """Return ln x with an error below 2^-p. Values below one unit of x count as that unit."""
    precision, x = _get_precision(x), to_number(x)
    bits, segment_count = precision + _GUARD_BITS, 4
    units: Any = np.maximum(SecretArray(x.node), 1)
    check_fits(units.node)
    top = units.node.interval.high.bit_length() - 1
    exponents = np.arange(1, top + 1)
    reaches = units[..., None] >= 1 << exponents  # set for each exponent up to floor(log2)
    normalized = units * ((1 << top) - reaches @ (1 << top - exponents) if top else 1)
    normalized = linear.narrow_interval(normalized.node, Interval(1 << top, (2 << top) - 1))
    table = []
    for segment in range(segment_count):
        center = segment_count + segment + 0.5
        constant = float((Decimal(center) / segment_count).ln())
        table.append([constant, *(float(-1 / (j * Decimal(-center) ** j)) for j in range(1, 12))])
    position = (SecretArray(normalized, top, bits) - 1) * segment_count
    exponent = _set_precision(reaches.sum(axis=-1) - x.fraction_bits, bits)
    result = drop_extra_bits(_evaluate_piecewise(position, table, bits)) + exponent * _LN_2
    return SecretArray(result.node, result.fraction_bits, precision)


def sigmoid(x: Any) -> Any:
    """Return 1 / (1 + e^-x) with an error below 2^-p. A plain NumPy array works too."""
    if not isinstance(x, SecretArray):
        return 0.5 + 0.5 * np.tanh(np.divide(x, 2))
    precision = _get_precision(x)
    bits, limit = precision + _GUARD_BITS, math.ceil((precision + 2) * _LN_2)
    x = drop_extra_bits(_set_precision(x, bits))
    magnitude: Any = np.minimum(abs(x), limit)
    table = [_expand_sigmoid(segment + 0.5) for segment in range(int(magnitude.bounds[1]) + 1)]
    upper = _evaluate_piecewise(magnitude, table, bits)
    result = _narrow_bounds(
        np.where(x < 0, 1 - upper, upper), -(0.5**precision), 1 + 0.5**precision
    )
    return SecretArray(result.node, result.fraction_bits, precision)


def _expand_sigmoid(center: float) -> list[float]:
    """Return Taylor coefficients of the sigmoid s around `center`, from s' = s - s^2."""
    series = [float(1 / (1 + Decimal(-center).exp()))]
    for degree in range(1, 14):
        square = math.fsum(a * b for a, b in zip(series, reversed(series), strict=True))
        series.append((series[-1] - square) / degree)
    return series
