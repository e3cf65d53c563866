"""Two-party kernels with few bytes, on random OTs that silent OT makes in advance."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from actors import Party, count
from actors.algorithm_choice import choose_algorithm
from protocols.crypto.bits import BoolArray
from protocols.ot.extension import Link
from protocols.sharing import silent_products
from protocols.sharing.lookup_comparison import ComparisonPlan, extract_msb, plan_comparison
from protocols.sharing.schemes.shared_array import BOOLEAN, Array, Shared
from protocols.sharing.schemes.two_party_shares import TwoPartyShares
from protocols.sharing.silent_supply import OtSupply, Workload

# Costs in bits, by which a comparison trades table sizes against OTs and rounds. With "auto" they
# are what a WAN of 40 ms and 100 Mbit/s each way carries during a round, or an OT's CPU time.
ROUND_COST, OT_COST = 1 << 23, 32
MIN_ROUND_COST = 8  # for one comparison; also the cost of a round with "bytes"
_BYTE_OT_COST = 4


@dataclass(frozen=True)
class SilentKernels:
    """Each async method has the contract of the `Scheme` kernel of the same name."""

    scheme: TwoPartyShares
    supply: OtSupply

    def plan_comparisons(self, size: int, bits: int) -> ComparisonPlan:
        """Return the tree of tables for `size` comparisons that share their rounds."""
        if self.scheme.optimize == "bytes":
            return plan_comparison(bits, _BYTE_OT_COST, MIN_ROUND_COST)

        def select_plan(size: int) -> ComparisonPlan:
            round_cost = max(MIN_ROUND_COST, ROUND_COST >> size.bit_length())
            return plan_comparison(bits, OT_COST, round_cost)

        return choose_algorithm("comparison tables", size, select_plan)

    def get_sign_workload(self, size: int, bits: int) -> Workload:
        return Workload(size, *self.plan_comparisons(size, bits).ot_counts)

    async def is_negative(self, me: Party, x: Shared) -> Shared:
        count("comparison", x.size)
        words, plan = x.local.array.reshape(-1), self.plan_comparisons(x.size, x.bits)

        async def compare_chunk(me: Party, link: Link, part: slice, is_first: bool) -> BoolArray:
            return await extract_msb(me, link, words[part], x.bits, plan, is_first=is_first)

        signs = await self.supply.run_workload(me, Workload(x.size, *plan.ot_counts), compare_chunk)
        return self.scheme.wrap_array(np.concatenate(signs).reshape(x.shape), BOOLEAN)

    def plan_tournament(self, shape: tuple[int, ...], bits: int) -> tuple[ComparisonPlan, Workload]:
        """Return the comparison and the OTs of `mark_minimum`."""
        row_count, column_count = shape
        level_count = (row_count - 1).bit_length()
        plan = self.plan_comparisons((row_count - 1) * column_count // max(1, level_count), bits)
        counts, ot_counts = [0, 0], plan.ot_counts
        for level in range(level_count):
            pair_count, row_count = row_count // 2, -(-row_count // 2)
            for role, ot_count in enumerate(ot_counts):
                counts[role ^ _is_role_swapped(plan, level)] += pair_count * (ot_count + 1)
        return plan, Workload(column_count, *counts)

    async def mark_minimum(self, me: Party, x: Shared) -> Shared:
        """A binary tournament. One pair of OTs selects both the lesser value and its marks."""
        plan, workload = self.plan_tournament(x.shape, x.bits)
        count("comparison", x.size - x.shape[1])

        async def mark_chunk(me: Party, link: Link, part: slice, is_first: bool) -> BoolArray:
            values = x.local.array[:, part]
            marks = np.full((*values.shape, 1), self.scheme.group.leader)  # within each group
            for level in range((len(x) - 1).bit_length()):
                end = len(values) // 2 * 2
                gaps = values[1:end:2] - values[:end:2]
                has_first_role = is_first != _is_role_swapped(plan, level)
                later_wins = await extract_msb(
                    me, link, gaps, x.bits, plan, is_first=has_first_role
                )
                pair_marks = np.concatenate([marks[:end:2], marks[1:end:2]], axis=2)
                numbers = gaps[..., None] if len(values) > 2 else None
                gains, selected = await silent_products.select_vectors(
                    me, link, later_wins, x.bits, numbers, pair_marks
                )
                selected[..., : marks.shape[2]] ^= marks[:end:2]
                marks = np.concatenate([selected, np.dstack([marks[end:], marks[end:] & False])])
                if numbers is not None:
                    values = np.concatenate([values[:end:2] + gains[..., 0], values[end:]])
            return np.asarray(marks[0].T[: len(x)])

        marks = await self.supply.run_workload(me, workload, mark_chunk)
        return self.scheme.wrap_array(np.concatenate(marks, axis=1), BOOLEAN)

    async def and_bits(self, me: Party, x: Shared, y: Shared) -> Shared:
        flags, bools = x.local.array.reshape(-1), y.local.array.reshape(-1, 1)

        async def and_chunk(me: Party, link: Link, part: slice, _: bool) -> BoolArray:
            return (
                await silent_products.select_vectors(me, link, flags[part], 1, None, bools[part])
            )[1]

        products = await self.supply.run_workload(me, get_selection_workload(x.size), and_chunk)
        return self.scheme.wrap_array(np.concatenate(products).reshape(x.shape), BOOLEAN)

    async def convert_bits(self, me: Party, flags: Shared, bits: int) -> Shared:
        own = flags.local.array.reshape(-1)

        async def convert_chunk(me: Party, link: Link, part: slice, is_first: bool) -> Array:
            return await silent_products.convert_flags(
                me, link, own[part], bits, is_receiver=is_first
            )

        workload = get_conversion_workload(flags.size)
        numbers = await self.supply.run_workload(me, workload, convert_chunk)
        return self.scheme.wrap_array(np.concatenate(numbers).reshape(flags.shape), bits)

    async def select(self, me: Party, flags: Shared, x: Shared) -> Shared:
        return (await self._select_vectors(me, flags, x.local.array[None], x.bits))[0]

    async def select_rows(self, me: Party, flags: Shared, rows: Shared) -> tuple[Shared, Shared]:
        ones = np.full((1, *rows.shape[1:]), self.scheme.group.leader, np.uint64)
        vectors = np.concatenate([ones, rows.local.array])
        products = await self._select_vectors(me, flags, vectors, rows.bits)
        return products[0], products[1:]

    async def _select_vectors(self, me: Party, flags: Shared, rows: Array, bits: int) -> Shared:
        own = flags.local.array.reshape(-1)
        vectors = np.broadcast_to(np.moveaxis(rows, 0, -1), (*flags.shape, len(rows)))
        vectors = vectors.reshape(-1, len(rows))

        async def select_chunk(me: Party, link: Link, part: slice, _: bool) -> Array:
            return (await silent_products.select_vectors(me, link, own[part], bits, vectors[part]))[
                0
            ]

        parts = await self.supply.run_workload(me, get_selection_workload(len(own)), select_chunk)
        return self.scheme.wrap_array(np.concatenate(parts).T.reshape(-1, *flags.shape), bits)

    async def multiply(self, me: Party, x: Shared, y: Shared) -> Shared:
        """Of the two cross terms, those are computed in which neither share is publicly zero."""
        left, right = x.local.array.reshape(-1), y.local.array.reshape(-1)
        if len(x.local.owners) == 2 == len(y.local.owners):
            workload = Workload(x.size, x.bits, x.bits)
            terms = await self._multiply_words(me, workload, x.bits, lambda _: (left, right))
            return self.scheme.wrap_array((left * right + terms).reshape(x.shape), x.bits)
        if len(x.local.owners) == 2:
            return await self.multiply(me, y, x)
        own = left if me.name in x.local.owners else right
        terms = await self._multiply_private(me, own, x.bits)
        return self.scheme.wrap_array((left * right + terms).reshape(x.shape), x.bits)

    async def square(self, me: Party, x: Shared) -> Shared:
        words = x.local.array.reshape(-1)
        terms = await self._multiply_private(me, words, x.bits - 1)
        return self.scheme.wrap_array((words * words + 2 * terms).reshape(x.shape), x.bits)

    async def _multiply_private(self, me: Party, own: Array, bits: int) -> Array:
        """Return shares of the product of the two parties' `own`."""
        return await self._multiply_words(
            me,
            Workload(len(own), bits, 0),
            bits,
            lambda is_first: (own, None) if is_first else (None, own),
        )

    async def _multiply_words(
        self,
        me: Party,
        workload: Workload,
        bits: int,
        get_factors: Callable[[bool], tuple[Array | None, Array | None]],
    ) -> Array:
        async def multiply_chunk(me: Party, link: Link, part: slice, is_first: bool) -> Array:
            multiplier, multiplicand = (x if x is None else x[part] for x in get_factors(is_first))
            return await silent_products.multiply_cross_terms(
                me, link, multiplier, multiplicand, bits
            )

        return np.concatenate(await self.supply.run_workload(me, workload, multiply_chunk))


def get_selection_workload(size: int) -> Workload:
    return Workload(size, 1, 1)


def get_conversion_workload(size: int) -> Workload:
    return Workload(size, 1, 0)


def _is_role_swapped(plan: ComparisonPlan, level: int) -> bool:
    """Who receives a comparison's root learns its selection first, so it starts the next level."""
    return plan.level_count % 2 == 0 and level % 2 == 1
