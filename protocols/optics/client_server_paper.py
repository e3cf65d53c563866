"""OPTICS over encrypted data as Li, Ma, Wang, He, Gao and Xu describe it, with its queues.

S drives, and C answers its requests. S learns who neighbours whom and the order of the visits, and
so the clusters. docs/optics.md lists the repairs.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from actors import Forecast, InputParties, Instance, Party, Protocol, note
from protocols.bfv_blocks import compare, distance, get_order
from protocols.bfv_blocks.roles import BfvClient, BfvServer, C, S
from protocols.crypto.bfv import SLOT_COUNT, BfvCiphertexts, BfvParameters, get_seal_version
from protocols.crypto.bits import BoolArray
from protocols.dataset.dataset import TableSchema
from protocols.dataset.partitioning import check_shape_and_range
from protocols.optics import reference
from protocols.optics.client_server import generate_worlds
from protocols.optics.outputs import OUTPUTS, format_report
from protocols.optics.plan import (
    SIZES,
    Cut,
    Eps,
    MinSamples,
    OpticsPlan,
    Xi,
    check_bfv_range,
    make_plan,
)
from protocols.optics.reference import IntArray, Ordering

KNOWN_LEAK = "S learns who neighbours whom and the order of visits, and so the clusters"
DropBorder = Annotated[bool, Meta(description="drop popped points that are not core, as printed")]
FullSort = Annotated[bool, Meta(description="sort the whole seed queue, and not just its first")]
REACH, ROW, PREDECESSOR = range(3)  # the fields of a seed


async def run_client(
    me: Party, points: IntArray, *, plan: OpticsPlan, scheme: BfvParameters
) -> Ordering:
    check_shape_and_range(points, plan.n, plan.encoding.ranges)
    side, bits = await BfvClient.connect_to_server(me, S, scheme), _get_comparison_bits(plan)
    with me.span("upload"):
        await distance.upload_points(me, side, points)
        await side.send_encrypted(
            me, "constants", [*range(plan.n + 1), plan.infinity - 1, plan.infinity]
        )
    with me.span("distances"):
        for _ in distance.iter_tiles(plan.n):
            await distance.run_client(me, side)
    with me.span("neighbours"):
        await compare.run_client(me, side, bits=bits, to=S)
    while step := await me.recv(S, "request"):
        with me.span(step):
            if step in ("core distances", "sort"):
                count, *sizes = await me.recv(S, "sizes")
                await get_order.run_client(me, side, sizes=sizes, count=count, bits=bits)
            elif step == "pop":
                await side.reveal_to_server(me)
            else:
                await get_order.select_minimum_as_client(me, side, bits)
    with me.span("output"):
        reach, order, predecessor, core = await side.receive_and_decrypt(me, "result queue")
    positions = order.argsort()
    return Ordering(
        order,
        reach[positions],
        core[positions],
        np.where(predecessor < plan.n, predecessor, -1)[positions],
    )


async def run_server(
    me: Party, *, plan: OpticsPlan, scheme: BfvParameters, drop_border: bool, full_sort: bool
) -> None:
    side = await BfvServer.connect_to_client(me, C, scheme)
    with me.span("upload"):
        table = await distance.EncryptedTable.receive_points(me, side, plan.n, plan.l)
        constants = await side.receive_ciphertexts(me, "constants")
    server = _ServerSession(me, side, plan, indices=constants[:-2], infinity=constants[-1:])
    with me.span("distances"):
        d = await _compute_distance_matrix(me, side, table, plan.n)
    with me.span("neighbours"):
        adjacency = await server.compute_adjacency(d, eps=constants[-2:-1])
    is_core = adjacency.sum(axis=1) >= plan.min_samples
    core, reach_distances = await server.compute_core_and_reach_distances(
        d, adjacency & is_core[:, None]
    )

    results, visited = {}, np.zeros(plan.n, np.bool_)
    for start in np.flatnonzero(is_core).tolist():
        if visited[start]:
            continue
        row, seed = start, server.create_unreached_seed(start)
        queue = _SeedQueue(np.arange(0), seed[:, :0])
        while True:
            visited[row] = True
            if is_core[row] or not drop_border:
                results[row] = seed
            if is_core[row] and (unvisited_neighbors := adjacency[row] & ~visited).any():
                queue = await server.update_queue(
                    queue, row, unvisited_neighbors, reach_distances[row]
                )
            if not len(queue.rows):
                break
            seed = await server.find_first_seed(queue, full_sort)
            row, queue = await server.pop_seed(queue, seed)
    results |= {
        row: server.create_unreached_seed(row) for row in range(plan.n) if row not in results
    }

    await me.send(C, "request", "")
    with me.span("output"):
        seeds = BfvCiphertexts.concatenate(list(results.values()), axis=1)
        cores = core[None, list(results)]
        await me.send(C, "result queue", BfvCiphertexts.concatenate([seeds, cores]))


async def _compute_distance_matrix(
    me: Party, side: BfvServer, table: distance.EncryptedTable, n: int
) -> BfvCiphertexts:
    parts, slot_indices = list[Any](), np.empty((n, n), np.intp)
    for tile in distance.iter_tiles(n):
        squares = await table.compute_distances(me, side, tile)
        tile_slots = squares.slot_indices + SLOT_COUNT * len(parts)
        (
            slot_indices[np.ix_(tile.columns, tile.rows)],
            slot_indices[np.ix_(tile.rows, tile.columns)],
        ) = tile_slots.T, tile_slots
        parts += squares.parts
    return BfvCiphertexts(side.scheme, tuple(parts), slot_indices)


@dataclass(frozen=True)
class _SeedQueue:
    rows: IntArray  # ascending, so that a tie goes to the lowest
    seeds: BfvCiphertexts  # shape (3, len(rows))


@dataclass(frozen=True)
class _ServerSession:
    me: Party
    side: BfvServer
    plan: OpticsPlan
    indices: BfvCiphertexts  # 0 to n, where n stands for no predecessor
    infinity: BfvCiphertexts

    def create_unreached_seed(self, row: int) -> BfvCiphertexts:
        """Return the (3, 1) seed of `row` with infinite reachability and no predecessor."""
        return BfvCiphertexts.concatenate([self.infinity, self.indices[[row, self.plan.n]]])[
            :, None
        ]

    async def compute_adjacency(self, d: BfvCiphertexts, eps: BfvCiphertexts) -> BoolArray:
        """Return the (n, n) matrix d ≤ `eps`, which S learns in plaintext."""
        i, j = np.triu_indices(self.plan.n, 1)
        adjacency = np.eye(self.plan.n, dtype=np.bool_)
        adjacency[i, j] = adjacency[j, i] = await compare.run_server(
            self.me,
            self.side,
            d[i, j],
            eps[np.zeros_like(i)],
            bits=_get_comparison_bits(self.plan),
            to=S,
        )
        note("neighbours", adjacency, mod=2)
        return adjacency

    async def compute_core_and_reach_distances(
        self, d: BfvCiphertexts, core_adjacency: BoolArray
    ) -> tuple[BfvCiphertexts, BfvCiphertexts]:
        """Return the core distances, and max(core, d), valid where `core_adjacency` is set."""
        is_core, (i, j) = core_adjacency.any(axis=1), np.nonzero(core_adjacency)
        if not is_core.any():
            return self.infinity[np.zeros(self.plan.n, np.intp)], d
        sizes = core_adjacency.sum(axis=1)[is_core].tolist()
        smallest = await self._request_order(
            "core distances", d[None, i, j], sizes, self.plan.min_samples
        )
        core = BfvCiphertexts.concatenate([self.infinity, smallest[-1, 0]])[
            is_core.cumsum() * is_core
        ]
        pair = BfvCiphertexts.stack([d[i, j], core[i]])
        maxima = (await self._select_minimum("reach distances", pair, pair[::-1]))[1]
        return core, maxima[(core_adjacency.cumsum() - 1).reshape(core_adjacency.shape)]

    async def update_queue(
        self,
        queue: _SeedQueue,
        row: int,
        unvisited_neighbors: BoolArray,
        reach_distances: BfvCiphertexts,
    ) -> _SeedQueue:
        """Add the `unvisited_neighbors` of core `row` to `queue`, or lower their reachability."""
        added = np.flatnonzero(unvisited_neighbors)
        new_seeds = [
            reach_distances[added],
            self.indices[added],
            self.indices[np.full_like(added, row)],
        ]
        seeds = BfvCiphertexts.concatenate([queue.seeds, BfvCiphertexts.stack(new_seeds)], axis=1)
        seed_rows = np.concatenate([queue.rows, added])
        rows, old = np.unique(seed_rows, return_index=True)
        new = len(seed_rows) - 1 - np.unique(seed_rows[::-1], return_index=True)[1]
        return _SeedQueue(rows, await self._select_minimum("update", seeds[:, old], seeds[:, new]))

    async def find_first_seed(self, queue: _SeedQueue, full_sort: bool) -> BfvCiphertexts:
        """Return the seed of lowest reachability. No other is read before the next sort."""
        size = len(queue.rows)
        return (await self._request_order("sort", queue.seeds, [size], size if full_sort else 1))[0]

    async def pop_seed(self, queue: _SeedQueue, seed: BfvCiphertexts) -> tuple[int, _SeedQueue]:
        """Learn the row index in `seed`, and return it with the queue without that row."""
        await self.me.send(C, "request", "pop")
        with self.me.span("pop"):
            note("popped", row := (await self.side.request_decryption(self.me, seed[ROW])).item())
        return row, _SeedQueue(queue.rows[queue.rows != row], queue.seeds[:, queue.rows != row])

    async def _request_order(
        self, step: str, items: BfvCiphertexts, sizes: list[int], count: int
    ) -> BfvCiphertexts:
        await self.me.send(C, "request", step)
        with self.me.span(step):
            await self.me.send(C, "sizes", [count, *sizes], mod=self.plan.n + 1)
            return await get_order.run_server(
                self.me,
                self.side,
                items,
                sizes=sizes,
                count=count,
                bits=_get_comparison_bits(self.plan),
            )

    async def _select_minimum(
        self, step: str, a: BfvCiphertexts, b: BfvCiphertexts
    ) -> BfvCiphertexts:
        await self.me.send(C, "request", step)
        with self.me.span(step):
            return await get_order.select_minimum_as_server(
                self.me, self.side, a, b, _get_comparison_bits(self.plan)
            )


def _get_comparison_bits(plan: OpticsPlan) -> int:
    return max(plan.distance_bits, plan.reach_bits, plan.index_bits)


def compute_ideal_outputs(
    inputs: Mapping[str, IntArray], *, plan: OpticsPlan, drop_border: bool
) -> dict[str, Ordering]:
    return {C: reference.run_optics_with_queues(inputs[C], plan, drop_border)}


def compute_leakage(
    inputs: Mapping[str, IntArray], corrupt: frozenset[str], *, plan: OpticsPlan
) -> dict[str, Any]:
    adjacency = [
        reference.compute_squared_distances(inputs[C], row) < plan.infinity for row in range(plan.n)
    ]
    order = reference.run_optics_with_queues(inputs[C], plan, drop_border=False).order
    return {"neighbours": np.array(adjacency), "order of visits": order} if S in corrupt else {}


def plan_instance(
    schema: TableSchema,
    *,
    eps: Eps = math.inf,
    min_samples: MinSamples = 5,
    cut: Cut | None = None,
    xi: Xi | None = None,
    drop_border: DropBorder = False,
    full_sort: FullSort = False,
) -> Instance:
    plan = make_plan(schema, eps, min_samples, cut, xi)
    check_bfv_range(plan, lambda plan: 4 << _get_comparison_bits(plan))
    scheme, n = BfvParameters.from_max_value(4 << _get_comparison_bits(plan), plan.l), plan.n
    level_count = (
        n * math.log2(n) * (n / 2 if full_sort else 1)
    )  # if every row neighbours every other
    ciphertext_count = 3 * n + 3 * plan.l * math.ceil(n / distance.TILE_SIDE)
    return Instance(
        inputs={C: None, S: None},
        public={
            "plan": plan,
            "scheme": scheme,
            "drop_border": drop_border,
            "full_sort": full_sort,
        },
        resolved=plan.resolved_params,
        notes=(*plan.notes, f"{KNOWN_LEAK}."),
        forecast=Forecast(
            0.02 * level_count + 15e-6 * min_samples * n**2,
            400e6 + 800 * n**2 + ciphertext_count * scheme.ciphertext_bytes,
        ),
    )


optics_paper = Protocol(
    {C: run_client, S: run_server},
    name="optics-paper",
    ideal=compute_ideal_outputs,
    plan=plan_instance,
    versions=lambda: {"seal_version": get_seal_version()},
    input_parties=InputParties(C),
    public=("eps", "min_samples", "cut", "xi", "drop_border", "full_sort"),
    known_leak=KNOWN_LEAK,
    sizes=SIZES,
    outputs=OUTPUTS,
    report=format_report,
    worlds=generate_worlds,
    leakage=compute_leakage,
)
