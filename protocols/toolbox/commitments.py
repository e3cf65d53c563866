"""Hash commitments, which are hiding and binding with SHA-256 as a random oracle.

Each is bound to a party and a session, so nobody can copy a peer's commitment and then its opening.
"""

from typing import Any

from actors import Abort, Party, Tape
from protocols.toolbox.broadcast import (
    NONCE_BYTES,
    copy_as_received,
    create_session,
    echo_broadcast,
)
from protocols.toolbox.hashing import hash_values


def commit(
    value: object, tape: Tape, *, party: str, session: bytes
) -> tuple[bytes, tuple[Any, bytes]]:
    """Return the 32-byte commitment of `party` to `value`, and its opening (value, nonce)."""
    opening = value, tape.bytes(NONCE_BYTES)
    return hash_values("commitment", session, party, *opening), opening


def verify_opening(commitment: object, opening: object, *, party: str, session: bytes) -> Any:
    """Return the value in `opening`. Raises `Abort` unless `party` committed to it in `session`."""
    match commitment, opening:
        case bytes(), (value, bytes() as nonce):
            if commitment == hash_values("commitment", session, party, value, nonce):
                return value
    raise Abort(f"{party}'s opening does not match its commitment")


async def exchange_committed(
    me: Party, label: str, value: object, *, mod: int | None = None, session: bytes | None = None
) -> dict[str, Any]:
    """Return every party's `value`, none of which can depend on another. Raises `Abort`.

    It takes three rounds, and two more to create a `session` if none is given.
    """
    if session is None:
        session = await create_session(me)
    session = hash_values("exchange", session, label)
    own_value = copy_as_received(value, mod)
    commitment, (_, nonce) = commit(own_value, me.tape, party=me.name, session=session)
    commitments = await echo_broadcast(me, f"{label} commitment", commitment)
    await me.broadcast(f"{label} opening", (value, nonce), mod=mod)
    values = dict.fromkeys(me.parties, own_value)
    for peer in me.peers:
        opening = await me.recv(peer, f"{label} opening")
        values[peer] = verify_opening(commitments[peer], opening, party=peer, session=session)
    return values
