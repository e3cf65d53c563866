"""Supply two-party kernels with random OTs, from pools that are filled before they are needed."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar
from weakref import WeakKeyDictionary

from actors import Party
from actors.algorithm_choice import choose_algorithm
from protocols.dataset.tiling import split_rows
from protocols.ot.extension import Link
from protocols.ot.ferret import B9
from protocols.ot.pool import is_silent_preferred

T = TypeVar("T")
OTS_PER_CHUNK = 1 << 20
MAX_PREFETCHED_OTS = 1 << 28  # for one graph. A pool takes about a byte for each.


class OtCounts(NamedTuple):
    """The OTs in which the leader chooses, and those in which the follower does."""

    leader: int = 0
    follower: int = 0


def add_counts(counts: Iterable[OtCounts]) -> OtCounts:
    return OtCounts(*map(sum, zip(*counts, strict=True)))


class Workload(NamedTuple):
    """Columns that each take `first_count` OTs of one role and `second_count` of the other.

    The parties swap roles from chunk to chunk, so that both links and processors are busy.
    """

    column_count: int
    first_count: int
    second_count: int

    def list_chunks(self) -> list[tuple[slice, bool, OtCounts]]:
        """Return each chunk's columns, whether the leader has the first role, and its OTs."""
        if not self.column_count:
            return [(slice(0, 0), True, OtCounts())]
        total_count = self.column_count * (self.first_count + self.second_count)
        swaps_roles = choose_algorithm("role swap", total_count, lambda size: size > OTS_PER_CHUNK)
        chunk_count = 2 * max(1, round(total_count / (2 * OTS_PER_CHUNK))) if swaps_roles else 1
        chunks = []
        for index, part in enumerate(
            split_rows(self.column_count, -(-self.column_count // chunk_count))
        ):
            size, is_even = len(range(self.column_count)[part]), index % 2 == 0
            counts = size * self.first_count, size * self.second_count
            chunks.append((part, is_even, OtCounts(*(counts if is_even else counts[::-1]))))
        return chunks

    def count_ots(self) -> OtCounts:
        return add_counts(counts for _, _, counts in self.list_chunks())


class OtSupply:
    """One party's pools. Each belongs to one branch, so no schedule changes which OTs it gets."""

    def __init__(self, link: Link, *, is_leader: bool) -> None:
        self._link, self._is_leader = link, is_leader
        self._assigned: WeakKeyDictionary[Party, tuple[Link, OtCounts]] = WeakKeyDictionary()
        # OTs left over from a branch's last prefetch, from which Ferret starts its next one.
        self._bases: WeakKeyDictionary[Party, Link] = WeakKeyDictionary()

    def is_prefetch_preferred(self, counts: OtCounts) -> bool:
        """Return whether `counts`, with the base of a later prefetch, repay silent OT."""
        return is_silent_preferred(min(counts) + B9.base_count)

    async def prefetch_pools(
        self, me: Party, parent: Party, counts: Sequence[OtCounts]
    ) -> list[Link]:
        """Return a pool for each of `counts`. This takes one round after `parent`'s first time."""
        base_counts = OtCounts(B9.base_count, B9.base_count)
        source = self._bases.pop(parent, self._link)
        pool = await source.reserve_pool(
            me, *self._order_by_direction(add_counts([*counts, base_counts]))
        )
        pools = [pool.split_pool(me, *self._order_by_direction(part)) for part in counts]
        self._bases[parent] = pool.split_pool(me, *base_counts)
        return pools

    def assign_pool(self, me: Party, pool: Link, counts: OtCounts) -> None:
        """Let the next workloads of the branch `me` draw on `pool`, which holds `counts`."""
        self._assigned[me] = pool, counts

    async def run_workload(
        self, me: Party, workload: Workload, job: Callable[[Party, Link, slice, bool], Awaitable[T]]
    ) -> list[T]:
        """Return `job(me, link, columns, has_first_role)` for each chunk of `workload`."""
        pool = await self._take_pool(me, workload.count_ots())
        chunks = [
            (
                pool.split_pool(me, *self._order_by_direction(counts)),
                part,
                is_leader_first == self._is_leader,
            )
            for part, is_leader_first, counts in workload.list_chunks()
        ]
        if len(chunks) == 1:
            return [await job(me, *chunks[0])]
        chunks.reverse()  # each is dropped when it is taken, which frees its part of the pool
        return await me.stream(
            lambda me, chunk: job(me, *chunk), (chunks.pop() for _ in range(len(chunks)))
        )

    async def _take_pool(self, me: Party, counts: OtCounts) -> Link:
        """Return assigned OTs if there are enough, else new silent OTs or the on-demand link."""
        if me in self._assigned:
            pool, available = self._assigned[me]
            left = OtCounts(available.leader - counts.leader, available.follower - counts.follower)
            if min(left) >= 0:
                self._assigned[me] = pool, left
                return pool.split_pool(me, *self._order_by_direction(counts))
        if is_silent_preferred(max(counts)):
            return await self._link.reserve_pool(me, *self._order_by_direction(counts))
        return self._link

    def _order_by_direction(self, counts: OtCounts) -> tuple[int, int]:
        """Return the OTs that this party sends, and those that it receives."""
        return (counts.follower, counts.leader) if self._is_leader else counts
