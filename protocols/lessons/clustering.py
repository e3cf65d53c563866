"""Holders learn the k-means centres of all their rows together, composed from blocks on shares.

Any holders but one may be corrupted, or the dealer alone. Coordinates are integers in 0..255, and
each holder has the same public number of rows. `protocols.kmeans` has the form for real tables.
"""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from actors import BadInput, Party, Protocol
from protocols.lessons.hybrids import create_share_block
from protocols.sharing import beaver, comparison, division, setup
from protocols.sharing.group import Array, HolderGroup
from protocols.sharing.values import Bits, Share

VALUE_BITS, RING_BITS = 8, 24
Coordinates = Annotated[list[Annotated[int, Meta(ge=0, le=255)]], Meta(min_length=1, max_length=8)]
PointList = Annotated[list[Coordinates], Meta(min_length=1)]
RowCount = Annotated[int, Meta(ge=1, le=1000, description="how many rows each holder has")]
Iterations = Annotated[int, Meta(ge=1, le=10_000)]


def plain_nearest(distances: Array) -> Array:
    """Return flags of shape (k, n) that mark each point's first smallest distance."""
    return np.asarray(np.arange(len(distances))[:, None] == distances.argmin(axis=0))


def plain_means(totals: Array, centers: Array) -> Array:
    """Return the new centres. A row of `totals` is a size and then sums; size 0 keeps a centre."""
    sizes, sums = totals[:, :1], totals[:, 1:]
    return np.where(sizes > 0, sums // np.maximum(sizes, 1), centers)


@create_share_block("nearest", plain_nearest, RING_BITS).role
async def nearest(me: Party, group: HolderGroup, distances: Share) -> Bits:
    return await comparison.argmin(me, group, distances)


@create_share_block("means", plain_means, RING_BITS).role
async def compute_means(me: Party, group: HolderGroup, totals: Share, centers: Share) -> Share:
    widths = {"quotient_bits": VALUE_BITS, "divisor_bits": RING_BITS - VALUE_BITS - 1}
    return await division.divide(
        me, group, totals[:, 1:], totals[:, :1], **widths, otherwise=centers
    )


async def distances(me: Party, group: HolderGroup, points: Share, centers: Share) -> Share:
    """Return shares of the squared distance of each centre to each point, of shape (k, n)."""
    with me.span("distances"):
        differences = points[None] - centers[:, None]
        return (await beaver.multiply(me, group, differences, differences)).sum(axis=2)


async def step(me: Party, group: HolderGroup, points: Share, centers: Share) -> Share:
    members = await nearest(me, group, await distances(me, group, points, centers))
    with me.span("totals"):
        totals = (await beaver.select(me, group, members, points)).sum(axis=1)
    return await compute_means(me, group, totals, centers)


async def share_inputs(
    me: Party, own: list[Coordinates], start: PointList, rows: int
) -> tuple[HolderGroup, Share, Share]:
    """Connect the group, and share everyone's points and the initial centres `start`."""
    column_count = len(start[0])
    _check_inputs(own, start, rows, is_dealer=me.name == setup.DEALER)
    group = await setup.connect(me)
    table = np.zeros((len(group.holders), rows, column_count), np.uint64)
    if not group.is_dealer:
        table[group.holders.index(me.name)] = own
    points = group.share(me, table.reshape(-1, column_count), RING_BITS)
    return group, points, group.constant(start, RING_BITS)


def _check_inputs(own: list[Coordinates], start: PointList, rows: int, *, is_dealer: bool) -> None:
    if is_dealer and own:
        raise BadInput("a dealer has no rows. Give it the input [].")
    if not is_dealer and len(own) != rows:
        raise BadInput(f"there are {len(own)} rows, but rows = {rows}.")
    if any(len(point) != len(start[0]) for point in [*start, *own]):
        raise BadInput(f"every point must have {len(start[0])} coordinates, like the first centre.")


async def kmeans(
    me: Party,
    own: list[Coordinates],
    *,
    start: PointList,
    rows: RowCount,
    iterations: Iterations = 1,
) -> Any:
    group, points, centers = await share_inputs(me, own, start, rows)
    for _ in range(iterations):
        with me.span("iteration"):
            centers = await step(me, group, points, centers)
    with me.span("output"):
        opened = await group.reveal(me, centers)
    return None if opened is None else opened.tolist()


def compute_plain_distances(inputs: Mapping[str, Any], centers: Any) -> tuple[Array, Array]:
    """Return all the holders' points, and their squared distances to `centers`."""
    points = np.concatenate([own for own in inputs.values() if own])
    return points, np.square(points[None] - np.array(centers)[:, None]).sum(axis=2)


def assign_to_holders(inputs: Mapping[str, Any], output: Any) -> dict[str, Any]:
    return {party: output for party in inputs if party != setup.DEALER}


def compute_ideal_outputs(
    inputs: Mapping[str, Any], *, start: PointList, iterations: int
) -> dict[str, Any]:
    centers = np.array(start)
    for _ in range(iterations):
        points, squares = compute_plain_distances(inputs, centers)
        totals = plain_nearest(squares) @ np.insert(points, 0, 1, axis=1)
        centers = plain_means(totals, centers)
    return assign_to_holders(inputs, centers.tolist())


def generate_worlds(
    inputs: Mapping[str, Any], corrupt: frozenset[str], *, start: PointList, rows: int
) -> list[tuple[Any, Any]]:
    """Return inputs with equal outputs: no centre moves while all rows lie on centres."""
    first = assign_to_holders(inputs, [start[0]] * rows)
    return [(first, first | {party: [start[-1]] * rows for party in first.keys() - corrupt})]


protocol = Protocol(kmeans, ideal=compute_ideal_outputs, worlds=generate_worlds)
