"""The bits of additive shares, by a parallel-prefix adder in about log₂(bits) rounds."""

import functools

from actors import Party
from protocols.circuits import Circuit, adders
from protocols.crypto import bit_slicing
from protocols.sharing import gmw
from protocols.sharing.group import HolderGroup
from protocols.sharing.values import Bits, Share


async def decompose_share(me: Party, group: HolderGroup, x: Share, lowest: int = 0) -> Bits:
    """Return the bits of `x` from position `lowest` up, along a new first axis."""
    addends = await group.split_into_addends(me, x)
    (bits,) = await gmw.run_bit_sliced(me, group, _build_adder(x.bits, lowest), *addends)
    return Bits(bit_slicing.unslice_bools(bits, x.shape), group.leader)


@functools.cache
def _build_adder(bits: int, lowest: int) -> Circuit:
    return Circuit.build(lambda g, p: [adders.add_parallel_prefix(g, p)[lowest:]], bits, bits)
