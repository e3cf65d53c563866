"""getOrder: a selection sort of encrypted items, each minimum found by a tournament.

An item is a column: its value, below 2^bits, followed by any payload fields, such as its
index. Of equal values the earlier wins. C learns the order, and S nothing. Several lists are sorted
in parallel, and a level of all their tournaments is one batch of four rounds. t must be above
2^(bits + 2).

For a pair a, b: S sends E(a + r₁) and E(b + r₂), and C learns flag = (a ≤ b) by Compare. C returns
the chosen one, encrypted afresh, and E(flag). S takes off the mask that came with it:

    min = E(chosen) + (E(flag) − 1)·r₂ − E(flag)·r₁ = E(chosen) + E(flag)·(r₂ − r₁) − r₂
"""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actors import Block, Party, Tape
from protocols.bfv_blocks import compare
from protocols.bfv_blocks.roles import BfvClient, BfvServer, get_block_peers, split_ideal_inputs
from protocols.crypto.bfv import BfvCiphertexts, Residues
from protocols.crypto.bits import BoolArray

Indices = NDArray[np.intp]


def compute_plaintext(values: Residues, sizes: Sequence[int], count: int) -> Indices:
    """Return the indices of each list's `count` smallest values, with shape (count, lists)."""
    ends = itertools.pairwise([0, *itertools.accumulate(sizes)])
    return np.column_stack([a + np.argsort(values[a:b], kind="stable")[:count] for a, b in ends])


def _compute_ideal_outputs(
    inputs: Mapping[str, Any], *, sizes: Sequence[int], count: int, tape: Tape
) -> dict[str, Any]:
    side, server, (encrypted,) = split_ideal_inputs(inputs)
    items = side.key.decrypt_array(encrypted)
    order = compute_plaintext(items[0], sizes, count)
    ranked = side.key.encrypt_array(items[:, order].swapaxes(0, 1), tape)
    return {side.peer: side.scheme.deserialize_ciphertexts(ranked), server.peer: order}


GET_ORDER = Block("get-order", _compute_ideal_outputs, among=get_block_peers)


@GET_ORDER.role
async def run_server(
    me: Party,
    side: BfvServer,
    items: BfvCiphertexts,
    /,
    *,
    sizes: Sequence[int],
    count: int,
    bits: int,
) -> BfvCiphertexts:
    """Return each list's `count` smallest items, with shape (count, fields, lists).

    `items` has shape (fields, sum(`sizes`)): the lists are concatenated along its last axis.
    """
    ranked = []
    for _ in range(count):
        candidates = items
        for left, right in _iter_tournament_levels(sizes):
            candidates = await select_minimum_as_server(
                me, side, candidates[:, left], candidates[:, right], bits + 1
            )
        ranked.append(candidates)
    return BfvCiphertexts.stack(ranked)


@GET_ORDER.role
async def run_client(
    me: Party, side: BfvClient, /, *, sizes: Sequence[int], count: int, bits: int
) -> Indices:
    """Return the indices, with shape (count, lists). Later tournaments add 2^bits to a winner."""
    selected_offsets, order = np.zeros(sum(sizes), np.int64), []
    for _ in range(count):
        candidates, offsets = np.arange(sum(sizes)), selected_offsets
        for left, right in _iter_tournament_levels(sizes):
            flags = await select_minimum_as_client(me, side, bits + 1, offsets[[left, right]])
            candidates = candidates[np.where(flags, left, right)]
            offsets = np.zeros(len(candidates), np.int64)
        selected_offsets[candidates] = 1 << bits
        order.append(candidates)
    return np.array(order)


def _iter_tournament_levels(sizes: Sequence[int]) -> Iterator[tuple[Indices, Indices]]:
    """Yield the (left, right) indices of each level. An odd item is paired with itself."""
    counts = np.array(sizes)
    while counts.max() > 1:
        ends = counts.cumsum()
        left = np.concatenate([np.arange(a, b, 2) for a, b in itertools.pairwise([0, *ends])])
        counts = (counts + 1) // 2
        yield left, np.minimum(left + 1, np.repeat(ends - 1, counts))


async def select_minimum_as_server(
    me: Party, side: BfvServer, a: BfvCiphertexts, b: BfvCiphertexts, bits: int
) -> BfvCiphertexts:
    """For each pair of items, return `a` if a[0] ≤ b[0], and otherwise `b`."""
    r1, r2 = await side.send_masked(me, BfvCiphertexts.stack([a, b]))
    await compare.compare_masked(me, side, r1[0], r2[0], bits, to=side.peer)
    chosen, flag = (
        await side.receive_ciphertexts(me, "chosen"),
        await side.receive_ciphertexts(me, "flag"),
    )
    # An item paired with itself has r₁ = r₂, and a ciphertext cannot be multiplied by all zeros.
    minima: BfvCiphertexts = chosen + flag * (r2 - r1 + 1) - flag - r2
    return minima


async def select_minimum_as_client(
    me: Party, side: BfvClient, bits: int, offsets: Residues | None = None
) -> BoolArray:
    """Return the comparison flags. `offsets` are added to a[0] and b[0] first."""
    a, b = pair = await side.receive_and_decrypt(me, "masked")
    if offsets is not None:
        pair[:, 0] += offsets
    flags = await compare.compare_masked(me, side, a[0], b[0], bits, to=me.name)
    assert flags is not None
    await side.send_encrypted(me, "chosen", np.where(flags, a, b))
    await side.send_encrypted(me, "flag", np.broadcast_to(flags, a.shape))
    return flags


async def simulate_client(
    me: Party, side: BfvClient, field_count: int, *, sizes: Sequence[int], count: int, bits: int
) -> None:
    """Simulate S's view: random tables, and encryptions of zero."""
    for left, _ in list(_iter_tournament_levels(sizes)) * count:
        await compare.simulate_client(me, side, left.shape, bits=bits + 1)
        for label in ("chosen", "flag"):
            await side.send_encrypted(me, label, np.zeros((field_count, len(left)), np.int64))
