"""Remove from a run's record what a disclosure level does not allow."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from msgspec import structs

from actors.metrics.trace import TraceStep
from protocols.dataset.table import Table, get_default_column_name
from scenarios.results.record import RunRecord
from scenarios.results.redaction import (
    Disclosure,
    DisclosureLevel,
    redact_params,
    strip_directories,
)


def redact_result(result: RunRecord, level: DisclosureLevel) -> RunRecord:
    """Return a copy with only what `level` allows, and with no directory names."""
    disclosure, notes, misses = result.disclosure, result.notes, result.misses
    params = redact_params(result.params, disclosure, level)
    if level != "everything":
        withholds_outputs = level == "costs" or disclosure.outputs_withheld
        data, trace = result.data, result.trace
        if not disclosure.has_example_inputs:
            private_notes = {
                *(result.table.notes if result.table else ()),  # they quote cells
                *disclosure.private_notes,
                *(result.private_notes if withholds_outputs else ()),
            }
            notes = tuple(note for note in notes if note not in private_notes)
            misses = tuple(map(_redact_miss, misses))
            data = data and _redact_data(data, result.table, disclosure)
            trace = replace(trace, digest=None)  # it would confirm a guess at the inputs
            if withholds_outputs and trace.aborted:
                trace = replace(trace, steps=list(map(_redact_abort_reason, trace.steps)))
        withheld = [name for name in result.params if name not in params]
        result = result.replace_keeping_costs(
            table=None,
            trace=trace,
            output={} if withholds_outputs else result.output,
            table_summary={"data": data, "quality": None if withholds_outputs else result.quality},
            disclosure=replace(
                disclosure,
                withheld_params=(*disclosure.withheld_params, *withheld),
                outputs_withheld=withholds_outputs,
            ),
        )
    return result.replace_keeping_costs(
        params=params,
        notes=tuple(map(strip_directories, notes)),
        misses=tuple(map(strip_directories, misses)),
    )


def _redact_data(
    data: Mapping[str, Any], table: Table | None, disclosure: Disclosure
) -> dict[str, Any]:
    redacted = {**data, "bounds": None}
    if disclosure.has_private_decimals:
        redacted["decimals"] = None
    if table and table.is_header_inferred:  # the names may be the cells of a private row
        redacted |= {
            "columns": list(map(get_default_column_name, range(len(table.columns)))),
            "skipped": {},
        }
    return redacted


def _redact_abort_reason(step: TraceStep) -> TraceStep:
    """A reason is the party's output in all but name, and may quote its inputs."""
    if step.event is None or step.event.kind != "abort":
        return step
    return structs.replace(step, event=structs.replace(step.event, reason="(reason withheld)"))


def _redact_miss(miss: str) -> str:
    if miss.startswith(("expect.abort ", "fault: ")):
        return miss
    if miss.startswith("expect.private:"):
        return "expect.private: the privacy check failed."
    budget = re.search(r"[\d,]+ \w+ is over expect\.\w+ = [\d,]+\.$", miss)
    return budget[0] if budget else "An output differs from the ideal functionality's."
