"""The product of two shared matrices between two parties, by OT on the digits of the left one.

The follower's share of the left matrix is α and the leader's is −β. Each party multiplies its share
of the right matrix by its own digits locally, and by the peer's digits with a small-field VOLE.

If an entry μ has b bits, fewer than the ring, then μ = α mod 2^b − β mod 2^b + 2^b·w, where bit b
of α and of β are XOR shares of w. So only b bits are multiplied by digits, and w takes one OT.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from actors import Party
from protocols.crypto.bits import WordArray, to_bits, to_words
from protocols.crypto.block_arrays import BlockArray
from protocols.ot import gilboa, small_field_vole
from protocols.ot.extension import Link
from protocols.sharing.matrix_product import multiply_matrices
from protocols.sharing.values import Share

RowIndices = NDArray[np.intp]


@dataclass(frozen=True)
class DigitMultiplier:
    """One party's share of a matrix whose entries lie in 0..2^`value_bits` − 1."""

    link: Link
    matrix: Share
    value_bits: int  # at most `matrix.bits`
    # Correlated OTs on the bits of the follower's share, of shape (bits, rows, columns, 2).
    follower_keys: BlockArray | None = None

    async def multiply_shared(
        self, me: Party, own: WordArray, sent_rows: RowIndices, received_rows: RowIndices
    ) -> Share:
        """Return a share of matrix @ X, where X is the sum of the two parties' `own`.

        `sent_rows` are the rows of `own` that meet the peer's digits, and `received_rows` are the
        peer's. A row may be left out if it, or the other party's share of the matrix, is publicly
        zero. This takes two rounds. With `follower_keys`, the leader sends in the first only.
        """
        link, is_leader, ring_bits = self.link, self.matrix.leader, self.matrix.bits
        width, sign = self.value_bits, np.uint64(2**64 - 1 if is_leader else 1)
        wrap_bits, known_keys = ring_bits - width, self.follower_keys
        bits = to_bits(sign * self.matrix.own, width + bool(wrap_bits))
        local_factor = sign * to_words(bits[:width])
        if wrap_bits:
            local_factor += bits[width].astype(np.uint64) << width
        total = multiply_matrices(local_factor, own, ring_bits)
        choices = bits[:, :, received_rows]
        if known_keys is not None and not is_leader:
            received_keys = known_keys[: len(bits), :, received_rows]
        elif len(received_rows):
            received_keys = await link.receiver.correlated(me, choices)
        if len(sent_rows):
            own_bits, vectors = bits[:, :, sent_rows], own[sent_rows]
            if known_keys is not None and is_leader:
                keys = known_keys[: len(bits), :, sent_rows]
            else:
                keys = await link.sender.correlated(me, own_bits.shape)
            total -= sign * await small_field_vole.send_product(
                me, link.sender, keys[:width], vectors, ring_bits
            )
            if wrap_bits:
                dtype = gilboa.select_word_dtype(wrap_bits)
                signed = vectors.astype(dtype) * (1 - 2 * own_bits[width].astype(dtype))[..., None]
                wraps = await gilboa.send_product(me, link.sender, keys[width], signed, wrap_bits)
                total += wraps.sum(axis=1, dtype=np.uint64) << width
        if len(received_rows):
            total += sign * await small_field_vole.receive_product(
                me, link.receiver, received_keys[:width], choices[:width], ring_bits
            )
            if wrap_bits:
                wraps = await gilboa.receive_product(
                    me, link.receiver, received_keys[width], choices[width], wrap_bits
                )
                total += wraps.sum(axis=1, dtype=np.uint64) << width
        return Share(total, is_leader, ring_bits)
