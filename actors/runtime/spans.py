"""Entering and leaving the named spans under which costs are reported."""

from typing import get_args

from actors.errors import Misuse, format_suggestion
from actors.metrics.trace import Phase, SpanCall, SpanScope
from actors.runtime.branch import Branch
from actors.runtime.run_state import RunState

_PHASES = get_args(Phase)


class Span:
    """The context manager that `Party.span` returns."""

    __slots__ = ("_branch", "_name", "_outer_scope", "_phase", "_state")

    def __init__(self, state: RunState, branch: Branch, name: str, phase: Phase | None) -> None:
        self._state, self._branch, self._name, self._phase = state, branch, name, phase

    def __enter__(self) -> None:
        branch = self._branch
        self._outer_scope = branch.scope
        scope = create_scope(branch, branch.scope, self._name, self._phase)
        record_span_entry(self._state, branch, scope.calls[-1])
        branch.scope = scope

    def __exit__(self, *_: object) -> None:
        branch = self._branch
        branch.cpu_timer.record_interval(branch)
        branch.scope = self._outer_scope


def create_scope(
    branch: Branch, outer: SpanScope, name: str, phase: Phase | None = None
) -> SpanScope:
    """Return the scope of a new call of the span `name` inside `outer`."""
    if phase is not None and phase not in _PHASES:
        raise Misuse(f"there is no phase {phase!r}. {format_suggestion(str(phase), _PHASES)}")
    if not isinstance(name, str) or not name or "/" in name:
        raise Misuse(f"a span needs a name without '/', not {name!r}; nest spans instead")
    calls = outer.calls
    path = f"{calls[-1].path}/{name}" if calls else name
    call = SpanCall(path, branch.path, branch.increment_counter("span", path))
    return SpanScope((*calls, call), phase or outer.phase)


def record_span_entry(state: RunState, branch: Branch, call: SpanCall) -> None:
    branch.add_step(None, None, call)
    if observer := state.options.observer:
        observer(branch.party, call)
