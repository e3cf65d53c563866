"""Deal authenticated shares, and open them. Axis 0 of a number's limb is (share, MAC share).

Authenticated bools are bit slices whose second to last axis is (share, a MAC share per key bit).
"""

from collections.abc import Callable

import numpy as np

from actors import Party, Tape, count, note
from protocols.crypto.bit_slicing import BitSlices
from protocols.sharing.schemes.shared_array import Array, Shape
from protocols.sharing.schemes.spdz2k.verification import (
    BOOLEAN_KEY_BITS,
    NUMBER_KEY_BITS,
    BatchRecord,
    Verifier,
    compute_gmac,
    hash_parts,
)
from protocols.sharing.schemes.spdz2k.wide_integers import (
    add_wide,
    compute_weighted_sums,
    scale_wide,
    subtract_wide,
)

COMPONENT_COUNT = 1 + BOOLEAN_KEY_BITS


def _get_high_modulus(bits: int) -> int:
    """Return the modulus of the high limb, for numbers of `bits` bits."""
    return 1 << max(1, bits + NUMBER_KEY_BITS - 64)


async def deal_numbers(
    me: Party, verifier: Verifier, compute: Callable[[], Array], shape: Shape, bits: int
) -> Array:
    """Return shares of the dealer's wide array `compute()`, of shape (limb, 2, *`shape`)."""
    verifier.check_usable()
    group = verifier.group
    with me.span("triples", phase="offline"):
        count("authenticated number", int(np.prod(shape)))
        tapes, like = group.start_batch(me).tapes, np.broadcast_to(np.uint64(0), (2, *shape))
        if me.name == group.holders[-1]:
            limbs = [
                await verifier.receive_array(me, group.dealer, "correction", like) for _ in "lh"
            ]
            return np.stack(limbs)
        if not group.is_dealer:
            return tapes[0].words((2, *like.shape))
        values = compute()
        corrections = np.stack(
            [values, scale_wide(values, np.array(verifier.number_key, np.uint64))], axis=1
        )
        for tape in tapes[:-1]:
            subtract_wide(corrections, tape.words(corrections.shape))
        await me.send(group.holders[-1], "correction", corrections[0])
        await me.send(group.holders[-1], "correction", corrections[1], mod=_get_high_modulus(bits))
        return corrections


async def open_numbers(me: Party, verifier: Verifier, shares: Array, bits: int) -> Array:
    """Open flat authenticated `shares` whose 128 bits are all masked. Return the low limbs."""
    peers, nonce, opened = verifier.group.peers, me.nonce("batch"), shares[:, 0]
    low_mask, upper_mask = (1 << bits) - 1, (1 << NUMBER_KEY_BITS) - 1
    upper_bits = opened[0] >> bits | opened[1] << 64 - bits
    await me.broadcast("masked", opened[0], mod=low_mask + 1, to=peers)
    await me.broadcast("masked upper bits", upper_bits, mod=upper_mask + 1, to=peers)
    for peer in peers:
        low = await verifier.receive_array(me, peer, "masked", opened[0]) & low_mask
        upper = await verifier.receive_array(me, peer, "masked upper bits", upper_bits)
        add_wide(opened, np.stack([low | upper << bits, upper >> 64 - bits]))
    opened[0] &= (upper_mask << bits | low_mask) % (1 << 64)
    opened[1] &= upper_mask >> 64 - bits
    note("opened", opened[0])
    weights = Tape(await verifier.toss_coin(me)).words(shares.shape[-1], NUMBER_KEY_BITS)
    value_sum, mac_sum = compute_weighted_sums(shares, weights)
    residue = verifier.reduce_residue(mac_sum - verifier.number_key * value_sum, bits)
    verifier.record_batch(nonce, BatchRecord(verifier.hash_opened(opened, bits), residue))
    return np.asarray(opened[0])


def draw_slices(tape: Tape, like: BitSlices, shape: Shape = (1,)) -> BitSlices:
    """Return uniform bit slices of the width of `like`, with the leading axes `shape`."""
    shape = *shape, like.shape[-1]
    return tape.flips(shape) if like.dtype == np.bool_ else tape.words(shape)


def authenticate_constant(verifier: Verifier, like: BitSlices) -> BitSlices:
    """Return authenticated shares of the constant 1, which broadcast to bit slices `like`."""
    group = verifier.group
    components = np.concatenate([[group.leader or group.is_dealer], verifier.boolean_key])[:, None]
    return components if like.dtype == np.bool_ else np.asarray(0 - components.astype(np.uint64))


async def deal_bools(
    me: Party, verifier: Verifier, compute: Callable[[], BitSlices], row_count: int, like: BitSlices
) -> BitSlices:
    """Return authenticated shares of the dealer's `row_count` bit slices `compute()`."""
    verifier.check_usable()
    group, shape = verifier.group, (row_count, COMPONENT_COUNT, like.shape[-1])
    with me.span("triples", phase="offline"):
        count("authenticated bit", row_count * like.shape[-1] * (1 if like.dtype == bool else 64))
        tapes = group.start_batch(me).tapes
        if me.name == group.holders[-1]:
            expected = np.broadcast_to(np.zeros((), like.dtype), shape)
            return await verifier.receive_array(me, group.dealer, "correction", expected)
        if not group.is_dealer:
            return draw_slices(tapes[0], like, shape[:2])
        corrections = compute()[:, None] & authenticate_constant(verifier, like)
        for tape in tapes[:-1]:
            corrections ^= draw_slices(tape, like, shape[:2])
        await me.send(group.holders[-1], "correction", corrections)
        return corrections


class BooleanBatch:
    """Openings of masked bools, in any number of rounds, that one coin then covers."""

    def __init__(self, me: Party, verifier: Verifier) -> None:
        self._me, self._verifier = me, verifier
        self._opened: list[BitSlices] = []
        self._errors: list[BitSlices] = []  # shares of MAC ^ (key & opened), which should be zero

    async def open_slices(self, shares: BitSlices) -> BitSlices:
        """Open authenticated `shares`. The result has one component, so that it broadcasts."""
        me, verifier = self._me, self._verifier
        opened = shares[..., :1, :].copy()
        await me.broadcast("masked wires", opened, to=verifier.group.peers)
        for peer in verifier.group.peers:
            opened ^= await verifier.receive_array(me, peer, "masked wires", opened)
        note("opened", opened)
        errors = opened & authenticate_constant(verifier, shares)[1:]
        errors ^= shares[..., 1:, :]
        self._opened.append(opened)
        self._errors.append(errors)
        return opened

    async def record_openings(self) -> None:
        me, verifier = self._me, self._verifier
        nonce, key = me.nonce("batch"), await verifier.toss_coin(me)
        residue = compute_gmac(key, self._errors)
        if verifier.group.leader and len(verifier.group.holders) % 2:  # the constants must cancel
            residue ^= compute_gmac(key, [np.zeros_like(errors) for errors in self._errors])
        verifier.record_batch(nonce, BatchRecord(hash_parts(*self._opened), residue, True))
