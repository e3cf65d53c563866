"""A one-hot argmin between two parties in two rounds a stage, for any number of values.

In each stage a garbled circuit marks the minimum of each small group, and OT selects that value
from the shares. With three stages, up to eight values are compared in pairs at one AND gate a bit,
where one circuit for all of them would take three.
"""

import functools

import numpy as np

from actors import Party
from protocols.circuits import Circuit, Word, integers
from protocols.crypto.bits import to_bits
from protocols.crypto.block_arrays import BlockArray
from protocols.ot.extension import Link
from protocols.sharing.bit_vector_product import BitMultiplier
from protocols.sharing.conversions import y2b
from protocols.sharing.values import Share
from protocols.yao import Yao

STAGE_COUNT = 3
_AND_CIRCUIT = Circuit.build(lambda a, b: [[a[0] & b[0]]], 1, 1)


async def mark_minimum(
    me: Party, link: Link, yao: Yao, values: Share, stage_count: int = STAGE_COUNT
) -> BlockArray:
    """Return labels of a bit for each entry of `values`, set at each column's first minimum.

    The difference of any two entries must fit the ring with its sign.
    """
    size = next(size for size in range(2, len(values) + 2) if size**stage_count >= len(values))
    stage_flags = []
    for _ in range(stage_count):
        if len(values) == 1:
            await _run_empty_stage(me, yao)
            continue
        end = len(values) // size * size
        parts = [part for part in (values[:end], values[end:]) if len(part)]
        compare_groups = functools.partial(
            _compare_groups, link=link, yao=yao, size=size, is_last=len(values) <= size
        )
        flags, minima = zip(*await me.stream(compare_groups, parts), strict=True)
        stage_flags.append(np.concatenate(flags))
        values = Share.concatenate(minima)
    if not stage_flags:
        return yao.encode_constant(np.ones(values.shape, np.bool_))
    marks = stage_flags.pop()
    for flags in reversed(stage_flags):
        group_marks = marks.repeat(size, axis=0)[: len(flags)]
        ((marks,),) = await yao.run(me, _AND_CIRCUIT, flags[None], group_marks[None])
    return marks


async def _compare_groups(
    me: Party, values: Share, *, link: Link, yao: Yao, size: int, is_last: bool
) -> tuple[BlockArray, Share]:
    """Return labels that mark the minimum of each group of `size` rows, and those minima."""
    if (size := min(size, len(values))) == 1:
        return yao.encode_constant(np.ones(values.shape, np.bool_)), values
    groups = values.map(lambda own: own.reshape(-1, size, own.shape[1]).swapaxes(0, 1))
    gaps = groups[1:] - groups[0]
    share_labels = await yao.inputs(me, to_bits(gaps.own, gaps.bits))
    gap_labels = (gap for labels in share_labels for gap in labels.swapaxes(0, 1))
    (flags,) = await yao.run(me, _build_group_circuit(size, gaps.bits), *gap_labels)
    minima = groups[0]
    if not is_last:
        multiplier = BitMultiplier(link, y2b(yao, flags[1:]), flags[1:])
        minima += (await multiplier.multiply_shared(me, gaps[..., None]))[..., 0].sum()
    return flags.swapaxes(0, 1).reshape(*values.shape, 2), minima


async def _run_empty_stage(me: Party, yao: Yao) -> None:
    """Exchange two empty messages, so that the rounds are the same for any number of values."""
    if not yao.is_garbler:
        await me.send(yao.peer, "idle", None)
    await me.recv(yao.peer, "idle")
    if yao.is_garbler:
        await me.send(yao.peer, "idle", None)


@functools.cache
def _build_group_circuit(size: int, bits: int) -> Circuit:
    """From both parties' shares of each later value minus the first, flag the first minimum."""

    def mark_group(*shares: Word) -> list[Word]:
        pairs = zip(shares[: size - 1], shares[size - 1 :], strict=True)
        gaps = [integers.constant(0, bits), *(integers.add(a, b)[:bits] for a, b in pairs)]
        if size == 2:
            return [[~gaps[1][-1], gaps[1][-1]]]
        # Flipping the sign bit adds 2^(bits − 1), which keeps the order.
        return [integers.minimum([[*gap[:-1], ~gap[-1]] for gap in gaps])[1]]

    return Circuit.build(mark_group, *[bits] * (2 * size - 2))
