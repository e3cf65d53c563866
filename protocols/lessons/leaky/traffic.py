"""Flaws that no mask can cover: in what is sent at all, and in where the coins come from."""

import itertools
import random
from collections.abc import Mapping

from actors import Party, Protocol
from protocols.lessons.leaky.relay import create_relay_protocol, draw_two_bytes, send_masks
from protocols.lessons.secure_sum import secure_sum

_counter = itertools.count()


async def _send_in_minimal_length(me: Party, values: list[int], *, fixed: bool = False) -> None:
    """Only the bytes that a value's square needs are masked and sent."""
    for value in values:
        size = 2 if fixed else max(1, (value**2).bit_length() + 7 >> 3)
        mask = me.tape.bits(8 * size)
        await me.send("bob", "masked", value**2 ^ mask, mod=1 << 8 * size)
        await me.send("carol", "mask", mask, mod=2**16)
    await send_masks(me, [0] * len(values))


async def _unmask_squares(me: Party) -> list[int]:
    return [
        round((await me.recv("bob", "forwarded") ^ await me.recv("alice", "mask")) ** 0.5)
        for _ in await me.recv("alice", "masks")
    ]


secret_length = create_relay_protocol(
    _send_in_minimal_length,
    carol=_unmask_squares,
    known_leak="The length of a message tells bob the magnitude of alice's value.",
)


async def _send_nonzero_values(me: Party, values: list[int], *, fixed: bool = False) -> None:
    """Zeros are left out, to save messages."""
    masks = [me.tape.below(256) if value or fixed else None for value in values]
    for value, mask in zip(values, masks, strict=True):
        if mask is not None:
            await me.send("bob", "masked", (value + mask) % 256, mod=256)
    await me.send("bob", "masked", None)
    await me.send("carol", "masks", masks, mod=256)


async def _restore_zeros(me: Party) -> list[int]:
    masks = await me.recv("alice", "masks")
    return [0 if m is None else (await me.recv("bob", "forwarded") - m) % 256 for m in masks]


secret_count = create_relay_protocol(
    _send_nonzero_values,
    carol=_restore_zeros,
    known_leak="The message count tells bob how many of alice's values are 0.",
)


async def _send_with_outside_coins(me: Party, values: list[int], *, fixed: bool = False) -> None:
    """Python's `random` is predictable, and no view or replay can account for it."""
    masks = [me.tape.below(2**64) if fixed else random.getrandbits(64) for _ in values]
    for value, mask in zip(values, masks, strict=True):
        await me.send("bob", "masked", (value + mask) % 2**64, mod=2**64)
    await send_masks(me, masks)


outside_coins = create_relay_protocol(
    _send_with_outside_coins,
    known_leak="The masks come from Python's `random`, so bob can predict them.",
)


async def _send_with_outside_state(me: Party, values: list[int], *, fixed: bool = False) -> None:
    """A counter that outlives the run never repeats, but it is no secret."""
    masks = [me.tape.below(2**64) if fixed else next(_counter) for _ in values]
    for value, mask in zip(values, masks, strict=True):
        await me.send("bob", "masked", (value + mask) % 2**64, mod=2**64)
    await send_masks(me, masks)


outside_state = create_relay_protocol(
    _send_with_outside_state, known_leak="The masks come from a counter, so bob can predict them."
)


async def _open_column_sums(me: Party, values: list[int], *, fixed: bool = False) -> int:
    """Only the total is to be learnt, but each column's sum is opened on the way."""
    columns = [sum(values)] if fixed else values
    return sum([await secure_sum(me, value, q=256) for value in columns]) % 256


def _compute_total(inputs: Mapping[str, list[int]]) -> int:
    return sum(map(sum, inputs.values())) % 256


opened_value = Protocol(
    _open_column_sums,
    ideal=_compute_total,
    domain=lambda: draw_two_bytes,
    known_leak="Every party learns the sum of each column, and not only the total.",
)
