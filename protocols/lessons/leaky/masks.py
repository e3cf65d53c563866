"""Masks that hide too little."""

from actors import Party, Protocol
from protocols.crypto.security_parameters import compute_mask_margin_bits
from protocols.lessons.leaky.relay import (
    compute_ideal_outputs,
    create_relay_protocol,
    forward_masked,
    remove_masks,
    send_masks,
)


async def _send_with_no_mask(me: Party, values: list[int], *, fixed: bool = False) -> None:
    masks = [me.tape.below(256) if fixed else 0 for _ in values]
    for value, mask in zip(values, masks, strict=True):
        await me.send("bob", "masked", (value + mask) % 256, mod=256)
    await send_masks(me, masks)


no_mask = create_relay_protocol(
    _send_with_no_mask, known_leak="alice sends her values to bob with no mask."
)


async def _send_with_reused_mask(me: Party, values: list[int], *, fixed: bool = False) -> None:
    """Each number alone is uniform, but their difference is that of the values."""
    masks = [me.tape.below(256) for _ in values] if fixed else [me.tape.below(256)] * len(values)
    masked = [(value + mask) % 256 for value, mask in zip(values, masks, strict=True)]
    await me.send("bob", "masked", masked, mod=256)
    await send_masks(me, masks)


reused_mask = create_relay_protocol(
    _send_with_reused_mask,
    known_leak="One mask covers all of alice's values, so bob learns their differences.",
)


async def _send_with_stale_mask(me: Party, values: list[int], *, fixed: bool = False) -> None:
    """The mask is drawn before the loop, so every iteration uses it again."""
    mask, masks = me.tape.below(256), []
    for value in values:
        with me.span("iteration"):
            masks.append(mask := me.tape.below(256) if fixed else mask)
            await me.send("bob", "masked", (value + mask) % 256, mod=256)
    await send_masks(me, masks)


stale_mask = create_relay_protocol(
    _send_with_stale_mask,
    known_leak="Every iteration reuses one mask, so bob learns the differences of alice's values.",
)


async def _send_with_short_mask(me: Party, values: list[int], *, fixed: bool = False) -> None:
    """A mask that does not wrap must be 40 bits longer than its value, and this one is 2."""
    bits = 8 + (compute_mask_margin_bits(len(values)) if fixed else 2)
    masks = [me.tape.bits(bits) for _ in values]
    for value, mask in zip(values, masks, strict=True):
        await me.send("bob", "masked", value + mask, mod=2 << bits)
    await send_masks(me, masks)


short_mask = create_relay_protocol(
    _send_with_short_mask,
    known_leak="Each mask is only 2 bits longer than its value, so bob learns about the value.",
)


async def _send_with_multiplicative_mask(
    me: Party, values: list[int], *, fixed: bool = False
) -> None:
    """A random factor mod 257 hides every value but 0. The repair is to add 1 first."""
    masks = [1 + me.tape.below(256) for _ in values]
    for value, mask in zip(values, masks, strict=True):
        await me.send("bob", "masked", (value + fixed) * mask % 257, mod=257)
    await send_masks(me, masks)


async def _divide_by_masks(me: Party, *, fixed: bool = False) -> list[int]:
    masks: list[int] = await me.recv("alice", "masks")
    return [await me.recv("bob", "forwarded") * pow(mask, -1, 257) % 257 - fixed for mask in masks]


zero_kept = create_relay_protocol(
    _send_with_multiplicative_mask,
    carol=_divide_by_masks,
    known_leak="A multiplicative mask keeps 0, so bob learns which of alice's values are 0.",
)


async def _send_with_biased_mask(
    me: Party, values: list[int], *, q: int = 3, fixed: bool = False
) -> None:
    """Two coin flips reduced mod 3 give 0 twice as often as 1 or 2."""
    mask = me.tape.below(q) if fixed else me.tape.bits(q.bit_length()) % q
    await me.send("bob", "masked", (values[0] + mask) % q, mod=q)
    await send_masks(me, [mask])


biased_mask = Protocol(
    {"alice": _send_with_biased_mask, "bob": forward_masked, "carol": remove_masks},
    ideal=compute_ideal_outputs,
    domain=lambda *, q: {"alice": [[value] for value in range(q)]},
    known_leak="The mask is not uniform, so bob learns about alice's value.",
)
