"""The deviations that an active audit tries, each on one message of the coalition."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from actors.codec import ValueFormat
from actors.faults import MessageId, add_error, count_elements, list_element_moduli
from actors.metrics.trace import Message

MAX_RUSHED_ELEMENTS = 4096
ErrorKind = Literal["adding 1 to", "adding half the modulus to", "flipping the low bit of"]
ERROR_KINDS: tuple[ErrorKind, ...] = (
    "adding 1 to",
    "adding half the modulus to",
    "flipping the low bit of",
)


class SentValue(NamedTuple):
    value: Any
    value_format: ValueFormat


@dataclass(frozen=True)
class Deviation:
    """An error in element `index` of the copies `targets` of one message."""

    targets: tuple[MessageId, ...]
    error_kind: ErrorKind
    # The honest message to the sender in which the sender makes the same error, so that its own
    # state agrees with what the others have received.
    mirrored: MessageId | None = None
    index: int = field(default=0, compare=False)
    rushed: Mapping[MessageId, Any] = field(default_factory=dict, compare=False)  # replacements

    def apply_to(self, message_id: MessageId, value: Any, value_format: ValueFormat) -> Any:
        if message_id in self.rushed:
            return self.rushed[message_id]
        if message_id not in self.targets and message_id != self.mirrored:
            return value
        if not (element_count := count_elements(value_format)):
            return value
        index = self.index % element_count
        if self.error_kind == "adding half the modulus to":
            return add_error(value, value_format, _get_modulus(value_format, index) // 2, index)
        is_decrement = self.error_kind != "adding 1 to" and list_elements(value)[index] % 2
        return add_error(value, value_format, -1 if is_decrement else 1, index)

    def describe_error(self) -> str:
        receivers = " and ".join(target.receiver for target in self.targets)
        parts = [f"{self.error_kind} one element of the message to {receivers}"]
        if self.mirrored:
            parts.append("continuing as if that had been its own value")
        if self.rushed:
            label = next(iter(self.rushed)).label
            parts.append(f"waiting for the others' {label!r} to cancel the error in its own")
        return ", and ".join(parts)


def list_deviations(
    sent: Mapping[MessageId, SentValue], corrupt: Collection[str]
) -> list[Deviation]:
    """Return the deviations for every message that `corrupt` parties sent to honest ones."""
    deviations = []
    for copies in _group_copies(sent, corrupt):
        moduli = {modulus for _, modulus in list_element_moduli(sent[copies[0]].value_format)}
        replies = [reply for reply in map(_reverse_route, copies) if reply in sent]
        for kind in ERROR_KINDS[:1] if moduli == {2} else ERROR_KINDS:
            deviations.append(Deviation(copies, kind))
            if replies:
                deviations.append(Deviation(copies, kind, replies[0]))
            if len(copies) > 1:  # different values for different peers
                deviations.extend(Deviation((target,), kind) for target in (copies[0], copies[-1]))
    return deviations


def plan_rushing(
    baseline: Mapping[MessageId, SentValue],
    deviated: Mapping[MessageId, SentValue],
    messages: Mapping[MessageId, Message],
    corrupt: Collection[str],
) -> dict[MessageId, Any]:
    """Return replacements that undo what a deviation changed in the sum of the last exchange.

    In an exchange, parties send each other the same label. The coalition may read the honest
    parties' messages first if they are of no later round, and so cannot depend on its own.
    """
    exchanges = sorted(_group_copies(deviated, corrupt), key=lambda ids: -messages[ids[0]].round)
    for copies in exchanges:
        own, replies = copies[0], [_reverse_route(copy) for copy in copies]
        value_format = deviated[own].value_format
        is_exchange = all(
            key in baseline
            and key in messages
            and messages[key].round <= messages[own].round
            and baseline[key].value_format == deviated[key].value_format == value_format
            for key in (own, *replies)
        )
        if not is_exchange or count_elements(value_format) > MAX_RUSHED_ELEMENTS:
            continue
        changes = {
            key: list_elements(deviated[key].value) - list_elements(baseline[key].value)
            for key in (own, *replies)
        }
        if any(changes[key].any() for key in replies):
            errors = -np.sum(list(changes.values()), axis=0)
            # The first reply is changed too, so that the sender's own check passes.
            return {key: _add_errors(deviated[key], errors) for key in (*copies, replies[0])}
    return {}


def _add_errors(sent: SentValue, errors: np.ndarray) -> Any:
    value = sent.value
    for index in np.flatnonzero(errors).tolist():
        value = add_error(value, sent.value_format, errors[index], index)
    return value


def identify_messages(messages: Sequence[Message]) -> dict[MessageId, Message]:
    occurrences = Counter[tuple[str, str, str, str]]()
    identified = {}
    for message in messages:
        channel = message.sender, message.receiver, message.branch, message.label
        occurrences[channel] += 1
        identified[MessageId(*channel, occurrences[channel])] = message
    return identified


def list_elements(value: Any) -> np.ndarray:
    """Return a message's numbers, bits and bytes as Python integers, in `add_error`'s order."""
    if isinstance(value, list | tuple):
        return np.concatenate([np.empty(0, object), *map(list_elements, value)])
    if value is None or isinstance(value, str):
        return np.empty(0, object)
    array = np.frombuffer(value, np.uint8) if isinstance(value, bytes) else np.asarray(value)
    return np.array([int(element) for element in array.flat], object)


def _group_copies(
    sent: Mapping[MessageId, SentValue], corrupt: Collection[str]
) -> Iterator[tuple[MessageId, ...]]:
    """Yield the copies, one for each honest receiver, of each non-empty message of `corrupt`."""
    groups: defaultdict[MessageId, list[MessageId]] = defaultdict(list)
    for key in sorted(sent):
        is_outgoing = key.sender in corrupt and key.receiver not in corrupt
        if is_outgoing and count_elements(sent[key].value_format):
            groups[key._replace(receiver="")].append(key)
    return map(tuple, groups.values())


def _reverse_route(key: MessageId) -> MessageId:
    return key._replace(sender=key.receiver, receiver=key.sender)


def _get_modulus(value_format: ValueFormat, index: int) -> int:
    counts, moduli = zip(*list_element_moduli(value_format), strict=True)
    return int(moduli[np.searchsorted(np.cumsum(counts), index, side="right")])
