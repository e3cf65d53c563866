"""Applies a run's scripted faults and tamper hook to outgoing messages."""

from collections import defaultdict
from collections.abc import Sequence

from actors import codec
from actors.codec import Frame
from actors.faults import Fault, MessageId, TamperHook, add_error, check_fault_parties
from actors.metrics.trace import TraceEvent
from actors.runtime.branch import Branch
from actors.transport.interface import Transport


class PartyCrashed(BaseException):
    """Unwinds a crashed party. It is no `Exception`, so that a role's handlers let it pass."""


class FaultInjector:
    def __init__(
        self,
        transport: Transport,
        parties: Sequence[str],
        faults: Sequence[Fault],
        tamper: TamperHook | None,
    ) -> None:
        self._transport, self._tamper = transport, tamper
        self._faults: defaultdict[str, list[tuple[int, Fault]]] = defaultdict(list)
        for index, fault in enumerate(faults):
            check_fault_parties(fault, parties)
            self._faults[fault.party].append((index, fault))

    def match_faults(
        self, branch: Branch, receivers: Sequence[str], label: str
    ) -> list[tuple[int, Fault]]:
        """Count one send, and return the faults that it triggers, with their indices."""
        if branch.has_crashed:  # a `finally` block is sending
            raise PartyCrashed
        return [
            (index, fault)
            for index, fault in self._faults.get(branch.party, ())
            if fault.label in (None, label)
            and fault.branch in (None, branch.path)
            and (fault.receiver is None or fault.receiver in receivers)
            and branch.increment_counter("fault", str(index)) == fault.occurrence
        ]

    async def apply_faults(
        self,
        branch: Branch,
        receiver: str,
        label: str,
        frame: Frame,
        faults: list[tuple[int, Fault]],
    ) -> Frame:
        """Return the frame for `receiver`. A delay is removed from `faults` once it is applied."""
        for index, fault in list(faults):
            if fault.receiver not in (None, receiver):
                continue
            event = TraceEvent(fault.kind, receiver, label, fault.seconds or 0.0, fault=index)
            if fault.kind == "crash":
                self._record_event(branch, event)
                branch.has_crashed = True
                raise PartyCrashed
            if fault.kind == "delay":
                faults.remove((index, fault))
                self._record_event(branch, event)
                branch.time += event.seconds
                await self._transport.delay_task(event.seconds)
            else:
                header, value = codec.decode_frame(frame)
                value = add_error(value, header.value_format, fault.add or 0)
                frame = self._replace_value(branch, frame, value, event)
        if self._tamper:
            occurrence = branch.increment_counter("message", receiver, label)
            message_id = MessageId(branch.party, receiver, branch.path, label, occurrence)
            header, value = codec.decode_frame(codec.copy_frame(frame))
            value = self._tamper(message_id, value, header.value_format)
            frame = self._replace_value(branch, frame, value, TraceEvent("tamper", receiver, label))
        return frame

    def _replace_value(
        self, branch: Branch, frame: Frame, value: object, event: TraceEvent
    ) -> Frame:
        replacement = codec.replace_value(frame, value)
        if replacement.header != frame.header or bytes(replacement.payload) != bytes(frame.payload):
            self._record_event(branch, event)
        return replacement

    def _record_event(self, branch: Branch, event: TraceEvent) -> None:
        branch.add_step(event=event)
        self._transport.mark_degraded()
