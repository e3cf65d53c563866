"""Correlated, random and chosen-message OT between two parties, against a semi-honest party.

`connect` runs 128 base OTs and returns an end that extends them on demand with `softspoken`: one
round and 8 bytes an OT. Branches may share such an end. `reserve_pool` returns an end with the same
methods and the same offset Δ that draws on a `pool`, which silent OT fills at 1 to 3 bits an OT.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from actors import Misuse, Party, Tape, count
from actors.party import PartyJob
from protocols.crypto.aes_hash import RandomKeyHash, TweakableHash
from protocols.crypto.bits import BoolArray, WordArray
from protocols.crypto.block_arrays import BlockArray, repeat_blocks
from protocols.crypto.security_parameters import KAPPA
from protocols.ot import base
from protocols.ot.interface import CotReceiver, CotSender
from protocols.ot.pool import MIN_SILENT_COUNT, PoolReceiver, PoolSender, count_base_ots
from protocols.ot.softspoken import OTS_PER_MESSAGE, SoftSpokenReceiver, SoftSpokenSender

__all__ = ["OTS_PER_MESSAGE", "Link", "Receiver", "Sender", "get_pair_name"]


class _Endpoint:
    """One end of one direction. Both ends derive the same public nonces and hash keys."""

    def __init__(self, session: bytes) -> None:
        self.session = session

    def derive_nonce(self, me: Party, purpose: str) -> bytes:
        return me.nonce(purpose, self.session.hex())

    def create_hash(self, me: Party, purpose: str) -> TweakableHash:
        return TweakableHash(self.derive_nonce(me, purpose))


class Sender(_Endpoint):
    """The end that holds the secret offset Δ, whose lowest bit is 1 so that it serves free XOR."""

    def __init__(self, receiver: str, session: bytes, source: CotSender) -> None:
        super().__init__(session)
        self.receiver, self.delta, self._source = receiver, source.delta, source

    @classmethod
    async def connect(cls, me: Party, receiver: str) -> Self:
        """Run the base OTs with `receiver`, which calls `Receiver.connect`."""
        delta_bits = _draw_delta_bits(me.tape)
        pads = _join_keys(await base.receive_random_ots(me, receiver, delta_bits))
        session = await me.recv(receiver, "OT session")
        source = await SoftSpokenSender.from_random_ots(me, receiver, session, delta_bits, pads)
        return cls(receiver, session, source)

    async def reserve_pool(
        self, me: Party, ot_count: int, *, min_silent_count: int = MIN_SILENT_COUNT
    ) -> "Sender":
        """Return an end that holds exactly `ot_count` precomputed OTs, for use by one branch.

        From `min_silent_count` OTs on, Ferret makes them from at most 87,136 OTs of this end, in
        one more round. A smaller pool takes all its OTs from this end.
        """
        pool = await PoolSender.reserve_ots(
            me, self.receiver, self.session, self._source, ot_count, min_silent_count
        )
        return Sender(self.receiver, self.session, pool)

    def split_pool(self, me: Party, ot_count: int) -> "Sender":
        """Move the next `ot_count` OTs to a new end, for another branch. This sends nothing.

        Raises `Misuse` if the pool has fewer, or if another branch has used it. An end without a
        pool has no such limits.
        """
        return Sender(self.receiver, self.session, self._source.split_off(me, ot_count))

    async def correlated(self, me: Party, shape: tuple[int, ...]) -> BlockArray:
        """Return random keys q of shape (*shape, 2). The receiver gets q ⊕ choice·Δ."""
        keys = await self._source.draw_chosen(me, math.prod(shape))
        count("OT send", len(keys))
        return keys.reshape(*shape, 2)

    async def draw_correlated(self, me: Party, shape: tuple[int, ...]) -> BlockArray:
        """As `correlated`, for random choices. From a pool, this takes no message."""
        keys = await self._source.draw_random(me, math.prod(shape))
        count("OT send", len(keys))
        return keys.reshape(*shape, 2)

    def get_key_pairs(self, keys: BlockArray) -> BlockArray:
        """Return two flat rows: the receiver's `keys` for choice 0, and those for choice 1."""
        words = keys.reshape(-1)
        return np.stack([words, words ^ repeat_blocks(self.delta, len(words) // 2)])

    def extract_pads(self, me: Party, keys: BlockArray, *dtypes: Any) -> list[NDArray[Any]]:
        """Return pads of one or two `dtypes` for both choices, each of shape (2, *OT shape).

        Nothing else may hash `keys`.
        """
        return RandomKeyHash(self.derive_nonce(me, "pads")).extract_pads(keys, dtypes, self.delta)

    async def random(self, me: Party, transfers: int, length: int = 2) -> WordArray:
        """Return independent random messages, of shape (2, `transfers`, `length`)."""
        key_pairs = self.get_key_pairs(await self.correlated(me, (transfers,)))
        return self.create_hash(me, "pads").expand_blocks(key_pairs, length, np.uint64)

    async def chosen(self, me: Party, messages: ArrayLike) -> None:
        """Transfer 64-bit `messages` of shape (2, transfers) or (2, transfers, length).

        This takes two rounds. Raises `Misuse` for another shape, or for non-integers.
        """
        words = np.asarray(messages, None if isinstance(messages, np.ndarray) else np.uint64)
        if words.ndim not in (2, 3) or len(words) != 2 or words.dtype.kind not in "ui":
            raise Misuse(
                "OT messages must be integers, as [messages for choice 0, messages for choice 1]; "
                f"got {words.dtype} of shape {words.shape}"
            )
        pads = await self.random(me, words.shape[1], math.prod(words.shape[2:]))
        await me.send(
            self.receiver, "OT messages", words.astype(np.uint64) ^ pads.reshape(words.shape)
        )


class Receiver(_Endpoint):
    """The end that chooses. Each method pairs with the `Sender` method of the same name."""

    def __init__(self, sender: str, session: bytes, source: CotReceiver) -> None:
        super().__init__(session)
        self.sender, self._source = sender, source

    @classmethod
    async def connect(cls, me: Party, sender: str) -> Self:
        """Run the base OTs with `sender`, which calls `Sender.connect`."""
        session = me.tape.bytes(16)  # so that no two runs or links hash under the same key
        await me.send(sender, "OT session", session)
        zero_keys, one_keys = zip(*await base.send_random_ots(me, sender, KAPPA), strict=True)
        pads = _join_keys(zero_keys + one_keys)
        source = await SoftSpokenReceiver.from_random_ots(me, sender, session, pads)
        return cls(sender, session, source)

    async def reserve_pool(
        self, me: Party, ot_count: int, *, min_silent_count: int = MIN_SILENT_COUNT
    ) -> "Receiver":
        """Return an end that holds exactly `ot_count` precomputed OTs, for use by one branch."""
        pool = await PoolReceiver.reserve_ots(
            me, self.sender, self.session, self._source, ot_count, min_silent_count
        )
        return Receiver(self.sender, self.session, pool)

    def split_pool(self, me: Party, ot_count: int) -> "Receiver":
        """Move the next `ot_count` OTs to a new end, for another branch. This sends nothing."""
        return Receiver(self.sender, self.session, self._source.split_off(me, ot_count))

    async def correlated(self, me: Party, choices: BoolArray) -> BlockArray:
        """Return the keys q ⊕ choice·Δ, of shape (*choices.shape, 2).

        Raises `Misuse` if a choice is neither 0 nor 1.
        """
        keys = await self._source.draw_chosen(me, _parse_choices(choices).reshape(-1))
        count("OT receive", len(keys))
        return keys.reshape(*np.shape(choices), 2)

    async def draw_correlated(
        self, me: Party, shape: tuple[int, ...]
    ) -> tuple[BoolArray, BlockArray]:
        """Return random choices of `shape`, and their keys. From a pool, this takes no message."""
        choices, keys = await self._source.draw_random(me, math.prod(shape))
        count("OT receive", len(keys))
        return choices.reshape(shape), keys.reshape(*shape, 2)

    def extract_pads(self, me: Party, keys: BlockArray, *dtypes: Any) -> list[NDArray[Any]]:
        """Return the sender's pads for the choices of `keys`, each with the shape of those."""
        hash_ = RandomKeyHash(self.derive_nonce(me, "pads"))
        return [pads[0] for pads in hash_.extract_pads(keys, dtypes)]

    async def random(self, me: Party, choices: BoolArray, length: int = 2) -> WordArray:
        """Return the random message of each choice, with shape (`choices.size`, `length`)."""
        return self._expand_keys(me, await self.correlated(me, choices), length)

    async def chosen(self, me: Party, choices: ArrayLike) -> WordArray:
        """Return the message of each choice, with shape (transfers,) or (transfers, length).

        Raises `Misuse` unless there is one choice for each of the sender's transfers.
        """
        bits = _parse_choices(choices)
        keys = await self.correlated(me, bits)
        masked_pairs: WordArray = await me.recv(self.sender, "OT messages")
        if masked_pairs.shape[1:2] != bits.shape:
            raise Misuse(
                f"{self.sender} sent {masked_pairs.shape[1]} transfers, "
                f"but choices has shape {bits.shape}"
            )
        masked: WordArray = masked_pairs[bits.astype(np.intp), np.arange(len(bits))]
        return masked ^ self._expand_keys(me, keys, masked[0].size).reshape(masked.shape)

    def _expand_keys(self, me: Party, keys: BlockArray, length: int) -> WordArray:
        hash_ = self.create_hash(me, "pads")
        pads: WordArray = hash_.expand_blocks(keys.reshape(1, -1), length, np.uint64)[0]
        return pads


class Link(NamedTuple):
    """OT in both directions between two parties."""

    peer: str
    sender: Sender
    receiver: Receiver

    @classmethod
    async def connect(cls, me: Party, peer: str) -> "Link":
        """Set up one direction from base OTs, and the other from that direction's random OTs."""
        if _is_before(me, peer):
            sender = await Sender.connect(me, peer)
            pads, session = await sender.random(me, KAPPA), sender.derive_nonce(me, "reverse")
            receiving = await SoftSpokenReceiver.from_random_ots(me, peer, session, pads)
            return cls(peer, sender, Receiver(peer, session, receiving))
        receiver = await Receiver.connect(me, peer)
        delta_bits = _draw_delta_bits(me.tape)
        pads, session = await receiver.random(me, delta_bits), receiver.derive_nonce(me, "reverse")
        sending = await SoftSpokenSender.from_random_ots(me, peer, session, delta_bits, pads)
        return cls(peer, Sender(peer, session, sending), receiver)

    async def reserve_pool(self, me: Party, send_count: int, receive_count: int) -> "Link":
        """Reserve a pool in each direction, side by side. The peer passes the counts swapped."""
        source = self.split_pool(me, count_base_ots(send_count), count_base_ots(receive_count))
        jobs: list[PartyJob[Any]] = [
            lambda me: source.sender.reserve_pool(me, send_count),
            lambda me: source.receiver.reserve_pool(me, receive_count),
        ]
        order = 1 if _is_before(me, self.peer) else -1  # a sender meets the peer's receiver
        sender, receiver = (await me.parallel(*jobs[::order]))[::order]
        return Link(self.peer, sender, receiver)

    def split_pool(self, me: Party, send_count: int, receive_count: int) -> "Link":
        """Split both pools, for another branch. The peer passes the counts swapped."""
        return Link(
            self.peer,
            self.sender.split_pool(me, send_count),
            self.receiver.split_pool(me, receive_count),
        )


def get_pair_name(me: Party, peer: str) -> str:
    """Return a branch name that `me` and `peer` have in common."""
    return "-".join(str(index) for index in sorted(map(me.parties.index, (me.name, peer))))


def _is_before(me: Party, peer: str) -> bool:
    return me.parties.index(me.name) < me.parties.index(peer)


def _parse_choices(choices: ArrayLike) -> BoolArray:
    array = np.asarray(choices)
    if array.dtype != np.bool_ and not np.isin(array, (0, 1)).all():
        raise Misuse("a choice in OT is 0 or 1")
    return array.astype(np.bool_, copy=False)


def _join_keys(keys: Sequence[bytes]) -> BlockArray:
    return np.frombuffer(b"".join(keys), np.uint64).reshape(-1, 2)


def _draw_delta_bits(tape: Tape) -> BoolArray:
    return np.concatenate([[True], tape.flips(KAPPA - 1)])
