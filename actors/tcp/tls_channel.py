"""One TLS connection, read and written in records.

It drives a non-blocking `SSLSocket`, because `trio.SSLStream` goes through the scheduler for every
16 kB, which costs several times more than the encryption.
"""

import socket
import ssl
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self, TypeVar

import trio

from actors.tcp import records
from actors.tcp.records import Record

T = TypeVar("T")
_BURST_BYTES = 1 << 20  # bytes to move before other tasks get a turn
_COALESCE_BYTES = 1 << 14


class TlsChannel:
    def __init__(self, stream: trio.SocketStream, tls: ssl.SSLContext, *, is_server: bool) -> None:
        if hasattr(socket, "TCP_NOTSENT_LOWAT"):  # trio keeps it low, for latency
            stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, 4 * _BURST_BYTES)
        raw = socket.socket(fileno=stream.socket.detach())
        raw.setblocking(False)
        self._socket = tls.wrap_socket(raw, server_side=is_server, do_handshake_on_connect=False)
        self._burst_bytes = 0
        self.has_received_data = False  # set by every read; the heartbeat task clears it

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._socket.close()

    async def do_handshake(self) -> bytes:
        """Perform the TLS handshake, and return the peer's certificate as DER."""
        await self._retry_when_ready(self._socket.do_handshake)
        return self._socket.getpeercert(binary_form=True) or b""

    async def receive_record(self) -> Record:
        return await records.read_record(self._fill_buffer)

    async def send_records(self, queue: deque[Record]) -> None:
        """Send until `queue`, which may grow meanwhile, is empty. Small records are coalesced."""
        batch = bytearray()
        while queue:
            head, body = records.encode_record(queue.popleft())
            batch += head
            batch += body[:_COALESCE_BYTES]
            if len(body) > _COALESCE_BYTES or len(batch) > _BURST_BYTES or not queue:
                await self._retry_when_ready(self._socket.write, batch)
                batch.clear()
            for start in range(_COALESCE_BYTES, len(body), _BURST_BYTES):
                await self._retry_when_ready(
                    self._socket.write, memoryview(body)[start : start + _BURST_BYTES]
                )
                await trio.lowlevel.checkpoint()

    async def drain_until_closed(self, seconds: float) -> None:
        """Drain before closing: unread data triggers RST, which can discard the last record."""
        with trio.move_on_after(seconds), suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)  # also ends TLS, so raw bytes are read below
            while True:
                await trio.lowlevel.wait_readable(self._socket)
                if not self._socket.recv(_BURST_BYTES):
                    return

    async def _fill_buffer(self, buffer: memoryview) -> None:
        read: Any = self._socket.read
        start, size = 0, len(buffer)
        while start < size:
            try:
                count = read(size - start, buffer[start:])
            except ssl.SSLWantReadError:
                self._burst_bytes = 0
                await trio.lowlevel.wait_readable(self._socket)
                continue
            if not count:
                raise ConnectionResetError
            start, self.has_received_data = start + count, True
            self._burst_bytes += max(count, 1024)
            if self._burst_bytes > _BURST_BYTES:
                self._burst_bytes = 0
                await trio.lowlevel.checkpoint()

    async def _retry_when_ready(self, operation: Callable[..., T], *arguments: Any) -> T:
        while True:
            try:
                return operation(*arguments)
            except ssl.SSLWantReadError:
                await trio.lowlevel.wait_readable(self._socket)
            except ssl.SSLWantWriteError:
                await trio.lowlevel.wait_writable(self._socket)
