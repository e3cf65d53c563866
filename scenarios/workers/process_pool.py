"""Run async jobs in worker processes, with their standard output discarded."""

import contextlib
import io
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from joblib import Parallel, delayed

from actors.runtime.sync_bridge import run_blocking
from actors.runtime.thread_pool import get_core_count
from scenarios.workers import serialization

MIN_SECONDS_FOR_PROCESSES = 3.0  # seconds


def run_without_stdout(job: Callable[[], Any]) -> Any:
    """Run an async job to its end. What hundreds of runs print would only bury the verdict."""
    with contextlib.redirect_stdout(io.StringIO()):
        return run_blocking(job)


def map_in_processes(jobs: Iterable[Callable[[], Any]], seconds: float) -> Iterator[Any]:
    """The results of async jobs in order. `seconds` is about how long they would take in turn."""
    if seconds < MIN_SECONDS_FOR_PROCESSES or get_core_count() == 1:
        return map(run_without_stdout, jobs)
    tasks = (delayed(_run_serialized_job)(serialization.serialize_job(job)) for job in jobs)
    results: Iterator[Any] = Parallel(get_core_count(), return_as="generator")(tasks)
    return results


def _run_serialized_job(job: bytes) -> Any:
    return run_without_stdout(serialization.deserialize_job(job))
