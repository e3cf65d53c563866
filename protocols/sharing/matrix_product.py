"""Matrix products modulo a power of two."""

import numpy as np

from protocols.crypto.bits import WordArray

_MIN_BLAS_SIZE = 48  # of each dimension; below it, splitting into limbs costs more than it saves
_MAX_INNER_SIZE = 1 << 9
_LIMB_BITS = 22  # a sum of _MAX_INNER_SIZE products of limbs fits the 53 bits of a float64


def multiply_matrices(a: WordArray, b: WordArray, bits: int = 64) -> WordArray:
    """Return a @ b modulo 2^`bits`. Higher bits are arbitrary.

    NumPy has no BLAS for integers, so large matrices are split into limbs that float64 multiplies
    exactly. For thin ones, einsum is the fastest loop.
    """
    if min(*a.shape, b.shape[1]) < _MIN_BLAS_SIZE:
        return np.asarray(np.einsum("ij,jk->ik", a, b))
    product = np.zeros((len(a), b.shape[1]), np.uint64)
    shifts = range(0, bits, _LIMB_BITS)
    for start in range(0, len(b), _MAX_INNER_SIZE):
        inner = slice(start, start + _MAX_INNER_SIZE)
        a_limbs, b_limbs = (
            [
                (block >> shift & (1 << _LIMB_BITS) - 1).view(np.int64).astype(float)
                for shift in shifts
            ]
            for block in (a[:, inner], b[inner])
        )
        for a_shift, a_limb in zip(shifts, a_limbs, strict=True):
            for shift, b_limb in zip(range(a_shift, bits, _LIMB_BITS), b_limbs, strict=False):
                term = (a_limb @ b_limb).astype(np.int64).view(np.uint64)
                product += np.left_shift(term, shift, out=term)
    return product
