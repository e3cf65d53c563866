"""Additive sharing with correlated randomness from OT between every two holders."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from msgspec.structs import replace

from actors import Party
from protocols.dataset.tiling import Block
from protocols.sharing.bit_decomposition import decompose_share
from protocols.sharing.multiparty_products import multiply_elements
from protocols.sharing.preprocessing.ot_based import OtPreprocessing
from protocols.sharing.schemes.additive import AdditiveScheme, AdditiveShare
from protocols.sharing.schemes.shared_array import (
    BOOLEAN,
    Array,
    LinearFunction,
    Shared,
)

_PRODUCTS_PER_CHUNK = 1 << 14


class CellShare(AdditiveShare, frozen=True, kw_only=True):
    """A share of a table in which each cell is one holder's, and zero at all others."""

    cell_holders: tuple[str, ...]
    cell_owners: Array  # public indices into `cell_holders`


class OTScheme(AdditiveScheme):
    """The kernels that `TwoPartyScheme` and `MultipartyScheme` have in common."""

    group: OtPreprocessing
    chunk_size = 1 << 14

    @classmethod
    async def connect(cls, me: Party, parties: Sequence[str]) -> Self:
        with me.span("base OT", phase="setup"):
            return cls(await OtPreprocessing.connect_parties(me, list(parties)))

    async def share_cells(
        self, me: Party, names: Sequence[str], owners: Array, table: Array | None, bits: int
    ) -> Shared:
        shared = await super().share_cells(me, names, owners, table, bits)
        if len(names) < len(self.holders):
            return shared
        return shared.with_local(_add_cells(shared.local, tuple(names), owners))

    def map_local(self, function: LinearFunction, *operands: AdditiveShare) -> AdditiveShare:
        """The identity, which only narrows an array's bounds, keeps the kind of share."""
        return operands[0] if function is np.asarray else super().map_local(function, *operands)

    def transpose(self, matrix: Shared) -> Shared:
        transposed = super().transpose(matrix)
        if not isinstance(matrix.local, CellShare):
            return transposed
        local = _add_cells(transposed.local, matrix.local.cell_holders, matrix.local.cell_owners.T)
        return replace(transposed, local=local)

    async def square(self, me: Party, x: Shared) -> Shared:
        return x.map(np.square) if isinstance(x.local, CellShare) else await super().square(me, x)

    async def multiply(self, me: Party, x: Shared, y: Shared) -> Shared:
        if len(x.local.owners | y.local.owners) == 1:  # one holder knows both factors
            return x.map(np.multiply, y)

        async def multiply_chunk(me: Party, x: Shared, y: Shared) -> Shared:
            links = self.group.links.values()
            product = await multiply_elements(me, links, x.local.array, y.local.array, x.bits)
            return self.wrap_array(product, x.bits)

        element_cost = max(1, self.chunk_size // _PRODUCTS_PER_CHUNK)
        return await self.stream_elements(me, multiply_chunk, x, y, element_cost=element_cost)

    async def shift_right(self, me: Party, x: Shared, shift: int, bits: int) -> Shared:
        """Shift each share, add the carry out of their low bits, and subtract their wrap-around.

        The top bit of x is 0, so a few top bits of each share determine how often their sum wraps.
        """
        holder_count, words = len(self.holders), x.local.array & np.uint64((1 << x.bits) - 1)
        carry_bits, top_bits = (holder_count - 1).bit_length(), (holder_count - 2).bit_length() + 1
        if shift + carry_bits > 64 or top_bits > x.bits:
            return await super().shift_right(me, x, shift, bits)

        async def find_carries(me: Party) -> Shared:
            low_words = words & np.uint64((1 << shift) - 1)
            return await self._shift_sum(me, low_words, shift, carry_bits, bits)

        async def find_wraps(me: Party) -> Shared:
            tops = (words >> x.bits - top_bits) + np.uint64(self.group.leader * (holder_count - 1))
            wraps = await self._shift_sum(me, tops, top_bits, carry_bits, bits - x.bits + shift)
            return wraps * -(1 << x.bits - shift)

        jobs = [find_carries, find_wraps] if bits > x.bits - shift else [find_carries]
        return sum(await me.parallel(*jobs), self.wrap_array(words >> shift, bits))

    async def _shift_sum(
        self, me: Party, words: Array, shift: int, result_bits: int, bits: int
    ) -> Shared:
        """Return (sum of all holders' `words`) >> `shift`, which has `result_bits` bits."""
        total = self.wrap_array(words, shift + result_bits)
        if result_bits == 1:
            return await self.convert_bits(me, await self.is_negative(me, total), bits)
        digits = await decompose_share(me, self.group, self.to_share(total), shift)
        numbers = await self.convert_bits(me, self.wrap_array(digits.own, BOOLEAN), bits)
        weights = np.left_shift(1, np.arange(result_bits)).reshape(-1, *[1] * words.ndim)
        return (numbers * weights).sum(axis=0)


def find_blocks(matrix: Shared, rows: slice, columns: slice) -> dict[str, Block]:
    """Return the rows and columns of a tile in which each holder's share may be non-zero."""
    local = matrix.local
    if not isinstance(local, CellShare):
        height, width = local.array[rows, columns].shape
        return dict.fromkeys(local.owners, (np.arange(height), np.arange(width)))
    return {
        holder: (np.flatnonzero(is_owned.any(axis=1)), np.flatnonzero(is_owned.any(axis=0)))
        for index, holder in enumerate(local.cell_holders)
        if (is_owned := local.cell_owners[rows, columns] == index).any()
    }


def _add_cells(share: AdditiveShare, holders: tuple[str, ...], owners: Array) -> CellShare:
    return CellShare(share.array, share.owners, cell_holders=holders, cell_owners=owners)
