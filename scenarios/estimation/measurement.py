"""Meter one small run, as counters that can each be extrapolated separately."""

import gc
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

from actors import RunFailed
from actors.algorithm_choice import SEQUENTIAL_CHUNKS, ChoiceHook, intercept_choices
from actors.codec import Frame
from actors.metrics import costs
from actors.metrics.trace import Message, Trace
from actors.runner import run_roles
from actors.runtime.branch import current_branch
from actors.runtime.run_state import RunOptions, RunState, create_party_tape
from actors.runtime.sync_bridge import run_blocking
from actors.source_location import SourceLocation
from actors.transport.memory import MemoryTransport
from scenarios.estimation.value_widths import WidthHistogram, count_value_widths
from scenarios.execution.job import Job

SizeValues = Mapping[str, int]
SizeMapper = Callable[[str, int], int]  # from a choice's name and size to the size that decides it


class MessageFlow(NamedTuple):
    """The messages of one line of code in one span, whose sizes tend to follow one formula."""

    span: str
    phase: str
    label: str
    source: SourceLocation
    sender: str
    receiver: str


class CounterKey(NamedTuple):
    """A kind of count, and the flow, span, phase, family or choice that it belongs to."""

    kind: Literal[
        "payload",
        "messages",
        "members",
        "choice",
        "chunked_size",  # that a span passes to `count_sequential_chunks`
        "span_rounds",
        "own_rounds",  # of a span less its children's, for one chunk; negative if they overlap
        "phase_rounds",
        "other_rounds",  # of the job less a phase's
    ]
    subject: MessageFlow | str


class ChoiceCall(NamedTuple):
    """One call of `choose_algorithm`, and its result."""

    name: str
    size: int
    rule: Callable[[int], Any]
    choice: Any


@dataclass(frozen=True)
class Measurement:
    sizes: SizeValues
    trace: Trace
    counts: Mapping[CounterKey, float]
    mean_header_sizes: Mapping[MessageFlow, float]
    cpu_seconds: Mapping[tuple[str, str], float]  # by party and span
    width_histograms: Mapping[MessageFlow, WidthHistogram]
    total_cpu_seconds: float  # including the metering
    choices: Sequence[ChoiceCall]
    chunk_calls: Mapping[str, ChoiceCall]  # of `count_sequential_chunks`, by span
    single_call_spans: Set[str]

    @property
    def span_paths(self) -> list[str]:
        return [str(path) for kind, path in self.counts if kind == "span_rounds" and path]


TOTAL_ROUNDS = CounterKey("span_rounds", "")


def get_message_flow(trace: Trace, message: Message) -> MessageFlow:
    ends = trace.get_family(message.sender), trace.get_family(message.receiver)
    return MessageFlow(
        message.scope.path, message.scope.phase, message.label, message.source, *ends
    )


class CpuBudgetExceeded(RunFailed):
    """A run exceeded its CPU time. Unlike wall time, that is independent of the machine's load."""


async def _run_job(
    prepared: Job, deadline: float, hook: ChoiceHook
) -> tuple[Trace, list[tuple[Message, bytes]]]:
    """Return the trace, and each message's header, which states the widths of its values."""
    instance, spec = prepared.instance, prepared.scenario.spec
    roles, headers = prepared.bind_roles(instance), []
    transport = MemoryTransport(len(roles))

    def record_header(message: Message, frame: Frame) -> None:
        headers.append((message, frame.header))
        if time.process_time() > deadline:
            transport.tasks.fail_run(CpuBudgetExceeded())

    options = RunOptions(
        # Fixed coins make every run search equally long for its primes.
        tapes=partial(create_party_tape, spec.seed or 0),
        families=instance.families,
        ideal=spec.ideal.blocks,
        on_send=record_header,
    )
    with intercept_choices(hook):
        run = await run_roles(RunState(list(roles), transport, options), roles)
    return run.trace, headers


def measure_job(
    prepare: Callable[[SizeValues], Job],
    sizes: SizeValues,
    max_cpu_seconds: float = math.inf,
    map_size: SizeMapper = lambda _, size: size,
) -> Measurement:
    """Run `prepare(sizes)`, with each algorithm chosen for the size that `map_size` returns."""
    choices: list[ChoiceCall] = []
    chunk_calls: dict[str, ChoiceCall] = {}

    def record_choice(name: str, size: int, rule: Callable[[int], Any]) -> Any:
        if name == SEQUENTIAL_CHUNKS:
            if branch := current_branch.get():
                chunk_calls[branch.scope.path] = ChoiceCall(name, size, rule, rule(size))
            return rule(size)
        choice = rule(map_size(name, size))
        choices.append(ChoiceCall(name, size, rule, choice))
        return choice

    with intercept_choices(record_choice):
        prepared = prepare(sizes)
    start = time.process_time()
    gc.freeze()  # or a collection would charge one span for traversing all earlier runs
    try:
        trace, sent_headers = run_blocking(
            lambda: _run_job(prepared, start + max_cpu_seconds, record_choice)
        )
    finally:
        gc.unfreeze()
    histograms: defaultdict[MessageFlow, WidthHistogram] = defaultdict(Counter)
    span_costs = costs.compute_span_costs(trace)
    span_rounds = {path: cost.rounds for path, cost in span_costs.items()}
    counts, headers = _count_rounds(trace, span_rounds, chunk_calls), Counter[MessageFlow]()
    for party in trace.parties:
        counts[CounterKey("members", trace.get_family(party))] += 1
    for message, header in sent_headers:
        flow = get_message_flow(trace, message)
        counts[CounterKey("payload", flow)] += message.payload_size
        counts[CounterKey("messages", flow)] += 1
        headers[flow] += message.header_size
        histograms[flow].update(count_value_widths(header, message.payload_size))
    cpu: defaultdict[tuple[str, str], float] = defaultdict(float)
    for interval in trace.cpu_intervals:
        cpu[trace.get_family(interval.party), interval.scope.path] += interval.cpu_seconds
    mean_header_sizes = {
        flow: total / counts[CounterKey("messages", flow)] for flow, total in headers.items()
    }
    return Measurement(
        sizes,
        trace,
        dict(counts),
        mean_header_sizes,
        dict(cpu),
        dict(histograms),
        time.process_time() - start,
        choices,
        chunk_calls,
        {path for path, cost in span_costs.items() if cost.calls == 1},
    )


def _count_rounds(
    trace: Trace, span_rounds: Mapping[str, int], chunk_calls: Mapping[str, ChoiceCall]
) -> defaultdict[CounterKey, float]:
    """Count the rounds of each span and phase, and the parts from which they are predicted."""
    counts = defaultdict[CounterKey, float](int)
    for path, rounds in {"": trace.rounds, **span_rounds}.items():
        counts[CounterKey("span_rounds", path)] = rounds
        child_rounds = sum(span_rounds[child] for child in list_child_spans(path, span_rounds))
        chunk_count = math.prod(
            call.choice for span, call in chunk_calls.items() if costs.is_within_span(path, span)
        )
        counts[CounterKey("own_rounds", path)] = (rounds - child_rounds) / max(1, chunk_count)
    for span, call in chunk_calls.items():
        counts[CounterKey("chunked_size", span)] = call.size
    for phase, cost in costs.compute_phase_costs(trace).items():
        counts[CounterKey("phase_rounds", phase)] = cost.rounds
        counts[CounterKey("other_rounds", phase)] = trace.rounds - cost.rounds
    return counts


def list_child_spans(parent: str, paths: Iterable[str]) -> list[str]:
    return [path for path in paths if path and path.rpartition("/")[0] == parent]
