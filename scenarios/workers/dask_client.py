"""Create a Dask client for a local cluster or for the user's scheduler."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask
from distributed import Client, LocalCluster, Security
from distributed.comm import get_address_host_port
from distributed.utils import silence_logging_cmgr

from actors import BadInput
from actors.tcp.tls_socket import IsolatedSSLSocket

LOOPBACK = "127.0.0.1"
CONNECT_TIMEOUT_SECONDS = 5
_LOCAL_SETTINGS: dict[str, Any] = {
    "distributed.scheduler.allowed-failures": 0,  # a crashed cell is tried again by the sweep
    "distributed.scheduler.worker-ttl": None,  # a long native call delays the heartbeat
    "distributed.deploy.lost-worker-timeout": "365d",  # or a worker that restarts slowly is closed
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Dask's profiler and its eager malloc trimming would be timed with the protocol.
    "distributed.worker.profile.enabled": False,
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


class IsolatedSecurity(Security):  # type: ignore[misc]
    """Without `IsolatedSSLSocket`, one closed connection can make the scheduler drop a worker."""

    def get_connection_args(self, role: str) -> dict[str, Any]:
        return _isolate_sockets(super().get_connection_args(role))

    def get_listen_args(self, role: str) -> dict[str, Any]:
        return _isolate_sockets(super().get_listen_args(role))


def _isolate_sockets(arguments: dict[str, Any]) -> dict[str, Any]:
    arguments["ssl_context"].sslsocket_class = IsolatedSSLSocket
    return arguments


@contextmanager
def start_local_cluster(workers: int) -> Iterator[Any]:
    with (
        dask.config.set(_LOCAL_SETTINGS),
        _restore_environment(),
        _hide_main_script(),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host=LOOPBACK,
            security=IsolatedSecurity.temporary(),  # mutual TLS, as Dask runs what it receives
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
            memory_limit=0,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def connect_to_scheduler(address: str) -> Iterator[Any]:
    try:
        get_address_host_port(address)  # a client that is given a malformed one hangs at exit
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, NotImplementedError) as error:
        raise BadInput(
            f"cannot reach a Dask scheduler at {address} ({str(error).rstrip('.')}). Start one "
            "as docs/sweeps.md shows, and give its address as tls://HOST:PORT or tcp://HOST:PORT."
        ) from None
    with silence_logging_cmgr(logging.CRITICAL), client:  # a lost scheduler is reported once
        try:
            client.wait_for_workers(1, timeout=CONNECT_TIMEOUT_SECONDS)
        except TimeoutError:
            raise BadInput(
                f"the scheduler at {address} has no workers. Start one with "
                f"`dask worker {address}`, where mpclab is installed."
            ) from None
        yield client


@contextmanager
def _restore_environment() -> Iterator[None]:
    """Dask sets its workers' environment variables in the parent process."""
    original = dict(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - original.keys():
            del os.environ[name]
        os.environ.update(original)


@contextmanager
def _hide_main_script() -> Iterator[None]:
    """Hide the path of `__main__`, which spawned processes would otherwise import and rerun."""
    main = vars(sys.modules["__main__"])
    main.setdefault("__spec__", None)  # `multiprocessing` reads it, and IPython's %reset deletes it
    origin: dict[str, Any] = {name: main[name] for name in ("__file__", "__spec__") if name in main}
    main.update(dict.fromkeys(origin))
    try:
        yield
    finally:
        main.update(origin)
