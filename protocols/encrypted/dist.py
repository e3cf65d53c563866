"""Dist([X], [Y]) = [Σ(xᵢ − yᵢ)²], along the last axis. Two rounds, which are Mult's."""

import numpy as np

from actors import Party
from protocols.crypto.paillier import BigIntArray, Ciphertexts
from protocols.encrypted import mult
from protocols.encrypted.servers import Assistant, Calculator, create_paillier_block


def compute_plaintext(x: BigIntArray, y: BigIntArray) -> BigIntArray:
    return np.asarray(((x - y) ** 2).sum(axis=-1), object)


DIST = create_paillier_block("dist", compute_plaintext)


@DIST.role
async def assistant(me: Party, side: Assistant, x: Ciphertexts, y: Ciphertexts, /) -> Ciphertexts:
    """Return an encryption of Σ(x − y)² along the last axis. `x` and `y` broadcast."""
    differences = x - y
    squares = await mult.assistant(me, side, differences, differences)
    return squares.sum(axis=-1)


@DIST.role
async def calculator(me: Party, side: Calculator, /) -> None:
    """Run the key holder's side, which is that of Mult."""
    await mult.calculator(me, side)


# Dist sends only Mult's messages. The simulator's `shape` is that of x − y.
simulate_assistant = mult.simulate_assistant
simulate_calculator = mult.simulate_calculator
