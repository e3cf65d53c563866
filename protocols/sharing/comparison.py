"""Exact comparison, argmin and bit decomposition of a group's additive shares."""

import numpy as np

from actors import Misuse, Party
from protocols.sharing.beaver import b2a
from protocols.sharing.bit_decomposition import decompose_share
from protocols.sharing.group import HolderGroup
from protocols.sharing.group_scheme import create_scheme
from protocols.sharing.values import Bits, Share


async def a2b(me: Party, group: HolderGroup, x: Share) -> Bits:
    """Return the bits of `x` along a new first axis, the least significant first."""
    return await decompose_share(me, group, x)


async def is_negative(me: Party, group: HolderGroup, x: Share) -> Bits:
    """Return the top bit of `x`. For a < b, pass a − b in a ring one bit wider than a and b."""
    if not x.own.size:
        return Bits(np.zeros(x.shape, np.bool_), group.leader)
    scheme = create_scheme(group)
    signs = await scheme.stream_elements(me, scheme.is_negative, scheme.wrap_share(x))
    return scheme.to_bit_share(signs)


async def resize(
    me: Party, group: HolderGroup, x: Share, bits: int, *, shift: int = 0, signed: bool = False
) -> Share:
    """Return ⌊x / 2^`shift`⌋ in a ring of `bits` bits, which may be wider.

    x is read as unsigned, or in two's complement if `signed`. Unlike a scheme's `shift_right`,
    this takes values that fill their ring, so it needs all their bits.
    """
    if shift < 0:
        raise Misuse(f"shift must be at least 0, not {shift}")
    if shift >= x.bits and not signed:
        return group.constant(np.zeros(x.shape, np.uint64), bits)
    shift = min(shift, x.bits - 1)  # the sign bit survives any shift
    if bits <= x.bits and not shift:
        return x.narrow_ring(bits)
    digits = await b2a(me, group, await decompose_share(me, group, x, shift), bits)
    weights = np.uint64(1) << np.arange(len(digits), dtype=np.uint64)
    if signed:
        weights[-1:] = 0 - weights[-1:]
    return digits.map(lambda own: np.einsum("b,b...->...", weights, own))


async def argmin(me: Party, group: HolderGroup, values: Share) -> Bits:
    """Return a bit for each entry of `values`, set at the first minimum along axis 0.

    The difference of any two entries must fit the ring with its sign.
    """
    if not values.own.size:
        return Bits(np.zeros(values.shape, np.bool_), group.leader)
    scheme = create_scheme(group)
    marks = await scheme.mark_minimum(me, scheme.wrap_share(values).reshape(len(values), -1))
    return scheme.to_bit_share(marks.reshape(*values.shape))
