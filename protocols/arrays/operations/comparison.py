"""Comparisons, logic on bools, and the selections that follow from them. All are exact."""

from collections.abc import Callable
from typing import Any

import numpy as np

from actors import BadInput
from protocols.arrays import linear, primitives
from protocols.arrays.fixed_point import (
    DEFAULT_PRECISION,
    align_operands,
    encode_constant,
    is_public_float,
    round_on_overflow,
    to_number,
    to_public,
    to_secret,
)
from protocols.arrays.intervals import Interval
from protocols.arrays.secret_array import SecretArray, register_handler
from protocols.arrays.tracing import Node, find_source, format_source, raise_unsupported
from protocols.sharing.schemes.shared_array import Array


@register_handler(np.less)
@round_on_overflow
def is_less(x: Any, y: Any) -> SecretArray:
    x, y = align_operands([_encode_threshold(x, y, np.floor), _encode_threshold(y, x, np.ceil)])
    return SecretArray(primitives.is_negative(linear.subtract(x.node, y.node)))


def _encode_threshold(value: Any, other: Any, rounding: Callable[[Array], Array]) -> Any:
    """Encode a public float at the scale of the secret `other`, by `rounding`.

    It is first rounded to the nearest as an input is, so that equal decimals compare equal. One
    that would become an integer is not, so that 0 stays below 1e-9 and 2 below 2.4.
    """
    if not is_public_float(value):
        return value
    limit = 2 * max(map(abs, other.bounds)) + 1
    bounded = np.clip(value, -limit, limit)
    scale = max(other.fraction_bits, other.precision)
    nearest = np.ldexp(np.rint(np.ldexp(bounded.astype(np.float64), scale)), -scale)
    threshold = np.where(nearest % 1 == 0, bounded, nearest)
    return encode_constant(threshold, other.fraction_bits, other.precision, rounding)


@register_handler(np.greater)
def is_greater(x: Any, y: Any) -> SecretArray:
    return is_less(y, x)


@register_handler(np.less_equal)
def is_at_most(x: Any, y: Any) -> SecretArray:
    return negate_flags(is_less(y, x))


@register_handler(np.greater_equal)
def is_at_least(x: Any, y: Any) -> SecretArray:
    return negate_flags(is_less(x, y))


@register_handler(np.not_equal)
def is_different(x: Any, y: Any) -> SecretArray:
    if all(
        np.result_type(getattr(operand, "dtype", type(operand))) == np.bool_ for operand in (x, y)
    ):
        return xor_flags(x, y)
    return xor_flags(is_less(x, y), is_less(y, x))


@register_handler(np.equal)
def is_equal(x: Any, y: Any) -> SecretArray:
    return negate_flags(is_different(x, y))


def to_flags(x: Any) -> Node:
    """Return the truth value of `x` as a bool node."""
    if not isinstance(x, SecretArray):
        return linear.make_constant(to_public(x) != 0)
    return x.node if x.is_boolean else is_different(x, 0).node


@register_handler(np.logical_not)
def negate_flags(x: Any) -> SecretArray:
    return SecretArray(linear.invert(to_flags(x)))


@register_handler(np.logical_xor)
def xor_flags(x: Any, y: Any) -> SecretArray:
    return SecretArray(linear.xor_bits(to_flags(x), to_flags(y)))


@register_handler(np.logical_and)
def and_flags(x: Any, y: Any) -> SecretArray:
    return SecretArray(primitives.and_bits(to_flags(x), to_flags(y)))


@register_handler(np.logical_or)
def or_flags(x: Any, y: Any) -> SecretArray:
    return negate_flags(and_flags(negate_flags(x), negate_flags(y)))


def _register_bitwise(function: np.ufunc, logical: Callable[[Any, Any], SecretArray]) -> None:
    @register_handler(function)
    def combine_flags(x: Any, y: Any) -> SecretArray:
        x, y = to_secret(x), to_secret(y)
        if not (x.is_boolean and y.is_boolean):
            raise_unsupported(
                "&, | and ^ take secret bools. Write (x < y) & (y < z) with parentheses, and use "
                "% or >> for the bits of an integer."
            )
        return logical(x, y)


_register_bitwise(np.bitwise_and, and_flags)
_register_bitwise(np.bitwise_or, or_flags)
_register_bitwise(np.bitwise_xor, xor_flags)


@register_handler(np.invert)
def invert(x: SecretArray) -> Any:
    if x.precision:
        raise_unsupported("~ takes secret bools or integers. Use -x or x == 0.")
    return negate_flags(x) if x.is_boolean else -1 - x


@register_handler(np.where)
@round_on_overflow
def select_where(condition: Any, x: Any, y: Any) -> Any:
    flags, (x, y) = to_flags(condition), align_operands([x, y], keeps_booleans=True)
    if x.is_boolean:
        return SecretArray(
            linear.xor_bits(y.node, primitives.and_bits(flags, linear.xor_bits(x.node, y.node)))
        )
    selected = linear.add(y.node, primitives.select(flags, linear.subtract(x.node, y.node)))
    return x.with_node(linear.narrow_interval(selected, x.node.interval | y.node.interval))


def _select_extreme(x: Any, y: Any, choose: Callable[[int, int], int]) -> SecretArray:
    if _is_infinite(y) or _is_infinite(x):
        secret, infinity = (x, y) if _is_infinite(y) else (y, x)
        if choose(infinity, 0) == 0:
            return astype(secret, float)
    x, y = align_operands([x, y], keeps_booleans=True)
    a, b = x.node.interval, y.node.interval
    result = select_where(is_less(x, y) if choose is min else is_less(y, x), x, y)
    bounds = Interval(choose(a.low, b.low), choose(a.high, b.high))
    return result.with_node(linear.narrow_interval(result.node, bounds))


def _is_infinite(value: Any) -> bool:
    return isinstance(value, float) and np.isinf(value)


@register_handler(np.minimum)
@round_on_overflow
def select_minimum(x: Any, y: Any) -> SecretArray:
    return _select_extreme(x, y, min)


@register_handler(np.maximum)
@round_on_overflow
def select_maximum(x: Any, y: Any) -> SecretArray:
    return _select_extreme(x, y, max)


@register_handler(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    low, high = a_min if min is None else min, a_max if max is None else max
    if low is None or high is None or _is_infinite(low) or _is_infinite(high):
        raised = a if low is None else select_maximum(a, low)
        return raised.copy() if high is None else select_minimum(raised, high)
    return _clip_both_sides(a, low, high)


@round_on_overflow
def _clip_both_sides(x: Any, low: Any, high: Any) -> Any:
    x, low, high = align_operands([x, low, high])
    bounds, lows, highs = x.node.interval, low.node.interval, high.node.interval
    if lows.high > highs.low:
        return select_minimum(select_maximum(x, low), high)
    node = x.node  # the two bounds exclude each other, so their comparisons share rounds
    for flags, bound in ((is_less(x, low), low), (is_less(high, x), high)):
        node = linear.add(node, primitives.select(flags.node, linear.subtract(bound.node, x.node)))
    clipped_low = min(max(bounds.low, lows.low), highs.low)
    clipped_high = min(max(bounds.high, lows.high), highs.high)
    return x.with_node(linear.narrow_interval(node, Interval(clipped_low, clipped_high)))


@register_handler(np.absolute, np.fabs)
def to_absolute(x: SecretArray) -> SecretArray:
    if x.is_boolean:
        return x.copy()
    negatives = primitives.select(primitives.is_negative(x.node), x.node)
    absolute = linear.subtract(x.node, linear.scale_by_integer(negatives, 2))
    return x.with_node(linear.narrow_interval(absolute, x.node.interval.to_absolute()))


@register_handler(np.sign)
def compute_sign(x: SecretArray) -> SecretArray:
    signs = to_number(is_less(0, x)) - to_number(is_less(x, 0))
    return SecretArray(signs.node, 0, x.precision)


@register_handler(SecretArray.astype, np.astype)
def astype(x: SecretArray, dtype: Any) -> SecretArray:
    """Convert to bool, to fixed point, or to integers by rounding towards zero."""
    if np.dtype(dtype) == np.bool_:
        return SecretArray(to_flags(x))
    if np.dtype(dtype).kind == "f":
        return SecretArray(to_number(x).node, x.fraction_bits, x.precision or DEFAULT_PRECISION)
    if np.dtype(dtype).kind not in "iu":
        raise_unsupported(
            f"a secret array cannot be converted to {np.dtype(dtype)}. Use bool, int or float."
        )
    if not x.fraction_bits:
        integers = to_number(x).node
    else:
        remainder = linear.make_constant((1 << x.fraction_bits) - 1)
        raised = linear.add(x.node, primitives.select(primitives.is_negative(x.node), remainder))
        integers = primitives.shift_right(raised, x.fraction_bits)
    limits, bounds = np.iinfo(dtype), integers.interval
    if np.dtype(dtype) != np.int64 and not limits.min <= bounds.low <= bounds.high <= limits.max:
        raise_unsupported(
            f"{x!r} may not fit {np.dtype(dtype)}. Use astype(int), or np.clip first."
        )
    return SecretArray(integers)


def assume_bounds(x: Any, low: float, high: float) -> Any:
    """Return `x` with its public bounds narrowed to `low`..`high`, on trust and at no cost.

    A simulation checks the assumption. Between real parties nothing can, and a value outside the
    bounds gives a wrong result. A plain NumPy array is returned as it is.
    """
    if not isinstance(x, SecretArray):
        return x
    x, source = to_number(x), find_source()
    assumed = Interval.from_bounds(low, high, x.fraction_bits)
    bounds = Interval(
        max(assumed.low, x.node.interval.low), min(assumed.high, x.node.interval.high)
    )
    if bounds.low > bounds.high:
        raise_unsupported(f"assume_bounds({low}, {high}) excludes every value of {x!r}.")

    def check_bounds(values: Array, _: Array) -> None:
        if len(outside := np.argwhere((values < bounds.low) | (values > bounds.high))):
            raise BadInput(
                f"{format_source(source)}: the value at index {tuple(outside[0].tolist())} is "
                f"outside assume_bounds({low}, {high}). Widen the bounds, or use np.clip."
            )

    node = Node([x.node], x.shape, bounds, False, np.asarray, check_plain=check_bounds)
    node.assumption = low, high
    return x.with_node(node)
