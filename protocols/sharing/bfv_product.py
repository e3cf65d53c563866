"""The product of two shared matrices between two parties, with the right one encrypted once.

Each party encrypts, under its own key, the block of the right matrix in which its share may be
non-zero. For every product, the peer multiplies that ciphertext by its share of the left matrix and
returns it under a uniform mask. That is one round, and its bytes do not depend on the inner
dimension.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from actors import Party, note
from actors.errors import BadMessage
from protocols.crypto.array_messages import receive_array
from protocols.crypto.bits import WordArray
from protocols.crypto.matrix_bfv import (
    SEED_BYTES,
    EncryptedMatrix,
    MatrixCiphertext,
    MatrixKey,
    MatrixParameters,
)
from protocols.crypto.polynomial_ring import DEGREE
from protocols.dataset.tiling import Block, split_rows
from protocols.sharing.matrix_product import multiply_matrices

_ROWS_PER_MESSAGE = 8


@dataclass(frozen=True)
class EncryptedFactor:
    peer: str
    parameters: MatrixParameters
    own: WordArray
    blocks: Mapping[str, Block]
    key: MatrixKey | None  # if this party has encrypted its share
    peer_share: EncryptedMatrix | None

    @classmethod
    async def exchange_shares(
        cls,
        me: Party,
        peer: str,
        own: WordArray,
        parameters: MatrixParameters,
        blocks: Mapping[str, Block],
    ) -> Self:
        """Exchange the encrypted `blocks`. A share must be zero outside its owner's, if any."""
        key = peer_share = None
        if me.name in blocks:
            key = MatrixKey(_resize_to_block(parameters, blocks[me.name]), me.tape)
            ciphertext = key.encrypt_matrix(own[np.ix_(*blocks[me.name])], me.tape)
            for label, part in ciphertext._asdict().items():
                await me.send(peer, f"BFV {label}", part)
        if peer in blocks:
            peer_parameters = _resize_to_block(parameters, blocks[peer])
            ciphertext = await _receive_ciphertext(me, peer, peer_parameters)
            peer_share = EncryptedMatrix(peer_parameters, ciphertext)
        return cls(peer, parameters, own, blocks, key, peer_share)

    async def multiply_shared(self, me: Party, left: WordArray) -> WordArray:
        """Return a share of the product, for this party's share `left` of the left matrix."""
        parameters, peer = self.parameters, self.peer
        product = multiply_matrices(left, self.own, parameters.bits)

        async def add_cross_terms(me: Party, rows: slice) -> None:
            row_count = len(left[rows])
            if self.peer_share:
                inner, columns = self.blocks[peer]
                masks = me.tape.words((row_count, len(columns)), parameters.bits)
                factors = left[rows].take(inner, axis=1)
                polynomials, results = self.peer_share.multiply_rows(factors, masks, me.tape)
                product[rows, columns] -= masks
                await me.send(peer, "BFV c1", polynomials, mod=1 << parameters.polynomial_bits)
                await me.send(peer, "BFV c0", results, mod=1 << parameters.result_bits)
            if self.key:
                _, columns = self.blocks[me.name]
                polynomials = await receive_array(
                    me, peer, "BFV c1", (row_count, DEGREE), np.uint64
                )
                shape = row_count, len(columns)
                results = await receive_array(me, peer, "BFV c0", shape, np.uint64)
                decrypted = self.key.decrypt_rows(polynomials, results)
                note("decrypted", decrypted, mod=1 << parameters.bits)
                product[rows, columns] += decrypted

        await me.stream(add_cross_terms, split_rows(len(left), _ROWS_PER_MESSAGE))
        return np.asarray(product)


def _resize_to_block(parameters: MatrixParameters, block: Block) -> MatrixParameters:
    return parameters._replace(inner_size=len(block[0]), column_count=len(block[1]))


async def _receive_ciphertext(
    me: Party, peer: str, parameters: MatrixParameters
) -> MatrixCiphertext:
    """Raise `BadMessage` unless each part has the type and size that `parameters` imply."""
    seed = await me.recv(peer, "BFV seed")
    if not isinstance(seed, bytes) or len(seed) != SEED_BYTES:
        raise BadMessage(f"'BFV seed' from {peer} is not {SEED_BYTES} bytes")
    key_shape = parameters.secret_count, parameters.limb_count, DEGREE
    entry_shape = parameters.inner_size, parameters.limb_count, parameters.column_count
    public_keys = await receive_array(me, peer, "BFV public_keys", key_shape, np.uint16)
    entries = await receive_array(me, peer, "BFV entries", entry_shape, np.uint16)
    return MatrixCiphertext(seed, public_keys, entries)
