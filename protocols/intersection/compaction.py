"""Move the flagged columns of a shared matrix to its front, in order, without opening the flags."""

import numpy as np

from actors import Party
from protocols.intersection.merging import select_columns
from protocols.sharing.schemes import Scheme, Shared
from protocols.sharing.schemes.shared_array import concatenate


async def compact_columns(
    me: Party, scheme: Scheme, matrix: Shared, flags: Shared, flag_count: int
) -> Shared:
    """Return the `flag_count` columns of `matrix` whose entry of `flags` is set.

    A column moves left by the number of unflagged ones before it, one bit of that distance at a
    time from the lowest, so that no two collide. The bit is the parity of the `gaps` so far, and
    every second gap is kept for the next bit (Warren, "Hacker's Delight", section 7-4).
    """
    matrix, gaps = await select_columns(me, scheme, flags, matrix), ~flags
    for level in range((len(flags) - flag_count).bit_length()):
        distance, is_moving = 1 << level, gaps.map(np.bitwise_xor.accumulate)
        moving = await select_columns(me, scheme, is_moving[distance:], matrix[:, distance:])
        zeros = scheme.make_zeros((len(matrix), distance), matrix.bits)
        matrix += concatenate([moving, zeros], axis=1) - concatenate([zeros, moving], axis=1)
        gaps = await scheme.stream_elements(me, scheme.and_bits, gaps, ~is_moving)
    return matrix[:, :flag_count]
