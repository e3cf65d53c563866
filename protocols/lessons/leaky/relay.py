"""What most twins compute: alice's numbers reach carol by way of bob, who must learn nothing."""

from collections.abc import Mapping
from typing import Any

from actors import Party, Protocol, Tape
from actors.protocol import Role

MAX_VALUE = 255


async def forward_masked(me: Party) -> None:
    """Pass on what alice sends, until she sends None."""
    while (masked := await me.recv("alice", "masked")) is not None:
        for number in masked if isinstance(masked, list) else [masked]:
            await me.send("carol", "forwarded", number, mod=2**1024)


async def remove_masks(me: Party, *, q: int = MAX_VALUE + 1) -> list[int]:
    masks: list[int] = await me.recv("alice", "masks")
    return [(await me.recv("bob", "forwarded") - mask) % q for mask in masks]


async def send_masks(me: Party, masks: list[int]) -> None:
    await me.send("bob", "masked", None)
    await me.send("carol", "masks", masks, mod=2**64)


def compute_ideal_outputs(inputs: Mapping[str, Any]) -> dict[str, Any]:
    return {"carol": inputs["alice"]}


def draw_two_bytes(tape: Tape) -> list[int]:
    """Often an extreme, as any good source of test inputs gives."""
    return [
        [0, MAX_VALUE, tape.below(MAX_VALUE), tape.below(MAX_VALUE)][tape.below(4)]
        for _ in range(2)
    ]


def create_relay_protocol(
    alice: Role, bob: Role = forward_masked, carol: Role = remove_masks, *, known_leak: str
) -> Protocol:
    return Protocol(
        {"alice": alice, "bob": bob, "carol": carol},
        name=alice.__name__,
        ideal=compute_ideal_outputs,
        domain=lambda: {"alice": draw_two_bytes},
        known_leak=known_leak,
    )
