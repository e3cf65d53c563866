"""Every party learns the product of all inputs mod p, and no t of them learn more.

Ben-Or, Goldwasser and Wigderson (1988), with the degree reduction of Gennaro, Rabin and Rabin
(1998). It needs an honest majority and no computational assumption. Among n parties it takes
n + 1 rounds, each of n(n − 1) field elements.
"""

import math

from actors import Knowledge, Party, Protocol, note
from actors.errors import JointBadInput
from protocols.lessons import shamir


async def deal(me: Party, secret: int, *, t: int, p: int) -> list[int]:
    """Share every party's `secret`. Return this party's shares, in the order of `me.parties`."""
    shares = shamir.share(secret, me.tape, parties=len(me.parties), t=t, p=p)
    return await _exchange_values(me, "share", shares, p)


async def reduce_degree(me: Party, high: int, *, t: int, p: int) -> int:
    """Convert `high`, a share of degree 2t, to a fresh share of degree t of the same secret."""
    _check_majority(len(me.parties), t)
    with me.span("reduce degree"):
        return shamir.interpolate(dict(enumerate(await deal(me, high, t=t, p=p), 1)), p=p)


async def reveal(me: Party, share: int, *, p: int) -> int:
    shares = await _exchange_values(me, "opening", [share % p] * len(me.parties), p)
    secret = shamir.interpolate(dict(enumerate(shares, 1)), p=p)
    note("opened", secret, mod=p)
    return secret


async def bgw(me: Party, x: int, *, t: int = 1, p: int = 2**61 - 1) -> int:
    with me.span("input"):
        product, *factors = await deal(me, x, t=t, p=p)
    for factor in factors:
        product = await reduce_degree(me, product * factor, t=t, p=p)
    with me.span("output"):
        return await reveal(me, product, p=p)


async def _exchange_values(me: Party, label: str, values: list[int], p: int) -> list[int]:
    """Send `values[i]` to party i, and return the value received from each party."""
    value_by_party = dict(zip(me.parties, values, strict=True))
    for peer in me.peers:
        await me.send(peer, label, value_by_party[peer], mod=p)
    received: list[int] = await me.gather(label)
    received.insert(me.parties.index(me.name), value_by_party[me.name])
    return received


def _check_majority(parties: int, t: int) -> None:
    if 2 * t >= parties:
        advice = f", or set t to at most {(parties - 1) // 2}" if parties > 2 else ""
        raise JointBadInput(
            f"threshold t = {t} is too high to multiply: a product of shares has degree {2 * t}, "
            f"which takes {2 * t + 1} points to interpolate, and there are {parties} parties. "
            f"Add parties{advice}."
        )


def compute_product(inputs: dict[str, int], *, p: int) -> int:
    return math.prod(inputs.values()) % p


async def simulate_honest_party(me: Party, known: Knowledge, *, t: int, p: int) -> None:
    """Run one honest party on the product of all honest inputs, and the others on 1."""
    (product, *_) = known.outputs.values()
    honest_product = product and product * pow(math.prod(known.inputs.values()), -1, p)
    await bgw(me, honest_product if me.name == known.honest[0] else 1, t=t, p=p)


protocol = Protocol(
    bgw, ideal=compute_product, domain=lambda *, p: range(p), simulator=simulate_honest_party
)
