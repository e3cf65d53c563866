"""Exact floored division and fixed-point division. A zero divisor gives 0."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from protocols.arrays import linear, primitives
from protocols.arrays.fixed_point import (
    DEFAULT_PRECISION,
    align_operands,
    drop_extra_bits,
    encode_constant,
    get_precision,
    round_on_overflow,
    set_scale,
    to_number,
    to_public,
)
from protocols.arrays.intervals import ZERO, Interval
from protocols.arrays.secret_array import SecretArray, register_handler
from protocols.arrays.tracing import (
    Node,
    Overflow,
    check_fits,
    find_source,
    raise_overflow,
    raise_unsupported,
    sort_topologically,
)
from protocols.sharing.schemes.shared_array import MAX_RING_BITS, Array


@register_handler(np.floor_divide)
@round_on_overflow
def floor_divide(x: Any, y: Any) -> SecretArray:
    x, y = align_operands([x, y])
    return SecretArray(_divide_signed(x.node, y.node), 0, x.precision)


@register_handler(np.remainder)
@round_on_overflow
def compute_remainder(x: Any, y: Any) -> Any:
    x, y = align_operands([x, y])
    divisors = y.node.interval
    remainder = linear.subtract(x.node, primitives.multiply(_divide_signed(x.node, y.node), y.node))
    if divisors.low <= 0 <= divisors.high:
        remainder = primitives.select((y != 0).node, remainder)
    bounds = Interval(min(0, divisors.low + 1), max(0, divisors.high - 1))
    return x.with_node(linear.narrow_interval(remainder, bounds))


@register_handler(np.divmod)
def divide_with_remainder(x: Any, y: Any) -> tuple[Any, Any]:
    return floor_divide(x, y), compute_remainder(x, y)


@register_handler(np.true_divide)
def true_divide(x: Any, y: Any) -> Any:
    """Return x / y with an error below 2^-precision, and exactly if it is a multiple of that."""
    precision = get_precision(x, y) or DEFAULT_PRECISION
    if not isinstance(y, SecretArray):
        quotient = _divide_by_public(x, to_public(y).astype(np.float64), precision)
        if quotient is not None:
            return quotient
    x, y = (to_number(encode_constant(operand, precision, precision)) for operand in (x, y))
    if not _depends_on_epsilon(y):
        return _divide_fixed_point(drop_extra_bits(x), drop_extra_bits(y), precision)
    spare_bits = max(MAX_RING_BITS - 2 - x.node.interval.signed_bits, 0)
    try:  # scaling up x shortens the shift of the long division, which must be below 64
        x = set_scale(x, min(y.fraction_bits, x.fraction_bits + spare_bits))
        return _divide_fixed_point(x, y, precision)
    except Overflow:
        raise_unsupported(
            f"a quotient by a divisor as small as its epsilon of {y.bounds[0]:.3g} does not fit "
            f"64 bits. Use an epsilon of at least {2.0 ** (1 - y.precision):.1g}, or none: a zero "
            "divisor gives 0."
        )


def _divide_fixed_point(x: SecretArray, y: SecretArray, precision: int) -> SecretArray:
    shift = precision + y.fraction_bits - x.fraction_bits
    return SecretArray(_divide_signed(x.node, y.node, shift), precision, precision)


def _depends_on_epsilon(divisor: SecretArray) -> bool:
    """Return whether `divisor` is kept from 0 by an epsilon that rounding would remove."""
    return 0 < divisor.bounds[0] < 2.0**-divisor.precision and any(
        node.is_epsilon for node in sort_topologically([divisor.node])
    )


def _divide_by_public(x: SecretArray, divisors: Array, precision: int) -> Any:
    """Return x / `divisors` by a product, or None if that needs a long division."""
    reciprocals = np.divide(1, divisors, out=np.zeros_like(divisors), where=divisors != 0)
    product = x * reciprocals
    # Below this width, `multiply` has given the reciprocals at least `precision` fraction bits.
    is_accurate = product.node.interval.signed_bits < MAX_RING_BITS - 1
    if is_accurate and _is_representable(reciprocals, precision):
        return product
    for dividend in (x, drop_extra_bits(x)) if x.node.interval.fits_int64 else ():
        if (quotient := _round_quotient(to_number(dividend), divisors, precision)) is not None:
            return quotient
    fits_share = np.abs(divisors).max(initial=0) < 2.0 ** (MAX_RING_BITS - 1)
    return None if fits_share and _is_representable(divisors, precision) else product


def _is_representable(values: Array, fraction_bits: int) -> bool:
    return not (np.ldexp(values, fraction_bits) % 1).any()


def _round_quotient(x: SecretArray, divisors: Array, precision: int) -> SecretArray | None:
    """Round the product of `x` and the reciprocals to the nearest, or return None on overflow.

    With as many guard bits as `x` has bits, the product is within half a unit of the quotient, so
    a representable quotient is exact. Where they fit, the divisor's bits are added to the guard
    bits, which makes the rounding correct for an integer divisor, and to the result's fraction
    bits, which keeps a small quotient's significant bits. The latter are added in whole bytes, so
    that equal quotients by similar divisors have equal encodings.
    """
    magnitudes = np.abs(divisors[(divisors != 0) & np.isfinite(divisors)])
    dividend_bits = x.node.interval.magnitude.bit_length()
    divisor_bits = int(magnitudes.max(initial=1)).bit_length()
    min_shift = max(precision - x.fraction_bits, 0)
    reciprocal_bits = 1 - math.frexp(magnitudes.min(initial=2.0**MAX_RING_BITS))[1]
    spare_bits = MAX_RING_BITS - 2 - 2 * dividend_bits - min_shift - reciprocal_bits
    if spare_bits < 0 or dividend_bits > MAX_RING_BITS - 2 - divisor_bits:
        return None
    extra_bits = min(8 * math.ceil(divisor_bits / 8), spare_bits)
    guard_bits = max(dividend_bits + min(divisor_bits, spare_bits - extra_bits), 1)
    shift = min_shift + extra_bits

    def encode_reciprocal(divisor: float) -> int:
        is_zero = divisor == 0 or math.isinf(divisor)
        return 0 if is_zero else round((1 << shift + guard_bits) / Fraction(divisor))

    distinct, positions = np.unique(divisors, return_inverse=True)
    reciprocals = np.array([encode_reciprocal(divisor) for divisor in distinct.tolist()], np.int64)
    factor = linear.make_constant(reciprocals[positions].reshape(divisors.shape))
    product = linear.add(
        linear.scale_by_constant(x.node, factor), linear.make_constant(1 << guard_bits - 1)
    )
    return SecretArray(
        primitives.shift_right(product, guard_bits), x.fraction_bits + shift, precision
    )


@register_handler(np.reciprocal)
def compute_reciprocal(x: SecretArray) -> Any:
    if not x.precision:
        raise_unsupported("np.reciprocal takes fixed point. Use 1 / x.")
    return true_divide(1, x)


def divide_or(dividend: Any, divisor: Any, otherwise: Any, *, max_quotient: int) -> SecretArray:
    """Return `dividend // divisor`, or `otherwise` where `divisor` is 0, for integers from 0.

    Every quotient is assumed to be at most `max_quotient`, which sets the number of steps. A
    simulation checks that.
    """
    dividend, divisor, otherwise = align_operands([dividend, divisor, otherwise])
    if dividend.precision or divisor.node.interval.low < 0:
        raise_unsupported(
            "divide_or takes integers, and a divisor whose lower bound is at least 0."
        )
    return SecretArray(primitives.divide(dividend.node, divisor.node, otherwise.node, max_quotient))


def _divide_signed(x: Node, y: Node, shift: int = 0) -> Node:
    """Return floor(x * 2^`shift` / y), or 0 where y is 0."""
    check_fits(x)
    check_fits(y)
    if y.interval.low < 0:  # x / y = -x / -y
        signs = primitives.is_negative(y)
        x_bounds, y_bounds = (
            Interval(-1, 1).scale_by(x.interval.magnitude),
            y.interval.to_absolute(),
        )
        if y.interval.high < 0:
            x_bounds = x.interval.scale_by(-1)
        x, y = (
            linear.narrow_interval(_negate_where(signs, node), bounds)
            for node, bounds in ((x, x_bounds), (y, y_bounds))
        )
    low, high = max(y.interval.low, 1), max(y.interval.high, 1)
    dividends = x.interval.scale_by(1 << shift)
    corners = [end // divisor for end in (dividends.low, dividends.high) for divisor in (low, high)]
    bounds = Interval(min(corners), max(corners))
    if y.interval.low == y.interval.high and y.interval.low > 0:
        scaled = linear.scale_by_integer(x, 1 << shift)
        if (quotient := _divide_by_integer(scaled, low)) is not None:
            return linear.narrow_interval(
                linear.add(quotient, linear.make_constant(0, y.shape)), bounds
            )
    if not bounds.fits_int64:
        raise_overflow(bounds, find_source())
    quotient = _divide_long(x, y, bounds, shift)
    return linear.narrow_interval(quotient, bounds if y.interval.low > 0 else bounds | ZERO)


def _negate_where(flags: Node, x: Node) -> Node:
    return linear.subtract(x, linear.scale_by_integer(primitives.select(flags, x), 2))


def _divide_by_integer(x: Node, divisor: int) -> Node | None:
    """Divide by a product and a shift (Granlund and Montgomery, 1994), if the product fits."""
    if not x.interval.fits_int64:
        return None
    if not divisor & divisor - 1:
        return primitives.shift_right(x, divisor.bit_length() - 1)
    offset = x.interval.low // divisor
    raised = linear.add_integer(x, -offset * divisor)
    shift = raised.interval.high.bit_length() + (divisor - 1).bit_length()
    product = linear.scale_by_integer(raised, (1 << shift) // divisor + 1)
    if not product.interval.fits_int64:
        return None
    return linear.add_integer(primitives.shift_right(product, shift), offset)


def _divide_long(x: Node, y: Node, bounds: Interval, shift: int) -> Node:
    """Return floor(x * 2^`shift` / y), which lies in `bounds`, or 0 where y >= 0 is 0."""
    offset = -(min(bounds.low, 0) >> shift)  # adding offset * y makes the quotient non-negative
    max_quotient = bounds.high + (offset << shift)
    low_bits = MAX_RING_BITS - 1 - max(y.interval.high.bit_length(), shift)
    if (max_quotient >> shift).bit_length() <= low_bits or low_bits < 1:
        raised, otherwise = linear.add(x, linear.scale_by_integer(y, offset)), offset << shift
        quotient = primitives.divide(
            raised, y, linear.make_constant(otherwise), max_quotient, shift
        )
        return linear.add_integer(quotient, -otherwise)
    # The multiples of y would not fit the ring. Divide x's high bits, then the rest.
    high_bounds = bounds >> shift + low_bits
    high = _divide_long(primitives.shift_right(x, low_bits), y, high_bounds, 0)
    rest = linear.subtract(x, linear.scale_by_integer(primitives.multiply(high, y), 1 << low_bits))
    low = primitives.divide(rest, y, linear.make_constant(0), (1 << low_bits + shift) - 1, shift)
    return linear.add(linear.scale_by_integer(high, 1 << low_bits + shift), low)
