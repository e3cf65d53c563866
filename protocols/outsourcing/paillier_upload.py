"""An owner sends AS its rows under C's Paillier key.

Every value has a public slot, so AS fills a ciphertext by multiplying several owners' together.
AS adds a statistical mask to each slot, and C decrypts. The masked values are C's shares and the
negated masks are AS's. No nonce depends on a secret, so none needs refreshing.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import phe

from actors import Party, note
from actors.errors import BadMessage
from actors.view import View
from protocols.crypto.packing import SlotPacking
from protocols.crypto.paillier import PrivateKey
from protocols.crypto.security_parameters import compute_mask_margin_bits
from protocols.dataset.dataset import PointArray
from protocols.encrypted import keys
from protocols.encrypted.servers import AS, C
from protocols.outsourcing.upload import Upload
from protocols.sharing.values import Share, to_ring_words

DEFAULT_KEY_BITS = 3072  # 128 bits of security


@dataclass(frozen=True)
class PaillierUpload(Upload):
    key_bits: int = DEFAULT_KEY_BITS

    @property
    def _value_count(self) -> int:
        return self.ownership.row_count * self.l

    @property
    def _mask_bits(self) -> int:
        return max(self.ranges).bit_length() + compute_mask_margin_bits(self._value_count)

    @cached_property
    def _packing(self) -> SlotPacking:
        return SlotPacking.from_key_bits(self.key_bits, self._mask_bits + 1)

    def _get_plaintext_slice(self, owner: str) -> slice:
        """Return the indices of the packed plaintexts in which `owner` has slots."""
        rows, slot_count = self.ownership.get_row_slice(owner), self._packing.slot_count
        return slice(rows.start * self.l // slot_count, -(-rows.stop * self.l // slot_count))

    def _unpack_rows(self, owner: str, plaintexts: Iterable[int]) -> PointArray:
        """Return the rows of `owner`, given the packed `plaintexts` that it encrypted."""
        rows = self.ownership.get_row_slice(owner)
        values = self._packing.unpack_values(plaintexts)[
            rows.start * self.l % self._packing.slot_count :
        ]
        return np.array(values[: (rows.stop - rows.start) * self.l]).reshape(-1, self.l)

    async def publish_key(self, me: Party) -> PrivateKey:
        return await keys.publish(me, self.key_bits)

    async def send_rows(self, me: Party, rows: PointArray) -> None:
        key = await keys.receive(me, C)
        with me.span("upload"):
            if key.bits != self.key_bits:
                raise BadMessage(f"the key has {key.bits} bits, not {self.key_bits}")
            first_slot = self.ownership.get_row_slice(me.name).start * self.l
            plaintexts = self._packing.pack_values(rows.ravel().tolist(), first_slot)
            encryption_count = (
                len(self.ownership.parties) + self._value_count // self._packing.slot_count
            )
            await me.send(
                AS, "rows", key.encrypt_fast(plaintexts, me.tape, expected_count=encryption_count)
            )

    async def forward_uploads(self, me: Party, uploads: Mapping[str, Any]) -> Share:
        key = await keys.receive(me, C)
        masks = [me.tape.bits(self._mask_bits) for _ in range(self._value_count)]
        masked = key.encrypt_trivially(self._packing.pack_values(masks))
        for owner, message in uploads.items():
            ciphertexts, plaintext_slice = (
                key.ciphertexts(message),
                self._get_plaintext_slice(owner),
            )
            expected_count = plaintext_slice.stop - plaintext_slice.start
            if ciphertexts.size != expected_count:
                raise BadMessage(
                    f"{owner} sent {ciphertexts.size} ciphertexts; expected {expected_count}"
                )
            masked.values[plaintext_slice] = (masked[plaintext_slice] + ciphertexts).values
        await me.send(C, "masked rows", masked.without_rerandomization())
        return -Share(to_ring_words(masks).reshape(-1, self.l), False, 64)

    async def decrypt_share(
        self, me: Party, key: PrivateKey, absent_owners: Collection[str]
    ) -> Share:
        masked = key.public.ciphertexts(await me.recv(AS, "masked rows"))
        values = self._packing.unpack_values(key.decrypt(masked))[: self._value_count]
        note("masked rows", values, mod=1 << self._packing.slot_bits)
        return Share(to_ring_words(values).reshape(-1, self.l), True, 64)

    def recover_rows(self, views: Mapping[str, View]) -> PointArray:
        """This also reads the published form's uploads, which are not packed."""
        ((p, q),) = views[C].values("private key")
        key = PrivateKey.from_phe(phe.PaillierPrivateKey(phe.PaillierPublicKey(p * q), p, q))
        tables = []
        for owner, message in zip(self.ownership.parties, views[AS].values("rows"), strict=True):
            values = key.decrypt(key.public.ciphertexts(message))
            tables.append(self._unpack_rows(owner, values) if values.ndim == 1 else values)
        return np.concatenate(tables).astype(np.int64)

    def forecast_seconds(self) -> float:
        owner_count = len(self.ownership.parties)
        plaintext_count = self._value_count * (self._mask_bits + 1) / self.key_bits
        key_factor = float((self.key_bits / 2048) ** 2.5)
        encryption_seconds = (1.2e-3 * owner_count + 4e-3 * plaintext_count) * key_factor
        return encryption_seconds + 20e-6 * self._value_count + 2e-4 * owner_count
