"""Products of additive shares among any number of holders, by OT between every two of them.

Privacy. A holder receives only OT messages that hide the peer's choices, and corrections under
a pad that it lacks. Nothing is opened, so the factors may be secrets as well as masks.
"""

import functools
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from actors import Party
from actors.algorithm_choice import choose_algorithm
from protocols.crypto.bits import BoolArray, WordArray, to_bits
from protocols.dataset.tiling import Block
from protocols.ot import gilboa, small_field_vole
from protocols.ot.extension import Link
from protocols.sharing.matrix_product import multiply_matrices

_BITS_PER_MESSAGE = 16  # the corrections of higher bits are shorter
_MAX_UNSPLIT = 64  # products for which shorter corrections do not repay more messages


async def multiply_elements(
    me: Party, links: Collection[Link], x: WordArray, y: WordArray, bits: int
) -> WordArray:
    """Return a share of x * y modulo 2^`bits`, for shares of one shape, in two rounds."""
    choices, total = to_bits(x, bits), np.array(np.multiply(x, y))
    received_keys = [await link.receiver.correlated(me, choices) for link in links]
    sent_keys = [await link.sender.correlated(me, choices.shape) for link in links]
    is_small = choose_algorithm("product in one message", x.size, lambda size: size <= _MAX_UNSPLIT)
    step = bits if is_small else _BITS_PER_MESSAGE

    async def add_terms(me: Party, position: int) -> None:
        width, rows = bits - position, slice(position, position + step)
        vectors = y[..., None].astype(gilboa.select_word_dtype(width))
        terms: Any = np.zeros((*choices[rows].shape, 1), vectors.dtype)
        for link, keys in zip(links, sent_keys, strict=True):
            terms += await gilboa.send_product(me, link.sender, keys[rows], vectors, width)
        for link, keys in zip(links, received_keys, strict=True):
            terms += await gilboa.receive_product(
                me, link.receiver, keys[rows], choices[rows], width
            )
        np.add(total, _sum_shifted_rows(terms[..., 0], position), total)

    await me.stream(add_terms, range(0, bits, step))
    return total


async def multiply_blocks(
    me: Party,
    links: Collection[Link],
    x: WordArray,
    y: WordArray,
    bits: int,
    blocks: Mapping[str, Block],
    *,
    uses_digits: bool,
) -> WordArray:
    """Return a share of x @ y modulo 2^`bits`, in two rounds.

    Each holder's share of y is zero outside its entry of `blocks`, or everywhere if it has none.
    The bits of x choose: one at a time, or with `uses_digits` in fewer bytes and more messages.
    """
    choices, total = to_bits(x, bits), multiply_matrices(x, y, bits)
    senders = [link for link in links if link.peer in blocks]
    peer_choices = [choices[..., blocks[link.peer][0]] for link in senders]
    received_keys = [
        await link.receiver.correlated(me, link_choices)
        for link, link_choices in zip(senders, peer_choices, strict=True)
    ]
    receivers = links if me.name in blocks else []
    own = y[np.ix_(*blocks[me.name])] if receivers else y
    sent_keys = [await link.sender.correlated(me, (bits, len(x), len(own))) for link in receivers]
    step = 2 * small_field_vole.DIGIT_BITS if uses_digits else _BITS_PER_MESSAGE
    products = small_field_vole if uses_digits else gilboa

    async def add_terms(me: Party, position: int) -> None:
        width, rows = bits - position, slice(position, position + step)

        def add_block(holder: str, terms: gilboa.Array) -> None:
            terms = terms[None] if uses_digits else terms.sum(axis=2, dtype=terms.dtype)
            total[:, blocks[holder][1]] += _sum_shifted_rows(terms, position)

        vectors = own.astype(gilboa.select_word_dtype(width))
        for link, keys in zip(receivers, sent_keys, strict=True):
            terms = await products.send_product(me, link.sender, keys[rows], vectors, width)
            add_block(me.name, terms)
        for link, keys, chosen in zip(senders, received_keys, peer_choices, strict=True):
            receive = functools.partial(products.receive_product, me, link.receiver)
            add_block(link.peer, await receive(keys[rows], chosen[rows], width))

    await me.stream(add_terms, range(0, bits, step))
    return total


async def select_vectors(
    me: Party,
    links: Mapping[str, Link],
    holders: Sequence[str],
    flags: BoolArray,
    vectors: WordArray,
    bits: int,
    *,
    is_leader_input: bool = False,
) -> WordArray:
    """Return a share of flags[..., None] * `vectors`, for XOR-shared `flags`, in m + 1 rounds.

    Holder by holder, y = b·v becomes (b ⊕ c)·v = y + c·(v − 2y), where c is that holder's share of
    the flag. That takes one OT from each other holder. With `is_leader_input`, only the first
    holder's `vectors` are non-zero, so only earlier holders send, which saves a round.
    """
    position = holders.index(me.name)
    senders = holders[:position] if is_leader_input else list(links)
    receivers = holders[position + 1 :] if is_leader_input else list(links)
    received_keys = [await links[peer].receiver.correlated(me, flags) for peer in senders]
    sent_keys = {peer: await links[peer].sender.correlated(me, flags.shape) for peer in receivers}
    own = vectors.astype(gilboa.select_word_dtype(bits))
    product = np.zeros((*flags.shape, own.shape[-1]), own.dtype)
    for holder in holders:
        if holder == me.name:
            product += (own - 2 * product) * flags[..., None]
            for peer, keys in zip(senders, received_keys, strict=True):
                product += await gilboa.receive_product(me, links[peer].receiver, keys, flags, bits)
        elif holder in sent_keys:
            sender, keys = links[holder].sender, sent_keys[holder]
            product += await gilboa.send_product(me, sender, keys, own - 2 * product, bits)
    return product.astype(np.uint64, copy=False)


def _sum_shifted_rows(rows: gilboa.Array, first_shift: int) -> WordArray:
    """Return the sum over i of rows[i] << (`first_shift` + i)."""
    weights = np.uint64(1) << np.arange(first_shift, first_shift + len(rows), dtype=np.uint64)
    return np.asarray(np.einsum("b,b...->...", weights, rows))
