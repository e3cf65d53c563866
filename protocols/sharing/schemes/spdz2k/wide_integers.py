"""Arithmetic modulo 2^128. A wide array has its low and its high 64-bit limb along axis 0."""

import numpy as np

from protocols.sharing.matrix_product import multiply_matrices
from protocols.sharing.schemes.shared_array import Array

_LOW_HALF = np.uint64((1 << 32) - 1)
_MAX_INNER_SIZE = 256  # keeps the float64 estimate of a carry within 1/4
_LIMB_BITS = 16


def extend_words(words: Array) -> Array:
    return np.stack([words, np.zeros_like(words)])


def add_wide(total: Array, addend: Array) -> Array:
    """Add `addend` to `total` in place, and return `total`."""
    total += addend
    total[1] += total[0] < addend[0]
    return total


def subtract_wide(total: Array, subtrahend: Array) -> Array:
    """Subtract `subtrahend` from `total` in place, and return `total`."""
    total[1] -= total[0] < subtrahend[0]
    total -= subtrahend
    return total


def scale_wide(wide: Array, words: Array) -> Array:
    """Return `wide` * `words` elementwise, for 64-bit `words` that broadcast to one limb."""
    low_halves, high_halves = wide[0] & _LOW_HALF, wide[0] >> 32
    word_lows, word_highs = words & _LOW_HALF, words >> 32
    product: Array = wide * words
    product[1] += high_halves * word_highs
    high_halves *= word_lows
    high_halves += low_halves * word_lows >> 32
    low_halves *= word_highs
    low_halves += high_halves & _LOW_HALF
    product[1] += high_halves >> 32
    product[1] += low_halves >> 32
    return product


def multiply_wide_matrix(wide: Array, words: Array) -> Array:
    """Return `wide` @ `words`, for a wide matrix and a matrix of 64-bit words.

    The low limb wraps exactly. Its carry is an exact product of the high halves, plus a part below
    2^42 that float64 estimates to within 1/4, and that the low limb then makes exact.
    """
    total = np.zeros((2, wide.shape[1], words.shape[1]), np.uint64)
    for start in range(0, len(words), _MAX_INNER_SIZE):
        inner = slice(start, start + _MAX_INNER_SIZE)
        (low, high), right = wide[:, :, inner], words[inner]
        low_top, right_top = low >> 32, right >> 32
        right_bottom = _to_float(right & _LOW_HALF) * 2.0**-32
        rest = _to_float(low_top) @ right_bottom
        rest += _to_float(low & _LOW_HALF) @ ((_to_float(right_top) + right_bottom) * 2.0**-32)
        product = np.empty_like(total)
        product[0] = multiply_matrices(low, right)
        rest -= _to_float(product[0] >> 32) * 2.0**-32
        product[1] = multiply_matrices(np.hstack([high, low_top]), np.vstack([right, right_top]))
        product[1] += np.rint(rest, out=rest).astype(np.int64).view(np.uint64)
        total = add_wide(total, product) if start else product
    return total


def compute_weighted_sums(wide: Array, weights: Array) -> list[int]:
    """Return, for each row of the wide matrix `wide`, its dot product with the 64-bit `weights`.

    Products of 16-bit limbs are summed in float64, which is exact for up to 2^21 terms.
    """
    assert wide.shape[-1] <= 1 << 21
    weight_limbs = _split_limbs(weights).T
    sums = [0] * wide.shape[1]
    for limb, row in np.ndindex(wide.shape[:2]):
        products = (weight_limbs @ _split_limbs(wide[limb, row])).astype(np.int64).tolist()
        for i, j in np.ndindex(4, 4):
            sums[row] += products[i][j] << 64 * limb + _LIMB_BITS * (i + j)
    return sums


def _to_float(halves: Array) -> Array:
    return halves.view(np.int64).astype(np.float64)


def _split_limbs(words: Array) -> Array:
    return np.ascontiguousarray(words, "<u8").view("<u2").reshape(-1, 4).astype(np.float64)
