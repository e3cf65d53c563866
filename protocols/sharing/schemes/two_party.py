"""Additive sharing between two parties and no dealer.

A kernel has a form with constant rounds, in `two_party_garbled` or `two_party_products`, and a form
with fewer bytes, in `silent` or `silent_matrices`.
"""

import math
from collections.abc import Iterator, Sequence

from actors import Party
from actors.algorithm_choice import choose_algorithm
from protocols.ot.extension import Link
from protocols.sharing.preprocessing.ot_based import OtPreprocessing
from protocols.sharing.schemes import silent
from protocols.sharing.schemes.additive_ot import CellShare, OTScheme
from protocols.sharing.schemes.division import DivisionWidths
from protocols.sharing.schemes.interface import KernelCall, Preprocessing
from protocols.sharing.schemes.ordering import list_comparators
from protocols.sharing.schemes.products import ProductKernels
from protocols.sharing.schemes.shared_array import Shared
from protocols.sharing.schemes.silent_matrices import EncryptedProducts
from protocols.sharing.schemes.two_party_garbled import GarbledKernels
from protocols.sharing.silent_supply import (
    MAX_PREFETCHED_OTS,
    OtCounts,
    OtSupply,
    Workload,
    add_counts,
)

# With optimize = "auto", the most elements for which a kernel takes its form with constant rounds.
# Above these, its bytes take longer on a WAN than the rounds that it saves.
MAX_GARBLED_SIZES = {
    "is_negative": 1 << 12,
    "shift_right": 1 << 12,
    "and_rows": 1 << 13,
    "mark_minimum": (1 << 13) - 1,
    "divide": 1 << 12,
    "select": 1 << 13,
    "multiply": 1 << 11,
}
_SILENT_CHUNK_SIZE = 1 << 20  # silent kernels split their work again, after reserving its OTs


class TwoPartyScheme(EncryptedProducts):
    """Chooses the form of each kernel from `optimize` and the public size of its operands."""

    def __init__(self, group: OtPreprocessing) -> None:
        super().__init__(group)
        self._supply = OtSupply(self.link, is_leader=group.leader)
        self._garbled, self._silent = GarbledKernels(self), silent.SilentKernels(self, self._supply)

    @property
    def chunk_size(self) -> int:  # type: ignore[override]
        return OTScheme.chunk_size if self.optimize == "rounds" else _SILENT_CHUNK_SIZE

    @property
    def comparisons_per_round(self) -> int:  # type: ignore[override]
        return 1 if self.optimize == "bytes" else OTScheme.comparisons_per_round

    def _is_silent(self, kernel_name: str, size: int) -> bool:
        if self.optimize != "auto":
            return self.optimize == "bytes" and size > 0
        max_size = MAX_GARBLED_SIZES[kernel_name]
        return choose_algorithm(f"silent {kernel_name}", size, lambda size: size > max_size)

    async def is_negative(self, me: Party, x: Shared) -> Shared:
        kernels = self._silent if self._is_silent("is_negative", x.size) else self._garbled
        return await kernels.is_negative(me, x)

    async def mark_minimum(self, me: Party, x: Shared) -> Shared:
        kernels = self._silent if self._is_silent("mark_minimum", x.size) else self._garbled
        return await kernels.mark_minimum(me, x)

    async def shift_right(self, me: Party, x: Shared, shift: int, bits: int) -> Shared:
        if self._is_silent("shift_right", x.size):
            return await super().shift_right(me, x, shift, bits)
        return await self._garbled.shift_right(me, x, shift, bits)

    async def divide(
        self, me: Party, operands: tuple[Shared, ...], widths: DivisionWidths, bits: int
    ) -> Shared:
        size = KernelCall("divide", [operand.shape for operand in operands], bits).size
        if self._is_silent("divide", size):
            return await super().divide(me, operands, widths, bits)
        return await self._garbled.divide(me, operands, widths, bits)

    async def and_bits(self, me: Party, x: Shared, y: Shared) -> Shared:
        if self._is_silent("and_rows", 2 * x.size):
            return await self._silent.and_bits(me, x, y)
        return await super().and_bits(me, x, y)

    async def and_rows(self, me: Party, flags: Shared) -> Shared:
        if self._is_silent("and_rows", flags.size):
            return await ProductKernels.and_rows(self, me, flags)
        return await self._garbled.and_rows(me, flags)

    async def convert_bits(self, me: Party, flags: Shared, bits: int) -> Shared:
        if self._is_silent("select", flags.size):
            return await self._silent.convert_bits(me, flags, bits)
        return await super().convert_bits(me, flags, bits)

    async def select(self, me: Party, flags: Shared, x: Shared) -> Shared:
        if self._is_silent("select", flags.size):
            return await self._silent.select(me, flags, x)
        return await super().select(me, flags, x)

    async def select_rows(self, me: Party, flags: Shared, rows: Shared) -> tuple[Shared, Shared]:
        if self._is_silent("select", flags.size):
            return await self._silent.select_rows(me, flags, rows)
        return await super().select_rows(me, flags, rows)

    async def multiply(self, me: Party, x: Shared, y: Shared) -> Shared:
        is_local = len(x.local.owners | y.local.owners) == 1
        if not is_local and self._is_silent("multiply", x.size):
            return await self._silent.multiply(me, x, y)
        return await super().multiply(me, x, y)

    async def square(self, me: Party, x: Shared) -> Shared:
        is_local = isinstance(x.local, CellShare) or len(x.local.owners) == 1 or x.bits == 1
        if not is_local and self._is_silent("multiply", x.size):
            return await self._silent.square(me, x)
        return await super().square(me, x)

    def plan_preprocessing(self, me: Party, calls: Sequence[KernelCall]) -> Preprocessing | None:
        """Reserve the OTs of all `calls` at once. A kernel that finds too few reserves its own."""
        parent, remaining_count = me, MAX_PREFETCHED_OTS
        counts: dict[int, OtCounts] = {}
        for index, call in enumerate(calls):
            call_counts = add_counts(load.count_ots() for load in self._iter_workloads(call))
            if 0 < sum(call_counts) <= remaining_count:
                counts[index], remaining_count = call_counts, remaining_count - sum(call_counts)
        if not counts or not self._supply.is_prefetch_preferred(add_counts(counts.values())):
            return None
        pools: dict[int, Link] = {}

        async def generate_pools(me: Party) -> None:
            with me.span("silent OT", phase="offline"):
                generated = await self._supply.prefetch_pools(me, parent, list(counts.values()))
            pools.update(zip(counts, generated, strict=True))

        def assign_pool(me: Party, index: int) -> None:
            self._supply.assign_pool(me, pools.pop(index), counts[index])

        return Preprocessing(counts.keys(), generate_pools, assign_pool)

    def _iter_workloads(self, call: KernelCall) -> Iterator[Workload]:
        """Yield the silent work that `call` does in its own branch, rather than in chunks."""
        (name, (shape, *_), bits, _), silent_kernels = call, self._silent
        size = math.prod(shape) if name == "sum_selected" else call.size
        is_whole = size <= self.chunk_size
        match name:
            case "mark_minimum" if self._is_silent(name, size):
                yield silent_kernels.plan_tournament(shape, bits)[1]
            case "sum_selected" if self._is_silent("select", size):
                yield silent.get_conversion_workload(size)
            case "is_negative" if is_whole and self._is_silent(name, size):
                yield silent_kernels.get_sign_workload(size, bits)
            case "convert_bits" if is_whole and self._is_silent("select", size):
                yield silent.get_conversion_workload(size)
            case "select" if is_whole and self._is_silent(name, size):
                yield silent.get_selection_workload(size)
            case "and_bits" if is_whole and self._is_silent("and_rows", 2 * size):
                yield silent.get_selection_workload(size)
            case "multiply" if is_whole and self._is_silent(name, size):
                yield Workload(size, bits, bits)
            case "sort":
                for lower, _ in list_comparators(shape[0]):
                    shapes = [(len(lower), shape[1])]
                    yield from self._iter_workloads(KernelCall("is_negative", shapes, bits))
                    yield from self._iter_workloads(KernelCall("select", shapes, bits))
