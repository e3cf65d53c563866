"""The sort keys of row ids: prefixes of their BLAKE2b hashes, in two words."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from protocols.crypto.security_parameters import SIGMA


def get_word_bits(id_count: int) -> int:
    """Return the width of each of a key's two words, for `id_count` ids in all.

    There are fewer than `id_count`² / 2 pairs, so two different ids have equal keys with
    probability below 2^-`SIGMA`.
    """
    return (SIGMA + (id_count**2 // 2).bit_length() + 1) // 2


def hash_id(text: str) -> bytes:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()


def compute_sorted_keys(
    ids: Sequence[str], word_bits: int
) -> tuple[NDArray[np.uint64], NDArray[np.intp]]:
    """Return the ascending keys of `ids` as (high words, low words), and each one's index."""
    first, second = np.frombuffer(b"".join(map(hash_id, ids)), ">u8").reshape(-1, 2).T
    order, unused_bits = np.lexsort([second, first]), 64 - word_bits
    keys = np.stack([first, first << word_bits | second >> unused_bits]) >> unused_bits
    return keys[:, order].astype(np.uint64), order
