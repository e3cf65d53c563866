"""`Input`: the public bounds and number format of a party's array."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from actors import BadInput, Misuse
from protocols.arrays.intervals import Interval
from protocols.arrays.secret_array import SecretArray
from protocols.arrays.tracing import Node
from protocols.sharing.schemes.shared_array import Array

MAX_FRACTION_BITS = 60


@dataclass(frozen=True)
class Input:
    """An array whose entries lie from `low` to `high`, inclusive.

    With `fraction_bits` it holds fixed point, rounded to the nearest multiple of 2^-fraction_bits.
    Otherwise it holds integers.
    """

    low: float
    high: float
    fraction_bits: int = 0

    def __post_init__(self) -> None:
        bounds = self.low, self.high
        if (
            not all(isinstance(x, Real) and math.isfinite(x) for x in bounds)
            or self.low > self.high
        ):
            raise Misuse(f"Input takes finite bounds with low <= high, not {bounds}")
        if self.fraction_bits not in range(MAX_FRACTION_BITS + 1):
            raise Misuse(f"fraction_bits is an integer from 0 to {MAX_FRACTION_BITS}")
        if not self.interval.fits_int64:
            raise BadInput(
                f"{self} needs {self.interval.signed_bits} bits, and a share has 64. "
                "Give it tighter bounds or fewer fraction_bits."
            )

    @property
    def interval(self) -> Interval:
        return Interval.from_bounds(self.low, self.high, self.fraction_bits)

    def wrap_node(self, node: Node) -> SecretArray:
        return SecretArray(node, self.fraction_bits, self.fraction_bits)

    def encode_values(self, values: Any, name: str) -> Array:
        """Return `values` as int64 in units of 2^-`fraction_bits`.

        Raises:
            BadInput: if an entry is not a number within the bounds. The message has `name` and the
                entry's index, but not its value, which is private.
        """
        try:
            array = np.asarray(values)
            is_exact = array.dtype.kind in "biu" or all(isinstance(x, int) for x in array.flat)
            if array.dtype.kind not in "biufO":
                raise TypeError
            array = array if is_exact else array.astype(np.float64, copy=False)
        except (TypeError, ValueError):
            raise BadInput(f"{name} is not a rectangular array of numbers.") from None
        if _has_masked_entry(values):
            raise BadInput(
                f"{name} has a masked entry, which counts as missing. Fill or remove it."
            )
        if array.size and not self.low <= array.min() <= array.max() <= self.high:
            is_inside = np.asarray((array >= self.low) & (array <= self.high), np.bool_)
            raise BadInput(
                f"{_format_entry(name, ~is_inside)} is missing or outside its Input's bounds, "
                f"{self.low} to {self.high}. Correct it, or widen the bounds."
            )
        if is_exact:
            integers = array.astype(np.int64, copy=False)
            return np.asarray(integers << self.fraction_bits) if self.fraction_bits else integers
        if not self.fraction_bits and (is_fraction := np.asarray(array % 1 != 0)).any():
            raise BadInput(
                f"{_format_entry(name, is_fraction)} is not an integer. "
                "Give its Input fraction_bits, as in Input(low, high, fraction_bits=18)."
            )
        return np.asarray(np.rint(array * 2.0**self.fraction_bits), np.int64)


def _has_masked_entry(values: Any) -> bool:
    """Whether `np.asarray(values)` would discard a mask, also that of a row in a list."""
    if isinstance(values, list | tuple):
        return any(_has_masked_entry(x) for x in values if not isinstance(x, int | float))
    return isinstance(values, np.ma.MaskedArray) and bool(np.ma.is_masked(values))


def _format_entry(name: str, is_wrong: Array) -> str:
    index = np.argwhere(is_wrong)[0].tolist()
    return f"{name} at index {index[0] if len(index) == 1 else tuple(index)}" if index else name
