"""Parse circuits in Bristol Fashion and in the older Bristol format.

Line 1 holds the gate count and the wire count. Bristol Fashion continues with a line of input
widths and a line of output widths, each preceded by its count. The older format has one line
instead: the input widths, then the width of the only output. In both, the inputs are the first
wires and the outputs the last, least significant bit first.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from actors import BadInput
from protocols.circuits.builder import ONE, ZERO, Bit, Circuit, Word

MAX_GATES = 2_000_000
MAX_WIRES = 4_000_000
MAX_IO_BITS = 1 << 18

# Input count and function by gate type. MAND lists the left wires of n ANDs, then the right wires.
_GATES: dict[str, tuple[int, Callable[..., Bit]]] = {
    "XOR": (2, Bit.__xor__),
    "AND": (2, Bit.__and__),
    "OR": (2, Bit.__or__),
    "XNOR": (2, lambda a, b: ~(a ^ b)),
    "NAND": (2, lambda a, b: ~(a & b)),
    "NOR": (2, lambda a, b: ~(a | b)),
    "INV": (1, Bit.__invert__),
    "NOT": (1, Bit.__invert__),
    "MUX": (3, lambda if_zero, if_one, selector: if_zero ^ (selector & (if_zero ^ if_one))),
    "EQ": (1, lambda constant: constant),
    "EQW": (1, lambda bit: bit),
    "MAND": (2, Bit.__and__),
}
_COMMENT = re.compile(r"(?:[#%;!]|//|--).*|/\*.*?(?:\*/|(?P<unclosed>$))")


def parse_bristol(lines: Iterable[str]) -> Circuit:
    """Build the circuit that `lines` describe. Raise `BadInput` with the invalid line's number."""
    parser = _Parser(lines)
    try:
        return parser.parse_circuit()
    except _FormatError as error:
        raise BadInput(f"line {parser.line_number}: {error}.") from None


class _FormatError(Exception):
    pass


class _Parser:
    def __init__(self, lines: Iterable[str]) -> None:
        self.line_number = 1
        self._rows = self._tokenize_lines(lines)
        self._wires: dict[int, Bit] = {}

    def _tokenize_lines(self, lines: Iterable[str]) -> Iterator[list[str]]:
        """Yield the fields of each line that is not blank once its comments are removed."""
        in_block_comment = False
        for line_number, line in enumerate(lines, 1):
            if line_number > 4 * MAX_GATES:
                raise _FormatError(f"the limit is {4 * MAX_GATES:,} lines")
            if in_block_comment:
                line = f"/* {line}"
            if comments := list(_COMMENT.finditer(line)):
                in_block_comment = comments[-1]["unclosed"] is not None
                line = _COMMENT.sub(" ", line)
            if fields := line.split():
                self.line_number = line_number
                yield fields

    def parse_circuit(self) -> Circuit:
        counts = _parse_integers(next(self._rows, []))
        if len(counts) != 2:
            raise _FormatError("expected the numbers of gates and of wires")
        self._gate_count, self._wire_count = counts
        if self._gate_count > MAX_GATES or self._wire_count > MAX_WIRES:
            raise _FormatError(f"the limits are {MAX_GATES:,} gates and {MAX_WIRES:,} wires")
        input_widths, self._output_widths = self._parse_widths()
        return Circuit.build(self._build_gates, *input_widths)

    def _parse_widths(self) -> tuple[list[int], list[int]]:
        """Return the input and output widths. In the older format, the third line is a gate."""
        second = _parse_integers(next(self._rows, []))
        second_line_number = self.line_number
        third = next(self._rows, [])
        third_line_number, self.line_number = self.line_number, second_line_number
        is_fashion = bool(third) and third[-1].isdecimal()
        if is_fashion:
            input_widths = self._check_widths("input", _remove_count("input", second))
            self.line_number = third_line_number
            output_widths = _remove_count("output", _parse_integers(third))
            return input_widths, self._check_widths("output", output_widths)
        # The older format gives an absent input the width 0.
        input_widths = self._check_widths("input", [width for width in second[:-1] if width])
        output_widths = self._check_widths("output", second[-1:])
        self.line_number = third_line_number
        if third:
            self._rows = chain([third], self._rows)
        return input_widths, output_widths

    def _check_widths(self, kind: str, widths: list[int]) -> list[int]:
        if not widths or 0 in widths:
            raise _FormatError(f"expected the {kind} widths, each above 0")
        if sum(widths) > (max_count := min(self._wire_count, MAX_IO_BITS)):
            raise _FormatError(f"the {kind}s have {sum(widths):,} wires, above {max_count:,}")
        return widths

    def _build_gates(self, *inputs: Word) -> list[Word]:
        self._wires.update(enumerate(bit for word in inputs for bit in word))
        gate_count = assigned_count = 0
        for gate_count, fields in enumerate(self._rows, 1):
            assigned_count += self._build_gate(fields)
            if gate_count > self._gate_count:
                raise _FormatError(f"this is one more than the header's {self._gate_count:,} gates")
            if assigned_count > MAX_GATES:
                raise _FormatError(f"the limit is {MAX_GATES:,} gates, with each AND in a MAND")
        if gate_count < self._gate_count:
            raise _FormatError(f"the file ends after {gate_count:,} of {self._gate_count:,} gates")
        wires = iter(range(self._wire_count - sum(self._output_widths), self._wire_count))
        return [[self._get_bit(next(wires)) for _ in range(width)] for width in self._output_widths]

    def _build_gate(self, fields: list[str]) -> int:
        """Assign the output wires of the gate in `fields`, and return their count."""
        kind = fields[-1].upper()
        if kind not in _GATES:
            # No closest match is proposed: a gate with a similar name has another function.
            raise _FormatError(f"{kind[:20]!r} is not a gate. The gates are {', '.join(_GATES)}")
        arity, function = _GATES[kind]
        numbers = _parse_integers(fields[:-1])
        output_count = len(numbers[2:]) // 3 if kind == "MAND" else 1
        counts = [arity * output_count, output_count]
        if not output_count or numbers[:2] != counts or len(numbers) != 2 + sum(counts):
            form = "2n n" if kind == "MAND" else f"{arity} 1"
            raise _FormatError(f"{kind} takes `{form}` and then that many wires in and out")
        get_operand = _get_constant if kind == "EQ" else self._get_bit
        operands = list(map(get_operand, numbers[2:-output_count]))
        for index, wire in enumerate(numbers[-output_count:]):
            if wire >= self._wire_count:
                raise _FormatError(f"wire {wire} is beyond the header's {self._wire_count:,} wires")
            self._wires[wire] = function(*operands[index::output_count])
        return output_count

    def _get_bit(self, wire: int) -> Bit:
        if wire not in self._wires:
            raise _FormatError(f"wire {wire} is needed, but nothing has set it")
        return self._wires[wire]


def _get_constant(value: int) -> Bit:
    if value > 1:
        raise _FormatError(f"EQ assigns 0 or 1, not {value}")
    return ONE if value else ZERO


def _remove_count(kind: str, numbers: list[int]) -> list[int]:
    if numbers[:1] != [len(numbers) - 1]:
        raise _FormatError(f"expected the number of {kind}s and then the width of each")
    return numbers[1:]


def _parse_integers(fields: list[str]) -> list[int]:
    for field in fields:
        if not field.isdecimal() or len(field) > 18:
            raise _FormatError(f"expected a count or a wire's number, not {field[:20]!r}")
    return list(map(int, fields))
