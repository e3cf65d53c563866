"""A masked running total goes once around a ring, in n + 1 rounds and 2n − 1 messages.

No single party learns more than the sum. The two neighbours of a party together learn its input.
"""

from dataclasses import replace

from actors import Party
from protocols.lessons import secure_sum


async def ring_sum(me: Party, x: int, *, q: int = 2**32) -> int:
    ring, index = me.parties, me.parties.index(me.name)
    previous_party, next_party = ring[index - 1], ring[(index + 1) % len(ring)]
    if index > 0:
        await me.send(
            next_party, "running", (await me.recv(previous_party, "running") + x) % q, mod=q
        )
        return int(await me.recv(ring[0], "total"))
    mask = me.tape.below(q)
    await me.send(next_party, "running", (mask + x) % q, mod=q)
    total: int = (await me.recv(previous_party, "running") - mask) % q
    await me.broadcast("total", total, mod=q)
    return total


protocol = replace(secure_sum.protocol, roles=ring_sum, name="ring_sum")
