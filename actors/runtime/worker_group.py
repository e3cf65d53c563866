"""The trio tasks that run one party's concurrent branches."""

from collections.abc import Awaitable, Callable, Sequence

import trio

from actors.errors import Abort, PeerAborted
from actors.runtime.fault_injector import PartyCrashed
from actors.transport.interface import Transport

Worker = Callable[[], Awaitable[None]]


class WorkerGroup:
    """A nursery that keeps the transport's count of runnable tasks, which detects deadlocks.

    The first worker takes over the parent task's entry in that count, and the last returns it.
    """

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._worker_count = 0
        self._errors: list[BaseException] = []
        self._aborts: list[BaseException] = []

    async def run_workers(self, workers: Sequence[Worker]) -> None:
        """Run `workers` and any that they start, and raise the first error.

        An error cancels the other workers at once. After an abort or a crash, the transport
        decides when to cancel them.
        """
        async with trio.open_nursery() as self._nursery:
            for worker in workers:
                self.start_worker(worker)
        if self._errors:
            raise self._errors[0]
        if self._aborts:  # their order depends on the schedule
            raise min(self._aborts, key=lambda abort: (isinstance(abort, PeerAborted), repr(abort)))

    def start_worker(self, worker: Worker) -> None:
        if self._worker_count:
            self._transport.tasks.add_runnable_task()
        self._worker_count += 1
        self._nursery.start_soon(self._run_worker, worker, name="branch")

    async def _run_worker(self, worker: Worker) -> None:
        try:
            await worker()
        except (Abort, PartyCrashed) as abort:
            self._aborts.append(abort)
            self._transport.mark_degraded()
            self._transport.schedule_cancellation(self._cancel_workers)
        except (Exception, SystemExit) as error:
            self._errors.append(error)
            self._cancel_workers()
        finally:
            self._worker_count -= 1
            if self._worker_count:
                self._transport.tasks.remove_runnable_task()

    def _cancel_workers(self) -> bool:
        self._nursery.cancel_scope.cancel()
        return self._worker_count > 0
