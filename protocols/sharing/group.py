"""Holders who compute on shares together, secure against all but one of them.

Every party makes the same calls in the same order. So does a dealer, if there is one: its shares
are placeholders, and it only distributes correlated randomness.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actors import Misuse, Party, Tape, note
from actors.errors import format_suggestion
from actors.runtime.branch import is_view_recorded
from actors.tape import derive_key
from protocols.crypto.bit_slicing import BitSlices, slice_words
from protocols.sharing.values import Bits, Share, to_ring_words

Shape = tuple[int, ...]
Array = NDArray[Any]


@dataclass(frozen=True)
class AndGateLayout:
    """AND gates whose left inputs are drawn from fewer wires, so that they can share a mask."""

    left_wire_count: int
    left_wire_indices: NDArray[np.intp]  # for each gate, ascending
    fanout_indices: NDArray[np.uint8]  # its number, below 8, among the gates with that left wire


def draw_bit_slices(tape: Tape, row_count: int, like: BitSlices) -> BitSlices:
    """Return `row_count` uniform slices with the dtype and width of `like`."""
    shape = row_count, like.shape[-1]
    return tape.flips(shape) if like.dtype == np.bool_ else tape.words(shape)


class HolderGroup(ABC):
    def __init__(self, name: str, holders: Sequence[str], seeds: Sequence[bytes]) -> None:
        self.name, self.holders = name, tuple(holders)
        self.is_dealer = name not in holders
        self.leader = name == holders[0]
        self.peers = () if self.is_dealer else tuple(peer for peer in holders if peer != name)
        self._seeds = seeds  # one in common with each peer

    @staticmethod
    async def agree_on_seeds(me: Party, holders: Sequence[str]) -> list[bytes]:
        if me.name not in holders:
            return []
        position = holders.index(me.name)
        later_seeds = [me.tape.bytes(16) for _ in holders[position + 1 :]]
        for peer, seed in zip(holders[position + 1 :], later_seeds, strict=True):
            await me.send(peer, "pair seed", seed)
        return await me.gather("pair seed", senders=holders[:position]) + later_seeds

    def share(self, me: Party, own: ArrayLike, bits: int) -> Share:
        """Return uniform shares of the sum of all `own`. A party with no input passes zeros."""
        words = np.array(to_ring_words(own))
        for is_earlier, tape in self._iter_pair_tapes(me):
            (np.add if is_earlier else np.subtract)(words, tape.words(words.shape), words)
        return Share(words, self.leader, bits)

    def share_bits(self, me: Party, own: ArrayLike) -> Bits:
        """Return uniform shares of the XOR of all `own`."""
        flags = np.array(own, np.bool_)
        for _, tape in self._iter_pair_tapes(me):
            flags ^= tape.flips(flags.shape)
        return Bits(flags, self.leader)

    def constant(self, public: ArrayLike, bits: int) -> Share:
        return Share(np.zeros((), np.uint64), self.leader, bits).share_constant(public)

    async def reveal(
        self,
        me: Party,
        secret: Share | Bits,
        to: str | Iterable[str] | None = None,
        *,
        label: str = "output share",
    ) -> Any:
        """Return `secret` to the holders in `to`, by default all, and None to other parties.

        The shares are re-randomized first, so that they do not show how `secret` was computed.
        """
        receivers = self._parse_receivers(to)
        randomized: Share | Bits
        if isinstance(secret, Share):
            randomized = self.share(me, secret.own, secret.bits)
        else:
            randomized = self.share_bits(me, secret.own)
        await me.broadcast(label, randomized, to=[peer for peer in self.peers if peer in receivers])
        if self.name not in receivers:
            return None
        mod = randomized.__wire__()[1]
        value = await self._combine_shares(me, label, randomized.own, mod)
        return value if isinstance(randomized, Bits) else value & np.uint64(mod - 1)

    async def open_masked(self, me: Party, *masked: Share | Bits) -> list[Array]:
        """Open values that are under uniform masks, in one round. High bits are arbitrary."""
        wires = [share.__wire__() for share in masked]
        for own, mod in wires:
            await me.broadcast("masked", own, mod=mod, to=self.peers)
        return [await self._combine_shares(me, "masked", own, mod) for own, mod in wires]

    async def add_received(
        self, me: Party, label: str, own: Array, bits: int, senders: Collection[str]
    ) -> Array:
        """Return the sum of the shares of `senders`: their messages, and `own` if it is one."""
        peers = [peer for peer in self.peers if peer in senders]
        if peers and self.name not in senders:
            own = await me.recv(peers.pop(0), label)
        return await self._combine_shares(me, label, own, 1 << bits, peers)

    async def open_bit_slices(self, me: Party, masked: BitSlices) -> BitSlices:
        await me.broadcast("masked wires", masked, to=self.peers)
        return await self._combine_shares(me, "masked wires", masked, None)

    async def split_into_addends(self, me: Party, x: Share) -> Sequence[BitSlices]:
        """Return XOR shares of the g and p bits (`circuits.adders`) of two addends of `x`.

        The addends are a mask r and the public x − r.
        """
        with me.span("triples", phase="offline"):
            mask, mask_bits = await self.generate_edabits(me, x.shape, x.bits)
        if self.is_dealer:
            return mask_bits, mask_bits
        (opened,) = await self.open_masked(me, x - mask)
        return mask_bits, mask_bits ^ slice_words(opened, x.bits) if self.leader else mask_bits

    def _parse_receivers(self, to: str | Iterable[str] | None) -> tuple[str, ...]:
        receivers = self.holders if to is None else (to,) if isinstance(to, str) else tuple(to)
        if unknown_names := [name for name in receivers if name not in self.holders]:
            suggestion = format_suggestion(str(unknown_names[0]), self.holders)
            raise Misuse(f"there is no holder {unknown_names[0]!r}. {suggestion}")
        return receivers

    async def _combine_shares(
        self, me: Party, label: str, own: Array, mod: int | None, peers: Sequence[str] | None = None
    ) -> Array:
        """Add the messages of `peers` to `own`: by XOR for bools, or bit slices with no `mod`."""
        is_xor = mod is None or own.dtype == np.bool_
        for share in await me.gather(label, senders=self.peers if peers is None else peers):
            own = (np.bitwise_xor if is_xor else np.add)(own, share)
        if self.peers and is_view_recorded():
            note("opened", own if is_xor or not mod else own & np.uint64(mod - 1), mod=mod)
        return np.asarray(own)

    def _iter_pair_tapes(self, me: Party) -> Iterator[tuple[bool, Tape]]:
        nonce = me.nonce("zero", *self.holders)
        for index, seed in enumerate(self._seeds):
            yield index < self.holders.index(self.name), Tape(derive_key(seed, nonce))

    @abstractmethod
    def draw_mask(self, me: Party, shape: Shape, bits: int) -> Share:
        """Return a share of a uniform mask of `shape`, modulo 2^`bits`."""

    @abstractmethod
    async def multiply_masks(self, me: Party, a: Share, b: Share) -> Share:
        """Return a share of a * b, for masks of one shape from `draw_mask`."""

    @abstractmethod
    async def generate_and_triples(
        self, me: Party, gates: AndGateLayout, like: BitSlices
    ) -> tuple[BitSlices, ...]:
        """Return XOR shares of a for each left wire, and of b and a ∧ b for each gate."""

    @abstractmethod
    async def generate_edabits(self, me: Party, shape: Shape, bits: int) -> tuple[Share, BitSlices]:
        """Return additive shares of uniform masks modulo 2^`bits`, and XOR shares of their bits."""
