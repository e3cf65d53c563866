"""The attack on `labeled-lookup`: bob repeats those calls of `pad` whose arguments he knows."""

import itertools
import operator
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from types import FrameType
from typing import Any, NamedTuple

import actors
from actors import Tape
from actors.view import View
from protocols.lessons.oracle import BLOCK, pad
from scenarios.auditing.view_items import iter_scalars
from scenarios.execution.job import Job

RUN_COUNT = 4  # in which both values must be decrypted, so that no match is by chance
VALUE_BOUND = 1000
_DECRYPTIONS = operator.xor, operator.sub, operator.add


class _RecordedRun(NamedTuple):
    values: set[int]  # of the records, none of which bob asked for
    view: View
    queries: list[tuple[Any, ...]]  # the arguments of each call of `pad`, by either party


async def decrypt_other_records(job: Job) -> Sequence[str]:
    """Return a description of the attack if it succeeds in every run, and otherwise nothing."""
    runs = [await _record_run(job, seed) for seed in range(RUN_COUNT)]
    arguments = ({repr(part) for query in run.queries for part in query} for run in runs)
    constants = set.intersection(*arguments)
    if not (labels := set.intersection(*(_find_decrypted_labels(run, constants) for run in runs))):
        return ()
    return (
        "The view of bob lets him decrypt records that he did not ask for.",
        f"Message: {min(labels)!r} from alice to bob.",
        "He can compute its pads, since each argument of `pad` is a constant or is in his view.",
    )


async def _record_run(job: Job, seed: int) -> _RecordedRun:
    first, second = Tape.seeded(seed, "values").sample(VALUE_BOUND, 2)
    instance = replace(job.instance, inputs={"alice": [[2, first], [4, second]], "bob": [3, 1]})
    with _record_queries() as queries:
        run = await actors.run(job.bind_roles(instance), seed=seed, watch=["bob"])
    return _RecordedRun({first, second}, run.views["bob"], queries)


@contextmanager
def _record_queries() -> Iterator[list[tuple[Any, ...]]]:
    """Use a profiler, since an answer has imported `pad` under a name of its own."""
    queries, previous_profiler = [], sys.getprofile()

    def record_call(frame: FrameType, event: str, _: Any) -> None:
        if event == "call" and frame.f_code is pad.__code__:
            queries.append(frame.f_locals["parts"])

    sys.setprofile(record_call)
    try:
        yield queries
    finally:
        sys.setprofile(previous_profiler)


def _list_known_pads(run: _RecordedRun, constants: set[str]) -> list[int]:
    known = constants | {repr(x) for entry in run.view.entries for x in iter_scalars(entry.value)}
    pads = []
    for query in run.queries:
        if all(repr(getattr(part, "encoded", part)) in known for part in query):
            pads.append(pad(*query))
            known.add(repr(pads[-1]))
    return pads


def _find_decrypted_labels(run: _RecordedRun, constants: set[str]) -> set[str]:
    """Return the labels under which bob received both of `run.values`, under pads that he knows."""
    pads = _list_known_pads(run, constants)
    plaintexts = defaultdict[str, set[int]](set)
    for entry in run.view.entries:
        if entry.kind != "received":
            continue
        numbers = [scalar for scalar in iter_scalars(entry.value) if isinstance(scalar, int)]
        for modulus in {entry.mod or BLOCK, VALUE_BOUND, 1 << VALUE_BOUND.bit_length()}:
            plaintexts[entry.label].update(
                decrypt(number, key % modulus) % modulus
                for decrypt, number, key in itertools.product(_DECRYPTIONS, numbers, pads)
            )
    return {label for label, candidates in plaintexts.items() if run.values <= candidates}
