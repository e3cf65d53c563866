"""Instances of the circuit protocols: the assignment of inputs to parties, and the ideal outputs.

A party's input maps the index of each input group that it holds to one integer per instance.
"""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from actors import BadInput, Instance, Tape
from protocols.circuits import Circuit, evaluate_plaintext
from protocols.circuits.interpreter import compile_circuit
from protocols.crypto.bits import BoolArray, to_bits, to_integers

InputGroups = Mapping[int, Sequence[int]]
Numbers = list[int | str | list[int | str]]
CircuitInputs = Annotated[Numbers, Meta(extra={"give": 'a list such as ["0x1f", "0x02"]'})]
BatchSize = Annotated[int, Meta(ge=1, le=10**6, description="how many instances run together")]
MAX_BATCH_BITS = 1 << 30
_MAX_CHUNK_WIRES = 1 << 22


def build_instance(
    circuit: Circuit, inputs: Numbers, batch: int | None, holders: Sequence[str]
) -> Instance:
    """Assign input group i to `holders[i]`, and any remaining groups to the last holder."""
    listed: list[Sequence[Any]] = [row for row in inputs if isinstance(row, list)]
    if listed and (len(listed) < len(inputs) or batch not in (None, len(listed))):
        raise BadInput("inputs must be one list of numbers, or one such list for each of `batch`.")
    batch = batch or len(listed) or 1
    if batch * (sum(circuit.input_widths) + sum(map(len, circuit.outputs))) > MAX_BATCH_BITS:
        raise BadInput(f"batch = {batch} gives more than 2^30 bits in and out. Lower it.")
    owners = [holders[min(group, len(holders) - 1)] for group in range(len(circuit.input_widths))]
    rows = [_parse_inputs(row, circuit, owners) for row in listed or [inputs]]
    party_groups: dict[str, dict[int, list[int]]] = {holder: {} for holder in holders}
    for group, owner in enumerate(owners):
        party_groups[owner][group] = [row[group] for row in rows] * (batch // len(rows))
    public = {"circuit": circuit, "batch": batch, "owners": owners, "listed": bool(listed)}
    return Instance(party_groups, public, resolved={"batch": batch})


def _parse_inputs(row: Sequence[Any], circuit: Circuit, owners: Sequence[str]) -> list[int]:
    widths = circuit.input_widths
    if len(row) != len(widths):
        raise BadInput(
            f"the circuit takes {len(widths)} inputs, not {len(row)}, of "
            f"{', '.join(map(str, widths[:20]))} bits. Give one for each."
        )
    numbers = []
    for value, width, owner in zip(row, widths, owners, strict=True):
        if isinstance(value, str) and not re.fullmatch(r"\s*0[xX][0-9a-fA-F]+\s*", value):
            raise BadInput(f'inputs has {value[:40]!r}. Write hexadecimal text, as in "0x1f".')
        numbers.append(number := int(value, 16) if isinstance(value, str) else value)
        if not 0 <= number < 1 << width:
            raise BadInput(f"inputs: {owner}'s {number:#x} is outside 0..2^{width} − 1.")
    return numbers


def split_batch(circuit: Circuit, batch: int, max_size: int) -> list[slice]:
    """Split `batch` instances into slices of at most `max_size`, and of bounded wire count."""
    size = (
        max(1, min(max_size, _MAX_CHUNK_WIRES // compile_circuit(circuit, 1).row_count))
        if batch > 1
        else 1
    )
    return [slice(start, min(start + size, batch)) for start in range(0, batch, size)]


def encode_inputs(circuit: Circuit, groups: InputGroups, chunk: slice) -> dict[int, BoolArray]:
    widths = circuit.input_widths
    return {g: to_bits(np.array(values[chunk], object), widths[g]) for g, values in groups.items()}


def decode_outputs(circuit: Circuit, chunks: Sequence[BoolArray]) -> list[list[int]]:
    """Convert the output bits of all `chunks` to one list of integers per instance."""
    ends = np.cumsum([len(word) for word in circuit.outputs])
    words = np.split(np.concatenate(chunks, axis=1), ends[:-1])
    return [list(row) for row in zip(*map(to_integers, words), strict=True)]


def encode_outputs(circuit: Circuit, rows: Sequence[Sequence[int]]) -> BoolArray:
    columns = zip(np.array(rows, object).T, circuit.outputs, strict=True)
    return np.concatenate([to_bits(values, len(word)) for values, word in columns])


def compute_ideal_outputs(
    inputs: Mapping[str, InputGroups | None], *, circuit: Circuit, batch: int
) -> Any:
    groups = {
        g: values for party_groups in inputs.values() for g, values in (party_groups or {}).items()
    }
    chunks = []
    for chunk in split_batch(circuit, batch, 1024):
        bits = encode_inputs(circuit, groups, chunk)
        chunks.append(np.concatenate(evaluate_plaintext(circuit, *(bits[g] for g in sorted(bits)))))
    outputs = decode_outputs(circuit, chunks)
    return {party: outputs for party, party_groups in inputs.items() if party_groups is not None}


def format_report(outputs: Mapping[str, Any], *, circuit: Circuit, listed: bool) -> dict[str, Any]:
    digits = [(len(word) + 3) // 4 for word in circuit.outputs]
    rows = [
        [f"0x{value:0{width}x}" for value, width in zip(row, digits, strict=True)]
        for row in next(iter(outputs.values()))[: None if listed else 1]
    ]
    return {"values": rows if listed else rows[0]}


def get_domain(*, circuit: Circuit, batch: int, owners: Sequence[str]) -> dict[str, Any]:
    def draw_inputs(holder: str, tape: Tape) -> InputGroups:
        party_groups = [group for group, owner in enumerate(owners) if owner == holder]
        return {g: [tape.bits(circuit.input_widths[g]) for _ in range(batch)] for g in party_groups}

    return {holder: functools.partial(draw_inputs, holder) for holder in owners}
