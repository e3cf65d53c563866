"""The graph that operators build. Its nodes are integer or bool arrays with public intervals."""

import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np

from actors import BadInput
from actors.source_location import SourceLocation, is_user_file
from protocols.arrays.intervals import Interval
from protocols.sharing.schemes import Shared
from protocols.sharing.schemes.shared_array import Array, Shape

StepPath = tuple[tuple[str, object], ...]  # the name and the identity of each enclosing step

# Frames in files with these prefixes are skipped in search of the line that built a node.
_INTERNAL_PREFIXES = (
    *(os.path.join(os.path.dirname(path), "") for path in (__file__, np.__file__)),
    "<string",  # generated code, such as a dataclass's __init__
)
_MAX_INTERVAL_BITS = 256
_step_path: ContextVar[StepPath] = ContextVar("step_path", default=())


class Overflow(BadInput):
    """A value's public range does not fit 64 bits."""


class UnsupportedOperation(BadInput):
    """A program did something to a secret array that has no secure form."""


@dataclass(eq=False, slots=True)
class Node:
    """One array, and how to compute it from `operands` in the clear and on shares."""

    operands: Sequence["Node"]
    shape: Shape
    interval: Interval
    is_boolean: bool
    # From the operands' values, as int64, bool, or Python integers where those would overflow.
    compute_plain: Callable[..., Array]
    # (me, scheme, bits, *operands). If None, `compute_plain` is linear and applies to shares.
    compute_shared: Callable[..., Awaitable[Shared]] | None = None
    # From the ring that the result needs to the ring of each operand. By default they are equal.
    get_operand_bits: Callable[[int], Sequence[int]] | None = None
    is_interactive: bool = False
    kernel_name: str | None = None  # if set, the scheme is told of this call in advance
    kernel_parameters: tuple[object, ...] = ()
    # (result, *operands). Raises `BadInput` if the values violate what the program assumed.
    check_plain: Callable[..., None] | None = None
    is_random: bool = False  # `compute_plain` then takes a tape first
    is_reusable: bool = False  # its share is kept for as long as its operand's is
    was_scheduled: bool = False
    is_epsilon: bool = False  # a public constant near or below the precision of its operation
    assumption: tuple[float, float] | None = None  # bounds that the program takes on trust
    constant: Array | None = None  # the value, if it is public
    share: Shared | None = None  # kept from an earlier evaluation
    derived: dict[object, "Node"] = field(default_factory=dict)  # common subexpressions
    source: SourceLocation = field(default_factory=lambda: find_source())
    steps: StepPath = field(default_factory=_step_path.get)

    def __post_init__(self) -> None:
        if self.interval.magnitude >> _MAX_INTERVAL_BITS:
            check_fits(self)


def find_source() -> SourceLocation:
    """Return the innermost line outside this package and NumPy."""
    frame = sys._getframe(1)
    while (file := frame.f_code.co_filename).startswith(_INTERNAL_PREFIXES) and frame.f_back:
        frame = frame.f_back
    return SourceLocation(file, frame.f_lineno)


@contextmanager
def step(name: str) -> Iterator[None]:
    """Report the costs of the operations in the `with` block under `name`, not line by line."""
    token = _step_path.set((*_step_path.get(), (name, object())))
    try:
        yield
    finally:
        _step_path.reset(token)


def move_to_current_step(node: Node) -> None:
    """Report a prepared factor under its next user's step, in case it needs a wider ring there."""
    while node.is_reusable and node.was_scheduled:
        node.steps, node = _step_path.get(), node.operands[0]


def format_source(source: SourceLocation) -> str:
    return str(source) if is_user_file(source.file) else source.short_name


def raise_unsupported(problem: str) -> NoReturn:
    """Raise `UnsupportedOperation` for the current line of the program."""
    raise UnsupportedOperation(f"{format_source(find_source())}: {problem}")


def check_fits(node: Node) -> None:
    """Raise `Overflow` for the line at which `node`'s range first exceeded 64 bits.

    Sums and products are exact modulo 2^64, so only a value that is compared, divided, rounded or
    revealed has to fit.
    """
    if node.interval.fits_int64:
        return
    while too_wide := [operand for operand in node.operands if not operand.interval.fits_int64]:
        node = too_wide[0]
    raise_overflow(node.interval, node.source)


def raise_overflow(interval: Interval, source: SourceLocation) -> NoReturn:
    raise Overflow(
        f"{format_source(source)}: a value may range from {interval.low:.4g} to "
        f"{interval.high:.4g} in units of its last bit, which needs {interval.signed_bits} bits, "
        "and a share has 64. Narrow an operand with np.clip or assume_bounds, or give the Inputs "
        "tighter bounds or fewer fraction_bits."
    )


def sort_topologically(outputs: Iterable[Node]) -> list[Node]:
    """Return every node that `outputs` depend on, each after its operands, in a fixed order."""
    ordered: list[Node] = []
    visited: set[Node] = set()
    pending = [(node, False) for node in reversed(list(outputs))]
    while pending:
        node, has_operands_done = pending.pop()
        if has_operands_done:
            ordered.append(node)
        elif node not in visited:
            visited.add(node)
            pending.append((node, True))
            pending += [(operand, False) for operand in reversed(node.operands)]
    return ordered
