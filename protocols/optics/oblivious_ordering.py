"""The oblivious ordering, on rows that are in a secret random order.

The two parties first compute the reachability of every row from every other, and then visit the
rows one by one. Each step opens only the position of the next row. Ties go to the lowest original
row index, which stays secret, so the positions are a uniform order whatever the data. No message's
size depends on anything but the plan.
"""

from dataclasses import dataclass

import numpy as np

from actors import Party, note
from actors.algorithm_choice import choose_algorithm
from protocols.crypto.bits import BoolArray, WordArray, to_bits, to_words
from protocols.optics import circuits, pairwise
from protocols.optics.engines import CircuitEngine, Engines, Wires
from protocols.optics.pairwise import DistanceShares
from protocols.optics.plan import OpticsPlan
from protocols.optics.reference import IntArray, Ordering
from protocols.sharing.group import HolderGroup
from protocols.sharing.values import Bits


@dataclass(frozen=True)
class SecretOrdering:
    """The result on shuffled rows: the public `order`, and wires indexed by position."""

    order: IntArray
    row_ids: Wires
    reachability: Wires
    core_distances: Wires
    predecessor_steps: Wires  # an index into `order`, or n for none; no bits unless requested


async def compute_ordering(
    me: Party,
    engines: Engines,
    plan: OpticsPlan,
    distances: DistanceShares,
    row_ids: Wires,
    *,
    has_predecessors: bool = True,
) -> SecretOrdering:
    """Run OPTICS on `distances`, which it overwrites.

    `row_ids` has each position's original row. It and the result are wires of `engines.step`.
    """
    engine = engines.step
    with me.span("core distances"):
        matrix = await pairwise.convert_distances(me, engines.batch, plan, distances)
        core_shares = await pairwise.raise_to_core_distances(me, engines.batch, plan, matrix)
        (core,) = await engine.run_circuit(
            me,
            circuits.build_clamp_circuit(plan.infinity),
            await engine.load_shares(me, core_shares),
        )
    step_bits = plan.index_bits if has_predecessors else 0
    traversal = _Traversal(engine, plan, matrix, row_ids, step_bits)
    order, state = await traversal.visit_rows(me), traversal.state
    return SecretOrdering(order, row_ids, state[step_bits:], core, state[:step_bits])


class _Traversal:
    """A step's circuits are laid out before its row is opened, so that they can be garbled early.

    They therefore cover that row too, which a flag above its key excludes from the tournament.
    """

    def __init__(
        self,
        engine: CircuitEngine,
        plan: OpticsPlan,
        matrix: WordArray,
        row_ids: Wires,
        step_bits: int,
    ) -> None:
        self._engine, self._plan, self._matrix = engine, plan, matrix
        self._row_ids, self._step_bits = row_ids, step_bits
        no_predecessor = engine.encode_constant(plan.n, plan.index_bits, plan.n)[:step_bits]
        unreached = engine.encode_constant(plan.infinity, plan.reach_bits, plan.n)
        self.state = np.concatenate([no_predecessor, unreached])

    async def visit_rows(self, me: Party) -> IntArray:
        """Return the positions in the order of OPTICS, and leave the final values in `state`."""
        candidates = unvisited = np.arange(self._plan.n)
        order: list[int] = []
        with me.span("first row"):
            path = await self._run_tournament(me, self._row_ids)
        for step in range(self._plan.n - 1):
            with me.span("step"):
                position, path = await self._run_step(me, step, candidates, path, unvisited)
            order.append(position)
            candidates, unvisited = unvisited, unvisited[unvisited != position]
        return np.array([*order, await self._open_winner(me, candidates, path)])

    async def _run_step(
        self, me: Party, step: int, candidates: IntArray, path: BoolArray, unvisited: IntArray
    ) -> tuple[int, BoolArray]:
        """Open the winner of `candidates` and visit it. Return it, and the next winner's path."""
        engine, reach_bits, position = self._engine, self._plan.reach_bits, -1

        async def receive_row() -> BoolArray:
            nonlocal position
            position = await self._open_winner(me, candidates, path)
            is_current = (unvisited == position) & engine.is_leader
            return np.vstack([to_bits(self._matrix[position, unvisited], reach_bits), is_current])

        async def process_row(row: Wires) -> BoolArray:
            with me.span("update"):
                reach = await self._lower_reachability(me, step, unvisited, row[:-1])
            with me.span("next"):
                keys = np.concatenate([self._row_ids[:, unvisited], reach, row[-1:]])
                return await self._run_tournament(me, keys)

        shape = reach_bits + 1, len(unvisited)
        next_path = await engine.run_on_late_input(me, shape, receive_row, process_row)
        return position, next_path

    async def _lower_reachability(
        self, me: Party, step: int, positions: IntArray, reach: Wires
    ) -> Wires:
        """Store `reach` and `step` at the `positions` that it improves. Return the new reach."""
        step_bits = self._step_bits
        steps = self._engine.encode_constant(step, self._plan.index_bits, len(positions))
        offered = np.concatenate([steps[:step_bits], reach])
        state, _ = await self._select_min(me, self.state[:, positions], offered, step_bits)
        self.state[:, positions] = state
        return state[step_bits:]

    async def _select_min(self, me: Party, a: Wires, b: Wires, payload_bits: int) -> list[Wires]:
        min_count = self._engine.min_ripple_instances
        is_ripple = choose_algorithm("ripple comparison", a.shape[1], lambda n: n >= min_count)
        key_bits = len(a) - payload_bits
        circuit = circuits.build_min_by_key_circuit(payload_bits, key_bits, is_ripple=is_ripple)
        return await self._engine.run_circuit(me, circuit, a, b)

    async def _run_tournament(self, me: Party, entries: Wires) -> BoolArray:
        """Send and return this party's share of the path to the smallest of `entries`.

        The path has a bit for each level, the last level first: whether the second half won.
        """
        level = 0
        while half := entries.shape[1] // 2:
            first, second, bye = np.split(entries, [half, 2 * half], axis=1)
            winners, is_second = await self._select_min(me, first, second, level)
            sides = np.concatenate([is_second, bye[:1] ^ bye[:1]], axis=1)
            entries = np.concatenate([sides, np.concatenate([winners, bye], axis=1)])
            level += 1
        path = self._engine.get_shares(entries[:level])[:, 0]
        await me.send(self._engine.link.peer, "winner path", path)
        return path

    async def _open_winner(self, me: Party, candidates: IntArray, own_path: BoolArray) -> int:
        path = own_path ^ await me.recv(self._engine.link.peer, "winner path")
        halves, entry_count = [], len(candidates)
        while half := entry_count // 2:
            halves.append(half)
            entry_count -= half
        index = 0
        for half, is_second in zip(halves[::-1], path, strict=True):
            index = 2 * half if index == half else index + half * int(is_second)
        note("next position", position := int(candidates[index]), mod=self._plan.n)
        return position


async def reveal_ordering(
    me: Party, group: HolderGroup, engine: CircuitEngine, ordering: SecretOrdering, to: str
) -> Ordering | None:
    """Return the ordering, indexed by original row, to party `to`, and None to the other party."""
    arrays = ordering.row_ids, ordering.reachability, ordering.core_distances
    opened = [
        await group.reveal(me, Bits(engine.get_shares(wires), group.leader), to)
        for wires in (*arrays, ordering.predecessor_steps)
    ]
    if to != me.name:
        return None
    row, reach, core, predecessor_steps = (to_words(bits).astype(np.int64) for bits in opened)
    position, order = row.argsort(), row[ordering.order]
    predecessor = np.append(order, -1)[predecessor_steps]
    return Ordering(order, reach[position], core[position], predecessor[position])


def forecast_resources(plan: OpticsPlan) -> tuple[float, float]:
    """Estimate (seconds, bytes of memory) for both parties, at rates measured on a server."""
    gates = plan.n**2 * (plan.distance_bits + 8 * plan.reach_bits + 3 * plan.index_bits)
    seconds = gates / 9e6 + 0.012 * plan.n
    return seconds, 400e6 + 16 * plan.n**2 + 20e3 * plan.n * plan.index_bits
