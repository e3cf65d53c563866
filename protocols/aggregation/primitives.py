"""The paper's KA, AE and PRG, as X25519, ChaCha20-Poly1305 and AES-CTR."""

import struct

import numpy as np
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from numpy.typing import NDArray

from actors import Abort, Tape, count
from protocols.toolbox import PrimeField, hash_values

FIELD = PrimeField(
    2**255 - 19
)  # secret keys and seeds are its elements, so that they can be shared
KEY_BYTES = 32
CIPHERTEXT_BYTES = 2 * KEY_BYTES + 16  # two shares and a tag

Vector = NDArray[np.uint64]


class KeyPair:
    """The X25519 key pair of the field element `secret`."""

    def __init__(self, secret: int) -> None:
        self.secret = secret
        self._private_key = X25519PrivateKey.from_private_bytes(_encode_element(secret))
        self.public = self._private_key.public_key().public_bytes_raw()

    def agree_on_key(self, peer_public: bytes) -> bytes:
        """Return the key shared with the owner of `peer_public`. Raises `Abort` if it is weak."""
        count("key agreement")
        try:
            point = self._private_key.exchange(X25519PublicKey.from_public_bytes(peer_public))
        except ValueError:
            raise Abort("a client's public key has small order") from None
        return hash_values("aggregation key", point, *sorted([self.public, peer_public]))


def encrypt_shares(key: bytes, sender: int, receiver: int, shares: tuple[int, int]) -> bytes:
    """The nonce is (`sender`, `receiver`), which is unique under `key` and binds the direction."""
    plaintext = b"".join(map(_encode_element, shares))
    return ChaCha20Poly1305(key).encrypt(_encode_nonce(sender, receiver), plaintext, None)


def decrypt_shares(key: bytes, sender: int, receiver: int, ciphertext: bytes) -> tuple[int, int]:
    """Invert `encrypt_shares`. Raises `Abort` if `ciphertext` was changed or misrouted."""
    try:
        plaintext = ChaCha20Poly1305(key).decrypt(_encode_nonce(sender, receiver), ciphertext, None)
    except InvalidTag:
        raise Abort(f"the shares of client {sender} failed authentication") from None
    return _decode_element(plaintext[:KEY_BYTES]), _decode_element(plaintext[KEY_BYTES:])


def compute_self_mask(seed: int, length: int) -> Vector:
    return Tape(_encode_element(seed)).words(length)


def compute_pairwise_mask(u: int, keys: KeyPair, v: int, v_public: bytes, length: int) -> Vector:
    """Return the mask p_uv of client `u`, who has `keys`. p_uv + p_vu = 0 mod 2^64."""
    mask = Tape(keys.agree_on_key(v_public)).words(length)
    return mask if u > v else -mask


def _encode_element(element: int) -> bytes:
    return element.to_bytes(KEY_BYTES, "little")


def _decode_element(encoded: bytes) -> int:
    return FIELD.decode(int.from_bytes(encoded, "little"))


def _encode_nonce(sender: int, receiver: int) -> bytes:
    return struct.pack("<II4x", sender, receiver)
