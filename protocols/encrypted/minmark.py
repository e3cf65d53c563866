"""MinMark([d₁..dₖ]) = [f₁..fₖ], where only the first minimum has f = 1. Four rounds.

The d are along the last axis, and lie in 0..2^bits − 1. `garbled_evaluation` has the conversions.
"""

import functools

import numpy as np

from actors import Party
from protocols.circuits import Circuit, Word, integers
from protocols.crypto.block_arrays import BlockArray
from protocols.crypto.paillier import BigIntArray, Ciphertexts
from protocols.encrypted import garbled_evaluation
from protocols.encrypted.servers import Assistant, Calculator, Shape, create_paillier_block
from protocols.yao import Yao


def compute_plaintext(values: BigIntArray) -> BigIntArray:
    return np.where(np.equal.outer(values.argmin(axis=-1), np.arange(values.shape[-1])), 1, 0)


MINMARK = create_paillier_block("minmark", compute_plaintext)


@MINMARK.role
async def assistant(
    me: Party, side: Assistant, values: Ciphertexts, /, *, bits: int
) -> Ciphertexts:
    """Return an encrypted one-hot vector that marks the first minimum along the last axis."""
    return await garbled_evaluation.run_assistant(
        me, side, _create_computation(values.shape, bits), values
    )


@MINMARK.role
async def calculator(me: Party, side: Calculator, shape: Shape, /, *, bits: int) -> None:
    """Run the key holder's side. `shape` is that of the assistant's `values`."""
    await garbled_evaluation.run_calculator(me, side, _create_computation(shape, bits))


async def _run_circuits(me: Party, yao: Yao, values: BlockArray) -> BlockArray:
    d = np.moveaxis(values, -2, 0)
    with me.span("argmin"):
        (index,) = await yao.run(me, _build_argmin_circuit(len(d), len(values)), *d)
    with me.span("equality"):
        return np.stack(
            await yao.run(me, _build_one_hot_circuit(len(d), len(index)), index), axis=-2
        )


@functools.cache
def _build_argmin_circuit(k: int, bits: int) -> Circuit:
    return Circuit.build(lambda *d: [integers.argmin(d)], *[bits] * k)


@functools.cache
def _build_one_hot_circuit(k: int, bits: int) -> Circuit:
    def build_gates(index: Word) -> list[Word]:
        return [[integers.equal(integers.constant(j, bits), index)] for j in range(k)]

    return Circuit.build(build_gates, bits)


def _create_computation(shape: Shape, bits: int) -> garbled_evaluation.GarbledComputation:
    return garbled_evaluation.GarbledComputation(_run_circuits, shape, bits, shape, result_bits=1)


async def simulate_assistant(me: Party, side: Assistant, shape: Shape, *, bits: int) -> None:
    await garbled_evaluation.simulate_assistant(me, side, _create_computation(shape, bits))


async def simulate_calculator(me: Party, side: Calculator, shape: Shape, *, bits: int) -> None:
    await garbled_evaluation.simulate_calculator(me, side, _create_computation(shape, bits))
