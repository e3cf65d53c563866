"""Build a circuit of XOR and AND gates by running a function on symbolic bits."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, NoReturn

from actors import Misuse

# Wires 0 and 1 carry the constants. The inputs follow, and then one wire for each gate.
CONSTANT_WIRE_COUNT = 2


class Gate(NamedTuple):
    is_and: bool
    left: int
    right: int


@dataclass(frozen=True, slots=True, eq=False)
class Bit:
    """A wire. Operators add gates, except where the result is known without one."""

    wire: int
    builder: "_Builder | None" = field(default=None, repr=False)

    def __xor__(self, other: "Bit") -> "Bit":
        low, high = (self, other) if self.wire < other.wire else (other, self)
        if low.wire == high.wire:
            return ZERO
        if low.wire == ZERO.wire or high.builder is None:
            return high
        return high.builder.add_gate(Gate(False, low.wire, high.wire))

    def __and__(self, other: "Bit") -> "Bit":
        low, high = (self, other) if self.wire < other.wire else (other, self)
        if low.wire == ZERO.wire or high.builder is None:
            return low
        if low.wire in (ONE.wire, high.wire):
            return high
        return high.builder.add_gate(Gate(True, low.wire, high.wire))

    def __invert__(self) -> "Bit":
        return self ^ ONE

    def __or__(self, other: "Bit") -> "Bit":
        return self ^ other ^ (self & other)

    def __bool__(self) -> NoReturn:
        raise Misuse("a wire has no value while its circuit is built. Use select instead of `if`")


ZERO, ONE = Bit(0), Bit(1)
Word = list[Bit]  # least significant bit first


class _Builder:
    def __init__(self, first_gate_wire: int) -> None:
        self.first_gate_wire = first_gate_wire
        self.gates: list[Gate] = []
        self._wire_by_gate: dict[Gate, int] = {}

    def add_gate(self, gate: Gate) -> Bit:
        if gate not in self._wire_by_gate:
            self._wire_by_gate[gate] = self.first_gate_wire + len(self.gates)
            self.gates.append(gate)
            if not gate.is_and:  # XOR undoes itself, so a double negation costs nothing
                self._wire_by_gate[Gate(False, gate.left, self._wire_by_gate[gate])] = gate.right
        return Bit(self._wire_by_gate[gate], self)


@dataclass(frozen=True, eq=False)
class Circuit:
    input_widths: tuple[int, ...]
    gates: tuple[Gate, ...] = field(repr=False)
    outputs: tuple[tuple[int, ...], ...] = field(repr=False)

    @classmethod
    def build(cls, function: Callable[..., Sequence[Word]], *input_widths: int) -> "Circuit":
        """Record the gates of `function`, which maps one word per width to a list of words."""
        builder = _Builder(CONSTANT_WIRE_COUNT + sum(input_widths))
        wires = iter(range(CONSTANT_WIRE_COUNT, builder.first_gate_wire))
        inputs = [[Bit(next(wires), builder) for _ in range(width)] for width in input_widths]
        outputs = _list_output_wires(function(*inputs))
        return cls(input_widths, *_remove_dead_gates(builder, outputs))

    def __repr__(self) -> str:
        return f"<Circuit of {self.and_gates:,} AND gates on inputs of {self.input_widths} bits>"

    @property
    def first_gate_wire(self) -> int:
        return CONSTANT_WIRE_COUNT + sum(self.input_widths)

    @property
    def and_gates(self) -> int:
        return sum(gate.is_and for gate in self.gates)


def _list_output_wires(words: Any) -> list[list[int]]:
    """Validate the value that a circuit's function returned, and list each word's wires."""
    expected = "a circuit's function returns a list of words, each a list of wires, as in [[bit]]"
    if not isinstance(words, Iterable):
        raise Misuse(f"{expected}. It returned a {type(words).__name__}")
    outputs = []
    for word in words:
        if not isinstance(word, Iterable):
            raise Misuse(f"{expected}. One word is a {type(word).__name__}, and not a list")
        outputs.append([_get_output_wire(bit) for bit in word])
    return outputs


def _get_output_wire(bit: Any) -> int:
    if not isinstance(bit, Bit):
        raise Misuse(
            f"an output of a circuit must be a wire, but one is a {type(bit).__name__}. "
            "Only ^, &, | and ~ add gates: for two wires, write ~(x ^ y) in place of x == y"
        )
    return bit.wire


def _remove_dead_gates(
    builder: _Builder, outputs: list[list[int]]
) -> tuple[tuple[Gate, ...], tuple[tuple[int, ...], ...]]:
    live = {wire for word in outputs for wire in word}
    for index in reversed(range(len(builder.gates))):
        if builder.first_gate_wire + index in live:
            live.update(builder.gates[index][1:])
    live_gate_wires = sorted(wire for wire in live if wire >= builder.first_gate_wire)
    new_wires = {
        wire: new_wire for new_wire, wire in enumerate(live_gate_wires, builder.first_gate_wire)
    }
    gates = tuple(
        Gate(is_and, new_wires.get(left, left), new_wires.get(right, right))
        for is_and, left, right in (
            builder.gates[wire - builder.first_gate_wire] for wire in live_gate_wires
        )
    )
    return gates, tuple(tuple(new_wires.get(wire, wire) for wire in word) for word in outputs)
