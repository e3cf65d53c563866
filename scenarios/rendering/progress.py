"""Show a job's progress on standard error."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from actors.metrics.trace import SpanCall
from actors.runtime.run_state import SpanObserver
from scenarios.rendering.display import create_console

ProgressCallback = Callable[[str, str], None]
_MAX_LOG_LINES = 200  # so that a span in a long loop cannot flood a log


@contextmanager
def open_progress_display(enabled: bool) -> Iterator[ProgressCallback | None]:
    """Yield `show(step, detail)`. A terminal has one live line; a log gets a line for each step."""
    if not enabled:
        yield None
        return
    stderr = create_console(stderr=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    logged_steps: set[str] = set()
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as live:
        task = live.add_task("starting")

        def show_progress(step: str, detail: str) -> None:
            if stderr.is_terminal:
                live.update(task, description=f"{step} {detail}".strip())
            elif step not in logged_steps and len(logged_steps) < _MAX_LOG_LINES:
                logged_steps.add(step)
                stderr.print(f"[{live.tasks[0].elapsed:.1f} s] {step}")

        yield show_progress


def create_span_observer(
    show: ProgressCallback, steps: Mapping[str, int], parties: int
) -> SpanObserver:
    """Report each top-level span as parties enter it."""
    entry_counts: Counter[SpanCall] = Counter()

    def observe_span(party: str, call: SpanCall) -> None:
        if "/" in call.path or call.branch:
            return
        entry_counts[call] += 1
        step = (
            f"{call.path} {call.number} of {steps[call.path]}" if call.path in steps else call.path
        )
        show(
            step,
            f"({entry_counts[call]:,} of {parties:,} parties)" if entry_counts[call] > 2 else "",
        )

    return observe_span
