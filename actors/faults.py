"""Scripted faults, and the hook through which a run tampers with messages."""

import math
from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from actors.codec import (
    BoolFormat,
    BytesFormat,
    IntegerFormat,
    SequenceFormat,
    ValueFormat,
    WordArrayFormat,
    get_modulus,
)
from actors.errors import BadInput, format_suggestion

FaultKind = Literal["crash", "delay", "tamper"]
MAX_DELAY_SECONDS = 10**6


@dataclass(frozen=True)
class Fault:
    """A deviation of `party` at its `occurrence`-th send with `label`.

    Sends are counted from 1 in each branch, and a broadcast is one send. `label`, `receiver` and
    `branch` restrict which sends count; None matches all. A crash stops the party before the
    send, a delay stalls it for `seconds`, and tampering adds `add` to every element of the value.
    """

    party: str
    kind: FaultKind
    label: str | None = None
    _: KW_ONLY
    occurrence: int = 1
    receiver: str | None = None
    branch: str | None = None
    seconds: float | None = None
    add: int | None = None

    def __post_init__(self) -> None:
        if self.kind not in (kinds := get_args(FaultKind)):
            suggestion = format_suggestion(str(self.kind), kinds)
            raise BadInput(f"there is no fault kind {self.kind!r}. {suggestion}")
        if self.occurrence < 1:
            raise BadInput(f"a fault's occurrence counts from 1, not {self.occurrence}")
        for key, kind in (("seconds", "delay"), ("add", "tamper")):
            if (getattr(self, key) is None) == (self.kind == kind):
                requirement = "requires" if self.kind == kind else "does not take"
                raise BadInput(f"a {self.kind} fault {requirement} `{key}`")
        if self.seconds is not None and not 0 <= self.seconds <= MAX_DELAY_SECONDS:
            raise BadInput(f"a delay is 0 to {MAX_DELAY_SECONDS:,} seconds, not {self.seconds}")


def check_fault_parties(fault: Fault, parties: Collection[str]) -> None:
    """Raise `BadInput` if the party or the receiver of `fault` is not in `parties`."""
    for name in (fault.party, fault.receiver):
        if name is not None and name not in parties:
            suggestion = format_suggestion(name, parties)
            raise BadInput(f"a fault names {name!r}, which is not a party. {suggestion}")


class MessageId(NamedTuple):
    """Identifies a message in every run of a protocol, under any schedule."""

    sender: str
    receiver: str
    branch: str
    label: str
    occurrence: int  # from 1, among the messages with the same four fields above


# Maps a message and a copy of its decoded value to the value that is sent instead.
TamperHook = Callable[[MessageId, Any, ValueFormat], Any]


def list_element_moduli(value_format: ValueFormat) -> list[tuple[int, int]]:
    """Return (element count, modulus) for each part of a message, in `add_error`'s index order.

    A byte string has one element for each byte. Text and None have no elements.
    """
    match value_format:
        case SequenceFormat():
            return [pair for part in value_format.parts for pair in list_element_moduli(part)]
        case BytesFormat(text=False):
            return [(value_format.size, 256)]
        case IntegerFormat() | WordArrayFormat() | BoolFormat():
            return [(math.prod(value_format.shape or ()), get_modulus(value_format) or 0)]
    return []


def count_elements(value_format: ValueFormat) -> int:
    return sum(count for count, _ in list_element_moduli(value_format))


def add_error(value: Any, value_format: ValueFormat, error: int, index: int | None = None) -> Any:
    """Return `value` with `error` added to element `index`, or to all, modulo its modulus.

    `index` counts through the flattened parts; one that is out of range changes nothing.
    """
    if isinstance(value_format, SequenceFormat):
        parts = []
        for part, part_format in zip(value, value_format.parts, strict=True):
            parts.append(add_error(part, part_format, error, index))
            index = None if index is None else index - count_elements(part_format)
        return type(value)(parts)
    count = count_elements(value_format)
    if not count or (index is not None and not 0 <= index < count):
        return value
    ((_, modulus),) = list_element_moduli(value_format)
    elements = np.array(list(value) if isinstance(value, bytes) else value, object)
    flat, selection = elements.reshape(-1), slice(None) if index is None else index
    flat[selection] = (flat[selection] + error) % modulus
    if isinstance(value, np.ndarray):
        return elements.astype(value.dtype)
    return type(value)(elements.tolist())
