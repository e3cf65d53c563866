"""Run a circuit on many instances at once, on any representation of a bit.

The interpreter computes the XOR gates and yields each group of AND gates to its caller. Only the
AND gates differ between plaintext evaluation, garbling, garbled evaluation and GMW.
"""

import functools
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from actors import Misuse
from protocols.circuits.builder import CONSTANT_WIRE_COUNT, Circuit
from protocols.crypto.bits import BoolArray

RowIndex = slice | NDArray[np.intp]  # numpy gives a slice without copying
Array = NDArray[Any]
UNLIMITED_GROUP_SIZE = 1 << 30


class GateGroup(NamedTuple):
    """Gates of one kind that do not depend on each other, by the rows that they read and write."""

    is_and: bool
    size: int
    left: RowIndex
    right: RowIndex
    out: slice


@dataclass(frozen=True)
class CompiledCircuit:
    groups: list[GateGroup]
    row_count: int
    outputs: list[NDArray[np.intp]]


@functools.lru_cache(maxsize=256)
def compile_circuit(circuit: Circuit, group_size: int) -> CompiledCircuit:
    """Order the gates in groups, and reuse each wire's row as soon as nothing needs it."""
    first, gates = circuit.first_gate_wire, circuit.gates
    order = _group_gates(circuit, group_size)
    last_use = {
        wire: step for step, group in enumerate(order) for g in group for wire in gates[g][1:]
    }
    pinned_wires = {*range(CONSTANT_WIRE_COUNT), *itertools.chain(*circuit.outputs)}
    row_by_wire, in_use = {wire: wire for wire in range(first)}, bytearray([1] * first)
    groups = []
    for step, group in enumerate(order):
        # A group writes to consecutive rows, so that numpy can write in place.
        if (start := in_use.find(bytes(len(group)))) < 0:
            start = len(in_use.rstrip(b"\0"))
        in_use[start : start + len(group)] = [1] * len(group)
        row_by_wire.update((first + gate, row) for row, gate in enumerate(group, start))
        left, right = [gates[g].left for g in group], [gates[g].right for g in group]
        left_rows = _to_row_index([row_by_wire[wire] for wire in left])
        right_rows = _to_row_index([row_by_wire[wire] for wire in right])
        out = slice(start, start + len(group))
        groups.append(GateGroup(gates[group[0]].is_and, len(group), left_rows, right_rows, out))
        for wire in left + right:
            if last_use[wire] == step and wire not in pinned_wires:
                in_use[row_by_wire[wire]] = 0
    outputs = [np.array([row_by_wire[wire] for wire in word], np.intp) for word in circuit.outputs]
    return CompiledCircuit(groups, len(in_use), outputs)


def _group_gates(circuit: Circuit, group_size: int) -> list[list[int]]:
    if group_size == 1:  # source order keeps few wires live, so they stay in the cache
        return [[gate] for gate in range(len(circuit.gates))]
    # A wire's depth is its number of AND layers, then its number of XOR layers after those.
    depths = [(0, 0)] * circuit.first_gate_wire
    layers: dict[tuple[int, int], list[int]] = {}
    for index, (is_and, left, right) in enumerate(circuit.gates):
        and_depth, xor_depth = max(depths[left], depths[right])
        depths.append((and_depth + 1, 0) if is_and else (and_depth, xor_depth + 1))
        layers.setdefault(depths[-1], []).append(index)
    return [
        layer[start : start + group_size]
        for _, layer in sorted(layers.items())
        for start in range(0, len(layer), group_size)
    ]


def _to_row_index(rows: list[int]) -> RowIndex:
    consecutive = rows == list(range(rows[0], rows[0] + len(rows)))
    return slice(rows[0], rows[0] + len(rows)) if consecutive else np.array(rows, np.intp)


class Interpreter:
    """The wire values of one run. An input has a row per bit; `one` represents the constant 1."""

    def __init__(
        self, circuit: Circuit, inputs: Sequence[Array], one: Any, group_size: int
    ) -> None:
        widths, shapes = tuple(map(len, inputs)), {array.shape[1:] for array in inputs}
        if widths != circuit.input_widths or len(shapes) != 1:
            raise Misuse(
                f"the circuit takes inputs of {circuit.input_widths} bits on equally many "
                f"instances, but got arrays of shapes {[array.shape for array in inputs]}"
            )
        self.compiled = compile_circuit(circuit, group_size)
        self._shape = shapes.pop()
        wires = np.empty((self.compiled.row_count, *self._shape), inputs[0].dtype)
        wires[0], wires[1] = 0, one
        np.concatenate(inputs, out=wires[CONSTANT_WIRE_COUNT : circuit.first_gate_wire])
        self._wires = wires.reshape(len(wires), -1)

    def iter_and_gates(self) -> Iterator[tuple[Array, Array, Array]]:
        """Yield (left, right, out) with a flat row for each gate. The caller fills `out`."""
        wires, take = self._wires, self._wires.take
        for is_and, _, left, right, out in self.compiled.groups:
            a = wires[left] if isinstance(left, slice) else take(left, 0, None, "clip")
            b = wires[right] if isinstance(right, slice) else take(right, 0, None, "clip")
            if is_and:
                yield a, b, wires[out]
            else:
                np.bitwise_xor(a, b, wires[out])

    def iter_and_layers(self) -> Iterator[tuple[Array, Array]]:
        """As `iter_and_gates`, but yield all the wires, and the rows that the caller is to fill."""
        wires = self._wires
        for is_and, _, left, right, out in self.compiled.groups:
            if is_and:
                yield wires, wires[out]
            else:
                np.bitwise_xor(wires[left], wires[right], wires[out])

    def get_outputs(self) -> list[Array]:
        return [
            self._wires[rows].reshape(len(rows), *self._shape) for rows in self.compiled.outputs
        ]


def evaluate_plaintext(circuit: Circuit, *inputs: BoolArray) -> list[BoolArray]:
    """Evaluate `circuit` on boolean arrays of shape (bits, *instances)."""
    interpreter = Interpreter(circuit, inputs, True, UNLIMITED_GROUP_SIZE)
    for left, right, out in interpreter.iter_and_gates():
        np.bitwise_and(left, right, out)
    return interpreter.get_outputs()
