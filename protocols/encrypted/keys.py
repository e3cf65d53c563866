"""Generate a Paillier key pair and distribute the public key."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from actors import Party, note
from protocols.crypto.paillier import PrivateKey, PublicKey

KeyBits = Annotated[
    int, Meta(ge=256, le=8192, multiple_of=2, description="the size of the Paillier modulus")
]


async def publish(me: Party, key_bits: int, to: Iterable[str] | None = None) -> PrivateKey:
    """Generate a private key, and send its public key to the parties in `to` (default: all)."""
    with me.span("keys", phase="setup"):
        key = PrivateKey.generate(me.tape, key_bits)
        note("private key", [key.to_phe().p, key.to_phe().q])
        await me.broadcast("public key", key.public, to=to)
        return key


async def receive(me: Party, key_holder: str) -> PublicKey:
    """Receive the public key that `key_holder` publishes."""
    with me.span("keys", phase="setup"):
        return PublicKey.from_wire(await me.recv(key_holder, "public key"))
