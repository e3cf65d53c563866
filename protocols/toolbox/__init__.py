"""Primitives for protocol authors. docs/toolbox.md describes each call.

A failed check of a value from a peer raises `actors.Abort`.
"""

from protocols.toolbox.broadcast import create_session, echo_broadcast
from protocols.toolbox.coin_tossing import toss_coins
from protocols.toolbox.commitments import commit, exchange_committed, verify_opening
from protocols.toolbox.field import PrimeField
from protocols.toolbox.group import IDENTITY, SCALARS, G, Point
from protocols.toolbox.hashing import hash_values
from protocols.toolbox.shamir import Shamir

__all__ = [
    "IDENTITY",
    "SCALARS",
    "G",
    "Point",
    "PrimeField",
    "Shamir",
    "commit",
    "create_session",
    "echo_broadcast",
    "exchange_committed",
    "hash_values",
    "toss_coins",
    "verify_opening",
]
