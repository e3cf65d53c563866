"""An `SSLSocket` whose broken connection cannot fail the other connections of its thread.

OpenSSL keeps one error queue for each thread. From Python 3.13, a system error such as EPIPE stays
in that queue after it is raised. The thread's next read that would block, on any connection, then
raises that error in place of `SSLWantReadError` (https://github.com/python/cpython/issues/148594).
"""

import functools
import ssl
from collections.abc import Callable
from contextlib import suppress
from typing import Any


def _clear_queue_on_error(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def call_method(*arguments: Any, **keywords: Any) -> Any:
        try:
            return method(*arguments, **keywords)
        except OSError as error:
            if not isinstance(error, ssl.SSLError):
                with suppress(ssl.SSLError):  # `ssl` empties the queue whenever it raises this
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).set_ciphers("")
            raise

    return call_method


class IsolatedSSLSocket(ssl.SSLSocket):
    """Set this as a context's `sslsocket_class`. `recv` and `sendall` call the methods below."""

    do_handshake = _clear_queue_on_error(ssl.SSLSocket.do_handshake)
    read = _clear_queue_on_error(ssl.SSLSocket.read)
    write = _clear_queue_on_error(ssl.SSLSocket.write)
    send = _clear_queue_on_error(ssl.SSLSocket.send)
