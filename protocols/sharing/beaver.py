"""Products of a group's additive shares.

`multiply` takes one round with a triple (Beaver, 1991): with shares of a, b and ab, the holders
open d = x − a and e = y − b, and xy = xe + db + ab is linear in the shares. The other functions run
the kernels of the group's scheme.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from actors import Misuse, Party
from protocols.crypto.bits import BoolArray
from protocols.sharing.group import HolderGroup, Shape
from protocols.sharing.group_scheme import create_scheme
from protocols.sharing.schemes.shared_array import BOOLEAN, Shared, concatenate
from protocols.sharing.values import Bits, Share


@dataclass(frozen=True, eq=False)
class Triple:
    """An array of triples. It and all arrays indexed from it share one record of used entries."""

    a: Share
    b: Share
    c: Share
    _is_used: BoolArray = field(repr=False)
    _indices: NDArray[np.intp] = field(repr=False)  # of each entry in `_is_used`

    @classmethod
    async def make(cls, me: Party, group: HolderGroup, shape: Shape, bits: int) -> "Triple":
        a, b, c = await _generate_triples(me, group, shape, bits)
        return cls(a, b, c, np.zeros(a.own.size, np.bool_), np.arange(a.own.size).reshape(a.shape))

    def __getitem__(self, index: Any) -> "Triple":
        indices = np.asarray(self._indices[index])
        return Triple(self.a[index], self.b[index], self.c[index], self._is_used, indices)

    def __deepcopy__(self, _: object) -> "Triple":
        return self  # a copy of `_is_used` would permit a second use

    def consume_entries(self) -> tuple[Share, Share, Share]:
        """Mark these entries as used and return a, b and c. Raises `Misuse` on a second use."""
        indices = np.sort(self._indices, axis=None)
        is_reused = self._is_used[indices]
        is_reused[1:] |= indices[1:] == indices[:-1]
        if is_reused.any():
            raise Misuse(
                f"triple {indices[is_reused][0]} is used twice, which reveals the difference of "
                "two secrets. Make one triple per product, or omit `triple`. "
                "Pass allow_reuse=True only to demonstrate the leak"
            )
        self._is_used[indices] = True
        return self.a, self.b, self.c


async def _generate_triples(
    me: Party, group: HolderGroup, shape: Shape, bits: int
) -> tuple[Share, Share, Share]:
    a, b = group.draw_mask(me, shape, bits), group.draw_mask(me, shape, bits)
    return a, b, await group.multiply_masks(me, a, b)


async def multiply(
    me: Party,
    group: HolderGroup,
    x: Share,
    y: Share,
    triple: Triple | None = None,
    *,
    allow_reuse: bool = False,
) -> Share:
    """Return x·y elementwise, with broadcasting. `triple` needs one unused entry per product."""
    shape = np.broadcast_shapes(x.shape, y.shape)
    if triple is None:
        a, b, c = await _generate_triples(me, group, shape, x.bits)
    elif triple.a.shape != shape:
        raise Misuse(f"a triple of shape {triple.a.shape} cannot serve a product of shape {shape}")
    else:
        a, b, c = (triple.a, triple.b, triple.c) if allow_reuse else triple.consume_entries()
    d, e = await group.open_masked(me, x - a, y - b)
    return x * e + b * d + c


@dataclass(frozen=True)
class Masked:
    """A matrix that is ready for any number of products. With a dealer, it was opened once."""

    factor: Shared

    @classmethod
    async def of(cls, me: Party, group: HolderGroup, secret: Share) -> "Masked":
        scheme = create_scheme(group)
        return cls(await scheme.prepare_factor(me, scheme.wrap_share(secret)))


async def matmul(me: Party, group: HolderGroup, x: Share, y: Share | Masked) -> Share:
    """Return x @ y in the ring of `x`. With a dealer, a `Masked` y saves a round."""
    scheme = create_scheme(group)
    right = (y if isinstance(y, Masked) else await Masked.of(me, group, y)).factor
    if len(x.shape) != 2 or len(right.shape) != 2 or x.shape[1] != len(right):
        raise Misuse(f"matrices of shapes {x.shape} and {right.shape} have no product")
    right = right.with_bits(scheme.to_share(right).narrow_ring(x.bits).bits)  # raises if narrower
    left = await scheme.prepare_factor(me, scheme.wrap_share(x))
    return scheme.to_share(await scheme.matmul(me, left, right))


async def select(me: Party, group: HolderGroup, bits: Bits, vectors: Share) -> Share:
    """Return bits[..., None] × (1, *vectors): each bit as a number, then its vector or zeros."""
    if not _is_broadcastable(vectors.shape, bits.shape):
        raise Misuse(
            f"bits of shape {bits.shape} cannot select vectors of shape {vectors.shape}. "
            "Each vector, along the last axis, needs a bit of its own"
        )
    scheme, flags = create_scheme(group), np.atleast_1d(bits.own)
    padded_shape = (1,) * (flags.ndim + 1 - vectors.own.ndim) + vectors.shape
    rows = scheme.wrap_array(np.moveaxis(vectors.own.reshape(padded_shape), -1, 0), vectors.bits)
    numbers, products = await scheme.select_rows(me, scheme.wrap_array(flags, BOOLEAN), rows)
    selected = scheme.to_share(concatenate([numbers[None], products]))
    return selected.map(lambda own: np.moveaxis(own, 0, -1).reshape(*bits.shape, len(own)))


def _is_broadcastable(vector_shape: Shape, bit_shape: Shape) -> bool:
    """Vectors may broadcast to the bits. In the reverse, one pad would hide several products."""
    axes = zip(reversed(vector_shape[:-1]), reversed(bit_shape), strict=False)
    has_valid_rank = 0 < len(vector_shape) <= len(bit_shape) + 1
    return has_valid_rank and all(size in (1, bit_count) for size, bit_count in axes)


async def b2a(me: Party, group: HolderGroup, bits: Bits, ring_bits: int) -> Share:
    """Return each of `bits` as the number 0 or 1, modulo 2^`ring_bits`."""
    return (await select(me, group, bits, group.constant(np.zeros(0, np.uint64), ring_bits)))[
        ..., 0
    ]
