"""Listening sockets, with a bound on the file descriptors of unauthenticated connections."""

import errno
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from ssl import SSLContext, SSLError

import trio

from actors.errors import RunFailed
from actors.tcp.host_config import Endpoint
from actors.tcp.peer_connection import LINGER_SECONDS
from actors.tcp.tls_channel import TlsChannel

HANDSHAKE_TIMEOUT_SECONDS = 5
_MIN_HANDSHAKE_SECONDS = 0.5  # before eviction, so that handshakes can complete under load
_RETRY_SECONDS = 0.02
_MAX_HANDSHAKES = 512
_SPARE_FILES = 64  # for the other peers, and for the roles
_UNLIMITED_FILES = 1 << 14


async def open_listeners(address: Endpoint) -> list[trio.SocketListener]:
    try:
        return await trio.open_tcp_listeners(address.port, host=address.host)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise RunFailed(
                f"Port {address.port} on {address.host} is in use. Is this party already running? "
                "If not, choose another port."
            ) from None
        raise RunFailed(
            f"Cannot listen on {address}: {error.strerror}. If others reach this machine under "
            'an address that is not its own, set `listen`, as in "0.0.0.0:7001".'
        ) from None


def get_max_handshakes() -> int:
    return min(_get_file_limit() // 8, _MAX_HANDSHAKES)


def get_max_transient_peers() -> int:
    return max(1, _get_file_limit() - get_max_handshakes() - _SPARE_FILES)


def _get_file_limit() -> int:
    if sys.platform == "win32":
        return _UNLIMITED_FILES
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _UNLIMITED_FILES if limit == resource.RLIM_INFINITY else limit


class HandshakePool:
    """Holds connections until their handshake ends. When it is full, the oldest is dropped."""

    def __init__(
        self,
        tls: SSLContext,
        on_authenticated: Callable[[TlsChannel, bytes], Awaitable[None]],
        on_tls_error: Callable[[SSLError], None],
    ) -> None:
        """`on_authenticated` gets each channel with its peer's verified certificate."""
        self._tls, self._on_authenticated, self._on_tls_error = tls, on_authenticated, on_tls_error
        self._capacity = get_max_handshakes()
        self._accept_times: dict[trio.CancelScope, float] = {}  # oldest first

    async def accept_connections(self, listener: trio.SocketListener) -> None:
        async with trio.open_nursery() as nursery:
            while True:
                try:
                    stream = await listener.accept()
                except OSError:  # no file descriptors are left
                    await self._evict_oldest()
                    continue
                self._accept_times[scope := trio.CancelScope()] = trio.current_time()
                nursery.start_soon(self._handle_connection, stream, scope)
                while len(self._accept_times) > self._capacity:
                    await self._evict_oldest()

    async def _evict_oldest(self) -> None:
        oldest = next(iter(self._accept_times), None)
        if oldest and trio.current_time() - self._accept_times[oldest] >= _MIN_HANDSHAKE_SECONDS:
            del self._accept_times[oldest]
            oldest.cancel()
            await trio.lowlevel.checkpoint()
        else:
            await trio.sleep(_RETRY_SECONDS)

    async def _handle_connection(self, stream: trio.SocketStream, scope: trio.CancelScope) -> None:
        try:
            with suppress(OSError), TlsChannel(stream, self._tls, is_server=True) as channel:
                if certificate := await self._authenticate_peer(channel, scope):
                    self._accept_times.pop(scope, None)
                    await self._on_authenticated(channel, certificate)
        finally:
            self._accept_times.pop(scope, None)

    async def _authenticate_peer(
        self, channel: TlsChannel, scope: trio.CancelScope
    ) -> bytes | None:
        with scope, trio.move_on_after(HANDSHAKE_TIMEOUT_SECONDS):
            try:
                return await channel.do_handshake()
            except SSLError as error:
                self._on_tls_error(error)
                await channel.drain_until_closed(LINGER_SECONDS)
        return None
