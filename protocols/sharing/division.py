"""Exact division of a group's additive shares."""

import numpy as np

from actors import Misuse, Party
from protocols.sharing.group import HolderGroup
from protocols.sharing.group_scheme import create_scheme
from protocols.sharing.schemes.division import DivisionWidths
from protocols.sharing.values import Share


async def divide(
    me: Party,
    group: HolderGroup,
    dividend: Share,
    divisor: Share,
    *,
    quotient_bits: int,
    divisor_bits: int,
    otherwise: Share | None = None,
) -> Share:
    """Return ⌊`dividend` / `divisor`⌋, or `otherwise` where the divisor is 0. They broadcast.

    Raises `Misuse` unless all have one ring, of more than `quotient_bits` + `divisor_bits` bits,
    and `quotient_bits` is positive.
    """
    if quotient_bits < 1:
        raise Misuse(f"quotient_bits must be at least 1, not {quotient_bits}")
    if quotient_bits + divisor_bits >= dividend.bits:
        raise Misuse(f"this division needs a ring of {quotient_bits + divisor_bits + 1} bits")
    scheme, widths = create_scheme(group), DivisionWidths(quotient_bits, divisor_bits)
    shares = [dividend, divisor] if otherwise is None else [dividend, divisor, otherwise]
    if 0 in (shape := np.broadcast_shapes(*(x.shape for x in shares))):
        return group.constant(np.zeros(shape, np.uint64), dividend.bits)
    operands = tuple(scheme.wrap_array(dividend.coerce_words(x), dividend.bits) for x in shares)
    return scheme.to_share(await scheme.divide(me, operands, widths, dividend.bits))
