"""Mult([x], [y]) = [xy], elementwise and mod N. Two rounds.

C sees only x and y under masks that are uniform mod N, and AS only ciphertexts.
"""

from actors import Party
from protocols.crypto.paillier import BigIntArray, Ciphertexts, zeros
from protocols.encrypted.servers import Assistant, Calculator, Shape, create_paillier_block


def compute_plaintext(x: BigIntArray, y: BigIntArray) -> BigIntArray:
    return x * y


MULT = create_paillier_block("mult", compute_plaintext)


@MULT.role
async def assistant(me: Party, side: Assistant, x: Ciphertexts, y: Ciphertexts, /) -> Ciphertexts:
    """Return an encryption of x·y mod N. `x` and `y` broadcast."""
    x, y = Ciphertexts.broadcast_arrays(x, y)
    n = side.key.n
    rx = side.key.draw_plaintexts(x.shape, me.tape)
    ry = side.key.draw_plaintexts(x.shape, me.tape)
    await me.send(side.peer, "x + rx", x + rx)  # sending re-randomises
    await me.send(side.peer, "y + ry", y + ry)
    h = await side.receive(me, "h")
    return h + x * (n - ry) + y * (n - rx) - rx * ry


@MULT.role
async def calculator(me: Party, side: Calculator, /) -> None:
    """Decrypt the masked operands, and send back an encryption of their product."""
    masked_x = side.key.decrypt(await side.receive(me, "x + rx"))
    masked_y = side.key.decrypt(await side.receive(me, "y + ry"))
    await me.send(side.peer, "h", side.key.encrypt(masked_x * masked_y, me.tape))


async def simulate_assistant(me: Party, side: Assistant, shape: Shape) -> None:
    """Simulate C's view: encryptions of uniform values."""
    for label in ("x + rx", "y + ry"):
        await me.send(
            side.peer, label, side.key.encrypt(side.key.draw_plaintexts(shape, me.tape), me.tape)
        )
    await side.receive(me, "h")


async def simulate_calculator(me: Party, side: Calculator) -> None:
    """Simulate AS's view: encryptions of zero."""
    masked = await side.receive(me, "x + rx")
    await side.receive(me, "y + ry")
    await me.send(side.peer, "h", side.key.encrypt(zeros(masked.shape), me.tape))
