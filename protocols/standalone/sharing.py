"""Each arithmetic block as a standalone protocol. Every holder has a value and learns the result.

Until the output, a coalition sees only values under fresh masks. So in the simulation the honest
parties run on zeros, and one of them then corrects its share of the output.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from actors import BadInput, Instance, Knowledge, Party, Protocol
from protocols.dataset.partitioning import make_party_names
from protocols.sharing import beaver, comparison, division, setup
from protocols.sharing.group import HolderGroup
from protocols.sharing.setup import DEALER, MAX_HOLDERS, TripleSource
from protocols.sharing.values import Share

Operation = Literal["multiply", "less", "argmin", "divide"]
ValueBits = Annotated[int, Meta(ge=1, le=31, description="the width of a value")]


async def _run_operation(
    me: Party, group: HolderGroup, own_value: int | None, operation: str, bits: int
) -> Share:
    values = group.share(
        me, [(own_value or 0) if party == me.name else 0 for party in group.holders], 2 * bits + 1
    )
    x, y = values[:1], values[1:2]
    with me.span(operation):
        if operation == "multiply":
            return await beaver.multiply(me, group, x, y)
        if operation == "divide":
            widths = {"quotient_bits": bits, "divisor_bits": bits}
            return await division.divide(me, group, x, y, **widths, otherwise=x * 0)
        if operation == "less":
            flags = await comparison.is_negative(me, group, (x - y).narrow_ring(bits + 1))
            return await beaver.b2a(me, group, flags, 1)
        flags = await comparison.argmin(me, group, values.narrow_ring(bits + 1))
        return ((await beaver.b2a(me, group, flags, 4)) * np.arange(len(flags))).sum()[None]


async def _run_holder(
    me: Party, own_value: int | None, *, operation: Operation, bits: int
) -> int | None:
    group = await setup.connect(me)
    result = await _run_operation(me, group, own_value, operation, bits)
    with me.span("output"):
        value = await group.reveal(me, result)
    return None if value is None else int(value[0])


def _compute_ideal_outputs(inputs: Mapping[str, Any], *, operation: Operation) -> dict[str, int]:
    holder_inputs = {party: value for party, value in inputs.items() if party != DEALER}
    x, y, *_ = values = [holder_inputs[party] for party in make_party_names(len(holder_inputs))]
    results = {
        "multiply": x * y,
        "less": int(x < y),
        "argmin": values.index(min(values)),
        "divide": x // y if y else 0,
    }
    return dict.fromkeys(holder_inputs, results[operation])


async def _simulate_party(me: Party, known: Knowledge, *, operation: Operation, bits: int) -> None:
    group = await setup.connect(me)
    result = await _run_operation(me, group, 0, operation, bits)
    is_correcting_party = me.name == known.honest[0] and not group.is_dealer
    if is_correcting_party and (output := setup.get_holder_output(known)) is not None:
        zero_inputs = dict.fromkeys(known.honest, 0) | dict(known.inputs)
        correction = (
            output - _compute_ideal_outputs(zero_inputs, operation=operation)[me.name]
        ) % 2**64
        result = result.map(lambda own: own + np.uint64(correction))
    await group.reveal(me, result)


def _prepare_instance(
    *, operation: Operation, values: list[int], bits: ValueBits = 16, triples: TripleSource = "ot"
) -> Instance:
    if not 2 <= len(values) <= MAX_HOLDERS:
        raise BadInput(f"values has one number for each of 2 to {MAX_HOLDERS} parties.")
    inputs = dict(zip(make_party_names(len(values)), values, strict=True))
    if party := next((party for party, value in inputs.items() if value >> bits), None):
        raise BadInput(f"values: {party}'s {inputs[party]} is outside 0..{2**bits - 1}.")
    return Instance(
        {**inputs, **setup.get_dealer_inputs(triples)}, {"operation": operation, "bits": bits}
    )


sharing_protocol = Protocol(
    _run_holder,
    name="sharing",
    ideal=_compute_ideal_outputs,
    prepare=_prepare_instance,
    public=("operation", "bits", "triples"),
    report=lambda outputs: {"value": outputs["P1"]},
    domain=lambda *, bits: range(1 << bits),
    simulator=_simulate_party,
)
