"""Additive sharing among three or more holders and no dealer, secure against all but one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from weakref import WeakKeyDictionary

import numpy as np

from actors import Party, count
from actors.algorithm_choice import choose_algorithm
from protocols.crypto import bit_slicing
from protocols.dataset.tiling import split_rows
from protocols.sharing import multiparty_comparison, multiparty_products
from protocols.sharing.multiparty_and import count_layer_ots
from protocols.sharing.multiparty_comparison import Material, Request, request_signs
from protocols.sharing.preprocessing.ot_based import OtPreprocessing
from protocols.sharing.schemes.additive_ot import OTScheme, find_blocks
from protocols.sharing.schemes.division import DivisionWidths, iter_digit_steps
from protocols.sharing.schemes.interface import KernelCall, Preprocessing
from protocols.sharing.schemes.ordering import count_group_pairs
from protocols.sharing.schemes.products import FlagJob, ProductKernels
from protocols.sharing.schemes.shared_array import BOOLEAN, Array, Shape, Shared, concatenate
from protocols.sharing.values import Bits, Share

_TILE_TERMS = 1 << 21  # products in one batch of OT corrections
_TILE_CHOICES = 1 << 12  # numbers whose bits choose in one batch
_MIN_DIGIT_TERMS = 1 << 13  # from which a tile repays the messages of a small-field VOLE
_MAX_PREFETCHED_COMPARISONS = 1 << 20  # for one graph
_Prefetch = defaultdict[Request, list[Material]]  # unused; equal in size at all holders


class MultipartyScheme(OTScheme):
    """Every kernel works on the shares themselves, by OT between every two holders."""

    chunk_size = 1 << 16
    rounds_per_digit = 5

    def __init__(self, group: OtPreprocessing) -> None:
        super().__init__(group)
        # Each entry has one branch, so no schedule changes which OTs a call gets.
        self._prefetches: WeakKeyDictionary[Party, _Prefetch] = WeakKeyDictionary()

    @property
    def comparisons_per_round(self) -> int:  # type: ignore[override]
        return 1 if self.optimize == "bytes" else 1 << 9

    async def is_negative(self, me: Party, x: Shared) -> Shared:
        count("comparison", x.size)
        if x.bits == 1:
            return self.wrap_array(x.local.array & np.uint64(1) != 0, BOOLEAN)
        material = await self._take_material(me, request_signs(x.bits, x.size))
        masks = material.join_masks()
        masked = Share(x.local.array.reshape(-1) + masks.additive, self.group.leader, x.bits)
        (opened,) = await self.group.open_masked(me, masked)
        signs = await multiparty_comparison.extract_signs(
            me, masks, material.pads, opened, x.bits, is_leader=self.group.leader
        )
        return self.wrap_array(signs.reshape(x.shape), BOOLEAN)

    async def and_bits(self, me: Party, x: Shared, y: Shared) -> Shared:
        count("AND triple", x.size)
        _, pads = await self._take_material(me, _request_and_gates(x.size))
        left, right = (bit_slicing.slice_bools(flags.local.array[None]) for flags in (x, y))
        (product,) = await pads.multiply_shares(me, left, right[None])
        return self.wrap_array(bit_slicing.unslice_bools(product, x.shape)[0], BOOLEAN)

    async def and_rows(self, me: Party, flags: Shared) -> Shared:
        return await ProductKernels.and_rows(self, me, flags)

    async def run_tournament(self, me: Party, x: Shared, group_sizes: tuple[int, ...]) -> Shared:
        await self._prefetch_material(me, _iter_tournament_requests(x.shape, x.bits, group_sizes))
        return await super().run_tournament(me, x, group_sizes)

    async def divide_chunk(
        self,
        me: Party,
        widths: DivisionWidths,
        digit_bits: int,
        bits: int,
        remainder: Shared,
        divisor: Shared,
        otherwise: Shared | None = None,
    ) -> Shared:
        requests = _iter_division_requests(
            widths, digit_bits, remainder.size, otherwise is not None
        )
        await self._prefetch_material(me, requests)
        return await super().divide_chunk(
            me, widths, digit_bits, bits, remainder, divisor, otherwise
        )

    async def _prefetch_material(self, me: Party, requests: Iterable[Request]) -> None:
        """Generate `requests` in one batch, unless the branch `me` has a batch already."""
        if me not in self._prefetches and (batch := list(requests)):
            (self._prefetches[me],) = await self._generate_batches(me, [batch])

    def plan_preprocessing(self, me: Party, calls: Sequence[KernelCall]) -> Preprocessing | None:
        """Start the OTs of each comparison, tournament and division that runs as a single chunk."""
        batches: dict[int, list[Request]] = {}
        remaining_size = _MAX_PREFETCHED_COMPARISONS // len(self.holders)
        for index, call in enumerate(calls):
            batch = list(self._iter_call_requests(call))
            size = sum(request.mask_count for request in batch)
            if 0 < size <= remaining_size:
                batches[index], remaining_size = batch, remaining_size - size
        prefetches: dict[int, _Prefetch] = {}

        async def generate_batches(me: Party) -> None:
            generated = await self._generate_batches(me, list(batches.values()))
            prefetches.update(zip(batches, generated, strict=True))

        def assign_batch(me: Party, index: int) -> None:
            self._prefetches[me] = prefetches.pop(index)

        return Preprocessing(batches.keys(), generate_batches, assign_batch) if batches else None

    def _iter_call_requests(self, call: KernelCall) -> Iterator[Request]:
        if call.name == "is_negative" and call.bits > 1 and call.size <= self.chunk_size:
            yield request_signs(call.bits, call.size)
        elif call.name == "mark_minimum":
            shape = call.shapes[0]
            group_sizes, column_cost = self.plan_groups(shape)
            if column_cost * shape[1] <= self.chunk_size:
                yield from _iter_tournament_requests(shape, call.bits, group_sizes)
        elif call.name == "divide":
            (widths,), size = call.parameters, call.size
            digit_bits = self.plan_digits(widths, widths.ring_bits, size)
            if size * ((1 << digit_bits) - 1) <= self.chunk_size:
                yield from _iter_division_requests(widths, digit_bits, size, len(call.shapes) > 2)

    async def _generate_batches(
        self, me: Party, batches: Sequence[Sequence[Request]]
    ) -> list[_Prefetch]:
        requests = [request for batch in batches for request in batch]
        with me.span("random OT", phase="offline"):
            material = iter(
                await multiparty_comparison.generate_material(
                    me, self.holders, self.group.links, requests
                )
            )
        prefetches = [_Prefetch(list) for _ in batches]
        for prefetch, batch in zip(prefetches, batches, strict=True):
            for request in batch:
                prefetch[request].append(next(material))
        return prefetches

    async def _take_material(self, me: Party, request: Request) -> Material:
        """Remove `request` from this branch's prefetched material, or else generate it."""
        prefetch = self._prefetches.get(me)
        if prefetch is None or not prefetch[request]:
            return (await self._generate_batches(me, [[request]]))[0][request].pop()
        material = prefetch[request].pop()
        if not any(prefetch.values()):
            del self._prefetches[me]
        return material

    async def select_rows(self, me: Party, flags: Shared, rows: Shared) -> tuple[Shared, Shared]:
        products = await self._select_vectors(me, flags.local.array, rows)
        return self.wrap_array(products[0], rows.bits), self.wrap_array(products[1:], rows.bits)

    async def select_computed(
        self, me: Party, compute_flags: FlagJob, shape: Shape, rows: Shared
    ) -> tuple[Shared, Shared]:
        """Select by uniform bits r while `compute_flags` runs, and then open e = flag ⊕ r.

        flag·v = e·v + (1 − 2e)·r·v is local. Each holder draws its own share of r and uses it once,
        so e, and each honest holder's share of it, is uniform to any coalition.
        """
        prefetch, random_flags = self._prefetches.pop(me, None), me.tape.flips(shape)

        async def compute_masked_flags(branch: Party) -> Array:
            if prefetch:
                self._prefetches[branch] = prefetch
            flags = (await compute_flags(branch)).local.array
            if prefetch and any(prefetch.values()):
                self._prefetches[me] = prefetch
            return np.asarray(flags ^ random_flags)

        masked, products = await me.parallel(
            compute_masked_flags, lambda me: self._select_vectors(me, random_flags, rows)
        )
        (opened,) = await self.group.open_masked(me, Bits(masked, self.group.leader))
        products = np.where(opened, self._prepend_ones(rows) - products, products)
        return self.wrap_array(products[0], rows.bits), self.wrap_array(products[1:], rows.bits)

    def _prepend_ones(self, rows: Shared) -> Array:
        ones = np.full((1, *rows.shape[1:]), self.group.leader, np.uint64)
        return np.concatenate([ones, rows.local.array])

    async def _select_vectors(self, me: Party, flags: Array, rows: Shared) -> Array:
        """Return a share of the XOR-shared `flags` times (1, *`rows`), along axis 0."""
        vectors = np.moveaxis(self._prepend_ones(rows), 0, -1)
        products = await multiparty_products.select_vectors(
            me,
            self.group.links,
            self.holders,
            flags,
            vectors,
            rows.bits,
            is_leader_input=not len(rows),
        )
        return np.moveaxis(products, -1, 0)

    async def sum_selected(self, me: Party, flags: Shared, y: Shared) -> Shared:
        """One OT for each flag and link selects a whole row of `y`."""

        async def sum_chunk(me: Party, flags: Shared, columns: Shared) -> Shared:
            numbers, products = await self.select_rows(me, flags, columns[:, None])
            return concatenate([products, numbers[None]]).sum(axis=2)[..., None]

        column_cost = len(flags) * (2 + y.shape[1] // 4)
        sums = await self.stream_columns(me, sum_chunk, [flags, self.transpose(y)], column_cost)
        return self.transpose(sums.sum(axis=2))

    async def matmul(self, me: Party, x: Shared, y: Shared) -> Shared:
        """The bits of the smaller factor choose, since each of them costs an OT on every link."""
        if x.size > y.size:
            return self.transpose(await self.matmul(me, self.transpose(y), self.transpose(x)))
        (row_count, inner_size), column_count = x.shape, y.shape[1]
        height = min(row_count, _TILE_CHOICES)
        depth = min(inner_size, _TILE_CHOICES // height)
        product = np.zeros((row_count, column_count), np.uint64)
        uses_digits = choose_algorithm(
            "product by digits", row_count * y.size, lambda size: size >= _MIN_DIGIT_TERMS
        )

        async def add_tile(me: Party, tile: tuple[slice, slice, slice]) -> None:
            rows, inner, columns = tile
            factors = x.local.array[rows, inner], y.local.array[inner, columns]
            blocks, links = find_blocks(y, inner, columns), self.group.links.values()
            terms = await multiparty_products.multiply_blocks(
                me, links, *factors, x.bits, blocks, uses_digits=uses_digits
            )
            product[rows, columns] += terms

        tiles = (
            (rows, inner, columns)
            for rows in split_rows(row_count, height)
            for inner in split_rows(inner_size, depth)
            for columns in split_rows(column_count, _TILE_TERMS // (height * depth))
        )
        await me.stream(add_tile, tiles)
        return self.wrap_array(product, x.bits)


def _request_and_gates(size: int) -> Request:
    return Request(and_ot_count=count_layer_ots(1, size))


def _iter_tournament_requests(
    shape: Shape, bits: int, group_sizes: tuple[int, ...]
) -> Iterator[Request]:
    """Yield the calls of `is_negative` and `and_bits` that `run_tournament` makes."""
    row_count, column_count = shape
    for level, group_size in enumerate(group_sizes, 1):
        if bits > 1:
            yield request_signs(bits, count_group_pairs(row_count, group_size) * column_count)
        condition_count = group_size - 1
        while condition_count > 1:
            yield _request_and_gates(condition_count // 2 * row_count * column_count)
            condition_count -= condition_count // 2
        if level < len(group_sizes):
            yield _request_and_gates(row_count * column_count)
        row_count = -(-row_count // group_size)


def _iter_division_requests(
    widths: DivisionWidths, digit_bits: int, size: int, has_zero_test: bool
) -> Iterator[Request]:
    """Yield the calls of `is_negative` that `divide_chunk` makes."""
    for index, step in enumerate(iter_digit_steps(widths, digit_bits)):
        row_count = step.multiple_count + (has_zero_test and index == 0)
        yield request_signs(step.gap_bits, row_count * size)
