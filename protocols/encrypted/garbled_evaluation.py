"""Evaluate garbled circuits on Paillier ciphertexts, for MinMark and Div. Four rounds.

1. AS adds a mask to each value, and C decrypts: these are additive shares.
2. A2Y, and then the block's own circuits.
3. Y2A: a circuit adds a second mask of AS's, and C learns the sum.
4. C encrypts the sum, and AS subtracts its mask.

The paper shares values mod N, but A2Y and Y2A work mod 2^w. So the masks here are statistical:
they are longer than the values and never wrap mod N, which makes them shares in both rings.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from actors import Misuse, Party, note
from protocols.crypto.bits import BoolArray, to_bits, to_integers
from protocols.crypto.block_arrays import BlockArray
from protocols.crypto.paillier import BigIntArray, Ciphertexts, draw_integers, zeros
from protocols.encrypted.servers import Assistant, Calculator, Shape
from protocols.sharing.conversions import a2y, build_adder_circuit
from protocols.sharing.values import Share, to_ring_words
from protocols.yao import Yao


@dataclass(frozen=True)
class GarbledComputation:
    """Circuits from an array of `bits`-bit values to an array of `result_bits`-bit values."""

    run_circuits: Callable[[Party, Yao, BlockArray], Awaitable[BlockArray]]
    shape: Shape
    bits: int
    result_shape: Shape
    result_bits: int


async def run_assistant(
    me: Party, side: Assistant, computation: GarbledComputation, values: Ciphertexts
) -> Ciphertexts:
    """Return encryptions of the results on `values`. Raise `Misuse` if the key is too short."""
    if max(computation.bits, computation.result_bits) + side.mask_margin_bits + 1 >= side.key.bits:
        raise Misuse(
            f"masked values of {computation.bits} bits do not fit a key of {side.key.bits} bits"
        )
    width = computation.result_bits + side.mask_margin_bits
    masks = draw_integers(computation.shape, 1 << computation.bits + side.mask_margin_bits, me.tape)
    result_masks = draw_integers(computation.result_shape, 1 << width, me.tape)
    await me.send(side.peer, "masked values", values + masks)  # sending re-randomises
    share = -Share(to_ring_words(masks), False, computation.bits)
    await _run_circuits(me, side, computation, share, to_bits(result_masks, width))
    return await side.receive(me, "masked results") - result_masks


async def run_calculator(me: Party, side: Calculator, computation: GarbledComputation) -> None:
    masked = side.key.decrypt(await side.receive(me, "masked values"))
    results = await _compute_masked_results(me, side, computation, masked)
    note("masked results", results, mod=2 << computation.result_bits + side.mask_margin_bits)
    await me.send(side.peer, "masked results", side.key.encrypt(results, me.tape))


async def _compute_masked_results(
    me: Party, side: Calculator, computation: GarbledComputation, masked: BigIntArray
) -> BigIntArray:
    mask_shape = computation.result_bits + side.mask_margin_bits, *computation.result_shape
    bits = await _run_circuits(
        me, side, computation, Share(to_ring_words(masked), True, computation.bits), mask_shape
    )
    assert bits is not None
    return to_integers(bits)


async def _run_circuits(
    me: Party,
    side: Assistant | Calculator,
    computation: GarbledComputation,
    share: Share,
    masks: BoolArray | Shape,
) -> BoolArray | None:
    """Run steps 2 and 3. C gets the masked result bits, and passes only the shape of `masks`."""
    yao, width = side.yao, computation.result_bits + side.mask_margin_bits
    with me.span("Y2A"):  # its OTs travel with those of A2Y, which saves two rounds
        mask_labels = await yao.encode_evaluator_input(me, masks)
    with me.span("A2Y"):
        labels = await a2y(me, yao, share)
    results = await computation.run_circuits(me, yao, labels)
    with me.span("Y2A"):
        circuit = build_adder_circuit(computation.result_bits, width, carry=True)
        (total,) = await yao.run(me, circuit, results, mask_labels)
        return await yao.reveal(me, total, to=me.name if yao.is_garbler else side.peer)


async def simulate_assistant(me: Party, side: Assistant, computation: GarbledComputation) -> None:
    """Simulate C's view: encryptions of the masks alone, OTs on them, and a masked constant."""
    await run_assistant(me, side, computation, side.key.encrypt_trivially(zeros(computation.shape)))


async def simulate_calculator(me: Party, side: Calculator, computation: GarbledComputation) -> None:
    """Simulate AS's view: random tables and encrypted zeros. `side.yao` is a simulated garbler."""
    await side.receive(me, "masked values")
    await _compute_masked_results(me, side, computation, zeros(computation.shape))
    await me.send(
        side.peer, "masked results", side.key.encrypt(zeros(computation.result_shape), me.tape)
    )
