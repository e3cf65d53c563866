"""Blocks on shares that a trusted party can replace."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from actors import Block, Tape
from protocols.sharing.group import Array
from protocols.sharing.values import Bits, Share


def create_share_block(name: str, compute_plaintext: Callable[..., Array], bits: int) -> Block:
    """Create a block whose roles take a group and shares mod 2^bits.

    Its ideal functionality joins the shares, applies `compute_plaintext`, and deals fresh shares.
    A dealer calls the trusted party alone, and gets a placeholder of the result's shape.
    """

    def compute_ideal_outputs(inputs: Mapping[str, Any], *, tape: Tape) -> dict[str, Share | Bits]:
        groups, *operands = zip(*inputs.values(), strict=True)
        result = compute_plaintext(
            *(np.add.reduce([s.own for s in operand]) % 2**bits for operand in operands)
        )
        leaders = [group.leader for group in groups]
        shares: list[Share | Bits]
        if result.dtype == np.bool_:
            flips = tape.flips((len(inputs), *result.shape))
            flips[0] = result ^ np.bitwise_xor.reduce(flips[1:])
            shares = list(map(Bits, flips, leaders))
        else:
            words = tape.words((len(inputs), *result.shape), bits)
            words[0] = (result - words[1:].sum(axis=0)) % 2**bits
            shares = [Share(own, leader, bits) for own, leader in zip(words, leaders, strict=True)]
        return dict(zip(inputs, shares, strict=True))

    return Block(name, compute_ideal_outputs, among=lambda me, group, *_: group.peers)
