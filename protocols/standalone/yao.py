"""Yao's protocol on any circuit. P1 has the first input and garbles, and P2 has the others.

Both learn the outputs. After the base OTs it takes three rounds, whatever the circuit and batch.
"""

import numpy as np

from actors import Instance, Knowledge, Party, Protocol, Sizes
from protocols.circuits import Circuit, evaluate_plaintext
from protocols.crypto.bits import BoolArray
from protocols.crypto.block_arrays import BlockArray, get_permute_bits
from protocols.ot.extension import Receiver, Sender
from protocols.standalone import circuit_instances
from protocols.standalone.circuit_instances import BatchSize, CircuitInputs, InputGroups
from protocols.yao import Evaluator, Garbler, Yao
from protocols.yao.gate_batches import GATES_PER_STEP
from protocols.yao.simulated import SimulatedGarbler

P1, P2 = "P1", "P2"


async def run_party(
    me: Party, groups: InputGroups, *, circuit: Circuit, batch: int
) -> list[list[int]]:
    yao = await _connect_yao(me, Garbler)

    async def run_chunk(me: Party, chunk: slice) -> BoolArray:
        labels = await _run_circuit(
            me, yao, circuit, circuit_instances.encode_inputs(circuit, groups, chunk), chunk
        )
        with me.span("output"):
            first, second = await yao.reveal(me, labels, P2), await yao.reveal(me, labels, P1)
        return next(bits for bits in (first, second) if bits is not None)

    return circuit_instances.decode_outputs(
        circuit,
        await me.stream(run_chunk, circuit_instances.split_batch(circuit, batch, GATES_PER_STEP)),
    )


async def _connect_yao(me: Party, garbler: type[Garbler]) -> Yao:
    with me.span("base OT", phase="setup"):
        if me.name == P1:
            return garbler(await Sender.connect(me, P2))
        return Evaluator(await Receiver.connect(me, P1))


async def _run_circuit(
    me: Party, yao: Yao, circuit: Circuit, bits: dict[int, BoolArray], chunk: slice
) -> BlockArray:
    """Return the labels of all output bits. `bits` has only this party's input groups."""
    first, *others = (
        bits.get(group, (width, chunk.stop - chunk.start))
        for group, width in enumerate(circuit.input_widths)
    )
    with me.span("input"):
        labels = [await yao.encode_evaluator_input(me, group_bits) for group_bits in others]
        labels.insert(0, await yao.encode_garbler_input(me, first))
    with me.span("circuit"):
        return np.concatenate(await yao.run(me, circuit, *labels))


async def simulate_garbler(me: Party, known: Knowledge, *, circuit: Circuit, batch: int) -> None:
    """Simulate P2's view: random labels and tables, and permute bits that decode to its output."""
    yao = await _connect_yao(me, SimulatedGarbler)

    async def run_chunk(me: Party, chunk: slice) -> None:
        assert isinstance(yao, SimulatedGarbler)
        labels = await _run_circuit(
            me,
            yao,
            circuit,
            circuit_instances.encode_inputs(circuit, known.inputs[P2], chunk),
            chunk,
        )
        await yao.force_output(
            me, labels, circuit_instances.encode_outputs(circuit, known.outputs[P2][chunk])
        )
        await me.recv(P2, "colours")

    await me.stream(run_chunk, circuit_instances.split_batch(circuit, batch, GATES_PER_STEP))


async def simulate_evaluator(me: Party, known: Knowledge, *, circuit: Circuit, batch: int) -> None:
    """Simulate P1's view: OTs that choose zeros, and permute bits corrected to its output."""
    yao = await _connect_yao(me, Garbler)
    zeros = {group: [0] * batch for group in range(1, len(circuit.input_widths))}

    async def run_chunk(me: Party, chunk: slice) -> None:
        labels = await _run_circuit(
            me, yao, circuit, circuit_instances.encode_inputs(circuit, zeros, chunk), chunk
        )
        await me.recv(P1, "colours")
        bits = circuit_instances.encode_inputs(circuit, {**known.inputs[P1], **zeros}, chunk)
        output_on_zeros = np.concatenate(evaluate_plaintext(circuit, *bits.values()))
        output = circuit_instances.encode_outputs(circuit, known.outputs[P1][chunk])
        await me.send(P1, "colours", get_permute_bits(labels) ^ output_on_zeros ^ output)

    await me.stream(run_chunk, circuit_instances.split_batch(circuit, batch, GATES_PER_STEP))


def prepare_instance(
    *, circuit: Circuit, inputs: CircuitInputs, batch: BatchSize | None = None
) -> Instance:
    return circuit_instances.build_instance(circuit, inputs, batch, [P1, P2])


yao_protocol = Protocol(
    run_party,
    name="yao",
    ideal=circuit_instances.compute_ideal_outputs,
    prepare=prepare_instance,
    public=("circuit", "batch"),
    sizes=Sizes(scaled=["batch"]),
    report=circuit_instances.format_report,
    domain=circuit_instances.get_domain,
    simulator={P1: simulate_garbler, P2: simulate_evaluator},
)
