"""The count of runnable tasks, which tells a transport when every local task is blocked."""

from collections.abc import Callable

import trio


class Waiter:
    """One blocking call of the current task."""

    __slots__ = ("is_sleeping", "is_woken", "task")

    def __init__(self) -> None:
        self.task = trio.lowlevel.current_task()
        self.is_sleeping = self.is_woken = False


class TaskTracker:
    """Blocks, wakes and cancels the tasks of the local parties.

    `on_idle` is called when `runnable_count` falls to zero.
    """

    def __init__(self, party_count: int, on_idle: Callable[[], None] = lambda: None) -> None:
        self.runnable_count = party_count
        self.failure: Exception | None = None
        self.cancel_scope = trio.CancelScope()
        self._on_idle = on_idle

    def fail_run(self, error: Exception) -> None:
        """Cancel every party. Only the first `error` is kept, since it is the root cause."""
        self.failure = self.failure or error
        self.cancel_scope.cancel()

    def add_runnable_task(self) -> None:
        self.runnable_count += 1

    def remove_runnable_task(self) -> None:
        self.runnable_count -= 1
        if not self.runnable_count and not self.cancel_scope.cancel_called:
            self._on_idle()

    async def block_task(self, waiter: Waiter, unregister: Callable[[], object]) -> None:
        """Block until `wake_task(waiter)`. If the task is cancelled first, call `unregister`."""

        def handle_cancel(_: object) -> trio.lowlevel.Abort:
            unregister()
            self.runnable_count += 1
            return trio.lowlevel.Abort.SUCCEEDED

        self.remove_runnable_task()
        if waiter.is_woken:  # by `on_idle`
            await trio.lowlevel.checkpoint()
        else:
            waiter.is_sleeping = True
            await trio.lowlevel.wait_task_rescheduled(handle_cancel)

    def wake_task(self, waiter: Waiter) -> None:
        self.runnable_count += 1
        waiter.is_woken = True
        if waiter.is_sleeping:
            trio.lowlevel.reschedule(waiter.task)
