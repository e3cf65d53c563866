"""bob learns whether his features, under alice's weights, reach her cut-off. She learns nothing.

Paillier (1999) computes the score, a mask turns it into additive shares, and a garbled circuit adds
those and takes the sign. Either party may be corrupted. Four rounds.
"""

from collections.abc import Mapping
from typing import Annotated, Any, TypedDict

from msgspec import Meta

from actors import BadInput, Party, Protocol
from protocols.circuits import Circuit, integers
from protocols.crypto.paillier import Ciphertexts, PrivateKey
from protocols.crypto.security_parameters import SAFE_KEY_BITS, SIGMA
from protocols.encrypted import keys
from protocols.lessons import millionaires

BITS = 12  # the signed width of score − cutoff
Vector = Annotated[list[Annotated[int, Meta(ge=0, le=15)]], Meta(min_length=1, max_length=8)]


class Model(TypedDict):
    weights: Vector
    cutoff: Annotated[int, Meta(ge=0, le=2 ** (BITS - 1))]


async def give_share(me: Party, key_holder: str, value: Ciphertexts, bits: int) -> int:
    """Turn an encrypted value, at most 2^bits in size, into shares mod 2^bits."""
    mask = 2**bits + me.tape.bits(bits + 1 + SIGMA)  # the sum is never negative
    await me.send(key_holder, "masked", value + mask)  # sending re-randomises it
    return int(-mask % 2**bits)


async def take_share(me: Party, peer: str, key: PrivateKey, bits: int) -> int:
    masked = key.public.ciphertexts(await me.recv(peer, "masked"))
    return int(int(key.decrypt(masked)) % 2**bits)


NOT_NEGATIVE = Circuit.build(lambda a, b: [[~integers.add(a, b)[BITS - 1]]], BITS, BITS)


async def alice(me: Party, model: Model) -> None:
    key = await keys.receive(me, "bob")
    with me.span("score"):
        features = key.ciphertexts(await me.recv("bob", "features"))
        _check_lengths(features.size, len(model["weights"]))
        margin = (features * model["weights"]).sum() - model["cutoff"]
    with me.span("to shares"):
        share = await give_share(me, "bob", margin, BITS)
    with me.span("sign"):
        await millionaires.garbler(me, "bob", NOT_NEGATIVE, share)


async def bob(me: Party, features: Vector, *, key_bits: keys.KeyBits = SAFE_KEY_BITS) -> bool:
    key = await keys.publish(me, key_bits)
    with me.span("score"):
        await me.send("alice", "features", key.encrypt(features, me.tape))
    with me.span("to shares"):
        share = await take_share(me, "alice", key, BITS)
    with me.span("sign"):
        (is_reached,) = await millionaires.evaluator(me, "alice", NOT_NEGATIVE, share)
    return bool(is_reached)


def _check_lengths(features: int, weights: int) -> None:
    if features != weights:
        raise BadInput(f"there are {features} features and {weights} weights. Give one of each.")


def compute_ideal_outputs(inputs: Mapping[str, Any]) -> dict[str, bool]:
    model, features = inputs["alice"], inputs["bob"]
    score = sum(w * x for w, x in zip(model["weights"], features, strict=True))
    return {"bob": score >= model["cutoff"]}


def generate_worlds(inputs: Mapping[str, Any], corrupt: frozenset[str]) -> list[tuple[Any, Any]]:
    """Return inputs whose scores differ widely but lie on the same side of the cut-off."""
    low, high = ([value] * len(inputs["bob"]) for value in (0, 15))
    if "alice" in corrupt:
        return [({"bob": low}, {"bob": high})]
    return [({"alice": Model(weights=low, cutoff=0)}, {"alice": Model(weights=high, cutoff=0)})]


protocol = Protocol(
    {"alice": alice, "bob": bob},
    name="scoring",
    ideal=compute_ideal_outputs,
    worlds=generate_worlds,
)
