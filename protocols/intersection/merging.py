"""Merge sorted lists of shared keys by Batcher's odd-even merge, and undo the merge on flags.

A list of keys is a (2, n) array of high and low words, in a ring with one bit more than a word.
Merging two lists takes about n log n / 2 comparisons, and no message depends on the keys.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from actors import Party
from protocols.sharing.schemes import Scheme, Shared
from protocols.sharing.schemes.shared_array import concatenate

Layer = NDArray[np.intp]  # (2, comparators): the lower and the upper indices, all distinct
_EMPTY_LAYER = np.empty((2, 0), np.intp)


def list_merge_layers(lengths: Sequence[int], start: int = 0) -> list[Layer]:
    """Return a network that merges consecutive sorted runs of `lengths`, from index `start`."""
    if len(lengths) == 1:
        return []
    left, right = lengths[: len(lengths) // 2], lengths[len(lengths) // 2 :]
    middle = start + sum(left)
    halves = itertools.zip_longest(
        list_merge_layers(left, start), list_merge_layers(right, middle), fillvalue=_EMPTY_LAYER
    )
    return [*map(np.hstack, halves), *_iter_pair_layers(start, middle, middle + sum(right))]


def _iter_pair_layers(start: int, middle: int, stop: int) -> Iterator[Layer]:
    """Yield the layers for two runs that meet at `middle`.

    Both count as padded to a power of two, the first with leading minima and the second with
    trailing maxima. No comparator would move those, so the comparators on them are omitted.
    """
    level_count = (max(middle - start, stop - middle) - 1).bit_length()
    for level in reversed(range(level_count + 1)):
        lower = np.arange(start, stop - (1 << level))
        lower = lower[(lower - middle) >> level & 1 == 1]
        if len(lower):
            yield np.stack([lower, lower + (1 << level)])


async def mark_negative_gaps(me: Party, scheme: Scheme, gaps: Shared) -> Shared:
    """Return whether each of `gaps`, a difference of two keys word by word, is negative."""

    async def compare_chunk(me: Party, gaps: Shared) -> Shared:
        borrows = await scheme.convert_bits(me, await scheme.is_negative(me, gaps[1]), gaps.bits)
        return await scheme.is_negative(me, gaps[0] - borrows)

    return await scheme.stream_columns(me, compare_chunk, [gaps])


async def select_columns(me: Party, scheme: Scheme, flags: Shared, matrix: Shared) -> Shared:
    """Return `matrix` with zeros in the columns whose entry of `flags` is not set."""

    async def select_chunk(me: Party, flags: Shared, matrix: Shared) -> Shared:
        return (await scheme.select_rows(me, flags, matrix))[1]

    return await scheme.stream_columns(me, select_chunk, [flags, matrix], 1 + len(matrix) // 4)


async def merge_keys(
    me: Party, scheme: Scheme, keys: Shared, layers: Sequence[Layer]
) -> tuple[Shared, list[Shared]]:
    """Return the merged `keys`, and for each of `layers` which of its comparators swapped."""
    all_swaps = []
    for layer in layers:
        gaps = _take_columns(keys, layer[1]) - _take_columns(keys, layer[0])
        all_swaps.append(await mark_negative_gaps(me, scheme, gaps))
        changes = await select_columns(me, scheme, all_swaps[-1], gaps)
        keys += _scatter_pairs(layer, keys.shape[1], changes, changes * -1)
    return keys, all_swaps


async def unmerge_flags(
    me: Party, scheme: Scheme, flags: Shared, layers: Sequence[Layer], all_swaps: Sequence[Shared]
) -> Shared:
    """Move the flag of each merged key to the index that the key had before `merge_keys`."""
    for layer, swaps in zip(layers[::-1], all_swaps[::-1], strict=True):
        flips = await scheme.stream_elements(
            me, scheme.and_bits, swaps, flags[layer[0]] ^ flags[layer[1]]
        )
        flags ^= _scatter_pairs(layer, len(flags), flips[None], flips[None])[0]
    return flags


def _take_columns(matrix: Shared, indices: NDArray[np.intp]) -> Shared:
    return matrix.map(functools.partial(np.take, indices=indices, axis=1))


def _scatter_pairs(layer: Layer, column_count: int, lower: Shared, upper: Shared) -> Shared:
    """Return a matrix with the columns of `lower` and `upper` at `layer`, and zeros elsewhere."""
    sources = np.full(column_count, layer.size)
    sources[layer.ravel()] = np.arange(layer.size)
    zeros = lower.scheme.make_zeros((len(lower), 1), lower.bits)
    return _take_columns(concatenate([lower, upper, zeros], axis=1), sources)
