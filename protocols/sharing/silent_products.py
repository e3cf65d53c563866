"""Products between two parties in one round, from OTs with random choices.

A correction (Gilboa, 1999) shares the product of the sender's vector and the random choice r. In
the same round the receiver sends its own bit XOR r, or its own number minus r, which is uniform.
The required product is linear in that message and those shares (Beaver, 1995).
"""

import numpy as np

from actors import Party
from protocols.crypto.bits import BoolArray, WordArray, to_words
from protocols.ot import gilboa
from protocols.ot.extension import Link

_BITS_PER_MESSAGE = 8  # the corrections of higher bits are shorter, in steps of one byte


async def select_vectors(
    me: Party,
    link: Link,
    flags: BoolArray,
    bits: int,
    numbers: WordArray | None = None,
    bools: BoolArray | None = None,
) -> tuple[WordArray, BoolArray]:
    """Return shares of `flags[..., None]` times `numbers`, modulo 2^`bits`, and times `bools`.

    All three are shares. Each flag takes one OT in each direction, which serves both products.
    """
    choices, received_keys = await link.receiver.draw_correlated(me, flags.shape)
    await me.send(link.peer, "flag flips", flips := flags ^ choices)
    sent_keys = await link.sender.draw_correlated(me, flags.shape)
    products, conjunctions = np.empty((*flags.shape, 0), np.uint64), flags[..., :0, None]
    if numbers is not None:  # first, shares of (own flag ^ peer's choice) * own numbers
        products = numbers * flags[..., None]
        vectors = (numbers - 2 * products).astype(gilboa.select_word_dtype(bits), copy=False)
        products += await gilboa.send_product(me, link.sender, sent_keys, vectors, bits)
    if bools is not None:
        key_pairs, shape = link.sender.get_key_pairs(sent_keys), (*flags.shape, bools.shape[-1])
        pads = link.sender.create_hash(me, "AND").expand_blocks(key_pairs, shape[-1], np.uint8)
        conjunctions, one_pads = (pads & 1).view(np.bool_).reshape(2, *shape)
        await me.send(link.peer, "AND corrections", conjunctions ^ one_pads ^ bools)
    peer_flips = (await me.recv(link.peer, "flag flips"))[..., None]
    if numbers is not None:
        terms = await gilboa.receive_product(me, link.receiver, received_keys, choices, bits)
        products += peer_flips * (numbers - 2 * products)
        products += terms * _to_signs(flips)[..., None]
    if bools is not None:
        hash_ = link.receiver.create_hash(me, "AND")
        pads = hash_.expand_blocks(received_keys.reshape(1, -1), shape[-1], np.uint8)
        conjunctions ^= (pads & 1).view(np.bool_).reshape(shape)
        conjunctions ^= choices[..., None] & await me.recv(link.peer, "AND corrections")
        conjunctions ^= (flags[..., None] ^ peer_flips) & bools
    return products, conjunctions


async def convert_flags(
    me: Party, link: Link, flags: BoolArray, bits: int, *, is_receiver: bool
) -> WordArray:
    """Return additive shares of the XOR-shared `flags`. Each takes one OT."""
    if is_receiver:
        choices, keys = await link.receiver.draw_correlated(me, flags.shape)
        await me.send(link.peer, "flag flips", flips := flags ^ choices)
        terms = await gilboa.receive_product(me, link.receiver, keys, choices, bits)
        return np.asarray(terms[..., 0] * _to_signs(flips))
    keys = await link.sender.draw_correlated(me, flags.shape)
    signs = _to_signs(flags).astype(gilboa.select_word_dtype(bits), copy=False)
    terms = await gilboa.send_product(me, link.sender, keys, signs[..., None], bits)
    flips = await me.recv(link.peer, "flag flips")
    return np.asarray((terms[..., 0] + flags) * _to_signs(flips) + flips)


async def multiply_cross_terms(
    me: Party, link: Link, multiplier: WordArray | None, multiplicand: WordArray | None, bits: int
) -> WordArray:
    """Return shares of `multiplier` × the peer's multiplicand + `multiplicand` × its multiplier.

    The arrays are one-dimensional. Each multiplier takes `bits` OTs, in which its holder chooses.
    """
    groups = [slice(bit, bit + _BITS_PER_MESSAGE) for bit in range(0, bits, _BITS_PER_MESSAGE)]
    terms = []
    if multiplier is not None:
        choices, received_keys = await link.receiver.draw_correlated(me, (bits, len(multiplier)))
        await me.send(link.peer, "masked", multiplier - to_words(choices), mod=1 << bits)
    if multiplicand is not None:
        sent_keys = await link.sender.draw_correlated(me, (bits, len(multiplicand)))
        for group in groups:
            width = bits - group.start
            vectors = multiplicand.astype(gilboa.select_word_dtype(width))[:, None]
            shares = await gilboa.send_product(me, link.sender, sent_keys[group], vectors, width)
            terms.append(_sum_weighted_rows(shares[..., 0], group.start))
        terms.append(multiplicand * await me.recv(link.peer, "masked"))
    if multiplier is not None:
        for group in groups:
            shares = await gilboa.receive_product(
                me, link.receiver, received_keys[group], choices[group], bits - group.start
            )
            terms.append(_sum_weighted_rows(shares[..., 0], group.start))
    return np.asarray(np.sum(terms, axis=0, dtype=np.uint64))


def _to_signs(flags: BoolArray) -> WordArray:
    return np.asarray(1 - 2 * flags.astype(np.uint64))


def _sum_weighted_rows(rows: gilboa.Array, first_bit: int) -> WordArray:
    shifts = np.arange(first_bit, first_bit + len(rows), dtype=np.uint64)
    return np.asarray((rows << shifts[:, None]).sum(axis=0))
