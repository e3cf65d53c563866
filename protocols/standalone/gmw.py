"""GMW on any circuit, as a standalone protocol. Every holder learns the outputs.

Until the output, a coalition sees only values under fresh masks. So in the simulation the honest
parties run on zeros, and one of them then corrects its share of the output.
"""

from typing import Any

import numpy as np

from actors import Instance, Knowledge, Party, Protocol, Sizes
from protocols.circuits import Circuit
from protocols.crypto.bits import BoolArray
from protocols.dataset.partitioning import make_party_names
from protocols.sharing import gmw, setup
from protocols.sharing.setup import MAX_HOLDERS, HolderCount, TripleSource
from protocols.sharing.values import Bits
from protocols.standalone import circuit_instances
from protocols.standalone.circuit_instances import BatchSize, CircuitInputs, InputGroups

INSTANCES_PER_CHUNK = 1 << 14


async def _evaluate_circuit(
    me: Party, groups: InputGroups | None, *, circuit: Circuit, batch: int, correction: Any = None
) -> list[list[int]] | None:
    group = await setup.connect(me)

    async def evaluate_chunk(me: Party, chunk: slice) -> BoolArray:
        input_bits = circuit_instances.encode_inputs(circuit, groups or {}, chunk)
        size = chunk.stop - chunk.start
        # Inputs need no message: the holder's share is the bits, and all other shares are 0.
        inputs = [
            Bits(input_bits.get(index, np.zeros((width, size), np.bool_)), group.leader)
            for index, width in enumerate(circuit.input_widths)
        ]
        with me.span("circuit"):
            outputs = await gmw.run(me, group, circuit, *inputs)
        shares = np.concatenate([output.own for output in outputs])
        if correction is not None:
            shares ^= correction[:, chunk]
        with me.span("output"):
            bits: BoolArray = await group.reveal(me, Bits(shares, group.leader))
            return bits

    chunks = await me.stream(
        evaluate_chunk, circuit_instances.split_batch(circuit, batch, INSTANCES_PER_CHUNK)
    )
    return None if group.is_dealer else circuit_instances.decode_outputs(circuit, chunks)


async def _simulate_circuit(
    me: Party, known: Knowledge, *, circuit: Circuit, batch: int, owners: list[str]
) -> None:
    zero_inputs: dict[str, Any] = {
        party: {group: [0] * batch for group, owner in enumerate(owners) if owner == party}
        for party in known.honest
    }
    correction = None
    if me.name == known.honest[0] and (output := setup.get_holder_output(known)) is not None:
        simulated_output = circuit_instances.compute_ideal_outputs(
            zero_inputs | dict(known.inputs), circuit=circuit, batch=batch
        )[me.name]
        correction = circuit_instances.encode_outputs(
            circuit, simulated_output
        ) ^ circuit_instances.encode_outputs(circuit, output)
    await _evaluate_circuit(
        me, zero_inputs[me.name], circuit=circuit, batch=batch, correction=correction
    )


def _prepare_circuit(
    *,
    circuit: Circuit,
    inputs: CircuitInputs,
    batch: BatchSize | None = None,
    holders: HolderCount | None = None,
    triples: TripleSource = "ot",
) -> Instance:
    holders = holders or min(max(2, len(circuit.input_widths)), MAX_HOLDERS)
    instance = circuit_instances.build_instance(circuit, inputs, batch, make_party_names(holders))
    resolved = {**instance.resolved, "holders": holders}
    return Instance(
        {**instance.inputs, **setup.get_dealer_inputs(triples)}, instance.public, resolved=resolved
    )


async def _run_party(me: Party, groups: InputGroups | None, *, circuit: Circuit, batch: int) -> Any:
    return await _evaluate_circuit(me, groups, circuit=circuit, batch=batch)


gmw_protocol = Protocol(
    _run_party,
    name="gmw",
    ideal=circuit_instances.compute_ideal_outputs,
    prepare=_prepare_circuit,
    public=("circuit", "batch", "holders", "triples"),
    sizes=Sizes(scaled=["batch", "holders"]),
    report=circuit_instances.format_report,
    domain=circuit_instances.get_domain,
    simulator=_simulate_circuit,
)
