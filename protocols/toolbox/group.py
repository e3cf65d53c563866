"""The prime-order subgroup of Ed25519, from libsodium, in additive notation."""

import operator
from dataclasses import dataclass

from nacl import bindings as sodium

from actors import Abort
from protocols.toolbox.field import PrimeField
from protocols.toolbox.hashing import hash_values

SCALARS = PrimeField(2**252 + 27742317777372353535851937790883648493)


@dataclass(frozen=True)
class Point:
    """A group element. `Point(encoded)` decodes 32 bytes from a peer.

    Raises `Abort` for a non-canonical encoding, a point outside the subgroup, and the identity,
    which as a public key would make every shared secret public.
    """

    encoded: bytes

    def __post_init__(self) -> None:
        if not (
            isinstance(self.encoded, bytes)
            and len(self.encoded) == sodium.crypto_core_ed25519_BYTES
            and sodium.crypto_core_ed25519_is_valid_point(self.encoded)
        ):
            raise Abort("a received value is not a point of the group, or is the identity")

    @staticmethod
    def from_hash(domain: str, *values: object) -> "Point":
        """Hash to a point whose discrete logarithm nobody knows.

        One Elligator 2 map is not uniform, so this adds two, as RFC 9380's hash_to_curve does.
        """
        digests = (hash_values("hash to group", index, domain, *values) for index in range(2))
        first, second = map(sodium.crypto_core_ed25519_from_uniform, digests)
        return _wrap_point(sodium.crypto_core_ed25519_add(first, second))

    def __wire__(self) -> tuple[bytes, None]:
        return self.encoded, None

    def __add__(self, other: "Point") -> "Point":
        return _wrap_point(sodium.crypto_core_ed25519_add(self.encoded, other.encoded))

    def __sub__(self, other: "Point") -> "Point":
        return _wrap_point(sodium.crypto_core_ed25519_sub(self.encoded, other.encoded))

    def __neg__(self) -> "Point":
        return IDENTITY - self

    def __rmul__(self, scalar: int) -> "Point":
        scalar = operator.index(scalar) % SCALARS.p
        if scalar == 0 or self == IDENTITY:  # libsodium raises if the product is the identity
            return IDENTITY
        factor = scalar.to_bytes(32, "little")
        if self == G:  # libsodium has a precomputed table for the generator
            return _wrap_point(sodium.crypto_scalarmult_ed25519_base_noclamp(factor))
        return _wrap_point(sodium.crypto_scalarmult_ed25519_noclamp(factor, self.encoded))


def _wrap_point(encoded: bytes) -> Point:
    """Skip the membership check, for the result of a group operation."""
    point = object.__new__(Point)
    object.__setattr__(point, "encoded", encoded)
    return point


G = Point(bytes.fromhex("58" + "66" * 31))
IDENTITY = _wrap_point((1).to_bytes(32, "little"))
