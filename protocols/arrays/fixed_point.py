"""Convert between number formats: public values, bools, integers and fixed point."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from protocols.arrays import linear, primitives
from protocols.arrays.secret_array import SecretArray
from protocols.arrays.tracing import Overflow, raise_unsupported
from protocols.sharing.schemes.shared_array import MAX_RING_BITS, Array

DEFAULT_PRECISION = 18  # fraction bits where integers meet `/` or a public float
_FLOAT_BITS = 53
_EPSILON_BITS = 4  # a public scalar with at most this many bits at the precision is an epsilon


def to_public(value: Any) -> Array:
    """Return the public operand `value` as an array of bools, integers or floats."""
    array = np.asarray(value)
    is_integer = array.dtype == object and all(isinstance(item, int) for item in array.flat)
    if array.dtype.kind not in "biuf" and not is_integer:
        raise_unsupported(
            f"a secret array cannot be combined with a {type(value).__name__}. Use numbers."
        )
    return array


def is_public_float(value: Any) -> bool:
    return not isinstance(value, SecretArray) and to_public(value).dtype.kind == "f"


def get_precision(*operands: Any) -> int:
    """Return the precision of a result of `operands`, which is 0 if all are integers."""
    precisions = [operand.precision for operand in operands if isinstance(operand, SecretArray)]
    if not any(precisions) and any(map(is_public_float, operands)):
        return DEFAULT_PRECISION
    return max(precisions, default=0)


def to_secret(value: Any, fraction_bits: int = DEFAULT_PRECISION) -> SecretArray:
    """Return a public `value` as a secret array, with floats rounded to `fraction_bits`."""
    return encode_constant(value, fraction_bits, max(fraction_bits, 1))


def encode_constant(
    value: Any, fraction_bits: int, precision: int, rounding: Callable[[Array], Array] = np.rint
) -> SecretArray:
    """Return `value` as a secret array. Floats take the fewest bits up to `fraction_bits`."""
    if isinstance(value, SecretArray):
        return value
    if (array := to_public(value)).dtype.kind != "f":
        return SecretArray(linear.make_constant(array))
    if not np.isfinite(array).all():
        raise_unsupported("a secret array cannot be combined with inf or nan. Use a finite bound.")
    scaled = np.asarray(rounding(np.ldexp(array.astype(np.float64), fraction_bits)))
    is_small = np.abs(scaled).max(initial=0) < 2.0**63
    integers = scaled.astype(np.int64) if is_small else np.frompyfunc(int, 1, 1)(scaled)
    set_bits = int(np.bitwise_or.reduce(np.ravel(integers), initial=0)) | 1 << fraction_bits
    zero_count = (set_bits & -set_bits).bit_length() - 1
    node = linear.make_constant(integers >> zero_count)
    return SecretArray(node, fraction_bits - zero_count, precision)


def to_number(x: SecretArray) -> SecretArray:
    return SecretArray(primitives.convert_bits(x.node)) if x.is_boolean else x


def rescale(x: SecretArray, fraction_bits: int) -> SecretArray:
    """Return `x` as fixed point with `fraction_bits`, rounded down. 0 gives integers."""
    return SecretArray(set_scale(x, fraction_bits).node, fraction_bits, fraction_bits)


def set_scale(x: SecretArray, fraction_bits: int) -> SecretArray:
    """Return `x` with exactly `fraction_bits`, rounded down, and with the same precision."""
    node, added_bits = to_number(x).node, fraction_bits - x.fraction_bits
    if added_bits >= 0:
        return SecretArray(
            linear.scale_by_integer(node, 1 << added_bits), fraction_bits, x.precision
        )
    return SecretArray(primitives.shift_right(node, -added_bits), fraction_bits, x.precision)


def drop_extra_bits(x: Any) -> Any:
    """Round a secret `x` down to its precision. Return any other value as it is."""
    return set_scale(x, x.precision) if _has_extra_bits(x) else x


def _has_extra_bits(x: Any) -> bool:
    return isinstance(x, SecretArray) and x.fraction_bits > x.precision


def align_operands(operands: Sequence[Any], *, keeps_booleans: bool = False) -> list[SecretArray]:
    """Return `operands` as secret arrays of one format. Only public floats are rounded."""
    precision = get_precision(*operands)
    scales = [operand.fraction_bits for operand in operands if isinstance(operand, SecretArray)]
    constant_bits = max([precision, *scales])
    for epsilon in (operand for operand in operands if _is_epsilon(operand, precision)):
        constant_bits = _widen_for_epsilon(float(epsilon), operands, constant_bits)
    arrays = [encode_constant(operand, constant_bits, precision) for operand in operands]
    if keeps_booleans and all(array.is_boolean for array in arrays):
        return arrays
    scale = max(array.fraction_bits for array in arrays)
    aligned = [SecretArray(set_scale(array, scale).node, scale, precision) for array in arrays]
    for operand, array in zip(operands, aligned, strict=True):
        array.node.is_epsilon |= _is_epsilon(operand, precision)
    return aligned


def _is_epsilon(value: Any, precision: int) -> bool:
    """Return whether `value` is a public scalar that rounding to `precision` would distort."""
    if not is_public_float(value) or np.ndim(value):
        return False
    units = abs(float(value)) * 2.0**precision
    return bool(units < 1 << _EPSILON_BITS and units % 1)


def _widen_for_epsilon(epsilon: float, operands: Sequence[Any], fraction_bits: int) -> int:
    """Return at least `fraction_bits`, and enough to keep the significant bits of `epsilon`."""
    required_bits = get_precision(*operands) - math.frexp(epsilon)[1]
    magnitude = max(
        np.abs(operand.bounds if isinstance(operand, SecretArray) else operand).max(initial=0)
        for operand in operands
    )
    if required_bits + math.frexp(magnitude)[1] <= MAX_RING_BITS - 2:
        return max(fraction_bits, required_bits)
    if not round(math.ldexp(epsilon, fraction_bits)):
        raise_unsupported(
            f"the constant {epsilon:g} rounds to 0 at {fraction_bits} fraction bits, and the "
            f"{required_bits} that it needs do not fit a share with values up to {magnitude:.4g}. "
            f"Use a constant of at least {2.0 ** (1 - fraction_bits):.1g}, or tighter bounds."
        )
    return fraction_bits


def round_on_overflow(operation: Callable[..., SecretArray]) -> Callable[..., SecretArray]:
    """Make `operation` exact where that fits 64 bits, and otherwise round its operands first."""

    @functools.wraps(operation)
    def run_operation(*operands: Any, **keywords: Any) -> SecretArray:
        if not any(map(_has_extra_bits, operands)):
            return operation(*operands, **keywords)
        try:
            if (result := operation(*operands, **keywords)).node.interval.fits_int64:
                return result
        except Overflow:
            pass
        return operation(*map(drop_extra_bits, operands), **keywords)

    return run_operation


def round_to_float(x: SecretArray) -> SecretArray:
    """Drop an output's extra bits that a float64 cannot hold, so that they are not revealed."""
    excess_bits = min(x.node.interval.signed_bits - 1 - _FLOAT_BITS, x.fraction_bits - x.precision)
    return set_scale(x, x.fraction_bits - excess_bits) if x.precision and excess_bits > 0 else x


def decode_values(x: SecretArray, values: Array) -> Any:
    """Return the integers `values` of `x`'s node in its dtype, and as a scalar if 0-d."""
    array = np.ldexp(values.astype(np.float64), -x.fraction_bits) if x.precision else values
    return (
        np.asarray(array).item()
        if not x.shape
        else np.array(array, copy=not array.flags.owndata or None)
    )
