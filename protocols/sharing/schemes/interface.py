"""The methods that every sharing scheme implements. All parties make the same calls in order."""

import math
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from msgspec import Meta
from numpy.typing import ArrayLike

from actors import BadInput, Party
from protocols.sharing.schemes.shared_array import (
    Array,
    LinearOperations,
    Shape,
    Shared,
    broadcast_shapes,
    concatenate,
)

Kernel = Callable[..., Awaitable[Shared]]  # (me, *operands)
OptimizationGoal = Annotated[
    Literal["auto", "rounds", "bytes"],
    Meta(description='what to minimize where a kernel has several forms; "auto" goes by size'),
]


class KernelCall(NamedTuple):
    """The public sizes of one call of a kernel."""

    name: str
    shapes: Sequence[Shape]  # of its operands
    bits: int  # the ring of its last operand
    parameters: tuple[Any, ...] = ()  # its other public arguments

    @property
    def size(self) -> int:
        return math.prod(broadcast_shapes(*self.shapes))


class Preprocessing(NamedTuple):
    """Work that depends on no data, so that it can share the rounds of a graph's first kernels."""

    call_indices: Collection[int]  # the calls that wait for it
    generate: Callable[[Party], Awaitable[None]]
    assign: Callable[[Party, int], None]  # runs in the branch of each of those calls, before it


class RequiredOperations(LinearOperations):
    """The interactive part of a scheme. Subclass `Scheme`, which adds the derived kernels."""

    holders: tuple[str, ...]  # the parties that hold shares, and so may give and get values
    dealers: tuple[str, ...] = ()  # the parties that only supply correlated randomness
    chunk_size = 1 << 15  # elements for one kernel call, which bounds its temporary arrays
    # How many comparisons cost as much as one round. Kernels trade one against the other by it.
    comparisons_per_round = 1 << 8
    optimize: OptimizationGoal = "auto"  # set by the session, for kernels with several forms

    @classmethod
    def list_parties(cls, holders: Sequence[str]) -> Sequence[str]:
        """Return `holders`, followed by any further party that the scheme needs.

        Raises:
            BadInput: if the scheme cannot serve this number of `holders`.
        """
        return holders

    @classmethod
    @abstractmethod
    async def connect(cls, me: Party, parties: Sequence[str]) -> Self:
        """Set the scheme up among `parties`, as `list_parties` returned them."""

    @abstractmethod
    async def share_input(
        self, me: Party, owner: str, values: Array | None, shape: Shape, bits: int
    ) -> Shared:
        """Share `owner`'s uint64 `values` of `shape` modulo 2^`bits`. Others pass None."""

    @abstractmethod
    async def multiply(self, me: Party, x: Shared, y: Shared) -> Shared:
        """Return x * y, for operands of one shape and ring."""

    @abstractmethod
    async def and_bits(self, me: Party, x: Shared, y: Shared) -> Shared:
        """Return x & y, for bool operands of one shape."""

    @abstractmethod
    async def split_addends(self, me: Party, x: Shared) -> Sequence[Shared]:
        """Return two or more numbers that add up to `x` modulo 2^`x.bits`, as shared bools.

        Each has the shape (x.bits, *x.shape), with the least significant bit first.
        """

    @abstractmethod
    async def convert_bits(self, me: Party, flags: Shared, bits: int) -> Shared:
        """Return the shared bools `flags` as the numbers 0 and 1 modulo 2^`bits`."""

    @abstractmethod
    async def reveal(self, me: Party, x: Shared, receivers: Collection[str]) -> Array | None:
        """Return the secret to `receivers` and None to others. Bits above `x.bits` are ignored."""

    def plan_preprocessing(self, me: Party, calls: Sequence[KernelCall]) -> Preprocessing | None:
        """Return any work to start at once for `calls`, which the branch `me` is about to run."""
        return None

    async def finalize(self, me: Party) -> None:
        """Verify all that was opened so far. It is called before and after every output."""

    async def enforce_bounds(self, me: Party, x: Shared, low: int, high: ArrayLike) -> Shared:
        """Return the input `x`, changed to lie from `low` to `high` if its owner has cheated."""
        return x

    async def confirm_public(self, me: Party, data: bytes) -> None:
        """Abort unless all parties have the same `data`, which one of them has sent to the rest."""

    def add_hidden_offset(self, x: Shared, offset: Array, corrupt: Collection[str]) -> Shared:
        """Add the public `offset` to `x` without changing the shares that `corrupt` hold.

        Only the audit's simulator calls this, at the honest parties, to set an output.
        """
        raise BadInput(
            f"{type(self).__name__} cannot be simulated for a party that gets an output. "
            "Implement add_hidden_offset."
        )

    async def stream_columns(
        self, me: Party, kernel: Kernel, operands: Sequence[Shared], column_cost: int = 1
    ) -> Shared:
        """Run `kernel` on chunks of the operands' last axis, and concatenate its results.

        `column_cost` is the number of elements that `kernel` processes for each column.
        """
        column_count = operands[0].shape[-1]
        chunk_count = min(column_count, -(-column_count * column_cost // self.chunk_size))
        if chunk_count <= 1:
            return await kernel(me, *operands)

        def run_chunk(me: Party, index: int) -> Awaitable[Shared]:
            start, stop = (column_count * i // chunk_count for i in (index, index + 1))
            return kernel(me, *(operand[..., start:stop] for operand in operands))

        return concatenate(await me.stream(run_chunk, range(chunk_count)), axis=-1)

    async def stream_elements(
        self, me: Party, kernel: Kernel, *operands: Shared, element_cost: int = 1
    ) -> Shared:
        """Broadcast `operands`, and run the elementwise `kernel` on flat chunks of them."""
        shape = broadcast_shapes(*[operand.shape for operand in operands])
        flat = [operand.broadcast_to(shape).reshape(-1) for operand in operands]
        return (await self.stream_columns(me, kernel, flat, element_cost)).reshape(*shape)
