"""The two sides of Yao's protocol, against a semi-honest party.

Both sides make the same calls in the same order, and pass arrays of labels from one to the
next. Labels have the shape (bits, *instances, 2). The free-XOR offset is the OT sender's Δ, so a
correlated OT is already an input label. Inputs cost one round and any chain of circuits one more.
"""

from abc import ABC, abstractmethod

import numpy as np
import trio

from actors import Party, Tape, count, note
from actors.runtime.branch import is_view_recorded
from protocols.circuits import Circuit
from protocols.crypto.aes_hash import TweakableHash
from protocols.crypto.bits import BoolArray
from protocols.crypto.block_arrays import (
    BlockArray,
    expand_to_masks,
    get_permute_bits,
    repeat_blocks,
)
from protocols.ot.extension import Receiver, Sender
from protocols.yao import half_gates
from protocols.yao.gate_batches import (
    GATES_PER_STEP,
    WORDS_PER_TABLE,
    count_instances,
    run_gate_batches,
)


class Yao(ABC):
    def __init__(self, peer: str) -> None:
        self.peer = peer

    @property
    def is_garbler(self) -> bool:
        return isinstance(self, Garbler)

    @abstractmethod
    async def encode_garbler_input(
        self, me: Party, bits: BoolArray | tuple[int, ...]
    ) -> BlockArray:
        """Return labels of the garbler's `bits`. The evaluator passes only their shape."""

    @abstractmethod
    async def encode_evaluator_input(
        self, me: Party, bits: BoolArray | tuple[int, ...]
    ) -> BlockArray:
        """Return labels of the evaluator's `bits`. The garbler passes only their shape."""

    @abstractmethod
    async def run(self, me: Party, circuit: Circuit, *inputs: BlockArray) -> list[BlockArray]:
        """Garble or evaluate `circuit` on the labels `inputs`, and return its output labels."""

    @abstractmethod
    def encode_constant(self, bits: BoolArray) -> BlockArray:
        """Return labels of the public `bits`, without a message."""

    async def inputs(self, me: Party, bits: BoolArray) -> tuple[BlockArray, BlockArray]:
        """Return (garbler's labels, evaluator's labels), where both pass `bits` of one shape."""
        evaluator_labels = await self.encode_evaluator_input(
            me, bits.shape if self.is_garbler else bits
        )
        garbler_labels = await self.encode_garbler_input(
            me, bits if self.is_garbler else bits.shape
        )
        return garbler_labels, evaluator_labels

    async def reveal(self, me: Party, labels: BlockArray, to: str) -> BoolArray | None:
        """Return the bits of `labels` to party `to`. The permute bits are XOR shares of them."""
        if to != me.name:
            await me.send(to, "colours", get_permute_bits(labels))
            return None
        bits: BoolArray = get_permute_bits(labels) ^ await me.recv(self.peer, "colours")
        note("opened", bits, mod=2)
        return bits


class Garbler(Yao):
    def __init__(self, ot: Sender) -> None:
        super().__init__(ot.receiver)
        self.ot = ot

    def encode_constant(self, bits: BoolArray) -> BlockArray:
        return bits[..., None] * self.ot.delta

    async def encode_garbler_input(
        self, me: Party, bits: BoolArray | tuple[int, ...]
    ) -> BlockArray:
        assert isinstance(bits, np.ndarray), "the garbler passes its bits"
        # The evaluator's labels are random whatever the bits are, so a seed can stand for them.
        seed = me.tape.bytes(16)
        await me.send(self.peer, "label seed", seed)
        labels = expand_to_masks(bits)
        labels &= repeat_blocks(self.ot.delta, bits.size)
        labels ^= Tape(seed).words(labels.shape)
        return labels.reshape(*bits.shape, 2)

    async def encode_evaluator_input(
        self, me: Party, bits: BoolArray | tuple[int, ...]
    ) -> BlockArray:
        return await self.ot.correlated(me, get_input_shape(bits))

    async def run(self, me: Party, circuit: Circuit, *inputs: BlockArray) -> list[BlockArray]:
        delta = repeat_blocks(self.ot.delta, 2 * GATES_PER_STEP)
        buffer = np.empty(0, np.uint64)

        async def allocate_tables(word_count: int) -> BlockArray:
            nonlocal buffer
            if buffer.size != word_count:  # sending copies it, and reuse avoids page faults
                buffer = np.empty(word_count, np.uint64)
            return buffer

        def garble_gates(
            hash_: TweakableHash, a: BlockArray, b: BlockArray, out: BlockArray, table: BlockArray
        ) -> None:
            half_gates.garble_and_gates(hash_, delta[: a.size], a, b, out, table)

        async def send_tables(tables: BlockArray) -> None:
            count("garble AND", tables.size // WORDS_PER_TABLE)
            await me.send(self.peer, "garbled tables", tables)
            await trio.lowlevel.checkpoint()  # lets the evaluator read them while they are cached

        outputs = await run_gate_batches(
            me,
            self.ot,
            circuit,
            inputs,
            one=self.ot.delta,
            get_tables=allocate_tables,
            process_gates=garble_gates,
            finish_batch=send_tables,
        )
        count("garble", count_instances(inputs))
        return outputs


class Evaluator(Yao):
    def __init__(self, ot: Receiver) -> None:
        super().__init__(ot.sender)
        self.ot = ot

    def encode_constant(self, bits: BoolArray) -> BlockArray:
        return np.zeros((*bits.shape, 2), np.uint64)

    async def encode_garbler_input(
        self, me: Party, bits: BoolArray | tuple[int, ...]
    ) -> BlockArray:
        return Tape(await me.recv(self.peer, "label seed")).words((*get_input_shape(bits), 2))

    async def encode_evaluator_input(
        self, me: Party, bits: BoolArray | tuple[int, ...]
    ) -> BlockArray:
        assert isinstance(bits, np.ndarray), "the evaluator passes its bits"
        return await self.ot.correlated(me, bits)

    async def run(self, me: Party, circuit: Circuit, *inputs: BlockArray) -> list[BlockArray]:
        async def receive_tables(word_count: int) -> BlockArray:
            tables: BlockArray = await me.recv(self.peer, "garbled tables")
            count("evaluate AND", word_count // WORDS_PER_TABLE)
            return tables

        outputs = await run_gate_batches(
            me,
            self.ot,
            circuit,
            inputs,
            one=0,
            get_tables=receive_tables,
            process_gates=half_gates.evaluate_and_gates,
        )
        count("evaluate", count_instances(inputs))
        if is_view_recorded():
            note("output colours", [get_permute_bits(labels) for labels in outputs], mod=2)
        return outputs


def get_input_shape(bits: BoolArray | tuple[int, ...]) -> tuple[int, ...]:
    return bits if isinstance(bits, tuple) else bits.shape
