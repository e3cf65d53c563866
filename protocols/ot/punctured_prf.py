"""From d OTs, 2^d seeds of which the receiver learns all but the one that its choices index.

The seeds are the leaves of a tree (Goldreich, Goldwasser and Micali). At each level one OT gives
the receiver the sum of the nodes on the side that it did not choose, as in Boyle et al., "Efficient
Two-Round OT Extension and Silent Non-Interactive Secure Computation" (2019). Choice j is bit j of a
leaf's index, and many trees are expanded together.
"""

import numpy as np

from actors import Party
from protocols.crypto.aes_hash import TweakableHash
from protocols.crypto.bits import BoolArray
from protocols.crypto.block_arrays import BlockArray


async def send_punctured_seeds(
    me: Party, receiver: str, hash_: TweakableHash, pads: BlockArray
) -> BlockArray:
    """Return seeds of shape (2^d, trees, 2), from random OT `pads` of shape (2, d, trees, 2)."""
    nodes, sums = pads[::-1, 0], np.empty_like(pads[:, 1:])
    for level in range(1, pads.shape[1]):
        children = _expand_children(hash_, nodes)
        sums[:, level - 1] = np.bitwise_xor.reduce(children, axis=1)[::-1] ^ pads[:, level]
        nodes = children.reshape(-1, *nodes.shape[1:])
    await me.send(receiver, "seed tree", sums)
    return nodes


async def receive_punctured_seeds(
    me: Party, sender: str, hash_: TweakableHash, pads: BlockArray, choices: BoolArray
) -> BlockArray:
    """Return the sender's seeds, with an unrelated value at each tree's punctured index.

    `pads`, of shape (d, trees, 2), are the random OT outputs for `choices`, of shape (d, trees).
    """
    sums, trees = await me.recv(sender, "seed tree"), np.arange(pads.shape[1])
    nodes, sides = np.stack([pads[0]] * 2), choices.astype(np.intp)
    punctured_indices = sides[0]
    for level in range(1, len(pads)):
        children, known_sides = _expand_children(hash_, nodes), 1 - sides[level]
        expected_sums = sums[sides[level], level - 1, trees] ^ pads[level]
        computed_sums = np.bitwise_xor.reduce(children, axis=1)[known_sides, trees]
        children[known_sides, punctured_indices, trees] ^= computed_sums ^ expected_sums
        nodes = children.reshape(-1, *nodes.shape[1:])
        punctured_indices = punctured_indices + (sides[level] << level)
    return nodes


def _expand_children(hash_: TweakableHash, nodes: BlockArray) -> BlockArray:
    """Return the children of `nodes`, with shape (2, parents, trees, 2)."""
    children = hash_.expand_blocks(nodes.reshape(len(nodes), -1), 4, np.uint64)
    return np.ascontiguousarray(children.reshape(*nodes.shape[:2], 2, 2).transpose(2, 0, 1, 3))
