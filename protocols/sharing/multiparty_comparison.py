"""The sign of additive shares among m holders, with about 0.75·m(m − 1) OTs for each bit.

The holders open c = x + r, for a mask r from `multiparty_masks`. The top bit of x is the XOR of the
top bits of c and r, and of whether the rest of c is less than the rest of r. The mask's tables give
shares of "less" and "equal" for each digit with no message, and a binary tree of ANDs merges them.

Privacy. r is uniform to any coalition of all holders but one and serves one value, so c is uniform.
The shares of c that honest holders send are uniform apart from their sum: the lowest bit of each
includes that holder's own bit of r, and its other bits the pad of an OT between two honest holders.
All later messages are those of `multiparty_and`.
"""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from actors import Party
from actors.algorithm_choice import qualify_with_span
from actors.party import PartyJob
from protocols.crypto import bit_slicing
from protocols.crypto.bits import BoolArray, WordArray
from protocols.dataset.tiling import split_rows
from protocols.ot.extension import OTS_PER_MESSAGE, Link, get_pair_name
from protocols.ot.pool import is_silent_preferred
from protocols.sharing.multiparty_and import AndPads, count_layer_ots
from protocols.sharing.multiparty_masks import Masks, count_digits, generate_masks, split_digits

MIN_SILENT_COUNT = 1 << 19  # on a link. Below it, Ferret's CPU time outweighs the bytes it saves.
_CHUNK_WINDOW = 16  # chunks of masks in progress, so that a slow link stays busy


class Request(NamedTuple):
    """The correlated randomness of one call of a kernel."""

    mask_bits: int = 0
    mask_count: int = 0
    and_ot_count: int = 0  # on each link and direction


class Material(NamedTuple):
    """What a `Request` asked for. It serves one call."""

    mask_chunks: list[Masks]
    pads: AndPads

    def join_masks(self) -> Masks:
        return Masks(*(np.hstack(arrays) for arrays in zip(*self.mask_chunks, strict=True)))


class _MaskChunk(NamedTuple):
    request_index: int
    holders: Sequence[str]  # in the order in which they add their words
    bits: int
    size: int

    def count_ots(self, sender: str, receiver: str) -> int:
        is_earlier = self.holders.index(sender) < self.holders.index(receiver)
        return (self.bits - 1) * self.size if is_earlier else 0


def request_signs(bits: int, size: int) -> Request:
    """Return the request for `extract_signs` on `size` numbers of `bits` bits, at least 2."""
    span_count, ot_count = count_digits(bits), 0
    while span_count > 1:
        ot_count += count_layer_ots(span_count // 2, size)
        span_count -= span_count // 2
    return Request(bits, size, ot_count)


async def extract_signs(
    me: Party, masks: Masks, pads: AndPads, opened: WordArray, bits: int, *, is_leader: bool
) -> BoolArray:
    """Return a share of the top bit of `opened` − r, for each r of `masks`."""
    entries = masks.tables >> split_digits(opened, bits)  # from that of c's digit upward
    flags = np.array([np.bitwise_count(entries >> 1), entries], np.uint8) & 1
    spans = bit_slicing.slice_bools(flags.view(np.bool_).reshape(2 * len(entries), -1))
    spans = spans.reshape(2, len(entries), -1)  # "less" and "equal"
    while (end := spans.shape[1] // 2 * 2) > 0:
        high_less, high_equal = spans[:, 1:end:2]
        merged = await pads.multiply_shares(me, high_equal, spans[:, :end:2])
        merged[0] ^= high_less
        spans = np.concatenate([merged, spans[:, end:]], axis=1)
    top_bits = (masks.words ^ opened if is_leader else masks.words) >> bits - 1 & np.uint64(1)
    return np.asarray(bit_slicing.unslice_bools(spans[0], opened.shape)[0] ^ (top_bits != 0))


async def generate_material(
    me: Party, holders: Sequence[str], links: Mapping[str, Link], requests: Sequence[Request]
) -> list[Material]:
    """Return the material for each of `requests`, in m rounds, or m + 2 where silent OT pays."""
    chunks = list(_iter_mask_chunks(holders, requests))
    and_count = sum(request.and_ot_count for request in requests)

    def count_link_ots(peer: str, chunks: Sequence[_MaskChunk], extra: int = 0) -> list[int]:
        """Return the OTs that this holder sends to `peer`, and those that it receives."""
        pairs = (me.name, peer), (peer, me.name)
        return [extra + sum(chunk.count_ots(*pair) for chunk in chunks) for pair in pairs]

    def split_links(chunks: Sequence[_MaskChunk], extra: int = 0) -> dict[str, Link]:
        return {
            peer: link.split_pool(me, *count_link_ots(peer, chunks, extra))
            for peer, link in links.items()
        }

    async def reserve_pool(me: Party, link: Link) -> Link:
        return await link.reserve_pool(me, *count_link_ots(link.peer, chunks, and_count))

    mask_ot_count = sum((chunk.bits - 1) * chunk.size for chunk in chunks)
    choice_name = qualify_with_span("silent OT")
    if is_silent_preferred(and_count + mask_ot_count // 2, MIN_SILENT_COUNT, choice_name):
        pools = await me.branches(
            {
                get_pair_name(me, peer): functools.partial(reserve_pool, link=link)
                for peer, link in links.items()
            }
        )
        links = dict(zip(links, pools, strict=True))
    jobs: list[PartyJob[Any]] = [
        functools.partial(
            generate_masks,
            holders=chunk.holders,
            links=split_links([chunk]),
            bits=chunk.bits,
            size=chunk.size,
        )
        for chunk in chunks
    ]
    pad_links = split_links([], and_count)
    jobs.append(lambda me: AndPads.generate_pads(me, pad_links, and_count))
    *mask_chunks, pads = await me.stream(lambda me, job: job(me), jobs, window=_CHUNK_WINDOW)
    material = [Material([], pads.split_off(request.and_ot_count)) for request in requests]
    for chunk, masks in zip(chunks, mask_chunks, strict=True):
        material[chunk.request_index].mask_chunks.append(masks)
    return material


def _iter_mask_chunks(holders: Sequence[str], requests: Sequence[Request]) -> Iterator[_MaskChunk]:
    """Yield chunks whose order of holders alternates, which balances both directions of a link."""
    for index, (bits, size, _) in enumerate(requests):
        for part in split_rows(size, OTS_PER_MESSAGE // bits) if bits else ():
            yield _MaskChunk(index, holders, bits, len(range(size)[part]))
            holders = holders[::-1]
