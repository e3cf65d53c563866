"""Arrays of 128-bit blocks. A block is the last axis: two little-endian 64-bit words."""

import numpy as np
from numpy.typing import NDArray

from protocols.crypto.bits import BoolArray

BlockArray = NDArray[np.uint64]


def repeat_blocks(blocks: BlockArray, repeat_count: int) -> BlockArray:
    """Return a flat array with each block repeated. NumPy broadcasts slowly over an axis of 2."""
    items = np.ascontiguousarray(blocks).reshape(-1).view(np.complex128)
    return np.repeat(items, repeat_count).view(np.uint64)


def get_permute_bits(blocks: BlockArray) -> BoolArray:
    """Return the lowest bit of each block, with shape `blocks.shape[:-1]`."""
    return (blocks.view(np.uint8)[..., 0] & 1).view(np.bool_)


def expand_to_masks(flags: BoolArray) -> BlockArray:
    """Return a flat array with a block of ones for each true flag, and of zeros for each other."""
    pairs = np.negative(flags.reshape(-1).view(np.int8), dtype=np.int16)
    return pairs.view(np.int8).astype(np.int64).view(np.uint64)
