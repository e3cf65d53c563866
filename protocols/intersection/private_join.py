"""The inner join of several holders' columns by their row ids, on any sharing scheme.

1. Each holder sorts its rows by the hashes of their ids, and shares the hashes and the cells.
2. A merging network sorts all hashes. An id that all m holders have is then a run of m equal ones.
3. The network runs backwards on the flags of those runs, which gives a shared flag for each row.
4. The number of runs is opened, and each holder's flagged rows are compacted. All holders' rows
   are in the order of their hashes, so they are now aligned.

That number is all that the parties learn, unless each holder is to get its own flags. An id
that only some holders have sets no flag. The cost is O(n log n) for n ids.
"""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actors import Forecast, Party
from actors.errors import JointBadInput
from protocols.arrays import Input, Session, step
from protocols.dataset.partitioning import HolderInput, Partition, check_shape_and_range
from protocols.intersection import merging
from protocols.intersection.compaction import compact_columns
from protocols.intersection.id_hashes import compute_sorted_keys, get_word_bits
from protocols.sharing.schemes import BOOLEAN, Scheme, Shared
from protocols.sharing.schemes.additive_ot import OTScheme
from protocols.sharing.schemes.shared_array import (
    MAX_RING_BITS,
    Array,
    Shape,
    concatenate,
    to_words,
)


@dataclass(frozen=True)
class Intersection:
    """The rows whose ids all holders have. The parties know only `row_count`."""

    session: Session
    partition: Partition
    row_count: int
    columns: Mapping[str, Shared]  # by holder, (its columns, its rows in the order of their hashes)
    flags: Mapping[str, Shared]  # by holder, whether each of those rows matched
    local_order: NDArray[np.intp] | None  # for each of this party's sorted rows, its input index

    async def join_columns(self, me: Party) -> Shared:
        """Return the transpose of the joined table, with its rows in the order of their hashes."""

        async def compact_holder(me: Party, name: str) -> Shared:
            columns, flags = self.columns[name], self.flags[name]
            return await compact_columns(me, self.session.scheme, columns, flags, self.row_count)

        with me.span("compact"):
            parts = await me.stream(compact_holder, self.columns, window=len(self.columns))
        indices = np.concatenate([self.partition.get_column_indices(name) for name in self.columns])
        return concatenate(parts)[indices.argsort()]

    async def reveal_local_rows(self, me: Party) -> NDArray[np.intp] | None:
        """Tell each holder, and no other party, the index in its input of each joined row."""
        scheme = self.session.scheme
        await scheme.finalize(me)
        opened = await me.stream(
            lambda me, name: scheme.reveal(me, self.flags[name], [name]),
            self.flags,
            window=len(self.flags),
        )
        await scheme.finalize(me)
        own_flags = dict(zip(self.flags, opened, strict=True)).get(me.name)
        if self.local_order is None or own_flags is None:
            return None
        return self.local_order[np.flatnonzero(own_flags)]


async def intersect_rows(
    me: Party,
    session: Session,
    partition: Partition,
    holder_input: HolderInput | None,
    ranges: Sequence[int],
) -> Intersection:
    """Share and match the rows of the holders that have a column. Column j holds 0..ranges[j]."""
    scheme, lengths = session.scheme, partition.count_rows_by_party()
    word_bits = get_word_bits(sum(lengths.values()))
    own_keys = own_columns = order = None
    if holder_input is not None and me.name in lengths:
        own_keys, order = compute_sorted_keys(holder_input.list_ids(lengths[me.name]), word_bits)
        cells = holder_input.cells.reshape(lengths[me.name], -1)
        own_ranges = [ranges[index] for index in partition.get_column_indices(me.name)]
        check_shape_and_range(cells, len(order), own_ranges)
        own_columns = to_words(cells[order].T.copy())

    async def share_holder(me: Party, name: str) -> tuple[Shared, Shared]:
        highs, length = np.take(ranges, partition.get_column_indices(name))[:, None], lengths[name]
        keys = await _share_array(me, scheme, name, own_keys, (2, length), (1 << word_bits) - 1)
        columns = await _share_array(me, scheme, name, own_columns, (len(highs), length), highs)
        return keys.with_bits(word_bits + 1), columns

    with me.span("share"):
        shares = await me.stream(share_holder, lengths, window=len(lengths))
        key_lists, columns = zip(*shares, strict=True)
    with me.span("order check"):
        await _check_ascending(me, session, key_lists)
    with me.span("match"):
        flags, row_count = await _match_keys(me, session, key_lists)
    columns_by_name, flags_by_name = (dict(zip(lengths, x, strict=True)) for x in (columns, flags))
    return Intersection(session, partition, row_count, columns_by_name, flags_by_name, order)


def forecast_join(partition: Partition, scheme_class: type[Scheme]) -> Forecast:
    """Return the CPU time and memory with all parties in one process, fitted to three holders."""
    lengths = partition.count_rows_by_party().values()
    id_count, party_count = sum(lengths), len(scheme_class.list_parties(partition.parties))
    comparator_count = id_count * math.log2(id_count) * math.log2(len(lengths)) / 2
    seconds = 1.5e-6 * party_count
    if issubclass(scheme_class, OTScheme):
        seconds = 150e-6 * math.comb(party_count, 2)
    party_bytes = 40 * comparator_count + 50 * max(lengths) * partition.shape[1]
    return Forecast(seconds * comparator_count, party_count * party_bytes)


async def _share_array(
    me: Party, scheme: Scheme, owner: str, values: Array | None, shape: Shape, high: ArrayLike
) -> Shared:
    own_values = values if me.name == owner else None
    share = await scheme.share_input(me, owner, own_values, shape, MAX_RING_BITS)
    return await scheme.enforce_bounds(me, share, 0, high)


async def _check_ascending(me: Party, session: Session, key_lists: Sequence[Shared]) -> None:
    """A repeated key could complete a run, and so reveal an id that only some holders have."""
    gaps = concatenate([keys[:, :-1] - keys[:, 1:] for keys in key_lists], axis=1)
    if gaps.size:
        is_ascending = await merging.mark_negative_gaps(me, session.scheme, gaps)
        if await _reveal_count(me, session, ~is_ascending, is_any=True):
            raise JointBadInput("a holder's id hashes are repeated or not in ascending order.")


async def _match_keys(
    me: Party, session: Session, key_lists: Sequence[Shared]
) -> tuple[list[Shared], int]:
    """Return whether each key of each list is in all `key_lists`, and how many distinct are."""
    scheme, lengths = session.scheme, [keys.shape[1] for keys in key_lists]
    layers, run_length = merging.list_merge_layers(lengths), len(lengths)
    keys, swaps = await merging.merge_keys(me, scheme, concatenate(key_lists, axis=1), layers)
    start_count = sum(lengths) - run_length + 1
    gaps = keys[:, :start_count] - keys[:, -start_count:]
    is_run_start = ~await merging.mark_negative_gaps(me, scheme, gaps)
    padding = scheme.make_zeros((run_length - 1,), BOOLEAN)
    shifted = (concatenate([padding[:i], is_run_start, padding[i:]]) for i in range(run_length))
    flags = functools.reduce(operator.xor, shifted)
    flags = await merging.unmerge_flags(me, scheme, flags, layers, swaps)
    ends = np.cumsum(lengths)
    parts = [flags[end - length : end] for length, end in zip(lengths, ends, strict=True)]
    return parts, await _reveal_count(me, session, min(parts, key=len))


async def _reveal_count(me: Party, session: Session, flags: Shared, *, is_any: bool = False) -> int:
    """Open to all parties how many of `flags` are set or, with `is_any`, only whether any is."""
    convert = functools.partial(session.scheme.convert_bits, bits=MAX_RING_BITS)
    numbers = await session.scheme.stream_elements(me, convert, flags)
    with step("count"):
        count = session.wrap_share(numbers, Input(0, 1)).sum()
        result = count > 0 if is_any else count
    return int(await session.reveal_publicly(me, result))
