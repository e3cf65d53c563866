"""Products of additive shares from a dealer's triples and daBits, each in one round.

With d = x - a and e = y - b opened, xy = xe + db + ab is linear in the shares (Beaver, 1991).
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np
from msgspec.structs import replace

from actors import Party, count, note
from actors.runtime.branch import is_view_recorded
from protocols.sharing.matrix_product import multiply_matrices
from protocols.sharing.preprocessing.dealer import DealerPreprocessing
from protocols.sharing.schemes.additive import AdditiveScheme, AdditiveShare
from protocols.sharing.schemes.shared_array import Array, Shape, Shared
from protocols.sharing.values import Bits, Share


class MaskedShare(AdditiveShare, frozen=True, kw_only=True):
    """A factor that was opened once under a mask, and serves any number of products."""

    mask: Array  # this party's share
    opened: Array  # the secret minus the mask


class DealerProducts(AdditiveScheme):
    group: DealerPreprocessing

    def draw_mask(self, me: Party, shape: Shape, bits: int, owners: frozenset[str]) -> Array:
        """Return a share of a uniform mask, which is zero at every holder outside `owners`."""
        mask = self.group.start_batch(me).draw_words(shape, owners)
        if not self.holds_shares and is_view_recorded():
            note("mask", Share(mask, False, bits))
        return mask

    async def _multiply_masks(
        self, me: Party, a: Array, b: Array, bits: int, matrix: bool
    ) -> Array:
        left, right = (Share(array, self.group.leader, bits) for array in (a, b))
        return (await self.group.multiply_masks(me, left, right, is_matrix=matrix)).own

    async def _draw_bit_products(
        self, me: Party, shape: Shape, masks: Array, bits: int
    ) -> tuple[Array, Array]:
        """Return XOR shares of uniform bits r of `shape`, and shares of r * (1, *masks)."""
        with me.span("triples", phase="offline"):
            batch = self.group.start_batch(me)
            flags = batch.draw_flags(shape)
            count("daBit", flags.size)

            def compute_products() -> Array:
                products = np.empty((1 + len(masks), *shape), np.uint64)
                products[0] = flags
                np.multiply(masks, products[:1], out=products[1:])
                return products

            return flags, await batch.deal_words(compute_products, (1 + len(masks), *shape), bits)

    async def multiply(self, me: Party, x: Shared, y: Shared) -> Shared:
        if len(x.local.owners | y.local.owners) == 1:  # one holder knows both factors
            return x.map(np.multiply, y)
        factors = await self._open_masked(me, [x] if x is y else [x, y])
        return await self._combine_factors(me, factors[0], factors[-1], matrix=False)

    async def square(self, me: Party, x: Shared) -> Shared:
        if isinstance(x.local, MaskedShare) and len(x.local.owners) > 1:
            return await self._combine_factors(me, x, x, matrix=False)
        return await super().square(me, x)

    async def prepare_factor(self, me: Party, matrix: Shared) -> Shared:
        return (await self._open_masked(me, [matrix]))[0]

    def transpose(self, matrix: Shared) -> Shared:
        local = matrix.local
        if not isinstance(local, MaskedShare):
            return super().transpose(matrix)
        transposed = replace(local, array=local.array.T, mask=local.mask.T, opened=local.opened.T)
        return replace(matrix, local=transposed)

    async def matmul(self, me: Party, x: Shared, y: Shared) -> Shared:
        return await self._combine_factors(me, x, y, matrix=True)

    async def _open_masked(self, me: Party, factors: Sequence[Shared]) -> list[Shared]:
        """Open each factor under a fresh mask, in one round. Only its owners send."""
        pending = []
        for x in factors:
            mask = opened = self.draw_mask(me, x.shape, x.bits, x.local.owners)
            if me.name in x.local.owners:
                opened = np.asarray(np.subtract(x.local.array, mask))
                await me.broadcast("masked", opened, mod=1 << x.bits, to=self.group.peers)
            pending.append((x, mask, opened))
        prepared = []
        for x, mask, own in pending:
            opened = await self.group.add_received(me, "masked", own, x.bits, x.local.owners)
            local = MaskedShare(x.local.array, x.local.owners, mask=mask, opened=opened)
            prepared.append(replace(x, local=local))
        return prepared

    async def _combine_factors(self, me: Party, x: Shared, y: Shared, *, matrix: bool) -> Shared:
        multiply: Callable[[Array, Array], Array] = np.multiply
        if matrix:
            multiply = functools.partial(multiply_matrices, bits=x.bits)
        product = await self._multiply_masks(me, x.local.mask, y.local.mask, x.bits, matrix)
        if me.name in x.local.owners:
            product += multiply(x.local.array, y.local.opened)
        if me.name in y.local.owners:
            product += multiply(x.local.opened, y.local.mask)
        return self.wrap_array(product, x.bits)

    async def select_rows(self, me: Party, flags: Shared, rows: Shared) -> tuple[Shared, Shared]:
        """With e = flag ^ r and d = row - a opened, flag * v = ev + (1 - 2e)rv for v in (1, a)."""
        bits, group, array = rows.bits, self.group, rows.local.array
        masks = self.draw_mask(me, rows.shape, bits, self._all_holders) if len(rows) else array
        random_flags, products = await self._draw_bit_products(me, flags.shape, masks, bits)
        if self.holds_shares:
            masked: list[Share | Bits] = [Bits(flags.local.array ^ random_flags, group.leader)]
            if len(rows):
                masked.append(Share(array - masks, group.leader, bits))
            opened_flags, *opened_rows = await group.open_masked(me, *masked)
            flips = opened_flags.astype(np.uint64)
            products *= 1 - 2 * flips[None]
            if group.leader:
                products[:1] += flips
            if opened_rows:
                products[1:] += flips * masks + products[:1] * opened_rows[0]
        return self.wrap_array(products[0], bits), self.wrap_array(products[1:], bits)
