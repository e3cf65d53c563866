"""Default kernels for the sign and the right shift, by an adder on shared bools."""

import numpy as np

from actors import Party, count
from protocols.sharing.schemes.products import ProductKernels
from protocols.sharing.schemes.shared_array import BOOLEAN, Shared, concatenate, stack


class ComparisonKernels(ProductKernels):
    async def is_negative(self, me: Party, x: Shared) -> Shared:
        """Return bit `x.bits` - 1 of `x`."""
        count("comparison", x.size)
        return (await self._add_bits(me, x, top_only=True))[0]

    async def shift_right(self, me: Party, x: Shared, shift: int, bits: int) -> Shared:
        """Return floor(x / 2^`shift`) modulo 2^`bits`, for 0 <= x < 2^(`x.bits` - 1)."""
        digits = (await self._add_bits(me, x.with_bits(x.bits - 1), top_only=False))[shift:][:bits]
        weights = np.left_shift(1, np.arange(len(digits))).reshape(-1, *[1] * len(x.shape))
        return (await self.convert_bits(me, digits, bits) * weights).sum(axis=0)

    async def _add_bits(self, me: Party, x: Shared, *, top_only: bool) -> Shared:
        """Return the bits of `x` along a new axis 0: all of them, or only the top one."""
        addends = list(await self.split_addends(me, x))
        zeros = self.make_zeros((1, *x.shape), BOOLEAN)
        while len(addends) > 2:  # carry-save adders
            a, b, c, *others = addends
            carries = await self.and_bits(me, a ^ c, b ^ c) ^ c
            addends = [*others, a ^ b ^ c, concatenate([zeros, carries[:-1]])]
        a, b = addends
        propagate = a ^ b
        if x.bits == 1:
            return propagate
        generate = await self.and_bits(me, a[:-1], b[:-1])
        carries = await self._find_carries(me, generate, propagate[:-1], top_only)
        return propagate[-1:] ^ carries if top_only else propagate ^ concatenate([zeros, carries])

    async def _find_carries(
        self, me: Party, generate: Shared, propagate: Shared, top_only: bool
    ) -> Shared:
        """Return the carry out of each position, or of the top one (Brent and Kung, 1982)."""
        if len(generate) == 1:
            return generate
        end = len(generate) // 2 * 2
        lows = stack([generate[:end:2], propagate[:end:2]])
        products = await self.and_bits(me, propagate[1:end:2].broadcast_to(lows.shape), lows)
        pair_generate = concatenate([generate[1:end:2] ^ products[0], generate[end:]])
        pair_propagate = concatenate([products[1], propagate[end:]])
        pair_carries = await self._find_carries(me, pair_generate, pair_propagate, top_only)
        if top_only:
            return pair_carries
        even_carries = generate[:end:2]
        if end > 2:
            passed = await self.and_bits(me, propagate[2:end:2], pair_carries[: end // 2 - 1])
            even_carries = concatenate([even_carries[:1], even_carries[1:] ^ passed])
        positions = np.r_[0:end:2, 1:end:2, end : len(generate)]
        return concatenate([even_carries, pair_carries])[positions.argsort()]
