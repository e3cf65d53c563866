"""A garbler that garbles nothing, for simulating the evaluator's view."""

import numpy as np

from actors import Party, Tape
from protocols.circuits import Circuit
from protocols.crypto.bits import BoolArray
from protocols.crypto.block_arrays import BlockArray, get_permute_bits
from protocols.yao import half_gates
from protocols.yao.gate_batches import run_gate_batches
from protocols.yao.roles import Garbler, get_input_shape


class SimulatedGarbler(Garbler):
    """Sends random tables and evaluates them, so it holds the same labels as the evaluator.

    That lets a simulator make an output decode to any value. For that, `encode_evaluator_input`
    must be given the evaluator's bits; a shape will do where the evaluator learns no output.
    """

    def encode_constant(self, bits: BoolArray) -> BlockArray:
        return np.zeros((*bits.shape, 2), np.uint64)

    async def encode_garbler_input(
        self, me: Party, bits: BoolArray | tuple[int, ...]
    ) -> BlockArray:
        await me.send(self.peer, "label seed", seed := me.tape.bytes(16))
        return Tape(seed).words((*get_input_shape(bits), 2))

    async def encode_evaluator_input(
        self, me: Party, bits: BoolArray | tuple[int, ...]
    ) -> BlockArray:
        labels = await self.ot.correlated(me, get_input_shape(bits))
        return labels if isinstance(bits, tuple) else labels ^ bits[..., None] * self.ot.delta

    async def run(self, me: Party, circuit: Circuit, *inputs: BlockArray) -> list[BlockArray]:
        async def send_random_tables(word_count: int) -> BlockArray:
            await me.send(self.peer, "garbled tables", tables := me.tape.words(word_count))
            return tables

        return await run_gate_batches(
            me,
            self.ot,
            circuit,
            inputs,
            one=0,
            get_tables=send_random_tables,
            process_gates=half_gates.evaluate_and_gates,
        )

    async def force_output(self, me: Party, labels: BlockArray, bits: BoolArray) -> None:
        """Replace `reveal`: make the evaluator read `bits` from these labels."""
        await me.send(self.peer, "colours", get_permute_bits(labels) ^ bits)
