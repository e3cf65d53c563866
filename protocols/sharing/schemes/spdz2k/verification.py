"""The MAC check of SPDZ2k (Cramer, Damgard, Escudero, Scholl and Xing, ePrint 2018/482, 3.2-3.4).

A number is shared modulo 2^(k + s) beside shares of its MAC, key * number, for a key of s bits.
A bool is XOR-shared beside shares of key & bool, one for each bit of a second key. After a batch of
openings the holders open a fresh coin, and each reduces its MAC shares to one residue:

- numbers: sum(weight * MAC share) - key share * sum(weight * opened), for random weights;
- bools: GHASH, which is linear over XOR, of MAC share ^ (key share & opened).

The residues of all holders cancel if the batch was opened correctly, and otherwise except with
probability 2^-40. `check` commits to all residues, opens them, and tests each batch on its own:
a running sum would let a cheater cancel an old error by adding new ones.
"""

import functools
import hashlib
import operator
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from actors import Abort, Misuse, Party, count
from protocols.sharing.preprocessing.dealer import DealerPreprocessing
from protocols.sharing.schemes.shared_array import Array

NUMBER_KEY_BITS = 48  # s; a wrong opening passes with probability 2^-(s - log2(s + 1))
BOOLEAN_KEY_BITS = 41
_SEED_SIZE = 16
_RESIDUE_MODULUS = 1 << 128
_DIGEST_SIZE = 32


@dataclass(frozen=True)
class BatchRecord:
    digest: bytes  # of the opened values, which every holder must have seen alike
    residue: int = 0  # of 128 bits
    is_boolean: bool = False


class Verifier:
    """One party's key shares and unchecked batches. The dealer has the whole keys."""

    def __init__(self, me: Party, group: DealerPreprocessing) -> None:
        self.group = group
        self._context = b""  # binds every commitment to the public values so far
        self._records: dict[bytes, BatchRecord] = {}
        self._is_checking = self._has_failed = False
        self.number_key = 0  # modulo 2^128
        self.boolean_key = group.start_batch(me).draw_flags((BOOLEAN_KEY_BITS,))

    async def deal_number_key(self, me: Party) -> None:
        """Share a key below 2^`NUMBER_KEY_BITS`, and a session id for the commitments."""
        group, modulus = self.group, 1 << 128
        if group.is_dealer:
            self.number_key, self._context = (
                me.tape.bits(NUMBER_KEY_BITS),
                me.tape.bytes(_SEED_SIZE),
            )
            shares = [me.tape.below(modulus) for _ in group.holders[1:]]
            shares.append((self.number_key - sum(shares)) % modulus)
            for holder, share in zip(group.holders, shares, strict=True):
                await me.send(holder, "key share", (share, self._context), mod=modulus)
        else:
            self.number_key, self._context = await me.recv(group.dealer, "key share")

    def abort_run(self, reason: str) -> NoReturn:
        """Discard the keys, of which a failed check may have revealed a part, and abort."""
        self._has_failed, self.number_key, self._records = True, 0, {}
        self.boolean_key = np.zeros_like(self.boolean_key)
        raise Abort(reason)

    def check_usable(self) -> None:
        if self._has_failed:
            raise Abort("an earlier check failed, so the keys and the preprocessing are discarded")
        if self._is_checking:
            raise Misuse(
                "a MAC check runs alone, since concurrent checks can reveal the key. "
                "Reveal the results in one call, outside me.parallel and me.stream"
            )

    def check_settled(self) -> None:
        if self._records:
            raise Misuse("call finalize before reveal, so that no output precedes its MAC check")

    async def confirm_public(self, me: Party, data: bytes) -> None:
        """Compare `data` with the dealer's copy, before any further preprocessing is used.

        A dealer that follows another program would deal the masks of other values, and an output
        could then open one of those.
        """
        self.check_usable()
        group, self._context = self.group, hash_parts(self._context, data)
        if group.is_dealer:
            await me.broadcast("public values", self._context, to=group.holders)
        elif (
            await self.receive_bytes(me, group.dealer, "public values", _DIGEST_SIZE)
            != self._context
        ):
            self.abort_run("the dealer was told other public values")

    def hash_opened(self, opened: Array, bits: int) -> bytes:
        """Return the digest of a wide array of opened numbers, which holders compare."""
        return hash_parts(opened[0], opened[1])

    def reduce_residue(self, residue: int, bits: int) -> int:
        """Scale a residue modulo 2^(`bits` + s) to one modulo 2^128."""
        return (residue << 128 - bits - NUMBER_KEY_BITS) % _RESIDUE_MODULUS

    def record_batch(self, nonce: bytes, record: BatchRecord) -> None:
        self.check_usable()
        self._records[nonce] = record

    async def receive_array(self, me: Party, sender: str, label: str, like: Array) -> Array:
        """Receive an array, and abort unless it has the shape and the dtype of `like`."""
        array = await me.recv(sender, label)
        if not isinstance(array, np.ndarray) or (array.shape, array.dtype) != (
            like.shape,
            like.dtype,
        ):
            self.abort_run(f"{sender} sent a malformed {label!r}")
        return array

    async def receive_bytes(self, me: Party, sender: str, label: str, size: int) -> bytes:
        data = await me.recv(sender, label)
        if not isinstance(data, bytes) or len(data) != size:
            self.abort_run(f"{sender} sent a malformed {label!r}")
        return data

    async def open_seed(
        self,
        me: Party,
        shares: Sequence[bytes],
        receivers: Collection[str],
        bound_data: bytes = b"",
    ) -> bytes:
        """Open to `receivers` a seed of which each holder has a share, and return it or b"".

        `shares` come from `draw_seed_shares`. The dealer's commitment also covers `bound_data`.
        """
        group, nonce = self.group, me.nonce("seed", *self.group.holders)
        receivers = [holder for holder in group.holders if holder in receivers]
        if group.is_dealer:
            commitment = hash_parts(self._context, nonce, bound_data, *shares)
            await me.broadcast("seed commitment", commitment, to=receivers)
            return b""
        await me.broadcast("seed share", shares[0], to=[p for p in receivers if p != me.name])
        if me.name not in receivers:
            return b""
        shares = [
            shares[0]
            if name == me.name
            else await self.receive_bytes(me, name, "seed share", _SEED_SIZE)
            for name in group.holders
        ]
        commitment = await self.receive_bytes(me, group.dealer, "seed commitment", _DIGEST_SIZE)
        if commitment != hash_parts(self._context, nonce, bound_data, *shares):
            self.abort_run("an opened seed differs from the dealer's commitment")
        return derive_seed(shares)

    def draw_seed_shares(self, me: Party) -> list[bytes]:
        """Return this holder's share of a fresh seed, or all shares at the dealer."""
        return [tape.bytes(_SEED_SIZE) for tape in self.group.start_batch(me).tapes]

    async def toss_coin(self, me: Party) -> bytes:
        """Return a fresh key. A holder calls this after it has received the batch's openings."""
        return await self.open_seed(me, self.draw_seed_shares(me), self.group.holders)

    async def check_batches(self, me: Party) -> None:
        """Abort unless every batch since the last check was opened correctly and consistently."""
        self.check_usable()
        if not self._records:
            return
        self._is_checking = True
        nonces = sorted(self._records)
        records = [self._records[nonce] for nonce in nonces]
        count("MAC check")
        with me.span("MAC check"):
            view = hash_parts(self._context, *nonces, *(record.digest for record in records))
            residues = await self.exchange_residues(
                me, view, [record.residue for record in records]
            )
        for record, *parts in zip(records, *residues, strict=True):
            total = functools.reduce(operator.xor, parts) if record.is_boolean else sum(parts)
            if total % _RESIDUE_MODULUS:
                self.abort_run("the MAC check failed")
        self._records, self._is_checking = {}, False

    async def exchange_residues(self, me: Party, view: bytes, own: list[int]) -> list[list[int]]:
        """Return every holder's residues. Each list is committed before any is opened.

        A commitment is bound to its holder, and through `view` to the session and the batches.
        """

        def compute_commitment(holder: str, opening: object) -> bytes:
            return view + hash_parts(view, holder.encode(), repr(opening).encode())

        peers, opening = self.group.peers, (me.tape.bytes(_SEED_SIZE), own)
        await me.broadcast("commitment", compute_commitment(me.name, opening), to=peers)
        size = 2 * _DIGEST_SIZE
        commitments = [await self.receive_bytes(me, peer, "commitment", size) for peer in peers]
        if any(not commitment.startswith(view) for commitment in commitments):
            self.abort_run("the holders have seen different opened values")
        await me.broadcast("MAC residues", opening, mod=_RESIDUE_MODULUS, to=peers)
        residues = [own]
        for peer, commitment in zip(peers, commitments, strict=True):
            match await me.recv(peer, "MAC residues"):
                case (bytes(), list(values)) as opened if [*map(type, values)] == [int] * len(own):
                    residues.append(values)
                case _:
                    self.abort_run(f"{peer} sent malformed MAC residues")
            if commitment != compute_commitment(peer, opened):
                self.abort_run(f"{peer}'s residues differ from its commitment")
        return residues


def hash_parts(*parts: Any) -> bytes:
    """Return the SHA-256 of byte strings or contiguous arrays, each after its length."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(memoryview(part).nbytes.to_bytes(8, "little"))
        digest.update(part)
    return digest.digest()


def derive_seed(shares: Sequence[bytes]) -> bytes:
    return hash_parts(b"seed", *shares)[:_SEED_SIZE]


def compute_gmac(key: bytes, arrays: Sequence[Array]) -> int:
    """Return the GMAC of `arrays`: linear over XOR, plus a constant that depends on their size."""
    authenticator = Cipher(algorithms.AES(key), modes.GCM(bytes(12))).encryptor()
    for array in arrays:
        authenticator.authenticate_additional_data(np.ravel(array).view(np.uint8).data)
    authenticator.finalize()
    return int.from_bytes(authenticator.tag, "little")
