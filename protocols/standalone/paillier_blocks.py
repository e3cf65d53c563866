"""Mult, Dist, MinMark and Div as standalone protocols, in which C learns the result.

So that neither party knows an operand, each is split between them beforehand: AS holds a long
mask and C the masked value. C encrypts its part, and AS takes the mask off.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from actors import BadInput, Instance, Knowledge, Misuse, Party, Protocol, Tape
from protocols.crypto.paillier import BigIntArray, draw_integers, to_bigint_array, zeros
from protocols.crypto.security_parameters import SAFE_KEY_BITS, compute_mask_margin_bits
from protocols.encrypted import dist, div, minmark, mult
from protocols.encrypted.keys import KeyBits
from protocols.encrypted.servers import AS, Assistant, C, Calculator, Shape
from protocols.yao.simulated import SimulatedGarbler

OperandBits = Annotated[int, Meta(ge=1, le=64, description="the width of an operand")]
Operand = Annotated[
    int | list[int | list[int]], Meta(extra={"give": "an integer, or a list such as [3, 1, 2]"})
]
Operands = list[BigIntArray]


@dataclass(frozen=True)
class PaillierTask:
    block: ModuleType
    shape: Shape  # of every operand
    bits: int
    key_bits: int

    @property
    def is_garbled(self) -> bool:
        """A block with circuits needs to know its operands' shape and width."""
        return self.block in (minmark, div)

    @property
    def keyword_arguments(self) -> dict[str, int]:
        return {"bits": self.bits} if self.is_garbled else {}

    @property
    def shape_arguments(self) -> list[Shape]:
        return [self.shape] if self.is_garbled else []


async def run_calculator(me: Party, masked: Operands, *, task: PaillierTask) -> Any:
    side = await Calculator.connect(me, AS, task.key_bits, circuits=task.is_garbled)
    with me.span("input"):
        await me.send(AS, "operands", side.key.encrypt(np.stack(masked), me.tape))
    await task.block.calculator(me, side, *task.shape_arguments, **task.keyword_arguments)
    with me.span("output"):
        return (await side.open(me, signed=True)).tolist()


async def run_assistant(me: Party, masks: Operands, *, task: PaillierTask) -> None:
    side = await Assistant.connect(me, C, circuits=task.is_garbled)
    with me.span("input"):
        stacked = await side.receive(me, "operands")
        operands = [stacked[index] - mask for index, mask in enumerate(masks)]
    result = await task.block.assistant(me, side, *operands, **task.keyword_arguments)
    with me.span("output"):
        await side.open(me, result)


def compute_ideal_outputs(inputs: Mapping[str, Operands], *, task: PaillierTask) -> dict[str, Any]:
    return {C: to_bigint_array(task.block.compute_plaintext(*_unmask_operands(inputs))).tolist()}


def _unmask_operands(inputs: Mapping[str, Operands]) -> Operands:
    return [
        to_bigint_array(masked - mask) for masked, mask in zip(inputs[C], inputs[AS], strict=True)
    ]


async def simulate_calculator(me: Party, known: Knowledge, *, task: PaillierTask) -> None:
    side = await Calculator.connect(
        me, AS, task.key_bits, circuits=task.is_garbled, garbler=SimulatedGarbler
    )
    operands = zeros((len(known.inputs[AS]), *task.shape))
    await me.send(AS, "operands", side.key.encrypt(operands, me.tape))
    await task.block.simulate_calculator(me, side, *task.shape_arguments, **task.keyword_arguments)
    await side.receive(me, "result")


async def simulate_assistant(me: Party, known: Knowledge, *, task: PaillierTask) -> None:
    side = await Assistant.connect(me, C, circuits=task.is_garbled)
    await side.receive(me, "operands")
    await task.block.simulate_assistant(me, side, task.shape, **task.keyword_arguments)
    await side.open(me, side.key.encrypt_trivially(known.outputs[C]))


def generate_worlds(
    inputs: Mapping[str, Operands], corrupt: frozenset[str], *, task: PaillierTask
) -> Iterator[tuple[Any, Any]]:
    """Change the honest party's part, so that the operands change and perhaps not the result."""
    operands, max_value = _unmask_operands(inputs), (1 << task.bits) - 1

    def build_world(*values: Any) -> dict[str, Operands]:
        changed = [to_bigint_array(value + zeros(task.shape)) for value in values][: len(operands)]
        if C in corrupt:
            return {
                **inputs,
                AS: [to_bigint_array(a - b) for a, b in zip(inputs[C], changed, strict=True)],
            }
        return {
            **inputs,
            C: [to_bigint_array(a + b) for a, b in zip(inputs[AS], changed, strict=True)],
        }

    alternating = (
        np.arange(task.shape[-1]).astype(object) % 2 * max_value if task.shape else max_value
    )
    yield build_world(0, 0, 0), build_world(alternating, max_value, max_value)
    yield build_world(alternating, 0, 0), build_world(max_value - alternating, max_value, 0)
    yield build_world(0, 0, 0), build_world(max_value, max_value, max_value)
    yield build_world(0, max_value, 0), build_world(max_value, 0, 0)
    yield build_world(1, 1, 0), build_world(max_value, max_value, 0)
    yield build_world(0, 1, 0), build_world(max_value - 1, max_value, 0)


def _build_instance(
    block: ModuleType, arguments: Mapping[str, Any], bits: int, key_bits: int, tape: Tape
) -> Instance:
    try:
        operands = list(
            np.broadcast_arrays(*(to_bigint_array(value) for value in arguments.values()))
        )
    except (ValueError, Misuse):
        raise BadInput(f"{' and '.join(arguments)} must have rows and shapes that match.") from None
    if not operands[0].size or (block in (dist, minmark) and not operands[0].ndim):
        raise BadInput(f"{' and '.join(arguments)} must hold a list of at least one integer.")
    if block is dist and len({np.shape(value)[-1:] for value in arguments.values()}) > 1:
        raise BadInput("x and y must have the same number of coordinates.")
    task = PaillierTask(block, operands[0].shape, bits, key_bits)
    max_value = (1 << bits) - 1
    for name, values in zip(arguments, operands, strict=True):
        min_value = 1 if block is div and name == "y" else 0 if task.is_garbled else -max_value
        value = next((value for value in values.flat if not min_value <= value <= max_value), None)
        if value is not None:
            advice = "Change it, or raise bits" if abs(value) > max_value else "Change it"
            raise BadInput(
                f"{name} = {value} is outside {min_value}..{max_value}, the range of an input "
                f"of C and AS at bits = {bits}. {advice}."
            )
    if block is div:
        operands.append(zeros(task.shape))  # Div's `otherwise`
    bound = 2 << bits + compute_mask_margin_bits(len(operands) * operands[0].size)
    masks = [draw_integers(task.shape, bound, tape) for _ in operands]
    masked = [to_bigint_array(values + mask) for values, mask in zip(operands, masks, strict=True)]
    return Instance({C: masked, AS: masks}, {"task": task})


def _create_binary_protocol(name: str, block: ModuleType) -> Protocol:
    def prepare_instance(
        *,
        x: Operand,
        y: Operand,
        bits: OperandBits = 32,
        key_bits: KeyBits = SAFE_KEY_BITS,
        tape: Tape,
    ) -> Instance:
        return _build_instance(block, {"x": x, "y": y}, bits, key_bits, tape)

    return _create_protocol(name, prepare_instance)


def _prepare_minmark(
    *, values: Operand, bits: OperandBits = 32, key_bits: KeyBits = SAFE_KEY_BITS, tape: Tape
) -> Instance:
    return _build_instance(minmark, {"values": values}, bits, key_bits, tape)


def _create_protocol(name: str, prepare: Any) -> Protocol:
    return Protocol(
        {C: run_calculator, AS: run_assistant},
        name=name,
        ideal=compute_ideal_outputs,
        prepare=prepare,
        public=("bits", "key_bits"),
        report=lambda outputs: {"value": outputs[C]},
        simulator={C: simulate_calculator, AS: simulate_assistant},
        worlds=generate_worlds,
    )


mult_protocol = _create_binary_protocol("mult", mult)
dist_protocol = _create_binary_protocol("dist", dist)
div_protocol = _create_binary_protocol("div", div)
minmark_protocol = _create_protocol("minmark", _prepare_minmark)
