"""SHA-256 as the random oracle from which the lessons' OT and garbling take their pads."""

import hashlib

from protocols.crypto.security_parameters import KAPPA

BLOCK = 1 << KAPPA


def pad(*parts: int | bytes) -> int:
    """Return an integer below `BLOCK` that looks uniform to anyone who cannot guess all `parts`."""
    return int.from_bytes(hashlib.sha256(repr(parts).encode()).digest()) % BLOCK
