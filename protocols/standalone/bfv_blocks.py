"""Distance, Compare and getOrder as standalone protocols. C has the operands.

S has no input, so the simulator of C's view is S's own role.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta

from actors import BadInput, Instance, Knowledge, Party, Protocol
from protocols.bfv_blocks import compare, distance, get_order
from protocols.bfv_blocks.roles import BfvClient, BfvServer, C, S
from protocols.crypto.bfv import (
    MAX_PLAINTEXT_BITS,
    BfvParameters,
    Residues,
    find_plaintext_modulus,
    get_seal_version,
)
from protocols.yao.simulated import SimulatedGarbler

BfvOperandBits = Annotated[
    int, Meta(ge=1, le=MAX_PLAINTEXT_BITS - 3, description="the width of an operand")
]
OperandList = Annotated[list[int], Meta(min_length=1, max_length=256)]


@dataclass(frozen=True)
class BfvTask:
    block: ModuleType
    shape: tuple[int, int]  # of the operands, each a row
    bits: int
    scheme: BfvParameters
    to: str  # the party that learns the result

    @property
    def sort_parameters(self) -> dict[str, Any]:
        return {"sizes": [self.shape[1]], "count": self.shape[1], "bits": self.bits}


async def run_client(me: Party, operands: Residues, *, task: BfvTask) -> Any:
    side = await BfvClient.connect_to_server(me, S, task.scheme)
    await _upload_operands(me, side, operands, task)
    if task.block is compare:
        return np.asarray(await compare.run_client(me, side, bits=task.bits, to=task.to)).tolist()
    if task.block is distance:
        await distance.run_client(me, side)
        return (await side.receive_and_decrypt(me, "result")).item()
    order = await get_order.run_client(me, side, **task.sort_parameters)
    values = await side.receive_and_decrypt(me, "result")
    return {"value": values.ravel().tolist(), "order": order.ravel().tolist()}


async def _upload_operands(me: Party, side: BfvClient, operands: Residues, task: BfvTask) -> None:
    with me.span("input"):
        for part in operands.reshape(-1, 1) if task.block is distance else [operands]:
            await side.send_encrypted(me, "operands", part)


async def run_server(me: Party, *, task: BfvTask) -> Any:
    side, l = await BfvServer.connect_to_client(me, C, task.scheme), task.shape[1]
    if task.block is distance:
        coordinates = [await side.receive_ciphertexts(me, "operands") for _ in range(2 * l)]
        await me.send(
            C, "result", await distance.run_server(me, side, coordinates[:l], coordinates[l:])
        )
        return None
    operands = await side.receive_ciphertexts(me, "operands")
    if task.block is compare:
        flags = await compare.run_server(
            me, side, operands[0], operands[1], bits=task.bits, to=task.to
        )
        return np.asarray(flags).tolist()
    await me.send(
        C, "result", await get_order.run_server(me, side, operands, **task.sort_parameters)
    )
    return None


def compute_ideal_outputs(inputs: Mapping[str, Residues], *, task: BfvTask) -> dict[str, Any]:
    if task.block is not get_order:
        return {task.to: task.block.compute_plaintext(*inputs[C]).tolist()}
    (values,) = inputs[C]
    order = get_order.compute_plaintext(values, [len(values)], len(values)).ravel()
    return {C: {"value": values[order].tolist(), "order": order.tolist()}}


async def simulate_client(me: Party, known: Knowledge, *, task: BfvTask) -> None:
    side = await BfvClient.connect_to_server(me, S, task.scheme, SimulatedGarbler)
    await _upload_operands(me, side, np.zeros(task.shape, np.int64), task)
    if task.block is compare:
        result = np.array(known.outputs[S]) if task.to == S else None
        await compare.simulate_client(me, side, task.shape[1:], bits=task.bits, result=result)
        return
    if task.block is get_order:
        await get_order.simulate_client(me, side, 1, **task.sort_parameters)
    await me.recv(S, "result")


async def simulate_server(me: Party, known: Knowledge, *, task: BfvTask) -> None:
    await run_server(me, task=task)


def generate_worlds(
    inputs: Any, corrupt: frozenset[str], *, task: BfvTask
) -> Iterator[tuple[Any, Any]]:
    descending = (1 << task.bits) - 1 >> np.arange(np.prod(task.shape)).reshape(task.shape) % 60
    yield {C: np.zeros(task.shape, np.int64)}, {C: descending}
    yield {C: np.zeros(task.shape, np.int64)}, {C: np.sort(descending, axis=0)}


def _build_instance(
    block: ModuleType, arguments: Mapping[str, Any], bits: int, to: str = C
) -> Instance:
    operands = [value if isinstance(value, list) else [value] for value in arguments.values()]
    if len(set(map(len, operands))) > 1:
        raise BadInput("x and y must be equally long.")
    for name, values in zip(arguments, operands, strict=True):
        value = next((value for value in values if value >> bits), None)
        if value is not None:
            advice = "Change it, or raise bits" if value > 0 else "Change it"
            raise BadInput(
                f"{name} = {value} is outside 0..{(1 << bits) - 1}, the range of C's input at "
                f"bits = {bits}. {advice}."
            )
    length = len(operands[0])
    term_count = length if block is distance else 1
    max_value = length * ((1 << bits) - 1) ** 2 if block is distance else 4 << bits
    if find_plaintext_modulus(max_value) >> MAX_PLAINTEXT_BITS:
        max_bits = (MAX_PLAINTEXT_BITS - length.bit_length()) // 2
        raise BadInput(
            f"the distance may not fit BFV's {MAX_PLAINTEXT_BITS} bits. Set bits = {max_bits}."
        )
    task = BfvTask(
        block,
        (len(operands), length),
        bits,
        BfvParameters.from_max_value(max_value, term_count),
        to,
    )
    return Instance({C: np.array(operands), S: None}, {"task": task})


def _prepare_distance(*, x: OperandList, y: OperandList, bits: BfvOperandBits = 24) -> Instance:
    return _build_instance(distance, {"x": x, "y": y}, bits)


def _prepare_compare(
    *,
    x: int | OperandList,
    y: int | OperandList,
    bits: BfvOperandBits = 32,
    to: Literal["C", "S"] = "C",
) -> Instance:
    return _build_instance(compare, {"x": x, "y": y}, bits, to)


def _prepare_get_order(*, values: OperandList, bits: BfvOperandBits = 32) -> Instance:
    return _build_instance(get_order, {"values": values}, bits)


def _format_report(outputs: Mapping[str, Any], *, task: BfvTask) -> dict[str, Any]:
    output = outputs[task.to]
    return output if isinstance(output, dict) else {"value": output}


def _create_protocol(name: str, prepare: Any) -> Protocol:
    return Protocol(
        {C: run_client, S: run_server},
        name=name,
        ideal=compute_ideal_outputs,
        prepare=prepare,
        public=("bits", "to"),
        report=_format_report,
        simulator={C: simulate_client, S: simulate_server},
        worlds=generate_worlds,
        versions=lambda: {"seal_version": get_seal_version()},
    )


distance_protocol = _create_protocol("distance", _prepare_distance)
compare_protocol = _create_protocol("compare", _prepare_compare)
get_order_protocol = _create_protocol("get-order", _prepare_get_order)
