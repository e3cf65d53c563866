"""The keys of the lesson on oblivious transfer, in the toolbox's group on the curve Ed25519."""

from actors import Tape
from protocols.toolbox import SCALARS, Point

# The two public keys of a pair add up to C, whose discrete logarithm nobody knows.
C = Point.from_hash("mpclab oblivious transfer")


def scalar(tape: Tape) -> int:
    """Return a secret key."""
    return SCALARS.draw_nonzero(tape)
