"""Additive shares of digit × vector, with one correction for each digit of three bits.

The sender expands each of a digit's 2³ seeds to a vector rᵢ, and sends x − Σrᵢ. Its share is
v = Σi·rᵢ. The receiver lacks only the r of its own digit Δ, which hides x and cancels in
Σ(Δ − i)·rᵢ = Δ·Σrᵢ − v. This is the small-field VOLE of Roy's "SoftSpokenOT" (2022), in a ring.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actors import Misuse, Party
from protocols.crypto.aes_hash import SeedExpander
from protocols.crypto.bits import BoolArray, to_words
from protocols.crypto.block_arrays import BlockArray
from protocols.ot import punctured_prf
from protocols.ot.extension import Receiver, Sender
from protocols.ot.gilboa import select_word_dtype

Array = NDArray[Any]
DIGIT_BITS = 3
_BYTES_PER_STEP = 1 << 17  # expanded at a time, so that they stay in the cache


async def send_product(me: Party, ot: Sender, keys: BlockArray, vectors: Array, bits: int) -> Array:
    """Return the sender's shares of numbers @ `vectors` mod 2^`bits`, with shape (rows, length).

    `keys`, of shape (width, rows, vector count, 2), are correlated OTs on the bits of the
    receiver's numbers. Raises `Misuse` unless `vectors` has shape (vector count, length).
    """
    if vectors.ndim != 2 or keys.shape[2:-1] != vectors.shape[:1]:  # a pad would hide two values
        raise Misuse(f"numbers of shape {keys.shape[1:-1]} cannot multiply {vectors.shape}")
    total = np.zeros((keys.shape[1], vectors.shape[1]), np.uint64)
    pads = ot.create_hash(me, "digits").expand_blocks(ot.get_key_pairs(keys), 2, np.uint64)
    pads = pads.reshape(2, len(keys), -1, 2)
    for shift, digit in _iter_digits(len(keys)):
        hash_ = ot.create_hash(me, "tree")
        seeds = await punctured_prf.send_punctured_seeds(me, ot.receiver, hash_, pads[:, digit])
        dtype = select_word_dtype(bits - shift)  # higher bits are shifted out, so they are not sent
        nonce, shape = ot.derive_nonce(me, "digits"), (len(total), *vectors.shape)
        masks, shares = _sum_expanded_seeds(nonce, seeds, shape, dtype)
        corrections = np.subtract(vectors.astype(dtype), masks, masks)
        await me.send(ot.receiver, "product corrections", corrections, mod=1 << bits - shift)
        total += np.left_shift(shares, shift, dtype=np.uint64)
    return total


async def receive_product(
    me: Party, ot: Receiver, keys: BlockArray, choices: BoolArray, bits: int
) -> Array:
    """Return the receiver's shares, for `choices` of shape (width, rows, vector count)."""
    pads = ot.create_hash(me, "digits").expand_blocks(keys.reshape(1, -1), 2, np.uint64)
    pads = pads.reshape(len(keys), -1, 2)
    total: Any = 0
    for shift, digit in _iter_digits(len(keys)):
        hash_, digit_bits = ot.create_hash(me, "tree"), choices[digit].reshape(len(pads[digit]), -1)
        seeds = await punctured_prf.receive_punctured_seeds(
            me, ot.sender, hash_, pads[digit], digit_bits
        )
        vectors = await me.recv(ot.sender, "product corrections")
        nonce, dtype = ot.derive_nonce(me, "digits"), select_word_dtype(bits - shift)
        masks, shares = _sum_expanded_seeds(nonce, seeds, vectors.shape, dtype)
        vectors += masks
        products = np.einsum("rv,rvn->rn", to_words(choices[digit]).astype(dtype), vectors)
        total += np.left_shift(products - shares, shift, dtype=np.uint64)
    return np.asarray(total)


def _iter_digits(width: int) -> Iterator[tuple[int, slice]]:
    """Yield the lowest bit position and the bit slice of each digit of a `width`-bit number."""
    return ((shift, slice(shift, shift + DIGIT_BITS)) for shift in range(0, width, DIGIT_BITS))


def _sum_expanded_seeds(
    nonce: bytes, seeds: BlockArray, shape: tuple[int, ...], dtype: Any
) -> tuple[Array, Array]:
    """Return Σrᵢ with `shape` (rows, vector count, length), and Σi·rᵢ summed over axis 1."""
    row_count, vector_count, length = shape
    expander = SeedExpander(nonce, length, dtype)
    step = _BYTES_PER_STEP // length // dtype().itemsize + 1
    sums, weighted_sums = np.empty((2, row_count * vector_count, length), dtype)
    for start in range(0, len(sums), step):
        chunk = slice(start, start + step)
        suffix_sum, weighted_sum = sums[chunk], weighted_sums[chunk]
        suffix_sum[:], weighted_sum[:] = expander(seeds[-1, chunk]), 0
        for leaf_seeds in seeds[-2::-1, chunk]:
            weighted_sum += suffix_sum
            suffix_sum += expander(leaf_seeds)
    return sums.reshape(shape), weighted_sums.reshape(shape).sum(axis=1, dtype=dtype)
