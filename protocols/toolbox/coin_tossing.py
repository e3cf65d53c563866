"""Coin tossing by commit and reveal, after Blum, "Coin Flipping by Telephone" (1981)."""

from actors import Party, Tape
from protocols.toolbox.broadcast import NONCE_BYTES
from protocols.toolbox.commitments import exchange_committed
from protocols.toolbox.hashing import hash_values


async def toss_coins(me: Party, *, session: bytes | None = None) -> Tape:
    """Return a public tape, equal for all parties and unpredictable if one of them is honest.

    Raises `Abort` if a party cheats. The last party to open sees the result first and can abort,
    so a retry after an abort lets it bias the coins.
    """
    seeds = await exchange_committed(me, "coin seed", me.tape.bytes(NONCE_BYTES), session=session)
    return Tape(hash_values("coins", list(seeds.values())))
