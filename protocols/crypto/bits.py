"""Integers as arrays of bits. The first axis is the bit position, least significant first."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

BoolArray = NDArray[np.bool_]
WordArray = NDArray[np.uint64]


def to_bits(values: NDArray[Any], width: int) -> BoolArray:
    """Return the low bits of words or Python integers, with shape (`width`, *values.shape)."""
    if values.dtype == object:
        byte_count, mask = (width + 7) // 8, (1 << width) - 1
        data = b"".join((int(value) & mask).to_bytes(byte_count, "little") for value in values.flat)
        octets = np.frombuffer(data, np.uint8).reshape(values.size, byte_count)
    elif values.dtype == np.uint8 and width <= 8:
        octets = values.reshape(-1, 1)
    else:
        octets = np.ascontiguousarray(values, "<u8").reshape(-1, 1).view(np.uint8)
    planes = np.ascontiguousarray(octets[:, : (width + 7) // 8].T)
    bits = planes[:, None] >> np.arange(8, dtype=np.uint8)[:, None]
    bits &= 1
    return bits.view(np.bool_).reshape(8 * len(planes), *values.shape)[:width]


def to_words(bits: BoolArray) -> WordArray:
    """Convert `bits` of shape (width, ...), with width at most 64, to words of shape (...)."""
    weights = np.uint64(1) << np.arange(len(bits), dtype=np.uint64)
    words: WordArray = np.einsum("b,b...->...", weights, bits)
    return np.asarray(words)


def to_integers(bits: BoolArray) -> NDArray[np.object_]:
    """Convert `bits` of shape (width, ...), of any width, to Python integers of shape (...)."""
    octets = np.packbits(bits.reshape(len(bits), -1).T, axis=1, bitorder="little")
    numbers = [int.from_bytes(row.tobytes(), "little") for row in octets]
    return np.array(numbers, object).reshape(bits.shape[1:])
