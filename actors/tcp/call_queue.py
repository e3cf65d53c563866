"""Calls into a trio loop from another thread."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import trio


class CallQueue:
    """Runs submitted calls in FIFO order on the loop that calls `attach_loop`, once it has."""

    def __init__(self) -> None:
        self._calls: deque[Callable[[], None]] = deque()
        self._token: trio.lowlevel.TrioToken | None = None

    def attach_loop(self) -> None:
        self._token = trio.lowlevel.current_trio_token()
        self._run_calls()

    def submit_call(self, function: Callable[..., None], *arguments: Any) -> None:
        self._calls.append(partial(function, *arguments))
        if self._token:
            with suppress(trio.RunFinishedError):
                self._token.run_sync_soon(self._run_calls, idempotent=True)

    def _run_calls(self) -> None:
        while self._calls:
            self._calls.popleft()()
