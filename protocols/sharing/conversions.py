"""Move two parties' values between additive shares (A), XOR shares (B) and Yao's labels (Y).

Demmler, Schneider and Zohner, "ABY" (2015), except that Y2A masks inside a circuit, which adds no
round, where ABY goes through XOR shares. The garbler is the leader of the shares.
"""

import functools

from actors import Party
from protocols.circuits import Circuit, integers
from protocols.crypto.bits import to_bits, to_words
from protocols.crypto.block_arrays import BlockArray, get_permute_bits
from protocols.sharing.values import Bits, Share
from protocols.yao import Yao


@functools.cache
def build_adder_circuit(a_bits: int, b_bits: int, *, carry: bool = False) -> Circuit:
    """Return a circuit for a + b mod 2^b_bits, or with the `carry` as one more bit."""
    return Circuit.build(lambda a, b: [integers.add(a, b)[: b_bits + carry]], a_bits, b_bits)


async def a2y(me: Party, yao: Yao, share: Share) -> BlockArray:
    """Each side inputs its share, and a circuit adds them. Two rounds."""
    both = await yao.inputs(me, to_bits(share.own, share.bits))
    (labels,) = await yao.run(me, build_adder_circuit(share.bits, share.bits), *both)
    return labels


async def y2a(me: Party, yao: Yao, labels: BlockArray, bits: int) -> Share:
    """A circuit adds the garbler's uniform mask, and the evaluator learns the sum.

    Everything flows from the garbler, so this adds no round to the circuit before it.
    """
    return (await y2a_with_labels(me, yao, labels, bits))[0]


async def y2a_with_labels(
    me: Party, yao: Yao, labels: BlockArray, bits: int
) -> tuple[Share, BlockArray]:
    """Return the result of `y2a`, and the labels of the evaluator's share."""
    shape = labels.shape[1:-1]
    mask = me.tape.words(shape, bits) if yao.is_garbler else None
    mask_labels = await yao.encode_garbler_input(
        me, (bits, *shape) if mask is None else to_bits(mask, bits)
    )
    (total,) = await yao.run(me, build_adder_circuit(len(labels), bits), labels, mask_labels)
    masked = await yao.reveal(me, total, to=yao.peer if yao.is_garbler else me.name)
    if mask is not None:
        return -Share(mask, True, bits), total
    assert masked is not None
    return Share(to_words(masked), False, bits), total


async def b2y(me: Party, yao: Yao, share: Bits) -> BlockArray:
    """Each side inputs its share, and a free XOR joins them."""
    by_garbler, by_evaluator = await yao.inputs(me, share.own)
    return by_garbler ^ by_evaluator


def y2b(yao: Yao, labels: BlockArray) -> Bits:
    """Return the permute bits of `labels`, which are XOR shares of their values."""
    return Bits(get_permute_bits(labels), yao.is_garbler)
