"""These can fail only from Python 3.13, which leaves system errors in OpenSSL's error queue."""

import socket
import ssl
from contextlib import ExitStack, suppress

import pytest

from actors.tcp import certificates
from scenarios.workers.dask_client import IsolatedSecurity


def create_party_contexts(loopback):
    trusted = [loopback.create_certificate("A")]
    paths = loopback.directory / "A.pem", loopback.directory / "A.key"
    return [certificates.create_tls_context(*paths, trusted, is_server=x) for x in (False, True)]


def create_cluster_contexts(_):
    security = IsolatedSecurity.temporary()
    arguments = security.get_connection_args("worker"), security.get_listen_args("scheduler")
    return [entry["ssl_context"] for entry in arguments]


def connect_sockets(stack, contexts):
    ends = []
    for raw, context, is_server in zip(socket.socketpair(), contexts, (False, True), strict=True):
        raw.setblocking(False)
        end = context.wrap_socket(raw, server_side=is_server, do_handshake_on_connect=False)
        ends.append(stack.enter_context(end))
    for end in ends * 3:
        with suppress(ssl.SSLWantReadError):
            end.do_handshake()
    return ends


@pytest.mark.parametrize("create_contexts", [create_party_contexts, create_cluster_contexts])
def test_broken_connection_does_not_fail_another(create_contexts, loopback):
    contexts = create_contexts(loopback)
    for method, argument in ("recv", 1), ("write", b"x"), ("sendall", b"x"):
        with ExitStack() as stack:
            _, idle = connect_sockets(stack, contexts)
            closed, broken = connect_sockets(stack, contexts)
            closed.close()
            with suppress(OSError):
                getattr(broken, method)(argument)
            with pytest.raises(ssl.SSLWantReadError):
                idle.recv(1)
