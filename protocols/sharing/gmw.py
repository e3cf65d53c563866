"""The GMW protocol with Beaver's triples: a circuit on XOR shares, a round for each layer of ANDs.

For x ∧ y the holders open d = x ⊕ a and e = y ⊕ b, and then x ∧ y = (d ∧ y) ⊕ (e ∧ a) ⊕ (a ∧ b).
Gates of a layer that read the same x share a and d.
"""

import functools
from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from actors import Party, count
from protocols.circuits import Circuit
from protocols.circuits.interpreter import UNLIMITED_GROUP_SIZE, Interpreter, compile_circuit
from protocols.crypto import bit_slicing
from protocols.crypto.bit_slicing import BitSlices
from protocols.sharing.group import AndGateLayout, HolderGroup
from protocols.sharing.values import Bits

MAX_FANOUT = 8


@dataclass(frozen=True)
class _Layer:
    operand_rows: NDArray[
        np.intp
    ]  # rows of the interpreter: the distinct x, and then each gate's y
    left_indices: NDArray[np.intp]
    output_rows: NDArray[np.intp]  # the interpreter's number of each gate
    left_wires: slice  # of the whole circuit's triples
    gates: slice


async def run(me: Party, group: HolderGroup, circuit: Circuit, *inputs: Bits) -> list[Bits]:
    """Return the outputs of `circuit`. Axis 0 of inputs and outputs is the bit position."""
    outputs = await run_bit_sliced(
        me, group, circuit, *(bit_slicing.slice_bools(word.own) for word in inputs)
    )
    return [
        Bits(bit_slicing.unslice_bools(word, inputs[0].shape[1:]), group.leader) for word in outputs
    ]


async def run_bit_sliced(
    me: Party, group: HolderGroup, circuit: Circuit, *inputs: BitSlices
) -> list[BitSlices]:
    (layers, layout), like = _plan_layers(circuit), inputs[0]
    a, b, c = await group.generate_and_triples(me, layout, like) if layers else [like] * 3
    count(
        "AND triple",
        len(layout.left_wire_indices) * like.shape[1] * (1 if like.dtype == bool else 64),
    )
    if group.is_dealer:
        return [np.zeros((len(word), like.shape[1]), like.dtype) for word in circuit.outputs]
    zero = np.zeros((), like.dtype)
    interpreter = Interpreter(
        circuit, inputs, ~zero if group.leader else zero, UNLIMITED_GROUP_SIZE
    )
    for layer, (wires, products) in zip(layers, interpreter.iter_and_layers(), strict=True):
        masks, left_count = a[layer.left_wires], layer.left_wires.stop - layer.left_wires.start
        operands = wires[layer.operand_rows]
        opened = await group.open_bit_slices(me, operands ^ np.concatenate([masks, b[layer.gates]]))
        product = opened[layer.left_indices] & operands[left_count:]
        product ^= opened[left_count:] & masks[layer.left_indices]
        product ^= c[layer.gates]
        products[layer.output_rows] = product
    return interpreter.get_outputs()


@functools.lru_cache(maxsize=256)
def _plan_layers(circuit: Circuit) -> tuple[list[_Layer], AndGateLayout]:
    program = compile_circuit(circuit, UNLIMITED_GROUP_SIZE)
    rows = np.arange(program.row_count)
    layers, left_indices, fanout_indices = [], list[int](), list[int]()
    left_count = 0
    for group in (group for group in program.groups if group.is_and):
        pairs = list(zip(rows[group.left].tolist(), rows[group.right].tolist(), strict=True))
        use_counts = Counter(row for pair in pairs for row in pair)
        gates = sorted(
            (*sorted(pair, key=lambda row: -use_counts[row]), n) for n, pair in enumerate(pairs)
        )
        left_rows: list[int] = []
        for x, _, _ in gates:
            is_new = not left_rows or left_rows[-1] != x or fanout_indices[-1] == MAX_FANOUT - 1
            if is_new:
                left_rows.append(x)
            fanout_indices.append(0 if is_new else fanout_indices[-1] + 1)
            left_indices.append(left_count + len(left_rows) - 1)
        _, right_rows, order = zip(*gates, strict=True)
        gate_range = slice(len(left_indices) - len(gates), len(left_indices))
        indices = (
            np.array([*left_rows, *right_rows]),
            np.array(left_indices[gate_range]) - left_count,
            np.array(order),
        )
        layers.append(
            _Layer(
                *indices, slice(left_count, left_count := left_count + len(left_rows)), gate_range
            )
        )
    return layers, AndGateLayout(
        left_count, np.array(left_indices, np.intp), np.array(fanout_indices, np.uint8)
    )
