"""Flow control: a party starts no new branch while too many of its bytes are unread."""

from collections import defaultdict

from actors.transport.task_tracker import TaskTracker, Waiter

MAX_BACKLOG_BYTES = 32 << 20


class BacklogLimiter:
    def __init__(self, tasks: TaskTracker) -> None:
        self._tasks = tasks
        self._max_bytes = MAX_BACKLOG_BYTES
        self._unread_bytes: defaultdict[str, int] = defaultdict(int)
        self._waiters: defaultdict[str, list[Waiter]] = defaultdict(list)

    @property
    def has_throttled_tasks(self) -> bool:
        return any(self._waiters.values())

    def add_bytes(self, sender: str, size: int) -> None:
        self._unread_bytes[sender] += size

    def release_bytes(self, sender: str, size: int) -> None:
        self._unread_bytes[sender] -= size
        if sender in self._waiters and not self.is_over_limit(sender):
            self._wake_party(sender)

    def is_over_limit(self, sender: str) -> bool:
        return self._unread_bytes[sender] > self._max_bytes

    async def wait_for_capacity(self, sender: str) -> None:
        """Block until the backlog of `sender` is within the limit, or `wake_throttled_tasks`."""
        self._waiters[sender].append(waiter := Waiter())
        await self._tasks.block_task(waiter, lambda: self._waiters[sender].remove(waiter))

    def wake_throttled_tasks(self) -> None:
        for sender in list(self._waiters):
            self._wake_party(sender)

    def double_limit(self) -> None:
        """Set the limit to twice the largest backlog, and wake the throttled tasks."""
        if self.has_throttled_tasks:
            self._max_bytes = 2 * max(self._max_bytes, *self._unread_bytes.values())
            self.wake_throttled_tasks()

    def _wake_party(self, sender: str) -> None:
        for waiter in self._waiters.pop(sender):
            self._tasks.wake_task(waiter)
