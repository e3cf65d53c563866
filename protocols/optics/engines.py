"""Two ways for two parties to evaluate the same circuits: garbling, and GMW on silent OT.

Garbling takes no round for a chain of circuits, but 32 bytes an AND gate. GMW takes a round for
each layer of AND gates, but less than a byte a gate.
"""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from actors import Party
from actors.algorithm_choice import choose_algorithm
from protocols.circuits import Circuit
from protocols.crypto.bits import BoolArray, to_bits
from protocols.crypto.block_arrays import get_permute_bits
from protocols.optics import circuits
from protocols.optics.silent_triples import SilentTriples
from protocols.sharing import gmw
from protocols.sharing.lookup_comparison import extract_msb, plan_comparison
from protocols.sharing.preprocessing.ot_based import OtPreprocessing
from protocols.sharing.schemes.interface import OptimizationGoal
from protocols.sharing.silent_products import convert_flags
from protocols.sharing.values import Bits, Share
from protocols.yao import Evaluator, Garbler

T = TypeVar("T")
Wires = NDArray[Any]  # of shape (bits, *instances, ...); `^` is their XOR
# With optimize = "auto", the most rows whose pairs are garbled. Above it, the tables take longer
# on a WAN than the rounds of GMW.
MAX_GARBLED_ROWS = 140
_OT_COST, _ROUND_COST = 64, 256  # in bits, of a SoftSpoken OT and of a round, for one comparison


class CircuitEngine(ABC):
    """Both parties make the same calls, from one branch. Shares are XOR shares of bits."""

    pairs_per_chunk: int  # bounds the memory of an operation on all pairs of rows
    min_ripple_instances: float  # on fewer instances, a comparison of logarithmic depth is better

    def __init__(self, group: OtPreprocessing) -> None:
        self.is_leader, (self.link,) = group.leader, group.links.values()

    @abstractmethod
    async def load_operands(self, me: Party, bits: BoolArray) -> tuple[Wires, Wires]:
        """Return wires of the leader's `bits` and of the follower's."""

    @abstractmethod
    def get_shares(self, wires: Wires) -> BoolArray: ...

    @abstractmethod
    def encode_bits(self, bits: BoolArray) -> Wires:
        """Return wires of the public `bits`."""

    @abstractmethod
    async def run_circuit(self, me: Party, circuit: Circuit, *inputs: Wires) -> list[Wires]: ...

    @abstractmethod
    async def compare_count(self, me: Party, flags: Wires, min_count: int) -> Wires:
        """Return one wire for each instance: whether at least `min_count` of `flags` are set."""

    def encode_constant(self, value: int, bits: int, instance_count: int) -> Wires:
        return self.encode_bits(to_bits(np.full(instance_count, value), bits))

    async def load_shares(self, me: Party, shares: BoolArray) -> Wires:
        leader_wires, follower_wires = await self.load_operands(me, shares)
        return np.asarray(leader_wires ^ follower_wires)

    async def run_on_late_input(
        self,
        me: Party,
        shape: tuple[int, ...],
        receive_shares: Callable[[], Awaitable[BoolArray]],
        compute: Callable[[Wires], Awaitable[T]],
    ) -> T:
        """Return `compute` of the shares of `shape` that `receive_shares` waits for.

        A party may call the two in either order, so `compute` must not depend on that wait.
        """
        return await compute(await self.load_shares(me, await receive_shares()))


class GarbledEngine(CircuitEngine):
    pairs_per_chunk = 1 << 16
    min_ripple_instances = 32

    def __init__(self, group: OtPreprocessing) -> None:
        super().__init__(group)
        self._yao = Garbler(self.link.sender) if group.leader else Evaluator(self.link.receiver)

    async def load_operands(self, me: Party, bits: BoolArray) -> tuple[Wires, Wires]:
        return await self._yao.inputs(me, bits)

    def get_shares(self, wires: Wires) -> BoolArray:
        return get_permute_bits(wires)

    def encode_bits(self, bits: BoolArray) -> Wires:
        return self._yao.encode_constant(bits)

    async def run_circuit(self, me: Party, circuit: Circuit, *inputs: Wires) -> list[Wires]:
        return await self._yao.run(me, circuit, *inputs)

    async def compare_count(self, me: Party, flags: Wires, min_count: int) -> Wires:
        circuit = circuits.build_count_circuit(len(flags), min_count)
        return (await self.run_circuit(me, circuit, flags))[0]

    async def run_on_late_input(
        self,
        me: Party,
        shape: tuple[int, ...],
        receive_shares: Callable[[], Awaitable[BoolArray]],
        compute: Callable[[Wires], Awaitable[T]],
    ) -> T:
        """The garbler computes first, on fresh labels, so its tables travel during the wait.

        It then sends the XOR of those and the input's labels for 0, which is uniform. That gives
        the evaluator one label of each fresh wire, as if the input had been there from the start.
        """
        if self.is_leader:
            fresh_labels = me.tape.words((*shape, 2))
            result = await compute(fresh_labels)
            labels = await self.load_shares(me, await receive_shares())
            await me.send(self.link.peer, "label offsets", labels ^ fresh_labels)
            return result
        labels = await self.load_shares(me, await receive_shares())
        return await compute(labels ^ await me.recv(self.link.peer, "label offsets"))


class GmwEngine(CircuitEngine):
    pairs_per_chunk = 1 << 20
    min_ripple_instances = float("inf")

    def __init__(self, group: OtPreprocessing) -> None:
        super().__init__(group)
        self._triples = SilentTriples(group)
        self._is_count_receiver = group.leader

    async def load_operands(self, me: Party, bits: BoolArray) -> tuple[Wires, Wires]:
        zeros = np.zeros_like(bits)
        return (bits, zeros) if self.is_leader else (zeros, bits)

    def get_shares(self, wires: Wires) -> BoolArray:
        return wires

    def encode_bits(self, bits: BoolArray) -> Wires:
        return bits & self.is_leader

    async def run_circuit(self, me: Party, circuit: Circuit, *inputs: Wires) -> list[Wires]:
        shares = (Bits(wires, self.is_leader) for wires in inputs)
        return [output.own for output in await gmw.run(me, self._triples, circuit, *shares)]

    async def compare_count(self, me: Party, flags: Wires, min_count: int) -> Wires:
        """Add the flags as numbers, which takes one round where a tree of adders takes many."""
        self._is_count_receiver = is_receiver = not self._is_count_receiver  # uses both pools
        counts = (0, flags.size) if is_receiver else (flags.size, 0)
        pool = await self._triples.take_pool(me, *counts)
        bits = choose_algorithm("count width", len(flags), int.bit_length) + 1
        numbers = await convert_flags(me, pool, flags, bits, is_receiver=is_receiver)
        surplus = Share(numbers.sum(axis=0, dtype=np.uint64), self.is_leader, bits) - min_count
        plan = plan_comparison(bits, _OT_COST, _ROUND_COST)
        is_negative = await extract_msb(
            me, self.link, surplus.own, bits, plan, is_first=not self.is_leader
        )
        return (~Bits(is_negative, self.is_leader)).own[None]


class Engines(NamedTuple):
    batch: CircuitEngine  # for what is computed on all pairs at once
    step: CircuitEngine  # for the n sequential steps


def select_engines(group: OtPreprocessing, optimize: OptimizationGoal, n: int) -> Engines:
    if optimize == "bytes":
        return Engines(engine := GmwEngine(group), engine)
    garbled = GarbledEngine(group)
    if optimize == "rounds" or choose_algorithm("garbled pairs", n, _is_garbling_preferred):
        return Engines(garbled, garbled)
    return Engines(GmwEngine(group), garbled)


def _is_garbling_preferred(row_count: int) -> bool:
    return row_count <= MAX_GARBLED_ROWS
