"""Exit promptly on SIGINT or SIGTERM, with no traceback and no orphaned worker."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

CLEANUP_TIMEOUT_SECONDS = 0.8


class Interrupted(BaseException):
    """Not a KeyboardInterrupt, which libraries catch to report in their own ways."""


@contextmanager
def exit_on_signals() -> Iterator[None]:
    """On a signal, unwind the stack to delete temporary files, for a limited time, then exit."""
    received_signals: list[int] = []
    is_active = True

    def handle_signal(signal_number: int, _: object) -> None:
        if received_signals or not is_active:
            _exit_process(signal_number)
        received_signals.append(signal_number)
        sys.unraisablehook = lambda _: None
        threading.Timer(CLEANUP_TIMEOUT_SECONDS, _exit_process, [signal_number]).start()
        raise Interrupted

    for signal_number in (signal.SIGINT, signal.SIGTERM):
        if (
            signal.getsignal(signal_number) is not signal.SIG_IGN
        ):  # as it is for a script's background job
            signal.signal(signal_number, handle_signal)
    try:
        yield
    finally:
        is_active = False
        if received_signals:  # whatever is being raised: an import may turn it into an ImportError
            _exit_process(received_signals[0])


_exit_lock = threading.RLock()


def _exit_process(signal_number: int) -> None:
    with _exit_lock:
        try:
            _stop_workers()
            print("Interrupted.", file=sys.stderr, flush=True)
        finally:
            os._exit(128 + signal_number)


def _stop_workers() -> None:
    import psutil

    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.terminate()  # a pool's resource tracker outlives this, to free its semaphores
