"""Turn correlated OTs into additive shares of choice × vector.

The message for choice 0 is the OT's own pad, so only a correction for choice 1 is sent (Gilboa,
1999; Asharov, Lindell, Schneider and Zohner, 2013). The same OTs can serve any number of calls.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from actors import Misuse, Party
from protocols.crypto.bits import BoolArray
from protocols.crypto.block_arrays import BlockArray
from protocols.ot.extension import Receiver, Sender

Array = NDArray[Any]


def select_word_dtype(bits: int) -> Any:
    """Return the dtype for arithmetic mod 2^`bits`: uint32 up to 32 bits, and uint64 above."""
    return np.uint32 if bits <= 32 else np.uint64


async def send_product(me: Party, ot: Sender, keys: BlockArray, vectors: Array, bits: int) -> Array:
    """Return the sender's shares of choice × vector mod 2^`bits`, with shape (*ots, length).

    `keys` has shape (*ots, 2). Raises `Misuse` unless `vectors` broadcasts to (*ots, length).
    """
    shape = *keys.shape[:-1], vectors.shape[-1]
    if np.broadcast_shapes(shape, vectors.shape) != shape:  # a pad would hide two values
        raise Misuse(f"bits of shape {shape[:-1]} cannot multiply {vectors.shape[:-1]} vectors")
    hash_ = ot.create_hash(me, "products")
    pads = hash_.expand_blocks(ot.get_key_pairs(keys), shape[-1], select_word_dtype(bits))
    zero_pads, correction = pads[0].reshape(shape), pads[1].reshape(shape)
    np.subtract(zero_pads, correction, correction)
    correction += vectors
    await me.send(ot.receiver, "product corrections", correction, mod=1 << bits)
    shares: Array = 0 - zero_pads
    return shares


async def receive_product(
    me: Party, ot: Receiver, keys: BlockArray, choices: BoolArray, bits: int
) -> Array:
    """Return the receiver's shares, for the `keys` that it obtained with `choices`."""
    shares: Array = await me.recv(ot.sender, "product corrections")
    hash_ = ot.create_hash(me, "products")
    pads = hash_.expand_blocks(keys.reshape(1, -1), shares.shape[-1], select_word_dtype(bits))
    shares *= choices[..., None]
    shares += pads.reshape(shares.shape)
    return shares
