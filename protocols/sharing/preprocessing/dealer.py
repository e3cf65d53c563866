"""Correlated randomness from a dealer, who sees no data and must collude with no holder.

Each holder expands a key that the dealer also has. Where the shares must add up to a given value,
the dealer sends a correction to the last holder alone. The dealer receives no share.
"""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Self

import numpy as np

from actors import Party, Tape, count, note
from protocols.crypto import bit_slicing
from protocols.crypto.bit_slicing import BitSlices
from protocols.sharing.group import AndGateLayout, Array, HolderGroup, Shape, draw_bit_slices
from protocols.sharing.matrix_product import multiply_matrices
from protocols.sharing.values import Share

DrawFunction = Callable[[Tape], Array]


class DealerBatch:
    """Correlations from unused coins. Where a holder gets a share, the dealer gets the sum."""

    def __init__(self, me: Party, holders: Sequence[str], dealer: str, tapes: list[Tape]) -> None:
        """`tapes` has one tape at a holder, and every holder's at the dealer."""
        self._me, self._holders, self._dealer, self.tapes = me, holders, dealer, tapes

    def draw_words(self, shape: Shape, owners: Collection[str]) -> Array:
        """Return a share of uniform words, which is zero at every holder outside `owners`."""
        names = self._holders if self._me.name == self._dealer else [self._me.name]
        tapes = [tape for name, tape in zip(names, self.tapes, strict=True) if name in owners]
        if not tapes:
            return np.broadcast_to(np.uint64(0), shape)
        return _sum_draws(tapes, lambda tape: tape.words(shape), np.add)

    def draw_flags(self, shape: Shape) -> Array:
        """Return an XOR share of uniform bools."""
        return _sum_draws(self.tapes, lambda tape: tape.flips(shape), np.bitwise_xor)

    def draw_slices(self, row_count: int, like: BitSlices) -> BitSlices:
        """Return an XOR share of `row_count` uniform bit slices of the width of `like`."""
        draw = functools.partial(draw_bit_slices, row_count=row_count, like=like)
        return _sum_draws(self.tapes, draw, np.bitwise_xor)

    async def deal_words(self, compute: Callable[[], Array], shape: Shape, bits: int) -> Array:
        """Return a share of `compute()` modulo 2^`bits`. Only the dealer calls `compute`."""
        return await self._deal_array(
            compute, lambda tape: tape.words(shape), np.subtract, 1 << bits
        )

    async def deal_slices(
        self, compute: Callable[[], BitSlices], row_count: int, like: BitSlices
    ) -> BitSlices:
        """Return an XOR share of the dealer's `row_count` bit slices `compute()`."""
        draw = functools.partial(draw_bit_slices, row_count=row_count, like=like)
        return await self._deal_array(compute, draw, np.bitwise_xor, None)

    async def correct_slices(
        self, rows: BitSlices, fill: Callable[[], None], filled_rows: Array
    ) -> None:
        """Update `rows`, from `draw_slices`, after the dealer's `fill` has set `filled_rows`."""
        me, last_holder = self._me, self._holders[-1]
        if me.name == last_holder:
            rows[filled_rows] ^= await me.recv(self._dealer, "correction")
        elif me.name == self._dealer:
            correction = rows[filled_rows]
            fill()
            correction ^= rows[filled_rows]
            await me.send(last_holder, "correction", correction)

    async def _deal_array(
        self, compute: Callable[[], Array], draw: DrawFunction, subtract: np.ufunc, mod: int | None
    ) -> Array:
        me, last_holder = self._me, self._holders[-1]
        if me.name == last_holder:
            return np.asarray(await me.recv(self._dealer, "correction"))
        if me.name != self._dealer:
            return draw(self.tapes[0])
        correction = np.asarray(compute())
        for tape in self.tapes[:-1]:
            subtract(correction, draw(tape), out=correction)
        await me.send(last_holder, "correction", correction, mod=mod)
        return correction


class DealerPreprocessing(HolderGroup):
    """Where a holder gets its share of a mask, the dealer gets the whole mask."""

    def __init__(
        self, name: str, holders: Sequence[str], seeds: list[bytes], dealer: str, keys: list[bytes]
    ) -> None:
        """`keys` is a holder's key in common with `dealer`, or every holder's at the dealer."""
        super().__init__(name, holders, seeds)
        self.dealer, self._keys = dealer, keys

    @classmethod
    async def connect_parties(cls, me: Party, holders: Sequence[str], dealer: str) -> Self:
        seeds = await cls.agree_on_seeds(me, holders)
        return cls(me.name, holders, seeds, dealer, await cls.distribute_keys(me, holders, dealer))

    @staticmethod
    async def distribute_keys(me: Party, holders: Sequence[str], dealer: str) -> list[bytes]:
        if me.name != dealer:
            return [await me.recv(dealer, "dealer seed")]
        keys = [me.tape.bytes(16) for _ in holders]
        for holder, key in zip(holders, keys, strict=True):
            await me.send(holder, "dealer seed", key)
        return keys

    def start_batch(self, me: Party) -> DealerBatch:
        """The dealer and each holder must make the same draws from that holder's tape."""
        return DealerBatch(me, self.holders, self.dealer, list(map(me.get_common_tape, self._keys)))

    def draw_mask(self, me: Party, shape: Shape, bits: int) -> Share:
        mask = Share(self.start_batch(me).draw_words(shape, self.holders), self.leader, bits)
        if self.is_dealer:
            note("mask", mask)
        return mask

    async def multiply_masks(
        self, me: Party, a: Share, b: Share, *, is_matrix: bool = False
    ) -> Share:
        """Return a share of a * b or, with `is_matrix`, of a @ b."""

        def compute_product() -> Array:
            return (
                multiply_matrices(a.own, b.own, a.bits) if is_matrix else np.multiply(a.own, b.own)
            )

        with me.span("triples", phase="offline"):
            shape = (len(a), b.shape[1]) if is_matrix else a.shape
            count("matrix triple" if is_matrix else "triple", 1 if is_matrix else a.own.size)
            product = await self.start_batch(me).deal_words(compute_product, shape, a.bits)
            return Share(product, self.leader, a.bits)

    async def generate_and_triples(
        self, me: Party, gates: AndGateLayout, like: BitSlices
    ) -> tuple[BitSlices, ...]:
        with me.span("triples", phase="offline"):
            batch, left_wires = self.start_batch(me), gates.left_wire_indices
            masks = batch.draw_slices(gates.left_wire_count + len(left_wires), like)
            a, b = np.split(masks, [gates.left_wire_count])
            return a, b, await batch.deal_slices(lambda: a[left_wires] & b, len(left_wires), like)

    async def generate_edabits(self, me: Party, shape: Shape, bits: int) -> tuple[Share, BitSlices]:
        mask = self.draw_mask(me, shape, bits)
        count("edaBit", mask.own.size)
        like = bit_slicing.create_empty_slices(mask.own.size)
        return mask, await self.start_batch(me).deal_slices(
            lambda: bit_slicing.slice_words(mask.own, bits), bits, like
        )


def _sum_draws(tapes: list[Tape], draw: DrawFunction, add: np.ufunc) -> Array:
    total = draw(tapes[0])
    for tape in tapes[1:]:
        add(total, draw(tape), out=total)
    return total
