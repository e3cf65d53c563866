"""The entry point of a spawned TCP host. It exchanges pickles with its parent over pipes."""

import os
import sys
import tempfile
import threading
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import trio

from actors import BadInput, RunFailed
from actors.metrics.trace import SpanCall
from actors.source_location import format_cause_traceback
from actors.tcp import certificates, host, listener
from actors.tcp.host_config import Endpoint, HostConfig, HostInfo
from actors.tcp.records import Hello
from scenarios.files.output import create_files
from scenarios.workers import serialization

LOOPBACK = "127.0.0.1"


def main() -> None:
    event_pipe = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # keep a role's standard output out of the event pipe
    lock = threading.Lock()

    def send_event(*event: Any) -> None:
        with lock:
            serialization.write_message(event_pipe, event)

    try:
        send_event("done", trio.run(_run_assignment, send_event))
    except (BadInput, RunFailed) as error:
        error.add_note(format_cause_traceback(error))
        send_event("failed", error)
    except (KeyboardInterrupt, EOFError):
        pass
    sys.stdout.flush()
    os._exit(0)  # a cancelled role may still be computing in a thread


async def _run_assignment(send_event: Callable[..., None]) -> host.HostResult:
    name, assignment, reports_spans = serialization.read_message(sys.stdin.buffer)
    listeners = await listener.open_listeners(Endpoint(LOOPBACK, 0))
    certificate, key = certificates.generate_certificate(name, days=1)
    address = Endpoint(LOOPBACK, listeners[0].socket.getsockname()[1])
    send_event("listening", HostInfo(certificates.convert_pem_to_der(certificate), address))
    config = _create_host_config(
        name, serialization.read_message(sys.stdin.buffer), certificate, key
    )
    threading.Thread(target=_exit_on_parent_exit, daemon=True).start()

    def report_span(party: str, call: SpanCall) -> None:
        if "/" not in call.path and not call.branch:
            send_event("span", party, call)

    assignment = replace(assignment, observer=report_span if reports_spans else None)
    return await host.run_host(config, listeners, Hello({}, b""), lambda _: assignment)


def _create_host_config(
    name: str, hosts: Mapping[str, HostInfo], certificate: bytes, key: bytes
) -> HostConfig:
    """`ssl` reads a key only from a file, which is gone again before the run starts."""
    try:
        directory = tempfile.TemporaryDirectory()
    except OSError as error:
        raise BadInput(
            f"cannot create a temporary directory for the key of {name}: {error.strerror}. "
            "Free some disk space, or set TMPDIR."
        ) from None
    with directory:
        file = Path(directory.name, "own.pem")
        create_files({file: certificate + key}, private=[file])
        config = HostConfig(name, hosts, file, file)
        _ = config.tls_contexts
    return config


def _exit_on_parent_exit() -> None:
    os.read(0, 1)
    os._exit(1)


if __name__ == "__main__":
    main()
