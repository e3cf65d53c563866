"""Let the C allocator reuse the memory of freed arrays, rather than fault it in again."""

import functools

import numpy as np

_BLOCK_BYTES = 31 << 20  # glibc's limit for the adjustment is 32 MiB


@functools.cache
def raise_trim_threshold() -> None:
    """Allocate and free one large block, which is never touched.

    As mallopt(3) documents, glibc then serves blocks up to that size from its heap, and keeps twice
    that much free memory. By default a protocol's temporary arrays go back to the system, and their
    page faults take up to a fifth of a run. On other allocators this has no effect.
    """
    np.empty(_BLOCK_BYTES, np.uint8)
