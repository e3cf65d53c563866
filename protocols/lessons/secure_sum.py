"""Every party learns the sum of all inputs mod q, and no coalition learns more."""

from actors import Party, Protocol


async def secure_sum(me: Party, x: int, *, q: int = 2**32) -> int:
    for peer in me.peers:
        share = me.tape.below(q)
        await me.send(peer, "share", share, mod=q)
        x -= share
    partial: int = (x + sum(await me.gather("share"))) % q
    await me.broadcast("partial", partial, mod=q)
    others: list[int] = await me.gather("partial")
    return (partial + sum(others)) % q


def total(inputs: dict[str, int], *, q: int) -> int:
    return sum(inputs.values()) % q


protocol = Protocol(secure_sum, ideal=total, domain=lambda *, q: range(q))
