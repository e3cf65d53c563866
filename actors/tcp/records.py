"""The records between hosts: the parties' frames, and the transport's control records.

Control records and the 21 bytes before each record are not counted as bytes, nor is TLS.
"""

import struct
from collections.abc import Awaitable, Callable
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from actors.codec import MAX_HEADER_BYTES, MAX_PAYLOAD_BYTES, Frame, Payload
from actors.errors import BadMessage

RECORD_PREFIX = struct.Struct("<BIIIQ")  # kind, sender, receiver, header size, payload size
_DATA, _CONTROL = 1, 2
_INITIAL_BUFFER_BYTES = 1 << 22  # the buffer grows as bytes arrive, not by the declared size


class DataRecord(NamedTuple):
    sender: int  # indices among the run's parties
    receiver: int
    frame: Frame


class _BaseControlRecord(msgspec.Struct, tag=True, frozen=True):
    pass


class Hello(_BaseControlRecord, frozen=True):
    terms: dict[str, str]  # on which all must agree
    announcement: bytes  # what is public about this host's own input


class Welcome(_BaseControlRecord, frozen=True):
    """The reader's name is free here, and its terms agree."""


class Ready(_BaseControlRecord, frozen=True):
    """Every permanent peer has welcomed this host."""


class Heartbeat(_BaseControlRecord, frozen=True):
    pass


class Credit(_BaseControlRecord, frozen=True):
    """`size` bytes from the party `sender` have been read."""

    sender: int
    size: int


class IdleStatus(_BaseControlRecord, frozen=True):
    """Every task of this host is blocked. `deadlock_detector` explains the fields."""

    token: bytes
    vote: bytes
    finished: list[str]
    is_throttled: bool
    sent: int = 0  # messages to the reader
    received: int = 0  # and from it


class Finished(_BaseControlRecord, frozen=True):
    """This host's roles are done."""


class Degraded(_BaseControlRecord, frozen=True):
    """The run has had an abort, a fault or a missed message; see `Inbox`."""


class PartyStopped(_BaseControlRecord, frozen=True):
    """A party of this host sends nothing more. An abort's reason may be secret, so is not sent."""

    party: int
    end: Literal["aborted", "crashed"]


class BacklogOverride(_BaseControlRecord, frozen=True):
    """All hosts are blocked unless the recipient exceeds its backlog limit."""


class Bye(_BaseControlRecord, frozen=True):
    pass


class Failure(_BaseControlRecord, frozen=True):
    kind: Literal["lost", "deadlock", "refused", "claimed", "failed"]
    reason: str


ControlRecord = (
    Hello
    | Welcome
    | Ready
    | Heartbeat
    | Credit
    | IdleStatus
    | Finished
    | Degraded
    | PartyStopped
    | BacklogOverride
    | Bye
    | Failure
)
Record = DataRecord | ControlRecord
_decode_control_record = msgspec.msgpack.Decoder(ControlRecord).decode


def encode_record(record: Record) -> tuple[bytes, Payload]:
    if isinstance(record, DataRecord):
        sender, receiver, (header, payload) = record
        return RECORD_PREFIX.pack(
            _DATA, sender, receiver, len(header), len(payload)
        ) + header, payload
    body = msgspec.msgpack.encode(record)
    return RECORD_PREFIX.pack(_CONTROL, 0, 0, len(body), 0), body


async def read_record(fill: Callable[[memoryview], Awaitable[None]]) -> Record:
    async def read_bytes(size: int) -> memoryview:
        buffer = np.empty(min(size, _INITIAL_BUFFER_BYTES), np.uint8)
        await fill(buffer.data)
        while (filled := len(buffer)) < size:
            buffer.resize(min(size, 2 * filled), refcheck=False)  # `fill` keeps no view
            await fill(buffer.data[filled:])
        return buffer.data

    kind, sender, receiver, header, payload = RECORD_PREFIX.unpack(
        await read_bytes(RECORD_PREFIX.size)
    )
    if kind not in (_DATA, _CONTROL) or (kind == _CONTROL and payload):
        raise BadMessage("a malformed record")
    if header > MAX_HEADER_BYTES or payload > MAX_PAYLOAD_BYTES:
        raise BadMessage(f"an oversized record, of {header + payload:,} bytes")
    if kind == _DATA:
        return DataRecord(
            sender, receiver, Frame(bytes(await read_bytes(header)), await read_bytes(payload))
        )
    try:
        record: ControlRecord = _decode_control_record(await read_bytes(header))
    except (ValueError, RecursionError):
        raise BadMessage("a malformed notice") from None
    return record
