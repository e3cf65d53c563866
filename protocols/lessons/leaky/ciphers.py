"""Sound cryptography, wrongly used."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from actors import Party, Protocol, Tape
from protocols.circuits import Circuit, integers
from protocols.crypto.bits import to_bits
from protocols.crypto.security_parameters import SAFE_KEY_BITS
from protocols.encrypted import keys
from protocols.encrypted.keys import KeyBits
from protocols.lessons.leaky.relay import create_relay_protocol
from protocols.ot.extension import Receiver, Sender
from protocols.yao import Evaluator, Garbler


async def _encrypt_values(me: Party, values: list[int], *, fixed: bool = False) -> None:
    """With the same nonce every time, equal values have equal ciphertexts."""
    key = await keys.receive(me, "carol")
    for value in values:
        ciphertext = key.encrypt(value, me.tape if fixed else Tape.seeded(0))
        await me.send("bob", "ciphertext", ciphertext.without_rerandomization())
    await me.send("carol", "count", len(values), mod=2**32)
    await me.send("bob", "ciphertext", None)


async def _forward_ciphertexts(me: Party) -> None:
    key = await keys.receive(me, "carol")
    while (received := await me.recv("alice", "ciphertext")) is not None:
        await me.send("carol", "forwarded", key.ciphertexts(received))


async def _decrypt_forwarded(me: Party, *, key_bits: KeyBits = SAFE_KEY_BITS) -> list[int]:
    key = await keys.publish(me, key_bits)
    received = [await me.recv("bob", "forwarded") for _ in range(await me.recv("alice", "count"))]
    return [int(key.decrypt(key.public.ciphertexts(ciphertext))) for ciphertext in received]


deterministic = create_relay_protocol(
    _encrypt_values,
    _forward_ciphertexts,
    _decrypt_forwarded,
    known_leak="Encryption uses a fixed nonce, so bob learns which of alice's values are equal.",
)


async def _send_options(
    me: Party, options: tuple[int, int], *, key_bits: KeyBits = SAFE_KEY_BITS
) -> None:
    key = await keys.publish(me, key_bits, to=["alice"])
    await me.send("alice", "options", key.public.encrypt(options, me.tape))
    masked = key.decrypt(key.public.ciphertexts(await me.recv("alice", "masked choice")))
    await me.send("alice", "decrypted", masked, mod=key.public.n)


async def _choose_option(me: Party, choice: int, *, fixed: bool = False) -> int:
    """The mask hides the value, but bob can recover the nonce, and it is one of his own."""
    key = await keys.receive(me, "bob")
    mask = me.tape.below(key.n)
    masked = key.ciphertexts(await me.recv("bob", "options"))[choice] + mask
    await me.send("bob", "masked choice", masked if fixed else masked.without_rerandomization())
    return int(await me.recv("bob", "decrypted") - mask) % key.n


old_nonce = Protocol(
    {"alice": _choose_option, "bob": _send_options},
    ideal=lambda inputs: {"alice": inputs["bob"][inputs["alice"]]},
    domain=lambda: {"alice": [0, 1]},
    known_leak="A ciphertext is not re-randomised, so bob learns alice's choice from its nonce.",
)

_LESS = Circuit.build(lambda a, b: [[integers.less(a, b)]], 8, 8)


async def _garble_comparison(me: Party, wealth: int, *, fixed: bool = False) -> None:
    """If every label of 0 has colour 0, a colour points to its table row and also gives the bit."""
    ot = await Sender.connect(me, "bob")
    yao, zeros = Garbler(ot), me.tape.words((8, 1, 2))
    if not fixed:
        zeros[..., 0] &= ~np.uint64(1)
    await me.send("bob", "labels", zeros ^ to_bits(np.array([wealth]), 8)[..., None] * ot.delta)
    (result,) = await yao.run(me, _LESS, zeros, await yao.encode_evaluator_input(me, (8, 1)))
    await yao.reveal(me, result, to="bob")


async def _evaluate_comparison(me: Party, wealth: int) -> bool:
    yao = Evaluator(await Receiver.connect(me, "alice"))
    own = await yao.encode_evaluator_input(me, to_bits(np.array([wealth]), 8))
    (result,) = await yao.run(me, _LESS, await me.recv("alice", "labels"), own)
    return bool(await yao.reveal(me, result, to="bob"))


def _compare_wealth(inputs: Mapping[str, Any]) -> dict[str, bool]:
    return {"bob": inputs["alice"] < inputs["bob"]}


plain_colours = Protocol(
    {"alice": _garble_comparison, "bob": _evaluate_comparison},
    ideal=_compare_wealth,
    domain=lambda: range(256),
    known_leak="The colour bits are not permuted, so bob reads alice's input from her labels.",
)
