"""Multiply vectors by XOR-shared bits, between two parties, with correlated OT.

For a bit b = c ⊕ a and a vector v that the holder of c knows, b·v is c·v + a·(1 − 2c)·v. It has the
first part, and an OT on a shares the second. A shared vector takes one such product each way.
"""

from dataclasses import dataclass

import numpy as np

from actors import Party
from protocols.crypto.bits import WordArray
from protocols.crypto.block_arrays import BlockArray, expand_to_masks, repeat_blocks
from protocols.ot import gilboa
from protocols.ot.extension import Link
from protocols.sharing.values import Bits, Share


@dataclass(frozen=True)
class BitMultiplier:
    """Shared bits, and their labels if they came out of a circuit that the leader garbled.

    Labels are already OTs on the evaluator's shares. So the garbler can send its part of a product
    together with the tables, and the product adds only the evaluator's answer.
    """

    link: Link
    bits: Bits
    labels: BlockArray | None = None

    async def multiply_shared(self, me: Party, vectors: Share) -> Share:
        """Return a share of bits[..., None] * vectors."""
        own_product, peer_product = await self.multiply_private(me, vectors.own, vectors.bits)
        product = (own_product + peer_product).astype(np.uint64, copy=False)
        return Share(product, vectors.leader, vectors.bits)

    async def multiply_private(
        self, me: Party, own: WordArray | None, bits: int, *, peer_has_vectors: bool = True
    ) -> tuple[gilboa.Array, gilboa.Array]:
        """Return shares of the products with `own` vectors and with the peer's, mod 2^`bits`."""
        link, flags, empty = self.link, self.bits.own, np.zeros(0, np.uint64)
        receiver_keys = sender_keys = self.labels
        if peer_has_vectors and (receiver_keys is None or self.bits.leader):
            receiver_keys = await link.receiver.correlated(me, flags)
        product: gilboa.Array = empty
        if own is not None:
            if sender_keys is None or not self.bits.leader:
                sender_keys = await link.sender.correlated(me, flags.shape)
            else:  # the label whose permute bit is 0
                offsets = expand_to_masks(flags) & repeat_blocks(link.sender.delta, flags.size)
                sender_keys = sender_keys ^ offsets.reshape(sender_keys.shape)
            vectors = own.astype(gilboa.select_word_dtype(bits), copy=False)
            product = vectors * flags[..., None]
            product += await gilboa.send_product(
                me, link.sender, sender_keys, vectors - 2 * product, bits
            )
        if not peer_has_vectors or receiver_keys is None:
            return product, empty
        return product, await gilboa.receive_product(me, link.receiver, receiver_keys, flags, bits)
