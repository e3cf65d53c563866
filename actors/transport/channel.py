"""The address of a FIFO channel, and the entry that is queued on it."""

from typing import NamedTuple

import msgspec

from actors.codec import Frame
from actors.metrics.trace import Message


class ChannelAddress(NamedTuple):
    receiver: str
    sender: str
    branch: str
    label: str


class QueuedMessage(msgspec.Struct, frozen=True, gc=False):
    frame: Frame
    message: Message
    send_step: int | None  # None if it was sent in another process
    arrival_time: float = 0.0  # on the transport's clock, in seconds
