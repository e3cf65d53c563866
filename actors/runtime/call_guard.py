"""Detects uses of a `Party` handle whose result would depend on the scheduler."""

import inspect
from collections.abc import Coroutine
from typing import Any, TypeVar

from trio.lowlevel import current_task

from actors.errors import Misuse
from actors.source_location import SourceLocation

T = TypeVar("T")
PendingCall = Coroutine[Any, Any, T]


class CallGuard:
    """The usage state of one handle. It belongs to the task that creates it."""

    __slots__ = ("_last_call", "cancelled_at", "is_forked", "task")

    def __init__(self) -> None:
        self.task = current_task()
        self.is_forked = False  # while the handle's child branches run
        self.cancelled_at: SourceLocation | None = None  # of a receive that the role cancelled
        self._last_call: tuple[Any, str, SourceLocation] | None = None

    def track_call(self, call: PendingCall[T], name: str, source: SourceLocation) -> PendingCall[T]:
        """Return `call`, and remember it for `check_awaited`."""
        self._last_call = call, name, source
        return call

    def forget_call(self) -> None:
        self._last_call = None

    def check_call(self) -> None:
        """Raise `Misuse` unless the current task may start a call on the handle."""
        self.check_awaited()
        if self.is_forked or self.task is not current_task():
            self.check_not_forked()
            self.check_task()

    def check_not_forked(self) -> None:
        if self.is_forked:
            raise Misuse(
                "a branch used the handle of its parent. Use the one that it is given, "
                "as in me.parallel(lambda me: ..., lambda me: ...)"
            )

    def check_task(self) -> None:
        if self.task is not current_task():
            raise Misuse(
                "a party's handle was used from another trio task, so the result would depend on "
                "the scheduler. Run concurrent steps with me.parallel(lambda me: ..., "
                "lambda me: ...), or receive from several peers with me.gather"
            )

    def check_awaited(self) -> None:
        """Raise `Misuse` if the last call was never awaited, or a receive was cancelled."""
        if (cancelled_at := self.cancelled_at) is not None:
            self.cancelled_at = None
            raise Misuse(
                f"the receive at {cancelled_at} was cancelled, so the result would depend on "
                "timing. Use me.recv(..., timeout=) for a timeout, and me.parallel for "
                "concurrent steps"
            )
        if self._last_call is not None:
            (call, name, source), self._last_call = self._last_call, None
            if call.cr_frame and inspect.getcoroutinestate(call) == inspect.CORO_CREATED:
                call.close()
                raise Misuse(
                    f"{name}(...) at {source} was never awaited. Write `await {name}(...)`"
                )
