"""The interface of a source of correlated OTs, which `softspoken` and `pool` implement.

In a correlated OT the sender gets a key q, and the receiver gets q ⊕ choice·Δ. The sender's secret
offset Δ is the same for all OTs of a direction, and its lowest bit is 1, so it also serves as the
free-XOR offset. Keys have shape (ot_count, 2), and belong to the caller.

Both ends make the same calls with equal counts, in corresponding branches. Protocols use a source
through `extension.Sender` and `extension.Receiver`.
"""

from typing import Protocol

from actors import Party
from protocols.crypto.bits import BoolArray
from protocols.crypto.block_arrays import BlockArray


class CotSender(Protocol):
    delta: BlockArray

    async def draw_chosen(self, me: Party, ot_count: int) -> BlockArray:
        """Return the keys q of `ot_count` new OTs whose choices the receiver sets."""

    async def draw_random(self, me: Party, ot_count: int) -> BlockArray:
        """Return the keys q of `ot_count` new OTs whose choices are random."""

    def split_off(self, me: Party, ot_count: int) -> "CotSender":
        """Return a source from which another branch can draw `ot_count` OTs, with no message."""


class CotReceiver(Protocol):
    async def draw_chosen(self, me: Party, choices: BoolArray) -> BlockArray:
        """Return the keys q ⊕ choice·Δ of a new OT for each of the one-dimensional `choices`."""

    async def draw_random(self, me: Party, ot_count: int) -> tuple[BoolArray, BlockArray]:
        """Return the random choices and the keys of `ot_count` new OTs."""

    def split_off(self, me: Party, ot_count: int) -> "CotReceiver":
        """Return a source from which another branch can draw `ot_count` OTs, with no message."""
