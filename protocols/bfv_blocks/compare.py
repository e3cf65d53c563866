"""Compare(E(a), E(b)) tells one side whether a ≤ b, for values below 2^bits.

S masks a and b, and C decrypts them and forms 2^bits + b − a under the masks. A garbled circuit
takes the masks off, mod t, and gives the top bit. The subtraction is left to C because a and b may
lie in different slots. t must be above 2^(bits + 1).
"""

import functools
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from actors import Block, Misuse, Party, count
from protocols.bfv_blocks.roles import BfvClient, BfvServer, get_block_peers, split_ideal_inputs
from protocols.circuits import Circuit, integers
from protocols.crypto.bfv import BfvCiphertexts, Residues
from protocols.crypto.bits import BoolArray, to_bits
from protocols.yao.simulated import SimulatedGarbler

COMPARISONS_PER_CHUNK = 8192


def compute_plaintext(a: Residues, b: Residues) -> BoolArray:
    return a <= b


def _compute_ideal_outputs(inputs: Mapping[str, Any], *, to: str) -> dict[str, BoolArray]:
    side, _, operands = split_ideal_inputs(inputs)
    return {to: compute_plaintext(*map(side.key.decrypt_array, operands))}


COMPARE = Block("compare", _compute_ideal_outputs, among=get_block_peers)


@COMPARE.role
async def run_server(
    me: Party, side: BfvServer, a: BfvCiphertexts, b: BfvCiphertexts, /, *, bits: int, to: str
) -> BoolArray | None:
    """Return a ≤ b elementwise if `to` is this party, and otherwise None."""
    r1, r2 = await side.send_masked(me, BfvCiphertexts.stack([a, b]))
    return await compare_masked(me, side, r1, r2, bits, to)


@COMPARE.role
async def run_client(me: Party, side: BfvClient, /, *, bits: int, to: str) -> BoolArray | None:
    a, b = await side.receive_and_decrypt(me, "masked")
    return await compare_masked(me, side, a, b, bits, to)


async def compare_masked(
    me: Party, side: BfvClient | BfvServer, a: Residues, b: Residues, bits: int, to: str
) -> BoolArray | None:
    """Reveal a ≤ b to party `to`. The client passes the masked values; the server, the masks."""
    count("comparison", a.size)
    yao, t = side.yao, side.scheme.t
    offset = 1 << bits if yao.is_garbler else 0
    differences = (b - a + offset) % t

    async def compare_chunk(me: Party, start: int) -> Any:
        share_bits = to_bits(
            differences.reshape(-1)[start : start + COMPARISONS_PER_CHUNK], t.bit_length()
        )
        ((top_bit,),) = await yao.run(
            me, _build_comparison_circuit(t, bits), *await yao.inputs(me, share_bits)
        )
        return await yao.reveal(me, top_bit, to)

    chunks = await me.stream(compare_chunk, range(0, a.size, COMPARISONS_PER_CHUNK))
    return np.concatenate(chunks).reshape(a.shape) if to == me.name else None


@functools.cache
def _build_comparison_circuit(t: int, bits: int) -> Circuit:
    if t <= 2 << bits:
        raise Misuse(f"values of {bits} bits cannot be compared mod {t}. Use a larger scheme")
    widths = [t.bit_length()] * 2
    return Circuit.build(lambda u, r: [[integers.subtract_mod(u, r, t)[bits]]], *widths)


async def simulate_client(
    me: Party,
    side: BfvClient,
    shape: tuple[int, ...],
    *,
    bits: int,
    result: BoolArray | None = None,
) -> None:
    """Simulate S's view: random tables and, if S learns `result`, bits that decode to it."""
    yao, width = side.yao, side.scheme.t.bit_length()
    assert isinstance(yao, SimulatedGarbler)
    # The operands are encryptions of zero, so these are S's masks.
    masked = await side.receive_and_decrypt(me, "masked")

    async def simulate_chunk(me: Party, start: int) -> None:
        chunk = slice(start, start + COMPARISONS_PER_CHUNK)
        masks = (masked[1] - masked[0]).reshape(-1, math.prod(shape))[0, chunk] % side.scheme.t
        evaluator_labels = await yao.encode_evaluator_input(me, to_bits(masks, width))
        garbler_labels = await yao.encode_garbler_input(me, evaluator_labels.shape[:-1])
        ((top_bit,),) = await yao.run(
            me, _build_comparison_circuit(side.scheme.t, bits), garbler_labels, evaluator_labels
        )
        if result is None:
            await me.recv(side.peer, "colours")
        else:
            await yao.force_output(me, top_bit, result.reshape(-1)[chunk])

    await me.stream(simulate_chunk, range(0, math.prod(shape), COMPARISONS_PER_CHUNK))
