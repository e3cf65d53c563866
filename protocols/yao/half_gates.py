"""Garble and evaluate AND gates with two ciphertexts each.

Zahur, Rosulek and Evans, "Two Halves Make a Whole" (2015), figure 2, on flat arrays of labels.
With free XOR a wire's labels are W and W ⊕ Δ. The garbler holds W, the label of 0; the evaluator
holds the label of the wire's value. A label's lowest bit is its permute bit (its colour).
"""

import numpy as np

from protocols.crypto.aes_hash import TweakableHash
from protocols.crypto.block_arrays import BlockArray, expand_to_masks, get_permute_bits


def garble_and_gates(
    hash_: TweakableHash,
    delta: BlockArray,
    a: BlockArray,
    b: BlockArray,
    out: BlockArray,
    table: BlockArray,
) -> None:
    """Fill `out` and the two rows of `table`. `delta` is Δ, repeated for each gate."""
    labels = hash_.get_input_buffer(2, 2, a.size)
    labels[0, 0], labels[0, 1] = a, b
    np.bitwise_xor(labels[0], delta, labels[1])
    halves = expand_to_masks(get_permute_bits(labels[0].reshape(-1, 2))).reshape(2, -1)
    hashes = hash_.hash_input_buffer()
    zero, one = hashes[0], hashes[1]
    np.bitwise_xor(zero, one, table)
    table[0] ^= np.bitwise_and(halves[1], delta, one[0])  # T_G = H(A) ⊕ H(A ⊕ Δ) ⊕ p_b·Δ
    halves &= table
    halves ^= zero  # W_G = H(A) ⊕ p_a·T_G and W_E = H(B) ⊕ p_b·(T_E ⊕ A)
    table[1] ^= a  # T_E = H(B) ⊕ H(B ⊕ Δ) ⊕ A
    np.bitwise_xor(halves[0], halves[1], out)


def evaluate_and_gates(
    hash_: TweakableHash, a: BlockArray, b: BlockArray, out: BlockArray, table: BlockArray
) -> None:
    """Fill `out` with the output labels. `table` is overwritten."""
    labels = hash_.get_input_buffer(1, 2, a.size)
    labels[0, 0], labels[0, 1] = a, b
    table[1] ^= a
    table &= expand_to_masks(get_permute_bits(labels.reshape(-1, 2))).reshape(2, -1)
    table ^= hash_.hash_input_buffer()[0]  # H(A) ⊕ s_a·T_G and H(B) ⊕ s_b·(T_E ⊕ A)
    np.bitwise_xor(table[0], table[1], out)
