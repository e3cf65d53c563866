"""Choose an algorithm from a public size, in a way that `mpclab estimate` can follow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from actors.runtime.branch import current_branch

ChoiceT = TypeVar("ChoiceT")
ChoiceHook = Callable[[str, int, Callable[[int], Any]], Any]
SEQUENTIAL_CHUNKS = "sequential chunks"
_hook: ContextVar[ChoiceHook | None] = ContextVar("choice_hook", default=None)


def choose_algorithm(name: str, size: int, rule: Callable[[int], ChoiceT]) -> ChoiceT:
    """Return `rule(size)`. In an estimate's small runs, `size` is that of the full-size job.

    `rule` must be pure, and its result must be correct at every size. Parties that have to agree
    pass the same `name` and `size`.
    """
    hook = _hook.get()
    choice: ChoiceT = rule(size) if hook is None else hook(name, size, rule)
    return choice


def count_sequential_chunks(size: int, rule: Callable[[int], int]) -> int:
    """Return `rule(size)`, the number of chunks that the running span processes one after another.

    An estimate scales the span's rounds to the chunk count of the full-size job.
    """
    return choose_algorithm(SEQUENTIAL_CHUNKS, size, rule)


def qualify_with_span(name: str) -> str:
    """Append the running span to `name`, so that an estimate extrapolates its sizes separately."""
    branch = current_branch.get()
    return f"{name} in {branch.scope.path}" if branch and branch.scope.path else name


@contextmanager
def intercept_choices(hook: ChoiceHook) -> Iterator[None]:
    """Let `hook(name, size, rule)` answer every `choose_algorithm` call in this context."""
    token = _hook.set(hook)
    try:
        yield
    finally:
        _hook.reset(token)
