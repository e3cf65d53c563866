"""An owner sends AS its rows minus a mask, and the mask's seed sealed to C's public key.

The seal is hashed ElGamal key encapsulation on X25519: an ephemeral public key. The seed is the
Diffie-Hellman secret, with both public keys and the owner's name, and SHAKE128 expands it to the
mask. AS keeps the masked rows as its share and passes on the seals, from which C gets the masks.
So C's view is independent of the rows, and AS's is pseudorandom under the computational
Diffie-Hellman assumption, with SHAKE128 as a random oracle.
"""

import hashlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import nacl.exceptions
import numpy as np
from nacl import bindings as sodium

from actors import Party, count, note
from actors.errors import BadMessage
from actors.runtime.thread_pool import map_in_threads
from actors.view import View
from protocols.crypto.bits import WordArray
from protocols.dataset.dataset import PointArray
from protocols.encrypted.servers import AS, C
from protocols.outsourcing.upload import Upload, get_present_rows
from protocols.sharing.values import Share

KEY_BYTES = sodium.crypto_scalarmult_BYTES
SEALS_PER_BATCH = 256
WORD = np.dtype("<u8")


@dataclass(frozen=True)
class SealedUpload(Upload):
    async def publish_key(self, me: Party) -> bytes:
        with me.span("keys", phase="setup"):
            private_key = me.tape.bytes(KEY_BYTES)
            note("private key", private_key)
            public_key = sodium.crypto_scalarmult_base(private_key)
            await me.broadcast("public key", public_key, to=self.ownership.parties)
            return private_key

    async def send_rows(self, me: Party, rows: PointArray) -> None:
        with me.span("upload"):
            public_key = await me.recv(C, "public key")
            _check_length(public_key, KEY_BYTES, C)
            ephemeral_key = me.tape.bytes(KEY_BYTES)
            seal = sodium.crypto_scalarmult_base(ephemeral_key)
            secret = _compute_secret(ephemeral_key, public_key, C)
            mask = _expand_mask(secret, seal, public_key, me.name, rows.size * WORD.itemsize)
            masked = rows.astype(WORD).ravel()
            masked -= np.frombuffer(mask, WORD)
            await me.send(AS, "rows", seal + masked.tobytes())

    async def forward_uploads(self, me: Party, uploads: Mapping[str, Any]) -> Share:
        for owner, message in uploads.items():
            _check_length(message, KEY_BYTES + self._count_row_bytes(owner), owner)
        await me.send(C, "seals", b"".join(message[:KEY_BYTES] for message in uploads.values()))
        absent_owners = [owner for owner in self.ownership.parties if owner not in uploads]
        masked = self._build_table((data[KEY_BYTES:] for data in uploads.values()), absent_owners)
        note("masked rows", masked, mod=1 << 64)
        return Share(masked, False, 64)

    async def decrypt_share(self, me: Party, key: bytes, absent_owners: Collection[str]) -> Share:
        excluded = set(absent_owners)
        owners = [owner for owner in self.ownership.parties if owner not in excluded]
        seals = await me.recv(AS, "seals")
        _check_length(seals, KEY_BYTES * len(owners), AS)
        masks = self._build_table(self._open_seals(key, seals, owners), absent_owners)
        count("unseal", len(owners))
        note("masks", masks, mod=1 << 64)
        return Share(masks, True, 64)

    def recover_rows(self, views: Mapping[str, View]) -> PointArray:
        (key,), (seals,) = views[C].values("private key"), views[C].values("seals")
        masks = self._build_table(self._open_seals(key, seals, self.ownership.parties), ())
        masked = self._build_table((data[KEY_BYTES:] for data in views[AS].values("rows")), ())
        return (masked + masks).astype(np.int64)

    def forecast_seconds(self) -> float:
        return 3e-4 * len(self.ownership.parties) + 1e-7 * self.ownership.row_count * self.l

    def _open_seals(self, key: bytes, seals: bytes, owners: Sequence[str]) -> Iterable[bytes]:
        """Yield the mask of each of `owners`."""

        def compute_secrets(batch: Sequence[tuple[bytes, str]]) -> list[bytes]:
            return [_compute_secret(key, seal, owner) for seal, owner in batch]

        public_key = sodium.crypto_scalarmult_base(key)
        split_seals = [
            seals[start : start + KEY_BYTES] for start in range(0, len(seals), KEY_BYTES)
        ]
        pairs = list(zip(split_seals, owners, strict=True))
        secrets = map_in_threads(compute_secrets, pairs, batch_size=SEALS_PER_BATCH)
        for secret, (seal, owner) in zip(secrets, pairs, strict=True):
            yield _expand_mask(secret, seal, public_key, owner, self._count_row_bytes(owner))

    def _count_row_bytes(self, owner: str) -> int:
        rows = self.ownership.get_row_slice(owner)
        return int(rows.stop - rows.start) * self.l * WORD.itemsize

    def _build_table(self, parts: Iterable[bytes], absent_owners: Collection[str]) -> WordArray:
        """Return an (n, l) table with `parts` in the present owners' rows, and zero elsewhere."""
        table = np.zeros(self.ownership.shape, np.uint64)
        rows = get_present_rows(self.ownership, absent_owners)
        table[rows] = np.frombuffer(b"".join(parts), WORD).reshape(len(rows), self.l)
        return table


def _expand_mask(secret: bytes, seal: bytes, public_key: bytes, owner: str, length: int) -> bytes:
    seed = b"".join([b"mpclab sealed upload", secret, seal, public_key, owner.encode()])
    return hashlib.shake_128(seed).digest(length)


def _check_length(message: object, expected_length: int, sender: str) -> None:
    if not isinstance(message, bytes) or len(message) != expected_length:
        raise BadMessage(f"{sender} sent an invalid message; expected {expected_length} bytes")


def _compute_secret(private_key: bytes, public_key: bytes, key_owner: str) -> bytes:
    try:
        return sodium.crypto_scalarmult(private_key, public_key)
    except nacl.exceptions.CryptoError:  # libsodium rejects points of small order
        raise BadMessage(f"the X25519 key of {key_owner} has a small order") from None
