"""Default kernels for products, written against the required operations."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

import numpy as np

from actors import Party
from protocols.sharing.schemes.interface import RequiredOperations
from protocols.sharing.schemes.shared_array import Array, Shape, Shared, concatenate

FlagJob = Callable[[Party], Awaitable[Shared]]  # returns shared bools


class FactorUse(NamedTuple):
    """How the larger factor of a matrix product is used."""

    is_left: bool
    vector_count: int  # the other factor's columns if `is_left`, else its rows
    has_bools: bool  # whether the other factor is the flags of `sum_selected`


class ProductKernels(RequiredOperations):
    async def share_cells(
        self, me: Party, names: Sequence[str], owners: Array, table: Array | None, bits: int
    ) -> Shared:
        """Share a table in which `names[owners[i, j]]` holds cell (i, j).

        `table` has this party's own cells and zeros elsewhere, or is None if it has no cell.
        """

        async def share_part(me: Party, index: int) -> Shared:
            is_owned = owners == index
            values = table[is_owned] if table is not None and names[index] == me.name else None
            return await self.share_input(me, names[index], values, (int(is_owned.sum()),), bits)

        parts = await me.stream(share_part, np.unique(owners).tolist(), window=len(names))
        positions = owners.argsort(axis=None, kind="stable").argsort()
        return concatenate(parts)[positions.reshape(owners.shape)]

    async def square(self, me: Party, x: Shared) -> Shared:
        return await self.stream_elements(me, lambda me, x: self.multiply(me, x, x), x)

    async def and_rows(self, me: Party, flags: Shared) -> Shared:
        """Return the AND of the bools `flags` along axis 0."""
        while len(flags) > 1:
            half = len(flags) // 2
            products = await self.and_bits(me, flags[:half], flags[half : 2 * half])
            flags = concatenate([products, flags[2 * half :]])
        return flags[0]

    async def select_rows(self, me: Party, flags: Shared, rows: Shared) -> tuple[Shared, Shared]:
        """Return the bools `flags` as numbers, and their product with each of `rows`.

        `rows` has one more axis than `flags`, and each row broadcasts to the shape of `flags`.
        """
        numbers = await self.convert_bits(me, flags, rows.bits)
        shape = len(rows), *flags.shape
        products = await self.multiply(me, rows.broadcast_to(shape), numbers.broadcast_to(shape))
        return numbers, products

    async def select_computed(
        self, me: Party, compute_flags: FlagJob, shape: Shape, rows: Shared
    ) -> tuple[Shared, Shared]:
        """As `select_rows`, for the bools of `shape` that `compute_flags` returns.

        `rows` may be empty. A scheme may do most of the selection while `compute_flags` runs.
        """
        flags = await compute_flags(me)
        if not len(rows):
            return await self.convert_bits(me, flags, rows.bits), rows
        return await self.select_rows(me, flags, rows)

    async def select(self, me: Party, flags: Shared, x: Shared) -> Shared:
        """Return `x` where `flags` is set and 0 elsewhere."""
        return (await self.select_rows(me, flags, x[None]))[1][0]

    async def prepare_factor(self, me: Party, matrix: Shared) -> Shared:
        """Return `matrix` ready for any number of calls of `matmul`, also after `transpose`."""
        return matrix

    async def bind_factor(self, me: Party, matrix: Shared, use: FactorUse) -> Shared:
        """Return `matrix`, from `prepare_factor`, ready for any number of products like `use`."""
        return matrix

    async def prepare_multiplier(self, me: Party, x: Shared) -> Shared:
        """Return `x` after any work that lets its products start without a round of their own."""
        return x

    def transpose(self, matrix: Shared) -> Shared:
        return Shared(self, matrix.map(np.transpose).local, matrix.bits, matrix.value_bits)

    async def matmul(self, me: Party, x: Shared, y: Shared) -> Shared:
        """Return x @ y, for matrices of one ring that come from `prepare_factor`."""

        async def multiply_columns(me: Party, y: Shared) -> Shared:
            return (await self.stream_elements(me, self.multiply, x[:, :, None], y)).sum(axis=1)

        return await self.stream_columns(me, multiply_columns, [y], x.size)

    async def sum_selected(self, me: Party, flags: Shared, y: Shared) -> Shared:
        """Return flags @ y, and in one more column the number of set flags in each row.

        `flags` is a bool matrix, and `y` comes from `prepare_factor`.
        """
        numbers = await self.stream_elements(
            me, lambda me, flags: self.convert_bits(me, flags, y.bits), flags
        )
        sums = await self.matmul(me, await self.prepare_factor(me, numbers), y)
        return concatenate([sums, numbers.sum(axis=1)[:, None]], axis=1)
